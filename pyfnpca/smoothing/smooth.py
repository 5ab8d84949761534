"""`smooth`: each curve from its own points, with one basis and one lambda for all."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize

from ..basis.basis import Basis
from ..basis.operators import Operator
from ..core.arrays import Array, finite_array, non_negative, whole_number
from ..core.errors import Term
from ..core.jobs import one_thread
from ..core.limits import MAX_DERIVATIVE, MAX_DESIGN_SIZE
from ..core.summary import Summarised, Summary
from ..data.curves import Curves, combine
from ..data.inputs import as_data
from ..data.observations import Observations
from .least_squares import (
    HatSpectrum,
    SingularSmoothingError,
    log_lambda_range,
    minimise_over_lambda,
    smoother_matrix,
)
from .margins import widened
from .resolution import default_basis

_POOLED_CURVES = 200


@dataclass(frozen=True, repr=False)
class Smoothed(Summarised):
    """The result of `smooth`, with the conventions of fda's `smooth.basis`.

    Attributes:
        curves: The smooth curves.
        lam: The weight of the roughness penalty.
        df: The trace of the hat matrix; its mean over curves if their times differ.
        gcv: Each curve's `m SSE / (m - df)^2` for its m points, n (x p). NaN where df is m.
        sse: The sum of squared residuals of all curves. Like `gcv`, it ignores weights.
    """

    curves: Curves
    lam: float
    df: float
    gcv: Array
    sse: float

    def summary(self) -> Summary:
        """How strongly the curves were smoothed."""
        size = self.curves.basis.n_basis
        return Summary.of(
            f"{len(self.curves):,} smooth curves in {size:,} basis functions",
            [f"With lam = {self.lam:.3g}, a curve has {self.df:.3g} degrees of freedom."],
        )


class _Group(NamedTuple):
    """Series that share their times. A series is one variable of one curve."""

    series: Any  # positions among the n * p series
    t: Array
    values: Array
    root_weights: Array

    def design(self, basis: Basis) -> Array:
        return self.root_weights[:, None] * basis(self.t)


def series_groups(data: Observations, weights: Any = None) -> list[_Group]:
    """Each variable of each curve, grouped with those measured at the same times."""
    root_weights = _root_weights(data, weights)
    p = data.n_variables
    if data.is_ragged:
        groups = []
        for row, (t, values) in enumerate(zip(data.t, data.values, strict=True)):
            for variable, y in enumerate(values.reshape(len(t), p).T):
                seen = ~np.isnan(y)
                ones = np.ones(seen.sum())
                groups.append(_Group([row * p + variable], t[seen], y[None, seen], ones))
        return groups
    series = np.atleast_3d(data.values).transpose(0, 2, 1).reshape(len(data) * p, -1)
    if data.is_complete:
        return [_Group(slice(None), data.t, series, root_weights)]
    rows_of: dict[bytes, list[int]] = {}
    for row, seen in enumerate(~np.isnan(series)):
        rows_of.setdefault(seen.tobytes(), []).append(row)
    patterns = [(np.frombuffer(key, bool), rows) for key, rows in rows_of.items()]
    return [
        _Group(rows, data.t[seen], series[rows][:, seen], root_weights[seen])
        for seen, rows in patterns
    ]


def _root_weights(data: Observations, weights: Any) -> Array:
    if weights is None:
        return np.ones(len(data.t))
    weights = finite_array(weights, "weights")
    if data.is_ragged or weights.shape != data.t.shape or (weights < 0).any():
        raise ValueError(
            "weights must hold one number of at least 0 for each time of a shared grid."
        )
    return np.sqrt(weights)


def _lambda_by_gcv(groups: list[_Group], spectra: list[HatSpectrum]) -> float:
    errors = [
        s.residual_sum(g.values * g.root_weights) for g, s in zip(groups, spectra, strict=True)
    ]
    n_points = sum(len(group.values) * np.count_nonzero(group.root_weights) for group in groups)

    def gcv(lam: float) -> float:
        df = sum(len(g.values) * s.df(lam) for g, s in zip(groups, spectra, strict=True))
        return sum(error(lam) for error in errors) / max(n_points - df, 1e-9) ** 2

    return minimise_over_lambda(gcv, spectra)


def _lambda_by_reml(groups: list[_Group], spectra: list[HatSpectrum]) -> float:
    """Wahba's generalised maximum likelihood. Unlike GCV's, its lambda suits every derivative."""
    parts = []
    for group, spectrum in zip(groups, spectra, strict=True):
        rows, is_rough = group.values * group.root_weights, spectrum.roughness > 0
        inside = rows @ spectrum.directions
        outside = np.sum((rows - inside @ spectrum.directions.T) ** 2)
        count = len(rows) * (np.count_nonzero(group.root_weights) - np.sum(~is_rough))
        energy = np.sum(inside**2, axis=0)[is_rough]
        parts.append((len(rows), count, outside, energy, spectrum.roughness[is_rough]))

    def cost(lam: float) -> float:
        squares = sum(out + e @ (lam * r / (1 + lam * r)) for _, _, out, e, r in parts)
        volume = sum(n * np.sum(np.log1p(1 / (lam * r))) for n, *_, r in parts)
        return float(sum(part[1] for part in parts) * np.log(squares + 1e-300) + volume)

    return minimise_over_lambda(cost, spectra)


def pooled_lambda(data: Observations, basis: Basis, penalty: Operator | int | None) -> float:
    """By Mallows' Cp on the mean and the first component of complete curves, which hold far less
    noise than any one curve does. The smaller eigenvalues give the noise."""
    rows, spectrum = [], HatSpectrum.of(basis(data.t), basis.penalty_root(penalty))
    for values in np.atleast_3d(data.values[:: 1 + len(data) // _POOLED_CURVES]).T:
        mean, count = values.mean(axis=1), values.shape[1]
        _, sizes, axes = np.linalg.svd(values.T - mean, full_matrices=False)
        if count == 1:
            return _lambda_by_gcv(series_groups(data), [spectrum])
        noise = np.quantile(sizes[: count - 1], 0.4, method="lower") / np.sqrt(max(values.shape))
        rows += list(
            np.array([np.sqrt(count) * mean, sizes[0] * axes[0]])
            / max(noise, 1e-9 * values.std(), 1e-100)
        )
    error = spectrum.residual_sum(np.array(rows))
    return minimise_over_lambda(
        lambda lam: error(lam) + 2 * len(rows) * spectrum.df(lam), [spectrum]
    )


def derivative_penalty(deriv: int, basis: Basis | None, penalty: Any) -> Operator | int | None:
    """The curvature of that derivative, unless the user chose a basis or a penalty."""
    return deriv + 2 if deriv and basis is None and penalty is None else penalty


def _lambda_by_df(groups: list[_Group], spectra: list[HatSpectrum], df: float) -> float:
    def mean_df(log_lam: float) -> float:
        each = [spectrum.df(np.exp(log_lam)) for spectrum in spectra]
        return float(np.average(each, weights=[len(group.values) for group in groups]))

    low, high = log_lambda_range(spectra) or (0.0, 0.0)
    most, fewest = mean_df(low), mean_df(high)
    if not fewest - 1e-3 <= df <= most + 1e-3:
        raise ValueError(
            f"df={df:g} is out of reach: this basis and penalty give {fewest:.0f} to {most:.0f}."
        )
    target = np.clip(df, fewest, most)
    return float(np.exp(optimize.brentq(lambda log_lam: mean_df(log_lam) - target, low, high)))


def check_design_size(data: Observations, basis: Basis) -> None:
    longest = max(map(len, data.t)) if data.is_ragged else len(data.t)
    whole_number(longest * basis.n_basis, "n_basis times the points a curve", 0, MAX_DESIGN_SIZE)


@one_thread()
def smooth(
    data: Any,
    basis: Basis | None = None,
    lam: float | str = "gcv",
    penalty: Operator | int | None = None,
    *,
    df: float | None = None,
    weights: Any = None,
    deriv: int = 0,
) -> Smoothed:
    """Minimise `sum(weights * residuals^2) + lam * integral((penalty x)^2)` for each curve.

    Args:
        data: `Observations`, a matrix or a wide DataFrame. Missing values are left out.
        basis: Cubic splines that resolve the data unless given.
        lam: A number; "gcv" or "reml" for the best single curves; or "auto" for the lighter
            smoothing that suits complete curves which will be pooled.
        penalty: The roughness operator; fda's default for the basis unless given.
        df: Choose lambda to give these degrees of freedom instead.
        weights: One weight for each time.
        deriv: The derivative that you will evaluate. The default basis, penalty and lambda then
            suit it, with "reml" in place of "gcv".

    Examples:
        >>> t = np.linspace(0, 1, 30)
        >>> round(smooth(Observations(np.sin(6 * t), t), df=6).df, 6)
        6.0
    """
    observations = as_data(data, domain=basis.domain if basis else None)
    if isinstance(observations, Curves):
        raise TypeError("These Curves are smooth already. Pass Observations or a matrix.")
    observations.require_curves(1)
    penalty = derivative_penalty(whole_number(deriv, "deriv", 0, MAX_DERIVATIVE), basis, penalty)
    basis = basis or default_basis(observations, penalty)
    check_design_size(observations, basis)
    groups = series_groups(observations, weights)
    if df is not None and lam != "gcv":
        raise ValueError("Give lam or df, not both.")
    if lam not in ("gcv", "reml", "auto"):
        lam = non_negative(lam, "lam", '"gcv", "reml", "auto" or ')
    root = basis.penalty_root(penalty) if lam else np.empty((0, basis.n_basis))

    def solve_each(solve: Any) -> list[Any]:
        results = []
        for group in groups:
            try:
                results.append(solve(group.design(basis)))
            except SingularSmoothingError as error:
                if len(groups) == 1:
                    raise
                curve = observations.labels.name(group.series[0] // observations.n_variables)
                raise SingularSmoothingError(
                    f"Curve {curve} cannot be smoothed alone. ",
                    error,
                    " ",
                    Term("FPCA"),
                    " takes such curves as they are, and borrows from the others.",
                ) from None
        return results

    if lam == "auto" and observations.is_complete:
        lam = pooled_lambda(observations, basis, penalty)
    elif isinstance(lam, str):
        spectra = solve_each(lambda design: HatSpectrum.of(design, root))
        criterion = _lambda_by_reml if deriv or lam == "reml" else _lambda_by_gcv
        lam = criterion(groups, spectra) if df is None else _lambda_by_df(groups, spectra, df)
    smoothers = solve_each(lambda design: smoother_matrix(design, root, lam))
    result = _apply(observations, basis, lam, groups, smoothers)
    if basis.domain == observations.domain:
        return result
    wide, matrix = widened(basis, observations.domain)
    coefs = combine(result.curves.coefs, matrix)
    return replace(result, curves=Curves(wide, coefs).with_labels(observations.labels))


def _apply(
    data: Observations, basis: Basis, lam: float, groups: list[_Group], smoothers: list[Array]
) -> Smoothed:
    n_series = len(data) * data.n_variables
    coefs = np.empty((n_series, basis.n_basis))
    sse, df, n_points = np.empty((3, n_series))
    for group, smoother in zip(groups, smoothers, strict=True):
        design, smoother = basis(group.t), smoother * group.root_weights
        coefs[group.series] = group.values @ smoother.T
        residuals = group.values - coefs[group.series] @ design.T
        sse[group.series] = np.einsum("it,it->i", residuals, residuals)
        df[group.series], n_points[group.series] = np.sum(design * smoother.T), len(group.t)
    gcv = n_points * sse / np.where(n_points - df > 1e-9, n_points - df, np.nan) ** 2
    by_curve = coefs.reshape(len(data), data.n_variables, -1).transpose(0, 2, 1)
    shape = (len(data), basis.n_basis, *data.variable_shape)
    curves = Curves(basis, by_curve.reshape(shape)).with_labels(data.labels)
    gcv = gcv.reshape(len(data), *data.variable_shape)
    return Smoothed(curves, lam, float(df.mean()), gcv, float(sse.sum()))
