"""Both levels' covariances and the share between subjects, from complete curves or sparse ones."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import stats

from ..core.arrays import Array, Indices
from ..core.errors import InputError, Term
from ..core.progress import track
from ..core.records import Recordable
from ..data.inputs import Data
from ..data.observations import Observations
from ..estimator.clusters import subject_groups
from ..linear.eigenproblem import Whitening
from ..representation.choice import SPARSE_BOUNDS
from ..representation.interface import Representation
from ..representation.latent import Layout
from ..representation.support import within
from ..representation.variational import VariationalFit
from .anova import Anova

MIN_SUBJECTS = 3
_MOST_PARTIAL = 0.1  # leaving out this share of the curves costs the covariances little
_MAX_START_RANK = 25
_HALVINGS = 10  # each gives the share's standard error one degree of freedom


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
    representation: Representation, whitening: Whitening, data: Data, design: Array
) -> Estimate:
    layout = Layout(design, subject_groups(data.labels))
    if isinstance(data, Observations) and (partial := representation.is_partial(data)).any():
        dense = np.flatnonzero(~partial)
        if (
            partial.mean() > _MOST_PARTIAL
            or not has_both_levels(layout.subjects[dense])
            or np.linalg.matrix_rank(design[dense]) < design.shape[1]
        ):
            return _from_points(representation, whitening, data, layout)
        data, layout = data[dense], layout[dense]
    return _from_curves(representation, whitening, data, layout)


def _from_curves(
    representation: Representation, whitening: Whitening, data: Data, layout: Layout
) -> Estimate:
    coefs, (forward, back, *_) = representation.coefficients(data), whitening
    mean = coefs.mean(axis=0)
    if np.ptp(coefs, axis=0).max() <= 1e-13 * np.abs(mean).max():
        raise ValueError("All curves are the same, so there is no variation to analyse.")
    anova = Anova((coefs - mean) @ forward.T, layout.subjects, layout.design)
    if min(anova.freedom) < 1:
        raise InputError(
            "A mean for each kind of visit leaves no variation at one of the levels. Set ",
            Term("visit_means", False),
            ".",
        )
    unbiased = anova.covariances()
    pooled = anova.pooled(unbiased)
    effects = anova.effects @ back.T
    effects[0] += mean

    def signal(covariance: Array) -> Array:
        found = representation.signal(back @ covariance @ back.T)
        return covariance if found is None else forward @ found @ forward.T

    def levels(between: Array, within: Array) -> tuple[Array, Array]:
        """The noise is all within subjects."""
        return signal(between + within) - signal(within), signal(within)

    between, own = (
        each * np.clip(np.trace(target) / max(np.trace(each), 1e-300), 0, 2)
        for each, target in zip(levels(*pooled), levels(*unbiased), strict=True)
    )
    traces = anova.traces_without_each()
    traces += (np.array([np.trace(between), np.trace(own)]) - traces.mean(axis=1))[:, None]
    count, size = len(anova.sizes), float(anova.sizes.mean())
    error = float(np.sqrt((count - 1) * _fisher(traces[0], traces[1], size).var()))
    freedom = min(count - 1, int(np.sum(anova.sizes > 1)))
    noise = representation.noise_variance
    return Estimate(effects, between, own, noise, ShareError(error, freedom, size))


def _from_points(
    representation: Representation, whitening: Whitening, data: Observations, layout: Layout
) -> Estimate:
    most_curves, most_values = SPARSE_BOUNDS
    rows = whole_subjects(layout.subjects, min(most_curves, most_values * len(data) / data.size))
    data, layout, basis = data[rows], layout[rows], representation.supported_basis
    rank = min((representation.rank or _MAX_START_RANK) + 2, _MAX_START_RANK)
    fit = VariationalFit(
        within(data, basis.domain), basis, None, Layout(layout.design, layout.subjects, rank)
    )
    effects, *levels, noise = fit.levels()
    between, own = (whitening.forward @ level @ whitening.forward.T for level in levels)

    # Two halves of the subjects differ by twice the standard error of the whole.
    rng, count = np.random.default_rng(0), int(layout.subjects.max()) + 1
    size, shifts = len(rows) / count, []
    for _ in track(range(_HALVINGS), "Refitting on halves", _HALVINGS):
        is_first, halves = rng.permutation(count)[layout.subjects] % 2, []
        for copies in 2 * np.array([is_first, 1 - is_first], float):
            variances = np.sum((whitening.forward @ fit.resampled(copies, 2).factor) ** 2, axis=0)
            shared, rest = np.split(variances, [fit.n_shared])
            halves.append(_fisher(shared.sum(), rest.sum(), size))
        shifts.append((halves[0] - halves[1]) / 2)
    error = ShareError(float(np.sqrt(np.mean(np.square(shifts)))), min(_HALVINGS, count - 1), size)
    return Estimate(effects, between, own, noise, error)
