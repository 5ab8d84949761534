"""What is left of a curve once its heights and its clock are fitted.

That is white noise plus a smooth part: cosines with independent coefficients. Without the smooth
part, curves that were smoothed beforehand would seem exact, and every wiggle would pass for timing.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import fft, optimize

from ..core.arrays import Array, Indices
from ..core.records import Recordable

_MAX_COSINES = 40
# Exact curves count as having this white noise, as a share of their variance.
_MIN_WHITE = 1e-5
# A cosine is dropped once it adds less than this share to the white noise at its frequency.
_NEGLIGIBLE = 0.3


def cosines(t: Array, count: int) -> Array:
    grid, place = np.unique(t, return_inverse=True)
    return np.cos(np.pi * np.outer(grid, np.arange(1, count + 1)))[place]


class Precision(NamedTuple):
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

    def trace(self) -> Array:
        return self.weights.sum(axis=1) - np.einsum("nmq,nmq->n", self.factor, self.factor)

    def take(self, rows: Indices) -> "Precision":
        factor = self.factor[rows] if len(self.factor) > 1 else self.factor
        return Precision(self.weights[rows], factor, self.log_volume[rows])


@dataclass(frozen=True)
class Noise(Recordable):
    """The variance of the white part, and that of each cosine's coefficient."""

    kind = "template_noise"
    white: float
    smooth: Array
    # White noise is imagined on the curves until it has this variance. Two models with one floor
    # have likelihoods that can be compared, also on curves that have no white noise at all.
    floor: float = 0.0

    @property
    def variance(self) -> float:
        return max(self.white, self.floor)

    @property
    def smooth_variance(self) -> float:
        return float(self.smooth.sum() / 2)

    @classmethod
    def first(cls, n_points: float) -> Self:
        """More than a first alignment leaves, so that warps must earn what they explain."""
        count = int(min(n_points / 2, _MAX_COSINES))
        return cls(0.02, 0.01 / (1 + (np.arange(count) / 8) ** 2))

    def precision(self, t: Array, seen: Array) -> Precision:
        weights = seen / self.variance
        rows = slice(1 if (t == t[0]).all() and (seen == seen[0]).all() else None)
        functions = cosines(t[rows], len(self.smooth)) * np.sqrt(self.smooth)
        weighted = functions * weights[rows, :, None]
        root = np.linalg.cholesky(weighted.mT @ functions + np.eye(len(self.smooth)))
        factor = weighted @ np.linalg.inv(root).mT
        volume = seen.sum(axis=1) * np.log(self.variance) + 2 * np.log(root.diagonal(0, 1, 2)).sum(
            axis=1
        )
        return Precision(weights, factor, volume)

    def updated(self, found: Array, expected: Array, n_points: float) -> Self:
        """MacKay's (1992) step, from the squared pull on the white part and on each cosine."""
        ratios = found / expected.clip(1e-300)
        smooth = self.smooth * ratios[1:]
        if len(smooth):  # a spectrum that rose could mimic the shift of a wave
            evidence = (self.smooth * expected[1:]).clip(1e-12)
            smooth = optimize.isotonic_regression(smooth, weights=evidence, increasing=False).x
        # Otherwise a smooth curve's finest wiggles would count most, and its peaks least.
        least = _MIN_WHITE if self.floor else max(_MIN_WHITE, smooth.sum() / 2)
        white = max(self.variance * ratios[0], least)
        kept = smooth[smooth * n_points / 2 > _NEGLIGIBLE * max(white, self.floor)]
        return replace(self, white=float(white), smooth=kept)

    def whitened(self, values: Array, n_points: float) -> Array:
        """Functions at equal steps, in coordinates where the noise of so many points is 1."""
        size = values.shape[-1]
        smooth = np.pad(self.smooth, (1, size))[:size]
        return fft.dct(values, norm="ortho") / np.sqrt(
            size * (self.variance / n_points + smooth / 2)
        )
