"""Turning functions that can only be evaluated into `Curves`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.interpolate import make_lsq_spline

from ..basis.basis import Basis, gauss_legendre
from ..basis.families import BSplineBasis
from ..core.arrays import Array
from ..core.limits import MAX_BASIS_SIZE
from ..data.curves import Curves


def resample(evaluate: Callable[[Array], Array], bases: list[Basis], tolerance: Any) -> Curves:
    """Splines that match `evaluate(t)`, n x len(t) (x p), to `tolerance` for each variable.

    The functions are smooth combinations of `bases`, so they are only as smooth as those at their
    knots. Spans that miss are halved until none does or the basis is at its limit.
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
        edges = np.unique(breaks)
        fine = BSplineBasis(domain, order=order, breaks=breaks)
        t = gauss_legendre(edges, order + 1)[0]
        values = evaluate(t).swapaxes(0, 1)
        spline = make_lsq_spline(t, values, fine.knots, order - 1, method="norm-eq")
        # Errors between the nodes can be a few times those at them.
        excess = (
            (4 * np.abs(spline(t) - values) / tolerance).reshape(len(edges) - 1, -1).max(axis=1)
        )
        room = MAX_BASIS_SIZE - fine.n_basis
        # The last room goes to the worst spans.
        worst = np.argsort(-excess)[: min(np.sum(excess > 1), (room + 1) // 2)]
        if not len(worst) or room < MAX_BASIS_SIZE // 20:
            return Curves(fine, spline.c.swapaxes(0, 1))
        breaks = np.sort(np.concatenate([breaks, (edges[worst] + edges[worst + 1]) / 2]))
