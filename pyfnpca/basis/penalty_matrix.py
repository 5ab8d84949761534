"""A roughness penalty that the user gives as a matrix."""

from dataclasses import dataclass

import numpy as np

from ..core.arrays import Array, finite_array
from ..core.records import Recordable

# fda integrates its own penalty matrices to about this relative error.
_ROUNDING = 1e-6


@dataclass(frozen=True, eq=False)
class PenaltyMatrix(Recordable):
    """In place of an `Operator` as `penalty`: coefficients c cost `c @ matrix @ c`.

    This is the `penmat` of fda's `fdPar`. It needs the `basis` that it was made for.

    Examples:
        >>> from pyfnpca import ConstantBasis, smooth
        >>> ridge = PenaltyMatrix(np.eye(1))
        >>> smooth([[3, 3]], ConstantBasis((0, 1)), 1, ridge).curves.coefs.round(9)
        array([[2.]])
    """

    kind = "penalty_matrix"
    order = 0  # it needs no derivative of the basis
    matrix: Array

    def root(self, n_basis: int) -> Array:
        """A square S with S'S = `matrix`."""
        matrix = finite_array(self.matrix, "A penalty matrix")
        if matrix.shape != (n_basis, n_basis):
            raise ValueError(
                f"The penalty matrix has shape {matrix.shape}, but the basis has {n_basis} "
                "functions. Give the basis that it was made for."
            )
        values, vectors = np.linalg.eigh(matrix)
        if max(np.abs(matrix - matrix.T).max(), -values[0]) > _ROUNDING * values[-1]:
            raise ValueError("A penalty matrix must be symmetric, with no negative eigenvalue.")
        is_rounding = values < n_basis * np.finfo(float).eps * values[-1]
        return np.sqrt(np.where(is_rounding, 0, values))[:, None] * vectors.T
