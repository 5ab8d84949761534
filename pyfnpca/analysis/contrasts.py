"""Differences between the means of groups, and how large chance makes the largest of them.

A cell is what one subject has in one group. Its values are times x variables.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..core.arrays import Array, Indices, Mask
from ..inference.permutations import permutations
from ..inference.pivots import pivots, pointwise_multiples
from ..inference.testing import ROUNDING, judge, largest_peak_and_mass, peaks_and_masses
from ..inference.units import Units
from ..model.latent import totals

_BATCH_VALUES = 2**17  # as many as stay in the cache
_MAX_CORRELATION = 0.999
MIN_UNITS = 3  # with two, half of the resamples have no variance


class Contrasts(NamedTuple):
    """Arrays are pairs x times x variables."""

    weights: Array  # groups x cells: what makes the means
    difference: Array
    error: Array  # standard errors
    pointwise: Array  # the multiples of `error` that make the intervals
    simultaneous: float
    p_values: Array  # each allows for all the others, and for the clusters
    region_p_values: Array  # the less of a time's own and its cluster's
    is_in_region: Mask
    least_p_value: float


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
    """Standard errors that take units as independent: Welch's, or the paired test's."""

    def __init__(self, weights: Array, units: Indices, groups: Indices) -> None:
        self.groups, self.weights = groups, weights
        self.first, self.second = np.transpose(pairs(len(weights)))
        parts = units * len(weights) + groups
        leverages = np.bincount(parts, weights[groups, np.arange(len(groups))])[parts]
        self.contrasts = weights[self.second] - weights[self.first]
        inflated = self.contrasts / np.sqrt(1 - leverages)
        pair, cell = np.nonzero(np.abs(inflated) > ROUNDING / len(groups))
        # A term is one unit's part in the error of one pair.
        terms, term = np.unique([pair, units[cell]], axis=1, return_inverse=True)
        self.terms = sparse.csr_array(
            (inflated[pair, cell], (term, cell)), (terms.shape[1], len(groups))
        )
        self.pair_of_term = terms[0]
        self.pattern_of_term = np.bincount(
            np.unique(parts) // len(weights), 2.0 ** (np.unique(parts) % len(weights))
        )[terms[1]]
        self.sums = sparse.csr_array((np.ones(terms.shape[1]), (terms[0], range(terms.shape[1]))))

    def estimates(self, values: Array) -> tuple[Array, Array, Array]:
        """The differences, their standard errors and their terms, for cells x columns."""
        means = self.weights @ values
        terms = self.terms @ (values - means[self.groups])
        errors = np.sqrt(self.sums @ (terms * terms)).clip(ROUNDING)
        return means[self.second] - means[self.first], errors, terms

    def strata(self, pair: int) -> Indices:
        """Of a pair's terms: units that are in the same groups. Rare kinds join the commonest."""
        patterns = self.pattern_of_term[self.pair_of_term == pair]
        _, strata, sizes = np.unique(patterns, return_inverse=True, return_counts=True)
        return np.where(sizes[strata] < MIN_UNITS, sizes.argmax(), strata)


def contrasts(
    values: Array,
    subjects: Indices,
    groups: Indices,
    units: Units,
    level: float,
    n_draws: int,
    rng: np.random.Generator,
) -> Contrasts:
    """The largest |t|, or the largest cluster of them, must be unusual in two references.

    Permutation is exact if the groups are alike in every way. That of `pivots` stays right if their
    variances or skews differ.
    """
    values, shape = values - values.mean(axis=0), values.shape[1:]
    design = _Design(_mean_weights(values, subjects, groups), units.codes, groups)
    # Where every curve is pinned, as a bridge is at its ends, only rounding varies.
    spread = values.std(axis=0).max(axis=0)
    spread = np.where(spread > 0, spread, 1)
    flat = (values / spread).reshape(len(values), -1)

    def largest(t: Array) -> Array:
        """Over the first axis, the times and the variables, for each draw."""
        return largest_peak_and_mass(t.reshape(len(t), -1, *shape)).max(axis=0)

    permuted = []
    for batch in permutations(subjects, groups, n_draws, 1 + _BATCH_VALUES // flat.size, rng):
        difference, error, _ = design.estimates(flat[batch.T].reshape(len(flat), -1))
        permuted.append(largest(difference / error))

    difference, error, terms = design.estimates(flat)
    error = error * [[units.inflation(weights)] for weights in design.contrasts]
    pointwise, maxima = [], []
    for pair in range(len(difference)):
        own = terms[design.pair_of_term == pair], design.strata(pair)
        drawn = pivots(*own, n_draws, pair)
        pointwise.append(pointwise_multiples(*own, drawn, level))
        maxima.append(largest(drawn.reference[None]))
    references = permuted, [np.max(maxima, axis=0), largest(difference / error)]
    difference, error = difference.reshape(-1, *shape), error.reshape(-1, *shape)
    statistics = peaks_and_masses(difference / error)
    verdicts = [judge(statistics, np.vstack(each), level) for each in references]
    p_values, (critical, _), least = (np.max(each, axis=0) for each in zip(*verdicts, strict=True))
    multiples, of_regions = np.minimum(pointwise, critical).reshape(error.shape), p_values.min(-1)
    # A cluster trails off into times that show nothing by themselves, and those are left out.
    sizes = statistics[..., 0] * (of_regions <= 1 - level + ROUNDING)
    return Contrasts(
        design.weights,
        difference * spread,
        error * spread,
        multiples,
        float(critical),
        p_values[..., 0],
        of_regions,
        sizes >= multiples.clip(max=sizes.max() or np.inf),
        float(least),
    )
