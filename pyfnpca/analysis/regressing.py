"""From curves, covariates and outcomes to the record of a regression."""

from dataclasses import dataclass, replace

import numpy as np

from ..basis.basis import gram
from ..core.arrays import Array, Indices
from ..core.errors import InputError, Term
from ..core.records import Recordable
from ..data.curves import Curves
from ..data.inputs import Data
from ..data.schema import observed
from ..inference.units import Units, clusters, originals
from ..linear.fpca import FPCA
from ..model.moments import Moments, stack_variables, unstack_variables
from .coefficient import CoefficientPosterior, RegressionDesign, solve
from .validation import Validation, curve_p_value, held_out_coefs, leading_axes

_MAX_FUNCTIONS = 150  # of each variable, in the coefficient
_MAX_COMPONENTS = 40  # whose held-out errors are kept
_MIN_UNITS = 3
_MOST_EXPLAINED = 0.75
# Few points cannot tell roughness from noise, so the unseen variance is known to about this factor.
_UNSEEN_SPREAD = 2.0
_LOGISTIC_NOISE = 4  # the least variance of one outcome's log odds


@dataclass(frozen=True)
class Coefficients(Recordable):
    """All are in the data's own units.

    Those that predict differ from the estimate where noise or gaps hide a part of the curves.
    """

    kind = "coefficients"
    known: Array  # the intercept and the covariates': rows of the estimate, then plausible values
    functions: Curves  # likewise
    known_predictors: Array
    predictors: Curves  # what multiplies a curve without its noise, and as measured
    n_components: int
    cv_errors: Array | None
    validation: Validation | None


def products(fpca: FPCA, data: Data, functions: Curves) -> Array:
    """n x 2 x functions x p: with the curves without their noise, and as measured."""
    representation = fpca.components.representation
    both = representation.curves(data), data
    return np.stack([representation.products(x, functions, fpca.support_) for x in both], axis=1)


def _waves(fpca: FPCA) -> Curves:
    """Orthonormal functions in the harmonics' basis, from the smoothest on; nearly cosines."""
    basis, (start, end) = fpca.harmonics_.basis, fpca.support_
    sizes, axes = np.linalg.eigh(gram(basis, basis, fpca.support_))
    white = (axes / np.sqrt(np.abs(sizes) + 1e-300))[:, sizes > 1e-10 * sizes[-1]]
    steps = np.diff(basis(np.linspace(start, end, 5 * basis.n_basis)) @ white, axis=0)
    coefs = (white @ np.linalg.eigh(steps.T @ steps)[1]).T[:_MAX_FUNCTIONS]
    return Curves(basis, coefs[..., None] * np.sqrt(fpca.variable_weights_))


def _standardised(columns: Array) -> tuple[Array, Array]:
    """With ones before them; and the matrix from those columns' coefficients to the given ones'."""
    centres, spreads = columns.mean(axis=0), columns.std(axis=0)
    # A constant gets no coefficient.
    spreads = np.where(spreads > 1e-12 * np.abs(centres), spreads, np.inf)
    to_units = np.diag(np.append(1, 1 / spreads))
    to_units[1:, 0] = -centres / spreads
    return np.column_stack([np.ones(len(columns)), (columns - centres) / spreads]), to_units


def _shares(residuals: Array, units: Indices) -> Array:
    """Each curve's share of an independent one, from how alike its unit's errors are."""
    sizes, squares = np.bincount(units), np.bincount(units, residuals**2)
    pairs = np.sum(np.bincount(units, residuals) ** 2) - squares.sum()
    correlation = np.clip(pairs / (squares @ (sizes - 1) or np.inf), 0, 1)
    return 1 / (1 + (sizes[units] - 1) * correlation)


def _visible(coefs: Array, curves: Array, noise: float) -> Array:
    """Without the shapes in which the curves vary too little to show even the whole coefficient.

    There the estimate would be the prior's guess. The band still allows for them.
    """
    halves = []
    for own, columns in zip(np.hsplit(coefs, 2), np.hsplit(curves, 2), strict=True):
        variances, axes = np.linalg.eigh(columns.T @ columns)
        effects = variances.clip(0) * np.sum(coefs[-1] ** 2)
        halves.append(own @ axes * (effects / (effects + noise + 1e-300)) @ axes.T)
    return np.hstack(halves)


