"""Fitting the mixed model to curves with gaps or times of their own.

Each variable is `sum_k x_k w_k(t) + noise`, with the same coordinates x in all (see `latent.py`).
Every function w has a Gaussian prior whose size and smoothness maximise the marginal likelihood, so
a component that the data do not support shrinks to nothing. Each curve has a noise level of its
own, so that a few wild ones do not earn a component. The algorithm is variational EM, whose
equations are in docs/mixed-model.md.
"""

from dataclasses import replace
from functools import cached_property, reduce
from operator import add

import numpy as np
from scipy import linalg
from sklearn.exceptions import ConvergenceWarning

from ..basis.basis import Basis
from ..basis.demmler_reinsch import DemmlerReinsch
from ..basis.operators import Operator
from ..core.arrays import Array, whole_number
from ..core.limits import MAX_NONLINEAR_COMPONENTS, MAX_SPARSE_BASIS_SIZE
from ..core.progress import track
from ..core.warning import warn
from ..data.observations import Observations
from ..data.points import Points
from ..smoothing.margins import IRREGULAR_SLACK, covered_range, widened
from ..smoothing.pooling import PooledCurves, choose_basis, spline_basis
from .anderson import fixed_point
from .gaussian_process import MIN_NOISE, GaussianProcess
from .latent import Layout
from .variable_fit import Stage, VariableFit

_MAX_DEFAULT_BASIS_SIZE = 300
_MAX_FITTED_RANK = 50
# A fit that keeps this share of its components may have wanted more.
_CROWDED = 0.75
_MAX_STEPS = 2_000  # five times what the slowest real set takes
_MAX_RESAMPLE_STEPS = 60
# For up to this many steps the priors stay loose and the functions count as known, lest a component
# be shrunk away before it has formed.
_FREE_STEPS = 40
# The noise's profile along the curve is chosen at these steps, and then rests so that EM settles.
_NOISE_STEPS = range(10, 80, 5)
# The fit ends when no variance changes by this share in one step.
_TOLERANCE = 5e-4
# A refit ends when its next move is such a share of the way so far. EM is slower, and the moves to
# come add up to more, the more of the leading scores' variance their curves' points leave unknown.
_UNKNOWN_SHARES, _RESAMPLE_TOLERANCES = (0.03, 0.15), (0.2, 0.03)
_MIN_INFORMATION = 0.05  # a curve's points would remove under 5% of such a component's variance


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


def _variables(data: Observations, basis: Basis, frequencies: DemmlerReinsch) -> list[VariableFit]:
    points, variables = data.points(), []
    for index, y in enumerate(points.values.T):
        seen = ~np.isnan(y)
        if not seen.any():
            name = repr(data.variables[index]) if data.variables else index
            raise ValueError(f"Variable {name} has no values. Leave it out.")
        own = Points(points.curve[seen], points.t[seen], y[seen])
        variables.append(VariableFit(own, len(data), basis, frequencies))
    return variables


