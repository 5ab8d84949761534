"""Both levels' covariances, from the fitted model."""

from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Array, Indices
from ..data.curves import Curves
from ..data.inputs import Data
from ..data.schema import observed
from ..linear.eigenproblem import Whitening
from ..linear.solving import variable_weights
from ..model.layout import Layout
from ..model.levels import levels_of
from ..model.moments import Moments
from ..model.process import GaussianProcess
from ..representation.choice import FIT_BOUNDS, Smoothing, require_variation
from ..representation.interface import Representation
from ..representation.smoother import Smoother
from ..smoothing.margins import widened
from .share import ShareError

MIN_SUBJECTS = 3
_MISSED = 3


class Estimate(NamedTuple):
    """Covariances are in the plain coordinates of a `Whitening`."""

    effects: Array  # the stacked coefficients for each column of the design
    between: Array  # for each random column
    within: Array
    shared_variance: float  # that a subject's functions add to a curve, on average
    noise_variance: Array
    process: GaussianProcess  # of the fit, whose noise has the right profile
    share_error: ShareError | None


def whole_subjects(subjects: Indices, n_curves: float) -> Indices:
    """The rows of about this many curves, from subjects taken at random."""
    order = np.random.default_rng(0).permutation(subjects.max() + 1)
    count = np.searchsorted(np.cumsum(np.bincount(subjects)[order]), n_curves, side="right")
    return np.flatnonzero(np.isin(subjects, order[: max(int(count), 10)]))


def has_both_levels(subjects: Indices) -> bool:
    sizes = np.bincount(subjects)
    return bool(np.count_nonzero(sizes) >= MIN_SUBJECTS and np.sum(sizes > 1) >= 2)


def estimate(
    data: Data, layout: Layout, smoothing: Smoothing, given_weights: Any
) -> tuple[Representation, Whitening, Array, Estimate]:
    """The curves' representation, inner product and variables' weights, and both levels."""
    measured, products = observed(data), layout.products.mean(axis=0)
    require_variation(measured)
    basis = data.basis if isinstance(data, Curves) else smoothing.basis_for(data)
    if not measured.is_complete or smoothing.family.has_link:
        most = min(FIT_BOUNDS[0], FIT_BOUNDS[1] * len(data) / measured.size)
        rows = whole_subjects(layout.subjects, min(most, smoothing.affordable(measured, basis)))
        measured, layout = measured[rows], layout[rows]
    lam = None if isinstance(data, Curves) else smoothing.lam_for(measured, basis)
    fit, model = smoothing.model(measured, basis, lam, layout)
    each = widened(basis, data.domain)[1]
    wide = np.kron(np.eye(data.n_variables), each if model.hat is None else model.hat @ each)
    levels = levels_of(fit)
    total = wide @ (np.trace(levels.between) + levels.within) @ wide.T
    moments = Moments(1, wide @ levels.effects[0], total)
    weights = variable_weights(given_weights, model, moments, measured)
    whitening = Whitening.of(model, None, 0, None, weights)
    forward = whitening.forward @ wide

    unseen = 0 if smoothing.unseen is None else smoothing.unseen
    between = forward @ levels.between @ forward.T
    shared, own = np.tensordot(products, between), forward @ (levels.within + unseen) @ forward.T
    curves, unassigned = levels.curves @ forward.T, np.sum(forward @ levels.unassigned * forward)
    # Of a few components within subjects, each may be missed if it is under two standard errors.
    noise = model.noise_variance @ weights * np.ptp(whitening.support)
    n_points, n_repeats = measured.n_values / len(measured), len(measured) - len(layout.sizes)
    unassigned = np.hypot(unassigned, _MISSED * noise / n_points * np.sqrt(8 / max(n_repeats, 1)))
    found = Estimate(
        levels.effects @ wide.T,
        np.einsum("qqjk->qjk", between),
        own,
        np.trace(shared),
        model.noise_variance * levels.noise_shares,
        model.process,
        ShareError.of(layout, curves, shared, own, unassigned) if layout.has_repeats else None,
    )
    return (
        Smoother.of_curves(data) if isinstance(data, Curves) else model,
        whitening,
        weights,
        found,
    )
