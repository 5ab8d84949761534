"""How large chance makes a studentised sum of independent terms, at one time or at any.

For normal terms, turning them at random gives Student's t at each time, with the times' own
correlations. Skew makes t larger. How much larger is the ratio of two bootstraps of t, one of the
terms as they are and one with random signs, in which the faults of resampling few terms cancel.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from ..core.arrays import Array, Indices
from ..model.latent import totals

_DRAWS = 1_000, 20_000  # the fewest and the most
_MAX_TERMS = 400  # more are added up into this many, which keeps the skew of their sum
# A sample lacks the rare values that make t large. So the bootstrap gets one more term beyond each
# end, by this many mean excesses, or by half as many as there are terms, since very few seem
# skewed by chance. benchmarks/levels.py checks both numbers.
_UNSEEN = 8
_TIED = 0.02  # of one term's variance: the spread of a resample that is one term over and over
_TAILS = special.ndtr([-3, -2.3, -1.6, -1, 1, 1.6, 2.3, 3])


class Pivots(NamedTuple):
    """Draws x columns of t."""

    normal: Array
    skewed: Array
    mirrored: Array

    def stretch(self, level: float, axis: int | None = 0) -> Array:
        """How many times as large skew makes t."""
        skewed, mirrored = (np.quantile(np.abs(t), level, axis=axis) for t in self[1:])
        return np.maximum(skewed / (mirrored + 1e-300), 1)

    @property
    def reference(self) -> Array:
        """Normal draws, stretched on each side as skew stretches all the columns together."""
        normal, skewed, mirrored = (np.quantile(t, _TAILS) for t in self)
        ratios = np.abs(skewed) / (np.abs(mirrored - mirrored[::-1]) / 2 + 1e-300)
        return self.normal * np.interp(self.normal, normal, np.maximum(ratios, 1))


def _unseen(terms: Array, excesses: float) -> Array:
    """2 x columns: terms beyond both ends, by so many mean excesses of the outermost."""
    count, ordered = min(max(int(np.sqrt(len(terms))), 2), len(terms) - 1), np.sort(terms, axis=0)
    ends = ordered[: count + 1], ordered[::-1][: count + 1]
    return np.array([end[0] + excesses * (end[:-1].mean(axis=0) - end[-1]) for end in ends])


def pivots(
    terms: Array, strata: Indices, n_draws: int, seed: int = 0, excesses: float = _UNSEEN
) -> Pivots:
    """For terms x columns, whose squares add up to the variance. Each stratum has its own mean.

    The draws only evaluate an integral, so their seed is fixed.
    """
    rng, parts, n_draws = np.random.default_rng(seed), [], int(np.clip(n_draws, *_DRAWS))
    for stratum in np.unique(strata):
        own = terms[strata == stratum]
        own = totals(own, np.arange(len(own)) % _MAX_TERMS)
        count, variance = len(own), np.sum(own**2, axis=0)
        turns = rng.normal(size=(n_draws, count))
        turns *= np.sqrt(count) / np.linalg.norm(turns, axis=1, keepdims=True)
        wider = np.vstack([own, _unseen(own, min(excesses, count / 2))])
        wider -= wider.mean(axis=0)
        wider *= np.sqrt(variance / count / (wider.var(axis=0) + 1e-300))
        copies = rng.multinomial(count, np.full(count + 2, 1 / (count + 2)), n_draws)
        signed = copies * rng.choice([-1.0, 1.0], copies.shape)
        sums = np.array([turns @ own, copies @ wider, signed @ wider])
        squares = copies @ wider**2 + _TIED * variance / count
        squares = np.array(np.broadcast_arrays(variance, squares, squares))
        parts.append((sums, (count * squares - sums**2) / (count - 1)))
    sums, variances = np.sum(parts, axis=0)
    return Pivots(*(sums / np.sqrt(variances.clip(1e-300))))


def pointwise_multiples(terms: Array, strata: Indices, drawn: Pivots, level: float) -> Array:
    """Of each column's standard error: t on Satterthwaite's degrees of freedom, stretched.

    Where a sample happens to show no skew it errs most, so the skew of all columns is the least.
    """
    strata = np.unique(strata, return_inverse=True)[1]
    variances = totals(terms**2, strata)
    shares = (variances + 1e-300) / np.sum(variances + 1e-300, axis=0)
    freedom = 1 / np.sum(shares**2 / (np.bincount(strata) - 1)[:, None], axis=0)
    stretch = np.maximum(drawn.stretch(level), drawn.stretch(level, None))
    return special.stdtrit(freedom, (1 + level) / 2) * stretch
