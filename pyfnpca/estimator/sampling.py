"""New scores that are distributed like the training ones, whatever shape those have."""

import numpy as np
from scipy.spatial import KDTree

from ..core.arrays import Array

_N_NEIGHBOURS = 5
_MAX_CURVES = 10_000
# A step towards a neighbour shrinks the variance and a step away widens it. Uniform steps between
# these bounds have a mean equal to their mean square, at which the two effects cancel.
_AWAY, _TOWARDS = (1 - np.sqrt(3)) / 2, 0.5


def draw_scores(scores: Array, count: int, rng: np.random.Generator) -> Array:
    """Rows of `scores`, each moved a random part of the way to a neighbour (Chawla et al. 2002).

    A Gaussian would fill the gaps between clusters and reach far past a skewed score's short side.
    """
    scores = scores[np.isfinite(scores).all(axis=1)]
    scores = rng.permutation(scores)[:_MAX_CURVES]
    distinct, place = np.unique(scores, axis=0, return_inverse=True)
    first = rng.choice(place.ravel(), count)
    n_neighbours = min(_N_NEIGHBOURS, 1 + len(distinct) // 10, len(distinct) - 1)
    if not n_neighbours:
        return distinct[first]
    nearest = KDTree(distinct).query(distinct, n_neighbours + 1)[1][:, 1:]
    second = nearest[first, rng.integers(n_neighbours, size=count)]
    steps = rng.uniform(_AWAY, _TOWARDS, (count, 1)) * (distinct[second] - distinct[first])
    return np.clip(distinct[first] + steps, distinct.min(axis=0), distinct.max(axis=0))
