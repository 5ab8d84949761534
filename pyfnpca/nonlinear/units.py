"""Hidden units whose inner weights are fixed, so that their output weights are a linear solve.

They are random features (Rahimi and Recht 2007) of standardised scores, at many scales. Those of
level k read the first k scores alone and do not depend on K, so a larger model holds the smaller.
"""

from typing import NamedTuple, Self

import numpy as np
from torch import Tensor

from ..core.arrays import Array
from .activations import ACTIVATIONS
from .network import array, tensor, with_ones

# In radians for a standard deviation: nearly a parabola over the range of the scores.
_LOWEST_FREQUENCY = 0.5


class HiddenUnits(NamedTuple):
    inner: Array  # R x (1 + K)
    sizes: Array  # R: the prior standard deviation of each unit's output weight
    activation: str

    @classmethod
    def of_level(cls, level: int, count: int, frequency: float, activation: str = "sine") -> Self:
        """`count` units of `level` scores, with frequencies up to this one."""
        rng = np.random.default_rng(level)
        rates = rng.permutation(np.geomspace(_LOWEST_FREQUENCY, frequency, count))
        directions = rng.normal(size=(count, level))
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        offsets = rates * rng.normal(size=count) + rng.uniform(-np.pi / 2, np.pi / 2, count)
        inner = np.column_stack([offsets, rates[:, None] * directions])
        return cls(inner, (rates * count) ** -0.5, activation)

    @classmethod
    def joined(cls, levels: list[Self]) -> Self:
        """All of them, in two like halves, since "sine+tanh" splits in the middle."""
        width = levels[-1].inner.shape[1]
        inner = np.vstack(
            [np.pad(u.inner, [(0, 0), (0, width - u.inner.shape[1])]) for u in levels]
        )
        order = np.argsort(np.arange(len(inner)) % 2, kind="stable")
        sizes = np.concatenate([units.sizes for units in levels])
        return cls(inner[order], sizes[order], levels[0].activation)

    def __call__(self, scores: Array, like: Tensor) -> Array:
        """R x n values, times their sizes, computed on the device of `like`."""
        inputs = tensor(self.inner, like) @ with_ones(tensor(scores, like))
        return array(ACTIVATIONS[self.activation].apply(inputs)) * self.sizes[:, None]
