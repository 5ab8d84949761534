"""Choosing the surface, by its errors on curves that are left out."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..core.arrays import Array, Indices
from ..data.inputs import Data
from ..estimator.misfit import hidden_errors, residuals
from ..inference.gain import Gain
from ..inference.units import clusters, deal
from ..linear.eigenproblem import RankError
from ..linear.fpca import FPCA
from .components import NonlinearComponents
from .fitting import Job, Settings, Trained, train_tethered
from .free import FreeTraining
from .scoring import latent_scores
from .sheet import is_sheet
from .unfolding import NoSheetError

_HELD_OUT = 120
_MIN_HELD_OUT_CLUSTERS = 12
# A fifth of fewer than this many could not prove free units better.
_CLUSTERS_A_SCORE = 12
_NEGLIGIBLE = 0.05  # a misfit, as a share of the noise
# Free scores are less firm. So unless they leave only noise, they may leave just this share of the
# others' error beyond it. Sparse curves err mostly through their few points, and are exempt.
_CLOSER = 1 / 3
# From this K, neighbours lie too far apart to show a sheet.
_MANY_SCORES = 4
# Early in unfolding, such sheets left up to 0.11 of the plane's misfit, and most real sets 0.2.
_PROMISING = 0.15


class Choice(NamedTuple):
    gain: Gain | None  # over linear FPCA, if any can be measured
    trained: Trained | None = None


def choose(linear: FPCA, data: Data, settings: Settings) -> Choice:
    """`linear` was fitted to `data`."""
    job, count = Job.of(linear, data, settings), settings.n_components
    # With fewer, a plane passes through all the curves that are left in.
    if len(job.spectrum.scores) <= count or job.clusters.max() + 1 < count + 3:
        return Choice(None)
    gain, shrinkage = job.gains[count - 1], job.shrinkage
    if _may_be_sheet(job):
        with suppress(NoSheetError):
            free, held_out = _hold_out(job, data)
            if free:
                return Choice(held_out, free)
            # Completions of sparse curves can seem bent through the pattern of their times alone.
            if job.is_sparse and shrinkage:
                gain, shrinkage = held_out, held_out.shrinkage
    return Choice(gain, train_tethered(job, job.rows, shrinkage) if shrinkage else None)


def gain_on_data_scale(
    fit_linear: Callable[[Data], FPCA], data: Data, first_scores: Array, settings: Settings
) -> Gain | None:
    """Under a link, by a whole fit that leaves a quarter out. None if that fit stays linear.

    A bend on the link's scale may only follow how far below zero the values lie that are surely 0.
    """
    data = data[np.argsort(first_scores)]  # so that the order of the rows plays no part
    groups = clusters(data)
    is_tested = deal(groups, 4) == 1
    train, test = data[~is_tested], data[is_tested]
    with suppress(RankError):
        linear = fit_linear(train)
        if trained := choose(linear, train, settings).trained:
            bent, plane = (NonlinearComponents.of(linear, x) for x in (trained.surface, None))
            if model := bent.calibrated(train, bent.scores(train)):
                ours, theirs = (np.sqrt(hidden_errors(each, test)) for each in (model, plane))
                return Gain.of(ours, theirs, groups[is_tested])
    return None


def _may_be_sheet(job: Job) -> bool:
    spectrum, count = job.spectrum, job.settings.n_components
    if job.clusters.max() + 1 < _CLUSTERS_A_SCORE * (count + 1):
        return False
    if job.shrinkage and (job.is_sparse or count >= _MANY_SCORES):
        return True
    distinct = job.rows[np.sort(np.unique(job.clusters[job.rows], return_index=True)[1])]
    return spectrum.variances[count] > spectrum.edge and is_sheet(
        spectrum.scores[:, distinct], count, spectrum.noise, spectrum.points_a_curve
    )


def _split(job: Job) -> tuple[Indices, Indices]:
    """Rows to train on, and up to a fifth of the clusters, spread along the first score."""
    order = pd.factorize(job.clusters[job.rows])[0]
    stride = max(5, min(len(order) // _HELD_OUT, (order.max() + 1) // _MIN_HELD_OUT_CLUSTERS))
    return job.rows[order % stride != stride // 2], job.rows[order % stride == stride // 2]


def _hold_out(job: Job, data: Data) -> tuple[Trained | None, Gain]:
    """The free surface if it fits held-out curves best, and the winner's gain over the plane."""
    (train, test), linear, shrinkage = _split(job), job.linear, job.shrinkage
    weights, groups = linear.variable_weights_, job.clusters[test]
    noise = np.mean(linear.noise_variance_ * weights / weights[0])
    noise *= not linear.fitted.family.has_link  # which is then on another scale than the errors

    def errors(trained: Trained | None) -> Array:
        model = NonlinearComponents.of(linear, trained and trained.surface)
        if job.is_sparse:  # any surface passes near a few points
            return np.sqrt(hidden_errors(model, data[test]))
        return residuals(model, data[test])

    count = job.settings.n_components
    is_many = count >= _MANY_SCORES and not job.is_sparse
    bar = _PROMISING * job.spectrum.variances[count:].sum() if is_many else np.inf
    training = FreeTraining(job, train, bar)
    free, plane = training.trained(), errors(None)
    ours = errors(free)
    tethered = errors(train_tethered(job, train, shrinkage)) if shrinkage else plane
    excess = np.mean([ours, tethered], axis=1) - min(np.sqrt(noise), ours.mean())
    is_exempt = job.is_sparse or free.surface.misfit.sum() < _NEGLIGIBLE * free.surface.noise.sum()
    gain = Gain.of(ours, plane, groups)
    if gain.is_real and excess[0] < excess[1] * (1 if is_exempt else _CLOSER):
        return training.finish(test, latent_scores(free.surface, linear, data[test])), gain
    return None, Gain.of(tethered, plane, groups)
