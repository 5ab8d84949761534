"""Where components come from: lightly smoothed curves at the start, and later the residuals."""

import numpy as np
from scipy import linalg

from ..core.arrays import Array
from .latent import LatentBlocks
from .state import State
from .variable import Part, residuals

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


def restore_components(state: State, parts: list[list[Part]]) -> None:
    """Add the axes along which the whitened residuals vary more than chance allows.

    The first remainder can crowd out weak components and then fade, and EM never brings one back.
    With subjects, residuals do not show its level, and under a link chance has no such bound.
    """
    if state.layout.has_repeats or state.family.has_link:
        return
    roots = [np.sqrt(v.information[:, 0] / len(state.copies)) for v in state.variables]
    rows = np.hstack([residuals(each) / root for each, root in zip(parts, roots, strict=True)])
    known, n_columns = state.layout.design.shape[1], state.variables[0].functions.shape[1]
    if (room := min(_most(state, rows) + known, len(rows) - 1) - n_columns) < 1:
        return
    axes = _principal(rows, room)
    sizes = np.sum(axes**2, axis=0)
    is_new = sizes > (1 + np.sqrt(rows.shape[1] / len(rows))) ** 2  # Marchenko and Pastur's edge
    columns = np.split(axes[:, is_new] * np.sqrt(1 - 1 / sizes[is_new]), len(roots))
    for variable, functions, root in zip(state.variables, columns, roots, strict=True):
        variable.extend(functions / root[:, None])


def _most(state: State, curves: Array) -> int:
    return min(MAX_RANK, 2 * state.longest, round(_MAX_RANK_SHARE * curves.shape[1]))


def _components(state: State, curves: Array) -> tuple[Array, Array]:
    """Between subjects, for each random column in turn, if they have repeats; and within them."""
    layout, most = state.layout, _most(state, curves)
    shared = np.empty((curves.shape[1], 0))
    if layout.has_repeats:
        effects, most = layout.subject_effects(curves), min(most, state.longest)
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
