"""Choosing between a surface and the linear plane: cheap tests first, then held-out curves."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Array, Indices
from ..data.inputs import Data
from ..data.observations import Observations
from ..linear.fpca import FPCA
from .evidence import Dependence, dependence, noise_edge, predicts_better
from .fitting import Fitting, Job, Settings
from .frame import Frame
from .scoring import latent_scores
from .surface import Surface

_MIN_CURVES = 12
# With fewer curves a held-out fifth is a poor judge, so a clear bend needs no such proof.
_MANY_CURVES = 100
_CURVES_A_SCORE = 4  # but they must fill a grid with this many along each score
_MAX_HELD_OUT = 120
# On few curves much depends on the first weights, and averaging decoders is cheap.
_ENSEMBLE_CURVES = 128
_MAX_MEMBERS = 4
_MAX_ENSEMBLE_FUNCTIONS = 400
# In standard deviations.
_SUGGESTIVE, _SIGNIFICANT, _DECISIVE = 1.0, 2.0, 4.0
# Noise spreads over many components, but a bend puts at least this share into one.
_CONCENTRATED = 0.45


class Choice(NamedTuple):
    verdict: str
    surface: Surface | None = None
    errors: Array = np.empty(0)


def choose(linear: FPCA, data: Data, observed: Observations, settings: Settings) -> Choice:
    """`linear` was fitted to `data`, whose values are `observed`."""
    count, edge = linear.n_components_, noise_edge(linear, observed)
    if len(data) < max(_MIN_CURVES, 2 * count + 4):
        return Choice(f"It stayed linear: {len(data)} curves are too few to show a bend.")
    if not (linear.eigenvalues_[count:] > edge).any():
        return Choice("It stayed linear: the linear components leave nothing but noise.")
    curves, t = (
        linear.components.representation.curves(data),
        observed.t if observed.is_complete else observed.points().t,
    )
    frame = Frame.of(linear, curves, t, settings.n_splines, edge)
    # In this order the fit does not depend on that of the rows, and strides are stratified.
    rows = np.argsort(frame.inputs(curves)[0], kind="stable")
    signs = dependence(frame.at_nodes(curves[rows]) * np.sqrt(frame.weights), count)
    if signs.of_any_kind < _SIGNIFICANT:
        return Choice("It stayed linear: what the linear scores leave is unrelated to them.")

    job = Job(linear, observed, curves, frame, settings)
    rows = rows[:: 1 + (len(rows) - 1) // job.max_curves]
    is_few = _CURVES_A_SCORE**count <= len(rows) < _MANY_CURVES
    if is_few and linear.sparse_rank_ is None and _is_clear(signs):
        affordable = _MAX_ENSEMBLE_FUNCTIONS // settings.layout.n_functions
        n_members = min(_ENSEMBLE_CURVES // len(rows), affordable, _MAX_MEMBERS)
        fitting = Fitting(job, rows, max(n_members, 1))
        verdict = "It is nonlinear: what the linear scores leave clearly depends on them."
    elif validated := _hold_out(job, data, rows):
        fitting, verdict = validated, "It is nonlinear: the bend predicted held-out curves better."
    else:
        return Choice("It stayed linear: a bend predicted held-out curves no better.")
    fitting.retrain_encoder()
    return Choice(verdict, fitting.surface(), fitting.errors)


def _is_clear(signs: Dependence) -> bool:
    is_concentrated = signs.concentration >= _CONCENTRATED
    return signs.one_sided >= (_SUGGESTIVE if is_concentrated else _DECISIVE)


def _hold_out(job: Job, data: Data, rows: Indices) -> Fitting | None:
    """Train without some curves, test on them, and then train on with them."""
    stride = max(5, len(rows) // _MAX_HELD_OUT)
    held_out = slice(stride // 2, None, stride)
    fitting, test = Fitting(job, np.delete(rows, held_out)), rows[held_out]
    surface = fitting.surface()
    if not predicts_better(surface, job.linear, job.observed[test]):
        return None
    fitting.add(test, latent_scores(surface, job.linear, data[test]))
    return fitting
