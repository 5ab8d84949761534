"""The functional autoassociative network of Zhong, Zhang and Zhang, with optional bypasses.

Curves run along the last axis of every tensor. The other axes are d inputs, J encoder units,
K scores, R decoder units and M nodes, the times at which the decoder is evaluated.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .activations import ACTIVATIONS, activate

# The values of hidden units that one pass holds. Passes that stay in cache are the fastest.
PASS_SIZE = 2**19


def tensor(array: Any, like: Tensor | None = None) -> Tensor:
    """A copy, never a view of the caller's memory: float64 on the CPU, or of the kind of `like`."""
    result = torch.from_numpy(np.array(array, dtype=float, order="C"))
    return result if like is None else result.to(like)


def array(values: Tensor) -> Any:
    return values.detach().cpu().double().numpy()


def with_ones(x: Tensor) -> Tensor:
    """A first row of ones, so that a matrix's first column is its intercept."""
    return torch.nn.functional.pad(x, (0, 0, 1, 0), value=1.0)


class Encoder(NamedTuple):
    """Equation 5 of the paper."""

    inner: Tensor  # J x (1 + d)
    outer: Tensor  # K x J
    bypass: Tensor | None  # K x (1 + d)
    activation: str

    def __call__(self, inputs: Tensor) -> Tensor:
        inputs = with_ones(inputs)
        scores = self.outer @ activate(self.inner @ inputs, self.activation)
        return scores if self.bypass is None else scores + self.bypass @ inputs

    def weights(self) -> list[Tensor]:
        return [self.inner, self.outer] + ([] if self.bypass is None else [self.bypass])


class Decoder(NamedTuple):
    """Equations 8 and 9, holding the weight functions' values at the nodes.

    A leading axis before M holds several decoders of the same scores, or groups of curves with
    nodes of their own, whose scores are then groups x 1 x K x n. Shared units, whose inner
    weights are the same at every node, hold them once.
    """

    inner: Tensor  # M (or 1, if shared) x R x (1 + K): a_r(t), then gamma_kr(t)
    outer: Tensor  # M x R: u_r
    bypass: Tensor | None  # M x (1 + K)
    activation: str

    def __call__(self, scores: Tensor) -> Tensor:
        """The M x n values."""
        if torch.is_grad_enabled() and self.inner.requires_grad:
            return _Decode.apply(scores, *self)
        scores = with_ones(scores)
        return self._output(ACTIVATIONS[self.activation].apply(self.inner @ scores), scores)

    @property
    def is_shared(self) -> bool:
        return self.inner.shape[-3] == 1

    @property
    def values_a_node(self) -> int:
        """How many a pass holds for each curve."""
        return self.inner.shape[-1] * 2 if self.is_shared else self.inner.shape[-2]

    def _output(self, hidden: Tensor, scores: Tensor) -> Tensor:
        if self.is_shared:
            values = self.outer @ hidden.squeeze(-3)
        else:
            values = (self.outer.unsqueeze(-2) @ hidden).squeeze(-2)
        if self.bypass is not None:
            values += self.bypass @ (scores if scores.ndim == 2 else scores.squeeze(-3))
        return values

    def linearise(self, scores: Tensor) -> "Linearisation":
        scores = with_ones(scores)
        hidden, slopes = ACTIVATIONS[self.activation].with_slopes(self.inner @ scores)
        if self.is_shared:
            each = self.inner[..., 1:, None] * slopes.unsqueeze(-2)  # 1 x R x K x n
            tangents = (self.outer @ each.squeeze(-4).flatten(-2)).unflatten(-1, each.shape[-2:])
        else:
            tangents = (self.inner[..., 1:] * self.outer.unsqueeze(-1)).mT @ slopes
        if self.bypass is not None:
            tangents += self.bypass[..., 1:, None]
        return Linearisation(self._output(hidden, scores), tangents, hidden, slopes)

    def at(self, nodes: Tensor) -> "Decoder":
        """The decoder at some of its nodes, given as indices of any shape."""
        inner = self.inner if self.is_shared else self.inner[nodes]
        bypass = None if self.bypass is None else self.bypass[nodes]
        return Decoder(inner, self.outer[nodes], bypass, self.activation)


class _Decode(torch.autograd.Function):
    """The decoder's gradient by hand, which never forms one for the whole hidden layer."""

    @staticmethod
    def forward(ctx: Any, scores: Tensor, *weights: Any) -> Tensor:
        ctx.decoder, ctx.scores = Decoder(*(_detached(w) for w in weights)), scores.detach()
        values, *ctx.parts = ctx.decoder.linearise(ctx.scores)
        return values

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        (tangents, hidden, slopes), errors = ctx.parts, grads[0].unsqueeze(-2)
        pulls = errors * with_ones(ctx.scores)  # M x (1 + K) x n
        return (
            (tangents * errors).sum_to_size(ctx.scores.shape),
            (pulls @ slopes.mT).mT * ctx.decoder.outer.unsqueeze(-1),
            (errors @ hidden.mT).squeeze(-2),
            None if ctx.decoder.bypass is None else pulls.sum(-1),
            None,
        )


def _detached(value: Any) -> Any:
    return value.detach() if isinstance(value, Tensor) else value


def passes(n_curves: int, decoder: Decoder) -> list[slice]:
    """The curves in runs whose hidden layer is small."""
    step = max(PASS_SIZE // max(len(decoder.outer) * decoder.values_a_node, 1), 64)
    return [slice(start, start + step) for start in range(0, max(n_curves, 1), step)]


class Linearisation(NamedTuple):
    values: Tensor  # M x n
    tangents: Tensor  # M x K x n: the derivatives in the scores
    hidden: Tensor  # M x R x n
    slopes: Tensor  # M x R x n


class WeightLayout(NamedTuple):
    """How a decoder with a bypass lies in one matrix, with a column for each weight function."""

    n_units: int
    n_components: int
    activation: str

    @property
    def n_functions(self) -> int:
        return (self.n_units + 1) * (self.n_components + 1) + self.n_units

    def decoder(self, functions: Tensor) -> Decoder:
        """Views of a matrix whose rows are nodes, or spline coefficients."""
        width = self.n_components + 1
        inner, outer, bypass = functions.split([self.n_units * width, self.n_units, width], -1)
        return Decoder(inner.unflatten(-1, (self.n_units, width)), outer, bypass, self.activation)

    def join(self, inner: Tensor, outer: Tensor, bypass: Tensor) -> Tensor:
        return torch.cat([inner.flatten(1, 2), outer, bypass], dim=1)

    def features(self, decoder: Decoder, scores: Tensor, point: Linearisation) -> Tensor:
        """M x functions x n: the derivative of each value in each weight function at its node."""
        scores = with_ones(scores)
        inner = (point.slopes * decoder.outer.unsqueeze(-1)).unsqueeze(2) * scores
        return self.join(inner, point.hidden, scores.expand(len(inner), -1, -1))

    def substitute(self, functions: Tensor, offset: Tensor, matrix: Tensor) -> Tensor:
        """The same decoder in new scores z, where the old ones were `offset + matrix @ z`."""
        change = torch.block_diag(matrix.new_ones(1), matrix)
        change[1:, 0] = offset
        inner, outer, bypass, _ = self.decoder(functions)
        return self.join(inner @ change, outer, bypass @ change)
