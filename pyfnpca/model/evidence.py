"""What each curve's points say about the coordinates that it shares with others."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from ..data.observations import Observations
from .latent import eliminate
from .process import GaussianProcess


class Evidence(NamedTuple):
    """For each curve, the fields of an `Elimination`."""

    quadratic: Array
    linear: Array
    mean: Array
    gain: Array

    def scaled(self, multipliers: Array) -> "Evidence":
        """Where each curve has these multiples of the shared coordinates."""
        rows = multipliers[:, None]
        quadratic = self.quadratic * rows * rows.mT
        return Evidence(quadratic, self.linear * multipliers, self.mean, self.gain * rows)


def curve_evidence(
    process: GaussianProcess, data: Observations, n_shared: int, n_own: int
) -> Evidence:
    """The first `n_shared` columns of the factor are shared. The next `n_own` are wanted too."""
    shapes = (n_shared, n_shared), (n_shared,), (n_own,), (n_own, n_shared)
    result = Evidence(*(np.empty((len(data), *shape)) for shape in shapes))
    for rows, quadratic, linear in process.terms(data):
        part = eliminate(quadratic, linear, n_shared)
        result.quadratic[rows], result.linear[rows] = part.quadratic, part.linear
        result.mean[rows], result.gain[rows] = part.mean[:, :n_own], part.gain[:, :n_own]
    return result
