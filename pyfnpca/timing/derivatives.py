"""Curves that are smoothed before they are aligned: on a derivative, or by landmarks."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..basis.families import FourierBasis
from ..core.arrays import Array, Mask
from ..data.curves import Curves
from ..data.inputs import Data
from ..data.pieces import as_pieces
from ..data.schema import observed
from ..estimator.contract import SAMPLE_BOUNDS
from ..estimator.derivatives import Differentiation
from ..representation.interface import Representation
from ..smoothing.resolution import default_basis
from .series import point_counts

# A step of this many times a curve's usual one is a gap.
_GAP = 4


@dataclass(frozen=True)
class DerivativeSmoothing:
    """That which the estimators use for a derivative of this order."""

    deriv: int
    representation: Representation | None  # None after `Curves`

    @classmethod
    def choose(cls, data: Data, deriv: int, periodic: bool) -> Self:
        if isinstance(data, Curves):
            return cls(deriv, None)
        size = int(np.clip(np.median(point_counts(data)) - 2, 3, 200))
        settings: dict[str, Any] = {"basis": FourierBasis(data.domain, size)} if periodic else {}
        if len(data) == 1:  # with nothing to pool, it is smoothed as `smooth` would
            settings = {"basis": default_basis(data, deriv + 2), "lam": "gcv"} | settings
        pieces = as_pieces(data, lambda piece: piece)
        step = Differentiation.of(pieces, pieces.draw(*SAMPLE_BOUNDS), deriv, settings)
        return cls(deriv, step.representation)

    def curves(self, data: Data) -> Curves:
        if isinstance(data, Curves):
            return data
        if self.representation is None:
            raise TypeError("The first curves were smooth. Pass these as `smooth(data).curves`.")
        return self.representation.curves(data)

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
