"""A network's weight functions as `Curves`, under the paper's names."""

import numpy as np

from ..basis.basis import Basis
from ..core.arrays import Array
from ..data.curves import Curves
from ..model.moments import unstack_variables
from .coordinates import Coordinates
from .surface import Surface


def numbered(name: str, basis: Basis, rows: Array, variable_shape: tuple[int, ...] = ()) -> Curves:
    """Rows of stacked coefficients, labelled name_1, name_2 and so on."""
    ids = [f"{name}_{row + 1}" for row in range(len(rows))]
    return Curves(basis, unstack_variables(rows, variable_shape), ids)


def decoder_functions(
    splines: Basis, inner: Array, variable_shape: tuple[int, ...] = ()
) -> dict[str, Curves]:
    """`a` and `gamma` from stacked coefficients x R x (1 + K)."""
    n_units, n_components = inner.shape[1], inner.shape[2] - 1
    rows = inner.T[1:].reshape(n_components * n_units, -1)
    ids = [f"gamma_{k + 1}_{r + 1}" for k, r in np.ndindex(n_components, n_units)]
    return {
        "a": numbered("a", splines, inner.T[0], variable_shape),
        "gamma": Curves(splines, unstack_variables(rows, variable_shape), ids),
    }


def surface_functions(
    surface: Surface, coordinates: Coordinates, variable_shape: tuple[int, ...]
) -> dict[str, Curves]:
    frame, (inner, outer, _) = surface.frame, surface.decoder
    intercepts = inner[..., 0] + inner[..., 1:] @ coordinates.offset
    inner = np.dstack([intercepts, inner[..., 1:] @ coordinates.axes])
    inner = np.broadcast_to(inner, (len(outer), *inner.shape[1:]))
    outer = outer.T * np.repeat(frame.scales, frame.splines.n_basis)
    units, _, bypass = surface.encoder
    products = (units if len(units) else bypass)[:, 1:] @ frame.to_inputs
    beta = frame.each_variable(np.linalg.inv(frame.basis.gram()), products.T).T
    return {
        "beta": numbered("beta", frame.basis, beta, variable_shape),
        **decoder_functions(frame.splines, inner, variable_shape),
        "u": numbered("u", frame.splines, outer, variable_shape),
    }
