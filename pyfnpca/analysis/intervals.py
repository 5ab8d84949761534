"""Confidence bands from resampled functions."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Array


class Interval(NamedTuple):
    """Three arrays of one shape."""

    estimate: Array
    lower: Array
    upper: Array


def bands(estimate: Array, draws: Array, level: float) -> tuple[Interval, Interval]:
    """The pointwise and the simultaneous band."""
    deviations = np.abs(draws - estimate)
    # The rank at which the truth is as likely to fall as one more resample would be.
    level = min(level * (1 + 1 / len(draws)), 1)
    pointwise = np.quantile(deviations, level, axis=0)
    scale = np.sqrt(np.mean(deviations**2, axis=0))
    # Where every curve is pinned, as a bridge is at its ends, only rounding varies.
    scale = np.maximum(scale, 1e-9 * scale.max(axis=0) + 1e-300)
    largest = (deviations / scale).reshape(len(draws), -1).max(axis=1)
    simultaneous = np.maximum(scale * np.quantile(largest, level), pointwise)
    return (
        Interval(estimate, estimate - pointwise, estimate + pointwise),
        Interval(estimate, estimate - simultaneous, estimate + simultaneous),
    )
