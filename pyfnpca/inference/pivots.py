"""How large chance makes a studentised sum of independent terms, at one time or at any.

For normal terms, turning them at random gives Student's t at each time, with the times' own
correlations. Skew makes t larger. How much larger is the ratio of two bootstraps of t, one of the
terms as they are and one with random signs, in which the faults of resampling few terms cancel.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from ..core.arrays import Array, totals

_DRAWS = 999, 20_000  # the fewest and the most
_MAX_TERMS = 400  # more are added up into this many, which keeps the skew of their sum
# A sample lacks the rare values that make t large. So the bootstrap gets one more term beyond each
# end, by this many mean excesses, or by half as many as there are terms, since very few seem
# skewed by chance. benchmarks/levels.py checks both numbers.
_UNSEEN = 8
_TIED = 0.02  # of one term's variance: the spread of a resample that is one term over and over
_TAILS = special.ndtr([-3, -2.3, -1.6, -1, 1, 1.6, 2.3, 3])


@dataclass(frozen=True)
class Pivots:
    """Draws x columns of t."""

    normal: Array
    skewed: Array
    mirrored: Array
    freedom: float

    def pointwise(self, level: Any) -> Array:
        """Each column's multiple of its standard error: Student's t, stretched by skew.

        Where a sample happens to show no skew it errs most, so that of all columns is the least.
        """
        sizes = np.abs(self.skewed), np.abs(self.mirrored)
        skewed, mirrored = (_quantiles(t.T, level) for t in sizes)
        whole = _quantiles(sizes[0].ravel(), level) / (_quantiles(sizes[1].ravel(), level) + 1e-300)
        stretch = np.maximum(skewed / (mirrored + 1e-300), np.maximum(whole, 1))
        return (special.stdtrit(self.freedom, (1 + np.asarray(level)) / 2) * stretch).T

    def simultaneous(self, level: Any) -> Array:
        """The multiple for all columns at once."""
        return _quantiles(np.abs(self.reference).max(axis=1), level)

    @cached_property
    def reference(self) -> Array:
        """Normal draws, stretched on each side as skew stretches all the columns together."""
        normal, skewed, mirrored = (
            _quantiles(t.ravel(), _TAILS) for t in (self.normal, self.skewed, self.mirrored)
        )
        ratios = np.abs(skewed) / (np.abs(mirrored - mirrored[::-1]) / 2 + 1e-300)
        return self.normal * np.interp(self.normal, normal, np.maximum(ratios, 1))


def _quantiles(values: Array, shares: Any) -> Array:
    """Along the last axis. Sorting is several times as quick as `np.quantile`."""
    ranks = np.round(np.multiply(shares, values.shape[-1] - 1)).astype(np.intp)
    return np.sort(values)[..., ranks]


def _unseen(terms: Array, excesses: float) -> Array:
    """2 x columns: terms beyond both ends, by so many mean excesses of the outermost."""
    count, ordered = min(max(int(np.sqrt(len(terms))), 2), len(terms) - 1), np.sort(terms, axis=0)
    ends = ordered[: count + 1], ordered[::-1][: count + 1]
    return np.array([end[0] + excesses * (end[:-1].mean(axis=0) - end[-1]) for end in ends])


def pivots(
    terms: Array, freedom: float, n_draws: int, seed: int = 0, excesses: float = _UNSEEN
) -> Pivots:
    """For terms x columns, whose squares add up to the variance, with so many degrees of freedom.

    Terms are added up in turns until they have no more. The draws only evaluate an integral, so
    their seed is fixed.
    """
    count = min(max(int(freedom + 1e-6), 2) + 1, _MAX_TERMS, len(terms))
    rng, n_draws = np.random.default_rng(seed), int(np.clip(n_draws, *_DRAWS))
    terms = totals(terms, np.arange(len(terms)) % count)
    variance = np.sum(terms**2, axis=0)
    turns = rng.normal(size=(n_draws, count))
    turns *= np.sqrt(count) / np.linalg.norm(turns, axis=1, keepdims=True)
    wider = np.vstack([terms, _unseen(terms, min(excesses, count / 2))])
    wider -= wider.mean(axis=0)
    wider *= np.sqrt(variance / count / (wider.var(axis=0) + 1e-300))
    copies: Any = rng.multinomial(count, np.full(count + 2, 1 / (count + 2)), n_draws).astype(float)
    signed = copies * rng.choice([-1.0, 1.0], copies.shape)
    squares = copies @ wider**2 + _TIED * variance / count

    def studentised(sums: Array, squares: Array) -> Array:
        return sums * np.sqrt((count - 1) / (count * squares - sums**2).clip(1e-300))

    skewed, mirrored = (studentised(each @ wider, squares) for each in (copies, signed))
    return Pivots(studentised(turns @ terms, variance), skewed, mirrored, freedom)
