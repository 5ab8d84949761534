"""Scores in order, by nested regression (after Laparra, Malo and Camps-Valls 2015).

Latent score k is linear score k, tilted towards later ones as far as the earlier scores predict
it. Users see each latent score less that prediction. So no score is predictable from those before
it, none depends on K or on a seed, and without a bend they are the linear scores.
"""

from collections.abc import Iterator

import numpy as np
from scipy import linalg
from torch import Tensor

from ..core.arrays import Array, Indices
from ..inference.gain import Gain, error_ratios
from ..inference.units import deal
from .coordinates import Straightening
from .ridge import RidgeChoice, RidgeFit, bent_plane, regress, validate
from .units import HiddenUnits

# Smoother than the decoder: whatever these regressions get wrong becomes part of a score.
_UNITS_A_SCORE = 20
_FREQUENCY = 2.0
# Errors under this share of the curves' variance are rounding.
_EXACT = 1e-8
_MUCH_LARGER = 2
_FOLDS = 10
_ENOUGH_CURVES = 200  # to leave out, after which the other folds are skipped


def nested_axes(inputs: Array, count: int, clusters: Indices, like: Tensor) -> Array:
    """K x d: from d x n linear scores to white latent ones."""
    *_, (axes, _) = _levels(inputs, count, clusters, like)
    return axes


def nested_gains(
    inputs: Array, measured: Array, count: int, clusters: Indices, like: Tensor
) -> list[Gain]:
    """Over linear FPCA with 1 to K scores, by cross-validating the plane and its bend.

    `measured` are the d x n linear scores with their noise. No score is moved to fit, so a crumpled
    surface earns nothing, and under a linear model there is nothing to earn.
    """
    folds, errors, tested = deal(clusters, _FOLDS), [], np.empty(0, np.intp)
    for fold in np.unique(folds):
        train, test = folds != fold, np.flatnonzero(folds == fold)
        mean = inputs[:, train].mean(axis=1, keepdims=True)
        turn = np.linalg.eigh(np.cov(inputs[:, train]))[1].T[::-1]
        turn *= np.where(np.diag(turn) < 0, -1, 1)[:, None]
        old, new = turn @ (inputs[:, train] - mean), turn @ (measured[:, test] - mean)
        left = []
        for level, (axes, fit) in enumerate(_levels(old, count, clusters[train], like), start=1):
            bent = new - fit(axes @ new, _units(level)(axes @ new, like))
            left.append([np.sum(bent**2, axis=0), np.sum(new[level:] ** 2, axis=0)])
        errors.append(left)
        if len(tested := np.append(tested, test)) >= _ENOUGH_CURVES:
            break
    pairs = np.sqrt(np.concatenate(errors, axis=2) + _EXACT)
    return [Gain.of(bent, plane, clusters[tested]) for bent, plane in pairs]


def _levels(
    inputs: Array, count: int, clusters: Indices, like: Tensor
) -> Iterator[tuple[Array, RidgeFit]]:
    """The axes of the first k latent scores, and the inputs' regression on those scores."""
    axes, axis = np.empty((0, len(inputs))), np.eye(1, len(inputs))[0]
    for level in range(1, count + 1):
        axis = axis - (axes @ inputs) @ (axis @ inputs) / len(clusters) @ axes
        axes = np.vstack([axes, axis / np.std(axis @ inputs)])
        hidden = _units(level)(latent := axes @ inputs, like)
        check = validate(latent, hidden, inputs, clusters)
        yield axes, regress(latent, hidden, inputs, check.penalty)
        if level < count:
            sure = _sure_part(latent, hidden, inputs, check, clusters)
            axis = _next_axis(inputs - sure(latent, hidden))


def straighten(latent: Array, clusters: Indices, shrinkage: float, like: Tensor) -> Straightening:
    """What each of K x n white latent scores has in common with those before it: a horseshoe."""
    count = len(latent)
    inner, outers, slopes = np.empty((0, 1 + count)), [np.empty((1, 0))], np.eye(count)
    for level in range(1, count):
        units, earlier = _units(level), latent[:level]
        problem = earlier, units(earlier, like), latent[[level]]
        fit = _sure_part(*problem, validate(*problem, clusters), clusters)
        inner = np.vstack([inner, np.pad(units.inner, [(0, 0), (0, count - level)])])
        outers.append(shrinkage * fit.outer * units.sizes)
        slopes[level, :level] = -shrinkage * fit.bypass[0, 1:]
    return Straightening(inner, np.linalg.solve(slopes, linalg.block_diag(*outers)))


def _units(level: int) -> HiddenUnits:
    return HiddenUnits.of_level(level, _UNITS_A_SCORE * min(level, 3), _FREQUENCY)


def _sure_part(
    latent: Array, hidden: Array, targets: Array, bent: RidgeChoice, clusters: Indices
) -> RidgeFit:
    """Each target's regression, shrunk to nothing where its gain is within a standard error."""
    flat = validate(latent, hidden[:0], targets, clusters)
    # In squares, so that a bend which merely passes through a few odd curves comes to nothing.
    ratios, standard_errors = error_ratios(bent.residuals**2, flat.residuals**2, clusters)
    shrinkage = 1 - (standard_errors / np.maximum(-np.log(ratios), standard_errors + 1e-300)) ** 4
    return bent_plane(latent, hidden, targets, bent.penalty, shrinkage[:, None])


def _next_axis(left: Array) -> Array:
    """The first of these d x n residuals, giving way to the next if a later one is much larger.

    Their first principal axis would swap from sample to sample wherever two have like variances.
    """
    variances = left.var(axis=1)
    largest = np.maximum.accumulate(variances[::-1])[::-1]
    kept = np.minimum(_MUCH_LARGER * variances / largest.clip(1e-300), 1)
    return kept * np.cumprod(np.r_[1, 1 - kept[:-1]])
