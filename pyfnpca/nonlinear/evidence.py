"""Whether the curves bend enough to be worth a nonlinear model."""

from itertools import accumulate
from typing import NamedTuple

import numpy as np
from scipy import special
from sklearn.neighbors import NearestNeighbors

from ..core.arrays import Array, Mask
from ..data.observations import Observations, Points
from ..linear.fpca import FPCA
from .scoring import latent_scores
from .surface import Surface

_EDGE_MARGIN = 1.2
_TEST_SIZE = 40_000  # random draws times curves
_MAX_TEST_CURVES = 500
_PARTS = 5
_CONFIDENCE = 0.95


def noise_edge(linear: FPCA, data: Observations) -> float:
    """The largest eigenvalue that white measurement noise gives, by Marchenko and Pastur."""
    points_a_curve = len(data.t) if data.is_complete else len(data.points().t) / len(data)
    noise = np.max(linear.noise_variance_ * linear.variable_weights_)
    level = noise * np.ptp(linear.domain_) / points_a_curve
    edge = level * (1 + np.sqrt(len(linear.eigenvalues_) / linear.n_curves_)) ** 2
    return float(max(_EDGE_MARGIN * edge, 1e-9 * linear.eigenvalues_[0]))


class Dependence(NamedTuple):
    """How alike the linear residuals of curves with like scores are, in standard deviations."""

    of_any_kind: float  # against permuted residuals; noise that grows with the curve counts too
    one_sided: float  # against residuals of random sign, which only a bend exceeds
    concentration: float  # the share of the residuals' variance in their first component


def dependence(values: Array, n_components: int) -> Dependence:
    """Under a linear model the residuals are independent of the scores, whatever their colour.

    `values` is M x n, with L2 as its norm.
    """
    values = values.T[:: 1 + (values.shape[1] - 1) // _MAX_TEST_CURVES]
    left, spreads, _ = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)
    scores, residuals, _ = np.hsplit(left * spreads, [n_components, 2 * n_components + 6])
    count = int(np.clip(np.sqrt(len(values)) / 2, 2, 8))
    near = NearestNeighbors(n_neighbors=count).fit(scores).kneighbors(return_distance=False)
    squares, products = np.sum(residuals**2, axis=1), residuals @ residuals.T
    # The logarithm sees a surface that lies over the scores in several sheets, such as a ring.
    sums = squares[:, None] + squares + 0.05 * squares.mean() + 1e-300
    gaps = np.log([sums - 2 * products, sums + 2 * products])

    rng, rows = np.random.default_rng(0), np.arange(len(values))
    n_draws = _TEST_SIZE // len(rows)
    orders = rng.permuted(np.tile(rows, (n_draws, 1)), axis=1)
    flips = rng.integers(2, size=orders.shape)
    permuted = gaps[0, orders[..., None], orders[:, near]].mean(axis=(1, 2))
    flipped = gaps[flips[..., None] ^ flips[:, near], rows[:, None], near].mean(axis=(1, 2))
    seen, left_over = gaps[0, rows[:, None], near].mean(), spreads[n_components:] ** 2
    return Dependence(
        float((permuted.mean() - seen) / (permuted.std() + 1e-12)),
        float((flipped.mean() - seen) / (flipped.std() + 1e-12)),
        float(left_over[:1].sum() / (left_over.sum() + 1e-300)),
    )


def predicts_better(surface: Surface, linear: FPCA, held_out: Observations) -> bool:
    """Whether the surface beats `linear` on points of held-out curves that the scores did not see.

    A crumpled surface passes near any curve, and so near scattered hidden points too. It must
    therefore halve their error, which crumpling does not, or else predict whole hidden stretches.
    """
    points = held_out.points()
    counts = np.bincount(points.curve, minlength=len(held_out))
    required = special.stdtrit(len(held_out) - 1, _CONFIDENCE)

    def errors(seen: Observations, judged: Points) -> Array:
        """Each curve's, 2 x n: linear, then nonlinear."""
        flat = linear.components.curves(linear.components.scores(seen))
        bent = surface.curves(latent_scores(surface, linear, seen))
        gaps = np.array([judged.values - c.at(judged.curve, judged.t) for c in (flat, bent)])
        squares = np.nansum(linear.variable_weights_ * gaps**2, axis=2) / counts[judged.curve]
        return np.array([np.bincount(judged.curve, row, len(held_out)) for row in squares])

    def hidden_errors(is_hidden: Mask) -> Array:
        return errors(held_out.hide(is_hidden), points.where(is_hidden))

    # The two models complete curves differently, and a gain from that alone is not the bend's.
    if _advantage(errors(held_out, points)) <= required:
        return False
    scattered = hidden_errors(points.ranks() % _PARTS == _PARTS // 2)
    if _advantage(scattered * [[0.5], [1]]) > required:
        return True
    stretch = (_PARTS * points.ranks() // counts[points.curve] + points.curve) % _PARTS
    for total in accumulate(hidden_errors(stretch == turn) for turn in range(_PARTS)):
        if abs(_advantage(total)) > 2 * required:
            break
    return bool(_advantage(total) > required)


def _advantage(errors: Array) -> float:
    """The nonlinear model's gain in 2 x n errors, in standard errors.

    It averages log ratios, so that the verdict does not hang on one extreme curve.
    """
    linear, nonlinear = np.log(errors + 0.1 * errors[0].mean() + 1e-300)
    gains = linear - nonlinear
    return float(gains.mean() * np.sqrt(len(gains)) / (gains.std(ddof=1) + 1e-300))
