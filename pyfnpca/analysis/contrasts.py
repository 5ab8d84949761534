"""Differences between the means of groups, and how large chance makes the largest of them.

A cell is what one subject has in one group. Its values are times x variables.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import sparse, stats

from ..core.arrays import Array, Indices
from ..core.progress import track
from ..model.latent import totals

_BATCH_VALUES = 2**17  # as many as stay in the cache
_MAX_CORRELATION = 0.999
_ROUNDING = 1e-9


class Contrasts(NamedTuple):
    """Arrays are pairs x times x variables."""

    weights: Array  # groups x cells: what makes the means
    difference: Array
    error: Array  # standard errors
    pointwise: Array  # the multiples of `error` that make the intervals
    simultaneous: float
    p_values: Array  # each allows for all the others


def pairs(n_groups: int) -> list[tuple[int, int]]:
    return list(combinations(range(n_groups), 2))


def _mean_weights(values: Array, subjects: Indices, groups: Indices) -> Array:
    """Generalised least squares with a level for each subject.

    These are plain means, unless only some of the subjects are in several groups.
    """
    sizes, members = np.bincount(subjects), np.eye(groups.max() + 1)[groups]
    residuals = values - (totals(values, groups) / np.bincount(groups)[:, None, None])[groups]
    spread = np.sqrt(np.mean(residuals**2, axis=(0, 1)))
    residuals = residuals / np.where(spread > 0, spread, 1)
    squares = totals(np.sum(residuals**2, axis=(1, 2)), subjects)
    products = np.sum(totals(residuals, subjects) ** 2) - squares.sum()
    correlation = np.clip(products / (squares @ (sizes - 1) or np.inf), 0, _MAX_CORRELATION)
    shared = correlation / (1 + (sizes - 1) * correlation)
    weighted = (members - (shared[:, None] * totals(members, subjects))[subjects]).T
    return np.linalg.solve(weighted @ members, weighted)


class _Design:
    """Standard errors that take subjects as independent: Welch's, or the paired test's."""

    def __init__(self, values: Array, subjects: Indices, groups: Indices) -> None:
        self.groups, self.weights = groups, _mean_weights(values, subjects, groups)
        self.first, self.second = np.transpose(pairs(len(self.weights)))
        self.inflation = (1 - self.weights[groups, np.arange(len(groups))]) ** -0.5
        contrasts = (self.weights[self.second] - self.weights[self.first]) * self.inflation
        pair, cell = np.nonzero(np.abs(contrasts) > _ROUNDING / len(groups))
        # A term is one subject's part in the error of one pair.
        terms, term = np.unique([pair, subjects[cell]], axis=1, return_inverse=True)
        self.terms = sparse.csr_array(
            (contrasts[pair, cell], (term, cell)), (terms.shape[1], len(groups))
        )
        self.pair_of_term, self.subject_of_term = terms
        self.sums = sparse.csr_array((np.ones(terms.shape[1]), (terms[0], range(terms.shape[1]))))

    def residuals(self, values: Array) -> Array:
        return values - (self.weights @ values)[self.groups]

    def estimates(self, values: Array) -> tuple[Array, Array]:
        """The differences and their standard errors, for cells x columns."""
        means = self.weights @ values
        terms = self.terms @ (values - means[self.groups])
        return means[self.second] - means[self.first], np.sqrt(self.sums @ (terms * terms))

    def degrees_of_freedom(self, values: Array, subjects: Indices) -> Array:
        """Satterthwaite's, with a variance for each set of subjects who are in the same groups."""
        patterns = np.bincount(subjects, 2.0**self.groups)[self.subject_of_term]
        strata, stratum, sizes = np.unique(
            [self.pair_of_term, patterns], axis=1, return_inverse=True, return_counts=True
        )
        variances = totals((self.terms @ self.residuals(values)) ** 2, stratum) + 1e-100
        pair, freedom = strata[0].astype(np.intp), np.maximum(sizes - 1, 1)[:, None]
        return totals(variances, pair) ** 2 / totals(variances**2 / freedom, pair)


def contrasts(
    values: Array,
    subjects: Indices,
    groups: Indices,
    level: float,
    n_draws: int,
    rng: np.random.Generator,
) -> Contrasts:
    """The largest |t| is set against two references, and must be unusual in both.

    Permutation is exact if the groups are alike in every way. Flipping the signs of subjects'
    residuals (the wild bootstrap) stays right if their variances or correlations differ.
    """
    values = values - values.mean(axis=0)
    # Where every curve is pinned, as a bridge is at its ends, only rounding varies.
    spread = values.std(axis=0).max(axis=0)
    spread = np.where(spread > 0, spread, 1)
    design, shape = _Design(values, subjects, groups), (-1, *values.shape[1:])
    flat, sizes = (values / spread).reshape(len(values), -1), np.bincount(subjects)
    residuals = design.residuals(flat) * design.inflation[:, None]
    slots = np.lexsort((subjects, sizes[subjects]))

    def largest(draws: Array) -> Array:
        difference, error = design.estimates(draws.reshape(len(flat), -1))
        ratios = np.abs(difference) / np.maximum(error, _ROUNDING)
        return ratios.reshape(len(ratios), draws.shape[1], -1).max(axis=(0, 2))

    references = np.empty((2, n_draws))
    batches = np.array_split(range(n_draws), min(1 + n_draws * flat.size // _BATCH_VALUES, n_draws))
    for batch in track(batches, "Permuting", len(batches)):
        # Subjects with as many cells change places, and each one's cells change places too.
        places = rng.permuted(np.tile(np.arange(len(sizes)), (len(batch), 1)), axis=1)
        keys = (sizes * len(sizes) + places)[:, subjects] + rng.random((len(batch), len(flat)))
        order = np.empty((len(flat), len(batch)), np.intp)
        order[slots] = np.argsort(keys, axis=1).T
        signs = rng.choice([-1.0, 1.0], (len(sizes), len(batch), 1))[subjects]
        references[:, batch] = largest(flat[order]), largest(signs * residuals[:, None])
    references.sort(axis=1)

    difference, error = design.estimates(flat)
    error = np.maximum(error, _ROUNDING)
    sizes_of_t = np.abs(difference) / error * (1 - _ROUNDING)
    below = np.minimum(*(np.searchsorted(each, sizes_of_t) for each in references))
    pointwise = stats.t.ppf((1 + level) / 2, design.degrees_of_freedom(flat, subjects))
    critical = references[:, -int((1 - level) * (n_draws + 1) + _ROUNDING)].max() / (1 - _ROUNDING)
    return Contrasts(
        design.weights,
        difference.reshape(shape) * spread,
        error.reshape(shape) * spread,
        np.minimum(pointwise, critical).reshape(shape),
        float(critical),
        ((n_draws + 1 - below) / (n_draws + 1)).reshape(shape),
    )
