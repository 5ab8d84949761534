"""Curves on a link's scale, approximated so that they are near on the data's scale.

Where a value is nearly sure to be 0, its curve may lie at -5 or at -15, and the data cannot care
which. Least squares on the link's scale would spend components on that. So the distance here is the
family's deviance (Collins, Dasgupta and Schapire 2001).
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import ndimage

from ..core.arrays import Array, Indices
from ..core.records import Recordable
from .families import Linked
from .sites import MAX_STEP, Products

_RIDGE = 1e-3  # of the usual weight, on the link's scale: it settles what the deviance leaves open
_MAX_STEPS, _SETTLED = 60, 1e-5
FIRST_STEPS = 5  # enough to choose by
_WIDTHS = 2.0 ** np.arange(-8, -3)  # of a normal kernel, as shares of the nodes
_MAX_ROUNDS, _LEAST_GAIN = 25, 1e-3


@dataclass(frozen=True)
class Target:
    """Curves to be approximated, as n x (nodes x variables)."""

    family: Linked
    eta: Array  # as the model predicts them
    variances: Array  # of those predictions
    offsets: Array
    means: Array  # what is to be approximated, on the data's scale
    counts: Array  # of the values at each node
    measured: Array  # their means, drawn to the expected ones where there is less than one value
    weights: Array  # of the columns, adding up to 1
    usual: Array  # each column's usual curvature, which is its unit

    def with_residuals(self, residual_weight: float) -> Self:
        """With this share of the residuals added to the predicted means."""
        return replace(self, means=self.means + residual_weight * (self.measured - self.means))

    def residual_weight_for(self, fit: Array, n_fitted: float) -> float:
        """Residuals mend the model's bias, and bring noise into so many parameters a curve.

        That noise matters if the fit holds the curves, and hardly if it is far off.
        """
        noises = self.family.distance(self.measured, self.eta + self.offsets)
        noise = np.mean(noises @ (self.weights / self.usual)) / np.mean(self.counts.clip(max=1))
        n_nodes = np.mean(self.counts.clip(max=1).sum(axis=1))
        misfit = self.distance(fit)
        return float(misfit / (misfit + noise * n_fitted / n_nodes + 1e-300))

    def slopes(self, fit: Array) -> tuple[Array, Array]:
        """Minus the distance's slope in each fitted value, and its curvature."""
        slopes, weights = self.family.distance_slopes(self.means, fit + self.offsets)
        slopes = slopes / self.usual + _RIDGE * (self.eta - fit)
        return slopes * self.weights, (weights / self.usual + _RIDGE) * self.weights

    def distance(self, fit: Array) -> float:
        """Half the mean deviance."""
        found = self.family.distance(self.means, fit + self.offsets)
        return float(np.mean(found @ (self.weights / self.usual)))

    def scores(
        self, mean: Array, functions: Array, start: Array, n_steps: int = _MAX_STEPS
    ) -> Array:
        """n x K: each curve's nearest place in the plane of this mean and K rows of functions."""
        scores, products = start, Products(functions.T)
        for _ in range(n_steps):
            slopes, weights = self.slopes(mean + scores @ functions)
            step, size = _newton(products.grams(weights), slopes @ functions.T, functions)
            scores = scores + step
            if size < _SETTLED:
                break
        return scores

    def functions(self, scores: Array, start: Array, n_steps: int = _MAX_STEPS) -> Array:
        """Rows of the nearest mean, and then K functions, for these n x K scores."""
        functions, design = start, np.insert(scores, 0, 1, axis=1)
        products = Products(design)
        for _ in range(n_steps):
            slopes, weights = self.slopes(design @ functions)
            step, size = _newton(products.grams(weights.T), slopes.T @ design, design.T)
            functions = functions + step.T
            if size < _SETTLED:
                break
        return functions

    def smoothed(self, scores: Array, start: Array, n_variables: int) -> Self:
        """Along time, as far as that lets the functions of half the curves fit the other half."""
        order, n_nodes = np.argsort(scores[:, 0]), len(self.weights) // n_variables
        halves, best, least = (order[::2], order[1::2]), self, np.inf
        for width in 0, *(x for x in n_nodes * _WIDTHS if x >= 1):
            smooth, error = self._filtered(width, n_variables) if width else self, 0.0
            for rows, others in halves, halves[::-1]:
                functions = smooth._rows(rows).functions(scores[rows], start, FIRST_STEPS)
                error += self._rows(others).distance(functions[0] + scores[others] @ functions[1:])
            if error >= least:
                break
            best, least = smooth, error
        return best

    def _filtered(self, width: float, n_variables: int) -> Self:
        eta, means = (
            ndimage.gaussian_filter1d(x.reshape(len(x), -1, n_variables), width, 1).reshape(x.shape)
            for x in (self.eta, self.means)
        )
        return replace(self, eta=eta, means=means)

    def _rows(self, rows: Indices) -> Self:
        own: Any = {name: each[rows] for name, each in vars(self).items() if np.ndim(each) == 2}
        return replace(self, **own)

    def plane(self, scores: Array, functions: Array) -> tuple[Array, Array]:
        """The nearest scores and `functions`, by turns from these."""
        distance = np.inf
        for _ in range(_MAX_ROUNDS):
            functions = self.functions(scores, functions, 2)
            scores = self.scores(functions[0], functions[1:], scores, 2)
            before, distance = distance, self.distance(functions[0] + scores @ functions[1:])
            if abs(before - distance) <= _LEAST_GAIN * (distance + _RIDGE):
                break
        return scores, functions


