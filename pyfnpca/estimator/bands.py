"""Prediction bands: a Gaussian model gives their shape, and held-out curves give their width."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.arrays import Array, Mask
from ..data.inputs import Data
from ..data.observations import Observations
from ..data.schema import observed
from ..model.noise import Residuals, profile_along
from .contract import Decomposition, Fit
from .folds import Fold, is_sparser, thinning
from .misfit import errors_at

_MAX_GRID = 200
# A fold with more values is thinned to bound the memory, though not to under half so many curves.
_MAX_VALUES, _MIN_CURVES = 400_000, 200


@dataclass(frozen=True)
class Bands:
    """The result of `prediction_bands`.

    Attributes:
        t: The times.
        ids: The curves' ids.
        level: The chance that a new measurement at one time falls inside.
        estimate: The n x len(t) (x p) reconstructions.
        lower: The lower edges, of the same shape.
        upper: The upper edges.
    """

    t: Array
    ids: Any
    level: float
    estimate: Array
    lower: Array
    upper: Array


def _bias(model: Decomposition, data: Observations, estimate: Array, t: Array) -> Array:
    """How far `estimate` lies from what a Gaussian model expects, n x len(t) x p."""
    return np.atleast_3d(estimate) - np.atleast_3d(model.representation.process.predict(data)(t))


def _relative_errors(
    model: Decomposition, data: Observations, hidden: Mask, is_whole: bool
) -> Array:
    """Rows of (time, share of its curve, each variable's error over its spread), for all points.

    The `hidden` points are never seen. The others are left out a few at a time. Bands about
    whole curves have the variance of whole curves, so `is_whole` gives that here too.
    """
    points = data.points()
    grid = np.unique(points.t)
    grid = grid[np.linspace(0, len(grid) - 1, min(len(grid), _MAX_GRID)).round().astype(int)]
    nearest = np.searchsorted((grid[1:] + grid[:-1]) / 2, points.t)
    n_turns = 10 if np.sum(~hidden) < 20 * len(data) else 5
    turns = np.full(len(hidden), -1)
    turns[~hidden] = points.where(~hidden).ranks() % n_turns
    errors = np.empty(points.values.shape)
    whole = model.representation.variance(data, grid) if is_whole else None
    for turn in np.unique(turns):
        left_out = turns == turn
        seen, tested = data.hide(hidden | left_out), points.where(left_out)
        scores = model.scores(seen)
        variance = model.representation.variance(seen, grid) if whole is None else whole
        spread = np.sqrt(_bias(model, seen, model.values(scores, grid), grid) ** 2 + variance)
        errors[left_out] = np.abs(errors_at(model, scores, tested))
        errors[left_out] /= spread[tested.curve, nearest[left_out]]
    return np.column_stack([points.t, 1 / np.bincount(points.curve)[points.curve], errors])


def _multipliers(
    folds: list[Fold], targets: Observations | None, t: Array, level: float, is_whole: bool = False
) -> Array:
    """How many spreads hold a share `level` of held-out points, len(t) x p."""
    tables, first = [], 0
    for model, _, held_out in folds:
        data = observed(held_out)
        data = data[:: 1 + min(data.size // _MAX_VALUES, len(data) // _MIN_CURVES)]
        if len(data.points().t):
            nothing = np.zeros(len(data.points().t), bool)
            hidden = nothing if targets is None else thinning(targets, data, first)
            tables.append(_relative_errors(model.fitted.decomposition, data, hidden, is_whole))
        first += len(data)
    table = np.vstack(tables)
    table = table[np.argsort(table[:, 0], kind="stable")]
    columns = []
    for errors in table.T[2:]:
        seen = ~np.isnan(errors)
        columns.append(_quantile_along_time(table[seen, 0], table[seen, 1], errors[seen], t, level))
    return np.column_stack(columns)


def _quantile_along_time(
    times: Array, weights: Array, errors: Array, t: Array, level: float
) -> Array:
    if len(errors) + 1 < 1 / (1 - level):
        raise ValueError(
            f"{len(errors)} held-out points are too few for level={level}. Lower the level, or "
            "pass more curves as `calibration`."
        )

    def quantile(values: Array, weights: Array) -> float:
        share = min(level * (1 + 1 / len(values)), 1)
        return max(np.quantile(values, share, weights=weights, method="inverted_cdf"), 1e-12)

    # The Gaussian model may be better at some times than at others. Capped, lest one error decide.
    squares = np.minimum(errors, np.quantile(errors, 0.99)) ** 2
    residuals = Residuals.of(squares, np.ones(len(times)))
    seen, wanted = np.split(
        np.sqrt(profile_along(times, residuals, np.append(times, t), np.ones(len(times)))),
        [len(times)],
    )
    return quantile(errors / seen, weights) * wanted


def prediction_bands(
    fit: Fit, data: Data, t: Array, level: float, folds: list[Fold], effects: Any
) -> Bands:
    model, measured = fit.decomposition, observed(data)
    estimate = model.values(model.scores(data), t).reshape(
        len(data), len(t), *fit.schema.variable_shape
    )
    variance = model.representation.variance(measured, t)
    widths = np.sqrt(_bias(model, measured, estimate, t) ** 2 + variance)
    reference = observed(folds[0].held_out)
    counts = np.bincount(measured.points().curve, minlength=len(data))
    classes = np.floor(np.log(counts + 1) / np.log(3))
    as_measured = np.zeros(len(data), bool)
    for rows in (classes == value for value in np.unique(classes)):
        if is_sparser(measured[rows], reference):
            widths[rows] *= _multipliers(folds, measured[rows], t, level)
        else:
            as_measured |= rows
    is_whole = ~model.representation.is_partial(measured)
    for value in np.unique(is_whole[as_measured]):
        widths[as_measured & (is_whole == value)] *= _multipliers(folds, None, t, level, value)
    widths, estimate = widths.reshape(estimate.shape), estimate + effects
    return Bands(t, data.ids, level, estimate, estimate - widths, estimate + widths)
