"""The families of basis functions."""

from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline

from ..core.arrays import Array, finite_array, read_only, whole_number
from ..core.limits import MAX_BASIS_SIZE, MAX_SPLINE_ORDER
from ..core.times import as_domain, as_times, clip_to_domain
from .basis import SMOOTH_PANEL_NODES, Basis, gram
from .operators import Operator
from .penalty_matrix import PenaltyMatrix

_SPARSE_VALUES = 2**15  # a smaller matrix is quicker to multiply in full


class BSplineBasis(Basis):
    """B-splines, closed at the right end of the domain.

    Args:
        domain: (start, end).
        n_basis: The number of functions, on equally spaced knots.
        order: The degree plus one; 4 is cubic.
        breaks: The knots in order, both ends included. Interior ones may repeat.
        drop: Positions, from 0, of functions to leave out.

    Examples:
        >>> BSplineBasis((0, 1), breaks=[0, 0.3, 0.3, 1]).n_basis
        6
    """

    kind = "bspline"
    order: int
    breaks: Array

    def __init__(
        self,
        domain: Any,
        n_basis: int | None = None,
        order: int = 4,
        breaks: Any = None,
        *,
        drop: Sequence[int] = (),
    ) -> None:
        domain = as_domain(domain)
        order = whole_number(order, "order", 1, MAX_SPLINE_ORDER)
        if breaks is None:
            wanted = order if n_basis is None else n_basis
            size = whole_number(wanted, f"n_basis for order {order}", order, MAX_BASIS_SIZE)
            breaks = np.linspace(domain[0], domain[1], size - order + 2)
        breaks = _checked_breaks(breaks, domain, order)
        size = whole_number(len(breaks) + order - 2, "n_basis", 1, MAX_BASIS_SIZE)
        if n_basis not in (None, size):
            raise ValueError(
                f"{len(breaks)} breaks of order {order} give {size} functions, not "
                f"n_basis={n_basis}. Give only one of n_basis and breaks."
            )
        self._freeze(domain, size, drop, order=order, breaks=read_only(breaks))

    @property
    def knots(self) -> Array:
        """The breaks with each end repeated `order` times."""
        return np.pad(self.breaks, self.order - 1, mode="edge")

    def _evaluate(self, t: Array, deriv: int) -> Array:
        return self._banded(t, deriv).toarray()

    def _banded(self, t: Array, deriv: int) -> Any:
        size = self.n_basis + len(self.drop)
        if deriv >= self.order or not len(t):
            return sparse.csr_array((len(t), size))
        # Functions `order` apart never overlap, so `order` combs of them give every value.
        combs = np.eye(self.order)[np.arange(size) % self.order]
        comb_values = BSpline(self.knots, combs, self.order - 1)(t, nu=deriv)
        span = np.searchsorted(self.breaks[1:-1], t, side="right")
        columns = span[:, None] + np.arange(self.order)
        values = np.take_along_axis(comb_values, columns % self.order, axis=1).ravel()
        starts = self.order * np.arange(len(t) + 1)
        return sparse.csr_array((values, columns.ravel(), starts), (len(t), size))

    def design(self, t: Array, deriv: int | Operator = 0) -> Any:
        if self.drop or self.n_basis * len(t) < _SPARSE_VALUES:
            return self(t, deriv)
        times = clip_to_domain(t, self.domain)
        return reduce(add, (w * self._banded(times, d) for d, w in Operator(deriv).terms()))

    def penalty_root(self, operator: Operator | PenaltyMatrix | int | None = None) -> Array:
        # The Gram matrix of B-splines is well conditioned, so it can be factored directly.
        if isinstance(operator, int) and not operator:
            return np.linalg.cholesky(gram(self, self)).T
        return super().penalty_root(operator)

    def panels(self) -> tuple[Array, int]:
        return np.unique(self.breaks), self.order

    def default_operator(self) -> Operator:
        return Operator(max(self.order - 2, 0))

    def checked_operator(self, operator: Operator | int | None) -> Operator:
        checked = super().checked_operator(operator)
        if checked.order >= self.order:
            raise ValueError(
                f"A penalty on derivative {checked.order} needs splines of order "
                f"{checked.order + 1} or more, not {self.order}. Raise the order of the basis "
                "or penalise a lower derivative."
            )
        return checked

    def _fields(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("domain", "order", "breaks", "drop")}


