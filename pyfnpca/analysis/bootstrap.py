"""Bootstrap intervals for the eigenvalues, the mean and the harmonics."""

from dataclasses import dataclass
from functools import reduce
from itertools import islice
from operator import add
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg, optimize, special

from ..basis.basis import Basis
from ..core.arrays import Array, share, totals, whole_number
from ..core.jobs import one_thread
from ..core.limits import MAX_RESAMPLES
from ..core.progress import track
from ..core.summary import Summarised, Summary, percent
from ..data.curves import Curves
from ..data.pieces import as_pieces
from ..estimator.base import CurveEstimator
from ..estimator.preparation import split_off, without_empty
from ..inference.intervals import Interval, bands, reach, reliability
from ..inference.units import Units
from ..linear.eigenproblem import Whitening, eigenpairs
from ..linear.fpca import FPCA
from ..linear.rotation import varimax_of
from ..model.moments import stack_variables, unstack_variables
from .refitting import ModeBootstrap, bootstrap_modes, resampled_units, widening

# A component may swap places with this many beyond the kept ones.
_SPARE_COMPONENTS = 2
# Of one subject's variance, this share may lie in components too small to have been found.
_UNSEEN_SHARE = 0.1
_PRINTED = 5  # components


@dataclass(frozen=True, repr=False)
class Bootstrap(Summarised):
    """The result of `bootstrap`. A simultaneous band holds one whole function, in all variables.

    A component that sparse data do not support at all has NaN for its bounds.

    Attributes:
        t: The times of the bands.
        level: The confidence level.
        n_resamples: The number of resamples.
        eigenvalues: K; after a rotation, the rotated components' variances.
        explained_variance_ratio: K.
        cumulative_variance_ratio: K: the share of the first 1, 2, ... components together.
        mean: Pointwise, len(t) (x p).
        mean_simultaneous: len(t) (x p).
        harmonics: Pointwise, K x len(t) (x p).
        harmonics_simultaneous: K x len(t) (x p).
    """

    t: Array
    level: float
    n_resamples: int
    eigenvalues: Interval
    explained_variance_ratio: Interval
    cumulative_variance_ratio: Interval
    mean: Interval
    mean_simultaneous: Interval
    harmonics: Interval
    harmonics_simultaneous: Interval

    def summary(self) -> Summary:
        """The intervals of the shares and the eigenvalues."""
        rows = np.transpose(self.explained_variance_ratio)
        shares = (
            f"Component {k} explains {percent(share)} ({percent(lower)} to {percent(upper)})."
            for k, (share, lower, upper) in enumerate(rows, 1)
        )
        title = f"Bootstrap of {self.n_resamples:,} resamples, with {100 * self.level:g}% intervals"
        return Summary.of(title, islice(shares, _PRINTED), {"Intervals": self.table()})

    def table(self) -> pd.DataFrame:
        """The intervals for numbers: quantity, component (from 1), estimate, lower and upper."""
        intervals = {
            "eigenvalue": self.eigenvalues,
            "explained_variance_ratio": self.explained_variance_ratio,
            "cumulative_variance_ratio": self.cumulative_variance_ratio,
        }
        rows = [
            (name, component, *numbers)
            for name, interval in intervals.items()
            for component, numbers in enumerate(zip(*interval, strict=True), start=1)
        ]
        return pd.DataFrame(rows, columns=["quantity", "component", *Interval._fields])


