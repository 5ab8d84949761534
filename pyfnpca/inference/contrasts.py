"""Contrasts of curves, and how large chance makes the largest of them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array, Indices, Mask
from .linear_model import Contrast, LinearModel
from .pivots import Pivots, pivots
from .testing import ROUNDING, judge, largest_peak_and_mass, peaks_and_masses
from .units import Units

MIN_FREEDOM = 1.75  # three units have about 2, and two little over 1
BATCH_VALUES = 2**17  # as many as stay in the cache


@dataclass(frozen=True)
class Studentised:
    """One contrast at some times, as times x variables."""

    contrast: Contrast
    estimate: Array
    terms: Array  # units x columns
    least_error: Array  # where every curve is pinned, as a bridge is at its ends
    n_draws: int
    seed: int

    @cached_property
    def freedom(self) -> float:
        return self.contrast.freedom(self.terms)

    @property
    def is_testable(self) -> bool:
        return self.freedom >= MIN_FREEDOM

    @cached_property
    def error(self) -> Array:
        errors = np.linalg.norm(self.terms, axis=0) * self.contrast.inflation
        return np.maximum(errors.reshape(self.estimate.shape), self.least_error)

    @cached_property
    def pivots(self) -> Pivots:
        return pivots(self.terms, self.freedom, self.n_draws, self.seed)

    @cached_property
    def largest(self) -> Array:
        """The peak and the mass that chance gives in each draw."""
        return largest_peak_and_mass(self.pivots.reference.reshape(-1, *self.estimate.shape))


class ContrastResults(NamedTuple):
    """Arrays are contrasts x times x variables."""

    estimate: Array
    error: Array  # standard errors
    pointwise: Array  # the multiples of `error` that make the intervals
    simultaneous: float
    p_values: Array  # each allows for all the others, and for the clusters
    region_p_values: Array  # the less of a time's own and its cluster's
    is_in_region: Mask
    least_p_value: float

    @property
    def p_value(self) -> float:
        return float(self.region_p_values.min())


class Contrasts:
    """Of a linear model for n x times x variables values, with the constant in its design."""

    def __init__(self, model: LinearModel, units: Units, values: Array, n_draws: int) -> None:
        self.model, self.units, self.n_draws, self.shape = model, units, n_draws, values.shape[1:]
        self.centre = values.mean(axis=0)
        self.values = (values - self.centre).reshape(len(values), -1)
        self.residuals = model.residuals(self.values)
        self.spread = self.values.std(axis=0).reshape(self.shape).max(axis=0) + 1e-100
        self._found: dict[bytes, Studentised] = {}

    def __call__(self, combination: Array) -> Studentised:
        if (key := (combination + 0.0).round(12).tobytes()) not in self._found:
            contrast = self.model.contrast(combination, self.units)
            weights = contrast.weights
            estimate = (weights @ self.values).reshape(self.shape)
            estimate += (
                self.centre * weights.sum() * (abs(weights.sum()) > ROUNDING * weights.max())
            )
            least = ROUNDING * self.spread * np.abs(weights).sum()
            seed = int(np.arange(len(combination)) @ (combination != 0))
            terms = contrast.terms @ self.residuals
            self._found[key] = Studentised(contrast, estimate, terms, least, self.n_draws, seed)
        return self._found[key]

    def permuted(self, found: list[Studentised], values: Array, orders: Iterable[Indices]) -> Array:
        """The largest peak and mass for batches of new orders of these n x D values."""
        largest = []
        for batch in orders:
            moved = values[batch.T].reshape(len(values), -1)
            residuals, each = self.model.residuals(moved), []
            for one in found:
                terms, shape = one.contrast.terms @ residuals, (-1, *self.shape)
                errors = np.sqrt(np.einsum("gd,gd->d", terms, terms)).reshape(shape)
                estimates = (one.contrast.weights @ moved).reshape(shape)
                each.append(largest_peak_and_mass(estimates / np.maximum(errors, one.least_error)))
            largest.append(np.max(each, axis=0))
        return np.vstack(largest)


def findings(
    found: list[Studentised], level: float, permuted: Array | None = None
) -> ContrastResults:
    """The largest |t|, or the largest cluster of them, must be unusual.

    The reference of `pivots` stays right if variances or skews differ. That of any permutations is
    exact if nothing does, and then must agree.
    """
    estimate, error = (
        np.array(x) for x in zip(*((x.estimate, x.error) for x in found), strict=True)
    )
    statistics = peaks_and_masses(estimate / error)
    drawn = np.vstack([np.max([x.largest for x in found], axis=0), statistics.max(axis=(0, 1, 2))])
    verdicts = [judge(statistics, each, level) for each in (drawn, permuted) if each is not None]
    p_values, (critical, _), least = (np.max(each, axis=0) for each in zip(*verdicts, strict=True))
    multiples = np.minimum([x.pivots.pointwise(level) for x in found], critical)
    multiples, of_regions = multiples.reshape(error.shape), p_values.min(-1)
    # A cluster trails off into times that show nothing by themselves, and those are left out.
    sizes = statistics[..., 0] * (of_regions <= 1 - level + ROUNDING)
    return ContrastResults(
        estimate,
        error,
        multiples,
        float(critical),
        p_values[..., 0],
        of_regions,
        sizes >= multiples.clip(max=sizes.max() or np.inf),
        float(least),
    )
