"""The latent coordinates of the model: those that a subject's curves share, and their own.

A curve's coordinates are x = (d, r z, u): its row of a known design, its subject's z times each of
its random columns, and its own u. Its points enter through the quadratic and linear terms in x
of their log likelihood.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..core.arrays import Array, Indices, totals
from .batches import times
from .layout import Layout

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
    mean, left = times(linear[:, u], covariance), linear[:, z] - times(linear[:, u], gain)
    return Elimination(covariance, mean, gain, remaining, left)


@dataclass(frozen=True)
class LatentBlocks:
    """Which coordinates are which, and which curves share theirs."""

    layout: Layout
    n_shared: int = 0  # the length of z

    @property
    def blocks(self) -> tuple[slice, slice, slice]:
        """Where d, r z and u lie in x."""
        known = self.layout.design.shape[1]
        own = known + self.n_shared * self.layout.random.shape[1]
        return slice(known), slice(known, own), slice(own, None)

    @property
    def z(self) -> slice:
        """Where z itself lies, since the first random column is 1."""
        return slice(self.blocks[0].stop, self.blocks[0].stop + self.n_shared)

    def posterior(self, terms: list[Terms]) -> Latent:
        """The E step."""
        (d, z, u), design = self.blocks, self.layout.design
        free, size = slice(d.stop, None), terms[0].linear.shape[1]
        mean, parts = np.empty((len(design), size)), []
        for rows, quadratic, linear in terms:
            linear = linear[:, free] - times(design[rows], quadratic[:, d, free])
            parts.append(eliminate(quadratic[:, free, free], linear, z.stop - z.start))
        mean[:, d], rows_of = design, [each.rows for each in terms]
        if self.n_shared:
            mean[:, z], of_kinds, kinds = self._shared(rows_of, parts)
        covariances = []
        for (rows, *_), own in zip(terms, parts, strict=True):
            covariance = np.zeros((len(own.gain), size, size))
            mean[rows, u], covariance[:, u, u] = own.mean, own.covariance
            if self.n_shared:
                covariance[:, z, z] = self._shared_covariance(rows, len(own.gain), of_kinds, kinds)
                covariance[:, u, z] = -own.gain @ covariance[:, z, z]
                covariance[:, z, u] = covariance[:, u, z].mT
                covariance[:, u, u] -= covariance[:, u, z] @ own.gain.mT
                mean[rows, u] -= times(mean[rows, z], own.gain.mT)
            covariances.append(covariance)
        return Latent(mean, rows_of, covariances, (of_kinds, kinds) if self.n_shared else None)

    def _shared(
        self, rows: list[Indices], parts: list[Elimination]
    ) -> tuple[Array, Array, Indices]:
        """Each curve's mean of r z, the covariances of z, and which of those is each curve's."""
        subjects, random, count = self.layout.subjects, self.layout.random, self.n_shared
        (n, q), start = random.shape, 0
        linear, terms = np.empty((n, q * count)), np.empty(n, np.intp)
        for places, own in zip(rows, parts, strict=True):
            terms[places], linear[places] = start + np.arange(len(own.quadratic)), own.linear
            start += len(own.quadratic)
        # Each subject's weight on each term's part for each pair of random columns.
        cells = subjects.repeat(q * q), np.ravel(terms[:, None] * q * q + np.arange(q * q))
        weights = sparse.csr_array((self.layout.products.ravel(), cells))
        # Subjects with the same weights share a covariance.
        codes = weights @ np.random.default_rng(0).random(weights.shape[1])
        _, first, kinds = np.unique(codes, return_index=True, return_inverse=True)
        quadratic = np.vstack([own.quadratic for own in parts]).reshape(-1, q, count, q, count)
        precisions = weights[first] @ quadratic.swapaxes(2, 3).reshape(-1, count * count)
        covariances = np.linalg.inv(precisions.reshape(-1, count, count) + np.eye(count))
        sums = totals(np.einsum("nq,nqk->nk", random, linear.reshape(n, q, -1)), subjects)
        if len(first) > _FEW_KINDS:
            mean = times(sums, covariances[kinds])
        else:
            mean = np.empty(sums.shape)
            for kind, covariance in enumerate(covariances):
                mean[kinds == kind] = sums[kinds == kind] @ covariance
        mean = random[:, :, None] * mean[subjects, None]
        return mean.reshape(n, -1), covariances, kinds[subjects]

    def _shared_covariance(
        self, rows: Indices, n_terms: int, of_kinds: Array, kinds: Indices
    ) -> Array:
        """Of r z: for each of these curves, or their mean if they have one term."""
        products, width = self.layout.products[rows], self.layout.random.shape[1] * self.n_shared
        if n_terms > 1:
            parts = products[..., None, None] * of_kinds[kinds[rows], None, None]
        else:
            shares = totals(products, kinds[rows]) / len(rows)
            parts = np.tensordot(shares, of_kinds[: len(shares)], (0, 0))[None]
        return parts.swapaxes(2, 3).reshape(n_terms, width, width)

    def gains(self, latent: Latent) -> tuple[Array, Array]:
        """What each coordinate of z, and of u, adds to the bound on the log likelihood."""
        variances, found = np.empty(latent.mean.shape), []
        for rows, covariance in zip(latent.rows, latent.covariances, strict=True):
            variances[rows] = covariance.diagonal(0, 1, 2)
        for each in self.z, self.blocks[2]:
            found.append(
                latent.mean[:, each] ** 2 / variances[:, each] + np.log(variances[:, each])
            )
        return self._subject_shares @ found[0] / 2, found[1].sum(axis=0) / 2

    @property
    def _subject_shares(self) -> Array:
        return 1 / self.layout.sizes[self.layout.subjects]

    def whitening(self, latent: Latent, seconds: list[Array], copies: Array) -> Array:
        """The matrix that makes x from d and coordinates that are white in this sample."""
        (d, shared, u), z, of_curves = self.blocks, self.z, _average(seconds)
        matrix, before = np.eye(len(of_curves)), slice(shared.stop)
        if self.n_shared:
            of_subjects = _average(latent.seconds(copies * self._subject_shares))
            # z is also made unrelated to what is known of its subject, whose effect it would mimic.
            columns = self.layout.between_columns
            known = columns[0].T @ of_subjects[d, d] @ columns[0]
            cross = of_subjects[z, d] @ columns[0]
            slopes = np.linalg.lstsq(known, cross.T)[0].T
            root = np.linalg.cholesky(of_subjects[z, z] - slopes @ cross.T)
            matrix[shared, d] = np.concatenate(slopes @ columns.mT)
            matrix[shared, shared] = np.kron(np.eye(len(columns)), root)
        # Half a sample may lack a level of a covariate, which makes the design singular.
        slopes = np.linalg.lstsq(of_curves[before, before], of_curves[before, u])[0].T
        matrix[u, before] = slopes @ matrix[before, before]
        matrix[u, u] = np.linalg.cholesky(of_curves[u, u] - slopes @ of_curves[before, u])
        return matrix


def _average(seconds: list[Array]) -> Array:
    total = np.sum([each.sum(axis=0) for each in seconds], axis=0)
    return total / total[0, 0]
