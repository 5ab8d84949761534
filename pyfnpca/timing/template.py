"""The model behind a warp, and each curve's most probable warp under it.

A measurement at a curve's own time t is `f(g(t))` plus noise. The clock g has Gaussian parameters.
The function f is the template with a level of its own, and with each rise and fall scaled by its
own Gaussian factor. So f can change the height of any peak but never its time, which is what tells
amplitude from timing. Errors count at the measured times, so no warp can hide a point.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from ..core.arrays import Array, Indices
from ..core.records import Recordable
from .clocks import Shifts, Splines
from .noise import Noise, NoisePrecision
from .series import Series, cells_of

# Curves differ in their noise as under Student's t. So one that is unlike the template gets little
# weight, and its misfit is no evidence for a wild warp.
_NOISE_DF = 8
# A curve is done when a step promises less than this fall in twice its log posterior.
_TOLERANCE = 0.02
ANY_HEIGHT = -1e300
# The factor passes from one rise or fall to the next over this share of the shorter one. A jump
# would give a peak a lopsided tip, which a smooth warp could match only by missing its time.
_BLEND = 0.1


@dataclass(frozen=True)
class Shape(Recordable):
    """The template of one variable, and how curves depart from it."""

    kind = "template_shape"
    values: Array  # at equal steps from 0 to 1
    turns: Indices  # where it has a peak or a trough
    covariance: Array  # of the heights, which multiply `functions`
    noise: Noise
    periodic: bool

    @cached_property
    def functions(self) -> Array:
        """A constant, and each rise or fall of the template, as columns."""
        edges = np.array([0, *self.turns, len(self.values) - 1])
        lengths, rises = np.diff(edges).clip(1), np.diff(self.values)[:, None]
        widths = _BLEND * np.minimum(lengths[1:], lengths[:-1])
        passed = special.expit((np.arange(len(rises))[:, None] + 0.5 - self.turns) / widths)
        shares = -np.diff(passed, prepend=1, append=0)
        parts = np.pad(np.cumsum(shares * rises, axis=0), ((1, 0), (0, 0)))
        if self.periodic and len(self.turns):  # the last part runs on into the first, and all close
            parts = np.column_stack([parts[:, 0] + parts[:, -1], parts[:, 1:-1]])
            travel = np.append(0, np.cumsum(np.abs(np.diff(self.values))))
            parts -= np.outer(travel / travel[-1], parts[-1] - parts[0])
        return np.column_stack([np.ones(len(parts)), parts - parts.mean(axis=0)])

    def tables(self, heights: Array) -> Array:
        """The curves with these heights, on the template's clock."""
        return self.values + heights @ self.functions.T

    def wrapped(self, times: Array) -> Array:
        return times % 1 if self.periodic else times


class Alignment(NamedTuple):
    """All that stays the same while the clocks of some curves are sought."""

    design: Array  # of the clocks
    values: Array  # p x n x m
    precisions: list[NoisePrecision]

    def take(self, rows: Indices) -> "Alignment":
        return Alignment(
            self.design[rows], self.values[:, rows], [x.take(rows) for x in self.precisions]
        )


class Heights(NamedTuple):
    """One variable of n curves, fitted on given clocks."""

    mean: Array  # n x k
    covariance: Array  # n x k x k
    residuals: Array  # n x m
    misfit: Array  # n: their squares and those of the heights, in units of the model's variances
    student_weight: Array  # n: the model's noise variance over the curve's own
    by_heights: Array  # n x m x k: the noise's precision times how the fit changes with each height
    moves: Array  # n x m x parameters: how it changes with the clock


class ClockLikelihood(NamedTuple):
    """Minus twice the log likelihood of n clocks, and half its Gauss-Newton derivatives."""

    cost: Array
    descent: Array
    information: Array


