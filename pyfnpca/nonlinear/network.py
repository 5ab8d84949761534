"""The functional autoassociative network of Zhong, Zhang and Zhang, with optional bypasses.

Curves run along the last axis of every tensor. The other axes are d inputs, J encoder units,
K scores, R decoder units and M nodes, the times at which the decoder is evaluated. Gradients are
by hand, since autograd's bookkeeping would take longer than the arithmetic of so small a network.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .activations import ACTIVATIONS

# The values of hidden units that one pass holds. Passes that stay in cache are the fastest.
PASS_SIZE = 2**19


def tensor(array: Any, like: Tensor | None = None) -> Tensor:
    """A copy, never a view of the caller's memory: float64 on the CPU, or of the kind of `like`."""
    result = torch.from_numpy(np.array(array, dtype=float, order="C"))
    return result if like is None else result.to(like)


def array(values: Tensor) -> Any:
    return values.cpu().double().numpy()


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
        return self.with_pullback(inputs)[0]

    def with_pullback(self, inputs: Tensor) -> tuple[Tensor, Callable[[Tensor], list[Tensor]]]:
        """The scores, and the map from a gradient in them to those in `inner` and `outer`."""
        inputs = with_ones(inputs)
        hidden, slopes = ACTIVATIONS[self.activation].with_slopes(self.inner @ inputs)

        def pullback(errors: Tensor) -> list[Tensor]:
            return [(self.outer.T @ errors).mul_(slopes) @ inputs.T, errors @ hidden.T]

        scores = self.outer @ hidden
        return scores if self.bypass is None else scores.addmm_(self.bypass, inputs), pullback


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

    def with_pullback(self, scores: Tensor) -> tuple[Tensor, Callable[[Tensor], list[Tensor]]]:
        """The values, and the map from a gradient in them to those in the scores and weights."""
        values, tangents, hidden, slopes = self.linearise(scores)

        def pullback(errors: Tensor) -> list[Tensor]:
            errors = errors.unsqueeze(-2)
            products = errors * with_ones(scores)  # M x (1 + K) x n
            return [
                (tangents * errors).sum_to_size(scores.shape),
                (products @ slopes.mT).mT * self.outer.unsqueeze(-1),
                (errors @ hidden.mT).squeeze(-2),
                products.sum(-1),
            ]

        return values, pullback

    def at(self, nodes: Tensor) -> "Decoder":
        """The decoder at some of its nodes, given as indices of any shape."""
        inner = self.inner if self.is_shared else self.inner[nodes]
        bypass = None if self.bypass is None else self.bypass[nodes]
        return Decoder(inner, self.outer[nodes], bypass, self.activation)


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
