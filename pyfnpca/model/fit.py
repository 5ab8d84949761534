"""The order of the steps that fit the model, and refit it to resamples (docs/model.md)."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from ..basis.basis import Basis
from ..core.arrays import Array
from ..core.progress import track
from ..data.observations import Observations
from .anderson import fixed_point
from .families import GAUSSIAN, Family, Linked
from .latent import Latent
from .layout import Layout
from .linked_state import LinkedState
from .remainder import NUGGET
from .start import restore_components, start
from .state import MIN_NOISE, State
from .variable import Part, Variable

_STEPS_A_ROUND = 3
_MAX_ROUNDS = 60
_MAX_FORMING_ROUNDS = 12
# A fit has formed, and then settled, when a round changes it by so little.
_FORMING_TOLERANCE, _TOLERANCE = 0.1, 0.02
_NOISE_ROUNDS = 0, 2, 4  # after these the noise's shape rests, so that EM can settle
_REFIT_TOLERANCE, _MAX_REFIT_STEPS = 0.1, 60


class _Snapshot(NamedTuple):
    """What a round may change in one variable."""

    curves: Array
    shared: Array  # their parts between subjects
    noise: float
    remainder: float

    @classmethod
    def of(cls, variable: Variable, parts: list[Part], latent: Latent, z: slice) -> Self:
        curves = latent.mean @ variable.functions.T + variable.remainders(parts)
        shared = latent.mean[:, z] @ variable.functions[:, z].T
        return cls(curves, shared, variable.noise, variable.remainder.sum())

    def change(self, before: Self) -> float:
        """Each part's move, beside the size at which a move would matter."""
        variance = self.curves.var(axis=0).sum() + NUGGET
        unexplained = min(self.noise + self.remainder + NUGGET, variance)
        curves, shared = (np.sum((self[k] - before[k]) ** 2) / len(self.curves) for k in (0, 1))
        noise = abs(self.noise - before.noise) / (self.noise + self.remainder / 20 + 10 * MIN_NOISE)
        return max(np.sqrt(curves / unexplained), 5 * np.sqrt(shared / variance), noise)


def fit_model(
    data: Observations,
    basis: Basis,
    deriv: int = 0,
    layout: Layout | None = None,
    family: Family = GAUSSIAN,
) -> State:
    """The fit to these curves, which must lie in the basis's domain.

    Args:
        data: The curves.
        basis: That of all the functions.
        deriv: How many derivatives every function must have.
        layout: A design and subjects, if any.
        family: The law of the values.
    """
    layout = layout or Layout.independent(len(data))
    state = (
        LinkedState(data, basis, layout, family)
        if isinstance(family, Linked)
        else State(data, basis, deriv, layout)
    )
    start(state)
    # The components form first, lest the priors or the remainder take their place too early. That
    # takes longer the sparser the curves are. `age` counts the rounds since.
    longest_forming = 1 + _MAX_FORMING_ROUNDS * (1 - state.density) ** 2
    held = 1 + round(2 * (1 - state.density))  # the rounds for which the remainder then waits
    before, age = None, -1
    for count in track(range(_MAX_ROUNDS + 1), "Fitting the model", _MAX_ROUNDS):
        _update_functions(state, age)
        latent, parts = state.parts()
        pairs = list(zip(state.variables, parts, strict=True))
        now = [_Snapshot.of(*pair, latent, state.coordinates.blocks[1]) for pair in pairs]
        change, before = max(map(_Snapshot.change, now, before)) if before else np.inf, now
        if count == _MAX_ROUNDS or (age > held + 1 and change < _TOLERANCE):
            break
        age += age >= 0 or change < _FORMING_TOLERANCE or count >= longest_forming
        state.renew(parts)
        is_new = [False] * len(pairs)
        if age in _NOISE_ROUNDS:
            is_new = state.adapt_noise(parts)
        for (variable, each), has_new_profile in zip(pairs, is_new, strict=True):
            if not has_new_profile:
                variable.update_remainder(each, state.coordinates.blocks[2], only_noise=age < held)
        if age == _NOISE_ROUNDS[-1] + 1:
            restore_components(state, parts)
    return state


def _update_functions(state: State, age: int) -> None:
    state.integrate()
    for step in range(_STEPS_A_ROUND):
        state.step(adapt=not step and age >= 0, prune=age > 0)
        if age < 0:  # the errors of sparse curves' first functions would shrink those to nothing
            for variable in state.variables:
                variable.variances = variable.variances * max(state.density, 0.5)


def refitter(state: State) -> Callable[[Array], State]:
    """From each curve's number of copies to a refit under the same priors and noise."""
    # A move counts in standard errors of the functions.
    units = np.sqrt([variable.variances for variable in state.variables])
    first = np.ravel([variable.functions for variable in state.variables] / units)

    def place(other: State, point: Array) -> None:
        for variable, each in zip(other.variables, point.reshape(units.shape) * units, strict=True):
            variable.functions = each

    def step(other: State, point: Array) -> Array:
        place(other, point)
        other.step()
        return np.ravel([variable.functions for variable in other.variables] / units)

    # EM has not quite stopped. What it would still move is no effect of a resample.
    drift = step(state.with_copies(state.copies), first) - first

    def refit(copies: Array) -> State:
        other = state.with_copies(copies)
        point = fixed_point(
            lambda x: step(other, x) - drift, first, _REFIT_TOLERANCE, _MAX_REFIT_STEPS
        )
        place(other, point)
        return other

    return refit
