"""What the decoder's weights are drawn towards: small, and smooth in time.

Every penalty is in proportion to the misfit that remains, as at a posterior mode with unknown
noise. So noisy data get a stiff surface, clean data a close one, and units play no part.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from .network import WeightLayout, tensor

_DECAY = 3.0
_SMOOTHNESS = 2.0
_BYPASS_SHARE = 0.01


def misfit(residuals: Tensor, weights: Tensor) -> float:
    """The residuals' variance along a typical direction of theirs.

    Residuals that are correlated in time count as fewer, larger errors than their nodes suggest.
    """
    scaled = residuals * weights.sqrt()
    covariance = scaled @ scaled.T / scaled.shape[1]
    total = covariance.diagonal().sum().clamp(min=1e-30)
    return float((covariance / total * covariance).sum()) + 1e-10


@dataclass(frozen=True)
class Prior:
    layout: WeightLayout
    design: Tensor  # nodes x splines, for all variables
    n_variables: int
    fixed_decay: float | None

    @cached_property
    def penalties(self) -> Tensor:
        """An L x L matrix for each weight function."""
        size = self.design.shape[1] // self.n_variables
        level, steps = np.eye(size) / size, np.diff(np.eye(size), axis=0)
        smooth, light = (
            tensor(np.kron(np.eye(self.n_variables), matrix) / self.n_variables, self.design)
            for matrix in (level + _SMOOTHNESS * steps.T @ steps, _BYPASS_SHARE * level)
        )
        n_bypass = self.layout.n_components + 1
        return torch.stack([smooth] * (self.layout.n_functions - n_bypass) + [light] * n_bypass)

    def decay(self, noise: float, n_curves: int) -> float:
        """The weight of the penalties beside the mean squared error."""
        if self.fixed_decay is not None:
            return self.fixed_decay
        return _DECAY * noise / n_curves
