"""The start of a free surface: Adam on encoder and decoder together.

The encoder keeps similar curves together while the surface bends. Free scores would fold it.
"""

from itertools import chain, repeat

import numpy as np
import torch
from torch import Tensor

from ..core.arrays import Array
from ..core.progress import track
from .adam import Adam, batches
from .marquardt import Iterate, penalise
from .network import array, tensor, with_ones
from .prior import Prior, misfit
from .projection import ScoreCriterion

_N_STEPS = 300
_RATE = 0.02
_BATCH_SIZE = 128
_RING_SPREAD = 0.25  # of the radii, over their mean; Gaussian scores have 0.52
_SAME_SCORE = 0.9
_FIRST_SLOPE = 0.65  # of a unit in the scores
_FIRST_OUTPUT = 0.1


class NoSheetError(Exception):
    """Unfolding was too slow to be worth finishing."""


def straightest(nested: Array, linear: Array) -> Array:
    """The K x n nested scores, but a linear one in place of any that is much like it."""
    leading = linear[: len(nested)]
    cosines = np.mean(nested * leading, axis=1) / nested.std(axis=1) / leading.std(axis=1)
    return np.where(np.abs(cosines[:, None]) > _SAME_SCORE, leading, nested)


def unrolled(scores: Array, linear: Array) -> Array:
    """The K x n scores, the last replaced by an arc if linear scores K and K + 1 form a ring.

    A ring is symmetric about every line, so training could not choose a side to bend towards.
    """
    across, along = linear[len(scores) - 1 : len(scores) + 1]
    radii = np.hypot(across / across.std(), along / along.std())
    if not radii.std() < _RING_SPREAD * radii.mean():
        return scores
    angles = np.arctan2(along, across)
    ordered = np.sort(angles)
    gaps = np.diff(ordered, append=ordered[0] + 2 * np.pi)
    angles = (angles - ordered[gaps.argmax()] - gaps.max() / 2) % (2 * np.pi)
    return np.vstack([scores[:-1], (angles - angles.mean()) * np.hypot(across, along).mean()])


def _new_decoder(prior: Prior, values: Tensor, scores: Tensor, rng: np.random.Generator) -> Tensor:
    """Small random units, straight in time, about the linear regression on the scores."""
    layout, design = prior.layout, prior.design
    n_units, n_components, n_splines = layout.n_units, layout.n_components, design.shape[1]
    time = np.tile(np.linspace(-1, 1, n_splines // prior.n_variables), prior.n_variables)
    level, trend = rng.normal(size=(2, n_units, 1 + n_components))
    inner = tensor(level + trend * time[:, None, None], design)
    inner[..., 1:] *= _FIRST_SLOPE * np.sqrt(2 / n_components)
    outer = tensor(rng.normal(0, _FIRST_OUTPUT, n_units), design).expand(n_splines, -1)
    coefs = layout.join(inner, outer, design.new_zeros(n_splines, 1 + n_components))
    left = array(values - layout.decoder(design @ coefs)(scores))
    bypass = np.linalg.pinv(array(design)) @ left @ np.linalg.pinv(array(with_ones(scores)))
    return layout.join(inner, outer, tensor(bypass, design))


def unfold(
    prior: Prior,
    inputs: Tensor,
    problem: ScoreCriterion,
    rng: np.random.Generator,
    bar: float,
) -> tuple[Iterate, list[float]]:
    """The decoder with the encoder's scores, and each step's error.

    The loss is the error, the prior's penalty, and the scores' distance from whiteness. They start
    as the first inputs, which are standardised. The encoder is linear, which keeps the
    outermost curves in line. It gives up a third of the way if the error is still over `bar`.
    """
    layout, n_curves = prior.layout, inputs.shape[1]
    encoder = tensor(np.eye(layout.n_components, 1 + len(inputs), 1), inputs)
    inputs = with_ones(inputs)
    coefs = _new_decoder(prior, problem.values, encoder @ inputs, rng)
    identity = torch.eye(layout.n_components).to(inputs)
    errors: list[float] = []
    misfits: list[float] = []

    def gradients(batch: Tensor) -> list[Tensor]:
        scores = encoder @ (seen := inputs.index_select(1, batch))
        values, through_decoder = layout.decoder(prior.design @ coefs).with_pullback(scores)
        residuals = values.sub_(problem.values.index_select(1, batch))
        weighted = residuals * (problem.weights / len(batch))
        if len(errors) % 10 == 0:
            misfits.append(misfit(residuals, problem.weights))
        errors.append(float(weighted.flatten() @ residuals.flatten()))
        noise = sum(misfits[-2:]) / len(misfits[-2:])
        decay, excess = prior.decay(noise, n_curves), scores @ scores.T / len(batch) - identity
        by_scores, *by_functions = through_decoder(weighted)
        by_scores.addmm_(excess, scores, alpha=2 * noise / len(batch))
        penalty = penalise(prior.penalties, coefs).mul_(decay)
        found = prior.design.T @ layout.join(*by_functions) + penalty, by_scores @ seen.T
        loss = errors[-1] + float(noise * excess.square().sum() + (penalty * coefs).sum())
        # That of the logarithm, which keeps its scale while the error falls by orders of magnitude.
        return [gradient.mul_(2 / loss) for gradient in found]

    adam = Adam([coefs, encoder], memory=0.97)
    size = -(-n_curves // max(round(n_curves / _BATCH_SIZE), 1))
    stream = chain.from_iterable(batches(inputs, size, rng) for _ in repeat(None))
    # The rate warms up, holds and then falls to zero.
    for step in track(range(_N_STEPS), "Unfolding", _N_STEPS):
        rate = _RATE * min(1, (step + 1) / 20, 2 * (1 - step / _N_STEPS))
        adam.step(gradients(next(stream)), rate)
        if step + 1 == _N_STEPS // 3 and np.mean(errors[-10:]) > bar:
            raise NoSheetError
    return Iterate(coefs, encoder @ inputs), errors
