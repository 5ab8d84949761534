"""The first stage of training: Adam on encoder and decoder together, from the linear solution.

The encoder keeps similar curves together while the surface bends. Free scores would fold it.
"""

from collections.abc import Callable
from itertools import chain, repeat

import numpy as np
import torch
from torch import Tensor

from ..core.progress import track
from .adam import Adam, batches
from .marquardt import penalise
from .network import Encoder, tensor, with_ones
from .prior import Prior, misfit
from .projection import Problem

_N_STEPS = 300
_RATE = 0.02
_BATCH_SIZE = 128
_ENCODER_UNITS = 20
_FOLLOW_STEPS = 120
_RING_SPREAD = 0.25  # of the radii, over their mean; Gaussian scores have 0.52
_FIRST_SLOPE = 0.65  # of a unit in the scores
_FIRST_OUTPUT = 0.1


def _descend(
    weights: list[Tensor],
    loss: Callable[[Tensor], Tensor],
    inputs: Tensor,
    n_steps: int,
    rng: np.random.Generator,
) -> None:
    """Adam at a rate that warms up, holds and then falls to zero."""
    adam, n_curves = Adam(weights, memory=0.97), inputs.shape[1]
    size = -(-n_curves // max(round(n_curves / _BATCH_SIZE), 1))
    stream = chain.from_iterable(batches(inputs, size, rng) for _ in repeat(None))
    for step in track(range(n_steps), "Unfolding", n_steps):
        adam.step(loss, next(stream), _RATE * min(1, (step + 1) / 20, 2 * (1 - step / n_steps)))


def unrolled(inputs: Tensor, n_components: int) -> Tensor:
    """The inputs, with the last kept score replaced by an angle if it and the next form a ring.

    A ring is symmetric about every line, so training could not choose a side to bend towards.
    """
    across, along = inputs[n_components - 1 : n_components + 1]
    radii = torch.hypot(across / across.std(), along / along.std())
    if not radii.std() < _RING_SPREAD * radii.mean():
        return inputs
    angles = torch.atan2(along, across)
    ordered = angles.sort().values
    gaps = ordered.diff(append=ordered[:1] + 2 * torch.pi)
    angles = (angles - ordered[gaps.argmax()] - gaps.max() / 2) % (2 * torch.pi)
    result = inputs.clone()
    result[n_components - 1] = (angles - angles.mean()) / angles.std()
    return result


def _new_encoder(inputs: Tensor, n_components: int, rng: np.random.Generator) -> Encoder:
    """It gives the standardised linear scores until it is trained."""
    bypass = inputs.new_zeros(n_components, 1 + len(inputs))
    bypass.diagonal(1).copy_(1 / inputs[:n_components].std(1).clamp(min=1e-6))
    inner = tensor(rng.normal(0, 0.5, (_ENCODER_UNITS, 1 + len(inputs))), inputs)
    return Encoder(inner, inputs.new_zeros(n_components, _ENCODER_UNITS), bypass, "tanh")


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
    left = values - layout.decoder(design @ coefs)(scores)
    bypass = torch.linalg.pinv(design) @ left @ torch.linalg.pinv(with_ones(scores))
    return layout.join(inner, outer, bypass)


def unfold(
    prior: Prior, inputs: Tensor, problem: Problem, rng: np.random.Generator
) -> tuple[Encoder, Tensor, list[float]]:
    """The encoder, the member decoders that each decode its scores, and each step's error."""
    layout, n_members, n_curves = prior.layout, prior.n_members, inputs.shape[1]
    encoder = _new_encoder(inputs, layout.n_components, rng)
    first = encoder(inputs)
    coefs = torch.stack([_new_decoder(prior, problem.values, first, rng) for _ in range(n_members)])
    identity = torch.eye(layout.n_components).to(inputs)
    errors: list[float] = []
    misfits: list[float] = []

    def loss(batch: Tensor) -> Tensor:
        scores = encoder(inputs.index_select(1, batch))
        residuals = problem.values[:, batch] - layout.decoder(prior.design @ coefs)(scores)
        error = (problem.weights * residuals.square()).sum() / (len(batch) * n_members)
        if len(errors) % 10 == 0:
            misfits.append(misfit(residuals[0].detach(), problem.weights))
        errors.append(float(error.detach()))
        noise = sum(misfits[-2:]) / len(misfits[-2:])
        size = (penalise(prior.penalties, coefs) * coefs).sum() / n_members
        size = size + encoder.inner.square().sum() + encoder.outer.square().sum()
        whiteness = (scores @ scores.T / len(batch) - identity).square().sum()
        # The logarithm keeps the gradient's scale while the error falls by orders of magnitude.
        return (error + prior.decay(noise, n_curves) * size + noise * whiteness).log()

    _descend([coefs, *encoder.weights()], loss, inputs, _N_STEPS, rng)
    return encoder, coefs, errors


def follow(encoder: Encoder, inputs: Tensor, scores: Tensor, rng: np.random.Generator) -> None:
    """Retrain the encoder, in place, to give these scores."""

    def loss(batch: Tensor) -> Tensor:
        error = torch.nn.functional.mse_loss(
            encoder(inputs.index_select(1, batch)), scores[:, batch]
        )
        size = encoder.inner.square().sum() + encoder.outer.square().sum()
        return (error + 1e-9).log() + size / len(scores.T)

    _descend(encoder.weights(), loss, inputs, _FOLLOW_STEPS, rng)
