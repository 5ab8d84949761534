"""Maps from a curve's own time to the template's, on the unit interval, with few parameters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from ..basis.families import BSplineBasis
from ..core.arrays import Array
from ..core.records import Recordable

# Before any evidence, a clock's speed stays alike over this share of the range.
_SPEED_RANGE = 0.2


def greville(basis: BSplineBasis) -> Array:
    """The coefficients of the identity. Splines whose coefficients increase do so too."""
    return np.convolve(basis.knots[1:-1], np.full(basis.order - 1, 1 / (basis.order - 1)), "valid")


@dataclass(frozen=True)
class Splines(Recordable):
    """Cubic splines from 0 to 1. The parameters are the logs of the steps between coefficients."""

    kind = "spline_clocks"
    size: int

    @cached_property
    def _basis(self) -> BSplineBasis:
        return BSplineBasis((0, 1), self.size + 1)

    @cached_property
    def _steps(self) -> Array:
        return np.diff(greville(self._basis))

    def design(self, t: Array) -> Array:
        """What the other methods need to know of these times."""
        grid, place = np.unique(t.clip(0, 1), return_inverse=True)
        return np.cumsum(self._basis(grid)[:, :0:-1], axis=1)[:, ::-1][place]

    def _shares(self, parameters: Array) -> Array:
        # The floor keeps the slope clear of 0 for any parameters.
        return special.softmax(parameters.clip(-4, 4) + np.log(self._steps), axis=1)

    def times(self, parameters: Array, design: Array) -> Array:
        """The template's times, n x m."""
        return (design @ self._shares(parameters)[:, :, None])[..., 0]

    def jacobian(self, parameters: Array, design: Array, times: Array) -> Array:
        return (design - times[..., None]) * self._shares(parameters)[:, None]

    def nearest(self, paths: Array) -> Array:
        """The parameters that follow these tables of the template's time."""
        grid = np.linspace(0, 1, paths.shape[1])
        design = self.design(grid)
        ridge = 1e-5 * len(grid) * np.diag(self._steps**-2) / self.size
        changes = (paths - grid) @ design @ np.linalg.inv(design.T @ design + ridge)
        return np.log((1 + changes / self._steps).clip(0.15))

    def covariance(self) -> Array:
        """The shape of the parameters' covariance before any evidence: Matern 3/2."""
        middles = np.cumsum(self._steps) - self._steps / 2
        distances = np.abs(np.subtract.outer(middles, middles)) * np.sqrt(3) / _SPEED_RANGE
        return (1 + distances) * np.exp(-distances)


@dataclass(frozen=True)
class Shifts(Recordable):
    """One shift for each curve, with the methods of `Splines`. Its times are not yet wrapped."""

    kind = "shift_clocks"

    def design(self, t: Array) -> Array:
        return t

    def times(self, parameters: Array, design: Array) -> Array:
        return design + parameters

    def jacobian(self, parameters: Array, design: Array, times: Array) -> Array:
        return np.ones((*times.shape, 1))

    def nearest(self, paths: Array) -> Array:
        return paths[:, :1]

    def covariance(self) -> Array:
        return np.ones((1, 1))
