"""Cutting a timestamped series into one curve a period."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..core.errors import InputError, Term
from .time_labels import column_times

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

    @classmethod
    def of(cls, text: Any) -> "Period":
        match = re.fullmatch(r"([1-9]\d*)? ?([a-z]+?)(?:(?<=...)s)?", str(text).lower())
        unit = match and _UNITS.get(match[2])
        if not match or not unit or (unit in "MY" and match[1] not in (None, "1")):
            raise InputError(
                Term("period"),
                f" must be hours, days or weeks, as in '12h', '1D' or '2W', or else '1M' or '1Y', "
                f"not {text!r}.",
            )
        return cls(int(match[1] or 1), unit)

    @property
    def hours(self) -> int:
        return self.multiple * _HOURS[self.unit]

    @property
    def length(self) -> float:
        """In the unit of the curves' times."""
        return self.hours if self.hours <= 24 else self.hours / 24

    def split(self, clock: pd.DatetimeIndex) -> tuple[pd.DatetimeIndex, Any]:
        """The start of each time's period, and the time since then."""
        if self.unit in "MY":
            starts = clock.to_period(self.unit).to_timestamp()
        else:
            first, step = clock.min().normalize(), pd.Timedelta(hours=self.hours)
            origin = first - pd.Timedelta(days=first.weekday() * (self.unit == "W"))
            starts = origin + (clock - origin) // step * step
        elapsed = clock - starts
        if self.unit == "Y":  # so that a date has the same time in every year
            is_later = clock.is_leap_year & (clock.day_of_year >= 60)
            elapsed -= pd.to_timedelta(is_later.astype(int), unit="D")
        return starts, elapsed / pd.Timedelta(hours=self.hours / self.length)


def local_clock(
    stamps: pd.Series, decimal: str = ".", day_first: bool | None = None
) -> pd.DatetimeIndex:
    """What the clock on the wall showed."""
    times = column_times(stamps, decimal, day_first, local=True)
    times = times.to_timestamp() if isinstance(times, pd.PeriodIndex) else times
    if not isinstance(times, pd.DatetimeIndex):
        raise InputError(
            "Cutting by ",
            Term("period"),
            f" needs dates or timestamps, but the times are like {stamps.iloc[:1].tolist()}.",
        )
    return times.tz_localize(None)


def cut(values: pd.DataFrame, clock: pd.DatetimeIndex, period: Period, owner: Any) -> pd.DataFrame:
    """The values by owner, start of period and time in it. A time that recurs is averaged."""
    measured = values.notna().any(axis=1).to_numpy()
    if clock[measured].hasnans or not measured.any():
        raise ValueError("The series needs values, and a timestamp for each. Fill them in.")
    values, clock, owner = values[measured], clock[measured], np.asarray(owner)[measured]
    # The clock repeats one hour a year, and so at most one in 25 of a day's rows.
    repeated = pd.MultiIndex.from_arrays([owner, clock]).duplicated()
    if repeated.mean() > 1 / 20:
        raise ValueError(
            f"Many timestamps are repeated, such as {clock[repeated][0]}. Cut one series at a time."
        )
    starts, t = period.split(clock)
    table = values.groupby([owner, starts, np.asarray(t)]).mean()
    if table.index.droplevel(2).is_unique:
        raise InputError("No ", Term("period"), " holds more than one time. Give a longer one.")
    return table