def _start(variables: list[VariableFit], layout: Layout, rank: int) -> None:
    """A zero mean, and at each level the smoothest functions, of each variable in turn."""
    p = len(variables)
    for index, variable in enumerate(variables):
        columns = np.zeros((len(variable.roughness), max(rank, layout.n_shared)))
        own = np.arange(index, columns.shape[1], p)
        columns[own // p, own] = 0.7 / (1 + own // p)
        known = np.zeros((len(columns), layout.design.shape[1]))
        variable.start(np.hstack([known, columns[:, : layout.n_shared], columns[:, :rank]]))


def _moments(variables: list[VariableFit], layout: Layout) -> tuple[Array, Array]:
    terms = [variable.evidence() for variable in variables]
    return layout.moments(*(reduce(add, parts) for parts in zip(*terms, strict=True)))


def _step(variables: list[VariableFit], layout: Layout, copies: Array, stage: Stage) -> Layout:
    """One step of EM. Then the coordinates are made white, which speeds it up."""
    first, second = _moments(variables, layout)
    for variable in variables:
        variable.update(first, second, copies, stage)
    matrix = layout.whitening(second, copies)
    if stage != "fixed":
        known, shared, own = (matrix[:, block] for block in layout.blocks)
        shared, own = _principal(variables, shared), _principal(variables, own)
        matrix, layout = np.hstack([known, shared, own]), replace(layout, n_shared=shared.shape[1])
    for variable in variables:
        variable.change_coordinates(matrix, stage)
    return layout


def _in_noise_units(variables: list[VariableFit]) -> Array:
    return np.vstack([v.functions / np.sqrt(v.noise) for v in variables])


def _principal(variables: list[VariableFit], columns: Array) -> Array:
    """These combinations of the functions, made orthogonal and without the dead ones."""
    _, sizes, turn = np.linalg.svd(_in_noise_units(variables) @ columns, full_matrices=False)
    n_points = max(variable.n_points for variable in variables)
    return columns @ turn[: max(int(np.sum(sizes**2 * n_points / len(variables) > 0.1)), 1)].T


def _log_variances(variables: list[VariableFit], layout: Layout) -> Array:
    """Of the noise, and of each component with the noise added, on average over the variables."""
    sizes = np.sum(_in_noise_units(variables) ** 2, axis=0)[layout.design.shape[1] :]
    noise = np.mean([np.log(variable.noise) for variable in variables])
    return noise + np.log1p(np.append(sizes / len(variables), 0))


def _converge(variables: list[VariableFit], layout: Layout) -> Layout:
    previous, copies = np.empty(0), np.ones(len(layout.subjects))
    stage: Stage = "loose"
    for step in track(range(_MAX_STEPS), "Fitting the sparse model", _MAX_STEPS):
        if step in _NOISE_STEPS:
            moments = _moments(variables, layout)
            for variable in variables:
                variable.adapt_noise(*moments)
        layout = _step(variables, layout, copies, stage)
        sizes = _log_variances(variables, layout)
        change = np.abs(sizes - previous).max() if previous.shape == sizes.shape else np.inf
        if stage == "loose":
            if step >= _FREE_STEPS or change < 20 * _TOLERANCE:
                stage = "adapting"
        elif change < _TOLERANCE:
            return layout
        previous = sizes
    warn(
        ConvergenceWarning(
            f"The model for sparse curves had not settled after {_MAX_STEPS} steps. If the values "
            "are skewed, analyse their logarithms."
        )
    )
    return layout


class VariationalFit:
    """The fit to these curves, with its rank, smoothness and noise from the data.

    Beyond the basis's domain, its curves level off. A `layout` adds a level for subjects. Both
    levels then start with its `n_shared` components.
    """

    def __init__(
        self,
        data: Observations,
        basis: Basis,
        penalty: Operator | int | None,
        layout: Layout | None = None,
    ) -> None:
        whole_number(basis.n_basis, "n_basis for curves with gaps", 1, MAX_SPARSE_BASIS_SIZE)
        self._data, self._basis = data, basis
        operator = None if penalty is None else basis.checked_operator(penalty)
        self._frequencies = DemmlerReinsch.of(basis, operator)
        self._variables = _variables(data, basis, self._frequencies)
        p, m = len(self._variables), len(self._frequencies.roughness)
        layout = layout or Layout.independent(len(data))
        layout = replace(layout, n_shared=min(layout.n_shared, p * m))
        each = min(m, 2 * int(np.bincount(data.points().curve).max()) + 2)
        most = min(layout.n_shared or p * each, p * m, len(data) - 1, _MAX_FITTED_RANK)
        # Variables mostly share their components, so a fit gets room for more only if it needs it.
        for rank in np.unique(np.minimum((layout.n_shared or each) * 2 ** np.arange(6), most)):
            _start(self._variables, layout, rank)
            self._layout = _converge(self._variables, layout)
            self.rank = self._variables[0].functions.shape[1] - layout.design.shape[1]
            if self.rank < _CROWDED * rank:
                break

    def process(self) -> GaussianProcess:
        """The model of a new curve, which allows for the errors of the fit."""
        model = self._plain(self._variables)
        moments, noise = model.moments(len(self._data)), model.noise_variance
        model = GaussianProcess.from_moments(self._basis, moments, noise, self._error(slice(None)))
        # Columns that no curve's points could tell anything about would only slow predictions.
        loadings = model.functions(self._basis.quadrature()[0])[1]
        longest = np.array([variable.lengths.max() for variable in self._variables])
        information = (longest / noise) @ np.mean(loadings**2, axis=0)
        kept = max(int(np.sum(information > _MIN_INFORMATION)), self.rank, MAX_NONLINEAR_COMPONENTS)
        t = np.linspace(*self._basis.domain, 101)
        profile = np.column_stack(
            [t, *(variable.relative_noise(t) for variable in self._variables)]
        )
        model = replace(
            model, factor=model.factor[:, :kept], noise_variance=noise, noise_profile=profile
        )
        return model.on_domain(self._data.domain)

    def levels(self) -> tuple[Array, Array, Array, Array]:
        """The design's coefficients (rows), both levels' covariances, and the noise variance."""
        functions, (known, *levels) = self._functions(self._variables), self._layout.blocks
        each = widened(self._basis, self._data.domain)[1]
        wide = np.kron(np.eye(len(self._variables)), each)
        between, within = (
            wide @ (functions[:, level] @ functions[:, level].T + self._error(level)) @ wide.T
            for level in levels
        )
        return (
            (wide @ functions[:, known]).T,
            between,
            within,
            self._plain(self._variables).noise_variance,
        )

    @property
    def n_shared(self) -> int:
        """How many of the components are between subjects."""
        return self._layout.n_shared

    @cached_property
    def _unknown(self) -> Array:
        """Each coordinate's posterior variance, on average over the curves."""
        first, second = _moments(self._variables, self._layout)
        return np.diag(second.mean(axis=0)) - np.mean(first**2, axis=0)

    def resampled(self, copies: Array, n_components: int) -> GaussianProcess:
        """The supported components, refitted under the same priors to so many copies of each."""
        rows = np.flatnonzero(copies)
        variables = [variable.of_curves(rows) for variable in self._variables]
        layout, noise = self._layout[rows], np.array([v.noise for v in variables])
        functions = np.array([v.functions for v in variables])
        # The leading components count relative to their sizes, and the mean as the largest does.
        sizes = 1 + np.linalg.norm(_in_noise_units(variables), axis=0)
        leading = np.sort(sizes[layout.design.shape[1] :])[-n_components:]
        sizes[: layout.design.shape[1]] = leading[-1]
        units = np.sqrt(noise)[:, None, None] * sizes.clip(leading[0])

        def step(point: Array) -> Array:
            parts = point[len(noise) :].reshape(functions.shape) * units
            for variable, log_noise, part in zip(variables, point, parts, strict=False):
                variable.noise, variable.functions = max(np.exp(log_noise), MIN_NOISE), part
            _step(variables, layout, copies[rows], "fixed")
            return state()

        def state() -> Array:
            scaled = np.array([v.functions for v in variables]) / units
            return np.append(np.log([v.noise for v in variables]), scaled)

        unknown = max(self._unknown[b][:n_components].max(initial=0) for b in layout.blocks[1:])
        tolerance = float(np.interp(unknown, _UNKNOWN_SHARES, _RESAMPLE_TOLERANCES))
        fixed_point(step, state(), tolerance, _MAX_RESAMPLE_STEPS)
        return self._plain(variables).on_domain(self._data.domain)

    def _functions(self, variables: list[VariableFit]) -> Array:
        """The stacked coefficients of each coordinate's function, as columns."""
        parts = [v.scale * v.functions for v in variables]
        for part, variable in zip(parts, variables, strict=True):
            part[:, 0] += variable.level
        return np.vstack([self._frequencies.to_basis @ part for part in parts])

    def _error(self, columns: slice) -> Array:
        to_basis = self._frequencies.to_basis
        errors = (v.scale**2 * to_basis @ v.error(columns) @ to_basis.T for v in self._variables)
        return linalg.block_diag(*errors)

    def _plain(self, variables: list[VariableFit]) -> GaussianProcess:
        functions, n_known = self._functions(variables), self._layout.design.shape[1]
        noise = np.array([v.mean_noise * v.scale**2 for v in variables])
        return GaussianProcess(self._basis, functions[:, 0], functions[:, n_known:], noise)
