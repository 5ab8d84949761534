"""Outlying curves: far out among the scores, or far from their own reconstruction."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from ..core.arrays import Array, Mask
from ..data.inputs import Data
from ..data.labels import Labels
from ..data.observations import Observations
from ..data.pieces import Pieces
from ..data.points import stretches
from ..data.schema import observed
from ..inference.units import fingerprints
from .contract import Fit
from .folds import Fold, Pattern, patterns, thinned
from .misfit import residuals
from .preparation import split_off
from .tails import tail

# Training curves above a gap this unlikely are outliers themselves, and set no standard. Both
# values are judgements, which benchmarks/coverage_prediction.py checks on clean samples.
_UNLIKELY_GAP = 0.03
_MAX_CONTAMINATION = 0.15
_FEW = 5
_TINY = 1e-300
_STRETCHES = 20


def _distances(fit: Fit, data: Data) -> Array:
    """n x 2: the scores' distance from their middle, in robust deviations, and the residual."""
    # Many equal curves, such as those that are all zero, would leave the others no room.
    scores, training = fit.decomposition.scores(data), np.unique(fit.overview[1], axis=0)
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


def _are_gross(values: Array) -> Mask:
    logs = np.sort(np.log(values[~np.isnan(values)] + _TINY))
    for kept in range(int(np.ceil((1 - _MAX_CONTAMINATION) * len(logs))), len(logs)):
        # In a tail, the gap below the j largest is 1 / j of that below the largest. Without this,
        # a few outliers hide each other. The level falls with j, since each j is one more test.
        j = len(logs) - kept if len(logs) - kept <= _FEW else 1
        widened = logs[kept - 1] + j * (logs[kept] - logs[kept - 1])
        if _chance_beyond(logs[:kept], widened) < _UNLIKELY_GAP / j**2:
            return np.log(values + _TINY) >= logs[kept]
    return np.zeros(len(values), bool)


def _extremes(curves: list[Observations]) -> Array:
    """Each curve's farthest value from the median at its time.

    Curves that share a peak pull a component to themselves, and so hide from both other measures.
    """
    points = [each.points() for each in curves]
    values = pd.DataFrame(np.vstack([each.values for each in points]))
    at = stretches(np.concatenate([each.t for each in points]), _STRETCHES)
    offsets = (values - values.groupby(at).transform("median")).abs()
    starts = np.cumsum([0, *map(len, curves)])
    whose = np.concatenate([each.curve + n for each, n in zip(points, starts, strict=False)])
    largest = (offsets / offsets.mean()).max(axis=1).groupby(whose).max()
    return largest.reindex(range(starts[-1])).to_numpy()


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


class _Standard:
    """The held-out curves' distances, when they are measured in any one pattern."""

    def __init__(self, fit: Fit, folds: list[Fold], is_clean: bool) -> None:
        self._folds, self.curves = folds, [observed(fold.held_out) for fold in folds]
        keys = pd.Series(np.concatenate([fingerprints(curves) for curves in self.curves]))
        distances = np.vstack([_distances(fold.model.fitted, fold.held_out) for fold in folds])
        # A curve that recurs, such as a dry day's, is ordinary, and says nothing of the others.
        shares = keys.value_counts(normalize=True)
        self.shares = shares[shares * len(keys) > _FEW]
        is_other = ~keys.isin(self.shares.index).to_numpy()
        self._rows = np.flatnonzero(is_other | (is_other.sum() <= _FEW))
        if not is_clean:
            measures = np.column_stack([distances, _extremes(self.curves)])[self._rows]
            self._rows = self._rows[~np.any([_are_gross(each) for each in measures.T], axis=0)]
        # A training curve pulls the fit towards itself, so the fit that left it out judges it.
        own = pd.DataFrame(distances, keys).assign(is_member=keys.index.isin(self._rows))
        self.own = own[~keys.duplicated().to_numpy() & (folds[0].model.fitted is not fit)]
        self._known: dict[Pattern | None, Array] = {None: distances}

    def logs(self, pattern: Pattern | None) -> list[Array]:
        """Of both distances, in rising order."""
        if pattern not in self._known:
            assert pattern is not None
            pairs = zip(self._folds, self.curves, strict=True)
            self._known[pattern] = np.vstack(
                [_distances(fold.model.fitted, thinned(curves, pattern)) for fold, curves in pairs]
            )
        columns = self._known[pattern][self._rows].T
        return [np.sort(np.log(values[~np.isnan(values)] + _TINY)) for values in columns]


def find_outliers(
    fit: Fit, pieces: Pieces, rate: float, folds: list[Fold], is_clean: bool
) -> pd.DataFrame:
    """`pieces` are not yet prepared. `is_clean` says that the held-out curves hold no outliers."""
    standard = _Standard(fit, folds, is_clean)

    def measure(raw: Data) -> tuple[Any, ...]:
        piece, numbered = fit.schema.prepared(raw), raw.with_ids(np.arange(len(raw)))
        n_gross = np.bincount(split_off(fit.schema, numbered)[1].labels.ids, minlength=len(raw))
        kinds = pd.Series(patterns(observed(piece), standard.curves[0]), dtype=object)
        return piece.labels, _distances(fit, piece), fingerprints(piece), kinds, n_gross

    labels, *measured = zip(*pieces.map(measure), strict=True)
    distances, keys, kinds, n_gross = map(np.concatenate, measured)
    own = standard.own.reindex(keys)
    is_own = own[0].notna().to_numpy()
    distances[is_own], kinds[is_own] = own[[0, 1]][is_own], None
    is_member, p_values = own["is_member"].eq(True).to_numpy(), np.empty(distances.shape)
    codes, distinct = pd.factorize(kinds)
    for code in np.unique(codes):
        rows = codes == code
        for test, logs in enumerate(standard.logs(distinct[code] if code >= 0 else None)):
            values = np.log(distances[rows, test] + _TINY)
            p_values[rows, test] = _p_values(logs, values, is_member[rows])
    p_values = np.fmax(p_values, standard.shares.reindex(keys).to_numpy()[:, None])
    p_values[np.isnan(distances)] = np.nan

    table = pd.DataFrame(distances, Labels.joined(labels).index, ["score_distance", "residual"])
    table[["score_p", "residual_p"]] = p_values
    table[["by_score", "by_residual"]] = is_flagged = p_values <= rate / 2
    table["set_aside"], table["outlier"] = n_gross, is_flagged.any(axis=1) | (n_gross > 0)
    table.attrs["false_alarm_rate"] = rate
    usual = np.bincount(codes + 1).argmax() - 1
    for test, logs in enumerate(standard.logs(distinct[usual] if usual >= 0 else None)):
        # A training curve is not part of its own standard, so it can be flagged a little sooner.
        flagged = distances[is_flagged[:, test] & (codes == usual), test]
        name = f"{('score', 'residual')[test]}_cutoff"
        table.attrs[name] = float(flagged.min(initial=_cutoff(logs, rate / 2)))
    return table
