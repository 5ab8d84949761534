"""Choosing a basis and lambda for curves that will be pooled.

The mean and the leading components average over all curves, so they are far less noisy than any
one curve and bear far less smoothing. Both choices minimise Mallows' Cp for those pooled curves.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import linalg
from scipy.interpolate import BSpline

from ..basis.basis import Basis
from ..basis.families import BSplineBasis
from ..basis.operators import Operator
from ..core.arrays import Array
from ..core.limits import MAX_STACKED_SIZE
from ..core.times import Domain
from .least_squares import Spectrum, minimise_over_lambda
from .margins import covered_range
from .noise import (
    MIN_NOISE_TIMES,
    apply_contrasts,
    contrasts,
    curve_weights,
    marchenko_pastur_variance,
    principal_axes,
    signal_axes,
)

MAX_DEFAULT_BASIS_SIZE = 1_000
_MAX_SAMPLE_CURVES = 2_000
_AXES_CURVES = 500
_MAX_SAMPLE_VALUES = 4_000_000
# Exact data count as having this much noise, relative to their spread.
_MIN_NOISE = 1e-6
# A direction may have twice the root mean square between the times that it has at them.
_HARMLESS_INFLATION = 4


def _error_variance(energy: Array, n: int, n_times: int) -> Array:
    """The error in each value of components with this energy, in units of the noise.

    It is 1 for a strong component. One at the Marchenko-Pastur edge is all error, being picked
    from the noise for its size (Paul 2007), so it is no reason to smooth less.
    """
    excess = (energy - n - n_times).clip(2 * np.sqrt(n * n_times))
    spike = (excess + np.sqrt((excess**2 - 4 * n * n_times).clip(0))) / 2
    missed = n_times * (spike + n) / (spike * (spike + n_times))
    return np.maximum(energy * missed / n_times, 1)


def _pool_variable(values: Array, t: Array, least: float) -> tuple[Array, float]:
    n, n_times = values.shape
    mean = values.mean(axis=0)
    centred = values - mean
    spread = np.sqrt(np.mean(centred**2)) or np.std(mean) or 1.0
    centred /= spread
    if n_times >= MIN_NOISE_TIMES:
        centred *= curve_weights(apply_contrasts(centred, *contrasts(t)) ** 2)
    energy, components = principal_axes(centred)
    short, long = sorted([max(n - 1, 1), n_times])
    # Signal can only raise either estimate, so the lower one is the better.
    variance = float(np.mean(apply_contrasts(values[:: 1 + n // 200] / spread, *contrasts(t)) ** 2))
    if n > 1:
        variance = min(variance, marchenko_pastur_variance(energy, (short, long)))
    if n_times <= 8 and n > 4 * n_times:  # even the median eigenvalue may be signal
        variance = min(variance, energy[0] / (np.sqrt(long) - np.sqrt(short)) ** 2)
    variance = max(variance, least / spread**2, _MIN_NOISE**2)
    signal = energy > variance * (np.sqrt(short) + np.sqrt(long)) ** 2
    if n_times >= MIN_NOISE_TIMES and n > 3 and variance > _MIN_NOISE**2:
        # Where the noise varies along the curve, its own components pass that edge.
        some = centred[:: 1 + n // _AXES_CURVES]
        scales, axes = signal_axes(some, t)
        if np.ptp(scales) and len(axes) < min(some.shape) // 4:
            signal[: len(signal) - len(axes)] = False
    signal[-1] = n > 1
    errors = _error_variance(energy[signal] / variance, max(n - 1, 1), n_times)
    level = np.sqrt(n) * (mean - mean.mean()) / spread
    rows = np.vstack([level, components[signal] / np.sqrt(errors)[:, None]])
    return rows / np.sqrt(variance), float(variance * spread**2)


@dataclass(frozen=True)
class PooledCurves:
    """The mean and the components that stand above the noise, in units of their own noise."""

    t: Array
    rows: Array
    noise_variance: Array  # of one measurement of each variable

    @classmethod
    def of(cls, values: Array, t: Array, least_noise: Any = 0) -> Self:
        """From complete n x T (x p) values at increasing times, of which it reads a sample."""
        limit = min(_MAX_SAMPLE_CURVES, max(_MAX_SAMPLE_VALUES // len(t), 50))
        rows = np.linspace(0, len(values) - 1, min(limit, len(values))).round().astype(int)
        sample = np.atleast_3d(np.asarray(values[rows], dtype=float))
        pairs = zip(sample.transpose(2, 0, 1), least_noise + np.zeros(sample.shape[2]), strict=True)
        pooled, variances = zip(*(_pool_variable(y, t, least) for y, least in pairs), strict=True)
        return cls(t, np.vstack(pooled), np.array(variances))

    def risk(self, squared_error: float, df: float) -> float:
        return squared_error + 2 * len(self.rows) * df


def spline_basis(
    t: Array, domain: Domain, size: int, penalty: Operator | int | None = None
) -> BSplineBasis:
    """About `size` splines on quantiles of the distinct increasing times `t`.

    They are cubic, unless the penalty needs more derivatives or there are under four times.
    """
    if size >= len(t):
        interior = t[2:-2]  # the not-a-knot interpolant, which is stable at the ends
    else:
        interior = np.quantile(t, np.linspace(0, 1, max(size - 2, 2))[1:-1])
    breaks = [domain[0], *interior, domain[1]]
    order = max(min(4, len(t)), 0 if penalty is None else Operator(penalty).order + 1)
    return BSplineBasis(domain, order=order, breaks=breaks)


def _spline_error(pooled: PooledCurves, size: int) -> float:
    basis = spline_basis(pooled.t, (pooled.t[0], pooled.t[-1]), size)
    design = BSpline.design_matrix(pooled.t, basis.knots, 3)
    # Each time has four splines, so entry (i, j) of the normal matrix lies in band 3 + i - j.
    values, columns = design.data.reshape(-1, 4), design.indices.reshape(-1, 4)
    places = (3 + columns[:, :, None] - columns[:, None]) * basis.n_basis + columns[:, None]
    products = values[:, :, None] * values[:, None]
    bands = np.bincount(places.ravel(), products.ravel(), 7 * basis.n_basis).reshape(7, -1)
    # LU, not Cholesky: times in tight clusters leave the equations barely positive definite.
    coefs = linalg.solve_banded((3, 3), bands, design.T @ pooled.rows.T)
    return float(np.sum((design @ coefs - pooled.rows.T) ** 2))


def choose_basis(
    pooled: PooledCurves, domain: Domain, penalty: Operator | int | None = None
) -> BSplineBasis:
    """Splines one step finer than the best unpenalised size, which leaves the rest to lambda.

    They span the `covered_range` of the domain.
    """
    n_times = len(pooled.t)
    limit = min(MAX_DEFAULT_BASIS_SIZE, MAX_STACKED_SIZE // 4 // len(pooled.noise_variance))
    largest = min(n_times // 2, max(limit - 2, 5))
    sizes = [size for size in (round(5 * 1.4**step) for step in range(20)) if size < largest]
    sizes += [largest] if largest >= 5 else []
    risks: list[float] = []
    for size in sizes:
        if risks and pooled.risk(0, size) > min(risks):
            break
        risks.append(pooled.risk(_spline_error(pooled, size), size))
    if n_times <= max(limit, 9):
        sizes.append(n_times)
        risks.append(pooled.risk(0, n_times) if len(risks) == len(sizes) - 1 else np.inf)
    size = sizes[min(int(np.argmin(risks)) + 1, len(sizes) - 1)]
    return spline_basis(pooled.t, covered_range(pooled.t, domain), size, penalty)


def choose_lambda(pooled: PooledCurves, basis: Basis, penalty: Operator | int | None) -> float:
    spectrum = Spectrum.of(basis(pooled.t), basis.penalty_root(penalty))
    squared_error = spectrum.residual_sum(pooled.rows)
    # Cp sees only the observed times. Noise that is amplified between them is an error too.
    mean_squares = np.sum(spectrum.functions * (basis.gram() @ spectrum.functions), axis=0)
    inflation = (len(pooled.t) * mean_squares / np.ptp(basis.domain) - _HARMLESS_INFLATION).clip(0)

    def risk(lam: float) -> float:
        between = len(pooled.rows) * inflation @ (1 + lam * spectrum.roughness) ** -2
        return pooled.risk(squared_error(lam), spectrum.df(lam)) + between

    return minimise_over_lambda(risk, [spectrum])
