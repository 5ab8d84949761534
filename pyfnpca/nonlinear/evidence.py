"""Whether the curves bend enough to be worth a nonlinear model."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from ..linear.fpca import FPCA
from ..values.arrays import Array, Indices
from ..values.observations import Observations
from .scoring import latent_scores
from .surface import Surface

_EDGE_MARGIN = 1.2
_PERMUTATIONS = 200
_SIGNIFICANCE = 2.5  # standard deviations
_MAX_TEST_CURVES = 500
_BLOCKS = 5


def noise_edge(linear: FPCA, data: Observations) -> float:
    """The largest eigenvalue that white measurement noise gives, by Marchenko and Pastur."""
    points_a_curve = len(data.t) if data.is_complete else len(data.points().t) / len(data)
    noise = np.max(linear.noise_variance_ * linear.variable_weights_)
    level = noise * np.ptp(linear.domain_) / points_a_curve
    edge = level * (1 + np.sqrt(len(linear.eigenvalues_) / linear.n_curves_)) ** 2
    return float(max(_EDGE_MARGIN * edge, 1e-9 * linear.eigenvalues_[0]))


def is_only_noise_left(linear: FPCA, edge: float) -> bool:
    values, count = linear.eigenvalues_, linear.n_components_
    return count >= min(len(values), linear.n_curves_ - 2) or values[count] <= edge


def bends(values: Array, n_components: int) -> bool:
    """Whether curves with like linear scores have like residuals, beyond chance.

    Under a linear model the residuals are independent of the scores, whatever their colour, so
    permuting them gives the statistic's null distribution. `values` is M x n, with L2 as its norm.
    """
    values = values.T[:: 1 + (values.shape[1] - 1) // _MAX_TEST_CURVES]
    left, spreads, _ = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)
    scores = (left * spreads)[:, :n_components]
    residuals = (left * spreads)[:, n_components : 2 * n_components + 6]
    count = int(np.clip(np.sqrt(len(values)) / 2, 2, 8))
    near = NearestNeighbors(n_neighbors=count).fit(scores).kneighbors(return_distance=False)
    squares = np.sum(residuals**2, axis=1)
    gaps = (squares[:, None] + squares - 2 * residuals @ residuals.T).clip(0)
    # The logarithm sees a surface that lies over the scores in several sheets, such as a ring.
    gaps = np.log(gaps + 0.05 * squares.mean() + 1e-300)

    def statistic(order: Indices) -> float:
        return float(gaps[order[:, None], order[near]].mean())

    rng = np.random.default_rng(0)
    null = [statistic(rng.permutation(len(values))) for _ in range(_PERMUTATIONS)]
    return bool(statistic(np.arange(len(values))) < np.mean(null) - _SIGNIFICANCE * np.std(null))


def predicts_better(surface: Surface, linear: FPCA, held_out: Observations) -> bool:
    """Whether the surface beats `linear` by a standard error on hidden fifths of held-out curves.

    A crumpled surface passes near any curve, but cannot predict a stretch that it did not see.
    """
    points = held_out.points()
    counts = np.bincount(points.curve, minlength=len(held_out))
    block = (_BLOCKS * points.ranks() // counts[points.curve] + points.curve) % _BLOCKS
    totals = np.zeros((2, len(held_out)))
    for turn in range(_BLOCKS):
        hidden = points.where(block == turn)
        rest = held_out.hide(block == turn)
        flat = linear._to_curves(linear._transform(rest))
        bent = surface.curves(latent_scores(surface, linear, rest))
        for total, curves in zip(totals, (flat, bent), strict=True):
            errors = hidden.values - curves.at(hidden.curve, hidden.t)
            squares = np.nansum(linear.variable_weights_ * errors**2, axis=1) / counts[hidden.curve]
            total += np.bincount(hidden.curve, squares, len(held_out))
        # Ratios, so that the verdict does not hang on one extreme curve.
        gains = np.subtract(*np.log(totals + 0.1 * totals[0].mean() + 1e-300))
        significance = gains.mean() * np.sqrt(len(gains)) / (gains.std() + 1e-300)
        if abs(significance) > 3:
            break
    return bool(significance > 1)
