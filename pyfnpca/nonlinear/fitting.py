"""From curves to a `Surface`: the stages of training in their order."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ..linear.fpca import FPCA
from ..values.arrays import Array, Indices, whole_number
from ..values.curves import Curves
from ..values.limits import MAX_WEIGHTS
from ..values.observations import Observations
from .frame import Frame
from .marquardt import State
from .network import Layout, array, tensor
from .prior import Prior
from .projection import Problem
from .refining import MAX_ANCHORS, Refiner, neighbour_means
from .surface import Surface
from .unfolding import follow, unfold

_MAX_STEPS = 16
_MAX_EXTRA_STEPS = 5
# Bounds the largest tensor of a training step: nodes x weight functions x curves.
_MAX_FEATURES = 30_000_000
_MAX_NORMAL_VALUES = 100_000_000


class Fitting:
    """One network, trained first on some of the curves and then on all.

    Args:
        observed: The measured points, which the loss uses if `linear` had to treat them as sparse.
        curves: The same curves, smoothed or completed by `linear`.
    """

    def __init__(
        self,
        linear: FPCA,
        observed: Observations,
        curves: Curves,
        frame: Frame,
        layout: Layout,
        decay: float | None,
        rng: np.random.Generator,
        device: torch.device,
    ) -> None:
        self._observed, self._curves, self._frame, self._rng = observed, curves, frame, rng
        self._is_sparse, self._noise = linear.smoother_ is None, linear.noise_variance_
        n_variables, n_functions = len(frame.scales), layout.n_functions
        n_weights = n_variables * frame.splines.n_basis * n_functions
        limit = min(MAX_WEIGHTS, _MAX_NORMAL_VALUES // (3 * n_functions))
        whole_number(n_weights, "The number of weights (see hidden_units, n_splines)", 1, limit)
        design = tensor(np.kron(np.eye(n_variables), frame.splines(frame.nodes)))
        self._prior = Prior(layout, design.to(device, torch.float32), n_variables, decay)
        self.max_curves = max(_MAX_FEATURES // (len(design) * n_functions), 500)

    @property
    def errors(self) -> Array:
        """The mean squared error at each step so far, as a share of the curves' variance."""
        return np.array(self._refiner.errors)

    def start(self, rows: Indices) -> Surface:
        smoothed = self._smoothed(rows)
        self._encoder, state, errors = unfold(self._prior, self._inputs(rows), smoothed, self._rng)
        self._refiner, neighbours = Refiner(self._prior, errors), neighbour_means(smoothed)
        if self._is_sparse:
            state = self._refiner.run(smoothed, state, neighbours, _MAX_EXTRA_STEPS)
        state = self._refiner.run(self._problem(rows), state, neighbours, _MAX_STEPS)
        return self._surface(rows, state)

    def extend(self, rows: Indices, surface: Surface, latent: Array) -> Surface:
        """Go on from `surface`, with these curves at these latent scores."""
        state = State(self._tensor(surface.coefs), self._tensor(latent))
        neighbours = neighbour_means(self._smoothed(rows))
        state = self._refiner.run(self._problem(rows), state, neighbours, _MAX_EXTRA_STEPS)
        return self._surface(rows, state)

    def _tensor(self, values: Array) -> Tensor:
        return tensor(values, self._prior.design)

    def _inputs(self, rows: Indices) -> Tensor:
        return self._tensor(self._frame.inputs(self._curves[rows]))

    def _smoothed(self, rows: Indices) -> Problem:
        values = self._frame.at_nodes(self._curves[rows])
        return Problem(self._tensor(values), self._tensor(self._frame.weights))

    def _problem(self, rows: Indices) -> Problem:
        if not self._is_sparse:
            return self._smoothed(rows)
        values, weights = self._frame.binned(self._observed[rows], self._curves[rows])
        return Problem(self._tensor(values), self._tensor(weights))

    def _surface(self, rows: Indices, state: State) -> Surface:
        frame, layout, latent = self._frame, self._prior.layout, array(state.scores)
        follow(self._encoder, self._inputs(rows), state.scores, self._rng)
        stride = 1 + (len(rows) - 1) // MAX_ANCHORS
        noise = self._noise / frame.scales**2 + 1e-8
        surface = Surface(
            frame,
            layout.activation,
            layout.n_units,
            coefs=array(state.coefs),
            detail=np.zeros((len(frame.mean), 1 + layout.n_components)),
            encoder=[array(weights) for weights in self._encoder.weights()],
            anchors=latent[:, ::stride],
            noise=noise,
            misfit=noise,
        )
        if not self._is_sparse:
            left = frame.scaled(self._curves[rows]) - surface.decode(latent)
            detail = left @ np.linalg.pinv(np.vstack([np.ones(len(rows)), latent]))
            surface = replace(surface, detail=detail)
        return replace(surface, misfit=self._misfit(surface, self._observed[rows[::stride]]))

    def _misfit(self, surface: Surface, anchored: Observations) -> Array:
        """Each variable's variance about the surface, beyond the measurement noise."""
        points = anchored.points()
        fitted = self._frame.curves(surface.anchor_coefs).at(points.curve, points.t)
        variance = np.nanmean(((points.values - fitted) / self._frame.scales) ** 2, axis=0)
        share_fitted = min(surface.anchors.size / np.sum(~np.isnan(points.values)), 0.5)
        return np.maximum(variance / (1 - share_fitted) - surface.noise, 0)
