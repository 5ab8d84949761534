"""What both neural models take from the linear fit that they start from."""

from dataclasses import dataclass

from ..core.arrays import Array
from ..estimator.contract import Decomposition
from ..linear.fpca import FPCA
from ..representation.interface import Representation


@dataclass(frozen=True)
class Network(Decomposition):
    linear: FPCA
    loss_history: Array

    @property
    def baseline(self) -> FPCA:
        return self.linear

    @property
    def representation(self) -> Representation:  # type: ignore[override]
        return self.linear.components.representation
