"""Gross values: those that the model's heavy-tailed noise cannot give, and codes for missing ones.

The model must be fitted without them, so suspects are found first, by their spikes. The model then
judges those.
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
from .spikes import limits_at, noise_limit, stand_out, usual_limit

_MIN_CURVES = 4  # for a median that one gross value cannot move
_MIN_VALUES = 10  # for a level
_REFERENCE_VALUES = 30_000  # put the 99th percentile within 1%
_VALUES_A_BIN = 15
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
    limits: Array  # len(t) x p: the largest spike that is not gross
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
        t, medians = _median_curve(points)
        screen, count = cls(t, medians, 0 * medians, extremes), int(is_chosen.sum())
        moving = points._replace(values=np.where(_stays(points), np.nan, points.values))
        usual = np.array([usual_limit(own, count) for _, own in screen._deviations(moving)])
        noise = [
            noise_limit(own, count, count / len(data)) for _, own in screen._deviations(points)
        ]
        # The other curves matter only where they are as far out as that.
        screen = replace(screen, limits=screen.limits + usual)
        points = _without_codes(data[is_chosen | screen._may_exceed(data)].points())
        pairs = zip(screen._deviations(points), np.maximum(usual, noise), strict=True)
        by_time = np.transpose([limits_at(t, own, limit) for (_, own), limit in pairs])
        is_far = np.abs(points.values - screen._at(medians, points.t)) > usual
        stays = points.values[is_far & _stays(points)]
        levels = tuple(pd.Series(stays).mode()[:1]) if len(stays) >= _MIN_VALUES else ()
        screen = replace(screen, limits=by_time, levels=levels)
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

    def _at(self, table: Array, t: Array) -> Array:
        return np.column_stack([np.interp(t, self.t, column) for column in table.T])

    def _may_exceed(self, data: Observations) -> Mask:
        """Whether each curve leaves the median curve by more than the limits."""
        flags, limits = np.zeros(len(data), bool), self.limits
        if self.extremes is not None:  # a code lies further out than the whole range is wide
            limits = np.fmin(limits, np.ptp(self.extremes, axis=0))
        if data.is_ragged:
            curve, t, values = data.points()
            is_far = np.abs(values - self._at(self.medians, t)) > self._at(limits, t)
            flags[curve[is_far.any(axis=1)]] = True
            return flags
        values, medians = np.atleast_3d(data.values), self._at(self.medians, data.t)
        limits = self._at(limits, data.t)
        low, high, step = medians - limits, medians + limits, 1 + _BLOCK_VALUES // medians.size
        for start in range(0, len(data), step):
            block = values[start : start + step]
            # Two reductions clear most blocks far sooner than a comparison of every value.
            if not (low.max() <= block.min() and block.max() <= high.min()):
                flags[start : start + step] = ((block < low) | (block > high)).any(axis=(1, 2))
        return flags

    def _deviations(self, points: Points) -> Iterator[tuple[Indices, Points]]:
        """For each variable: its rows of `points`, and its deviations from the median curve."""
        for y in (points.values - self._at(self.medians, points.t)).T:
            rows = np.flatnonzero(~np.isnan(y))
            yield rows, Points(points.curve[rows], points.t[rows], y[rows])

    def _suspects(self, points: Points) -> tuple[Mask, Mask]:
        """Which values are codes, and which others have a spike past the limit."""
        cleaned = _without_codes(points, self.medians if self.extremes is None else self.extremes)
        is_suspect = np.zeros(points.values.shape, bool)
        for v, (rows, own) in enumerate(self._deviations(cleaned)):
            is_suspect[rows, v] = stand_out(own, np.interp(own.t, self.t, self.limits[:, v]))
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


def _stays(points: Points) -> Mask:
    """Whether each value repeats the one before it in its curve."""
    is_joined = np.diff(points.curve, prepend=-1) == 0
    return is_joined[:, None] & (np.diff(points.values, axis=0, prepend=np.nan) == 0)


def _median_curve(points: Points) -> tuple[Array, Array]:
    """Times, and the variables' medians in bins of neighbouring times."""
    ordered = np.sort(points.t)
    bins: Any = np.searchsorted(ordered, points.t) // _VALUES_A_BIN
    if np.unique(points.t, return_counts=True)[1].min() >= _MIN_CURVES:
        bins = points.t
    table = pd.DataFrame(np.column_stack([points.t, points.values])).groupby(bins).median()
    table = table.ffill().bfill().fillna(0).to_numpy()
    return table[:, 0], table[:, 1:]
