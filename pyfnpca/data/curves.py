"""Functions as coefficients in a basis."""

from typing import Any, Self

import numpy as np

from ..basis.basis import Basis
from ..basis.operators import Operator
from ..core.arrays import Array, Indices, finite_array, read_only
from ..core.records import Recordable
from ..core.times import Domain
from .labels import Labelled, Labels, select_rows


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
        self.labels = Labels.of(
            (len(coefs), self.n_variables), ids, variables, False, subjects, visits
        )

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
        rows = select_rows(self.ids, key)
        return Curves(self.basis, self.coefs[rows]).with_labels(self.labels[rows])

    def __repr__(self) -> str:
        variables = f" of {self.n_variables} variables" if self.variable_shape else ""
        return f"<{len(self)} Curves{variables} in {self.basis!r}>"
