"""The default splines: as many as it takes for what they leave out to be white noise."""

import numpy as np
import pandas as pd
from scipy import fft, linalg

from ..basis.basis import Basis, gram, weighted_products
from ..basis.families import BSplineBasis
from ..basis.operators import Operator
from ..core.arrays import Array
from ..core.limits import MAX_STACKED_SIZE
from ..core.times import Domain
from ..data.observations import Observations
from ..data.pieces import spread_rows
from ..data.points import Points, stretches
from .margins import IRREGULAR_SLACK, covered_range

MAX_DEFAULT_BASIS_SIZE = 1_000
_MAX_OWN_TIMES_SIZE = 300  # since each curve then has equations of its own
_FEWEST = 32
# So many splines may leave out this share of the variance. Fewer are cheaper, and may leave less.
_TOLERANCE = 256, 1e-3
_STANDARD_ERRORS = 5  # by which the energy beyond the splines must exceed that of white noise
_SAMPLE_VALUES = 250_000
_POINTS_A_STRETCH = 25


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


def default_basis(
    data: Observations, penalty: Operator | int | None = None, most: int = MAX_DEFAULT_BASIS_SIZE
) -> BSplineBasis:
    """On the `covered_range` of the domain."""
    data = data.sorted()
    t = data.t if data.is_complete else np.unique(data.points().t)
    domain = covered_range(t, data.domain, 0 if data.is_complete else IRREGULAR_SLACK)
    most = min(most, _MAX_OWN_TIMES_SIZE) if data.is_ragged else most
    most = max(min(most, MAX_STACKED_SIZE // 4 // data.n_variables), 5)
    size = _resolution(data, t) if len(t) > _FEWEST else len(t)
    size *= (
        1 if penalty is None else 2
    )  # such as for a derivative, which magnifies what is left out
    # Just short of one spline a time, the knots would fall badly among the times.
    size = len(t) if 2 * size > len(t) else size
    size = size if size <= most else min(most, len(t) * 3 // 4)
    return spline_basis(t, domain, size, penalty)


def is_even_grid(t: Array, basis: Basis) -> bool:
    """Whether a mean over these times can stand for an integral, for all functions of the basis."""
    if len(t) < max(basis.n_basis, 2) or np.diff(t).max() >= 2 * np.diff(t).min():
        return False
    sums = weighted_products(basis, basis, t, np.full(len(t), np.ptp(basis.domain) / len(t)))
    return not linalg.lapack.dpotrf(sums - gram(basis, basis) / 4)[1]


def _resolution(data: Observations, t: Array) -> int:
    """For the curves one by one, and for their mean and deviation, which show finer detail."""
    if data.size > _SAMPLE_VALUES:
        data = data[spread_rows(len(data), len(data) * _SAMPLE_VALUES / data.size)]
    if data.is_complete:
        values, white = np.atleast_3d(data.values), np.ones(len(t))
    else:
        points = data.points()
        counts = np.bincount(points.curve, minlength=len(data))
        typical = int(np.median(counts[points.curve]))
        if typical <= _FEWEST:
            return _sparse_resolution(points)
        if len(t) > 2 * typical:
            t = np.quantile(t, np.linspace(0, 1, 2 * typical))
        fullest = data[counts >= typical]
        points = fullest.points()
        # Joining the points colours their noise, as it does this white noise.
        noise = np.random.default_rng(0).normal(size=(len(points.t), 1))
        joined = points._replace(values=np.hstack([points.values, noise])).joined(len(fullest), t)
        values, white = joined[..., :-1], np.mean(fft.dct(joined[..., -1], norm="ortho") ** 2, 0)
    mean, deviation = values.mean(axis=0), values.std(axis=0)
    curves, pooled = _cosines(values - mean), _cosines(np.array([mean, deviation]))[:, None]
    variance, count = np.sum(deviation**2, axis=0), len(values)
    # One curve has only its own highest frequencies to tell its noise by.
    noise = pooled[0] if count == 1 else curves.mean(axis=0, keepdims=True) / (count - 1)
    pairs = (curves, curves), (pooled[0], noise), (pooled[1], pooled[1])
    return max(_size(energies, floor, white, variance) for energies, floor in pairs)


def _sparse_resolution(points: Points) -> int:
    """Room for what so many points may show, or for the mean and deviation along time."""
    fewest = int(np.clip(1.5 * np.sqrt(len(points.t)), 8, 2 * _FEWEST))
    groups = stretches(points.t, min(len(points.t) // _POINTS_A_STRETCH, 4 * _FEWEST))
    if groups.max() < 2 * _FEWEST:
        return fewest
    table = pd.DataFrame(points.values).groupby(groups)
    rows = np.nan_to_num([table.mean(), table.std()])
    white, variance = np.ones(rows.shape[1]), np.sum(rows[1] ** 2, axis=0)
    return max(fewest, *(_size(x, x, white, variance) for x in _cosines(rows)[:, None]))


def _cosines(values: Array) -> Array:
    """The energy of n x T x p values at each frequency."""
    # A smooth fit goes first, since cosines take any slope at an end for detail.
    count = values.shape[1]
    splines = np.linalg.qr(BSplineBasis((0, 1), _FEWEST // 2)(np.linspace(0, 1, count)))[0]
    rows = values.transpose(2, 0, 1) - values.mean(axis=(0, 1))[:, None, None]
    return fft.dct(rows - rows @ splines @ splines.T, norm="ortho").transpose(1, 2, 0) ** 2


def _size(energies: Array, noise: Array, white: Array, variance: Array) -> int:
    """The top quarter of `noise` gives the level of white noise, whose energies go as `white`."""
    size, count, top = _FEWEST, len(white), len(white) * 3 // 4
    energy, floors = energies.mean(axis=0), noise[:, top:].sum(axis=1) / white[top:].sum()
    floor, error = floors.mean(axis=0), np.linalg.norm(floors, axis=0) / len(floors)
    while size < count // 2:
        beyond = slice(2 * size // 3, None)  # splines follow cosines up to 2/3 of their number
        excess = np.cumsum(energy[beyond] - floor * white[beyond, None], axis=0)
        terms = np.cumsum(white[beyond])[:, None]
        chance = _STANDARD_ERRORS * error * np.sqrt(2 * (terms + 4 * terms**2 / count))
        if (excess <= chance + _TOLERANCE[1] * (size / _TOLERANCE[0]) ** 2 * variance).all():
            return size
        size *= 2
    return count
