"""Warps as `Curves`: each gives a curve's own time as a function of the template's."""

from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np

from ..basis.basis import Basis, gauss_legendre
from ..basis.families import BSplineBasis, FourierBasis
from ..core.arrays import Array
from ..core.limits import MAX_BASIS_SIZE
from ..core.times import Domain
from ..data.curves import Curves
from .clocks import greville
from .series import interpolate, invert

# A warp's values at these times are its coefficients, so increasing values give an increasing
# spline (Schoenberg's approximation). With this many, that is off by about 1e-4 of the range.
WARP_TIMES = greville(BSplineBasis((0, 1), 128))
_TABLE = np.linspace(0, 1, 1025)
_BATCH_VALUES = 2**19
# A warp that scores describe keeps at least this slope, however extreme they are.
_LEAST_SLOPE = 0.02


def batches(n_curves: int, width: int) -> Iterator[slice]:
    step = 1 + _BATCH_VALUES // width
    return (slice(start, start + step) for start in range(0, n_curves, step))


def as_warps(rows: Array, domain: Domain) -> Curves:
    """From values at `WARP_TIMES`, on the unit interval."""
    return Curves(BSplineBasis(domain, len(WARP_TIMES)), domain[0] + np.ptp(domain) * rows)


def increasing(warps: Curves) -> Curves:
    """Warps with fixed ends, of which those that all but stand still or turn back are mended."""
    steps = np.diff(warps.coefs).clip(_LEAST_SLOPE * np.ptp(warps.domain) * np.diff(WARP_TIMES))
    rows = np.pad(np.cumsum(steps, axis=1), ((0, 0), (1, 0)))
    return as_warps(rows / rows[:, -1:], warps.domain)


def composition_basis(basis: Basis, periodic: bool) -> Basis:
    """One that holds curves in `basis` after a warp, which squeezes some of their features."""
    if periodic and isinstance(basis, FourierBasis):
        return basis
    size = int(np.clip(1.5 * basis.n_basis, 100, MAX_BASIS_SIZE - 1))
    if periodic:
        return FourierBasis(basis.domain, size)
    edges = basis.panels()[0]
    levels = np.linspace(0, len(edges) - 1, size - 20)
    breaks = np.interp(levels, np.arange(len(edges)), edges)
    return BSplineBasis(basis.domain, order=max(getattr(basis, "order", 6), 4), breaks=breaks)


@lru_cache(maxsize=4)
def _projection(basis: Basis) -> tuple[Array, Array]:
    """Times, and the matrix from values at them to the nearest coefficients."""
    if isinstance(basis, FourierBasis):
        t = np.linspace(*basis.domain, 2 * basis.n_basis, endpoint=False)
    else:
        edges = basis.panels()[0]
        t = np.r_[edges[0], gauss_legendre(edges, 3)[0], edges[-1]]
    design = basis(t)
    return t, np.linalg.solve(design.T @ design, design.T)


def projected(
    values: Callable[[slice, Array], Array], shape: tuple[int, ...], basis: Basis
) -> Curves:
    """n (x p) curves, of which `values(rows, t)` gives some as p x rows x len(t)."""
    t, matrix = _projection(basis)
    coefs = np.empty((shape[0], basis.n_basis, *shape[1:]))
    for rows in batches(shape[0], 2 * max(len(t), len(_TABLE)) * coefs[0, 0].size):
        coefs[rows] = np.moveaxis(values(rows, t) @ matrix.T, 0, 2).reshape(coefs[rows].shape)
    return Curves(basis, coefs)


def composed(
    curves: Curves, warps: Curves, basis: Basis, periodic: bool, undo: bool = False
) -> Curves:
    """Each curve at its warp's times, or with `undo` at those of the warp's inverse."""
    start, width = curves.domain[0], np.ptp(curves.domain)
    table = curves.basis(np.linspace(*curves.domain, max(2049, 4 * curves.basis.n_basis)))

    def values(rows: slice, t: Array) -> Array:
        s = (t - start) / width
        if periodic:
            times = (s + (-1 if undo else 1) * (warps.coefs[rows, :1] - start) / width) % 1
        elif undo:
            times = invert((warps[rows](start + width * _TABLE) - start) / width, s)
        else:
            times = (warps[rows](t) - start) / width
        coefs = np.atleast_3d(curves.coefs[rows])
        return interpolate(np.moveaxis(coefs, 2, 0) @ table.T, times)

    shape = (len(curves), *curves.variable_shape)
    return projected(values, shape, basis).with_labels(curves.labels)


def centring(own_times: Callable[[Array], Array]) -> Array:
    """The times at which the mean of `own_times(s)` is `WARP_TIMES`."""
    s = WARP_TIMES
    for _ in range(3):  # each round's error is about the square of the last
        s = np.interp(WARP_TIMES, own_times(s).mean(axis=0), s)
    return s


def timing_share(curves: Curves, aligned: Curves, warps: Curves) -> float:
    """Kneip and Ramsay's (2008) share of the variance that is timing; a mean over variables.

    With x the curves and y the aligned ones, the variance splits into C Var(y) for amplitude and
    the rest for timing. C is the integral of E[h' y^2] over that of E[y^2], for warps h.
    """
    t, weights = aligned.basis.quadrature()
    sums = np.zeros((4, curves.n_variables))
    for rows in batches(len(curves), len(t) * curves.n_variables):
        x, y = (np.atleast_3d(each[rows](t)) for each in (curves, aligned))
        x_mean, y_mean = (np.atleast_3d(each.mean()(t)) for each in (curves, aligned))
        terms = (x - x_mean) ** 2, (y - y_mean) ** 2, y**2 * warps[rows](t, 1)[..., None], y**2
        sums += [weights @ term.sum(axis=0) for term in terms]
    total, amplitude, stretched, plain = sums[:, sums[0] > 1e-20 * sums[3]]
    shares = 1 - stretched / plain * amplitude / total
    return float(shares.clip(0).mean()) if len(shares) else 0.0