def _checked_breaks(breaks: Any, domain: tuple[float, float], order: int) -> Array:
    breaks = clip_to_domain(as_times(breaks, "breaks"), domain)
    slack = 1e-10 * np.ptp(domain)
    if len(breaks) < 2 or not np.allclose(breaks[[0, -1]], domain, rtol=0, atol=slack):
        raise ValueError(f"breaks must start and end at the ends of the domain, {domain}.")
    if (np.diff(breaks) < 0).any():
        raise ValueError("breaks must be in increasing order. Sort them.")
    breaks[[0, -1]] = domain
    counts = np.unique(breaks, return_counts=True)[1]
    if counts[0] > 1 or counts[-1] > 1 or counts.max() > order:
        raise ValueError(
            f"breaks may hold each end once, and an interior knot at most order={order} times."
        )
    return breaks


class PolygonalBasis(BSplineBasis):
    """Hat functions that join values at the times `breaks` by straight lines."""

    kind = "polygonal"

    def __init__(self, breaks: Any, *, drop: Sequence[int] = ()) -> None:
        breaks = as_times(breaks, "breaks")
        super().__init__((breaks.min(), breaks.max()), order=2, breaks=breaks, drop=drop)

    def _fields(self) -> dict[str, Any]:
        return {"breaks": self.breaks, "drop": self.drop}


