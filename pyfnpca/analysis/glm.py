"""Linear and logistic regression on scores: the fit, the choice of K, and the uncertainty."""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from ..core.arrays import Array, Indices, Mask
from ..estimator.clusters import split
from ..model.latent import totals

# A standardised logistic coefficient has a normal prior of scale 2.5, the scale of Gelman et al.
# (2008), so that outcomes which the scores separate still give finite coefficients.
_LOGISTIC_RIDGE = 2.5**-2
_LINEAR_RIDGE = 1e-9  # only so that collinear covariates are solvable
_MAX_NEWTON_STEPS = 50
# Small samples leave one subject out at a time. Larger ones get fewer folds, down to ten.
_FOLDS_TIMES_CURVES = 20_000
_RIDGES = np.append(0, 10.0 ** np.arange(-6, -0.9, 0.5))  # as shares of the first score's variance
# Akaike's weights have 2. Held-out errors are noisier than his criterion, and flatter weights
# predicted better in benchmarks/regression.py.
_TEMPERATURE = 8
# The least ridge on components that look like noise, as a share of the last reliable one's
# variance. More predicted worse from real spectra, and less gave wild coefficient functions.
_NOISE_RIDGE = 0.03
# The band's priors: judgements, which benchmarks/regression.py checks.
_CUTOFFS, _DECAYS, _STEEPNESS = (3, 6, 12, 24, 48), (0, 2), 8
_HOPELESS = 20  # a prior that is exp(-10) times as likely as a narrower one ends the search
_DRAWS = 2_000
_MAX_LEVERAGE = 0.9


class Problem(NamedTuple):
    """The columns are ones, the standardised covariates, and then the standardised scores."""

    design: Array
    y: Array
    n_known: int  # columns before the scores
    is_binary: bool

    def with_components(self, count: int) -> "Problem":
        return self._replace(design=self.design[:, : self.n_known + count])

    @property
    def ridge(self) -> Array:
        ridge = _LOGISTIC_RIDGE if self.is_binary else _LINEAR_RIDGE
        return np.append(_LINEAR_RIDGE, np.full(self.design.shape[1] - 1, ridge))

    def expected(self, coefs: Array) -> Array:
        linear = coefs @ self.design.T
        return special.expit(linear) if self.is_binary else linear

    def deviances(self, coefs: Array) -> Array:
        linear = coefs @ self.design.T
        if self.is_binary:
            return 2 * (np.logaddexp(0, linear) - self.y * linear)
        return (self.y - linear) ** 2

    def curvatures(self, expected: Array) -> Array:
        return expected * (1 - expected) if self.is_binary else np.ones(expected.shape)

    def solve(
        self, weights: Array, ridge: Array, start: Array | None = None
    ) -> tuple[Array, Array]:
        """Coefficients and the Hessian by Newton's method, for each row of the curves' weights."""
        coefs = np.zeros((*weights.shape[:-1], len(ridge))) if start is None else start
        for _ in range(_MAX_NEWTON_STEPS):
            expected = self.expected(coefs)
            weighted = self.design.T * (weights * self.curvatures(expected))[..., None, :]
            hessian = weighted @ self.design + np.diag(ridge)
            gradient = (weights * (self.y - expected)) @ self.design - ridge * coefs
            step = np.linalg.solve(hessian, gradient[..., None])[..., 0]
            if not self.is_binary or (size := np.abs(step).max()) < 1e-6:
                return coefs + step, hessian
            coefs = coefs + step / max(size / 2, 1)
        return coefs, hessian

    def fitted(self) -> Array:
        return self.solve(np.ones(len(self.y)), self.ridge)[0]


def _linear_path(
    problem: Problem, is_tested: Mask, ridge: Array, sizes: Array
) -> tuple[Array, Array]:
    """Held-out errors (ridges x K), and the coefficients from all curves (ridges x K x columns).

    A Cholesky factor holds those of all its leading blocks, so one solve serves every K.
    """
    X, y, known = problem.design, problem.y, problem.n_known
    ridges = np.pad(len(y) * np.outer(_RIDGES, sizes**-2), ((0, 0), (known, 0))) + ridge
    normal, pulls = X.T @ X + ridges[:, None] * np.eye(X.shape[1]), X.T @ y

    def path(normal: Array, pulls: Array) -> Array:
        inverse = np.linalg.inv(np.linalg.cholesky(normal))
        return np.cumsum(inverse * (inverse @ pulls)[..., None], axis=1)[:, known:]

    errors = np.zeros((len(_RIDGES), len(sizes)))
    for rows in is_tested:
        coefs = path(normal - X[rows].T @ X[rows], pulls - X[rows].T @ y[rows])
        errors += np.sum((coefs @ X[rows].T - y[rows]) ** 2, axis=2)
    return errors / len(y), path(normal, pulls)


def _logistic_path(problem: Problem, is_tested: Mask, ridge: Array) -> tuple[Array, Array]:
    """The same, under the one prior."""
    weights = np.vstack([~is_tested, np.ones(len(problem.y))])
    coefs, errors, path = np.zeros((len(weights), problem.design.shape[1])), [], []
    for size in range(problem.n_known + 1, problem.design.shape[1] + 1):
        part = problem.with_components(size - problem.n_known)
        coefs[:, :size] = part.solve(weights, ridge[:size], coefs[:, :size])[0]
        errors.append(part.deviances(coefs[:-1, :size])[is_tested].mean())
        path.append(coefs[-1].copy())
    return np.array([errors]), np.array([path])


