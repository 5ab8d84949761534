"""Gross values: those that the model's heavy-tailed noise cannot give, and codes for missing ones.

The model must be fitted without them, so suspects are found first, by their spikes: how far a value
stands out from the median curve and from its neighbours. The model then judges those.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special

from ..core.arrays import Array, Indices, Mask
from ..core.errors import Term
from ..core.records import Recordable
from ..core.times import as_dates, describe_time
from ..core.warning import DataWarning, listed, warn
from ..data.inputs import Data
from ..data.labels import Labels
from ..data.observations import Observations
from ..data.pieces import spread_rows
from ..data.points import Points
from ..data.schema import observed
from ..data.spelling import missing_codes
from ..model.process import GaussianProcess
from ..representation.choice import Smoothing
from .tails import tail

_MIN_CURVES = 4  # for a median that one gross value cannot move
_MIN_VALUES = 10  # for a tail
_REFERENCE_VALUES = 30_000  # put the 99th percentile within 1%
_VALUES_A_BIN = 15
_FLOOR = 2  # times the 99th percentile of the deviations: a smaller spike does no harm
_GAP = 1.5  # times the next largest spike, which normal values in their hundreds never leave
_FALSE_ALARM_RATE = 0.05  # of a whole data set whose spikes have a Pareto tail
_GROSS_CHANCE = 1e-6  # in either tail: about once in the largest sample that is fitted
_BLOCK_VALUES = 2**18  # as many as stay in the cache


@dataclass(frozen=True)
class SetAside(Recordable):
    """Gross values, one a row."""

    kind = "set_aside"
    labels: Labels
    t: Array
    variable: Indices
    value: Array

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        arrays = (
            np.concatenate([vars(p)[name] for p in parts]) for name in ("t", "variable", "value")
        )
        return cls(Labels.joined([part.labels for part in parts]), *arrays)

    @classmethod
    def none(cls, labels: Labels) -> Self:
        return cls(labels[:0], np.empty(0), np.empty(0, np.intp), np.empty(0))

    def table(self) -> pd.DataFrame:
        names, t = self.labels.variables, as_dates(self.t) if self.labels.dated else self.t
        variable = np.array(names)[self.variable] if names else self.variable
        return pd.DataFrame(
            {"id": self.labels.ids, "t": t, "variable": variable, "value": self.value}
        )

    def sentences(self) -> list[str]:
        places = (
            f"{value:.6g} of curve {str(id)!r} at {describe_time(t, self.labels.dated)}"
            for id, t, value in zip(self.labels.ids, self.t, self.value, strict=True)
        )
        opening = f"Set aside {len(self.t):,} value(s) that nothing else in the data supports"
        return [f"{opening}: {listed(places)}."] if len(self.t) else []


@dataclass(frozen=True)
class Screen(Recordable):
    """Takes the gross values out of data."""

    kind = "screen"
    t: Array
    medians: Array  # len(t) x p
    limits: Array  # the largest spike of each variable that is not gross
    extremes: Array | None = None  # 2 x p: the least and the greatest value that is no code
    levels: tuple[float, ...] = ()  # far from the rest, at which some curves stay for a while
    process: GaussianProcess | None = None  # judges the suspects; without one, all are gross

    @classmethod
    def of(cls, data: Observations) -> Self | None:
        """From training curves, which may hold gross values themselves."""
        step = min(1 + data.size // _REFERENCE_VALUES, max(len(data) // _MIN_VALUES, 1))
        is_chosen = np.isin(np.arange(len(data)), spread_rows(len(data), len(data) / step))
        points = _without_codes(data[is_chosen].points())
        if len(data) < _MIN_CURVES or not len(points.t):
            return None
        extremes = np.array([f.reduce(points.values) for f in (np.fmin, np.fmax)])
        screen = cls(*_median_curve(points), np.zeros(data.n_variables), extremes)
        deviations = np.abs(points.values - screen._median_at(points.t))
        pairs = zip(points.values.T, deviations.T, strict=True)
        floors = _FLOOR * np.array(
            [_usual_deviation(*pair, int(is_chosen.sum())) for pair in pairs]
        )
        screen = replace(screen, limits=floors)
        # The other curves matter only where they have spikes as large as that.
        points = _without_codes(data[is_chosen | screen._may_exceed(data)].points())
        limits = [_limit(own.t, _spikes(own), len(data)) for _, own in screen._deviations(points)]
        is_far = np.abs(points.values - screen._median_at(points.t))[1:] > floors
        is_far &= (np.diff(points.curve) == 0)[:, None]
        stays = points.values[1:][is_far & (np.diff(points.values, axis=0) == 0)]
        levels = tuple(pd.Series(stays).mode()[:1]) if len(stays) >= _MIN_VALUES else ()
        screen = replace(screen, limits=np.maximum(floors, limits), levels=levels)
        if not screen._suspects(points)[1].any():
            return screen
        cleaned = observed(screen.split(data)[0])
        return replace(
            screen, process=Smoothing().fit(cleaned[np.unique(cleaned.points().curve)]).process
        )

    def sentences(self) -> list[str]:
        return [
            f"Some curves stay at exactly {level:g}, far from the other values. That was kept as a "
            f"real level. If it means missing, make it NaN, or read with na_values={level:g}."
            for level in self.levels
        ]

    def _median_at(self, t: Array) -> Array:
        return np.column_stack([np.interp(t, self.t, column) for column in self.medians.T])

    def _may_exceed(self, data: Observations) -> Mask:
        """Whether each curve leaves the median curve by more than the limits."""
        flags, limits = np.zeros(len(data), bool), self.limits
        if self.extremes is not None:  # a code lies further out than the whole range is wide
            limits = np.fmin(limits, np.ptp(self.extremes, axis=0))
        if data.is_ragged:
            curve, t, values = data.points()
            flags[curve[(np.abs(values - self._median_at(t)) > limits).any(axis=1)]] = True
            return flags
        values, medians = np.atleast_3d(data.values), self._median_at(data.t)
        low, high, step = medians - limits, medians + limits, 1 + _BLOCK_VALUES // medians.size
        for start in range(0, len(data), step):
            block = values[start : start + step]
            # Two reductions clear most blocks far sooner than a comparison of every value.
            if not (low.max() <= block.min() and block.max() <= high.min()):
                flags[start : start + step] = ((block < low) | (block > high)).any(axis=(1, 2))
        return flags

    def _deviations(self, points: Points) -> Iterator[tuple[Indices, Points]]:
        """For each variable: its rows of `points`, and its deviations from the median curve."""
        for y in (points.values - self._median_at(points.t)).T:
            rows = np.flatnonzero(~np.isnan(y))
            yield rows, Points(points.curve[rows], points.t[rows], y[rows])

    def _suspects(self, points: Points) -> tuple[Mask, Mask]:
        """Which values are codes, and which others have a spike past the limit."""
        cleaned = _without_codes(points, self.medians if self.extremes is None else self.extremes)
        is_suspect = np.zeros(points.values.shape, bool)
        for v, (rows, own) in enumerate(self._deviations(cleaned)):
            if (is_large := (spikes := _spikes(own)) > self.limits[v]).any():
                is_suspect[rows, v] = is_large & ~_is_supported(own, spikes)
        return np.isnan(cleaned.values) & ~np.isnan(points.values), is_suspect

    def split(self, data: Data) -> tuple[Data, SetAside]:
        """The data without their gross values, and those."""
        if not isinstance(data, Observations) or not len(
            suspects := np.flatnonzero(self._may_exceed(data))
        ):
            return data, SetAside.none(data.labels)
        points = data[suspects].points()
        is_gross, is_suspect = self._suspects(points)
        if self.process is not None and is_suspect.any():
            is_suspect &= _is_beyond_noise(self.process, data[suspects], is_gross | is_suspect)
        is_gross |= is_suspect
        row, variables = np.nonzero(is_gross)
        curves = suspects[points.curve[row]]
        found = SetAside(data.labels[curves], points.t[row], variables, points.values[is_gross])
        if not len(row):
            return data, found
        hidden = np.zeros((len(owners := data.points().curve), data.n_variables), bool)
        hidden[np.isin(owners, suspects)] = is_gross
        return data.hide(hidden if data.variable_shape else hidden[:, 0]), found

    def __call__(self, data: Data) -> Data:
        data, found = self.split(data)
        for sentence in found.sentences():
            warn(
                DataWarning(sentence, " To keep such values, fit with ", Term("screen=False"), ".")
            )
        return data


def _is_beyond_noise(process: GaussianProcess, data: Observations, hidden: Mask) -> Mask:
    """Whether each hidden value is too far from what its curve's other values predict.

    The noise is taken as Student's, with the kurtosis that the model found.
    """
    (curve, t, values), rows = data.points(), hidden.any(axis=1)
    rest = data.hide(hidden if data.variable_shape else rows)
    times, place = np.unique(t[rows], return_inverse=True)
    errors = np.zeros(values.shape)
    errors[rows] = values[rows] - process.predict(rest).at(curve[rows], t[rows])
    errors[rows] /= np.sqrt(process.variance(rest, times)[curve[rows], place])
    freedom = 4 + 3 / max(process.dispersion - 1, 1e-9)
    return special.stdtr(freedom, -np.abs(errors) / np.sqrt(1 - 2 / freedom)) < _GROSS_CHANCE


def _without_codes(points: Points, usual: Array | None = None) -> Points:
    """With NaN for what a file's reader would take for codes, among these and the usual values."""
    known = points.values if usual is None else np.vstack([points.values, usual])
    pairs = zip(points.values.T, known.T, strict=True)
    is_code = np.transpose([np.isin(own, missing_codes(every)) for own, every in pairs])
    return points._replace(values=np.where(is_code, np.nan, points.values))


