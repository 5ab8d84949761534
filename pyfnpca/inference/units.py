"""Which curves are not independent, and so must stay together in every split and resample."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..core.arrays import Array, Indices
from ..data.inputs import Data
from ..data.labels import Labels
from ..data.observations import Observations
from ..data.schema import observed
from .sequence import autocorrelations, blocks

_MAX_TIMES = 100
_MAX_NEAR_COPIES = 30
# A curve's j nearest are its near copies if the next lies twice as far, and at least j / 2 times.
# That grows with j, lest a class of like curves count as copies of one.
_GAP = 2
_FEWEST_BLOCKS = 10


def subject_groups(labels: Labels) -> Indices:
    """Each curve's subject as a number from 0. Without subjects, each curve is its own."""
    if labels.subjects is None:
        return np.arange(len(labels.ids))
    return pd.factorize(labels.subjects)[0]


def is_sequence(labels: Labels) -> bool:
    """Whether the curves are one series. Of several, each is a subject, and independent."""
    return labels.serial and (labels.subjects is None or not subject_groups(labels).any())


class Units(NamedTuple):
    """What inference takes as independent: subjects with any copies of their curves, or blocks."""

    codes: Indices  # each curve's unit, from 0
    correlations: Array  # of the curves of a sequence, at lags from 1

    @classmethod
    def of(
        cls, labels: Labels, keys: Array, residuals: Array, n_fitted: int = 1, fewest: int = 0
    ) -> Self:
        """`keys` are the curves' `originals`. A sequence's blocks suit its n x d `residuals`."""
        if not is_sequence(labels):
            return cls(_linked(labels, _equal(keys)), np.empty(0))
        correlations = autocorrelations(residuals, n_fitted)
        return cls(blocks(correlations, len(keys), max(fewest, _FEWEST_BLOCKS)), correlations)

    @property
    def size(self) -> int:
        return int(self.codes.max()) + 1

    def inflation(self, weights: Array) -> float:
        """A weighted sum's standard error, over that which independent units would give it."""
        within, across = float(weights @ weights), 0.0
        # Quick changes of weight cancel within a block, so only its mean weight reaches across.
        means = (np.bincount(self.codes, weights) / np.bincount(self.codes))[self.codes]
        for lag, correlation in enumerate(self.correlations, start=1):
            is_same = self.codes[lag:] == self.codes[:-lag]
            within += 2 * correlation * (weights[lag:] * weights[:-lag]) @ is_same
            across += 2 * correlation * (means[lag:] * means[:-lag]) @ ~is_same
        return float(np.sqrt(1 + across / within)) if min(within, across) > 0 else 1.0

    def resample(self, rng: np.random.Generator) -> Indices:
        """How often each curve is in a bootstrap sample."""
        drawn = rng.integers(self.size, size=self.size)
        return np.bincount(drawn, minlength=self.size)[self.codes]


def clusters(data: Data) -> Indices:
    """The `Units` that a split keeps whole. Near copies count as copies too.

    Some curves are that near by chance. This costs a split nothing, but would widen a bootstrap.
    """
    rows, keys = _sketch(data), originals(data)
    if is_sequence(data.labels):
        return Units.of(data.labels, keys, rows - rows.mean(axis=0)).codes
    return _linked(data.labels, np.hstack([_equal(keys), _near_copies(rows)]))


def split(groups: Indices, n_folds: int, random_state: Any = 0) -> Indices:
    """Each curve's fold, the same within each of these `clusters`."""
    return np.random.default_rng(random_state).permutation(groups.max() + 1)[groups] % n_folds


def deal(groups: Indices, n_folds: int) -> Indices:
    """The same, dealt in the order in which the clusters come. Sorted curves make like folds."""
    return pd.factorize(groups)[0] % n_folds


def fingerprints(data: Data) -> Array:
    """A number for each curve, equal for two only if their points are."""
    curve, t, values = observed(data).points()
    y = np.nansum(values * np.sqrt(np.arange(1, data.n_variables + 1)), axis=1)
    return np.bincount(
        curve, (y + np.pi) * np.sqrt(t - data.domain[0] + np.ptp(data.domain)), len(data)
    )


def originals(data: Data) -> Array:
    """The `fingerprints`, but NaN for curves of one or two values, which match by chance."""
    curve, _, values = observed(data).points()
    starts, sizes = np.unique(curve, return_index=True, return_counts=True)[1:]
    least, most = (end.reduceat(values, starts).repeat(sizes, axis=0) for end in (np.fmin, np.fmax))
    is_inside = (least < values) & (values < most)
    return np.where(
        np.bincount(curve, is_inside.any(axis=1), len(data)), fingerprints(data), np.nan
    )


def without_copies(data: Observations) -> Observations:
    """The first of each set of equal curves, unless that leaves no two."""
    if data.is_complete and len(np.unique(data.values[:, len(data.t) // 2], axis=0)) == len(data):
        return data  # spares large data the fingerprints
    rows = np.unique(_equal(originals(data))[1])
    return data[rows] if 1 < len(rows) < len(data) else data


def _equal(keys: Array | Indices) -> Indices:
    """2 x n: each row, and the first with its key."""
    _, first, place = np.unique(keys, return_index=True, return_inverse=True, equal_nan=False)
    return np.array([np.arange(len(keys)), first[place]])


def _linked(labels: Labels, pairs: Indices) -> Indices:
    """A number from 0 for each curve, shared along these 2 x m pairs and within a subject."""
    pairs, count = np.hstack([pairs, _equal(subject_groups(labels))]), len(labels.ids)
    graph = sparse.coo_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(count, count))
    return connected_components(graph, directed=False)[1].astype(np.intp)


def _sketch(data: Data) -> Array:
    """Each curve's values at a few shared times, with every variable in its own deviations."""
    data = observed(data)
    if data.is_complete:
        values = np.atleast_3d(data.values)[:, :: 1 + len(data.t) // _MAX_TIMES]
    else:
        values = data.points().joined(len(data), np.linspace(*data.domain, _MAX_TIMES))
    values = values - values[0]
    spread = np.sqrt(values.var(axis=0).mean(axis=0))
    return (values / np.where(spread > 0, spread, 1)).reshape(len(data), -1)


def _near_copies(rows: Array) -> Indices:
    """2 x m pairs of different rows that are far nearer to each other than to the rest."""
    from sklearn.neighbors import NearestNeighbors  # which is slow to import

    keys = np.ascontiguousarray(rows).view(f"V{rows[0].nbytes}")[:, 0]
    distinct = np.unique(keys, return_index=True)[1]
    count = min(_MAX_NEAR_COPIES + 1, len(distinct) // 4)
    if count < 2:
        return np.empty((2, 0), np.intp)
    distances, nearest = NearestNeighbors(n_neighbors=count).fit(rows[distinct]).kneighbors()
    ranks = np.arange(1, count)
    is_gap = distances[:, 1:] > np.maximum(_GAP, ranks / _GAP) * distances[:, :-1]
    row, rank = np.nonzero(ranks <= (is_gap * ranks).max(axis=1, keepdims=True))
    return distinct[[row, nearest[row, rank]]]
