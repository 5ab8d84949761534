"""From curves to a `Surface`, with shared units on a tether or with free ones."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..core.arrays import Array, Indices, whole_number
from ..core.limits import MAX_WEIGHTS
from ..data.curves import Curves
from ..data.observations import Observations
from ..linear.fpca import FPCA
from .coordinates import Coordinates
from .frame import Frame, Spectrum
from .gaps import fill_gaps
from .nested import Nested, nested_scores, without_horseshoe
from .network import Decoder, Layout, array, tensor
from .prior import Prior
from .projection import MAX_ANCHORS, Problem
from .refining import Refiner, neighbour_means
from .ridge import regress, validate
from .surface import Surface
from .tethering import decoder_units, pull, tether
from .unfolding import straightest, unfold, unrolled
from .units import Units

_MAX_STEPS = 16
_MAX_EXTRA_STEPS = 4
# Bounds the largest tensor of a training step: nodes x weight functions x curves.
_MAX_FEATURES = 30_000_000
_MAX_NORMAL_VALUES = 100_000_000
_MAX_SHARED_UNITS = 4_000
# A free encoder's input is a linear score over sqrt(its eigenvalue + this share of the first).
_INPUT_FLOOR = 0.05
_ENCODER_UNITS = 60
_HORSESHOE = 0.15  # the share of a score that earlier ones may predict
_TETHERED_KERNEL = 0.2


class Settings(NamedTuple):
    n_components: int
    n_units: int
    activation: str | None
    n_splines: int | None
    decay: float | None
    rng: np.random.Generator
    device: torch.device


class Trained(NamedTuple):
    surface: Surface
    reference: Array  # K x A: what the anchors' scores are to resemble, in the curves' scaled units
    errors: list[float]  # the share of the variance left at each step


@dataclass(frozen=True)
class Job:
    """The curves as measured and as `linear` smooths or completes them, and how to train."""

    linear: FPCA
    observed: Observations
    curves: Curves
    clusters: Indices
    spectrum: Spectrum
    settings: Settings

    @cached_property
    def is_sparse(self) -> bool:
        return bool(self.linear.components.representation.is_partial(self.observed).mean() > 0.5)

    @cached_property
    def like(self) -> Tensor:
        """A tensor of the kind that training uses."""
        return torch.zeros(1, dtype=torch.float32, device=self.settings.device)

    def nested(self, rows: Indices) -> Nested:
        inputs, count = self.spectrum.scores[:, rows], self.settings.n_components
        return nested_scores(inputs, count, self.clusters[rows], self.spectrum.reference, self.like)

    def surface(
        self,
        frame: Frame,
        decoder: Decoder,
        encoder: list[Array],
        rows: Indices,
        latent: Array,
        tether: float,
    ) -> Surface:
        """`decoder` holds spline coefficients, and `latent` the scores of these rows."""
        rows, anchors = _thinned(rows), _thinned(latent)
        noise = self.linear.noise_variance_ / frame.scales**2 + 1e-8
        surface = Surface(
            frame,
            decoder.activation,
            decoder=[array(weights) for weights in decoder[:3] if weights is not None],
            detail=np.zeros((len(frame.mean), 1 + len(latent))),
            encoder=encoder,
            encoder_activation="sine",
            tether=tether,
            anchors=anchors,
            # Scott's rule. A tethered surface is rougher, and less like the curves between them.
            kernel=len(rows) ** (-1 / (len(latent) + 4)) * (_TETHERED_KERNEL if tether else 1),
            starts=anchors,
            noise=noise,
            misfit=noise,
        )
        fitted, detail = surface.anchor_coefs, surface.detail
        if not self.is_sparse:
            regressors = np.vstack([np.ones(len(rows)), anchors])
            detail = (frame.scaled(self.curves[rows]) - fitted) @ np.linalg.pinv(regressors)
            fitted = fitted + detail @ regressors

        points = self.observed[rows].points()
        errors = (points.values - frame.curves(fitted).at(points.curve, points.t)) / frame.scales
        share_fitted = min(anchors.size / np.sum(~np.isnan(errors)), 0.5)
        variance = np.nanmean(errors**2, axis=0) / (1 - share_fitted)
        return replace(surface, detail=detail, misfit=np.maximum(variance - noise, 0))


def _thinned(columns: Any) -> Any:
    return columns[..., :: 1 + (columns.shape[-1] - 1) // MAX_ANCHORS]


def train_tethered(job: Job, rows: Indices) -> Trained:
    """A wide decoder whose inner weights are fixed and the same at all times."""
    settings, nested = job.settings, job.nested(rows)
    units = decoder_units(settings.n_components, settings.n_units, settings.activation or "sine")
    whole_number(
        len(units.sizes), "The number of weights a spline (see hidden_units)", 1, _MAX_SHARED_UNITS
    )
    inputs, clusters = job.spectrum.scores[:, rows], job.clusters[rows]
    scores, _, weights, penalty, errors = tether(
        inputs, nested.scores, units, clusters, settings.decay, job.like
    )
    frame = job.spectrum.fine_frame(settings.n_splines)
    places, values, shares = fill_gaps(scores, frame.at_nodes(job.curves[rows]), weights, penalty)
    hidden = units(places, job.like)
    fit = regress(places, hidden, values, shares, penalty * len(weights) / len(shares))
    squares = frame.weights[:, 0] @ (values - fit(places, hidden)) ** 2
    misfit = np.average(squares[: len(rows)], weights=weights)
    outer, bypass = map(frame.to_splines, (fit.outer * units.sizes, fit.bypass))
    decoder = Decoder(tensor(units.inner[None]), tensor(outer), tensor(bypass), units.activation)
    surface = job.surface(
        frame, decoder, nested.encoder, rows, scores, pull(float(misfit), len(scores))
    )
    return Trained(surface, _thinned(nested.deviations[:, None] * nested.scores), errors)


class FreeTraining:
    """A narrow decoder whose weight functions are all trained, with no tether on the scores."""

    def __init__(self, job: Job, rows: Indices, encoder_units: int) -> None:
        settings, count = job.settings, job.settings.n_components
        self._job, self._frame = job, job.spectrum.coarse_frame(settings.n_splines, count)
        self._prior = _prior(self._frame, settings, job.like)
        n_features = len(self._frame.weights) * self._prior.layout.n_functions
        stride = 1 + (len(rows) - 1) // max(_MAX_FEATURES // n_features, 500)
        self._rows = rows = rows[::stride]

        variances = job.spectrum.variances[: 3 * count + 6]
        self._conditioning = np.eye(len(variances), len(job.spectrum.scores))
        self._conditioning /= np.sqrt(variances + _INPUT_FLOOR * variances[0])[:, None]
        nested, linear = job.nested(rows), job.spectrum.scores[:, rows]
        self._reference = unrolled(nested.deviations[:, None] * nested.scores, linear)
        start = straightest(self._reference, linear)
        inputs = np.vstack([start / start.std(axis=1, keepdims=True), self._inputs()])
        self._train(inputs, encoder_units)

    def _train(self, inputs: Array, encoder_units: int) -> None:
        job, smoothed = self._job, self._smoothed()
        self._state, errors = unfold(
            self._prior, tensor(inputs, job.like), smoothed, encoder_units, job.settings.rng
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

        # Taking out a horseshoe changes only the coordinates, but the decoder must learn them.
        latent = array(self._state.scores)
        scores = Coordinates.of(latent, latent, self._resembling(latent)).scores(latent).T
        scores /= scores.std(axis=1, keepdims=True)
        straight = without_horseshoe(scores, self._job.clusters[self._rows], like)
        if np.min(np.mean(scores * straight, axis=1) ** 2) < 1 - _HORSESHOE:
            self._reference = straight * self._reference.std(axis=1, keepdims=True)
            self._train(straight, 0)
        return self.trained()

    def _resembling(self, latent: Array) -> Array:
        """The reference scores at these latent ones, by regression on the curves that have both."""
        known = np.vstack([np.ones(len(self._rows)), array(self._state.scores)])
        slopes = np.linalg.lstsq(known.T[: len(self._reference.T)], self._reference.T)[0][1:]
        fitted = slopes.T @ latent
        return fitted * (self._reference.std(axis=1) / fitted.std(axis=1))[:, None]

    def trained(self) -> Trained:
        """The network as it stands."""
        latent, decoder = array(self._state.scores), self._prior.layout.decoder(self._state.coefs)
        surface = self._job.surface(self._frame, decoder, self._encoder(), self._rows, latent, 0)
        # Free units extrapolate well, so a search for scores may begin beyond the anchors too.
        anchors = surface.anchors
        outermost = anchors[:, np.argsort(np.sum(anchors**2, axis=0))[-len(anchors.T) // 10 :]]
        starts = np.hstack([anchors, 1.15 * outermost, 1.3 * outermost, 1.5 * outermost])
        reference = self._resembling(anchors)
        return Trained(replace(surface, starts=starts), reference, self._refiner.errors)

    def _encoder(self) -> list[Array]:
        """Its weights, by regression of the scores on the inputs."""
        inputs, latent, ones = self._inputs(), array(self._state.scores), np.ones(len(self._rows))
        units = Units.of_level(len(inputs), _ENCODER_UNITS, 2.0)
        hidden = units(inputs, self._job.like)
        check = validate(inputs, hidden, latent, ones, self._job.clusters[self._rows])
        fit = regress(inputs, hidden, latent, ones, check.penalty)
        inner, bypass = (
            np.hstack([weights[:, :1], weights[:, 1:] @ self._conditioning])
            for weights in (units.inner, fit.bypass)
        )
        return [inner, fit.outer * units.sizes, bypass]

    def _refine(self, problem: Problem, max_steps: int) -> None:
        neighbours = neighbour_means(self._smoothed())
        self._state = self._refiner.run(problem, self._state, neighbours, max_steps)

    def _inputs(self) -> Array:
        return self._conditioning @ self._job.spectrum.scores[:, self._rows]

    def _smoothed(self) -> Problem:
        values = self._frame.at_nodes(self._job.curves[self._rows])
        return Problem(tensor(values, self._job.like), tensor(self._frame.weights, self._job.like))

    def _problem(self) -> Problem:
        job, rows = self._job, self._rows
        if not job.is_sparse:
            return self._smoothed()
        values, weights = self._frame.binned(job.observed[rows], job.curves[rows])
        return Problem(tensor(values, job.like), tensor(weights, job.like))


def _prior(frame: Frame, settings: Settings, like: Tensor) -> Prior:
    layout = Layout(settings.n_units, settings.n_components, settings.activation or "sine+tanh")
    n_variables = len(frame.scales)
    n_weights = n_variables * frame.splines.n_basis * layout.n_functions
    limit = min(MAX_WEIGHTS, _MAX_NORMAL_VALUES // (3 * layout.n_functions))
    whole_number(n_weights, "The number of weights (see hidden_units, n_splines)", 1, limit)
    design = tensor(np.kron(np.eye(n_variables), frame.splines(frame.nodes)), like)
    return Prior(layout, design, n_variables, settings.decay)
