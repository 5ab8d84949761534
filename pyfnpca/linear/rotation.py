"""Varimax rotation."""

from itertools import combinations

import numpy as np

from ..basis.basis import Basis
from ..core.arrays import Array

_POINTS = 501  # as in fda


def varimax_of(harmonics: Array, basis: Basis, weights: Array) -> Array:
    """The rotation for rows of stacked coefficients."""
    design = basis(np.linspace(*basis.domain, _POINTS))
    return varimax(np.kron(np.diag(np.sqrt(weights)), design) @ harmonics.T)


def varimax(loadings: Array) -> Array:
    """The K x K rotation T that maximises the raw varimax criterion of `loadings @ T`.

    Each pair of columns in turn moves to its exact optimum, so the units do not matter.
    """
    loadings = loadings / np.abs(loadings).max()
    rotation = np.eye(loadings.shape[1])
    for _ in range(1000):
        largest_turn = 0.0
        for pair in map(list, combinations(range(len(rotation)), 2)):
            squares = (loadings[:, pair] @ [1, 1j]) ** 2
            moment = np.sum((squares - squares.mean()) ** 2)
            angle = np.angle(moment) / 4 if abs(moment) > 1e-12 else 0.0
            turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
            loadings[:, pair] = loadings[:, pair] @ turn
            rotation[:, pair] = rotation[:, pair] @ turn
            largest_turn = max(largest_turn, abs(angle))
        if largest_turn < 1e-12:
            break
    return rotation
