"""One step of Fisher scoring for the remainder's spectrum and the noise's variance."""

from typing import NamedTuple

import numpy as np
from scipy import optimize

from ..core.arrays import Array

# The noise is at least this share of the remainder's variance, as is usual for Gaussian processes.
NUGGET = 1e-3


class Score(NamedTuple):
    """Twice the log likelihood's slope and curvature in the remainder's m variances, and in a
    factor on all of V. Those in the noise's variance follow, since V is linear in them all."""

    slope: Array
    overall_slope: float
    information: Array  # m x m
    cross_information: Array
    overall_information: float
    n_points: float


def updated_noise(score: Score, remainder: Array, noise: float) -> float:
    """With the remainder as it is."""
    slope = score.overall_slope - remainder @ score.slope
    shared = remainder @ (2 * score.cross_information - score.information @ remainder)
    step = slope / max(float(score.overall_information - shared), 1e-9)
    return noise * float(np.clip(1 + step, 0.1, 10))


def updated(score: Score, remainder: Array, noise: float, shapes: Array) -> tuple[Array, float]:
    """The mixture of these spectra (rows), and the noise, that the score points to."""
    slope, overall_slope, information, cross, overall, n_points = score
    rows = np.vstack([shapes, remainder])
    # First for the spectra, the present remainder and V. The noise is then V less that remainder.
    fisher = np.block(
        [[rows @ information @ rows.T, (rows @ cross)[:, None]], [rows @ cross, overall]]
    )
    change = np.delete(np.eye(len(fisher)), -2, axis=0)
    change[-1, -2] = -1
    change[:-1] += np.outer(NUGGET * shapes.sum(axis=1) / noise, change[-1])
    target = change @ np.append(rows @ (cross + slope), overall + overall_slope)
    fisher = change @ fisher @ change.T
    alone = np.append(
        np.zeros(len(shapes)), max(target[-1], 0) / max(fisher[-1, -1], 1e-12 * n_points)
    )
    weights = _mixture(fisher, target, alone, n_points)
    found = weights[:-1] @ shapes
    return found, weights[-1] * noise + NUGGET * found.sum()


def updated_alone(score: Score, remainder: Array, shapes: Array) -> Array:
    """The same mixture, where the noise is known."""
    target = shapes @ (score.slope + score.information @ remainder)
    fisher = shapes @ score.information @ shapes.T
    return _mixture(fisher, target, np.zeros(len(shapes)), score.n_points) @ shapes


def _mixture(fisher: Array, target: Array, alone: Array, n_points: float) -> Array:
    """The best weights that are not negative.

    The non-negative garrote draws them to those of the noise `alone`, wholly if they gain less than
    BIC asks.
    """
    lengths = np.sqrt(np.diag(fisher).clip(1e-12 * n_points))
    values, vectors = np.linalg.eigh(fisher / np.outer(lengths, lengths))
    roots = np.sqrt(values.clip(1e-9))
    design, pseudo = (vectors * roots).T, target / lengths @ vectors / roots
    weights = optimize.nnls(design, pseudo, maxiter=100 * len(design))[0] / lengths
    gain = (weights - alone) @ fisher @ (weights - alone) / 2
    return weights + (alone - weights) * min(1, np.log(n_points) / max(gain, 1e-300))