def _median_curve(points: Points) -> tuple[Array, Array]:
    """Times, and the variables' medians in bins of neighbouring times."""
    ordered = np.sort(points.t)
    bins: Any = np.searchsorted(ordered, points.t) // _VALUES_A_BIN
    if np.unique(points.t, return_counts=True)[1].min() >= _MIN_CURVES:
        bins = points.t
    table = pd.DataFrame(np.column_stack([points.t, points.values])).groupby(bins).median()
    table = table.ffill().bfill().fillna(0).to_numpy()
    return table[:, 0], table[:, 1:]


def _usual_deviation(values: Array, deviations: Array, n_curves: int) -> float:
    """The 99th percentile over distinct values, or a lower one that spikes cannot reach."""
    distinct = deviations[np.unique(values, return_index=True, equal_nan=True)[1]]
    distinct = distinct[~np.isnan(distinct)]
    if len(distinct) < 3:  # the rarer of two levels is no error
        return np.inf
    # Among few values, a few gross ones would reach it all the same.
    spared = max(
        np.clip(2 * n_curves, len(distinct) // 100, len(distinct) // 20),
        1 + min(len(distinct) // 5, 3),
    )
    step = np.nanmin(np.diff(np.unique(values)))  # counts go up by whole steps
    return float(np.sort(distinct)[-max(spared, 2)] + step)


def _spikes(deviations: Points) -> Array:
    """Each deviation's size, less as much as either neighbour has of it."""
    curve, _, values = deviations
    signs, is_joined = np.sign(values), np.diff(curve) == 0
    before, after = np.zeros((2, len(curve)))
    before[1:], after[:-1] = values[:-1] * is_joined, values[1:] * is_joined
    return (np.abs(values) - np.maximum(signs * before, signs * after).clip(0)).clip(0)


def _is_supported(deviations: Points, spikes: Array) -> Mask:
    """Whether each spike is in keeping with its own curve all the same."""
    curve, _, values = deviations
    # Of m normal values, the largest is about 1.5 sqrt(2 log m) times their median size, or step.
    counts, starts = np.bincount(curve)[curve], np.searchsorted(curve, curve)
    steps = np.where(deviations.ranks() > 0, np.abs(np.diff(values, prepend=0)), np.inf)
    middle = starts + (counts - 1) // 2
    median = np.minimum(*(x[np.lexsort((x, curve))][middle] for x in (np.abs(values), steps)))
    return (np.abs(values) > 2 * spikes) | (spikes < 2 * np.sqrt(2 * np.log(counts)) * median)


def _limit(times: Array, spikes: Array, n_curves: int) -> float:
    """The largest ordinary spike: below the first gap that their tail cannot explain, if any."""
    rising = np.argsort(spikes)[np.sum(spikes == 0) :]
    logs = np.log(spikes[rising])
    if len(logs) < _MIN_VALUES:
        return np.inf
    gaps = 1 + np.flatnonzero(np.diff(logs) > np.log(_GAP))
    for kept in (*gaps[gaps > len(logs) / 2], len(logs)):
        t, above = times[rising[kept:]], logs[kept:]
        size, excess = tail(logs[:kept], kept // 4)
        # The gap below the j largest is 1 / j of the first. The levels of all j sum to the rate.
        j = max(len(np.unique(above)), 1)
        gap = size * excess * ((j * (j + 1) / _FALSE_ALARM_RATE) ** (1 / size) - 1) / j
        limit = logs[kept - 1] + max(gap, np.log(_GAP))
        if not len(t):
            break
        # Spikes support each other if they share a time, or if most curves have one of a size.
        at_one_time = np.unique(t, return_counts=True)[1].max() > max(len(t) / 2, 1)
        of_one_size = np.sum(np.abs(above - np.median(above)) < np.log(_GAP) / 2) > n_curves / 2
        if above[0] > limit and not (at_one_time or of_one_size):
            break
    return float(np.exp(limit))
