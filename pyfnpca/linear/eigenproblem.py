"""The penalised eigenproblem with fda's conventions, on variables stacked one after the other."""

from typing import NamedTuple, Self

import numpy as np
from scipy import linalg

from ..basis.basis import Basis, gram
from ..basis.operators import Operator
from ..core.arrays import Array
from ..core.errors import InputError
from ..core.times import Domain
from ..representation.interface import Representation
from ..smoothing.least_squares import condition
from ..smoothing.margins import widened

# Past this, a basis's Gram matrix is singular to rounding.
_MAX_BASIS_CONDITION = 1e8
# Large enough to decide a sign without an integral, and too small to overrule a clear one.
_TILT = 0.3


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


class Whitening(NamedTuple):
    """Coordinates in which the harmonics' inner product is the plain one."""

    forward: Array  # from the curves' stacked coefficients
    back: Array  # to those of the harmonics
    basis: Basis  # of the harmonics
    support: Domain

    @classmethod
    def of(
        cls,
        representation: Representation,
        basis: Basis | None,
        lam: float,
        penalty: Operator | int | None,
        weights: Array,
    ) -> Self:
        """Harmonics with no `basis` of their own live where the data are, and level off beyond."""
        basis = basis or representation.supported_basis
        is_inner = basis is representation.supported_basis
        wide, widen = widened(basis, (representation.basis if is_inner else basis).domain)
        root = metric_root(basis, lam, penalty)
        cross = gram(basis, representation.basis, basis.domain if is_inner else None)
        forward = linalg.solve_triangular(root, cross, trans="T")
        back = widen @ linalg.solve_triangular(root, np.eye(len(root)))
        scales = np.diag(weights**0.5), np.diag(weights**-0.5)
        return cls(np.kron(scales[0], forward), np.kron(scales[1], back), wide, basis.domain)

    def steady(self, variances: Array, vectors: Array, weights: Array) -> Array:
        """These eigenvectors, as columns, with `steady_signs`."""
        places = np.linspace(0, 1, 2 * self.basis.n_basis + 100)
        coefs = (self.back @ vectors).T.reshape(vectors.shape[1], len(weights), -1)
        design = self.basis.design(np.interp(places, [0, 1], self.support))
        values = (design @ np.concatenate(coefs).T).T.reshape(*coefs.shape[:2], -1)
        values = (values * np.sqrt(weights)[:, None]).reshape(len(coefs), -1)
        places = np.tile(places, len(weights))
        return vectors * steady_signs(values, variances, places, np.ones(len(places)))


def eigenpairs(covariance: Array) -> tuple[Array, Array]:
    """All eigenvalues in falling order, and the eigenvectors as columns with fda's signs."""
    values, vectors = np.linalg.eigh(covariance)
    return values[::-1], (vectors * np.where(vectors.sum(axis=0) < 0, -1, 1))[:, ::-1]


def steady_signs(values: Array, variances: Array, places: Array, weights: Array) -> Array:
    """For K x M harmonics at places from 0 to 1, with these weights of quadrature.

    As by fda's rule, a harmonic with a clear integral gets a positive one. Those of standardised
    curves have none, so early times at which the curves vary much count a little more.
    """
    spread = variances.clip(0) @ values**2 + 1e-300
    tilt = _TILT * np.sqrt(spread / np.average(spread, weights=weights)) * (1 - places) ** 3
    return np.where(values @ (weights * (1 + tilt)) < 0, -1, 1)


def without_negatives(values: Array) -> Array:
    """Falling eigenvalues, with the negative ones set off against the smallest of the others.

    Subtracting the noise leaves errors of both signs. Dropping just the negative ones would count
    the others as variance. A value above all the negative ones together is no error, and stays.
    """
    offset = np.diff(np.cumsum(values[::-1]).clip(0), prepend=0)[::-1]
    return np.where(values > -values.clip(max=0).sum(), values, offset)


class RankError(InputError):
    """More components were asked for than the curves have."""


def numerical_rank(eigenvalues: Array, squared_level: float) -> int:
    """How many eigenvalues exceed rounding, in the solver and in data of this squared norm."""
    eps = np.finfo(float).eps
    floor = max(eigenvalues[0] * eps * max(len(eigenvalues), 100), squared_level * (100 * eps) ** 2)
    return int(np.sum(eigenvalues > floor))
