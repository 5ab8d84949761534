"""Scores in order, by nested regression (Laparra, Malo and Camps-Valls 2015).

Score 1 is the first linear score. Each later one is the first linear score of what a smooth
regression on the earlier ones leaves. So no score is predictable from those before it, none
depends on K or on a seed, and all are lengths in L2.
"""

from typing import NamedTuple

import numpy as np
from torch import Tensor

from ..core.arrays import Array, Indices
from .ridge import regress, validate
from .units import Units

# Smoother than the decoder: whatever these regressions get wrong becomes part of a score.
_UNITS_A_SCORE = 20
_FREQUENCY = 2.0


class Nested(NamedTuple):
    scores: Array  # K x n, standardised
    deviations: Array  # K: their standard deviations before that
    encoder: list[Array]  # the inner, outer and bypass weights of sine units that give them


def nested_scores(
    inputs: Array, count: int, clusters: Indices, reference: Array, like: Tensor
) -> Nested:
    """From d x n linear scores. Each new score grows in the direction of `reference`."""
    n_curves = inputs.shape[1]
    weights, affine = np.ones(n_curves), np.vstack([np.ones(n_curves), inputs])
    intercept, deviations = np.eye(1, len(affine)), np.empty(count)
    inner, outer, bypass = intercept[:0], np.zeros((0, 0)), intercept[:0]
    # What the earlier scores leave is `linear @ affine + waves @ sin(inner @ affine)`.
    left, linear, waves = inputs, np.eye(len(affine))[1:], np.zeros((len(inputs), 0))
    for level in range(1, count + 1):
        axis = leading_axis(left, weights, reference)
        deviations[level - 1] = deviation = max(np.std(axis @ left), 1e-6)
        bypass = np.vstack([bypass, axis @ linear / deviation])
        outer = np.vstack([outer, axis @ waves / deviation])
        scores = bypass @ affine + outer @ np.sin(inner @ affine)
        if level == count > 1:  # a lone score goes on, only so that its encoder has units
            break
        # The units read the linear parts of the earlier scores, which determine those scores.
        # That keeps the encoder to the paper's one hidden layer.
        reading = _whitened(bypass, affine)
        units = _units(level)
        hidden = units(reading @ affine, like)
        check = validate(scores, hidden, inputs, weights, clusters)
        fit = regress(scores, hidden, inputs, weights := check.weights, check.penalty)
        left = inputs - fit(scores, hidden)
        linear = np.eye(len(affine))[1:] - fit.bypass @ np.vstack([intercept, bypass])
        waves = -np.hstack([fit.bypass[:, 1:] @ outer, fit.outer * units.sizes])
        inner = np.vstack([inner, units.inner @ np.vstack([intercept, reading])])
        outer = np.pad(outer, [(0, 0), (0, len(units.sizes))])
    return Nested(scores, deviations, [inner, outer, bypass])


def without_horseshoe(scores: Array, clusters: Indices, like: Tensor) -> Array:
    """Each of the K x n standardised scores, less its smooth regression on those before it."""
    result, weights = scores[:1], np.ones(scores.shape[1])
    for level, score in enumerate(scores[1:, None], start=1):
        hidden = _units(level)(result, like)
        penalty = validate(result, hidden, score, weights, clusters).penalty
        left = score - regress(result, hidden, score, weights, penalty)(result, hidden)
        result = np.vstack([result, left / left.std()])
    return result


def _units(level: int) -> Units:
    return Units.of_level(level, _UNITS_A_SCORE * min(level, 3), _FREQUENCY)


def leading_axis(rows: Array, weights: Array, reference: Array) -> Array:
    """The first principal axis of d x n centred rows, on the side of `reference`.

    An eigenvalue has a relative standard error of sqrt(2 / n). Axes within about two of those of
    the first would swap from sample to sample, so `reference` chooses among them too.
    """
    variances, axes = np.linalg.eigh(rows * weights @ rows.T)
    ties = (variances.clip(0) / variances[-1]) ** max(np.sqrt(len(weights) / 2) / 2, 4)
    axis = axes @ (ties * (reference @ axes)) + 1e-12 * np.linalg.norm(reference) * axes[:, -1]
    return axis / np.linalg.norm(axis)


def _whitened(functionals: Array, affine: Array) -> Array:
    """The same rows, changed in their order to give centred, white values."""
    centred = functionals - np.eye(1, len(affine)) * (functionals @ affine.mean(axis=1))[:, None]
    covariance = np.atleast_2d(np.cov(centred @ affine, bias=True))
    root = np.linalg.cholesky(covariance + 1e-9 * np.diag(np.diag(covariance) + 1))
    return np.linalg.solve(root, centred)
