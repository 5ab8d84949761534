"""One variable's functions, their priors, its remainder and its noise, and the M step for each."""

from dataclasses import replace
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array, Indices
from .batches import times
from .latent import Latent
from .measurements import Measurements
from .noise import Residuals, profile_along
from .precision import Precision
from .remainder import NUGGET, Score, updated, updated_noise
from .spectra import SmoothnessPrior, matern

_GRADIENT_STEPS = 4
_PACE = 0.9
_PROFILE_TOLERANCE = 0.15  # a smaller change would not repay the new frequencies that it needs
_NEGLIGIBLE = 1e-5  # of the variance: the shape of so little noise does not matter


class Block(NamedTuple):
    """Curves of one batch whose noise has one size."""

    batch: int
    members: Indices  # within the batch
    rows: Indices
    scale: float


class Part(NamedTuple):
    """A block under the posterior of x."""

    block: Block
    precision: Precision
    mean: Array
    covariance: Array
    weighted: Array  # G W
    left: Array  # E'V^-1 (y - E W x), which the remainder's spectrum turns into its posterior mean


def residuals(parts: list[Part]) -> Array:
    """Each curve's E'V^-1 (y - E W x)."""
    rows = np.concatenate([part.block.rows for part in parts])
    return np.vstack([part.left for part in parts])[np.argsort(rows)]