class FourierBasis(Basis):
    """A constant, then sine and cosine pairs, orthonormal over one period, with phase 0 at t=0.

    Args:
        domain: (start, end).
        n_basis: The number of functions. An even number goes up by one, as in fda.
        period: The width of the domain unless given.
        drop: Positions, from 0, of functions to leave out.
    """

    kind = "fourier"
    period: float

    def __init__(
        self, domain: Any, n_basis: int, period: float | None = None, *, drop: Sequence[int] = ()
    ) -> None:
        start, end = as_domain(domain)
        period = end - start if period is None else float(period)
        if not 0 < period < np.inf:
            raise ValueError(f"period must be positive and finite, not {period!r}.")
        size = whole_number(n_basis, "n_basis", 1, MAX_BASIS_SIZE) | 1
        cycles = int(np.ceil(size // 2 * (end - start) / period))
        whole_number(cycles, "The number of waves in the domain (check period)", 0, MAX_BASIS_SIZE)
        self._freeze((start, end), size, drop, period=period)

    @property
    def _n_pairs(self) -> int:
        return (self.n_basis + len(self.drop)) // 2

    def _evaluate(self, t: Array, deriv: int) -> Array:
        rates = 2 * np.pi / self.period * np.arange(1, self._n_pairs + 1)
        waves = (
            np.sqrt(2 / self.period) * 1j**deriv * rates**deriv * np.exp(1j * np.outer(t, rates))
        )
        values = np.empty((len(t), 2 * self._n_pairs + 1))
        values[:, 0] = 0 if deriv else 1 / np.sqrt(self.period)
        values[:, 1::2], values[:, 2::2] = waves.imag, waves.real
        return values

    def panels(self) -> tuple[Array, int]:
        cycles = self._n_pairs * np.ptp(self.domain) / self.period
        return np.linspace(*self.domain, int(cycles) + 2), SMOOTH_PANEL_NODES

    def default_operator(self) -> Operator:
        return Operator.harmonic_acceleration(self.domain[1] - self.domain[0])

    def _fields(self) -> dict[str, Any]:
        return super()._fields() | {"n_basis": self.n_basis + len(self.drop)}


def _distinct(values: Any, name: str) -> Array:
    values = np.array(finite_array(values, name), ndmin=1)
    whole_number(values.size, f"The number of {name}", 1, MAX_BASIS_SIZE)
    if values.ndim != 1 or len(np.unique(values)) < len(values):
        raise ValueError(f"{name} must be a vector of different numbers, not {values}.")
    return read_only(values)


class PowerBasis(Basis):
    """`t ** exponent` for each of `exponents`."""

    kind = "power"
    exponents: Array

    def __init__(self, domain: Any, exponents: Any, *, drop: Sequence[int] = ()) -> None:
        exponents = _distinct(exponents, "exponents")
        self._freeze(domain, len(exponents), drop, exponents=exponents)
        start = self.domain[0]
        if not self._is_polynomial and (start < 0 or (start == 0 and exponents.min() < 0)):
            raise ValueError(
                f"Exponents {exponents} are undefined on part of {self.domain}. Fractional ones "
                "need a domain that starts at 0 or later, negative ones a positive domain."
            )

    @property
    def _is_polynomial(self) -> bool:
        return bool((self.exponents >= 0).all() and (self.exponents % 1 == 0).all())

    def _evaluate(self, t: Array, deriv: int) -> Array:
        factors = np.prod(self.exponents - np.arange(deriv)[:, None], axis=0)
        return factors * t[:, None] ** np.where(factors == 0, 0, self.exponents - deriv)

    def panels(self) -> tuple[Array, int]:
        start, end = self.domain
        n_nodes = int(np.abs(self.exponents).max()) + 1
        if self._is_polynomial:
            return np.array(self.domain), n_nodes
        # Panels halve towards the singularity at zero.
        edges = np.append(end * 0.5 ** np.arange(200), start)
        return np.unique(edges[edges >= start]), n_nodes + SMOOTH_PANEL_NODES

    def checked_operator(self, operator: Operator | int | None) -> Operator:
        checked = super().checked_operator(operator)
        fractional = self.exponents[self.exponents % 1 != 0]
        if self.domain[0] == 0 and (fractional - checked.order <= -0.5).any():
            raise ValueError(
                f"Derivative {checked.order} of t**{fractional.min():g} has no finite square "
                "integral from 0. Penalise a lower derivative, or start the domain above 0."
            )
        return checked


class MonomialBasis(PowerBasis):
    """Whole powers of t: the first `n_basis`, or those in `exponents`."""

    kind = "monomial"

    def __init__(
        self,
        domain: Any,
        n_basis: int = 2,
        exponents: Any = None,
        *,
        drop: Sequence[int] = (),
    ) -> None:
        if exponents is None:
            exponents = np.arange(whole_number(n_basis, "n_basis", 1, MAX_BASIS_SIZE))
        super().__init__(domain, exponents, drop=drop)
        if not self._is_polynomial:
            raise ValueError(f"Exponents {exponents} are not whole and >= 0. Use a PowerBasis.")

    def _fields(self) -> dict[str, Any]:
        return {"domain": self.domain, "exponents": self.exponents, "drop": self.drop}


class ConstantBasis(PowerBasis):
    """The one function that equals 1."""

    kind = "constant"

    def __init__(self, domain: Any) -> None:
        super().__init__(domain, [0])


class ExponentialBasis(Basis):
    """`exp(rate * t)` for each of `rates`."""

    kind = "exponential"
    rates: Array

    def __init__(self, domain: Any, rates: Any, *, drop: Sequence[int] = ()) -> None:
        rates = _distinct(rates, "rates")
        self._freeze(domain, len(rates), drop, rates=rates)
        if np.abs(np.outer(rates, self.domain)).max() > 300:
            raise ValueError(
                f"exp(rate * t) leaves the range of floats for rates {rates} on {self.domain}. "
                "Use smaller rates, or measure time from the start of the domain."
            )

    def _evaluate(self, t: Array, deriv: int) -> Array:
        return self.rates**deriv * np.exp(np.outer(t, self.rates))

    def panels(self) -> tuple[Array, int]:
        growth = np.abs(self.rates).max() * np.ptp(self.domain)
        return np.linspace(*self.domain, int(growth / 4) + 2), SMOOTH_PANEL_NODES
