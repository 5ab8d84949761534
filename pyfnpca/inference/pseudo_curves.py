"""Curves with gaps as complete ones whose regression has the right estimate and standard error.

A completed curve is drawn towards what its covariates predict. So the coefficients must be those
about which the completed curves balance, and each curve's deviation counts for more than it seems.
The balance's slope says how much more (Meng and Rubin 1991). Complete curves stay as they are.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from ..core.arrays import Array, Indices
from ..core.times import Domain
from ..data.curves import Curves
from ..data.inputs import Data
from ..data.observations import Observations
from ..representation.interface import Representation
from ..smoothing.margins import widened
from ..smoothing.resolution import spline_basis

_MAX_SPLINES = 40
_LEAST_SLOPE = 1e-4  # where no curve has points
_EDGE_POINTS = 3  # a group has at least so many points beyond each end of the range compared


def shared_range(data: Data, groups: Indices) -> Domain:
    """Where every group has points."""
    if isinstance(data, Curves) or data.is_complete:
        return data.domain
    points = data.points()
    times = [np.sort(points.t[groups[points.curve] == g]) for g in range(groups.max() + 1)]
    start = max(t[:_EDGE_POINTS][-1] for t in times)
    end = min(t[-_EDGE_POINTS:][0] for t in times)
    if start >= end:
        raise ValueError("The groups were not measured over the same times, so cannot be compared.")
    return start, end


def pseudo_curves(
    representation: Representation, data: Data, design: Array, guess: Array | None = None
) -> Array:
    """Each curve's stacked coefficients. `guess` is what the design is thought to predict."""
    if isinstance(data, Curves) or representation.is_exact(data):
        return representation.coefficients(data)
    start = np.tile(representation.process.mean, (len(data), 1)) if guess is None else guess
    axes = np.linalg.qr(design)[0]
    splines, projection = _splines(representation, data, axes.shape[1])
    functions, to_functions = (
        linalg.block_diag(*[x] * data.n_variables) for x in (splines, projection)
    )
    deviations = representation.deviations(data, start, splines)
    found = deviations(0 * start)
    slopes = _slopes(lambda shift: deviations(shift) - found, axes, functions)
    balance = np.einsum("ajbm,mk->ajbk", slopes, to_functions).reshape(
        2 * [slopes[:, :, 0, 0].size]
    )
    inverse = np.linalg.inv(balance + _LEAST_SLOPE * np.eye(len(balance)))
    inverse = inverse.reshape(2 * slopes.shape[:2])
    # Newton's step to the balance.
    step = np.einsum("bk,bkaj->aj", axes.T @ found @ to_functions, inverse)
    moved = axes @ step @ functions
    fitted, found = start + moved, deviations(moved)
    # What the slopes lack of those of complete curves, for each curve's own part in that step.
    lost = np.einsum("ab,jm->ajbm", np.eye(axes.shape[1]), functions) - slopes
    own = np.einsum("nb,nk,bkaj->naj", axes, found @ to_functions, inverse, optimize=True)
    gained = np.einsum("naj,ajbm,nb->nm", own, lost, axes, optimize=True)
    # As in the jackknife, a curve counts for more by what the splines took from its residuals.
    leverages = np.vecdot(axes, axes)[:, None]
    taken = leverages * len(functions) * len(data) / data.n_values
    whole = (found + gained / leverages) / (1 - taken.clip(max=0.5))
    return fitted + whole - axes @ (axes.T @ (whole - found))


def _slopes(change: Callable[[Array], Array], axes: Array, functions: Array) -> Array:
    """How the regression of the deviations (last two axes) falls with each column's functions."""
    changes = (-change(function) for function in functions)
    return np.stack([[(axes.T * column) @ each for column in axes.T] for each in changes], axis=1)


def _splines(
    representation: Representation, data: Observations, n_columns: int
) -> tuple[Array, Array]:
    """Their coefficients as rows, and the projection on them."""
    basis, t = representation.basis, data.points().t
    # The cube root of the points lets the bias fall faster than the standard error.
    size = round(2 * np.cbrt(len(t) / n_columns))
    times = np.unique(np.quantile(t, np.linspace(0, 1, 500), method="nearest"))
    size = min(max(size, 4), representation.supported_basis.n_basis, _MAX_SPLINES)
    splines, coefs = widened(spline_basis(times, (times[0], times[-1]), size), data.domain)
    coefs, values = Curves(splines, coefs.T).project(basis).coefs, basis(times)
    return coefs, np.linalg.lstsq(values @ coefs.T, values)[0].T