def _unseen(fpca: FPCA, data: Data, waves: Curves) -> Array:
    """R, for which R'R is the covariance of the true curves' products about the model's."""
    representation = fpca.components.representation
    seen = Moments.of(stack_variables(representation.curves(data).coefs)).second()
    variances, axes = np.linalg.eigh(representation.moments(data).second() - seen)
    rows = unstack_variables((axes * np.sqrt(variances.clip(0))).T, data.variable_shape)
    root = products(fpca, Curves(representation.basis, rows), waves)
    root[:, 1] *= representation.is_partial(observed(data)).mean()
    return root.reshape(len(rows), -1)


def _estimate_and_draws(posterior: CoefficientPosterior, units: Units, seed: int = 0) -> Array:
    return np.vstack([posterior.mean, posterior.draws(units, seed)])


def _calibrated(
    rows: Array,
    problem: RegressionDesign,
    of_covariates: list[CoefficientPosterior],
    units: Units,
    unseen: Array,
) -> Array:
    """Coefficients for the true curves, by regression calibration (Carroll et al. 2006).

    A covariate that follows the curves would else be credited with the effect of their unseen part.
    """
    first, confounders = problem.known.shape[1], problem.confounders
    left, followed = problem.known[:, 1:] - problem.curves @ confounders, unseen @ confounders
    whole, explained = left.T @ left / len(left), followed.T @ followed
    scales = np.append(1, _UNSEEN_SPREAD ** np.random.default_rng(2).normal(size=len(rows) - 1))
    # At least a part of each covariate is taken to be its own.
    explained *= _MOST_EXPLAINED / np.linalg.eigvals(np.linalg.pinv(whole) @ explained).real.max(
        initial=_MOST_EXPLAINED
    )
    effects = rows[:, first:] @ unseen.T @ unseen * scales[:, None]
    shared = [
        np.sum(effects * _estimate_and_draws(x, units, 1)[:, 1:], axis=1) for x in of_covariates
    ]
    credited = np.transpose(shared) @ np.linalg.pinv(whole - explained)
    return rows + np.hstack([0 * rows[:, :1], -credited, credited @ confounders.T])


