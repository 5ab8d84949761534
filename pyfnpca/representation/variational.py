"""Fitting the mixed model to curves with gaps or times of their own.

Each variable is `w_0(t) + sum_k z_k w_k(t) + noise`, with the same standard normal z in all.
Every function w has a Gaussian prior whose size and smoothness maximise the marginal likelihood, so
a component that the data do not support shrinks to nothing. Each curve has a noise level of its
own, so that a few wild ones do not earn a component. The algorithm is variational EM, whose
equations are in docs/mixed-model.md.
"""

import copy
from dataclasses import replace
from typing import Literal

import numpy as np
from scipy import linalg, sparse

from ..basis.basis import Basis
from ..basis.demmler_reinsch import DemmlerReinsch
from ..basis.operators import Operator
from ..core.arrays import Array, Indices, whole_number
from ..core.limits import MAX_NONLINEAR_COMPONENTS, MAX_SPARSE_BASIS_SIZE
from ..core.progress import track
from ..data.observations import Observations, Points
from ..smoothing.margins import IRREGULAR_SLACK, covered_range
from ..smoothing.pooling import PooledCurves, choose_basis, spline_basis
from .gaussian_process import MIN_NOISE, GaussianProcess

_MAX_DEFAULT_BASIS_SIZE = 300
_MAX_FITTED_RANK = 50
_MAX_NODES = 2_000
_MAX_STEPS = 300
_MAX_RESAMPLE_STEPS = 60
# For up to this many steps the priors stay loose and the functions count as known, lest a component
# be shrunk away before it has formed.
_FREE_STEPS = 40
# The fit ends when no variance changes by this share in one step.
_TOLERANCE = 5e-4
_RESAMPLE_TOLERANCE = 1e-3
_MIN_INFORMATION = 0.05  # a curve's points would remove under 5% of such a component's variance
_START_NOISE = 1e-2
# The degrees of freedom of the noise's t distribution.
_TAIL = 8  # docs/mixed-model.md gives the origin of this and the other constants
# No curve counts for less, or the rare shapes of extreme curves would be written off as noise.
_MIN_WEIGHT = 0.4

_Stage = Literal["loose", "adapting", "fixed"]


def default_basis(data: Observations, penalty: Operator | int | None) -> Basis:
    """Splines with room for what all the points together can show; the priors do the smoothing."""
    points = data.points()
    distinct, counts = np.unique(points.t), np.bincount(points.curve)
    size = int(np.clip(np.sqrt(len(points.t)), 12, 36))
    typical = int(np.median(counts))
    if typical >= 20:
        grid = distinct
        if len(distinct) > 2 * typical:
            grid = np.unique(np.quantile(points.t, np.linspace(0, 1, typical)))
        rows = np.flatnonzero(counts >= typical)[:500]
        pooled = PooledCurves.of(data[rows].points().joined(len(rows), grid), grid)
        size = max(size, choose_basis(pooled, data.domain).n_basis)
    domain = covered_range(distinct, data.domain, IRREGULAR_SLACK)
    return spline_basis(distinct, domain, min(size, _MAX_DEFAULT_BASIS_SIZE), penalty)


