"""From the moments of curves to their `Components`, under the settings of an `FPCA`."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..basis.basis import Basis, gram
from ..core.arrays import Array, finite_array
from ..core.errors import InputError, Term
from ..data.curves import Curves
from ..data.inputs import Data
from ..data.schema import observed
from ..representation.interface import Representation
from ..representation.moments import Moments, stack_variables, unstack_variables
from .components import Components
from .eigenproblem import RankError, metric_root, numerical_rank, solve_eigenproblem
from .harmonic_penalty import cross_validated_lambda
from .identification import unidentified
from .rotation import varimax_of


def solve(
    model: Any,
    representation: Representation,
    moments: Moments,
    variable_shape: tuple[int, ...],
    sample: Data | None,
) -> Components:
    """`model` holds the settings, and `sample` some of the curves."""
    weights = _weights(model.variable_weights, representation.basis, moments, sample)
    problem = model, representation, moments, variable_shape, weights
    if not isinstance(model.harmonic_lam, str):
        return _solve(*problem, float(model.harmonic_lam))
    if sample is None:
        raise ValueError("This model came without its curves, so it cannot go on. Fit anew.")
    harmonics, curves = _solve(*problem, 0.0).harmonics, representation.curves(sample)
    lam = cross_validated_lambda(
        curves, harmonics.basis, model.harmonic_penalty, weights, len(harmonics), model.center
    )
    # The best lambda falls in proportion as curves are added.
    return _solve(*problem, lam * len(sample) / moments.count)


def _solve(
    model: Any,
    representation: Representation,
    moments: Moments,
    variable_shape: tuple[int, ...],
    weights: Array,
    lam: float,
) -> Components:
    basis, center = representation.basis, bool(model.center)
    harmonic_basis, covariance = model.harmonic_basis or basis, moments.second(center)
    root = metric_root(harmonic_basis, lam, model.harmonic_penalty)
    values, rows = solve_eigenproblem(covariance, gram(harmonic_basis, basis), root, weights)
    metric = np.kron(np.diag(weights), gram(basis, basis))
    rank = numerical_rank(values, float(moments.mean @ metric @ moments.mean))
    count = _count(model.n_components, values, min(rank, moments.count - center))

    rotation, tied = np.eye(count), unidentified(values, count, moments.count)
    if model.rotation:
        rotation = varimax_of(rows[:count], harmonic_basis, weights)
        # A rotation depends on the span alone, which only a tie at its edge leaves open.
        tied = tuple(range(count)) if unidentified(values[count - 1 :], 1, moments.count) else ()
    components = Components(
        representation,
        moments,
        mean=Curves(basis, unstack_variables(moments.mean[None], variable_shape)),
        harmonics=Curves(
            harmonic_basis, unstack_variables(rotation.T @ rows[:count], variable_shape)
        ),
        center=center,
        variable_weights=weights,
        eigenvalues=values,
        explained_variance_ratio=values[:count] @ rotation**2 / values.sum(),
        explained=1.0,
        harmonic_lam=lam,
        rotation=rotation if model.rotation else None,
        unidentified=tuple(sorted({*tied, *unsupported(representation, center, count)})),
    )
    loadings = stack_variables(components.loadings(basis))
    captured = np.linalg.solve(components.harmonic_gram, loadings @ covariance @ loadings.T)
    error = max(np.sum(covariance * metric) - np.trace(captured), 0)
    total = np.sum(moments.second() * metric)
    return replace(components, explained=float(1 - error / total)) if total else components


def unsupported(representation: Representation, center: bool, count: int) -> range:
    """The components past those that the points gave any sign of."""
    rank = representation.rank
    return range(count if rank is None else rank + (not center), count)


def _weights(given: Any, basis: Basis, moments: Moments, sample: Data | None) -> Array:
    n_variables = len(moments.mean) // basis.n_basis
    if given is None:
        return np.ones(n_variables)
    if isinstance(given, str) and given == "variance":
        shape = 2 * (n_variables, basis.n_basis)
        variances, levels = (
            np.einsum("vivj,ij->v", moments.second(center).reshape(shape), gram(basis, basis))
            for center in (True, False)
        )
        # A constant variable varies by rounding, or by the floor of a mixed model.
        varies = variances > 1e-24 * levels
        if sample is not None:
            values = observed(sample).points().values
            varies &= np.fmax.reduce(values) != np.fmin.reduce(values)
        return 1 / np.where(varies, variances, 1)
    weights = finite_array([] if isinstance(given, str) else given, "variable_weights")
    if weights.shape != (n_variables,) or (weights <= 0).any():
        allowed = f'"variance" or {n_variables} positive number(s)'
        raise InputError(Term("variable_weights"), f" must be {allowed}, not {given!r}.")
    return weights.copy()


def _count(wanted: float, eigenvalues: Array, rank: int) -> int:
    if rank == 0:
        raise ValueError("All curves are the same, so there is no variation to analyse.")
    if wanted < 1:
        shares = np.cumsum(eigenvalues) / eigenvalues.sum()
        return min(int(np.searchsorted(shares, wanted)) + 1, rank)
    if wanted > rank:
        raise RankError(
            Term("n_components", wanted),
            f" exceeds the rank of the data: the curves vary in only {rank} direction(s). "
            f"Ask for at most {rank}.",
        )
    return int(wanted)
