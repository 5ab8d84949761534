"""From curves to a `Surface`: what all training shares, and shared units on a tether."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..core.arrays import Array, Indices, whole_number
from ..data.curves import Curves
from ..data.inputs import Data
from ..data.observations import Observations
from ..data.schema import observed
from ..inference.gain import Gain
from ..inference.units import clusters
from ..linear.fpca import FPCA
from ..model.moments import Moments, stack_variables, unstack_variables
from .coordinates import Coordinates
from .frame import Frame, PrincipalAxes
from .gaps import fill_gaps
from .nested import nested_axes, nested_gains, straighten
from .network import Decoder, array, tensor
from .projection import MAX_ANCHORS
from .ridge import bent_plane
from .scoring import measured_curves
from .surface import Surface
from .tethering import decoder_units, tether, tether_weight

_MAX_SHARED_UNITS = 4_000
# Leaving a cluster out costs the cube of its size.
_MAX_CLUSTER_SIZE = 100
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
    deviations: Array  # K: the scaled length of a unit step in each latent score
    errors: list[float]  # the share of the variance left at each step


@dataclass(frozen=True)
class Job:
    """The curves as measured and as `linear` smooths or completes them, and how to train."""

    linear: FPCA
    observed: Observations
    curves: Curves
    clusters: Indices
    spectrum: PrincipalAxes
    measured: Array  # d x n: the spectrum's scores with their noise
    rows: Indices  # those that train
    settings: Settings

    @classmethod
    def of(cls, linear: FPCA, data: Data, settings: Settings) -> Self:
        """`linear` was fitted to `data`."""
        representation, groups = linear.components.representation, clusters(data)
        curves = representation.curves(data)
        # On a link's scale nothing is measured. A plausible true curve takes that place.
        is_linked = representation.family.has_link
        points = observed(curves if is_linked else data)
        spectrum = PrincipalAxes.of(linear, curves, points)
        measured = spectrum.frame.inputs(
            _plausible(linear, curves, settings.rng) if is_linked else measured_curves(linear, data)
        )
        # In this order the fit does not depend on that of the rows, and strides are stratified.
        rows = np.argsort(spectrum.scores[0], kind="stable")
        members = pd.Series(groups[rows]).groupby(groups[rows])
        strides = 1 + (members.transform("size") - 1) // _MAX_CLUSTER_SIZE
        rows = rows[members.cumcount() % strides == 0]
        return cls(linear, points, curves, groups, spectrum, measured, rows, settings)

    @cached_property
    def is_sparse(self) -> bool:
        return bool(self.linear.components.representation.is_partial(self.observed).mean() > 0.5)

    @cached_property
    def like(self) -> Tensor:
        """A tensor of the kind that training uses."""
        return torch.zeros(1, dtype=torch.float32, device=self.settings.device)

    @cached_property
    def axes(self) -> Array:
        inputs, groups = self.spectrum.scores[:, self.rows], self.clusters[self.rows]
        return nested_axes(inputs, self.settings.n_components, groups, self.like)

    @cached_property
    def gains(self) -> list[Gain]:
        """Of the bend over the plane, with 1 to K scores, and one more if there is room."""
        inputs, measured = self.spectrum.scores[:, self.rows], self.measured[:, self.rows]
        count, groups = self.settings.n_components, self.clusters[self.rows]
        count += int(len(inputs) > count + 1 and groups.max() + 1 > 2 * (count + 2))
        return nested_gains(inputs, measured, count, groups, self.like)

    @property
    def shrinkage(self) -> float:
        """A model keeps the bend of any smaller one, and moving its scores can take the next's."""
        return max(gain.shrinkage for gain in self.gains)

    @property
    def deviations(self) -> Array:
        """Of the nested latent scores, as scaled lengths."""
        return 1 / np.linalg.norm(self.axes, axis=1)

    def ruler(self, latent: Array, rows: Indices, shrinkage: float = 1.0) -> Coordinates:
        """Standardised scores with no horseshoe, from the latent ones of these rows."""
        return Coordinates.white(
            latent, straighten(latent, self.clusters[rows], shrinkage, self.like)
        )

    def surface(
        self,
        frame: Frame,
        decoder: Decoder,
        encoder: list[Array],
        rows: Indices,
        latent: Array,
        ruler: Coordinates,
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
            ruler=ruler,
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


def _plausible(linear: FPCA, curves: Curves, rng: np.random.Generator) -> Curves:
    """Predictions of the training curves, plus draws of what they leave unknown."""
    rows, moments = stack_variables(curves.coefs), linear.components.moments
    variances, axes = np.linalg.eigh(moments.second() - Moments.of(rows).second())
    draws = rng.normal(size=rows.shape) @ (axes * np.sqrt(variances.clip(0))).T
    order = np.argsort(np.argsort(rows.sum(axis=1)))  # so that the rows' order plays no part
    return Curves(curves.basis, unstack_variables(rows + draws[order], curves.variable_shape))


def _thinned(columns: Any) -> Any:
    return columns[..., :: 1 + (columns.shape[-1] - 1) // MAX_ANCHORS]


def train_tethered(job: Job, rows: Indices, shrinkage: float) -> Trained:
    """A wide decoder whose inner weights are fixed and the same at all times."""
    settings, axes = job.settings, job.axes
    units = decoder_units(settings.n_components, settings.n_units, settings.activation or "sine")
    whole_number(
        len(units.sizes), "The number of weights a spline (see hidden_units)", 1, _MAX_SHARED_UNITS
    )
    inputs, groups = job.spectrum.scores[:, rows], job.clusters[rows]
    ruler = job.ruler(axes @ inputs, rows, shrinkage)
    scores, penalty, errors = tether(
        inputs, axes @ inputs, ruler, units, groups, settings.decay, shrinkage, job.like
    )
    frame = job.spectrum.fine_frame(settings.n_splines)
    places, values, shares = fill_gaps(
        scores, ruler, frame.at_nodes(job.curves[rows]), penalty, shrinkage
    )
    hidden = units(places, job.like)
    fit = bent_plane(places, hidden, values, penalty * len(rows) / len(shares), shrinkage, shares)
    squares = frame.weights[:, 0] @ (values - fit(places, hidden)) ** 2
    misfit = squares[: len(rows)].mean()
    outer, bypass = map(frame.to_splines, (fit.outer * units.sizes, fit.bypass))
    decoder = Decoder(tensor(units.inner[None]), tensor(outer), tensor(bypass), units.activation)
    bypass = np.pad(axes, [(0, 0), (1, 0)])
    encoder = [bypass[:0], np.empty((len(axes), 0)), bypass]
    strength = tether_weight(float(misfit), len(axes))
    surface = job.surface(frame, decoder, encoder, rows, scores, ruler, strength)
    return Trained(surface, job.deviations, errors)
