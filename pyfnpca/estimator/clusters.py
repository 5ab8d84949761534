"""Which curves are not independent, and so must stay on one side of every split."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.neighbors import NearestNeighbors

from ..core.arrays import Array, Indices
from ..data.inputs import Data
from ..data.labels import Labels
from ..data.schema import observed

_MAX_TIMES = 100
_MAX_NEAR_COPIES = 30
# A curve's j nearest are its near copies if the next lies twice as far, and at least j / 2 times.
# That grows with j, lest a class of like curves count as copies of one.
_GAP = 2


def subject_groups(labels: Labels) -> Indices:
    """Each curve's subject as a number from 0. Without subjects, each curve is its own."""
    if labels.subjects is None:
        return np.arange(len(labels.ids))
    return pd.factorize(labels.subjects)[0]


def clusters(data: Data) -> Indices:
    """A number from 0 for each curve, shared with its subject's curves and with its near copies.

    Some curves are that near by chance. This costs a split nothing, but would widen a bootstrap.
    """
    rows, subjects = np.arange(len(data)), subject_groups(data.labels)
    first_of_subject = np.unique(subjects, return_index=True)[1][subjects]
    pairs = np.hstack([_copies(_sketch(data)), [rows, first_of_subject]])
    graph = sparse.coo_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(len(rows), len(rows)))
    return connected_components(graph, directed=False)[1].astype(np.intp)


def split(groups: Indices, n_folds: int, random_state: Any = 0) -> Indices:
    """Each curve's fold, the same within each of these `clusters`."""
    return np.random.default_rng(random_state).permutation(groups.max() + 1)[groups] % n_folds


def resample(groups: Indices, rng: np.random.Generator) -> Indices:
    """How often each curve is in a bootstrap sample of whole `subject_groups`."""
    count = groups.max() + 1
    return np.bincount(rng.integers(count, size=count), minlength=count)[groups]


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


def _copies(rows: Array) -> Indices:
    """2 x m pairs of rows that are equal, or far nearer to each other than to the rest."""
    keys = np.ascontiguousarray(rows).view(f"V{rows[0].nbytes}")[:, 0]
    _, distinct, original = np.unique(keys, return_index=True, return_inverse=True)
    exact = np.array([np.arange(len(rows)), distinct[original]])
    count = min(_MAX_NEAR_COPIES + 1, len(distinct) // 4)
    if count < 2:
        return exact
    distances, nearest = NearestNeighbors(n_neighbors=count).fit(rows[distinct]).kneighbors()
    ranks = np.arange(1, count)
    is_gap = distances[:, 1:] > np.maximum(_GAP, ranks / _GAP) * distances[:, :-1]
    row, rank = np.nonzero(ranks <= (is_gap * ranks).max(axis=1, keepdims=True))
    return np.hstack([exact, distinct[[row, nearest[row, rank]]]])
