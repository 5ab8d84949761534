"""Functions as coefficients in a basis."""

import copy
from typing import Any

import numpy as np

from .arrays import Array, Indices, finite_array, read_only
from .basis import Basis
from .labels import as_ids, as_variables, select_rows
from .operators import Operator
from .records import Recordable
from .times import Domain


def combine(coefs: Array, matrix: Array) -> Array:
    """Apply an m x k matrix to axis 1 of an n x k (x p) array."""
    return coefs @ matrix.T if coefs.ndim == 2 else matrix @ coefs


class Curves(Recordable):
    """Smooth curves, like fda's `fd`, but with one row a curve.

    Args:
        basis: The functions that `coefs` combine.
        coefs: n x n_basis, or n x n_basis x p for p variables. A vector is one curve.
        ids: A label for each curve; 0 to n-1 unless given.
        variables: A name for each variable, such as "Deg C".

    Attributes:
        dated: Whether they were smoothed from data at dates, so that plots show dates.

    Examples:
        >>> from pyfnpca import MonomialBasis
        >>> parabola = Curves(MonomialBasis((0, 2), 3), [[0, 0, 1]])
        >>> parabola([1, 2], deriv=1)
        array([[2., 4.]])
    """

    kind = "curves"
    dated = False

    def __init__(self, basis: Basis, coefs: Any, ids: Any = None, variables: Any = None) -> None:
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
        self.ids = as_ids(ids, len(coefs))
        self.variables = as_variables(variables, self.n_variables)

    def with_dates(self, dated: bool) -> "Curves":
        result = copy.copy(self)
        result.dated = dated
        return result

    @property
    def domain(self) -> Domain:
        return self.basis.domain

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of `coefs`."""
        return self.coefs.shape

    @property
    def variable_shape(self) -> tuple[int, ...]:
        """(p,) if there is an axis of variables, else ()."""
        return self.coefs.shape[2:]

    @property
    def n_variables(self) -> int:
        return int(np.prod(self.variable_shape))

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
        return Curves(basis, combine(self.coefs, change), self.ids, self.variables)

    def mean(self) -> "Curves":
        """The pointwise mean, as one curve."""
        coefs = self.coefs.mean(axis=0, keepdims=True)
        return Curves(self.basis, coefs, ["mean"], self.variables).with_dates(self.dated)

    def __len__(self) -> int:
        return len(self.coefs)

    def __getitem__(self, key: Any) -> "Curves":
        """Curves by position, slice, mask or text id."""
        rows = select_rows(self.ids, key)
        chosen = Curves(self.basis, self.coefs[rows], self.ids[rows], self.variables)
        return chosen.with_dates(self.dated)

    def __repr__(self) -> str:
        variables = f" of {self.n_variables} variables" if self.variable_shape else ""
        return f"<{len(self)} Curves{variables} in {self.basis!r}>"