def cross_validated(
    problem: Problem, sizes: Array, clusters: Indices, n_reliable: int
) -> tuple[Array, Array]:
    """Coefficients for the K that held-out clusters favour, and each K's least mean deviance.

    The one best fit is a noisy choice, so all are averaged by how well they predicted. K is where
    the components after it together add less to that average than Akaike's price for one more.
    `sizes` are the scores' standard deviations, relative to the first. Those past `n_reliable`
    look like noise, where a chance gain makes a huge coefficient, so they are always shrunk.
    """
    count = int(clusters.max()) + 1
    n_folds = min(count, max(_FOLDS_TIMES_CURVES // len(clusters), 10))
    is_tested = split(clusters, n_folds) == np.arange(n_folds)[:, None]
    floors = len(clusters) * _NOISE_RIDGE * (sizes[:n_reliable].min() / sizes) ** 2
    floors[:n_reliable] = 0
    ridge = problem.ridge + np.pad(floors, (problem.n_known, 0))
    if problem.is_binary:
        errors, paths = _logistic_path(problem, is_tested, ridge)
        costs, noise = errors, 1.0
    else:
        errors, paths = _linear_path(problem, is_tested, ridge, sizes)
        costs, noise = np.log(errors + 1e-300), errors.min()
    coefs = np.tensordot(special.softmax(-count * costs / _TEMPERATURE), paths, 2)
    shares = coefs[problem.n_known :] ** 2 * problem.curvatures(problem.expected(coefs)).mean()
    kept = max(int(np.sum(np.cumsum(shares[::-1]) > 2 * noise / count)), 1)
    return coefs[: problem.n_known + kept], errors.min(axis=0)


def subject_weights(residuals: Array, subjects: Indices) -> Array:
    """Each curve's share of an independent one, from how alike its subject's errors are."""
    sizes, squares = np.bincount(subjects), np.bincount(subjects, residuals**2)
    products = np.sum(np.bincount(subjects, residuals) ** 2) - squares.sum()
    correlation = np.clip(products / (squares @ (sizes - 1) or np.inf), 0, 1)
    return 1 / (1 + (sizes[subjects] - 1) * correlation)


def _candidates(problem: Problem, sizes: Array, weights: Array) -> Iterator[tuple[Any, ...]]:
    """For each prior: twice the minus log of its chance, its mode, Hessian and precisions."""
    known, ranks = problem.n_known, np.arange(1, len(sizes) + 1)
    freedom = max(weights.sum() - known, 1)
    for cutoff, decay in product(_CUTOFFS, _DECAYS):
        shape = ranks**decay * (1 + (ranks / cutoff) ** _STEEPNESS) / sizes**2
        coefs, least = None, np.inf
        for scale in 10.0 ** np.arange(-2, 4.1 if problem.is_binary else 12.1, 0.5):
            ridge = np.append(problem.ridge[:known], shape / scale)
            coefs, hessian = problem.solve(weights, ridge, coefs)
            misfit = weights @ problem.deviances(coefs) + ridge @ coefs**2
            # A linear model's prior is in units of its noise, which is integrated out.
            cost = misfit if problem.is_binary else freedom * np.log(misfit + 1e-300)
            cost += np.linalg.slogdet(hessian)[1] - np.log(ridge).sum()
            yield cost, coefs, hessian, ridge * (1 if problem.is_binary else misfit / freedom)
            if cost > (least := min(least, float(cost))) + _HOPELESS:
                break


def posterior_draws(problem: Problem, sizes: Array, weights: Array, subjects: Indices) -> Array:
    """Rows of plausible coefficients, with no component left out.

    That of harmonic k has a normal prior, whose variance falls as a power of k, and steeply past a
    cutoff. The priors are mixed by their marginal likelihood. The sampling part of each posterior's
    covariance is the sandwich over subjects.
    """
    X, rng, draws = problem.design, np.random.default_rng(0), []
    candidates = list(_candidates(problem, sizes, weights))
    chances = special.softmax([-candidate[0] / 2 for candidate in candidates])
    chosen = np.searchsorted(chances.cumsum(), (np.arange(_DRAWS // 10) + 0.5) / (_DRAWS // 10))
    for index, count in zip(*np.unique(chosen, return_counts=True), strict=True):
        _, coefs, hessian, prior = candidates[index]
        expected, inverse = problem.expected(coefs), np.linalg.inv(hessian)
        leverages = weights * problem.curvatures(expected) * np.sum(X @ inverse * X, axis=1)
        pulls = totals(X * (weights * (problem.y - expected))[:, None], subjects)
        pulls /= np.sqrt(1 - np.bincount(subjects, leverages).clip(0, _MAX_LEVERAGE))[:, None]
        root = np.linalg.qr(np.vstack([pulls, np.diag(np.sqrt(prior))]), "r") @ inverse
        freedom = max(len(pulls) - leverages.sum(), 2)
        errors = rng.normal(size=(5 * count, len(root))) @ root
        errors /= np.sqrt(rng.chisquare(freedom, (5 * count, 1)) / freedom)
        draws += [coefs + errors, coefs - errors]
    return np.vstack(draws)
