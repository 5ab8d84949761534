"""The latent coordinates of the model: those that a subject's curves share, and their own.

A curve's coordinates are x = (d, z, u): its row of a known design, its subject's z, and its own u.
Its points enter through the quadratic and linear terms in x of their log likelihood.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from ..core.arrays import Array, Indices
from .batches import times

_FEW_KINDS = 20


class Terms(NamedTuple):
    """Of some curves, with one quadratic term for each or one for all."""

    rows: Indices
    quadratic: Array
    linear: Array


class Latent(NamedTuple):
    """The posterior of x: each curve's mean, and a covariance for each quadratic term."""

    mean: Array
    rows: list[Indices]
    covariances: list[Array]
    shared: tuple[Array, Indices] | None = None  # the covariances of z, and which is each curve's

    def seconds(self, weights: Array) -> list[Array]:
        """The weighted second moments, summed over the curves that share a covariance."""
        seconds = []
        for rows, covariance in zip(self.rows, self.covariances, strict=True):
            mean, own = self.mean[rows], weights[rows]
            if len(covariance) == 1:
                seconds.append((mean.T * own) @ mean + own.sum() * covariance)
            else:
                seconds.append((mean[:, :, None] * mean[:, None] + covariance) * own[:, None, None])
        return seconds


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

    `linear` has a row for each curve, and `quadratic` a matrix for each or one for all.
    """
    z, u = slice(n_shared), slice(n_shared, None)
    covariance = np.linalg.inv(quadratic[:, u, u] + np.eye(quadratic.shape[1] - n_shared))
    gain = covariance @ quadratic[:, u, z]
    remaining = quadratic[:, z, z] - quadratic[:, z, u] @ gain
    mean, pull = times(linear[:, u], covariance), linear[:, z] - times(linear[:, u], gain)
    return Elimination(covariance, mean, gain, remaining, pull)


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

    def posterior(self, terms: list[Terms]) -> Latent:
        """The E step."""
        d, z, u = self.blocks
        free, size = slice(d.stop, None), terms[0].linear.shape[1]
        mean, parts = np.empty((len(self.design), size)), []
        for rows, quadratic, linear in terms:
            linear = linear[:, free] - times(self.design[rows], quadratic[:, d, free])
            parts.append(eliminate(quadratic[:, free, free], linear, self.n_shared))
        mean[:, d], rows_of = self.design, [each.rows for each in terms]
        if self.n_shared:
            mean[:, z], of_kinds, kinds = self._shared(rows_of, parts)
        covariances = []
        for (rows, *_), own in zip(terms, parts, strict=True):
            covariance = np.zeros((len(own.gain), size, size))
            mean[rows, u], covariance[:, u, u] = own.mean, own.covariance
            if self.n_shared:
                if len(own.gain) == 1:
                    shares = np.bincount(kinds[rows], minlength=len(of_kinds)) / len(rows)
                    covariance[:, z, z] = np.tensordot(shares, of_kinds, 1)
                else:
                    covariance[:, z, z] = of_kinds[kinds[rows]]
                covariance[:, u, z] = -own.gain @ covariance[:, z, z]
                covariance[:, z, u] = covariance[:, u, z].mT
                covariance[:, u, u] -= covariance[:, u, z] @ own.gain.mT
                mean[rows, u] -= times(mean[rows, z], own.gain.mT)
            covariances.append(covariance)
        return Latent(mean, rows_of, covariances, (of_kinds, kinds) if self.n_shared else None)

    def _shared(
        self, rows: list[Indices], parts: list[Elimination]
    ) -> tuple[Array, Array, Indices]:
        """Each curve's mean of z, the covariances of z, and which of those is each curve's."""
        linear, start = np.empty((len(self.subjects), self.n_shared)), 0
        terms, quadratic = np.empty(len(linear), np.intp), [own.quadratic for own in parts]
        for places, own in zip(rows, parts, strict=True):
            terms[places], linear[places] = start + np.arange(len(own.quadratic)), own.linear
            start += len(own.quadratic)
        counts = sparse.csr_array((np.ones(len(terms)), (self.subjects, terms)))
        # Subjects with the same numbers of the same terms share a covariance.
        codes = counts @ np.random.default_rng(0).random(counts.shape[1])
        _, first, kinds = np.unique(codes, return_index=True, return_inverse=True)
        precisions = counts[first] @ np.vstack(quadratic).reshape(counts.shape[1], -1)
        covariances = np.linalg.inv(
            precisions.reshape(-1, *[self.n_shared] * 2) + np.eye(self.n_shared)
        )
        pulls, mean = totals(linear, self.subjects), np.empty((len(kinds), self.n_shared))
        if len(first) > _FEW_KINDS:
            mean = times(pulls, covariances[kinds])
        else:
            for kind, covariance in enumerate(covariances):
                mean[kinds == kind] = pulls[kinds == kind] @ covariance
        return mean[self.subjects], covariances, kinds[self.subjects]

    def gains(self, latent: Latent) -> Array:
        """What each coordinate adds to the bound on the log likelihood."""
        variances = np.empty(latent.mean.shape)
        for rows, covariance in zip(latent.rows, latent.covariances, strict=True):
            variances[rows] = covariance.diagonal(0, 1, 2)
        variances[:, self.blocks[0]] = 1
        gains = (latent.mean**2 / variances + np.log(variances)) / 2
        gains[:, self.blocks[1]] /= np.bincount(self.subjects)[self.subjects, None]
        return gains.sum(axis=0)

    def whitening(self, latent: Latent, seconds: list[Array], copies: Array) -> Array:
        """The matrix that makes x from d and coordinates that are white in this sample."""
        (_, z, u), of_curves = self.blocks, _average(seconds)
        matrix, before = np.eye(len(of_curves)), slice(z.stop)
        if self.n_shared:
            of_subjects = _average(
                latent.seconds(copies / np.bincount(self.subjects)[self.subjects])
            )
            mean = matrix[z, 0] = of_subjects[z, 0]
            matrix[z, z] = np.linalg.cholesky(of_subjects[z, z] - np.outer(mean, mean))
        # Half a sample may lack a kind of visit, which makes the design singular.
        slopes = np.linalg.lstsq(of_curves[before, before], of_curves[before, u])[0].T
        matrix[u, before] = slopes @ matrix[before, before]
        matrix[u, u] = np.linalg.cholesky(of_curves[u, u] - slopes @ of_curves[before, u])
        return matrix


def _average(seconds: list[Array]) -> Array:
    total = np.sum([each.sum(axis=0) for each in seconds], axis=0)
    return total / total[0, 0]