class Variable:
    """The posterior of the m x K functions W has independent entries, one for each frequency.

    Attributes:
        functions: Their means.
        variances: Their variances.
        priors: Their prior variances.
        remainder: The remainder's variance at each frequency.
        noise: The noise's variance, which the profile and a curve's scale multiply.
    """

    FIRST_NOISE = 0.1

    def __init__(self, data: Measurements, deriv: int, n_known: int, least_noise: float) -> None:
        """At first the curves are a mean and a Brownian remainder."""
        self._deriv, self._least_noise = deriv, least_noise
        self._take(data)
        self.remainder, self.noise = 1 / (1 + data.frequencies.waves**2), self.FIRST_NOISE
        self.start(np.zeros((len(self.remainder), n_known)), np.full(n_known, data.mean_square))

    def _take(self, data: Measurements) -> None:
        self.data, waves = data, data.frequencies.waves
        self._prior = SmoothnessPrior(waves, self._deriv)
        # A remainder that is flat up to the highest frequencies could not be told from noise.
        self._shapes = matern(waves, len(waves) / 8, self._deriv)

    def start(self, functions: Array, sizes: Array) -> None:
        """From these functions, under the priors of Brownian paths of these sizes."""
        self.functions, self.variances = functions, np.zeros(functions.shape)
        self._pace, self._change = _PACE, np.zeros(len(functions))
        self.priors = np.outer(1 / (1 + (self.data.frequencies.waves / 3) ** 2), sizes + 1e-12)

    def extend(self, functions: Array) -> None:
        """With these functions too, under flat priors until those are next chosen."""
        priors = np.ones(functions.shape) * (np.sum(functions**2, axis=0) + 1e-12)
        self.functions = np.hstack([self.functions, functions])
        self.variances = np.hstack([self.variances, np.zeros(functions.shape)])
        self.priors = np.hstack([self.priors, priors])

    def integrate(self, blocks: list[Block]) -> None:
        """Integrate the remainder and the noise out, as they now stand."""
        self._blocks, self.noise = blocks, max(self.noise, self._least_noise)
        self._sums = [self.data.sums[each.batch].of_rows(each.members) for each in blocks]
        self.precisions = [
            sums.precision(self.remainder, self.noise * block.scale)
            for sums, block in zip(self._sums, self._blocks, strict=True)
        ]

    def terms(self, index: int) -> tuple[Array, Array]:
        """A block's expected quadratic and linear terms in x."""
        precision = self.precisions[index]
        quadratic = precision.quadratic(self.functions)
        np.einsum("gkk->gk", quadratic)[...] += precision.diagonal @ self.variances
        return quadratic, precision.linear @ self.functions

    def update_functions(self, first: Array, seconds: list[Array]) -> None:
        """By conjugate gradients, from the curves' first and the blocks' second moments of x."""
        parts = list(zip(self._blocks, self.precisions, seconds, strict=True))
        self.information: Array = sum(
            (p.diagonal.T @ x.diagonal(0, 1, 2) for _, p, x in parts), np.array(1e-30)
        )
        self.variances = 1 / (self.information + 1 / self.priors)

        def normal_product(functions: Array) -> Array:
            return functions / self.priors + sum(
                p.normal_product(functions, x) for _, p, x in parts
            )

        residual = sum(p.linear.T @ first[b.rows] for b, p, _ in parts) - normal_product(
            self.functions
        )
        direction = residual * self.variances
        start = size = np.sum(residual * direction)
        for _ in range(_GRADIENT_STEPS):
            if size <= start / 100:
                break
            product = normal_product(direction)
            step = size / np.sum(direction * product)
            self.functions, residual = self.functions + step * direction, residual - step * product
            size, before = np.sum(residual**2 * self.variances), size
            direction = residual * self.variances + size / before * direction

    def update_priors(self) -> None:
        estimates = self.functions / (self.information * self.variances)
        self.priors = self._prior(estimates, 1 / self.information).clip(1e-40)
        self.variances = 1 / (self.information + 1 / self.priors)
        self.functions = estimates * self.information * self.variances

    def change_coordinates(self, matrix: Array) -> None:
        """New functions as combinations of the old."""
        self.functions, self.variances = self.functions @ matrix, self.variances @ matrix**2

    def parts(self, latent: Latent) -> list[Part]:
        parts = []
        for block, precision, covariance in zip(
            self._blocks, self.precisions, latent.covariances, strict=True
        ):
            mean, weighted = latent.mean[block.rows], precision.times(self.functions)
            left = precision.linear - times(mean, weighted.mT)
            parts.append(Part(block, precision, mean, covariance, weighted, left))
        return parts

    def update_remainder(self, parts: list[Part], own: slice, only_noise: bool = False) -> None:
        """Only a curve's `own` coordinates can stand in for its remainder, not its subject's."""
        scores = (self._score(part, own) for part in parts)
        score = Score(*(reduce(add, x) for x in zip(*scores, strict=True)))
        remainder, noise = self._target(score, only_noise)
        if only_noise:
            self.noise = noise
            return
        # A part of the old stays, lest a variance fall to zero on one step's evidence, and more of
        # it after a step that turns back.
        change = (remainder - self.remainder) * score.cross_information
        self._pace = self._pace / 2 if change @ self._change < 0 else min(1.5 * self._pace, _PACE)
        self.remainder = self.remainder + self._pace * (remainder - self.remainder)
        self.noise, self._change = self.noise + self._pace * (noise - self.noise), change

    def _target(self, score: Score, only_noise: bool) -> tuple[Array, float]:
        if only_noise:
            return self.remainder, updated_noise(score, self.remainder, self.noise)
        return updated(score, self.remainder, self.noise, self._shapes)

    def _score(self, part: Part, own: slice) -> Score:
        _, precision, mean, covariance, weighted, left = part
        sharing, spread = len(mean) / len(covariance), weighted @ covariance
        errors = self.variances @ np.mean(mean**2 + covariance.diagonal(0, 1, 2), axis=0)
        curvature = precision.curvature(self.functions[:, own], errors)
        # The expected squares of E'V^-1 e, and the expected e'V^-1 e, less their values in theory.
        slope = np.einsum("nm,nm->m", left, left) + curvature.of_errors
        slope += sharing * (
            np.einsum("gmk,gmk->m", spread, weighted) - precision.diagonal.sum(axis=0)
        )
        misfit = precision.squares.sum() - np.sum((precision.linear + left) @ self.functions * mean)
        misfit += (
            sharing * np.sum(spread.sum(axis=0) * self.functions) + curvature.overall_of_errors
        )
        n_points = int(precision.sums.seen.sum())
        return Score(slope, misfit - n_points, *curvature[:3], n_points)

    def remainders(self, parts: list[Part]) -> Array:
        """Each curve's posterior mean of its remainder."""
        return self.remainder * residuals(parts)

    def update_profile(self, parts: list[Part]) -> Residuals:
        """Gives each curve's residuals, in units of the new profile."""
        data, least = self.data, max(NUGGET * self.remainder.sum(), _NEGLIGIBLE)
        found, times_seen, by_time = [], [], []
        for block, precision, mean, covariance, _, left in parts:
            sums, t = precision.sums, data.batches[block.batch].t
            t = t[block.members] if len(t) > 1 else t
            errors = sums.values - times(
                mean @ self.functions.T + self.remainder * left, sums.design.mT
            )
            freedom = precision.freedom(self.functions, covariance).clip(1e-6) * sums.seen
            squares = errors**2 * sums.seen * data.profile_at(t) + least * freedom
            found.append((t, squares, freedom))
            each = Residuals.of(
                squares / block.scale / data.profile_at(t), freedom, 0 if len(t) == 1 else ()
            )
            times_seen.append(t.ravel()[each.freedom > 0])
            by_time.append(Residuals(*(x[each.freedom > 0] for x in each)))
        at = np.concatenate(times_seen)
        profile = profile_along(at, Residuals.joined(by_time), data.t, data.profile_at(at))
        level = 1 / np.mean(1 / profile)
        if np.std(np.log(profile / data.profile)) > _PROFILE_TOLERANCE:
            coefs = data.frequencies.to_basis @ self.functions
            self._take(replace(data, profile=profile / level))
            self.noise = level
            self.functions = np.linalg.solve(self.data.frequencies.to_basis, coefs)
        by_curve = [Residuals.of(s / np.interp(t, data.t, profile), f, 1) for t, s, f in found]
        return Residuals.joined(by_curve)
