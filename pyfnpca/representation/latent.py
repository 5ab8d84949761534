"""The latent coordinates of the mixed model: those that a subject's curves share, and their own.

A curve's coordinates are x = (d, z, u): its row of a known design, its subject's z, and its own u.
Its points enter through the quadratic and linear terms in x of their squared error over the noise.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from ..core.arrays import Array, Indices


class Elimination(NamedTuple):
    """Given z, a curve's u has this covariance and the mean `mean - gain @ z`."""

    covariance: Array
    mean: Array
    gain: Array
    # The terms in z that remain.
    quadratic: Array
    linear: Array


def eliminate(quadratic: Array, linear: Array, n_shared: int) -> Elimination:
    """Integrate the standard normal u out of terms in (z, u).

    `quadratic` is g x r x r and `linear` is g x c x r, for g groups of c curves at the same times.
    """
    z, u = slice(n_shared), slice(n_shared, None)
    covariance = np.linalg.inv(quadratic[:, u, u] + np.eye(quadratic.shape[1] - n_shared))
    gain = covariance @ quadratic[:, u, z]
    left = quadratic[:, z, z] - quadratic[:, z, u] @ gain, linear[..., z] - linear[..., u] @ gain
    return Elimination(covariance, linear[..., u] @ covariance.mT, gain, *left)


def totals(rows: Array, groups: Indices) -> Array:
    """The sum of each group's rows."""
    members = sparse.csc_array((np.ones(len(rows)), groups, np.arange(len(rows) + 1)))
    return (members @ rows.reshape(len(rows), -1)).reshape(groups.max() + 1, *rows.shape[1:])


@dataclass(frozen=True)
class Layout:
    """Which coordinates are which, and which curves share theirs."""

    design: Array  # n x f, with ones first
    subjects: Indices  # from 0
    n_shared: int = 0

    @classmethod
    def independent(cls, n_curves: int) -> Self:
        return cls(np.ones((n_curves, 1)), np.arange(n_curves))

    def __getitem__(self, rows: Indices) -> Self:
        subjects = np.unique(self.subjects[rows], return_inverse=True)[1]
        return replace(self, design=self.design[rows], subjects=subjects)

    @property
    def blocks(self) -> tuple[slice, slice, slice]:
        """Where d, z and u lie in x."""
        known = self.design.shape[1]
        return slice(known), slice(known, known + self.n_shared), slice(known + self.n_shared, None)

    def moments(self, quadratic: Array, linear: Array) -> tuple[Array, Array]:
        """The E step: each curve's first and second moments of x."""
        d, z, u = self.blocks
        free = slice(d.stop, None)
        linear = linear[:, None, free] - self.design[:, None] @ quadratic[:, d, free]
        own = eliminate(quadratic[:, free, free], linear, self.n_shared)
        precision = totals(own.quadratic, self.subjects) + np.eye(self.n_shared)
        covariance = np.linalg.inv(precision)[self.subjects]
        shared = totals(own.linear, self.subjects)[self.subjects] @ covariance
        first = np.hstack([self.design, shared[:, 0], (own.mean - shared @ own.gain.mT)[:, 0]])
        second = first[:, :, None] * first[:, None, :]
        second[:, u, u] += own.covariance
        if self.n_shared:
            cross = own.gain @ covariance
            second[:, z, z] += covariance
            second[:, u, z] -= cross
            second[:, z, u] -= cross.mT
            second[:, u, u] += cross @ own.gain.mT
        return first, second

    def whitening(self, second: Array, copies: Array) -> Array:
        """The matrix that makes x from d and coordinates that are white in this sample."""
        _, z, u = self.blocks
        average = np.tensordot(copies / copies.sum(), second, 1)
        matrix, before = np.eye(len(average)), slice(z.stop)
        if self.n_shared:
            weights = copies / np.bincount(self.subjects)[self.subjects]
            of_subjects = np.tensordot(weights / weights.sum(), second[:, z, before], 1)
            mean = matrix[z, 0] = of_subjects[:, 0]
            matrix[z, z] = np.linalg.cholesky(of_subjects[:, z] - np.outer(mean, mean))
        # Half a sample may lack a kind of visit, which makes the design singular.
        slopes = np.linalg.lstsq(average[before, before], average[before, u])[0].T
        matrix[u, before] = slopes @ matrix[before, before]
        matrix[u, u] = np.linalg.cholesky(average[u, u] - slopes @ average[before, u])
        return matrix
