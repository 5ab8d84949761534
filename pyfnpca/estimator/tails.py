"""The upper tail of a sample, as a Pareto distribution."""

from typing import Any

import numpy as np

from ..core.arrays import Array


def tail(logs: Array, n_values: Any = None) -> tuple[int, float]:
    """How many of these rising logarithms make up the tail, and Hill's estimate of their excess.

    The tail is as long as suits a sample of `n_values`, or else of all these values.
    """
    size = min(max(int(np.sqrt(2 * (n_values or len(logs)))), 5), len(logs) - 1)
    return size, max(float(np.mean(logs[-size:] - logs[-size - 1])), 1e-3)
