"""What is left of a curve once its heights and its clock are fitted.

As in the linear model, that is white noise plus a remainder with a Matérn spectrum, here in
cosines. Without the remainder, curves that were smoothed beforehand would seem exact, and every
wiggle would pass for timing.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ..core.arrays import Array, Indices
from ..core.records import Recordable
from ..model.spectra import SmoothnessPrior

_MAX_COSINES = 40
# Exact curves count as having this white noise, as a share of their variance.
_MIN_WHITE = 1e-5
# A cosine is dropped once it adds less than this share to the white noise at its frequency.
_NEGLIGIBLE = 0.3


def cosines(t: Array, count: int) -> Array:
    grid, place = np.unique(t, return_inverse=True)
    return np.cos(np.pi * np.outer(grid, np.arange(1, count + 1)))[place]


class NoisePrecision(NamedTuple):
    """The inverse covariance of each curve's noise, as diag(weights) - factor factor'."""

    weights: Array  # n x m
    factor: Array  # n x m x q, or 1 x m x q if the curves share their times
    log_volume: Array  # n: the log determinant of the covariance

    def __call__(self, columns: Array) -> Array:
        """Applied to n x m x k."""
        weighted = self.weights[..., None] * columns
        if self.factor.shape[2]:
            weighted -= self.factor @ (self.factor.mT @ columns)
        return weighted

    def quadratic(self, columns: Array) -> Array:
        """n x k x k, for columns that are 0 where there is no value."""
        smooth = self.factor.mT @ columns
        return self.weights.max(initial=0) * (columns.mT @ columns) - smooth.mT @ smooth

    def trace(self) -> Array:
        return self.weights.sum(axis=1) - np.einsum("nmq,nmq->n", self.factor, self.factor)

    def take(self, rows: Indices) -> "NoisePrecision":
        factor = self.factor[rows] if len(self.factor) > 1 else self.factor
        return NoisePrecision(self.weights[rows], factor, self.log_volume[rows])


@dataclass(frozen=True)
class Noise(Recordable):
    """The variance of the white part, and that of each cosine's coefficient."""

    kind = "template_noise"
    white: float
    smooth: Array
    floor: float = 0.0  # the white part counts as at least this large

    @property
    def variance(self) -> float:
        return max(self.white, self.floor)

    @classmethod
    def first(cls, n_points: float) -> Self:
        """More than a first alignment leaves, so that warps must earn what they explain."""
        count = int(min(n_points / 2, _MAX_COSINES))
        return cls(0.02, 0.01 / (1 + (np.arange(count) / 8) ** 2))

    def precision(self, t: Array, seen: Array) -> NoisePrecision:
        weights = seen / self.variance
        rows = slice(1 if (t == t[0]).all() and (seen == seen[0]).all() else None)
        functions = cosines(t[rows], len(self.smooth)) * np.sqrt(self.smooth)
        weighted = functions * weights[rows, :, None]
        root = np.linalg.cholesky(weighted.mT @ functions + np.eye(len(self.smooth)))
        factor = weighted @ np.linalg.inv(root).mT
        volume = seen.sum(axis=1) * np.log(self.variance) + 2 * np.log(root.diagonal(0, 1, 2)).sum(
            axis=1
        )
        return NoisePrecision(weights, factor, volume)

    def updated(self, found: Array, expected: Array, n_curves: int, n_points: float) -> Self:
        """A step of Fisher scoring, from the squared gradient of the white part and each cosine."""
        ratios = found / expected.clip(1e-300)
        if len(smooth := self.smooth):
            totals = n_curves / expected[1:].clip(1e-12)
            errors = np.maximum(totals - self.smooth, 2 * self.variance / n_points)
            prior = SmoothnessPrior(np.arange(1.0, 1 + len(smooth)), n_draws=n_curves)
            smooth = prior(np.sqrt(ratios[1:] * totals)[:, None], errors[:, None])[:, 0]
        # Otherwise a smooth curve's finest wiggles would count most, and its peaks least.
        white = max(self.variance * ratios[0], _MIN_WHITE, 0 if self.floor else smooth.sum() / 2)
        kept = smooth[smooth * n_points / 2 > _NEGLIGIBLE * max(white, self.floor)]
        return replace(self, white=float(white), smooth=kept)
