"""Whether free units are worth their time: they pay only on curves that lie on a sheet."""

import numpy as np
from scipy.sparse.csgraph import connected_components
from sklearn.neighbors import NearestNeighbors

from ..core.arrays import Array

_MAX_SHEET_CURVES = 1_000
# Clusters are apart if neither neighbours nor steps of this many standard deviations link them.
_LINK = 0.3
# On simulated sheets, a curve's squared distance from its neighbours' plane is up to 1.5 times
# that of noise, or with little noise a small share of the neighbours' spread.
_SHEET_NOISE, _SHEET_SPREAD = 2.5, 0.06
# With few points a curve, roughness passes for noise. Only this share of the variance counts then.
_POINTS_A_SCORE, _SURE_NOISE = 3, 0.005


def is_sheet(scores: Array, count: int, noise: float, points_a_curve: float) -> bool:
    """Whether the curves lie on one connected surface of `count` dimensions, but for noise.

    The d x n linear scores are those of independent curves, and `noise` is the variance that
    measurement gives each.
    """
    points = scores[: 3 * count + 6, :: 1 + (scores.shape[1] - 1) // _MAX_SHEET_CURVES].T
    search = NearestNeighbors(n_neighbors=min(2 * count + 4, len(points) - 1)).fit(points)
    graph = search.kneighbors_graph() + search.radius_neighbors_graph(radius=_LINK)
    if connected_components(graph, directed=False)[0] > 1:
        return False
    near = points[search.kneighbors(return_distance=False)]
    offsets, near = points - near.mean(axis=1), near - near.mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh(near.mT @ near / near.shape[1])
    gap = np.median(np.sum((offsets[:, None] @ axes[..., :-count]) ** 2, axis=(1, 2)))
    allowed = _SHEET_NOISE * noise * (points.shape[1] - count)
    if points_a_curve < _POINTS_A_SCORE * (3 * count + 6):
        allowed = min(allowed, _SURE_NOISE)
    return bool(gap <= max(allowed, _SHEET_SPREAD * np.median(variances.sum(axis=1))))
