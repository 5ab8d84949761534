"""How consecutive curves depend on each other, and the blocks that hold most of that."""

import numpy as np
from scipy import fft

from ..core.arrays import Array, Indices

# Blocks this many times as long as the mean reach of the correlations miss a quarter of a mean's
# variance, which `Units.inflation` puts back. Longer ones would leave few degrees of freedom.
_REACHES = 4
_MAX_LAG = 2_000


def autocorrelations(residuals: Array, n_fitted: int = 1) -> Array:
    """Of n x d residuals about so many fitted means, at lags from 1 for as long as they last.

    That is Geyer's (1992) initial positive sequence, with what the fitted means took put back.
    """
    n = len(residuals)
    power = np.sum(np.abs(fft.rfft(residuals, 2 * n, axis=0)) ** 2, axis=1)
    covariances = fft.irfft(power)[: 2 * (1 + min(n, _MAX_LAG) // 4)]
    correlations = covariances / (covariances[0] or 1)
    is_positive = correlations[2::2] + correlations[3::2] > 0
    correlations = correlations[1 : 2 + 2 * int(np.cumprod(is_positive).sum())]
    left = max(1 - n_fitted * (2 * len(correlations) + 1) / n, 0.25)
    taken = n_fitted * max(1 + 2 * correlations.sum(), 0) / left / n
    return (correlations + taken) / (1 + taken)


def blocks(correlations: Array, n_curves: int, fewest: int) -> Indices:
    """Each curve's block, of at least so many if there are as many curves."""
    positive = correlations.clip(0)
    reach = 2 * positive @ np.arange(1, len(positive) + 1) / (1 + 2 * positive.sum())
    count = min(max(n_curves // max(round(_REACHES * reach), 1), fewest), n_curves)
    return np.arange(n_curves) * count // n_curves