def _newton(curvatures: Array, slopes: Array, design: Array) -> tuple[Array, float]:
    """Each row's step, shortened so that no fitted value moves too far; and the longest move."""
    sizes = np.einsum("nkk->nk", curvatures)
    sizes += 1e-10 * sizes + 1e-100
    steps = np.linalg.solve(curvatures, slopes[..., None])[..., 0]
    moves = np.abs(steps @ design).max(axis=1, keepdims=True)
    return steps / np.maximum(moves / MAX_STEP, 1), float(moves.max(initial=0))


@dataclass(frozen=True)
class Calibration(Recordable):
    """From curves that were fitted on the link's scale to those nearest on the data's.

    At each node that is a straight line, which ends where the training curves do.
    """

    kind = "calibration"
    nodes: Array
    lines: Array  # nodes x variables x (intercept, slope, least and greatest result)

    @classmethod
    def of(cls, target: Target, fit: Array, nodes: Array) -> Self:
        """`fit` is laid out as the target is."""
        target = target.with_residuals(target.residual_weight_for(fit, 2 * len(fit.T) / len(fit)))
        design = np.stack([1 + 0 * fit, fit], axis=2).swapaxes(0, 1)
        lines = np.zeros((len(fit.T), 2))
        for _ in range(_MAX_STEPS):
            slopes, weights = target.slopes(fit + lines[:, 0] + lines[:, 1] * fit)
            curvatures = design.mT * weights.T[:, None] @ design
            # Curves that hardly differ at a node say nothing of the slope.
            prior = _RIDGE * curvatures[:, 0, 0]
            curvatures[:, 1, 1] += prior
            gradients = np.einsum("cnk,nc->ck", design, slopes) - np.outer(
                prior * lines[:, 1], [0, 1]
            )
            steps = np.linalg.solve(curvatures, gradients[..., None])
            moves = np.abs(design @ steps).max(axis=1)
            lines += steps[..., 0] / np.maximum(moves / MAX_STEP, 1)
            if moves.max() < _SETTLED:
                break
        ends = target.eta.min(axis=0) - MAX_STEP, target.eta.max(axis=0) + MAX_STEP / 2
        return cls(
            nodes, np.column_stack([lines[:, 0], 1 + lines[:, 1], *ends]).reshape(len(nodes), -1, 4)
        )

    def __call__(self, values: Array, t: Array) -> Array:
        """Of ... x len(t) x variables values."""
        at_t = np.apply_along_axis(lambda each: np.interp(t, self.nodes, each), 0, self.lines)
        intercept, slope, *ends = np.moveaxis(at_t, 2, 0)
        return np.clip(intercept + slope * values, *ends)
