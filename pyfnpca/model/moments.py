"""Means and covariances that merge across pieces of the data without losing digits."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from ..core.arrays import Array
from ..core.records import Recordable


def stack_variables(coefs: Array) -> Array:
    """n x n_basis (x p) coefficients as n rows, one variable after the other."""
    return np.atleast_3d(coefs).transpose(0, 2, 1).reshape(len(coefs), -1)


def unstack_variables(rows: Array, variable_shape: tuple[int, ...]) -> Array:
    """The inverse of `stack_variables`."""
    return rows.reshape(len(rows), *variable_shape, -1).swapaxes(1, -1)


@dataclass(frozen=True)
class Moments(Recordable):
    """The count, mean and centred scatter of some rows."""

    kind = "moments"
    count: int
    mean: Array
    scatter: Array

    @classmethod
    def of(cls, rows: Array) -> Self:
        mean = rows.mean(axis=0)
        centred = rows - mean
        return cls(len(rows), mean, centred.T @ centred)

    def __add__(self, other: "Moments") -> "Moments":
        count, shift = self.count + other.count, other.mean - self.mean
        between = np.outer(shift, shift) * (self.count * other.count / count)
        mean = self.mean + shift * (other.count / count)
        return Moments(count, mean, self.scatter + other.scatter + between)

    def plus(self, covariance: Array) -> "Moments":
        """The moments with independent errors of this covariance added to the rows."""
        return Moments(self.count, self.mean, self.scatter + self.count * covariance)

    def mapped(self, matrix: Array | None) -> "Moments":
        """The moments after a matrix, if any, has acted on each variable's coefficients."""
        if matrix is None:
            return self
        full = linalg.block_diag(*[matrix] * (len(self.mean) // matrix.shape[1]))
        return Moments(self.count, full @ self.mean, full @ self.scatter @ full.T)

    def second(self, center: bool = True) -> Array:
        """The covariance with divisor n, or the raw second moments."""
        return self.scatter / self.count + (0 if center else np.outer(self.mean, self.mean))
