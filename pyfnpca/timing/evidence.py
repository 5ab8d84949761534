"""How far to believe that curves differ in timing, by marginal likelihoods with and without it."""

from dataclasses import replace

import numpy as np

from ..core.arrays import Array
from .learning import CLOCK_SIZES, Learner
from .series import interpolate
from .template import Template

# Heights only roughly describe amplitude: where peaks overlap, raising one moves the trough between
# them. So both models allow noise of this share of the curves' variance in every direction.
_ROUGHLY = 0.005
_ROUNDS = 3


def strength_of_timing(learner: Learner, template: Template, parameters: Array) -> float:
    """0 while the clocks gain less than a penalty like Schwarz's, rising to 1 at twice that."""
    (plain, zeros), series = learner.without_timing(), learner.series
    heights, noises = template.examine(learner.problem(template), parameters)[1], []
    for shape, fit, values, seen in zip(
        plain.shapes, heights, series.values, series.seen, strict=True
    ):
        offsets = values - fit.residuals - interpolate(shape.values[None], series.t)
        noises.append(replace(shape.noise, floor=_ROUGHLY * np.sum(seen * offsets**2) / len(seen)))

    def deviance(start: Template, parameters: Array) -> float:
        fit, parameters = learner.improved(start.with_noises(noises), parameters, _ROUNDS)
        return float(fit.deviance(learner.problem(fit), parameters).sum())

    gain = deviance(plain, zeros) - deviance(template, parameters)
    # A shift pays as much as the smallest spline, since the remainder too is only roughly right.
    penalty = (1 + max(len(template.mean), CLOCK_SIZES[0]) / 2) * np.log(1 + len(parameters))
    return float(np.clip(gain / penalty - 1, 0, 1))
