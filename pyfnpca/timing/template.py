"""The model behind a warp, and each curve's most probable warp under it.

A measurement at a curve's own time t is `f(g(t))` plus noise. The clock g has Gaussian parameters.
The function f is the template with a level of its own, and with each rise and fall scaled by its
own Gaussian factor. So f can change the height of any peak but never its time, which is what tells
amplitude from timing. Errors count at the measured times, so no warp can hide a point.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array, Indices
from ..core.records import Recordable
from .clocks import Shifts, Splines
from .series import Series, cells_of

# Curves differ in their noise as under Student's t, so one that is unlike the template has little
# say, and its misfit is no evidence for a wild warp.
_NOISE_DF = 8
# A curve is done when a step promises less than this fall in twice its log posterior.
_TOLERANCE = 0.02


@dataclass(frozen=True)
class Shape(Recordable):
    """The template of one variable, and how curves depart from it."""

    kind = "template_shape"
    values: Array  # at equal steps from 0 to 1
    turns: Indices  # where it has a peak or a trough
    covariance: Array  # of the heights, which multiply `functions`
    noise: float  # the variance of a residual
    memory: float  # the time over which residuals are alike
    periodic: bool

    @cached_property
    def functions(self) -> Array:
        """A constant, and each rise or fall of the template, as columns."""
        edges = np.array([0, *self.turns, len(self.values) - 1])
        places = np.arange(len(self.values))[:, None].clip(edges[:-1], edges[1:])
        parts = self.values[places]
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

    def weights(self, seen: Array, spacing: Array) -> Array:
        """Each point's precision. Points within one `memory` share the say of one."""
        return seen / (self.noise * (1 + self.memory / spacing[:, None]))


class Heights(NamedTuple):
    """One variable of n curves, fitted on given clocks."""

    mean: Array  # n x k
    covariance: Array  # n x k x k
    residuals: Array  # n x m
    trust: Array  # n: the model's noise variance over the curve's own


class State(NamedTuple):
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

    @cached_property
    def precision(self) -> Array:
        return np.linalg.inv(self.covariance)

    def examine(
        self, series: Series, design: Array, parameters: Array
    ) -> tuple[State, list[Heights]]:
        """The likelihood at these parameters, with the heights at their best."""
        times = self.clocks.times(parameters, design)
        jacobian = self.clocks.jacobian(parameters, design, times)
        parts = [
            _examine(shape, values, shape.weights(seen, series.spacing), times, jacobian)
            for shape, values, seen in zip(self.shapes, series.values, series.seen, strict=True)
        ]
        states, heights = zip(*parts, strict=True)
        return State(*(np.sum(x, axis=0) for x in zip(*states, strict=True))), list(heights)

    def _penalty(self, parameters: Array) -> Array:
        offsets = parameters - self.mean
        return np.sum(offsets @ self.precision * offsets, axis=1)

    def refine(
        self, series: Series, design: Array, start: Array, n_steps: int
    ) -> tuple[Array, Array]:
        """Parameters after damped Gauss-Newton steps, and their costs. Each curve stops alone."""
        parameters = start.copy()
        cost, descent, information = self.examine(series, design, start)[0]
        cost += self._penalty(parameters)
        rows, lengths = np.arange(len(start)), np.ones(len(start))
        for _ in range(n_steps):
            pull = descent[rows] - (parameters[rows] - self.mean) @ self.precision
            step = np.linalg.solve(information[rows] + self.precision, pull[..., None])[..., 0]
            # No speed changes by more than a factor of e at once.
            step *= (lengths[rows] / np.abs(step).max(axis=1).clip(1))[:, None]
            goes_on = np.sum(step * pull, axis=1) > _TOLERANCE
            rows, trial = rows[goes_on], (parameters[rows] + step)[goes_on]
            if not len(rows):
                break
            new = self.examine(series.take(rows), design[rows], trial)[0]
            new.cost[:] += self._penalty(trial)
            is_better = new.cost < cost[rows]
            for kept, found in zip(
                (parameters, cost, descent, information), (trial, *new), strict=True
            ):
                kept[rows[is_better]] = found[is_better]
            lengths[rows] = np.where(is_better, np.minimum(2 * lengths[rows], 1), lengths[rows] / 4)
        return parameters, cost

    def best_of(self, series: Series, design: Array, starts: list[Array], n_steps: int) -> Array:
        """For each curve, the parameters from whichever start ends best."""
        ends, costs = zip(*(self.refine(series, design, x, n_steps) for x in starts), strict=True)
        return np.array(ends)[np.argmin(costs, axis=0), np.arange(len(design))]


def _examine(
    shape: Shape, values: Array, weights: Array, times: Array, jacobian: Array
) -> tuple[State, Heights]:
    cells, within = cells_of(shape.wrapped(times), len(shape.values))
    table = np.column_stack([shape.values, shape.functions])
    rises = np.diff(table, axis=0).take(cells, axis=0)  # curve x point x function
    at_points = table.take(cells, axis=0) + within[..., None] * rises
    functions, offsets = at_points[..., 1:], values - at_points[..., 0]
    weighted = (functions * weights[..., None]).mT
    precision = np.linalg.inv(shape.covariance)
    covariance = np.linalg.inv(weighted @ functions + precision)
    heights = covariance @ (weighted @ offsets[..., None])
    residuals = offsets - (functions @ heights)[..., 0]
    misfit = np.sum(weights * residuals**2, axis=1) + (heights.mT @ precision @ heights)[:, 0, 0]
    count = _NOISE_DF + weights.sum(axis=1) * shape.noise
    trust = count / (_NOISE_DF + misfit)

    slopes = (rises[..., :1] + rises[..., 1:] @ heights) * (len(table) - 1)
    moves = jacobian * slopes
    weighted_moves, shared = (moves * weights[..., None]).mT, weighted @ moves
    state = State(
        count * np.log1p(misfit / _NOISE_DF),
        trust[:, None] * (weighted_moves @ residuals[..., None])[..., 0],
        trust[:, None, None] * (weighted_moves @ moves - shared.mT @ covariance @ shared),
    )
    return state, Heights(heights[..., 0], covariance, residuals, trust)