def _nodes(t: Array) -> tuple[Array, Indices]:
    """The distinct times, merged into narrow bins if there are many, and each time's own."""
    nodes, place = np.unique(t, return_inverse=True)
    if len(nodes) <= _MAX_NODES:
        return nodes, place
    shares = np.linspace(0, 1, _MAX_NODES // 2)
    edges = np.union1d(np.quantile(t, shares), nodes[0] + shares * np.ptp(t))
    place = np.unique(np.searchsorted(edges, t), return_inverse=True)[1]
    return np.bincount(place, t) / np.bincount(place), place


class _Variable:
    """One variable's standardised points and its functions, in the Demmler-Reinsch basis."""

    def __init__(
        self, points: Points, n_curves: int, basis: Basis, frequencies: DemmlerReinsch
    ) -> None:
        curve, t, y = points
        nodes, place = _nodes(t)
        self.design = basis(nodes) @ frequencies.to_basis  # nodes x m
        quadrature, weights = basis.quadrature()
        self.level = (
            y.mean() * frequencies.to_basis.T @ (weights @ basis(quadrature)) / sum(weights)
        )
        y = y - (self.design @ self.level)[place]
        self.scale = np.sqrt(np.mean(y**2)) or 1.0
        y, self.n_points = y / self.scale, len(y)
        self.squares, self.lengths = (np.bincount(curve, x, n_curves) for x in (y**2, None))
        self.weights = np.ones(n_curves)
        shape = n_curves, len(nodes)
        self.counts, self.sums = (
            sparse.csr_array((x, (curve, place)), shape) for x in (np.ones(len(y)), y)
        )
        if self.n_points > 0.1 * np.prod(shape):
            self.counts, self.sums = self.counts.toarray(), self.sums.toarray()
        corners = np.geomspace(0.1, 10 * max(frequencies.roughness[-1], 1), 16)[:, None]
        shapes = [(1 + frequencies.roughness / corners) ** -power for power in (0.5, 1, 2)]
        self.shapes = np.vstack(shapes).clip(1e-16)
        self.roughness = frequencies.roughness
        self.noise = _START_NOISE

    def start(self, columns: Array) -> None:
        """Begin with a zero mean and these m x r components."""
        self.functions = np.column_stack([np.zeros(len(columns)), columns])  # m x (1 + r)
        self.priors = np.tile(1 / (1 + self.roughness[:, None] / 100), len(self.functions.T))
        self.variances = np.zeros((len(self.design), len(self.functions.T)))  # at the nodes

    def evidence(self) -> tuple[Array, Array]:
        """Each curve's quadratic and linear terms in (1, z) of its squared error over its noise."""
        values = self.design @ self.functions
        size = values.shape[1]
        products = (values[:, :, None] * values[:, None, :]).reshape(len(values), -1)
        products[:, :: size + 1] += self.variances
        self.quadratic = (self.counts @ products).reshape(-1, size, size)
        self.linear = self.sums @ values
        precisions = self.weights[:, None] / self.noise
        return self.quadratic * precisions[..., None], self.linear * precisions

    def update(self, first: Array, second: Array, copies: Array, stage: _Stage) -> None:
        """Refit each function in turn, then the noise, to these moments of (1, z).

        Each curve counts `copies` times.
        """
        errors = self.squares - 2 * np.einsum("ik,ik->i", self.linear, first)
        errors = (errors + np.einsum("ikl,ikl->i", self.quadratic, second)).clip(0)
        n_points = max(copies @ self.lengths, 1)
        self.mean_noise = max(copies @ errors / n_points, MIN_NOISE)
        self.weights = ((_TAIL + self.lengths) / (_TAIL + errors / self.noise)).clip(_MIN_WEIGHT)
        # Holding the weights' average at 1 speeds the noise's convergence.
        self.weights /= np.average(self.weights, weights=copies)
        weights = copies * self.weights
        first, second = first * weights[:, None], second * weights[:, None, None]
        size = first.shape[1]
        moments = (self.counts.T @ second.reshape(len(second), -1)).reshape(-1, size, size)
        targets = self.sums.T @ first
        values = self.design @ self.functions
        self.error = np.zeros(2 * self.functions.shape[:1])
        for k in range(size):
            values[:, k] = 0
            target = targets[:, k] - np.einsum("uk,uk->u", moments[:, k], values)
            prior = np.sqrt(self.priors[:, k])
            scaled = self.design * prior
            precision = (scaled.T * (moments[:, k, k] / self.noise)) @ scaled
            precision.flat[:: len(prior) + 1] += 1
            root = linalg.lapack.dtrtri(np.linalg.cholesky(precision), lower=True)[0]
            spread = scaled @ root.T
            whitened = root.T @ (target @ spread) / self.noise
            self.functions[:, k], values[:, k] = prior * whitened, scaled @ whitened
            if stage != "loose":
                self.variances[:, k] = np.einsum("um,um->u", spread, spread)
            if stage == "adapting":
                self.error += (root * prior).T @ (root * prior)
                self._adapt_prior(k, whitened, np.sum(root**2, axis=0))
        squared_error = (
            self.squares @ weights
            - 2 * np.sum(targets * values)
            + np.sum((moments @ values[..., None])[..., 0] * values)
            + np.einsum("ukk,uk->", moments, self.variances)
        )
        self.noise = max(squared_error / n_points, MIN_NOISE)

    def _adapt_prior(self, k: int, whitened: Array, posterior_variance: Array) -> None:
        """Move function k's prior towards the spectrum that best explains the data's part in it."""
        prior = self.priors[:, k]
        determined = (1 - posterior_variance).clip(1e-12)
        estimate, variance = (
            prior * (whitened / determined) ** 2,
            prior * posterior_variance / determined,
        )
        sizes = np.full((len(self.shapes), 1), prior[0])
        for _ in range(6):
            totals = sizes * self.shapes + variance
            weights = (self.shapes / totals) ** 2
            excess = np.sum(weights * (estimate - variance) / self.shapes, axis=1) / weights.sum(1)
            sizes = excess[:, None].clip(sizes / 4, 1e6)
        totals = sizes * self.shapes + variance
        costs = np.sum(np.log(totals) + estimate / totals, axis=1) / 2
        chances = np.exp(costs.min() - costs)
        best = np.exp(chances @ np.log(sizes * self.shapes) / chances.sum())
        self.priors[:, k] = np.sqrt(prior * best).clip(1e-30)

    def change_coordinates(self, matrix: Array, stage: _Stage) -> None:
        """New functions as combinations of the old."""
        self.functions, self.variances = self.functions @ matrix, self.variances @ matrix**2
        is_fixed = stage == "fixed"
        self.priors = self.priors[:, : matrix.shape[1]] if is_fixed else self.priors @ matrix**2


def _latent_moments(variables: list[_Variable]) -> tuple[Array, Array]:
    """The E step: each curve's first and second moments of (1, z)."""
    terms = [variable.evidence() for variable in variables]
    quadratic, linear = (sum(parts) for parts in zip(*terms, strict=True))
    covariance = np.linalg.inv(quadratic[:, 1:, 1:] + np.eye(linear.shape[1] - 1))
    mean = (covariance @ (linear[:, 1:] - quadratic[:, 1:, 0])[..., None])[..., 0]
    first = np.column_stack([np.ones(len(mean)), mean])
    second = first[:, :, None] * first[:, None, :]
    second[:, 1:, 1:] += covariance
    return first, second


def _standardise(variables: list[_Variable], average: Array, stage: _Stage) -> None:
    """Make z white and the components orthogonal, which speeds EM up, and drop the dead ones."""
    matrix = np.linalg.cholesky(average)
    components = np.vstack([v.functions / np.sqrt(v.noise) for v in variables]) @ matrix[:, 1:]
    _, sizes, turn = np.linalg.svd(components, full_matrices=False)
    n_points = max(variable.n_points for variable in variables)
    alive = max(int(np.sum(sizes**2 * n_points > 0.1)), 1)
    matrix = np.column_stack([matrix[:, 0], matrix[:, 1:] @ turn[:alive].T])
    for variable in variables:
        variable.change_coordinates(matrix, stage)


def _log_variances(variables: list[_Variable]) -> Array:
    """Of the noise, and of each component with the noise added."""
    return np.log([v.noise + np.append(np.sum(v.functions**2, axis=0)[1:], 0) for v in variables])


def _variables(data: Observations, basis: Basis, frequencies: DemmlerReinsch) -> list[_Variable]:
    points, variables = data.points(), []
    for index, y in enumerate(points.values.T):
        seen = ~np.isnan(y)
        if not seen.any():
            name = repr(data.variables[index]) if data.variables else index
            raise ValueError(f"Variable {name} has no values. Leave it out.")
        own = Points(points.curve[seen], points.t[seen], y[seen])
        variables.append(_Variable(own, len(data), basis, frequencies))
    p, m = len(variables), len(frequencies.roughness)
    longest = int(np.bincount(points.curve).max())
    rank = min(p * m, len(data) - 1, _MAX_FITTED_RANK, p * (2 * longest + 2))
    for index, variable in enumerate(variables):
        columns = np.zeros((m, rank))
        own_columns = np.arange(index, rank, p)
        columns[own_columns // p, own_columns] = 0.7 / (1 + own_columns // p)
        variable.start(columns)
    return variables


def _iterate(
    variables: list[_Variable], copies: Array, stage: _Stage, watched: int | None = None
) -> None:
    """EM steps, until the first `watched` components, or all of them and the noise, settle."""
    previous = np.empty(0)
    n_steps = _MAX_RESAMPLE_STEPS if stage == "fixed" else _MAX_STEPS
    for step in track(range(n_steps), "Fitting the sparse model", n_steps):
        first, second = _latent_moments(variables)
        for variable in variables:
            variable.update(first, second, copies, stage)
        _standardise(variables, np.tensordot(copies / copies.sum(), second, 1), stage)
        sizes = _log_variances(variables)[:, :watched]
        change = np.abs(sizes - previous).max() if previous.shape == sizes.shape else np.inf
        if stage == "loose":
            if step >= _FREE_STEPS or change < 20 * _TOLERANCE:
                stage = "adapting"
        elif change < (_TOLERANCE if stage == "adapting" else _RESAMPLE_TOLERANCE):
            break
        previous = sizes


class VariationalFit:
    """The fit to these curves, with its rank, smoothness and noise from the data.

    Beyond the basis's domain, its curves level off.
    """

    def __init__(self, data: Observations, basis: Basis, penalty: Operator | int | None) -> None:
        whole_number(basis.n_basis, "n_basis for curves with gaps", 1, MAX_SPARSE_BASIS_SIZE)
        self._data, self._basis = data, basis
        operator = None if penalty is None else basis.checked_operator(penalty)
        self._frequencies = DemmlerReinsch.of(basis, operator)
        self._variables = _variables(data, basis, self._frequencies)
        _iterate(self._variables, np.ones(len(data)), "loose")
        self.rank = self._variables[0].functions.shape[1] - 1

    def process(self) -> GaussianProcess:
        """The model of a new curve, which allows for the errors of the fit."""
        model, to_basis = self._plain(self._variables), self._frequencies.to_basis
        errors = [v.scale**2 * to_basis @ v.error @ to_basis.T for v in self._variables]
        moments, noise = model.moments(len(self._data)), model.noise_variance
        model = GaussianProcess.from_moments(
            self._basis, moments, noise, linalg.block_diag(*errors)
        )
        # Columns that no curve's points could tell anything about would only slow predictions.
        loadings = model.functions(self._basis.quadrature()[0])[1]
        longest = np.array([variable.lengths.max() for variable in self._variables])
        information = (longest / noise) @ np.mean(loadings**2, axis=0)
        kept = max(int(np.sum(information > _MIN_INFORMATION)), self.rank, MAX_NONLINEAR_COMPONENTS)
        model = replace(model, factor=model.factor[:, :kept], noise_variance=noise)
        return model.on_domain(self._data.domain)

    def resampled(self, copies: Array, n_components: int) -> GaussianProcess:
        """The supported components, refitted under the same priors to so many copies of each."""
        variables = [copy.copy(variable) for variable in self._variables]
        for variable in variables:
            variable.functions, variable.variances = (
                variable.functions.copy(),
                variable.variances.copy(),
            )
        _iterate(variables, copies, "fixed", n_components)
        return self._plain(variables).on_domain(self._data.domain)

    def _plain(self, variables: list[_Variable]) -> GaussianProcess:
        to_basis = self._frequencies.to_basis
        mean = np.concatenate(
            [to_basis @ (v.level + v.scale * v.functions[:, 0]) for v in variables]
        )
        factor = np.vstack([v.scale * to_basis @ v.functions[:, 1:] for v in variables])
        noise = np.array([v.mean_noise * v.scale**2 for v in variables])
        return GaussianProcess(self._basis, mean, factor, noise)