@one_thread()
def bootstrap(
    model: CurveEstimator,
    X: Any,
    n_resamples: int | None = None,
    level: float = 0.95,
    t: Any = None,
    random_state: Any = 0,
    *,
    n_jobs: int | None = None,
) -> Bootstrap | ModeBootstrap:
    """Resample the subjects, or else the curves, to see how far a fit could be from the truth.

    It takes five. Copies of a curve go together, and `serial` curves go in blocks.

    For `FPCA`, the bases, lambdas and variable weights stay as fitted, and each resample's
    components are matched to the model's, in order and sign. Any other model, or one with a link,
    is fitted anew to each resample, which gives a `ModeBootstrap`.

    Args:
        model: A fitted model.
        X: The curves that it was fitted to.
        n_resamples: Unless given, 1000 for `FPCA`, 200 with sparse data, and for other models
            the fewest that the level allows: 40 at 0.95.
        level: The confidence level.
        t: The times of the bands; the model's unless given.
        random_state: A seed or a numpy `Generator`.
        n_jobs: The number of processes for new fits, as in scikit-learn. It changes no result.

    Examples:
        >>> from pyfnpca import brownian_bridge
        >>> data = brownian_bridge(200, n_points=51)
        >>> result = bootstrap(FPCA(3).fit(data), data, 200)
        >>> bool(result.eigenvalues.lower[0] < 1 / np.pi**2 < result.eigenvalues.upper[0])
        True
    """
    if not isinstance(model, CurveEstimator):
        raise TypeError(f"bootstrap needs a fitted model, not a {type(model).__name__}.")
    level = share(level, "level")
    times = model.fitted.schema.times(t)
    rng = np.random.default_rng(random_state)
    fewest = int(np.ceil(2 / (1 - level) - 1e-9))
    if n_resamples is not None:
        whole_number(n_resamples, f"n_resamples for level={level}", fewest, MAX_RESAMPLES)
    if not isinstance(model, FPCA) or model.fitted.family.has_link:
        count = whole_number(n_resamples or fewest, "n_resamples", 1, MAX_RESAMPLES)
        return bootstrap_modes(model, X, count, level, times, rng, n_jobs)
    representation, center = model.components.representation, model.components.center
    if n_resamples is None:
        n_resamples = 200 if representation.resampling_cost(model.n_curves_) else 1000
        whole_number(n_resamples, f"n_resamples for level={level}", fewest)

    settings, count = model.fitted.settings, model.n_components_
    own_basis = model.harmonics_.basis if model.support_ == model.harmonics_.domain else None
    whiten, back, basis, _ = Whitening.of(
        representation,
        own_basis,
        model.harmonic_lam_,
        settings["harmonic_penalty"],
        model.variable_weights_,
    )
    fitted = np.linalg.lstsq(back, stack_variables(model.harmonics_.coefs).T)[0]
    schema = model.fitted.schema
    pieces = without_empty(as_pieces(X, schema.checked)).converted(
        lambda piece: split_off(schema, piece)[0]
    )
    units = resampled_units(model, pieces)
    moments = model.components.moments or reduce(add, pieces.map(representation.moments))
    axes, draw = representation.resampler(pieces, moments, whiten)
    coefs = pieces.gather(representation.coefficients)[1]
    coefs = coefs - coefs.mean(axis=0)
    rank = model.components.n_supported
    fitted, back = axes.T @ fitted, back @ axes

    means, variances, traces, directions = [], [], [], []
    for _ in track(range(n_resamples), "Resampling", n_resamples):
        mean, covariance = draw(units.resample(rng))
        if not center:
            covariance = covariance + np.outer(level_of := axes.T @ (whiten @ mean), level_of)
        values, vectors = _matched_components(model, covariance, fitted, back)
        means.append(mean)
        variances.append(values)
        traces.append(np.trace(covariance))
        directions.append(vectors.T)

    def values_of(basis: Basis, rows: Array) -> Array:
        return Curves(basis, unstack_variables(rows, model.variable_shape_))(times)

    def banded(
        estimate: Array, basis: Basis, draws: Array, parts: Array, seen: Array, root: Array
    ) -> tuple[Interval, ...]:
        """`parts` are each curve's in the error. The last two are roots of the covariance that the
        points show of those, and of the one that whole curves would have."""
        seen, sizes = (np.sum(values_of(basis, x) ** 2, axis=0) / len(parts) for x in (seen, root))
        # Priors hold refits of sparse curves still, where the points say least.
        unseen = sizes * (1 / reliability(seen, sizes) - 1)
        errors = (values_of(basis, draws) - estimate) * widening(units)
        errors *= np.maximum(np.sqrt(sizes) / (errors.std(axis=0) + 1e-300), 1)
        errors += rng.normal(size=errors.shape) * np.sqrt(unseen)
        return bands(estimate, errors, level, values_of(basis, totals(parts, units.codes)))

    spreads, shapes = eigenpairs(moments.second())
    roots = np.linalg.qr(coefs, "r") / np.sqrt(len(coefs)), (shapes * np.sqrt(spreads.clip(0))).T
    mean_bands = banded(model.mean_(times)[0], model.basis_, np.array(means), coefs, *roots)
    to_axes = (axes.T @ whiten).T
    rows, left = coefs @ to_axes, to_axes @ (back - back @ fitted @ fitted.T).T
    scores, harmonic_bands = rows @ fitted, []
    for k, estimate in enumerate(model.harmonics_(times)):
        size, drawn = np.mean(variances, axis=0)[k] + 1e-300, np.array(directions)[:, k] @ back.T
        parts = scores[:, [k]] * (rows - np.outer(scores[:, k], fitted[:, k])) @ back.T
        seen, root = (each @ left / np.sqrt(size) for each in roots)
        seen *= np.sqrt(reliability(np.mean(scores[:, k] ** 2), size))
        harmonic_bands.append(banded(estimate, basis, drawn, parts, seen, root))

    own = _Squares(np.array(variances), scores**2, _least_error(scores, units))
    together = own._replace(draws=own.draws.cumsum(1), curves=own.curves.cumsum(1))
    whole = np.array(traces)[:, None], np.sum(rows**2, axis=1, keepdims=True)
    ratios = model.explained_variance_ratio_
    intervals = (
        _variances(model.eigenvalues_[:count] @ model.rotation_**2, own, units, level),
        _shares(ratios, own, *whole, units, level),
        _shares(ratios.cumsum(), together, *whole, units, level),
        *(Interval(*np.stack(bands, axis=1)) for bands in zip(*harmonic_bands, strict=True)),
    )
    for interval in intervals:
        interval.lower[rank:] = interval.upper[rank:] = np.nan
    fields: tuple[Any, ...] = (*intervals[:3], *mean_bands, *intervals[3:])
    return Bootstrap(times, level, n_resamples, *fields)


