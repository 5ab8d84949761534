"""Parts of a domain that lie beyond all the data.

A spline's extrapolation there would be mostly noise, large enough to take over the components. So a
default basis is fitted on the range of the data, and its curves level off outside.
"""

from functools import lru_cache

import numpy as np

from ..basis.basis import Basis
from ..basis.families import BSplineBasis
from ..core.arrays import Array, read_only
from ..core.times import Domain

# Irregular times can be very close by chance, so their steps do not say what a long margin is.
IRREGULAR_SLACK = 0.02


def covered_range(t: Array, domain: Domain, slack: float = 0.0) -> Domain:
    """The domain, less a margin that is longer than the nearest step of the increasing times.

    A margin under `slack`, as a share of the times' range, stays too.
    """
    near = slack * (t[-1] - t[0])
    start = t[0] if t[0] - domain[0] > 1.01 * max(t[1] - t[0], near) else domain[0]
    end = t[-1] if domain[1] - t[-1] > 1.01 * max(t[-1] - t[-2], near) else domain[1]
    return float(start), float(end)


@lru_cache(maxsize=2)
def widened(inner: Basis, domain: Domain) -> tuple[Basis, Array]:
    """Splines on the whole domain, and the matrix that takes `inner`'s coefficients to theirs."""
    if inner.domain == domain or not isinstance(inner, BSplineBasis):
        return inner, np.eye(inner.n_basis)
    order, breaks = inner.order, inner.breaks

    def margin(edge: float, end: float, span: float) -> list[float]:
        """Close knots, within which a curve bends level, and then the end of the domain."""
        step = np.sign(end - edge) * min(abs(end - edge), span / 4) / order
        return [*(edge + step * np.arange(1, order)), end] if end != edge else []

    before = margin(breaks[0], domain[0], breaks[1] - breaks[0])[::-1]
    after = margin(breaks[-1], domain[1], breaks[-1] - breaks[-2])
    basis = BSplineBasis(domain, order=order, breaks=[*before, *breaks, *after])
    nodes = inner.quadrature()[0]
    used = basis(nodes)[:, len(before) : len(before) + inner.n_basis]
    matrix = np.linalg.lstsq(used, inner(nodes))[0]
    return basis, read_only(np.pad(matrix, ((len(before), len(after)), (0, 0)), mode="edge"))
