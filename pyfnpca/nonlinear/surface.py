"""A trained network with its frame: a K-dimensional surface among the curves."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from ..core.arrays import Array
from ..core.records import Recordable
from ..data.curves import Curves
from .coordinates import Coordinates
from .frame import Frame
from .network import Decoder, Encoder, array, passes, tensor
from .projection import ScoreCriterion, best_of, converge, distances


@dataclass(frozen=True)
class Surface(Recordable):
    """Works in float64 on the CPU, in latent scores: K x n, of about unit variance."""

    kind = "surface"
    frame: Frame
    activation: str
    # Its inner, outer and bypass weights, in stacked splines. Shared units have one row of inner.
    decoder: list[Array]
    detail: Array  # stacked basis x (1 + K): the part of the bypass too fine for the splines
    encoder: list[Array]  # its inner, outer and bypass weights
    encoder_activation: str
    tether: float  # the cost of a squared step of the scores from the encoder's
    ruler: Coordinates  # in which that step is measured
    anchors: Array  # K x A: the latent scores of training curves
    kernel: float  # the standard deviation of new curves' latent scores about an anchor
    starts: Array  # K x S: where a search for scores may begin
    noise: Array  # each variable's scaled variance of measurement
    misfit: Array  # and that of the curves about the surface

    def _decoder(self, t: Array, detail_design: Array | None) -> Decoder:
        each_variable = self.frame.each_variable
        design = self.frame.splines(t.clip(*self.frame.splines.domain))
        inner, outer, bypass = (
            w if len(w) == 1 else each_variable(design, w.reshape(len(w), -1)) for w in self.decoder
        )
        if detail_design is not None:
            bypass = bypass + each_variable(detail_design, self.detail)
        inner = inner.reshape(-1, *self.decoder[0].shape[1:])
        return Decoder(tensor(inner), tensor(outer), tensor(bypass), self.activation)

    def decoder_at(self, t: Array) -> Decoder:
        """At these times, for one variable after the other."""
        return self._decoder(t, self.frame.basis(t))

    @cached_property
    def node_decoder(self) -> Decoder:
        return self._decoder(self.frame.nodes, self.frame.to_nodes)

    def decode(self, latent: Array) -> Array:
        """Scaled coefficients in the data's basis, stacked x n."""
        t, projector = self.frame.to_basis
        decoder = self._decoder(t, None)
        parts = [
            self.frame.each_variable(projector, array(decoder(tensor(latent[:, part]))))
            for part in passes(latent.shape[1], decoder)
        ]
        return np.hstack(parts) + self.detail[:, :1] + self.detail[:, 1:] @ latent

    @cached_property
    def anchor_coefs(self) -> Array:
        return self.decode(self.anchors)

    def curves(self, latent: Array) -> Curves:
        return self.frame.curves(self.decode(latent))

    def encode(self, curves: Curves) -> Array:
        inner, outer, bypass = map(tensor, self.encoder)
        encoder = Encoder(inner, outer, bypass, self.encoder_activation)
        return array(encoder(tensor(self.frame.inputs(curves))))

    def project(self, values: Array, centres: Array, guesses: Array) -> Array:
        """The points nearest to M x n values, on the tether to `centres`.

        They are sought from `guesses` and from the best two `starts`.
        """
        decoder, starts = self.node_decoder, tensor(self.starts)
        decoded, weights, parts = decoder(starts), tensor(self.frame.weights), []
        for part in passes(values.shape[1], decoder):
            given, ends = tensor(values[:, part]), tensor(centres[:, part])
            problem = ScoreCriterion(given, weights)
            if self.tether:
                problem = ScoreCriterion.tethered(
                    given, weights, self.tether, ends, self.ruler.network()
                )
            nearest = distances(problem, starts, decoded).topk(2, largest=False).indices
            tries = [tensor(guesses[:, part]), *(starts[:, column] for column in nearest.T)]
            parts.append(converge(decoder, problem, best_of(decoder, problem, tries, 2).scores))
        return array(torch.cat(parts, dim=1))
