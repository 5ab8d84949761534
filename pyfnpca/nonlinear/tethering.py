"""Training a decoder of shared units, with each curve's scores on a tether to its nested ones.

Free scores would fit a little better, but could slide along the surface to anywhere. The tether
holds them in place with a force in proportion to the misfit, so it is slack on a close fit.
"""

from typing import NamedTuple

import numpy as np
from torch import Tensor

from ..core.arrays import Array, Indices
from ..core.progress import track
from .network import Decoder, array, tensor
from .projection import Problem, project, restart
from .ridge import regress, validate
from .units import Units

# Moving every score by one standard deviation costs this many times the mean squared misfit. The
# trade between agreement and error is in docs/benchmarks.md.
TETHER = 8.0
_N_ROUNDS = 6
_ROUNDS_A_PENALTY = 3
# A shared unit costs far less than one whose inner weights vary in time.
_SHARED_UNITS = 10
# Divided by the level, since curves lie ever farther apart in more dimensions.
_FREQUENCY = 24.0
# Each level past the second is expected to bend this much as far as the one before. With equal
# sizes, small samples fitted worse with a further score.
_FADING = 0.5


class Tethered(NamedTuple):
    scores: Array  # K x n
    units: Units
    weights: Array  # of the curves
    penalty: float
    errors: list[float]  # the mean squared error in each round


def decoder_units(count: int, width: int, activation: str) -> Units:
    """For `count` scores, in place of `width` free units."""
    levels = []
    for level in range(1, count + 1):
        # A line needs few units. Later levels have fewer too, which bounds the cost of a large K.
        size = 2 * width if level == 1 else 2 * int(np.ceil(_SHARED_UNITS * width / level))
        units = Units.of_level(level, size, _FREQUENCY / level, activation)
        levels.append(units._replace(sizes=units.sizes * _FADING ** max(level - 2, 0)))
    return Units.joined(levels)


def pull(misfit: float, count: int) -> float:
    """The tether's weight for this mean squared misfit and this many scores."""
    return TETHER * misfit / count


def tether(
    inputs: Array, nested: Array, units: Units, clusters: Indices, decay: float | None, like: Tensor
) -> Tethered:
    """Fit the decoder to d x n linear scores and move the K x n scores, in turn."""
    scores, weights, errors = nested, np.ones(inputs.shape[1]), []
    values, centres, inner = (tensor(a, like) for a in (inputs, nested, units.inner[None]))
    for turn in track(range(_N_ROUNDS + 1), "Refining", _N_ROUNDS + 1):
        hidden = units(scores, like)
        if turn % _ROUNDS_A_PENALTY == 0:
            check = validate(scores, hidden, inputs, weights, clusters)
            weights, penalty = check.weights, check.penalty if decay is None else decay
        fit = regress(scores, hidden, inputs, weights, penalty)
        decoded = fit(scores, hidden)
        errors.append(float(np.average(np.sum((inputs - decoded) ** 2, axis=0), weights=weights)))
        if turn == _N_ROUNDS:
            break
        outer, bypass = tensor(fit.outer * units.sizes, like), tensor(fit.bypass, like)
        decoder, start = Decoder(inner, outer, bypass, units.activation), tensor(scores, like)
        problem = Problem(
            values, like.new_ones(len(values), 1), pull(errors[-1], len(nested)), centres
        )
        if turn % _ROUNDS_A_PENALTY == 1:
            moved = restart(decoder, problem, start, tensor(decoded, like))
        else:
            moved = project(decoder, problem, start, 2).scores
        scores = _matched(array(moved), nested)
    return Tethered(scores, units, weights, penalty, errors)


def _matched(scores: Array, nested: Array) -> Array:
    """The affine map of the scores that is nearest to the nested ones, standardised."""
    centred = (scores - scores.mean(axis=1, keepdims=True)).T
    fitted = centred @ np.linalg.lstsq(centred, nested.T)[0]
    return (fitted / fitted.std(axis=0).clip(1e-6)).T
