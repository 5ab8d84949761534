"""Outlying curves: far out among the scores, or far from their own reconstruction."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from ..core.arrays import Array
from ..data.inputs import Data
from ..data.labels import Labels
from ..data.observations import Observations
from ..data.pieces import Pieces
from ..data.schema import observed
from .contract import Fit
from .folds import Fold, is_sparser, thinning
from .misfit import residuals
from .preparation import split_off
from .tails import tail

# Training curves above a gap this unlikely are outliers themselves, and set no standard. Both
# values are judgements, which benchmarks/coverage_prediction.py checks on clean samples.
_UNLIKELY_GAP = 0.03
_MAX_CONTAMINATION = 0.15
_FEW = 5
_TINY = 1e-300


def _distances(fit: Fit, data: Data) -> Array:
    """n x 2: the scores' distance from their middle, in robust deviations, and the residual."""
    scores, training = fit.decomposition.scores(data), fit.overview[1]
    axes = np.linalg.eigh(np.atleast_2d(np.cov(training.T)))[1]
    middle = np.median(training @ axes, axis=0)
    offsets = np.abs(training @ axes - middle)
    deviations = np.quantile(offsets, 0.8, axis=0) / special.ndtri(0.9)
    deviations = np.maximum(deviations, 1e-3 * offsets.mean(axis=0) + _TINY)
    distances = np.linalg.norm((scores @ axes - middle) / deviations, axis=1)
    # Residuals at the level of rounding have no meaningful order.
    rounding = 1e-7 * np.sqrt(np.sum(training.var(axis=0)) / np.ptp(fit.schema.domain))
    misfits = np.maximum(residuals(fit.decomposition, data, scores), rounding)
    return np.column_stack([np.where(np.isnan(misfits), np.nan, distances), misfits])


def _chance_beyond(logs: Array, values: Any) -> Any:
    """Of exceeding `values`, given that the largest of `logs` is exceeded, in a Pareto tail."""
    size, excess = tail(logs)
    return (1 + np.maximum(values - logs[-1], 0) / (size * excess)) ** -size


def _without_outliers(logs: Array) -> Array:
    for kept in range(int(np.ceil((1 - _MAX_CONTAMINATION) * len(logs))), len(logs)):
        # In a tail, the gap below the j largest is 1 / j of that below the largest. Without this,
        # a few outliers hide each other. The level falls with j, since each j is one more test.
        j = len(logs) - kept if len(logs) - kept <= _FEW else 1
        widened = logs[kept - 1] + j * (logs[kept] - logs[kept - 1])
        if _chance_beyond(logs[:kept], widened) < _UNLIKELY_GAP / j**2:
            return logs[:kept]
    return logs


def _p_values(reference: Array, logs: Array, is_member: Any = False) -> Array:
    """By rank among the rising `reference`, which a member does not count itself in."""
    is_member = is_member & (logs <= reference[-1])
    above = len(reference) - np.searchsorted(reference, logs) - is_member
    beyond = np.where(
        is_member, _chance_beyond(reference[:-1], logs), _chance_beyond(reference, logs)
    )
    return np.where(above > 0, above + 1, beyond) / (len(reference) + 1 - is_member)


def _cutoff(reference: Array, rate: float) -> float:
    """The value past which a new curve's p-value is at most `rate`."""
    places = rate * (len(reference) + 1)
    if places >= 1:
        return float(np.exp(reference[-int(places)]))
    size, excess = tail(reference)
    return float(np.exp(reference[-1] + size * excess * (places ** (-1 / size) - 1)))


def _fingerprints(data: Observations) -> list[tuple[float, ...]]:
    """Equal for two curves only if their points are."""
    curve, t, values = data.points()
    y = np.nansum(values * np.sqrt(np.arange(1, data.n_variables + 1)), axis=1)
    return list(zip(*(np.bincount(curve, x, len(data)) for x in (y, y * t, y**2, t)), strict=True))


def find_outliers(
    fit: Fit, pieces: Pieces, rate: float, folds: list[Fold], is_clean: bool
) -> pd.DataFrame:
    """`pieces` are not yet prepared. `is_clean` says that the held-out curves hold no outliers."""
    targets = observed(split_off(fit.schema, pieces.draw(2_000, 1_000_000).data)[0])
    targets = targets[np.unique(targets.points().curve)]
    is_thinned = len(targets) > 0 and is_sparser(targets, observed(folds[0].held_out))
    parts: list[Array] = []
    own_distances: dict[tuple[float, ...], Array] = {}
    for refit, _, held_out in folds:
        measured = observed(held_out)
        if is_thinned:
            held_out = measured.hide(thinning(targets, measured, sum(map(len, parts))))
        parts.append(_distances(refit.fitted, held_out))
        # A training curve pulls the fit towards itself, so the fit that left it out judges it.
        if refit.fitted is not fit and not is_thinned:
            own_distances.update(zip(_fingerprints(measured), parts[-1], strict=True))

    def measure(raw: Data) -> tuple[Any, Array, list[bool], Any]:
        piece, numbered = fit.schema.prepared(raw), raw.with_ids(np.arange(len(raw)))
        gross = split_off(fit.schema, numbered)[1].labels.ids
        distances, n_gross = _distances(fit, piece), np.bincount(gross, minlength=len(raw))
        if not own_distances:
            return piece.labels, distances, [False] * len(piece), n_gross
        keys = _fingerprints(observed(piece))
        chosen = [own_distances.get(key, row) for key, row in zip(keys, distances, strict=True)]
        return piece.labels, np.array(chosen), [key in own_distances for key in keys], n_gross

    labels, *measured_rows = zip(*pieces.map(measure), strict=True)
    distances, is_member, n_gross = map(np.concatenate, measured_rows)
    table = pd.DataFrame(distances, Labels.joined(labels).index, ["score_distance", "residual"])
    table.attrs["false_alarm_rate"] = rate
    tests = "score", "residual"
    for test, values, reference in zip(tests, distances.T, np.vstack(parts).T, strict=True):
        reference = np.sort(np.log(reference[~np.isnan(reference)] + _TINY))
        reference = reference if is_clean else _without_outliers(reference)
        p_values = _p_values(reference, np.log(values + _TINY), is_member)
        table[f"{test}_p"] = np.where(np.isnan(values), np.nan, p_values)
        # A training curve is not part of its own standard, so it can be flagged a little sooner.
        flagged = values[table[f"{test}_p"] <= rate / 2]
        table.attrs[f"{test}_cutoff"] = float(flagged.min(initial=_cutoff(reference, rate / 2)))
    for test in tests:
        table[f"by_{test}"] = table[f"{test}_p"] <= rate / 2
    table["set_aside"] = n_gross
    table["outlier"] = table["by_score"] | table["by_residual"] | (n_gross > 0)
    return table
