"""Where EM starts: from the principal components of lightly smoothed curves."""

import numpy as np
from scipy import linalg

from ..core.arrays import Array
from .latent import LatentBlocks
from .state import State

MAX_RANK = 25
_LEFT = 0.01  # of the first remainder, which two damped steps leave even if there is none
_MAX_RANK_SHARE = 0.6  # of the functions: with more, the noise is not identified (Ledermann 1937)


def start(state: State) -> None:
    """First a model of a mean and a remainder alone gives the curves, and their roughness."""
    variables, brownian = state.variables, [variable.remainder for variable in state.variables]
    state.integrate()
    state.step()
    parts = state.parts()[1]
    state.adapt_noise(parts)
    state.renew(parts)
    for variable in variables:
        variable.noise = variable.FIRST_NOISE
    for count in range(2):
        state.integrate()
        state.step()
        parts = state.parts()[1]
        if not count:
            curves = np.hstack([v.remainders(p) for v, p in zip(variables, parts, strict=True)])
        state.renew(parts)
        for variable, each in zip(variables, parts, strict=True):
            variable.update_remainder(each, state.coordinates.blocks[2])
    shared, own = _components(state, curves)
    state.coordinates = LatentBlocks(state.layout, len(shared.T) // len(state.layout.random.T))
    columns = np.split(np.hstack([shared, own]), len(variables))
    for variable, functions, shape in zip(variables, columns, brownian, strict=True):
        functions = np.hstack([variable.functions, functions])
        variable.start(functions, np.sum(functions**2, axis=0))
        # The remainder keeps only the roughness that dense curves show. More would crowd out weak
        # components before they form.
        found = (variable.remainder - _LEFT * shape).clip(0)
        variable.remainder = np.minimum(found, shape * found[-1] / shape[-1]) * state.density**2


def _components(state: State, curves: Array) -> tuple[Array, Array]:
    """Between subjects, for each random column in turn, if they have repeats; and within them."""
    longest, layout = state.longest, state.layout
    most = min(MAX_RANK, 2 * longest, round(_MAX_RANK_SHARE * curves.shape[1]))
    shared = np.empty((curves.shape[1], 0))
    if layout.has_repeats:
        effects, most = layout.subject_effects(curves), min(most, longest)
        axes = _principal(
            effects.reshape(len(effects), -1),
            min(most, len(effects) - 1 - layout.between_columns.shape[2]),
        )
        shared = np.hstack(np.split(axes, effects.shape[1]))
        curves = curves - layout.spread(effects)
    room = len(curves) - layout.design.shape[1] - 1 - shared.shape[1]
    return shared, _principal(curves, min(most, room))


def _principal(rows: Array, count: int) -> Array:
    """The leading principal axes as columns, each as long as its deviation. At least one."""
    is_wide = len(rows) < rows.shape[1]
    gram = (rows @ rows.T if is_wide else rows.T @ rows) / len(rows)
    values, vectors = linalg.eigh(gram, subset_by_index=[len(gram) - max(count, 1), len(gram) - 1])
    axes = rows.T @ vectors / np.sqrt(len(rows)) if is_wide else vectors * np.sqrt(values.clip(0))
    return axes[:, ::-1]
