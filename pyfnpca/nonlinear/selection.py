"""Choosing among the linear plane, a tethered surface and a free one: the cheap tests first."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..core.arrays import Indices
from ..data.curves import Curves
from ..data.inputs import Data
from ..data.schema import observed
from ..estimator.clusters import clusters
from ..linear.fpca import FPCA
from .evidence import dependence, is_bent, is_sheet, predicts_better
from .fitting import FreeTraining, Job, Settings, Trained, train_tethered
from .frame import Spectrum
from .scoring import latent_scores

_MIN_CURVES = 12
_MAX_HELD_OUT = 120
# A linear encoder keeps the outermost curves in line, but cannot unroll every surface. Hidden units
# are tried next, unless the misfit is already this small a share of the noise.
_ENCODER_UNITS, _NEGLIGIBLE = (0, 20), 0.05
# From this K, neighbours lie too far apart to show a sheet. So free units are always tried, but
# their scores are less firm, and they must show one: by leaving this share of the others' misfit.
# A few curves can be fitted that closely by chance, so held-out errors must halve too.
_MANY_SCORES, _CLOSER = 4, 0.1
_SIGNIFICANT = 2.0  # standard deviations
# Leaving a cluster out costs the cube of its size.
_MAX_CLUSTER_SIZE = 100


class Choice(NamedTuple):
    verdict: str
    trained: Trained | None = None


def choose(linear: FPCA, data: Data, settings: Settings) -> Choice:
    """`linear` was fitted to `data`."""
    count, groups = settings.n_components, clusters(data)
    if (n_groups := groups.max() + 1) < max(_MIN_CURVES, 2 * count + 4):
        curves = "curves" if n_groups == len(data) else "independent sets of curves"
        return Choice(f"It stayed linear: {n_groups} {curves} are too few to show a bend.")
    measured, smoothed = observed(data), linear.components.representation.curves(data)
    spectrum = Spectrum.of(linear, smoothed, measured)
    if not (spectrum.variances[count:] > spectrum.edge).any():
        return Choice("It stayed linear: the linear components leave nothing but noise.")

    # In this order the fit does not depend on that of the rows, and strides are stratified.
    rows = np.argsort(spectrum.scores[0], kind="stable")
    members = pd.Series(groups[rows]).groupby(groups[rows])
    strides = 1 + (members.transform("size") - 1) // _MAX_CLUSTER_SIZE
    rows = rows[members.cumcount() % strides == 0]
    job, scores = (
        Job(linear, measured, smoothed, groups, spectrum, settings),
        spectrum.scores[:, rows],
    )
    has_bend = is_bent(scores, count, groups[rows], job.like)
    distinct = scores[:, np.sort(np.unique(groups[rows], return_index=True)[1])]
    is_thin = job.is_sparse or is_sheet(distinct, count, spectrum.noise, spectrum.points_a_curve)
    if not (has_bend or (is_thin and dependence(distinct, count) > _SIGNIFICANT)):
        return Choice("It stayed linear: the linear scores do not predict what they leave.")
    if is_thin or count >= _MANY_SCORES:
        free, has_bend = _hold_out(job, data, rows, has_bend, is_thin)
        if free:
            return Choice("It is nonlinear: the bend predicted held-out curves better.", free)
    if not has_bend:
        return Choice("It stayed linear: a bend predicted held-out curves no better.")
    verdict = "It is nonlinear: the linear scores predict what they leave, on held-out curves."
    return Choice(verdict, train_tethered(job, rows))


def _hold_out(
    job: Job, data: Data, rows: Indices, has_bend: bool, is_thin: bool
) -> tuple[Trained | None, bool]:
    """The free surface if it wins on held-out curves, and whether a tethered one is of use."""
    order = pd.factorize(job.clusters[rows])[0]
    stride = max(5, min(len(rows) // _MAX_HELD_OUT, (order.max() + 1) // _MIN_CURVES))
    train, test = rows[order % stride != stride // 2], rows[order % stride == stride // 2]

    def completed(trained: Trained | None, seen: Data) -> Curves:
        if trained is None:
            return job.linear.components.curves(job.linear.components.scores(seen))
        return trained.surface.curves(latent_scores(trained.surface, job.linear, seen))

    def beats(model: Trained, rival: Trained | None) -> bool:
        return predicts_better(
            partial(completed, model),
            partial(completed, rival),
            job.observed[test],
            job.clusters[test],
            job.linear.variable_weights_,
            is_strict=rival is None,
            share=1 if is_thin else 0.5,
        )

    rival = train_tethered(job, train) if has_bend else None
    # Completions of sparse curves can seem bent through the pattern of their times alone.
    if rival and job.is_sparse and not beats(rival, None):
        rival = None
    has_bend, winner = rival is not None, None
    for n_units in _ENCODER_UNITS:
        training = FreeTraining(job, train, n_units)
        free = training.trained()
        misfit, is_many = free.surface.misfit.sum(), job.settings.n_components >= _MANY_SCORES
        is_close = misfit < _NEGLIGIBLE * free.surface.noise.sum()
        bound = _CLOSER * rival.surface.misfit.sum() if rival and is_many else np.inf
        if (is_close or misfit < bound) and beats(free, rival):
            rival, winner = free, training
        if is_close or is_many:  # where a second try is slow
            break
    if not (rival and winner):
        return None, has_bend
    return winner.finish(test, latent_scores(rival.surface, job.linear, data[test])), True
