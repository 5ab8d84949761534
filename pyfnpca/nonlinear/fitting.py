"""From curves to a `Surface`: the stages of training in their order."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..core.arrays import Array, Indices, whole_number
from ..core.limits import MAX_WEIGHTS
from ..data.curves import Curves
from ..data.observations import Observations
from ..linear.fpca import FPCA
from .frame import Frame
from .marquardt import State
from .network import Layout, array, tensor
from .prior import Prior
from .projection import Problem
from .refining import MAX_ANCHORS, Refiner, neighbour_means
from .surface import Surface
from .unfolding import follow, unfold, unrolled

_MAX_STEPS = 16
_MAX_EXTRA_STEPS = 4
# Bounds the largest tensor of a training step: nodes x weight functions x curves.
_MAX_FEATURES = 30_000_000
_MAX_NORMAL_VALUES = 100_000_000


class Settings(NamedTuple):
    layout: Layout
    n_splines: int | None
    decay: float | None
    rng: np.random.Generator
    device: torch.device


class Job(NamedTuple):
    """The curves as measured and as `linear` smooths or completes them, and how to train."""

    linear: FPCA
    observed: Observations
    curves: Curves
    frame: Frame
    settings: Settings

    @property
    def max_curves(self) -> int:
        n_features = len(self.frame.weights) * self.settings.layout.n_functions
        return max(_MAX_FEATURES // n_features, 500)

    def prior(self, n_members: int) -> Prior:
        frame, (layout, _, decay, _, device) = self.frame, self.settings
        n_variables = len(frame.scales)
        n_weights = n_variables * frame.splines.n_basis * layout.n_functions
        limit = min(MAX_WEIGHTS, _MAX_NORMAL_VALUES // (3 * layout.n_functions))
        whole_number(n_weights, "The number of weights (see hidden_units, n_splines)", 1, limit)
        design = tensor(np.kron(np.eye(n_variables), frame.splines(frame.nodes)))
        return Prior(layout, design.to(device, torch.float32), n_variables, decay, n_members)


class Fitting:
    """A network trained on some rows of the job's curves, with `n_members` decoders averaged."""

    def __init__(self, job: Job, rows: Indices, n_members: int = 1) -> None:
        self._observed, self._curves, self._frame = job.observed, job.curves, job.frame
        self._is_sparse, self._noise = (
            job.linear.components.representation.is_partial(job.observed).mean() > 0.5,
            job.linear.noise_variance_,
        )
        self._rows, self._rng, self._prior = rows, job.settings.rng, job.prior(n_members)

        smoothed = self._smoothed(rows)
        inputs = unrolled(self._inputs(rows), self._prior.layout.n_components)
        self._encoder, members, errors = unfold(self._prior, inputs, smoothed, self._rng)
        layout, coefs = self._prior.layout.merge(members)
        self._prior = replace(self._prior, layout=layout)
        self._state = State(coefs, self._encoder(inputs))
        self._refiner = Refiner(self._prior, errors)
        if self._is_sparse:
            self._refine(smoothed, _MAX_EXTRA_STEPS)
        self._refine(self._problem(), _MAX_STEPS)

    @property
    def errors(self) -> Array:
        """The mean squared error at each step so far, as a share of the curves' variance."""
        return np.array(self._refiner.errors)

    def add(self, rows: Indices, latent: Array) -> None:
        """Go on training, with these curves too, which start at these latent scores."""
        self._rows = np.concatenate([self._rows, rows])
        scores = torch.cat([self._state.scores, self._tensor(latent)], dim=1)
        self._state = self._state._replace(scores=scores)
        self._refine(self._problem(), _MAX_EXTRA_STEPS)

    def retrain_encoder(self) -> None:
        follow(self._encoder, self._inputs(self._rows), self._state.scores, self._rng)

    def _refine(self, problem: Problem, max_steps: int) -> None:
        neighbours = neighbour_means(self._smoothed(self._rows))
        self._state = self._refiner.run(problem, self._state, neighbours, max_steps)

    def _tensor(self, values: Array) -> Tensor:
        return tensor(values, self._prior.design)

    def _inputs(self, rows: Indices) -> Tensor:
        return self._tensor(self._frame.inputs(self._curves[rows]))

    def _smoothed(self, rows: Indices) -> Problem:
        values = self._frame.at_nodes(self._curves[rows])
        return Problem(self._tensor(values), self._tensor(self._frame.weights))

    def _problem(self) -> Problem:
        if not self._is_sparse:
            return self._smoothed(self._rows)
        values, weights = self._frame.binned(self._observed[self._rows], self._curves[self._rows])
        return Problem(self._tensor(values), self._tensor(weights))

    def surface(self) -> Surface:
        """The network as it stands."""
        frame, layout = self._frame, self._prior.layout
        stride = 1 + (len(self._rows) - 1) // MAX_ANCHORS
        rows, anchors = self._rows[::stride], array(self._state.scores)[:, ::stride]
        noise = self._noise / frame.scales**2 + 1e-8
        surface = Surface(
            frame,
            layout.activation,
            layout.n_units,
            coefs=array(self._state.coefs),
            detail=np.zeros((len(frame.mean), 1 + layout.n_components)),
            encoder=[array(weights) for weights in self._encoder.weights()],
            anchors=anchors,
            noise=noise,
            misfit=noise,
        )
        fitted, detail = surface.anchor_coefs, surface.detail
        if not self._is_sparse:
            regressors = np.vstack([np.ones(len(rows)), anchors])
            detail = (frame.scaled(self._curves[rows]) - fitted) @ np.linalg.pinv(regressors)
            fitted = fitted + detail @ regressors

        points = self._observed[rows].points()
        errors = (points.values - frame.curves(fitted).at(points.curve, points.t)) / frame.scales
        share_fitted = min(anchors.size / np.sum(~np.isnan(errors)), 0.5)
        variance = np.nanmean(errors**2, axis=0) / (1 - share_fitted)
        return replace(surface, detail=detail, misfit=np.maximum(variance - noise, 0))
