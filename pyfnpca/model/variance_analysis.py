"""Covariances between and within subjects by the method of moments."""

import numpy as np

from ..core.arrays import Array
from .latent import Layout


def analysis_of_variance(rows: Array, layout: Layout) -> tuple[Array, Array]:
    """From n x m residuals about the design: q x q x m x m between subjects, and m x m within.

    Each subject's own regression on its random columns leaves what lies within. The spread of its
    coefficients, less their errors, lies between (Swamy 1970).
    """
    (n_between, n_within), sizes, q = layout.n_fitted, layout.sizes, layout.random.shape[1]
    left, m = layout.within(rows), rows.shape[1]
    within = left.T @ left / max(np.sum(sizes - layout.ranks) - n_within, 1)
    effects = layout.subject_effects(rows).reshape(len(sizes), -1)
    effects -= effects.mean(axis=0)
    gains = layout.inverse_grams @ layout.grams
    seen = effects.T @ effects / max(len(sizes) - n_between, 1)
    seen -= np.kron(np.mean(gains @ layout.inverse_grams, axis=0), within)
    shrinkage = np.einsum("sac,sbd->abcd", gains, gains).reshape(q * q, -1) / len(sizes)
    between = np.linalg.pinv(shrinkage) @ seen.reshape(q, m, q, m).swapaxes(1, 2).reshape(q * q, -1)
    return between.reshape(q, q, m, m), within
