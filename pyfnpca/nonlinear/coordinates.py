"""The one-to-one change that turns latent scores into the ones that users see."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from torch import Tensor

from ..core.arrays import Array
from ..core.records import Recordable
from .network import Decoder, tensor


@dataclass(frozen=True)
class Straightening(Recordable):
    """Takes from each of K x n latent scores a sum of sines of those before it."""

    kind = "straightening"
    inner: Array  # R x (1 + K)
    outer: Array  # K x R

    @classmethod
    def none(cls, count: int) -> Self:
        return cls(np.empty((0, 1 + count)), np.empty((count, 0)))

    def _horseshoe(self, latent: Array) -> Array:
        return self.outer @ np.sin(self.inner[:, :1] + self.inner[:, 1:] @ latent)

    def __call__(self, latent: Array) -> Array:
        return latent - self._horseshoe(latent)

    def inverse(self, straight: Array) -> Array:
        """Each pass makes one more score exact."""
        latent = straight
        for _ in straight[1:]:
            latent = straight + self._horseshoe(latent)
        return latent


@dataclass(frozen=True)
class Coordinates(Recordable):
    """`straightening(latent) = offset + axes @ scores`."""

    kind = "coordinates"
    offset: Array
    axes: Array
    straightening: Straightening

    @classmethod
    def identity(cls, count: int) -> Self:
        return cls(np.zeros(count), np.eye(count), Straightening.none(count))

    @classmethod
    def of(cls, latent: Array, straightening: Straightening, deviations: Array) -> Self:
        """Centred scores, each uncorrelated with those before it.

        Args:
            latent: K x n.
            straightening: Of the latent scores.
            deviations: The length in L2 of a unit step in each of them.
        """
        straight = straightening(latent)
        covariance = np.atleast_2d(np.cov(straight, bias=True))
        root = np.linalg.cholesky(covariance + 1e-14 * np.trace(covariance) * np.eye(len(latent)))
        return cls(straight.mean(axis=1), root / np.diag(root) / deviations, straightening)

    @classmethod
    def white(cls, latent: Array, straightening: Straightening) -> Self:
        """The same, with variances of 1."""
        spread = cls.of(latent, straightening, np.ones(len(latent))).scores(latent).std(axis=0)
        return cls.of(latent, straightening, 1 / spread)

    def scores(self, latent: Array) -> Array:
        """n x K from K x n."""
        return np.linalg.solve(self.axes, self.straightening(latent) - self.offset[:, None]).T

    def latent(self, scores: Array) -> Array:
        """K x n from n x K."""
        return self.straightening.inverse(self.offset[:, None] + self.axes @ scores.T)

    def network(self, like: Tensor | None = None) -> Decoder:
        """`scores`, but for the offset, in a form that gives its slopes."""
        inverse, waves = np.linalg.inv(self.axes), self.straightening
        weights = waves.inner[None], -inverse @ waves.outer, np.pad(inverse, [(0, 0), (1, 0)])
        inner, outer, bypass = (tensor(each, like) for each in weights)
        return Decoder(inner, outer, bypass, "sine")
