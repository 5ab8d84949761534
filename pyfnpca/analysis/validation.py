"""What a paper needs of a regression on a curve: a test that it matters, and held-out errors."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ..core.arrays import Array, Indices, totals
from ..core.records import Recordable
from ..inference.testing import judge
from ..inference.units import Units, split
from .coefficient import CoefficientPosterior, RegressionDesign, solve

_N_FOLDS = 10
_N_FLIPS = 1_999
_MAX_FLIPPED = 1_000  # more units are flipped in so many sets
_COUNTS = np.array([1, 2, 4, 8, 16])  # of leading components that are tested together


@dataclass(frozen=True)
class Validation(Recordable):
    kind = "regression_validation"
    p_value: float
    r_squared: float
    misses: Array  # the sizes of the held-out errors, in rising order
    noise_variance: float
    n_units: int

    def reach(self, variances: Array, level: float) -> Array:
        """How far new outcomes may lie from predictions that have these variances."""
        rank, tail = min(level * (1 + 1 / self.n_units), 1), (1 + level) / 2
        usual = np.quantile(self.misses, rank) * special.stdtrit(self.n_units - 1, tail)
        ratios = (self.noise_variance + variances) / (np.mean(self.misses**2) + 1e-300)
        return usual / special.ndtri(tail) * np.sqrt(np.maximum(ratios, 1))


def leading_axes(curves: Array) -> Array:
    """The principal axes of n x m centred curves, as columns, down to rounding."""
    variances, axes = np.linalg.eigh(curves.T @ curves)
    return axes[:, variances >= 1e-12 * variances[-1]][:, ::-1]


def held_out_coefs(posterior: CoefficientPosterior, clusters: Indices) -> Array:
    """For each curve, the coefficients of a whole new fit without its fold."""
    folds = split(clusters, _N_FOLDS)
    parts = (posterior.problem.take(folds != fold) for fold in range(folds.max() + 1))
    return np.array([solve(part, posterior.mean).mean for part in parts])[folds]


def curve_p_value(problem: RegressionDesign, null: CoefficientPosterior, units: Units) -> float:
    """The score test of the leading components, against flips of each unit's sign.

    `null` is the fit without the curves. Flips (Hemerik, Goeman and Finos 2020) stay right if the
    outcomes' variances differ.
    """
    slopes = np.ones(len(problem.y))
    if problem.is_binary:
        slopes = (problem.y - null.residuals) * (1 - problem.y + null.residuals)
    weighted = problem.known.T * slopes
    on_known = np.linalg.lstsq(weighted @ problem.known, weighted @ problem.curves)[0]
    left = problem.curves - problem.known @ on_known
    scores = left @ leading_axes(left)[:, : _COUNTS[-1]]
    terms = totals(scores * null.residuals[:, None], units.codes)
    free = (1 - np.bincount(units.codes, null.leverages[0])).clip(0.01)
    errors = terms / np.sqrt(free)[:, None] * [units.inflation(each) for each in scores.T]
    errors = totals(errors, np.arange(len(errors)) % _MAX_FLIPPED)
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (_N_FLIPS, len(errors)))
    sums = np.vstack([terms.sum(axis=0), signs @ errors])
    squares = np.cumsum(sums**2 / (np.sum(errors**2, axis=0) + 1e-300), axis=1)
    reference = squares[:, np.unique(np.minimum(_COUNTS, scores.shape[1])) - 1]
    return float(judge(reference[0], reference, 0.95).p_values.min())
