"""Functions as coefficients in a basis."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..basis.basis import Basis
from ..basis.calculus import common_basis, differentiated
from ..basis.families import ConstantBasis
from ..basis.operators import Operator
from ..core.arrays import Array, Indices, finite_array, read_only, whole_number
from ..core.records import Recordable
from ..core.times import Domain, as_times
from .labels import Labelled, Labels, select_rows
from .long import long_table
from .matching import with_covariates


def combine(coefs: Array, matrix: Array) -> Array:
    """Apply an m x k matrix to axis 1 of an n x k (x p) array."""
    return coefs @ matrix.T if coefs.ndim == 2 else matrix @ coefs


class Curves(Labelled, Recordable):
    """Smooth curves, like fda's `fd`, but with one row a curve.

    Args:
        basis: The functions that `coefs` combine.
        coefs: n x n_basis, or n x n_basis x p for p variables. A vector is one curve.
        ids: A label for each curve; 0 to n-1 unless given.
        variables: A name for each variable, such as "Deg C".
        subjects: Whose each curve is, if subjects have several.
        visits: Which of its subject's curves each is, such as 1, 2, 3 or "before" and "after".
        covariates: What else is known of each curve, as for `Observations`.
        serial: Whether the curves are consecutive, as for `Observations`.

    Attributes:
        dated: Whether they were smoothed from data at dates, so that plots show dates.

    Examples:
        >>> from pyfnpca import MonomialBasis
        >>> parabola = Curves(MonomialBasis((0, 2), 3), [[0, 0, 1]])
        >>> parabola([1, 2], deriv=1)
        array([[2., 4.]])
    """

    kind = "curves"

    def __init__(
        self,
        basis: Basis,
        coefs: Any,
        ids: Any = None,
        variables: Any = None,
        *,
        subjects: Any = None,
        visits: Any = None,
        covariates: Any = None,
        serial: bool | None = None,
    ) -> None:
        if not isinstance(basis, Basis):
            raise TypeError(f"basis must be a basis such as BSplineBasis, not {basis!r}.")
        coefs = np.atleast_2d(finite_array(coefs, "coefs"))
        if coefs.ndim > 3 or coefs.shape[1] != basis.n_basis:
            raise ValueError(
                f"coefs has shape {coefs.shape}, but must be n x {basis.n_basis} (x variables): "
                "one row a curve and one column a basis function."
            )
        self.basis = basis
        self.coefs: Array = read_only(coefs)
        self.variable_shape = coefs.shape[2:]
        labels = Labels.of(
            (len(coefs), self.n_variables), ids, variables, False, subjects, visits, serial=serial
        )
        self.labels = with_covariates(labels, covariates, ids is not None)

    @property
    def domain(self) -> Domain:
        return self.basis.domain

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of `coefs`."""
        return self.coefs.shape

    def __call__(self, t: Any, deriv: int | Operator = 0) -> Array:
        """The n x len(t) (x p) values or derivatives."""
        return combine(self.coefs, self.basis(t, deriv))

    def at(self, curve: Indices, t: Array) -> Array:
        """The value of `curve[i]` at `t[i]`, as len(t) x p."""
        coefs = np.atleast_3d(self.coefs)
        grid, place = np.unique(t, return_inverse=True)
        if len(self) * len(grid) <= 20 * len(t):
            return np.atleast_3d(self(grid))[curve, place]
        runs = np.array_split(np.arange(len(t)), 1 + len(t) * coefs[0].size // 2**21)
        return np.vstack([np.einsum("ml,mlp->mp", self.basis(t[i]), coefs[curve[i]]) for i in runs])

    def project(self, basis: Basis) -> "Curves":
        """The nearest curves, in L2, that another basis holds."""
        if basis == self.basis:
            return self
        change = np.linalg.solve(basis.gram(), basis.gram(self.basis))
        return Curves(basis, combine(self.coefs, change)).with_labels(self.labels)

    def mean(self) -> "Curves":
        """The pointwise mean, as one curve."""
        coefs = self.coefs.mean(axis=0, keepdims=True)
        return Curves(self.basis, coefs).with_labels(self.labels.for_ids(["mean"]))

    def derivative(self, order: int = 1) -> "Curves":
        """The exact derivatives, in the basis that holds them: for splines, one of lower order."""
        basis, change = differentiated(self.basis, whole_number(order, "order", 0))
        return Curves(basis, combine(self.coefs, change)).with_labels(self.labels)

    def to_frame(self, t: Any = None) -> pd.DataFrame:
        """A long table of the values at these times, or at 101 equally spaced ones."""
        times = np.linspace(*self.domain, 101) if t is None else as_times(t)
        curve = np.repeat(np.arange(len(self)), len(times))
        return long_table(self.labels, curve, np.tile(times, len(self)), self(times))

    __array_ufunc__ = None  # so that numpy leaves `array * curves` to us

    def __add__(self, other: Any) -> "Curves":
        """Curve by curve. One curve, such as the mean, or one number goes with all the others."""
        if not isinstance(other, Curves):
            levels = self._factors(other) * np.ones((1, 1, *self.variable_shape))
            other = Curves(ConstantBasis(self.domain), levels, variables=self.variables)
        n, m = len(self), len(other)
        if (n != m and 1 not in (n, m)) or self.n_variables != other.n_variables:
            raise ValueError(
                f"Cannot combine {n} curves of {self.n_variables} variable(s) with {m} of "
                f"{other.n_variables}. Give as many of each, or one curve."
            )
        if n == m > 1 and len(set(self.ids) & set(other.ids)) == n:
            other = other[other.labels.index.get_indexer(self.labels.index)]
        basis, order = common_basis(self.basis, other.basis), self.labels.order_of(other.labels)
        theirs = other.project(basis).coefs[..., slice(None) if order is None else order]
        coefs = self.project(basis).coefs + theirs.reshape(m, -1, *self.variable_shape)
        labels = self.labels if n >= m else replace(other.labels, variables=self.variables)
        return Curves(basis, coefs).with_labels(labels)

    def __mul__(self, factor: Any) -> "Curves":
        """By a number, or by one number a curve."""
        return Curves(self.basis, self.coefs * self._factors(factor)).with_labels(self.labels)

    def __truediv__(self, divisor: Any) -> "Curves":
        if not self._factors(divisor).all():
            raise ZeroDivisionError("Curves cannot be divided by zero.")
        return self * (1 / self._factors(divisor).ravel())

    def __neg__(self) -> "Curves":
        return self * -1

    def __sub__(self, other: Any) -> "Curves":
        return -(-self + other)

    def __rsub__(self, other: Any) -> "Curves":
        return -self + other

    __radd__, __rmul__ = __add__, __mul__

    def _factors(self, numbers: Any) -> Array:
        """One number, or one a curve, shaped to go with `coefs`."""
        if isinstance(numbers, Curves):
            raise TypeError("A product of curves leaves their basis. Smooth that of their values.")
        numbers = np.atleast_1d(finite_array(numbers, "The other operand"))
        if numbers.shape not in ((1,), (len(self),)):
            raise ValueError(f"Give one number, or {len(self)}, not shape {numbers.shape}.")
        return numbers.reshape(-1, *[1] * (self.coefs.ndim - 1))

    def followed_by(self, other: Any) -> "Curves":
        """These curves and then the others, whose variables are matched by name."""
        if not isinstance(other, Curves) or other.basis != self.basis:
            raise ValueError("The pieces must all be measured values, or Curves in one basis.")
        order = self.labels.order_of(other.labels)
        coefs = np.vstack([self.coefs, other.coefs if order is None else other.coefs[..., order]])
        return Curves(self.basis, coefs).with_labels(Labels.joined([self.labels, other.labels]))

    def _fields(self) -> dict[str, Any]:
        return {"basis": self.basis, "coefs": self.coefs, **vars(self.labels)}

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Self:
        curves = cls(fields.pop("basis"), fields.pop("coefs"))
        return curves.with_labels(Labels.of((len(curves), curves.n_variables), **fields))

    def __getitem__(self, key: Any) -> "Curves":
        """Curves by position, slice, mask or text id."""
        rows = select_rows(self.labels, key)
        return Curves(self.basis, self.coefs[rows]).with_labels(self.labels[rows])

    def __repr__(self) -> str:
        variables = f" of {self.n_variables} variables" if self.variable_shape else ""
        return f"<{len(self)} Curves{variables} in {self.basis!r}>"
