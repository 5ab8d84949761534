"""Training free units, for curves that lie on a sheet."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ..core.arrays import Array, Indices, whole_number
from ..core.limits import MAX_WEIGHTS
from .coordinates import Coordinates
from .fitting import Job, Settings, Trained
from .frame import Frame
from .marquardt import Iterate
from .network import WeightLayout, array, tensor
from .prior import Prior
from .projection import ScoreCriterion, with_outskirts
from .refining import Refiner, neighbour_means
from .ridge import regress, validate
from .unfolding import straightest, unfold, unrolled
from .units import HiddenUnits

_MAX_STEPS = 16
_MAX_EXTRA_STEPS = 4
# Bounds the largest tensor of a training step: nodes x weight functions x curves.
_MAX_FEATURES = 30_000_000
_MAX_NORMAL_VALUES = 100_000_000
# The encoder's input is a linear score over sqrt(its eigenvalue + this share of the first).
_INPUT_FLOOR = 0.05
_ENCODER_UNITS = 60


class FreeTraining:
    """A narrow decoder whose weight functions are all trained, with no tether on the scores."""

    def __init__(self, job: Job, rows: Indices, bar: float) -> None:
        settings, count = job.settings, job.settings.n_components
        self._job, self._frame = job, job.spectrum.coarse_frame(settings.n_splines, count)
        self._prior = _prior(self._frame, settings, job.like)
        n_features = len(self._frame.weights) * self._prior.layout.n_functions
        stride = 1 + (len(rows) - 1) // max(_MAX_FEATURES // n_features, 500)
        self._rows = rows = rows[::stride]

        variances = job.spectrum.variances[: 3 * count + 6]
        self._conditioning = np.eye(len(variances), len(job.spectrum.scores))
        self._conditioning /= np.sqrt(variances + _INPUT_FLOOR * variances[0])[:, None]
        linear = job.spectrum.scores[:, rows]
        latent = job.axes @ linear
        straight = job.ruler(latent, rows).straightening(latent)
        centred = straight - straight.mean(axis=1, keepdims=True)
        self._reference = unrolled(job.deviations[:, None] * centred, linear)
        start = straightest(self._reference, linear)
        start = start / start.std(axis=1, keepdims=True)
        inputs = np.vstack([start, self._inputs(job.spectrum.scores)])
        smoothed = self._smoothed()
        self._state, errors = unfold(
            self._prior, tensor(inputs, job.like), smoothed, job.settings.rng, bar
        )
        self._refiner = Refiner(self._prior, errors)
        if job.is_sparse:
            self._refine(smoothed, _MAX_EXTRA_STEPS)
        self._refine(self._problem(), _MAX_STEPS)

    def finish(self, rows: Indices, latent: Array) -> Trained:
        """Go on training, with these curves too, which start at these latent scores."""
        self._rows, like = np.concatenate([self._rows, rows]), self._job.like
        joined = torch.cat([self._state.scores, tensor(latent, like)], dim=1)
        self._state = self._state._replace(scores=joined)
        self._refine(self._problem(), _MAX_EXTRA_STEPS)
        self._turn()
        return self.trained(is_final=True)

    def _turn(self) -> None:
        """Rotate the white scores, so that each in turn is as like its reference as it can be."""
        coefs, scores = self._state
        turn, triangle = np.linalg.qr(
            array(scores)[:, : len(self._reference.T)] @ self._reference.T
        )
        rotation = tensor(turn * np.where(np.diag(triangle) < 0, -1, 1), scores)
        coefs = self._prior.layout.substitute(coefs, scores.new_zeros(len(scores)), rotation)
        self._state = Iterate(coefs, rotation.T @ scores)

    def trained(self, is_final: bool = False) -> Trained:
        """The network as it stands."""
        job, rows, latent = self._job, self._rows, array(self._state.scores)
        decoder = self._prior.layout.decoder(self._state.coefs)
        ruler = job.ruler(latent, rows) if is_final else Coordinates.identity(len(latent))
        surface = job.surface(self._frame, decoder, self._encoder(), rows, latent, ruler, 0)
        starts = array(with_outskirts(tensor(surface.anchors)))
        return Trained(replace(surface, starts=starts), job.deviations, self._refiner.errors)

    def _encoder(self) -> list[Array]:
        """Its weights, by regression of the scores on the inputs."""
        inputs, latent = self._inputs(self._job.measured), array(self._state.scores)
        units = HiddenUnits.of_level(len(inputs), _ENCODER_UNITS, 2.0)
        hidden = units(inputs, self._job.like)
        check = validate(inputs, hidden, latent, self._job.clusters[self._rows])
        fit = regress(inputs, hidden, latent, check.penalty)
        inner, bypass = (
            np.hstack([weights[:, :1], weights[:, 1:] @ self._conditioning])
            for weights in (units.inner, fit.bypass)
        )
        return [inner, fit.outer * units.sizes, bypass]

    def _refine(self, problem: ScoreCriterion, max_steps: int) -> None:
        neighbours = neighbour_means(self._smoothed())
        self._state = self._refiner.run(problem, self._state, neighbours, max_steps)

    def _inputs(self, linear: Array) -> Array:
        return self._conditioning @ linear[:, self._rows]

    def _smoothed(self) -> ScoreCriterion:
        values = self._frame.at_nodes(self._job.curves[self._rows])
        return ScoreCriterion(
            tensor(values, self._job.like), tensor(self._frame.weights, self._job.like)
        )

    def _problem(self) -> ScoreCriterion:
        job, rows = self._job, self._rows
        if not job.is_sparse:
            return self._smoothed()
        values, weights = self._frame.binned(job.observed[rows], job.curves[rows])
        return ScoreCriterion(tensor(values, job.like), tensor(weights, job.like))


def _prior(frame: Frame, settings: Settings, like: Tensor) -> Prior:
    layout = WeightLayout(
        settings.n_units, settings.n_components, settings.activation or "sine+tanh"
    )
    n_variables = len(frame.scales)
    n_weights = n_variables * frame.splines.n_basis * layout.n_functions
    limit = min(MAX_WEIGHTS, _MAX_NORMAL_VALUES // (3 * layout.n_functions))
    whole_number(n_weights, "The number of weights (see hidden_units, n_splines)", 1, limit)
    design = tensor(np.kron(np.eye(n_variables), frame.splines(frame.nodes)), like)
    return Prior(layout, design, n_variables, settings.decay)
