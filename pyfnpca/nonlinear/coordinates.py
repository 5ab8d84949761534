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
    def of(cls, latent: Array, tangents: Array, linear: Array) -> Self:
        """Centred, uncorrelated scores of falling variance, in which the mean J'J is the identity.

        Each score's sign is that of its strongest correlation with a linear score.

        Args:
            latent: K x n.
            tangents: M x K x A derivatives of curves, at nodes whose plain sum of squares is L2.
            linear: K x K covariances of standardised linear scores (rows) with the latent ones.
        """
        flat = tangents.swapaxes(0, 1).reshape(len(latent), -1)
        stretch, directions = np.linalg.eigh(flat @ flat.T / tangents.shape[2])
        lengths = np.sqrt(stretch.clip(1e-12 * stretch[-1]))
        covariance = np.atleast_2d(np.cov((directions * lengths).T @ latent, bias=True))
        axes = directions / lengths @ np.linalg.eigh(covariance)[1][:, ::-1]
        products = linear @ np.linalg.inv(axes).T
        agreement = products[np.abs(products).argmax(axis=0), np.arange(len(axes))]
        return cls(latent.mean(axis=1), axes * np.where(agreement < 0, -1, 1))

    def scores(self, latent: Array) -> Array:
        """n x K from K x n."""
        return np.linalg.solve(self.axes, latent - self.offset[:, None]).T

    def latent(self, scores: Array) -> Array:
        """K x n from n x K."""
        return self.offset[:, None] + self.axes @ scores.T
