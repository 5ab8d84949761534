"""A trained network with its frame: a K-dimensional surface among the curves."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from ..core.arrays import Array
from ..core.records import Recordable
from ..data.curves import Curves
from .frame import Frame
from .network import Decoder, Encoder, Layout, array, passes, tensor
from .projection import Problem, best_of, converge, distances


@dataclass(frozen=True)
class Surface(Recordable):
    """Works in float64 on the CPU, in latent scores: K x n, white over the training curves."""

    kind = "surface"
    frame: Frame
    activation: str
    n_units: int
    coefs: Array  # stacked splines x weight functions
    detail: Array  # stacked basis x (1 + K): the part of the bypass too fine for the splines
    encoder: list[Array]  # its inner, outer and bypass weights
    anchors: Array  # K x A: the latent scores of training curves
    noise: Array  # each variable's scaled variance of measurement
    misfit: Array  # and that of the curves about the surface

    @property
    def layout(self) -> Layout:
        return Layout(self.n_units, len(self.anchors), self.activation)

    def _decoder(self, t: Array, detail_design: Array | None) -> Decoder:
        each_variable = self.frame.each_variable
        design = self.frame.splines(t.clip(*self.frame.splines.domain))
        decoder = self.layout.decoder(tensor(each_variable(design, self.coefs)))
        if detail_design is not None:
            detail = tensor(each_variable(detail_design, self.detail))
            assert decoder.bypass is not None
            decoder = decoder._replace(bypass=decoder.bypass + detail)
        return decoder._replace(inner=decoder.inner.contiguous())

    def decoder(self, t: Array) -> Decoder:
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
        return array(Encoder(inner, outer, bypass, "tanh")(tensor(self.frame.inputs(curves))))

    def project(self, values: Array, starts: Array) -> Array:
        """The points nearest to M x n values, sought from `starts` and the nearest two anchors."""
        decoder, anchors = self.node_decoder, tensor(self.anchors)
        decoded, weights, parts = decoder(anchors), tensor(self.frame.weights), []
        for part in passes(values.shape[1], decoder):
            problem = Problem(tensor(values[:, part]), weights)
            nearest = distances(problem, decoded).topk(2, largest=False).indices
            tries = [tensor(starts[:, part]), *(anchors[:, column] for column in nearest.T)]
            parts.append(converge(decoder, problem, best_of(decoder, problem, tries, 2).scores))
        return array(torch.cat(parts, dim=1))

    def tangents(self, latent: Array) -> Array:
        """M x K x A: the derivatives in the latent scores, at a bounded sample of `latent`."""
        sample = tensor(latent[:, :: 1 + latent.shape[1] // 5_000])
        parts = passes(sample.shape[1], self.node_decoder)
        return array(
            torch.cat([self.node_decoder.linearise(sample[:, p]).tangents for p in parts], 2)
        )
