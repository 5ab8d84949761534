"""Choosing the harmonics' roughness penalty by cross-validation."""

import numpy as np
from scipy import linalg

from ..basis.basis import Basis
from ..basis.demmler_reinsch import DemmlerReinsch
from ..basis.operators import Operator
from ..core.arrays import Array
from ..core.progress import track
from ..data.curves import Curves
from ..inference.units import clusters, deal
from ..model.moments import stack_variables

_FOLDS = 10
_STEPS_A_DECADE = 3


def cross_validated_lambda(
    curves: Curves,
    basis: Basis,
    penalty: Operator | int | None,
    weights: Array,
    n_components: int,
    center: bool,
) -> float:
    """The lambda whose harmonics best reconstruct held-out curves, summed over 1 to K of them."""
    frequencies = DemmlerReinsch.of(basis, basis.default_operator() if penalty is None else penalty)
    if not frequencies.roughness.any():
        return 0.0
    to_frequencies = np.kron(np.diag(weights**0.5), curves.basis.gram(basis) @ frequencies.to_basis)
    rows = stack_variables(curves.coefs)
    rows = (rows - center * rows.mean(axis=0)) @ to_frequencies
    roughness = np.tile(frequencies.roughness, len(weights))
    # Dealing the curves out by size makes the folds alike, and the same in any order of rows.
    order = np.argsort(np.linalg.norm(rows, axis=1))
    groups = clusters(curves)[order]
    dealt = deal(groups if groups.any() else order, _FOLDS)
    folds = [order[dealt == fold] for fold in np.unique(dealt)]
    decades = np.log10(roughness.max()) + 4
    grid = np.append(0, 100 / np.logspace(decades, 0, min(int(_STEPS_A_DECADE * decades), 50)))
    captured = np.zeros(len(grid))
    for held_out in track(folds, "Choosing harmonic_lam", len(folds)):
        training = np.delete(rows, held_out, axis=0)
        mean = center * training.mean(axis=0)
        root, tested = np.linalg.qr(training - mean, "r"), rows[held_out] - mean
        for step, lam in enumerate(grid):
            span = _span(root, 1 / (1 + lam * roughness), n_components)
            captured[step] += np.cumsum(np.sum((tested @ span) ** 2, axis=0)).sum()
    best = np.argmax(captured >= captured.max() * (1 - 1e-10))
    return float(grid[best] / frequencies.unit)


def _span(root: Array, shrinkage: Array, n_components: int) -> Array:
    """Orthonormal columns whose first k span the first k penalised harmonics."""
    size = len(root)
    leading = [max(size - n_components, 0), size - 1]
    vectors = linalg.eigh((root * shrinkage) @ root.T, subset_by_index=leading)[1]
    return np.linalg.qr(shrinkage[:, None] * (root.T @ vectors[:, ::-1]))[0]
