"""The linear change that turns latent scores into the ones that users see."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..core.arrays import Array
from ..core.records import Recordable


@dataclass(frozen=True)
class Coordinates(Recordable):
    """`latent = offset + axes @ scores`."""

    kind = "coordinates"
    offset: Array
    axes: Array

    @classmethod
    def of(cls, latent: Array, anchors: Array, reference: Array) -> Self:
        """Centred, uncorrelated scores, each in turn as like its reference as it can be.

        Args:
            latent: K x n, of all the training curves.
            anchors: K x A, of some of them.
            reference: K x A. The scores take its order, signs and standard deviations.
        """
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(latent, bias=True)))
        root = axes * np.sqrt(variances.clip(1e-12 * variances[-1]))
        centred = reference - reference.mean(axis=1, keepdims=True)
        turn, triangle = np.linalg.qr(np.linalg.solve(root, anchors) @ centred.T)
        signs = np.where(np.diag(triangle) < 0, -1, 1)
        return cls(latent.mean(axis=1), root @ turn * signs / reference.std(axis=1))

    def scores(self, latent: Array) -> Array:
        """n x K from K x n."""
        return np.linalg.solve(self.axes, latent - self.offset[:, None]).T

    def latent(self, scores: Array) -> Array:
        """K x n from n x K."""
        return self.offset[:, None] + self.axes @ scores.T
