"""The derivatives of measured curves, under smoothing that suits their order."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..basis.calculus import differentiated
from ..core.arrays import Array
from ..core.records import Recordable
from ..data.inputs import Data
from ..data.pieces import Pieces, Sample
from ..representation.choice import represent
from ..representation.interface import Representation
from ..representation.moments import Moments
from ..smoothing.smooth import derivative_penalty


@dataclass(frozen=True)
class Differentiation(Recordable):
    """Turns data into the `Curves` of their derivative."""

    kind = "differentiation"
    representation: Representation
    order: int
    # The covariance of the derivatives' coefficients, less that of the true derivatives.
    noise: Array | None

    @classmethod
    def of(cls, pieces: Pieces, sample: Sample, order: int, settings: dict[str, Any]) -> Self:
        basis, lam = settings.get("basis"), settings.get("lam", "auto")
        penalty = derivative_penalty(order, basis, settings.get("penalty"))
        chosen = represent(pieces, sample, basis, "reml" if lam == "auto" else lam, penalty)[0]
        expected = chosen.moments(sample.data).second()
        signal = chosen.signal(expected)
        if signal is None and chosen.rank is None:
            return cls(chosen, order, None)
        seen = Moments.of(chosen.coefficients(sample.data)).second()
        matrix = np.kron(np.eye(sample.data.n_variables), differentiated(chosen.basis, order)[1])
        return cls(
            chosen, order, matrix @ (seen - (expected if signal is None else signal)) @ matrix.T
        )

    def __call__(self, data: Data) -> Data:
        if data.labels.deriv == self.order:
            return data
        curves = self.representation.curves(data).derivative(self.order)
        return curves.with_labels(replace(data.labels, deriv=self.order))
