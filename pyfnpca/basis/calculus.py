"""The bases that hold derivatives and sums of curves exactly."""

import numpy as np

from ..core.arrays import Array
from .basis import Basis
from .families import BSplineBasis, ExponentialBasis, FourierBasis, MonomialBasis, PowerBasis


def differentiated(basis: Basis, order: int) -> tuple[Basis, Array]:
    """A basis for the derivatives, and the matrix that takes coefficients to theirs."""
    if order == 0:
        return basis, np.eye(basis.n_basis)
    if isinstance(basis, ExponentialBasis):
        return basis, np.diag(np.delete(basis.rates, basis.drop) ** order)
    if isinstance(basis, FourierBasis):
        whole = FourierBasis(basis.domain, basis.n_basis + len(basis.drop), basis.period)
        sines = np.arange(1, whole.n_basis, 2)
        step = np.zeros((whole.n_basis, whole.n_basis))
        step[sines + 1, sines] = np.pi * (sines + 1) / basis.period
        return whole, np.delete(np.linalg.matrix_power(step - step.T, order), basis.drop, axis=1)
    if isinstance(basis, PowerBasis):
        exponents = np.delete(basis.exponents, basis.drop)
        factors = np.prod(exponents - np.arange(order)[:, None], axis=0)
        if not factors.any():
            return MonomialBasis(basis.domain, 1), np.zeros((1, basis.n_basis))
        lowered = exponents[factors != 0] - order
        if isinstance(basis, MonomialBasis):
            return MonomialBasis(basis.domain, exponents=lowered), np.diag(factors)[factors != 0]
        return PowerBasis(basis.domain, lowered), np.diag(factors)[factors != 0]
    target = basis
    if isinstance(basis, BSplineBasis):
        if order >= basis.order:
            raise ValueError(
                f"Derivative {order} needs splines of order {order + 1} or more, not "
                f"{basis.order}. Smooth the curves in a basis of higher order."
            )
        target = _splines(basis.order - order, [basis], lost=order)
    nodes, weights = basis.quadrature()
    return target, np.linalg.solve(target.gram(), (target(nodes).T * weights) @ basis(nodes, order))


def _splines(order: int, bases: list[BSplineBasis], lost: int = 0) -> BSplineBasis:
    """Of this order, and at each knot as rough as any of the bases after `lost` derivatives."""
    counts: dict[float, int] = {}
    for basis in bases:
        for knot, count in zip(*np.unique(basis.breaks[1:-1], return_counts=True), strict=True):
            counts[knot] = max(counts.get(knot, 0), min(count + order + lost - basis.order, order))
    start, end = bases[0].domain
    inner = np.sort(np.repeat(list(counts), np.array(list(counts.values()), int)))
    # Knots that differ only by rounding would make a function with no support.
    for place in np.flatnonzero(np.diff(inner) < 1e-12 * (end - start)):
        inner[place + 1] = inner[place]
    inner = inner[np.arange(len(inner)) - np.searchsorted(inner, inner) < order]
    return BSplineBasis((start, end), order=order, breaks=[start, *inner, end])


def common_basis(first: Basis, second: Basis) -> Basis:
    """A basis that holds the functions of both."""
    for basis, other in ((first, second), (second, first)):
        if basis == other or _holds(basis, other):
            return basis
    if isinstance(first, BSplineBasis) and isinstance(second, BSplineBasis):
        return _splines(max(first.order, second.order), [first, second])
    raise ValueError(
        f"Neither {first!r} nor {second!r} holds the other's functions. Bring the curves into "
        "one basis with `project`."
    )


def _holds(basis: Basis, other: Basis) -> bool:
    nodes, _ = basis.quadrature(other)
    ours, theirs = basis(nodes), other(nodes)
    misfit = theirs - ours @ np.linalg.lstsq(ours, theirs)[0]
    return bool((np.abs(misfit) <= 1e-10 * np.abs(theirs).max(axis=0)).all())
