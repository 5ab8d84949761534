"""What each curve's points say about the coordinates that it shares with others."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from ..data.observations import Observations
from .gaussian_process import GaussianProcess
from .latent import eliminate
from .posterior import standardised


class Evidence(NamedTuple):
    """For each curve, the fields of an `Elimination`."""

    quadratic: Array
    linear: Array
    mean: Array
    gain: Array


def curve_evidence(
    process: GaussianProcess, data: Observations, n_shared: int, n_own: int
) -> Evidence:
    """The first `n_shared` columns of the factor are shared. The next `n_own` are wanted too."""
    shapes = (n_shared, n_shared), (n_shared,), (n_own,), (n_own, n_shared)
    result = Evidence(*(np.empty((len(data), *shape)) for shape in shapes))
    batches = standardised(data, process.functions, process.noise_at, process.factor.shape[1])
    for rows, loadings, residuals, _ in batches:
        part = eliminate(loadings.mT @ loadings, residuals @ loadings, n_shared)
        result.quadratic[rows], result.linear[rows] = part.quadratic[:, None], part.linear
        result.mean[rows], result.gain[rows] = part.mean[..., :n_own], part.gain[:, None, :n_own]
    return result
