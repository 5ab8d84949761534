"""The penalised eigenproblem with fda's conventions, on variables stacked one after the other."""

import numpy as np
from scipy import linalg

from ..basis.basis import Basis
from ..basis.operators import Operator
from ..core.arrays import Array
from ..core.errors import InputError
from ..smoothing.least_squares import condition

# Past this, a basis's Gram matrix is singular to rounding.
_MAX_BASIS_CONDITION = 1e8


def metric_root(basis: Basis, lam: float = 0, penalty: Operator | int | None = None) -> Array:
    """The upper triangle U, with a positive diagonal, for which U'U = Gram + lam * penalty."""
    root = basis.penalty_root(0)
    if condition(root) > _MAX_BASIS_CONDITION:
        raise ValueError(
            f"{basis!r} is redundant on this range: some of its functions are combinations of the "
            "others. Use fewer functions or, for a Fourier basis, a period that fits the range."
        )
    if lam:
        root = np.linalg.qr(np.vstack([np.sqrt(lam) * basis.penalty_root(penalty), root]), "r")
    return root * np.sign(np.diag(root))[:, None]


def whitening(cross_gram: Array, root: Array, weights: Array) -> tuple[Array, Array]:
    """Matrices from the data's coefficients to plain coordinates, and on to the harmonics'.

    `cross_gram` is harmonic basis x data basis, `root` is from `metric_root`, and `weights` has
    each variable's weight in the inner product.
    """
    forward = linalg.solve_triangular(root, cross_gram, trans="T")
    back = linalg.solve_triangular(root, np.eye(len(root)))
    return np.kron(np.diag(weights**0.5), forward), np.kron(np.diag(weights**-0.5), back)


def solve_eigenproblem(
    covariance: Array, cross_gram: Array, root: Array, weights: Array
) -> tuple[Array, Array]:
    """All eigenvalues in falling order, and the harmonics' coefficients as rows."""
    whiten, back = whitening(cross_gram, root, weights)
    values, vectors = np.linalg.eigh(whiten @ covariance @ whiten.T)
    values, vectors = values[::-1].clip(0), vectors[:, ::-1]
    return values, (back @ (vectors * np.where(vectors.sum(axis=0) < 0, -1, 1))).T


class RankError(InputError):
    """More components were asked for than the curves have."""


def numerical_rank(eigenvalues: Array, squared_level: float) -> int:
    """How many eigenvalues exceed rounding, in the solver and in data of this squared norm."""
    eps = np.finfo(float).eps
    floor = max(eigenvalues[0] * eps * max(len(eigenvalues), 100), squared_level * (100 * eps) ** 2)
    return int(np.sum(eigenvalues > floor))
