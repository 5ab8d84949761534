"""Where among the scores the modes of variation are drawn."""

from typing import Any

import numpy as np

from ..core.arrays import Array, finite_array, whole_number
from .contract import Fit


def mode_scores(
    fit: Fit, component: int, steps: Any = None, percentiles: Any = None
) -> tuple[Array, list[str]]:
    """The scores of `CurveEstimator.modes`, and a name for each row."""
    component = whole_number(component, "component", 0, fit.n_components - 1)
    mean, deviations = fit.spread
    if percentiles is None:
        steps = np.atleast_1d(finite_array(steps, "steps"))
        along = mean[component] + steps * deviations[component]
        names = [f"{step:+g} sd" if step else "0" for step in steps]
    else:
        percentiles = np.atleast_1d(finite_array(percentiles, "percentiles"))
        along = np.percentile(fit.overview[1][:, component], percentiles)
        names = [f"{percentile:g}%" for percentile in percentiles]
    return np.where(np.arange(len(mean)) == component, along[:, None], mean), names
