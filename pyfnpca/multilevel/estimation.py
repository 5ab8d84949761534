"""Both levels' covariances and the share between subjects, from the fitted model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from ..core.arrays import Array, Indices
from ..core.errors import InputError, Term
from ..core.progress import track
from ..core.records import Recordable
from ..data.curves import Curves
from ..data.inputs import Data
from ..data.schema import observed
from ..inference.units import split, subject_groups
from ..linear.eigenproblem import Whitening
from ..linear.solving import variable_weights
from ..model.fit import fit_model, refitter
from ..model.latent import Layout, totals
from ..model.levels import Levels, levels_of
from ..model.moments import Moments
from ..model.state import State
from ..representation.choice import FIT_BOUNDS, Smoothing, affordable, require_variation
from ..representation.interface import Representation
from ..representation.latent_model import LatentModel
from ..representation.smoother import Smoother
from ..representation.support import within
from ..smoothing.margins import widened

MIN_SUBJECTS = 3
_JACKKNIFE_GROUPS = 20  # each gives the share's standard error one degree of freedom


@dataclass(frozen=True)
class ShareError(Recordable):
    """The standard error of the share between subjects, on the scale of Fisher's z."""

    kind = "share_error"
    error: float
    freedom: int
    size: float  # a subject's curves, on average

    def interval(self, share: float, level: float) -> tuple[float, float]:
        width = stats.t.ppf((1 + level) / 2, self.freedom) * self.error
        ratios = np.exp(
            (_fisher(share, 1 - share, self.size) + width * np.array([-1, 1])).clip(max=50)
        )
        lower, upper = ((ratios - 1) / (ratios - 1 + self.size)).clip(0)
        return float(lower), float(upper)


def _fisher(between: Array | float, within: Array | float, size: float) -> Array:
    floor = 1e-12 * np.abs(between + within) + 1e-300
    return np.log(np.maximum(size * between + within, floor) / np.maximum(within, floor))


class Estimate(NamedTuple):
    """Covariances are in the plain coordinates of a `Whitening`."""

    effects: Array  # the stacked coefficients for each column of the design
    between: Array
    within: Array
    noise_variance: Array
    noise_profile: Array | None
    share_error: ShareError


def whole_subjects(subjects: Indices, n_curves: float) -> Indices:
    """The rows of about this many curves, from subjects taken at random."""
    order = np.random.default_rng(0).permutation(subjects.max() + 1)
    count = np.searchsorted(np.cumsum(np.bincount(subjects)[order]), n_curves, side="right")
    return np.flatnonzero(np.isin(subjects, order[: max(int(count), 10)]))


def has_both_levels(subjects: Indices) -> bool:
    sizes = np.bincount(subjects)
    return bool(np.count_nonzero(sizes) >= MIN_SUBJECTS and np.sum(sizes > 1) >= 2)


def estimate(
    data: Data, design: Array, smoothing: Smoothing, given_weights: Any
) -> tuple[Representation, Whitening, Array, Estimate]:
    """The curves' representation, inner product and variables' weights, and both levels."""
    layout, measured = Layout(design, subject_groups(data.labels), n_shared=1), observed(data)
    _require_freedom(layout)
    require_variation(measured)
    basis = data.basis if isinstance(data, Curves) else smoothing.basis_for(data)
    if not measured.is_complete:
        most = min(FIT_BOUNDS[0], FIT_BOUNDS[1] * len(data) / measured.size)
        rows = whole_subjects(layout.subjects, min(most, affordable(measured, basis)))
        measured, layout = measured[rows], layout[rows]
    fit = fit_model(within(measured, basis.domain), basis, 0, layout)
    lam = None if isinstance(data, Curves) else smoothing.lam_for(measured, basis)
    model = LatentModel.of(fit, measured, lam, None)
    each = widened(basis, data.domain)[1]
    wide = np.kron(np.eye(data.n_variables), each if model.hat is None else model.hat @ each)
    levels = levels_of(fit)
    total = wide @ (levels.between + levels.within) @ wide.T
    moments = Moments(1, wide @ levels.effects[0], total)
    weights = variable_weights(given_weights, model, moments, measured)
    whitening = Whitening.of(model, None, 0, None, weights)
    forward = whitening.forward @ wide

    def plain(found: Levels) -> tuple[Array, Array]:
        within = found.within if smoothing.unseen is None else found.within + smoothing.unseen
        return forward @ found.between @ forward.T, forward @ within @ forward.T

    noise = model.noise_variance * levels.noise_shares, model.process.noise_profile
    error = _share_error(fit, plain, np.trace(forward @ levels.doubt @ forward.T))
    found = Estimate(levels.effects @ wide.T, *plain(levels), *noise, error)
    return (
        Smoother.of_curves(data) if isinstance(data, Curves) else model,
        whitening,
        weights,
        found,
    )


def _require_freedom(layout: Layout) -> None:
    design, sizes = layout.design, np.bincount(layout.subjects)
    means = totals(design, layout.subjects) / sizes[:, None]
    n_varying = np.linalg.matrix_rank(design - means[layout.subjects], tol=1e-8)
    if min(len(sizes) - design.shape[1] + n_varying, len(design) - len(sizes) - n_varying) < 1:
        raise InputError(
            "A mean for each kind of visit leaves no variation at one of the levels. Set ",
            Term("visit_means", False),
            ".",
        )


def _share_error(
    fit: State, plain: Callable[[Levels], tuple[Array, Array]], doubt: float
) -> ShareError:
    """By the jackknife, with a refit without each group of subjects.

    It also allows for the variance `doubt`, which may be noise or lie within subjects.
    """
    subjects, sizes = fit.layout.subjects, np.bincount(fit.layout.subjects)
    count, traces, refit = min(len(sizes), _JACKKNIFE_GROUPS), [], refitter(fit)
    groups = split(subjects, count)
    for group in track(range(count), "Refitting without some subjects", count):
        traces.append([np.trace(x) for x in plain(levels_of(refit(1.0 * (groups != group))))])
    between, within = np.transpose(traces)
    shares, doubted = (_fisher(between, within + extra, sizes.mean()) for extra in (0, doubt))
    variance = (count - 1) * np.var(shares) + np.mean(shares - doubted) ** 2
    freedom = min(count - 1, int(np.sum(sizes > 1)))
    return ShareError(float(np.sqrt(variance)), freedom, float(sizes.mean()))
