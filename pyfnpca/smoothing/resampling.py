"""Turning functions that can only be evaluated into `Curves`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.interpolate import make_lsq_spline

from ..values.arrays import Array
from ..values.bases import BSplineBasis
from ..values.basis import Basis, gauss_legendre
from ..values.curves import Curves
from ..values.limits import MAX_BASIS_SIZE


def refine(breaks: Array, n_pieces: int) -> Array:
    """Cut each span into equal pieces, keeping repeated breaks repeated."""
    edges = np.unique(breaks)
    inner = edges[:-1, None] + np.diff(edges)[:, None] * np.arange(1, n_pieces) / n_pieces
    return np.sort(np.concatenate([breaks, inner.ravel()]))


def resample(
    evaluate: Callable[[Array], Array], bases: list[Basis], tolerance: Any, variables: Any = None
) -> Curves:
    """Splines that match `evaluate(t)`, n x len(t) (x p), to `tolerance` for each variable.

    The functions are smooth combinations of `bases`, so they are only as smooth as those at their
    knots. The spans are halved until the match is close enough or the basis is at its limit.
    """
    domain = bases[0].domain
    splines = [basis for basis in bases if isinstance(basis, BSplineBasis)]
    order = max([4, *(basis.order for basis in splines)])
    repeats = dict.fromkeys(np.concatenate([basis.panels()[0][1:-1] for basis in bases]), 1)
    for basis in splines:
        for knot, count in zip(*np.unique(basis.breaks[1:-1], return_counts=True), strict=True):
            repeats[knot] = max(repeats[knot], count + order - basis.order)
    breaks = np.sort([*domain, *(knot for knot, count in repeats.items() for _ in range(count))])
    while True:
        fine = BSplineBasis(domain, order=order, breaks=breaks)
        t = gauss_legendre(np.unique(breaks), order + 1)[0]
        values = evaluate(t)
        spline = make_lsq_spline(t, values.swapaxes(0, 1), fine.knots, order - 1, method="norm-eq")
        error = np.abs(spline(t) - values.swapaxes(0, 1)).max(axis=(0, 1))
        breaks = refine(breaks, 2)
        # Errors between the nodes can be a few times those at them.
        if (4 * error <= tolerance).all() or len(breaks) + order > MAX_BASIS_SIZE:
            return Curves(fine, spline.c.swapaxes(0, 1), None, variables)