def regress(
    fpca: FPCA, data: Data, covariates: Array, y: Array, is_binary: bool, count: int | None
) -> Coefficients:
    """With a `count`, the estimate is by least squares on so many scores."""
    room = len(y) - covariates.shape[1] - 2
    room = min(room, fpca.n_components_) if count else room
    if room < (count or 1):
        raise InputError(
            f"These {len(y)} curves and {covariates.shape[1]} covariate(s) leave room for "
            f"{max(room, 0)} component(s), too few for ",
            Term("n_components", count or "auto"),
            ".",
        )
    waves, keys, (known, to_units) = _waves(fpca), originals(data), _standardised(covariates)
    columns = products(fpca, data, waves).reshape(len(y), -1)
    centre, spread = columns.mean(axis=0), np.sqrt(columns.var(axis=0).sum())
    frequencies = np.tile(np.arange(len(waves), dtype=float).repeat(waves.n_variables), 2)
    level, unit = (0, 1) if is_binary else (y.mean(), y.std())
    outcome, ones = (y - level) / unit, np.ones(len(y))
    curves = (columns - centre) / spread
    unseen = _unseen(fpca, data, waves) / spread
    least = np.sum(unseen**2, axis=0) / _UNSEEN_SPREAD
    plain = RegressionDesign(
        known[:, :1], curves, frequencies, outcome, False, ones, curves.T[:, :0], least
    )
    of_covariates = [solve(replace(plain, y=column)) for column in known.T[1:]]
    confounders = np.reshape([each.mean[1:] for each in of_covariates], (-1, len(frequencies))).T
    problem = replace(plain, known=known, is_binary=is_binary, confounders=confounders)

    def units_of(fit: CoefficientPosterior) -> Units:
        return Units.of(data.labels, keys, fit.residuals[:, None], known.shape[1])

    null = solve(problem.without_curves())
    if (units := units_of(null)).size < _MIN_UNITS:
        raise ValueError(
            f"A regression needs {_MIN_UNITS} subjects, or curves that are no copies, but there "
            f"are {units.size}. Add more."
        )
    p_value = curve_p_value(problem, null, units)
    # A first fit takes each unit's curves as copies, so that it cannot learn their errors by heart.
    posterior = solve(replace(problem, weights=_shares(ones, units.codes)))
    if units.size < len(y):
        units = units_of(posterior)
        posterior = solve(replace(problem, weights=_shares(posterior.residuals, units.codes)))
    rows = _estimate_and_draws(posterior, units)
    if of_covariates:
        rows = _calibrated(rows, problem, of_covariates, units, unseen)
    noise = np.sum(posterior.residuals**2) / max(len(y) - posterior.leverages.sum(), 1)
    rows = np.vstack([rows, posterior.mean])
    ends = np.s_[[0, -1], known.shape[1] :]
    rows[ends] = _visible(rows[ends], curves, _LOGISTIC_NOISE if is_binary else noise)
    rows *= unit
    of_known, of_waves = rows[:, : known.shape[1]] @ to_units, rows[:, known.shape[1] :] / spread
    of_known[:, 0] -= of_waves @ centre
    of_waves = of_waves.reshape(len(rows), 2, len(waves), -1)
    coefs = np.einsum("rhjv,jbv->rhbv", of_waves, waves.coefs, optimize=True)

    predictor = posterior
    if count:
        functions = np.atleast_3d(fpca.harmonics_.coefs[:count]) * fpca.variable_weights_
        scores = products(fpca, data, Curves(waves.basis, functions))[:, 1].sum(axis=2)
        both, to_units = _standardised(np.hstack([covariates, scores]))
        predictor = solve(replace(problem.without_curves(), known=both))
        of_known[[0, -1]], of_scores = np.split(unit * predictor.mean @ to_units, [known.shape[1]])
        coefs[[0, -1]] = np.multiply.outer([0, 1], np.tensordot(of_scores, functions, 1))
    of_known[:, 0] += level

    groups = clusters(data)
    held_out = held_out_coefs(predictor, groups if groups.max() + 1 >= _MIN_UNITS else units.codes)
    misses = outcome - problem.expected(np.sum(predictor.problem.design * held_out, axis=1))
    weights = predictor.problem.weights  # so that a subject counts as it does in the fit
    r_squared = 1 - np.average(misses**2, weights=weights) / np.cov(
        outcome, ddof=0, aweights=weights
    )
    validation = Validation(
        p_value, float(r_squared), np.sort(unit * np.abs(misses)), noise * unit**2, units.size
    )
    size, errors = (count, None) if count else _by_components(posterior, held_out, unit)
    estimates, predictors = (Curves(waves.basis, x) for x in (coefs[:-1].sum(axis=1), coefs[-1]))
    return Coefficients(
        of_known[:-1], estimates, of_known[-1], predictors, size, errors, validation
    )


def _by_components(
    posterior: CoefficientPosterior, held_out: Array, unit: float
) -> tuple[int, Array]:
    """How many components hold the fit, and its held-out deviance when cut to 1, 2, ... of them.

    The components after those add less to the fit than Akaike's price for one more.
    """
    problem, first = posterior.problem, posterior.problem.known.shape[1]
    axes = leading_axes(problem.curves)[:, :_MAX_COMPONENTS]
    scores = problem.curves @ axes
    linear = np.cumsum(scores * (held_out[:, first:] @ axes), axis=1)
    linear += np.sum(problem.known * held_out[:, :first], axis=1, keepdims=True)
    errors = (problem.y[:, None] - linear) ** 2
    if problem.is_binary:
        errors = 2 * (np.logaddexp(0, linear) - problem.y[:, None] * linear)
    noise = np.mean(posterior.residuals**2)
    added = np.sum((scores * (posterior.mean[first:] @ axes)) ** 2, axis=0)
    price = 2 / (noise + 1e-300) if problem.is_binary else 2 * noise
    return max(int(np.sum(np.cumsum(added[::-1]) > price)), 1), unit**2 * errors.mean(axis=0)
