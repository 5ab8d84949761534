"""Curves that are smoothed before they are aligned: on a derivative, or by landmarks."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..basis.basis import Basis
from ..basis.families import FourierBasis
from ..core.arrays import Array, Mask
from ..data.curves import Curves
from ..data.inputs import Data
from ..data.schema import observed
from ..smoothing.pooling import spline_basis
from ..smoothing.smooth import smooth
from .series import point_counts

_CHOOSING_CURVES = 300
# A step of this many times a curve's usual one is a gap.
_GAP = 4


@dataclass(frozen=True)
class Smoothing:
    """Each curve from its own points, with a penalty on the curvature of one derivative."""

    deriv: int
    basis: Basis
    lam: float

    @classmethod
    def choose(cls, data: Data, deriv: int, periodic: bool) -> Self:
        some = observed(data[:: 1 + len(data) // _CHOOSING_CURVES])
        size = int(np.clip(np.median(point_counts(some)), 8, 200))
        basis: Basis = spline_basis(np.unique(some.points().t), data.domain, size, deriv + 3)
        basis = FourierBasis(data.domain, size - 2) if periodic else basis
        return cls(deriv, basis, smooth(some, basis, "gcv", deriv + 2).lam)

    def curves(self, data: Data) -> Curves:
        if isinstance(data, Curves):
            return data
        return smooth(data, self.basis, self.lam, self.deriv + 2).curves

    def derivatives(self, curves: Curves, data: Data) -> Data:
        """Only where the curves were measured, so that no guess in a gap is aligned."""
        slopes = curves.derivative(self.deriv)
        if isinstance(data, Curves) or data.is_complete:
            return slopes
        values = observed(slopes)
        own = np.split(data.points().t, np.cumsum(point_counts(data))[:-1])
        return values.hide(np.concatenate([_in_gaps(values.t, np.unique(t)) for t in own]))


def _in_gaps(grid: Array, t: Array) -> Mask:
    steps = np.diff(t, prepend=-np.inf, append=np.inf)
    return steps[np.searchsorted(t, grid).clip(grid >= t[0])] > _GAP * np.median(steps)
