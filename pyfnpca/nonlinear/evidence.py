"""Whether the curves bend enough to be worth a nonlinear model, and of which kind."""

from collections.abc import Callable
from itertools import accumulate

import numpy as np
from scipy import special
from scipy.sparse.csgraph import connected_components
from sklearn.neighbors import NearestNeighbors
from torch import Tensor

from ..core.arrays import Array, Indices, Mask
from ..data.curves import Curves
from ..data.observations import Observations
from ..data.points import Points
from .ridge import validate
from .units import Units

_TEST_UNITS = 48
_TEST_FREQUENCY = 4.0
# In standard errors: a one-sided 1%. In 360 simulated linear sets the largest value was 1.5.
_BENT = 2.33
# A bend among this many further scores counts too, so that the verdict seldom turns on K.
_FURTHER_SCORES = 3
_MAX_SHEET_CURVES = 1_000
# Clusters are apart if neither neighbours nor steps of this many standard deviations link them.
_LINK = 0.3
# On simulated sheets, a curve's squared distance from its neighbours' plane is 0.6 to 1.5 times
# that of noise, or with little noise a small share of the neighbours' spread.
_SHEET_NOISE, _SHEET_SPREAD = 2.5, 0.06
# With few points a curve, roughness passes for noise. Only this share of the variance counts then.
_POINTS_A_SCORE, _SURE_NOISE = 3, 0.005
_TEST_SIZE = 40_000  # random draws times curves
_MAX_TEST_CURVES = 500
_PARTS = 5
_CONFIDENCE = 0.95


def is_bent(scores: Array, count: int, clusters: Indices, like: Tensor) -> bool:
    """Whether the leading linear scores predict those beyond `count`, on clusters left out.

    Under a linear model they cannot, whatever the colour of the noise and however it grows with
    the curve. No score is moved to fit, so a crumpled surface earns nothing here.
    """
    weights = np.ones(scores.shape[1])
    last = min(count + _FURTHER_SCORES, len(scores) - 1, len(np.unique(clusters)) // 4)
    for level in sorted(range(1, last + 1), key=lambda level: abs(level - count)):
        leading = scores[:level] / scores[:level].std(axis=1, keepdims=True)
        hidden = Units.of_level(level, _TEST_UNITS, _TEST_FREQUENCY)(leading, like)
        rest = scores[max(level, count) :]
        left = validate(leading, hidden, rest, weights, clusters).errors
        # The plane was fitted to these curves, which shrinks each one's residual by its leverage.
        leverages = (1 + np.sum(leading**2, axis=0)) / len(weights)
        flat = np.sum(rest**2, axis=0) / (1 - leverages.clip(max=0.9))
        if _advantage(np.array([flat, left]), clusters) > _BENT:
            return True
    return False


def dependence(scores: Array, count: int) -> float:
    """How alike the residuals of curves with like scores are, in standard deviations of chance.

    The d x n linear scores are those of independent curves. This permutation test also sees a
    surface that lies over the scores in several layers, such as a ring, but it cannot tell a bend
    from noise that grows with the curve.
    """
    points = scores[: 2 * count + 6, :: 1 + (scores.shape[1] - 1) // _MAX_TEST_CURVES].T
    leading, residuals = np.hsplit(points, [count])
    search = NearestNeighbors(n_neighbors=int(np.clip(np.sqrt(len(points)) / 2, 2, 8)))
    near, rows = search.fit(leading).kneighbors(return_distance=False), np.arange(len(points))
    squares = np.sum(residuals**2, axis=1)
    gaps = np.log(squares[:, None] + squares - 2 * residuals @ residuals.T + 0.05 * squares.mean())
    orders = np.random.default_rng(0).permuted(np.tile(rows, (_TEST_SIZE // len(rows), 1)), axis=1)
    permuted = gaps[orders[..., None], orders[:, near]].mean(axis=(1, 2))
    return float((permuted.mean() - gaps[rows[:, None], near].mean()) / (permuted.std() + 1e-12))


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


Completion = Callable[[Observations], Curves]


def predicts_better(
    model: Completion,
    rival: Completion,
    held_out: Observations,
    clusters: Indices,
    weights: Array,
    is_strict: bool,
    share: float,
) -> bool:
    """Whether `model` leaves less than this `share` of `rival`'s error on held-out curves.

    A crumpled surface passes near any curve, and so near scattered hidden points too. Against a
    plane the test is therefore strict: the surface must also halve the error on such points, which
    crumpling does not, or else predict whole hidden stretches better.
    """
    points = held_out.points()
    counts = np.bincount(points.curve, minlength=len(held_out))
    required = special.stdtrit(len(np.unique(clusters)) - 1, _CONFIDENCE)

    def errors(seen: Observations, judged: Points) -> Array:
        """Each curve's, 2 x n: the rival's, then the model's."""
        gaps = [judged.values - f(seen).at(judged.curve, judged.t) for f in (rival, model)]
        squares = np.nansum(weights * np.square(gaps), axis=2) / counts[judged.curve]
        return np.array([np.bincount(judged.curve, row, len(held_out)) for row in squares])

    def hidden_errors(is_hidden: Mask) -> Array:
        return errors(held_out.hide(is_hidden), points.where(is_hidden))

    # The two models complete curves differently, and a gain from that alone is not the bend's.
    if _advantage(errors(held_out, points) * [[share], [1]], clusters) <= required:
        return False
    if not is_strict:
        return True
    scattered = hidden_errors(points.ranks() % _PARTS == _PARTS // 2)
    if _advantage(scattered * [[0.5], [1]], clusters) > required:
        return True
    stretch = (_PARTS * points.ranks() // counts[points.curve] + points.curve) % _PARTS
    for total in accumulate(hidden_errors(stretch == turn) for turn in range(_PARTS)):
        if abs(_advantage(total, clusters)) > 2 * required:
            break
    return bool(_advantage(total, clusters) > required)


def _advantage(errors: Array, clusters: Indices) -> float:
    """The second row's gain in 2 x n errors, in standard errors over the clusters.

    It averages log ratios, so that the verdict does not hang on one extreme curve.
    """
    first, second = np.log(errors + 0.1 * errors[0].mean() + 1e-300)
    members = np.unique(clusters, return_inverse=True)[1]
    gains = np.bincount(members, first - second) / np.bincount(members)
    return float(gains.mean() * np.sqrt(len(gains)) / (gains.std(ddof=1) + 1e-300))
