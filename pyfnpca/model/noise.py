"""How the size of the noise varies along the curves and between them."""

from typing import NamedTuple, Self

import numpy as np
from scipy import fft, interpolate

from ..core.arrays import Array, Indices
from ..data.points import stretches
from .spectra import SmoothnessPrior

_MAX_STRETCHES = 8  # a finer profile would take variation that is local for noise
_LEAST = 1e-6  # of the mean variance, at any time


class Residuals(NamedTuple):
    """Sums over groups of squared residuals, each expected to be its freedom times a variance."""

    squares: Array
    freedom: Array
    fourth_powers: Array
    squared_freedom: Array

    @classmethod
    def of(cls, squares: Array, freedom: Array, axis: int | tuple[()] = ()) -> Self:
        """Summed along an axis of these arrays, if any."""
        return cls(*(x.sum(axis).ravel() for x in (squares, freedom, squares**2, freedom**2)))

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def by(self, groups: Indices) -> Self:
        return type(self)(*(np.bincount(groups, each) for each in self))

    @property
    def variances(self) -> Array:
        return self.squares / (self.freedom + 1e-300)

    @property
    def dispersion(self) -> float:
        """Of the squares within the groups: 1 for Gaussian noise, and more for heavy tails."""
        found = np.sum(self.fourth_powers / (self.variances**2 + 1e-300))
        expected = self.squared_freedom @ (self.freedom / (self.freedom + 2) * (self.squares > 0))
        return max(float(found / (expected + 1e-300) - 1) / 2, 1)


def profile_along(times: Array, residuals: Residuals, t: Array, unit: Array) -> Array:
    """The variance at t, from residuals at these times, whose squares are in this unit.

    Its logarithm has a smoothness prior.
    """
    groups = stretches(times, min(int(np.sqrt(residuals.freedom.sum())), _MAX_STRETCHES))
    residuals = residuals.by(groups)
    counts, freedom = np.bincount(groups), residuals.freedom + 1e-9
    variances = residuals.variances * np.exp(np.bincount(groups, np.log(unit)) / counts)
    mean = max(np.average(variances, weights=freedom), 1e-300)
    if len(variances) < 2:
        return np.full(len(t), mean)
    logs = fft.dct(np.log(variances / mean + _LEAST), norm="ortho")
    errors = np.full((len(logs) - 1, 1), 2 * residuals.dispersion / freedom.mean())
    prior = SmoothnessPrior(np.arange(1.0, len(logs)))(logs[1:, None], errors)
    logs[1:] *= (prior / (prior + errors))[:, 0]
    smooth = fft.idct(logs, norm="ortho")
    smooth += np.log(np.average(variances / np.exp(smooth), weights=freedom) + 1e-300)
    middles = np.bincount(groups, times) / counts
    return np.exp(interpolate.make_interp_spline(middles, smooth, 1)(t))


class Scales(NamedTuple):
    """Each curve's noise as a multiple of the mean, and the law that these follow."""

    of_curves: Array
    spread: float  # their variance
    dispersion: float
    found: Array  # each curve's sum of squared residuals, relative to the mean variance

    @property
    def rounded(self) -> Array:
        return 2 ** np.log2(self.of_curves).round()

    @property
    def mean(self) -> float:
        """The mean noise, as a multiple of that which was fitted under the rounded scales."""
        return float(self.found.sum() / np.sum(self.found / self.rounded))


def scales_between(residuals: Residuals) -> Scales:
    """Posterior means under an inverse gamma law, whose variance is what sampling leaves over."""
    variances = residuals.variances
    freedom = residuals.freedom + 1e-9
    dispersion = residuals.dispersion
    relative = variances / max(np.average(variances, weights=freedom), 1e-300)
    errors = 2 * dispersion / freedom
    excess = np.average((relative - 1) ** 2 - errors, weights=errors**-2)
    spread = max(float(excess / (1 + np.average(errors, weights=errors**-2))), 0)
    credibility = spread / (spread + (1 + spread) * errors)
    return Scales(1 + credibility * (relative - 1), spread, dispersion, relative * freedom + 1e-300)
