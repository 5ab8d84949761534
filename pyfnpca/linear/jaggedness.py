"""Smoothing away the detail in harmonics that is only the noise of these particular curves.

The components past twice the root of the number of curves are mostly sampling error. They show how
the curves' own irregularities divide among frequencies, and a harmonic inherits 1 / n of those. It
inherits more if curves share them, as weather stations do, which its higher frequencies reveal.
White noise is out of the eigenvalues already, so curves of low rank keep their harmonics.
"""

from typing import Any

import numpy as np

from ..basis.basis import Basis
from ..basis.demmler_reinsch import DemmlerReinsch
from ..core.arrays import Array
from .eigenproblem import metric_root

# Up to this many curves may share their irregularities. Detail that more share is signal.
_MAX_SHARING = 100
# Sharing is judged above the lowest twelfth of the frequencies, where the shapes themselves lie.
_SMOOTH_PART = 12
# Mallows' Cp prices a frequency at twice its noise. Shared noise persists longer than a curve's
# own, so it is understated where it is judged, and costs up to this many times more.
_MAX_SURCHARGE = 4
_MEDIAN_SQUARE = 0.455  # of a standard normal value


def _gains(roughness: Array, corner: Any) -> Array:
    """Of a Butterworth filter, which leaves the frequencies well below its corner whole."""
    return 1 / (1 + (roughness / corner) ** 2)


def smoothed_harmonics(vectors: Array, variances: Array, n_curves: int, basis: Basis) -> Array:
    """Orthonormal columns, from all eigenvectors in L2 coordinates and their eigenvalues."""
    count, spectrum = int(2 * np.sqrt(n_curves)), DemmlerReinsch.of(basis)
    rough = spectrum.roughness
    if count >= min(len(vectors), n_curves - 1) or not rough.any():
        return vectors
    turn = metric_root(basis) @ spectrum.to_basis / np.sqrt(np.ptp(basis.domain))
    parts = vectors.T.reshape(len(vectors), -1, basis.n_basis) @ turn  # x variable x frequency
    leading, rest = np.split(parts * np.sqrt(variances)[:, None, None], [count])
    inherited = np.sum(rest**2, axis=0) / n_curves

    # A median over time, so that a sharp peak does not count as noise.
    t = basis.quadrature()[0][:: max(basis.panels()[1], 1)]
    high = basis(t) @ spectrum.to_basis * (1 - _gains(rough, rough[len(rough) // _SMOOTH_PART] + 1))
    own, usual = ((x @ high.T) ** 2 for x in (leading, rest))
    sharing = np.median(own / (usual.sum(axis=0) / n_curves + 1e-300), axis=2) / _MEDIAN_SQUARE
    sharing = sharing.clip(1, _MAX_SHARING)
    noise = (sharing * np.minimum(np.sqrt(sharing), _MAX_SURCHARGE))[..., None] * inherited

    corners = np.append(np.inf, np.geomspace(rough[-1], 1, 60))[:, None]
    gains = _gains(rough, corners)
    losses = leading**2 @ ((1 - gains) ** 2).T
    # Detail that outweighs all those later components together is signal, however rough.
    is_allowed = losses <= np.sum(rest**2, axis=(0, 2))[:, None]
    risks = np.where(is_allowed, losses + 2 * noise @ gains.T, np.inf)
    smoothed = (gains[risks.argmin(axis=2)] * parts[:count] @ turn.T).reshape(count, -1)
    q = np.linalg.qr(np.column_stack([smoothed.T, vectors[:, count:]]))[0]
    return q * np.where(q.sum(axis=0) < 0, -1, 1)
