"""Cutting a timestamped series into one curve a period."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..core.errors import InputError, Term
from ..core.times import as_stamps
from .identity import by_curve
from .labels import Labels, joined_ids
from .long import Rows
from .spelling import as_text
from .time_labels import column_times, to_times

_UNITS = {
    spelling: unit
    for unit, spellings in {
        "h": "h hour",
        "D": "d day",
        "W": "w week",
        "M": "m ms me month",
        "Y": "y ys ye a year",
    }.items()
    for spelling in spellings.split()
}
_HOURS = {"h": 1, "D": 24, "W": 7 * 24, "M": 31 * 24, "Y": 365 * 24}


class Period(NamedTuple):
    """Such as 2 weeks. Within a day or less, times count in hours; otherwise in days."""

    multiple: int
    unit: str
    start: float  # the hour at which a day starts

    @classmethod
    def of(cls, text: Any, start: Any = None) -> "Period":
        match = re.fullmatch(r"([1-9]\d*)? ?([a-z]+?)(?:(?<=...)s)?", str(text).lower())
        unit = match and _UNITS.get(match[2])
        if not match or not unit or (unit in "MY" and match[1] not in (None, "1")):
            raise InputError(
                Term("period"),
                f" must be hours, days or weeks, as in '12h', '1D' or '2W', or else '1M' or '1Y', "
                f"not {text!r}.",
            )
        [hour] = to_times([as_text(start or 0)], ".", None, lambda _: "The start")
        if not isinstance(hour, float) or not 0 <= hour < 24:
            raise InputError(Term("start"), f" must be an hour such as '04:00', not {start!r}.")
        return cls(int(match[1] or 1), unit, hour)

    @property
    def hours(self) -> int:
        return self.multiple * _HOURS[self.unit]

    @property
    def length(self) -> float:
        """In the unit of the curves' times."""
        return self.hours if self.hours <= 24 else self.hours / 24

    def split(self, clock: pd.DatetimeIndex) -> tuple[pd.DatetimeIndex, Any]:
        """The start of each time's period, and the time since then by the clock."""
        shift, step = (np.timedelta64(round(3600 * x), "s") for x in (self.start, self.hours))
        days = clock - shift
        if self.unit in "MY":
            starts = as_stamps(days.to_numpy().astype(f"M8[{self.unit}]").astype("M8[s]"))
        else:
            first = days.min().normalize()
            origin = first - np.timedelta64(first.weekday() * (self.unit == "W"), "D")
            starts = days - (days - origin) % step
        elapsed = ((clock if self.hours >= 24 else days) - starts).to_numpy()
        if self.unit == "Y":  # so that a date has the same time in every year
            elapsed = elapsed - (days.is_leap_year & (days.day_of_year >= 60)).astype("m8[D]")
        return starts + shift, elapsed / (step / self.length)


def local_clock(
    stamps: pd.Series, decimal: str = ".", day_first: bool | None = None
) -> pd.DatetimeIndex:
    """What the clock on the wall showed."""
    times = column_times(stamps, decimal, day_first, local=True)
    if not isinstance(times, pd.DatetimeIndex | pd.PeriodIndex):
        example = stamps.iloc[:1].tolist()
        raise InputError(Term("period"), f" needs dates or timestamps, not times like {example}.")
    return as_stamps(times.tz_localize(None) if getattr(times, "tz", None) else times)


def series_rows(
    values: pd.DataFrame, period: Period, subjects: Any, others: pd.DataFrame | None = None
) -> Rows:
    """Values indexed by `local_clock`, as one curve a subject and period. Ties are averaged."""
    measured = values.notna().any(axis=1).to_numpy()
    if values.index[measured].hasnans or not measured.any():
        raise ValueError("The series needs values, and a timestamp for each. Fill them in.")
    owner = np.asarray(np.zeros(len(values)) if subjects is None else subjects)[measured]
    clock, values = values.index[measured], values[measured]
    # The clock repeats one hour a year, and so at most one in 25 of a day's rows.
    repeated = pd.MultiIndex.from_arrays([owner, clock]).duplicated()
    if repeated.mean() > 1 / 20:
        raise ValueError(
            f"Many timestamps are repeated, such as {clock[repeated][0]}. Cut one series at a time."
        )
    starts, t = period.split(clock)
    curve, keys = pd.MultiIndex.from_arrays([owner, starts]).factorize(sort=True)
    table = values.groupby([curve, t]).mean()
    if len(table) == len(keys):
        raise InputError("No ", Term("period"), " holds more than one time. Give a longer one.")
    whose, starts = (keys.get_level_values(level) for level in (0, 1))
    shape, names = (len(keys), table.shape[1]), None if list(table) == [0] else table.columns
    if subjects is None:
        labels = Labels.of(shape, starts, names, serial=True)
    else:
        labels = Labels.of(
            shape, joined_ids(whose, starts), names, False, whose, starts, serial=True
        )
    if others is not None:
        labels = labels.with_covariates(by_curve(others[measured], curve))
    curve, t = (table.index.get_level_values(level).to_numpy() for level in (0, 1))
    return Rows(curve, t, table.to_numpy(), labels)