def _matched_components(
    model: FPCA, covariance: Array, fitted: Array, back: Array
) -> tuple[Array, Array]:
    """Variances and whitened harmonics (columns), in the order and signs nearest to `fitted`."""
    size, count = len(covariance), model.n_components_
    is_rotated = model.components.rotation is not None
    first = max(size - count - (0 if is_rotated else _SPARE_COMPONENTS), 0)
    values, vectors = linalg.eigh(covariance, subset_by_index=[first, size - 1])
    if is_rotated:
        turn = varimax_of(
            (back @ vectors).T, model.components.harmonics.basis, model.variable_weights_
        )
        values, vectors = values @ turn**2, vectors @ turn
    cosines = fitted.T @ vectors
    rows, matches = optimize.linear_sum_assignment(cosines**2, maximize=True)
    return values[matches], vectors[:, matches] * np.where(cosines[rows, matches] < 0, -1, 1)


def _deviations(draws: Array, squares: Array) -> Array:
    """Each curve's relative part in a variance. The less its points show, the more that counts."""
    return (_relative(squares) - 1) / reliability(squares.mean(axis=0), draws.mean(axis=0))


def _relative(columns: Array) -> Array:
    return columns / (columns.mean(axis=0) + 1e-300)


class _Squares(NamedTuple):
    """Sums of squares, in each resample and of each curve, and their least relative error."""

    draws: Array
    curves: Array
    least_error: Array


def _least_error(scores: Array, units: Units) -> Array:
    """Of the relative variance of normal scores that are as alike within their units."""
    partners = np.sum(np.bincount(units.codes) ** 2) / len(scores) - 1
    excess = np.sum(totals(scores, units.codes) ** 2, axis=0) / (np.sum(scores**2, axis=0) + 1e-300)
    return np.sqrt(2 * (1 + (excess - 1) ** 2 / (partners or np.inf)) / len(scores))


def _reach(
    draws: Array, parts: Array, least: Array, units: Units, level: float
) -> tuple[Array, Array]:
    """From each resample's and each curve's relative deviation.

    Completed curves vary less than refits do, and few curves may hide even a normal's kurtosis.
    """
    terms = totals(parts, units.codes) / len(parts)
    errors = np.linalg.norm(terms, axis=0) + 1e-300
    wanted = np.maximum(np.maximum(errors, draws.std(axis=0)), least)
    return reach(terms * wanted / errors * widening(units), level)


def _variances(estimate: Array, own: _Squares, units: Units, level: float) -> Interval:
    deviations = _relative(own.draws), _deviations(own.draws, own.curves)
    below, above = _reach(*deviations, own.least_error, units, level)
    unbiased = estimate**2 / own.draws.mean(axis=0).clip(1e-300)
    lower, upper = unbiased * np.maximum(1 - below, 0), unbiased * (1 + above)
    return Interval(estimate, np.minimum(lower, estimate), np.maximum(upper, estimate))


def _shares(
    estimate: Array, own: _Squares, traces: Array, norms: Array, units: Units, level: float
) -> Interval:
    """By way of their odds: some components' variance over that of all the others."""
    whole = 1 + _UNSEEN_SHARE / units.size
    rest = (whole * traces - own.draws).clip(1e-300), (whole * norms - own.curves).clip(1e-300)
    of_draws = _relative(own.draws) - _relative(rest[0])
    of_curves = _deviations(own.draws, own.curves) - _deviations(*rest)
    width = np.mean(_reach(of_draws, of_curves, own.least_error, units, level), axis=0)
    seen, drawn = (
        special.logit(each.clip(1e-12, 1) / whole)
        for each in (estimate, own.draws.mean(axis=0) / traces.mean())
    )
    lower, upper = whole * special.expit(2 * seen - drawn + [-width, width])
    return Interval(estimate, np.minimum(lower, estimate), upper.clip(estimate, 1))
