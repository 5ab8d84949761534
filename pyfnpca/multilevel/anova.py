"""The covariances between and within subjects, from complete curves.

Complete curves enter the mixed model's likelihood only through their subjects' means and the
scatter about those, so no step has to visit their points. Rows are in plain coordinates of L2.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize

from ..core.arrays import Array, Indices
from ..representation.latent import totals

_ROUNDS = 2  # a third changes the errors of benchmarks/multilevel.py by under 1%
_ROUNDING = 1e-12
# Directions are weighed one by one only if each has this many degrees of freedom at both levels.
_FREEDOM_A_DIRECTION = 4
_NEGLIGIBLE = 1e-3  # of the variance, and then they are not worth it


class Covariances(NamedTuple):
    between: Array
    within: Array  # with the noise


class Anova:
    """Curves split into their subjects' means and the rest. The design has ones first."""

    def __init__(self, rows: Array, subjects: Indices, design: Array) -> None:
        self.sizes, self.subjects = np.bincount(subjects)[:, None], subjects
        self.means, self.mean_design = (totals(x, subjects) / self.sizes for x in (rows, design))
        self.rest, self.rest_design = (
            rows - self.means[subjects],
            design - self.mean_design[subjects],
        )
        n_varying = int(np.linalg.matrix_rank(self.rest_design, tol=1e-8))
        n_subjects = len(self.sizes)
        self.freedom = n_subjects - design.shape[1] + n_varying, len(rows) - n_subjects - n_varying
        self.size = 1 / np.mean(1 / self.sizes)
        self.effects = np.linalg.lstsq(design.T @ design, design.T @ rows)[0]

    def residuals(self) -> tuple[Array, Array]:
        return (
            self.means - self.mean_design @ self.effects,
            self.rest - self.rest_design @ self.effects,
        )

    def covariances(self) -> Covariances:
        """Unbiased estimates, by Fisher scoring of the likelihood. It also refines `effects`.

        On axes where both covariances are diagonal, the best weight of a subject in an entry is the
        product of the precisions of its mean on the two axes.
        """
        axes = inverse = np.eye(self.means.shape[1])
        precisions = np.ones(self.means.shape)
        for remaining in range(_ROUNDS, -1, -1):
            means, rest = self.residuals()
            within = rest.T @ rest / self.freedom[1]
            weighted = means @ axes * precisions
            between = weighted.T @ weighted * len(means) / self.freedom[0]
            between -= axes.T @ within @ axes * (precisions.T @ (precisions / self.sizes))
            found = Covariances(
                inverse.T @ (between / (precisions.T @ precisions)) @ inverse, within
            )
            if remaining:
                axes, inverse, shares = self._diagonalised(found)
                precisions = 1 / (shares + (1 - shares) / self.sizes)
                self.effects = self._effects(axes, precisions, 1 - shares) @ inverse
        return found

    def _leading(self, found: Covariances) -> tuple[Array, Array, int]:
        """The total's principal axes, and how many of them can be told apart."""
        values, vectors = np.linalg.eigh(found.between + found.within)
        count = min(
            np.sum(values > _NEGLIGIBLE * values.sum()), min(self.freedom) // _FREEDOM_A_DIRECTION
        )
        return values[::-1], vectors[:, ::-1], int(count)

    def _diagonalised(self, found: Covariances) -> tuple[Array, Array, Array]:
        """Axes (columns), their inverse, and the share of the variance between subjects on each."""
        values, axes, count = self._leading(found)
        scales = np.sqrt(values.clip(_ROUNDING * values[0]))
        between = axes.T @ found.between @ axes / np.outer(scales, scales)
        turn = linalg.block_diag(
            np.linalg.eigh(between[:count, :count])[1], np.eye(len(axes) - count)
        )
        shares = np.diag(turn.T @ between @ turn).clip(0, 1 - 1e-6)
        return axes / scales @ turn, (axes * scales @ turn).T, shares

    def _effects(self, axes: Array, precisions: Array, variances: Array) -> Array:
        """Generalised least squares, on each axis."""
        X, Z = self.mean_design, self.rest_design
        normal = np.tensordot(precisions, X[:, :, None] * X[:, None], (0, 0))
        normal += Z.T @ Z / variances[:, None, None]
        pulls = X.T @ (self.means @ axes * precisions) + Z.T @ self.rest @ axes / variances
        return np.linalg.solve(normal, pulls.T[..., None])[..., 0].T

    def pooled(self, found: Covariances) -> Covariances:
        """The levels borrow from each other where only chance sets their ratios apart.

        Sampling spreads the ratios of the two mean squares on their common axes. They are drawn
        together again by Stein's rule for eigenvalues, with its isotonic correction.
        """
        values, axes, count = self._leading(found)
        if count < 2:
            return found
        axes, scales = axes[:, :count], np.sqrt(values[:count])
        within, turn = np.linalg.eigh(axes.T @ found.within @ axes / np.outer(scales, scales))
        of_means = 1 - within + within / self.size
        squares = np.array([of_means, within]).clip(_ROUNDING)
        ratios, variance = np.log(squares[1] / squares[0]), np.sum(1 / np.array(self.freedom))
        gaps = np.subtract.outer(ratios, ratios)
        ratios -= 2 * variance * np.sum(gaps / (gaps**2 + variance), axis=1)
        shapes = np.exp(np.outer([0, 1], optimize.isotonic_regression(ratios).x))
        changes = shapes * np.average(squares / shapes, axis=0, weights=self.freedom) - squares
        changes[0] -= changes[1] / self.size
        vectors = axes * scales @ turn
        return Covariances(
            *(old + vectors * new @ vectors.T for old, new in zip(found, changes, strict=True))
        )

    def traces_without_each(self) -> Array:
        """2 x subjects: the two levels' total variances when one subject is left out."""
        means, rest = self.residuals()
        sizes, squares = self.sizes[:, 0], np.bincount(self.subjects, np.sum(rest**2, axis=1))
        within = (squares.sum() - squares) / np.maximum(self.freedom[1] - (sizes - 1), 1e-9)
        lengths, others = np.sum(means**2, axis=1), len(sizes) - 1
        of_means = (lengths.sum() - lengths * len(sizes) / others) / max(self.freedom[0] - 1, 1)
        return np.array([of_means - within * (np.sum(1 / sizes) - 1 / sizes) / others, within])
