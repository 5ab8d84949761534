"""Confidence bands for functions, and intervals for variances."""

from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Array
from .pivots import pivots

# Squares are always skewed, so they need less added to their tail than `pivots` gives.
_UNSEEN_SQUARE = 3
_LEAST_RELIABILITY = 0.1  # so that a variance of nearly 0 still has a finite error


class Interval(NamedTuple):
    """Three arrays of one shape."""

    estimate: Array
    lower: Array
    upper: Array


def bands(
    estimate: Array, errors: Array, level: float, terms: Array | None = None
) -> tuple[Interval, Interval]:
    """The pointwise and the simultaneous band, from draws of the estimate's error.

    A bootstrap's draws take the spread of the data as known. `terms` make up for that: they are
    each unit's part in the error, of which only the shape matters.
    """
    sizes = np.abs(errors).reshape(len(errors), -1)
    scale = np.sqrt(np.mean(sizes**2, axis=0))
    # Where every curve is pinned, as a bridge is at its ends, only rounding varies.
    scale = np.maximum(scale, 1e-9 * scale.max() + 1e-300)
    # The rank at which the truth is as likely to fall as one more draw would be.
    rank = min(level * (1 + 1 / len(sizes)), 1)
    pointwise = np.quantile(sizes / scale, rank, axis=0)
    whole = np.quantile(np.max(sizes / scale, axis=1), rank)
    if terms is not None:
        drawn = pivots(terms.reshape(len(terms), -1), len(terms) - 1, _enough(level))
        pointwise, whole = drawn.pointwise(level), np.maximum(whole, drawn.simultaneous(level))
    near, wide = (
        (scale * each).reshape(estimate.shape) for each in (pointwise, np.maximum(pointwise, whole))
    )
    return (
        Interval(estimate, estimate - near, estimate + near),
        Interval(estimate, estimate - wide, estimate + wide),
    )


def reach(terms: Array, level: float) -> tuple[Array, Array]:
    """How far the truth may lie below and above sums of squares, by the bootstrap of t."""
    drawn = pivots(terms, len(terms) - 1, _enough(level), excesses=_UNSEEN_SQUARE)
    above, below = np.abs(np.quantile(drawn.skewed, [(1 - level) / 2, (1 + level) / 2], axis=0))
    errors = np.linalg.norm(terms, axis=0)
    return below * errors, above * errors


def reliability(seen: Any, whole: Any) -> Array:
    """The share of a variance that completed curves show."""
    return np.clip(seen / (whole + 1e-300), _LEAST_RELIABILITY, 1)


def _enough(level: float) -> int:
    return int(20 / (1 - level))
