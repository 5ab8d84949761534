"""Linear differential operators with constant coefficients."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..core.arrays import finite_array, whole_number
from ..core.limits import MAX_SPLINE_ORDER
from ..core.records import Recordable


@dataclass(frozen=True, init=False)
class Operator(Recordable):
    """`w[0] x + w[1] Dx + ... + w[m-1] D^(m-1) x + D^m x`, like fda's `vec2Lfd`.

    Args:
        weights: The m weights below the leading derivative. An int m stands for `D^m`.

    Examples:
        >>> Operator(2) == Operator([0, 0])
        True
    """

    kind = "operator"
    weights: tuple[float, ...]

    def __init__(self, weights: Any) -> None:
        if isinstance(weights, Operator):
            weights = weights.weights
        elif np.ndim(weights) == 0:
            weights = [0] * whole_number(weights, "A derivative's order", 0, MAX_SPLINE_ORDER)
        values = finite_array(weights, "An operator's weights")
        if values.ndim != 1:
            raise ValueError(f"An operator's weights must be a vector, not shape {values.shape}.")
        object.__setattr__(self, "weights", tuple(values.tolist()))

    @classmethod
    def harmonic_acceleration(cls, period: float) -> Self:
        """`D^3 + (2 pi / period)^2 D`, which is zero for a shifted sinusoid of that period."""
        if not period > 0:
            raise ValueError(f"period must be positive, not {period!r}.")
        return cls([0, (2 * np.pi / period) ** 2, 0])

    @property
    def order(self) -> int:
        """The highest derivative."""
        return len(self.weights)

    def terms(self) -> list[tuple[int, float]]:
        """The (derivative, weight) pairs whose weight is not zero."""
        return [(deriv, weight) for deriv, weight in enumerate((*self.weights, 1.0)) if weight]
