"""The derivatives of measured curves, under smoothing that suits their order."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..basis.calculus import differentiated
from ..core.arrays import Array
from ..core.records import Recordable
from ..data.inputs import Data
from ..data.pieces import Pieces, Sample
from ..model.moments import Moments, stack_variables
from ..representation.choice import Smoothing, represent
from ..representation.interface import Representation


@dataclass(frozen=True)
class Differentiation(Recordable):
    """Turns data into the `Curves` of their derivative."""

    kind = "differentiation"
    representation: Representation
    order: int
    unseen: Array | None  # the covariance that the true derivatives have beyond these

    @classmethod
    def of(cls, pieces: Pieces, sample: Sample, order: int, settings: dict[str, Any]) -> Self:
        chosen, moments = represent(pieces, sample, Smoothing.of(settings, order))
        if chosen.rank is None:
            return cls(chosen, order, None)
        moments = moments if len(sample.data) == moments.count else chosen.moments(sample.data)
        seen = Moments.of(stack_variables(chosen.curves(sample.data).coefs))
        matrix = np.kron(np.eye(sample.data.n_variables), differentiated(chosen.basis, order)[1])
        return cls(chosen, order, matrix @ (moments.second() - seen.second()) @ matrix.T)

    def __call__(self, data: Data) -> Data:
        if data.labels.deriv == self.order:
            return data
        curves = self.representation.curves(data).derivative(self.order)
        return curves.with_labels(replace(data.labels, deriv=self.order))
