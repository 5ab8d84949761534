"""The one model of a regression on a curve: its coefficient function is a Gaussian process.

The process is stationary, so where the curves say nothing it is as uncertain as it is large
elsewhere. Its size and its smoothness are averaged over, by their marginal likelihood. So is what
it multiplies: the curves without noise, or as measured, since what looks like noise may matter.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from ..core.arrays import Array, Mask, totals
from ..inference.units import Units

# Matérn spectra, as the frequency at which each starts to fall and the power with which it does,
# and the half of the columns that it is for. A priori, their chances fall as the cube root of that
# frequency. Only measurements can show a nearly white coefficient.
_PRIORS = [(corner, power, 0) for corner in (3, 9) for power in (1.5, 3, 6)]
_PRIORS += [(27, 1.5, 0), (27, 3, 0), (3, 3, 1), (9, 3, 1), (27, 3, 1), (81, 1, 1)]
# The variance that the curves explain over that of the noise, whose root is Cauchy with scale 2.
_RATIOS = 10.0 ** np.arange(-3, 10.1, 0.25)
# A standardised logistic coefficient has a normal prior of scale 2.5, the scale of Gelman et al.
# (2008), and the curves' part of the log odds a variance of at most 100. So outcomes that can be
# separated still give finite coefficients.
_WEAK_RIDGE, _MAX_LOGISTIC_RATIO = 2.5**-2, 100
_NO_RIDGE = 1e-9  # only so that collinear covariates are solvable
_MAX_STEPS, _SETTLED = 50, 1e-4
_N_DRAWS = 1_000


@dataclass(frozen=True)
class RegressionDesign:
    """Coefficients go with `known` and then with `curves`."""

    known: Array  # ones and standardised columns, whose coefficients are free
    curves: Array  # n x m centred products with orthonormal functions: without noise, then with it
    frequencies: Array  # of those functions
    y: Array
    is_binary: bool
    weights: Array  # each curve's share of an independent one
    # m x c: what in the curves predicts each covariate. Shrinking that would bias the covariate's
    # coefficient (Hahn et al. 2018), so it gets a prior of its own.
    confounders: Array
    unseen: Array  # m: the least variance of the true curves' products about these

    def take(self, rows: Mask) -> "RegressionDesign":
        fields = "known", "curves", "y", "weights"
        return replace(self, **{name: getattr(self, name)[rows] for name in fields})

    def without_curves(self) -> "RegressionDesign":
        none = self.curves[:, :0], self.frequencies[:0]
        return RegressionDesign(
            self.known, *none, self.y, self.is_binary, self.weights, np.empty((0, 0)), np.empty(0)
        )

    @cached_property
    def design(self) -> Array:
        return np.hstack([self.known, self.curves])

    def expected(self, linear: Array) -> Array:
        return special.expit(linear) if self.is_binary else linear


class _Spectrum(NamedTuple):
    """One prior, in the coordinates that make it and the likelihood diagonal."""

    deviations: Array  # m
    axes: Array  # r x r
    functions: Array  # m x r: the coefficients that each coordinate stands for
    variances: Array  # r
    sizes: Array  # the multiples of its covariance that go with `_RATIOS`

    @property
    def gains(self) -> Array:
        return self.sizes[:, None] / (1 + np.outer(self.sizes, self.variances))

    def chances_within_noise(self, unseen: Array) -> Array:
        """For each size, that the effect of the curves' unseen part is no more than the residuals.

        Else a huge coefficient could undo the shrinkage of shapes that noise all but hides. The
        effect's variance is about a multiple of chi-squared (Satterthwaite 1946).
        """
        parts = self.deviations**2 * unseen
        total, scale = parts.sum() + 1e-100, parts @ parts / (parts.sum() + 1e-100) + 1e-100
        return special.chdtr(total / scale, 1 / (self.sizes * scale)) + 1e-300


class CoefficientPosterior:
    """Of the linear model, or of the one that a logistic model is near the log odds `linear`."""

    def __init__(self, problem: RegressionDesign, linear: Array) -> None:
        self.problem, self._linear, expected = problem, linear, problem.expected(linear)
        slopes = (expected * (1 - expected)).clip(1e-9) if problem.is_binary else 1
        self._weights = problem.weights * slopes
        columns = np.column_stack([problem.curves, linear + (problem.y - expected) / slopes])
        self._known = np.hstack([problem.known, problem.curves @ problem.confounders])
        self._ridge = np.full(self._known.shape[1], _WEAK_RIDGE)
        self._ridge[: 1 if problem.is_binary else problem.known.shape[1]] = _NO_RIDGE
        weighted = self._known.T * self._weights
        self._inverse = np.linalg.inv(weighted @ self._known + np.diag(self._ridge))
        self._on_known = self._inverse @ (weighted @ columns)
        left = columns - self._known @ self._on_known
        normal = (left.T * self._weights) @ left + (self._on_known.T * self._ridge) @ self._on_known
        values, vectors = np.linalg.eigh(normal[:-1, :-1])
        kept = values > 1e-13 * self._weights.sum()
        self._root, whiten = ((vectors[:, kept] * values[kept] ** p).T for p in (0.5, -0.5))
        self._white, self._seen = left[:, :-1] @ whiten.T, whiten @ normal[:-1, -1]
        self._unexplained = max(normal[-1, -1] - self._seen @ self._seen, 1e-14 * normal[-1, -1])
        self._spectra = [self._spectrum(*each) for each in _PRIORS]

    def _spectrum(self, corner: float, power: float, half: int) -> _Spectrum:
        spectrum = (1 + (self.problem.frequencies / corner) ** 2) ** -power
        sizes = np.sum(np.split(self.problem.curves.var(axis=0) * spectrum, 2), axis=1)
        # Curves that are all noise leave the first half nothing but rounding to be scaled by.
        spectrum /= max(sizes[half], sizes[1] / 100, 1e-300)
        np.split(spectrum, 2)[1 - half][:] = 0
        spread = spectrum[:, None] * self._root.T
        variances, axes = np.linalg.eigh(self._root @ spread)
        return _Spectrum(np.sqrt(spectrum), axes, spread @ axes, variances.clip(0), self._ratios)

    @property
    def _ratios(self) -> Array:
        return _RATIOS[(_MAX_LOGISTIC_RATIO if self.problem.is_binary else np.inf) >= _RATIOS]

    @cached_property
    def _evidence(self) -> tuple[Array, Array]:
        """Spectra x sizes: the chances, and the variance of the noise."""
        if (confounders := self.problem.confounders).size:
            # They would take the effect for themselves, and the rest would seem to have none.
            return CoefficientPosterior(
                replace(self.problem, confounders=confounders[:, :0]), self._linear
            )._evidence
        spreads = np.array([1 + np.outer(s.sizes, s.variances) for s in self._spectra])
        seen = np.array([self._seen @ s.axes for s in self._spectra])
        misfits = self._unexplained + np.sum(seen[:, None] ** 2 / spreads, axis=2) + 1e-300
        freedom = max(self.problem.weights.sum() - self.problem.known.shape[1], 1)
        # A linear model's prior is in units of its noise, which is integrated out.
        costs = misfits if self.problem.is_binary else freedom * np.log(misfits)
        costs = costs + np.log(spreads).sum(axis=2) + np.log((4 + self._ratios) ** 2 / self._ratios)
        costs += 2 / 3 * np.log([[corner] for corner, *_ in _PRIORS])
        if not self.problem.is_binary:
            costs -= 2 * np.log(
                [s.chances_within_noise(self.problem.unseen) for s in self._spectra]
            )
        noises = np.ones(misfits.shape) if self.problem.is_binary else misfits / freedom
        return special.softmax(-costs / 2), noises

    @cached_property
    def _smoother(self) -> Array:
        """m x r: from what is seen to the posterior mean."""
        pairs = zip(self._evidence[0], self._spectra, strict=True)
        return np.sum(
            [s.functions * (chances @ s.gains) @ s.axes.T for chances, s in pairs], axis=0
        )

    def _with_known(self, coefs: Array, errors: Array | float = 0) -> Array:
        known = self._on_known[:, -1] - coefs @ self._on_known[:, :-1].T + errors
        known, confounded = np.hsplit(known, [self.problem.known.shape[1]])
        return np.hstack([known, coefs + confounded @ self.problem.confounders.T])

    @cached_property
    def mean(self) -> Array:
        return self._with_known(self._smoother @ self._seen)

    @cached_property
    def residuals(self) -> Array:
        return self.problem.y - self.problem.expected(self.problem.design @ self.mean)

    @cached_property
    def leverages(self) -> Array:
        """2 x n: those of the known columns, and of the curves."""
        known = np.sum(self._known @ self._inverse * self._known, axis=1)
        rest = np.sum(self._white @ (self._root @ self._smoother) * self._white, axis=1)
        return self._weights * np.array([known, rest])

    def draws(self, units: Units, seed: int) -> Array:
        """Rows of plausible coefficients. Their sampling error is the sandwich over the units."""
        problem, rng, (chances, noises) = self.problem, np.random.default_rng(seed), self._evidence
        own, rest = (np.bincount(units.codes, each) for each in self.leverages)
        left = ((1 - own).clip(0.01) * (1 - own - rest).clip(0.01))[units.codes]
        errors = problem.weights * self.residuals / np.sqrt(left)
        errors *= units.inflation(np.ones(len(errors)))
        unit_scores = totals(np.hstack([self._known, self._white]) * errors[:, None], units.codes)
        unit_scores = np.linalg.qr(unit_scores, "r")
        freedom = max(units.size - own.sum() - rest.sum(), 2)
        tails = np.sqrt(freedom / rng.chisquare(freedom, (_N_DRAWS, 1)))
        chance = rng.normal(size=(_N_DRAWS, len(unit_scores))) @ unit_scores * tails
        of_known, of_seen = np.hsplit(chance, [len(self._ridge)])
        of_known += rng.normal(size=of_known.shape) * np.sqrt(
            self._ridge * np.sum(chances * noises)
        )

        chosen = np.searchsorted(chances.cumsum(), (rng.permutation(_N_DRAWS) + 0.5) / _N_DRAWS)
        kinds, sizes = np.unravel_index(chosen, chances.shape)
        coefs = np.empty((_N_DRAWS, len(problem.frequencies)))
        for kind in np.unique(kinds):
            spectrum, rows = self._spectra[kind], kinds == kind
            # Matheron's rule: a draw of the prior, moved by what the data say beyond it.
            prior = rng.normal(size=coefs[rows].shape) * spectrum.deviations
            prior *= np.sqrt(spectrum.sizes * noises[kind])[sizes[rows], None] * tails[rows]
            beyond = (self._seen + of_seen[rows] - prior @ self._root.T) @ spectrum.axes
            coefs[rows] = prior + beyond * spectrum.gains[sizes[rows]] @ spectrum.functions.T
        return self._with_known(coefs, of_known @ self._inverse)


def solve(problem: RegressionDesign, start: Array | None = None) -> CoefficientPosterior:
    """A logistic model is linearised anew until its log odds settle."""
    linear = np.zeros(len(problem.y)) if start is None else problem.design @ start
    for _ in range(_MAX_STEPS):
        posterior = CoefficientPosterior(problem, linear)
        step = problem.design @ posterior.mean - linear
        if not problem.is_binary or np.mean(step**2) < _SETTLED**2:
            break
        linear = linear + step / max(np.abs(step).max() / 4, 1)
    return posterior
