"""Errors of reconstructed curves."""

from typing import Any

import numpy as np

from ..core.arrays import Array, real_array


def _pairs(estimate: Any, truth: Any) -> tuple[Array, Array]:
    estimate, truth = real_array(estimate, "estimate"), real_array(truth, "truth")
    if estimate.shape != truth.shape:
        raise ValueError(
            f"The shapes {estimate.shape} and {truth.shape} differ. Use the same times for both."
        )
    known = ~np.isnan(truth)
    return estimate[known], truth[known]


def rmse(estimate: Any, truth: Any) -> float:
    """The root mean squared error over the points where `truth` is not NaN.

    Examples:
        >>> rmse([[1, 2]], [[1, 4]])
        1.4142135623730951
    """
    estimate, truth = _pairs(estimate, truth)
    return float(np.sqrt(np.mean((estimate - truth) ** 2)))


def rrmse(estimate: Any, truth: Any) -> float:
    """`rmse` relative to the root mean square of `truth`."""
    estimate, truth = _pairs(estimate, truth)
    return float(np.linalg.norm(estimate - truth) / np.linalg.norm(truth))
