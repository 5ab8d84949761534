"""What the surface should be where no curve lies.

Between clusters a flexible decoder is free to swing to shapes that no curve has, and that is often
where the centre and the modes fall. So empty places are given the mean of the nearest curves,
though not much farther off the plane than any curve lies.
"""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from ..core.arrays import Array
from .coordinates import Coordinates
from .ridge import regress

_N_PLACES = 300
_N_NEIGHBOURS = 10
_AXIS = np.linspace(-2.5, 2.5, 41)  # in standard deviations, a little past the default modes
# A place is empty if no curve is within this many standard deviations. Its weight, beside a
# curve's, grows from there to the most at twice that distance.
_EMPTY, _WEIGHT = 0.12, 0.2
# It need only outweigh the ridge penalty. More would make a close fit ripple to meet it.
_OVER_PENALTY = 20


def fill_gaps(
    scores: Array, ruler: Coordinates, values: Array, penalty: float, shrinkage: float
) -> tuple[Array, Array, Array]:
    """Standardised K x n scores and M x n values, with columns for empty places added; and weights.

    The places lie along each of the ruler's axes, and between random pairs of curves.
    """
    rng, n_curves = np.random.default_rng(0), scores.shape[1]
    first, second = scores[:, rng.choice(n_curves, (2, _N_PLACES))].swapaxes(0, 1)
    between = first + rng.uniform(size=_N_PLACES) * (second - first)
    places = np.hstack(
        [ruler.latent(np.vstack([np.outer(_AXIS, axis) for axis in np.eye(len(scores))])), between]
    )
    search = NearestNeighbors(n_neighbors=min(_N_NEIGHBOURS, 1 + n_curves // 10))
    search.fit(scores.T)
    distances, nearest = search.kneighbors(places.T)
    empty = max(_EMPTY, np.median(search.kneighbors(n_neighbors=1)[0]))
    shares = (
        shrinkage
        * min(_WEIGHT, _OVER_PENALTY * penalty * n_curves)
        * np.clip(distances[:, 0] / empty - 1, 0, 1)
    )
    places, nearest, no_units = places[:, shares > 0], nearest[shares > 0], scores[:0]
    plane = regress(scores, no_units, values, 0)
    flat = plane(places, places[:0])
    bends = values[:, nearest].mean(axis=2) - flat
    farthest = 2 * np.linalg.norm(values - plane(scores, no_units), axis=0).max()
    means = flat + bends * (farthest / np.linalg.norm(bends, axis=0).clip(farthest))
    return (
        np.hstack([scores, places]),
        np.hstack([values, means]),
        np.concatenate([np.ones(n_curves), shares[shares > 0]]),
    )