@dataclass(frozen=True)
class Template(Recordable):
    """All variables' shapes, and the distribution of the clocks."""

    kind = "template"
    shapes: tuple[Shape, ...]
    clocks: Splines | Shifts
    mean: Array
    covariance: Array
    # A rise may flatten but not turn into a fall, or a late peak could pass for a trough.
    least_height: float = -1.0

    @cached_property
    def precision(self) -> Array:
        return np.linalg.inv(self.covariance)

    def problem(self, series: Series, design: Array) -> Alignment:
        pairs = zip(self.shapes, series.seen, strict=True)
        return Alignment(design, series.values, [s.noise.precision(series.t, x) for s, x in pairs])

    def examine(
        self, problem: Alignment, parameters: Array
    ) -> tuple[ClockLikelihood, list[Heights]]:
        """The likelihood at these parameters, with the heights at their best."""
        times = self.clocks.times(parameters, problem.design)
        jacobian = self.clocks.jacobian(parameters, problem.design, times)
        variables = zip(self.shapes, problem.values, problem.precisions, strict=True)
        parts = [_examine(*variable, times, jacobian, self.least_height) for variable in variables]
        states, heights = zip(*parts, strict=True)
        return ClockLikelihood(*(np.sum(x, axis=0) for x in zip(*states, strict=True))), list(
            heights
        )

    def _penalty(self, parameters: Array) -> Array:
        offsets = parameters - self.mean
        return np.sum(offsets @ self.precision * offsets, axis=1)

    def refine(self, problem: Alignment, start: Array, n_steps: int) -> tuple[Array, Array]:
        """Parameters after damped Gauss-Newton steps, and their costs. Each curve stops alone."""
        parameters = start.copy()
        cost, descent, information = self.examine(problem, start)[0]
        cost += self._penalty(parameters)
        rows, lengths = np.arange(len(start)), np.ones(len(start))
        for _ in range(n_steps):
            gradient = descent[rows] - (parameters[rows] - self.mean) @ self.precision
            step = np.linalg.solve(information[rows] + self.precision, gradient[..., None])[..., 0]
            # No speed changes by more than a factor of e at once.
            step *= (lengths[rows] / np.abs(step).max(axis=1).clip(1))[:, None]
            goes_on = np.sum(step * gradient, axis=1) > _TOLERANCE
            rows, trial = rows[goes_on], (parameters[rows] + step)[goes_on]
            if not len(rows):
                break
            new = self.examine(problem.take(rows), trial)[0]
            new.cost[:] += self._penalty(trial)
            is_better = new.cost < cost[rows]
            for kept, found in zip(
                (parameters, cost, descent, information), (trial, *new), strict=True
            ):
                kept[rows[is_better]] = found[is_better]
            lengths[rows] = np.where(is_better, np.minimum(2 * lengths[rows], 1), lengths[rows] / 4)
        return parameters, cost

    def deviance(self, problem: Alignment, parameters: Array) -> Array:
        """Minus twice each curve's Gaussian log marginal likelihood, by Laplace's method."""
        state, heights = self.examine(problem, parameters)
        learnt = np.eye(len(self.mean)) + self.covariance @ state.information
        total = self._penalty(parameters) + np.linalg.slogdet(learnt)[1]
        for shape, fit, precision in zip(self.shapes, heights, problem.precisions, strict=True):
            before, after = (np.linalg.slogdet(x.covariance)[1] for x in (shape, fit))
            total += fit.misfit + precision.log_volume + before - after
        return total

    def with_noises(self, noises: list[Noise]) -> "Template":
        pairs = zip(self.shapes, noises, strict=True)
        return replace(self, shapes=tuple(replace(shape, noise=noise) for shape, noise in pairs))

    def best_of(self, problem: Alignment, starts: list[Array], n_steps: int) -> Array:
        """For each curve, the parameters from whichever start ends best."""
        ends, costs = zip(*(self.refine(problem, x, n_steps) for x in starts), strict=True)
        return np.array(ends)[np.argmin(costs, axis=0), np.arange(len(ends[0]))]


def _examine(
    shape: Shape,
    values: Array,
    precision: NoisePrecision,
    times: Array,
    jacobian: Array,
    least_height: float,
) -> tuple[ClockLikelihood, Heights]:
    cells, within = cells_of(shape.wrapped(times), len(shape.values))
    table = np.column_stack([shape.values, shape.functions])
    rises = np.diff(table, axis=0).take(cells, axis=0)  # curve x point x function
    at_points = table.take(cells, axis=0) + within[..., None] * rises
    functions, offsets = at_points[..., 1:], values - at_points[..., 0]
    weighted, prior = precision(functions), np.linalg.inv(shape.covariance)
    covariance = np.linalg.inv(weighted.mT @ functions + prior)
    heights = covariance @ (weighted.mT @ offsets[..., None])
    heights[:, 1:] = heights[:, 1:].clip(least_height)
    residuals = offsets[..., None] - functions @ heights
    whitened = precision(residuals)
    misfit = (residuals.mT @ whitened + heights.mT @ prior @ heights)[:, 0, 0]
    count = _NOISE_DF + np.count_nonzero(precision.weights, axis=1)
    # A curve that is nearer than the floor of the noise earns no more weight by that.
    counted = misfit + (shape.noise.variance - shape.noise.white) * precision.trace()
    student_weight = count / (_NOISE_DF + counted)

    slopes = (rises[..., :1] + rises[..., 1:] @ heights) * (len(table) - 1)
    moves = jacobian * (slopes * (precision.weights > 0)[..., None])
    shared = weighted.mT @ moves  # with the heights, which follow the clock
    state = ClockLikelihood(
        count * np.log1p(counted / _NOISE_DF),
        student_weight[:, None] * (moves.mT @ whitened)[..., 0],
        student_weight[:, None, None]
        * (precision.quadratic(moves) - shared.mT @ covariance @ shared),
    )
    return state, Heights(
        heights[..., 0], covariance, residuals[..., 0], misfit, student_weight, weighted, moves
    )
