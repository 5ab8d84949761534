"""Times and domains. Dates count in days since 1970-01-01, as in R."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from .arrays import Array, real_array
from .errors import InputError, Term

Domain = tuple[float, float]

_DATE_KINDS = ("datetime64", "datetime", "date", "period")
_DURATION_KINDS = ("timedelta64", "timedelta")


def _flat(t: Any) -> Any:
    """An array, with categories as their values and ISO 8601 text as dates."""
    t = t if isinstance(t, pd.Index | pd.Series) else np.atleast_1d(t)
    if isinstance(t.dtype, pd.CategoricalDtype):
        t = t.to_numpy()
    if t.ndim == 1 and pd.api.types.infer_dtype(t) == "string":
        text = pd.Series(np.asarray(t, dtype=object)).dropna()
        if len(text) and text.str.match(r"\d{4}-\d\d").all():
            with suppress(ValueError):
                return as_stamps(t)
    return t


def as_stamps(dates: Any) -> pd.DatetimeIndex:
    """In UTC and in microseconds, since nanoseconds reach only from 1677 to 2262."""
    index = pd.Index(dates)
    if isinstance(index, pd.PeriodIndex):
        return pd.DatetimeIndex(index.asfreq("us", "start").asi8.view("M8[us]"))
    if isinstance(index, pd.DatetimeIndex):
        return (index.tz_convert(None) if index.tz else index).as_unit("us")
    codes, distinct = pd.factorize(index, use_na_sentinel=False)
    stamps = np.array([pd.Timestamp(date).to_datetime64() for date in distinct], "M8[us]")
    return pd.DatetimeIndex(stamps[codes])


def are_dates(t: Any) -> bool:
    return pd.api.types.infer_dtype(_flat(t)) in _DATE_KINDS


def as_times(t: Any, name: str = "t") -> Array:
    """A finite vector of floats from numbers, dates or durations."""
    t = _flat(t)
    if t.ndim != 1:
        raise InputError(Term(name), f" must be one vector of times, but has shape {t.shape}.")
    kind = pd.api.types.infer_dtype(t)
    if kind in _DATE_KINDS:
        t = as_stamps(t).to_numpy().view("m8[us]") / np.timedelta64(1, "D")
    if kind in _DURATION_KINDS:
        t = pd.to_timedelta(t) / pd.Timedelta(days=1)
    try:
        times = real_array(t, name)
    except ValueError as error:
        raise InputError(error, ". Give numbers, dates, or text such as 2024-01-31.") from None
    if not np.isfinite(times).all():
        position = np.flatnonzero(~np.isfinite(times))[0]
        raise InputError(
            Term(name),
            f" has a missing or infinite time at position {position}. Correct or remove it.",
        )
    return times


def as_dates(days: Any) -> pd.DatetimeIndex:
    return as_stamps(np.round(np.asarray(days, float) * 86_400_000).astype("M8[ms]"))


def as_domain(domain: Any) -> Domain:
    ends = as_times(domain, "domain")
    if len(ends) != 2 or ends[0] >= ends[1]:
        raise InputError(Term("domain"), f" must be (start, end) with start < end, not {domain!r}.")
    return float(ends[0]), float(ends[1])


def describe_time(t: float, dated: bool = False) -> str:
    return str(as_dates([t])[0]).removesuffix(" 00:00:00") if dated else f"{t:.12g}"


def clip_to_domain(
    t: Array, domain: Domain, owner: Callable[[int], str] | None = None, dated: bool = False
) -> Array:
    """Move times that miss the domain by rounding onto its ends, and refuse the others.

    `owner` names the curve that the time at a given position belongs to.
    """
    start, end = domain
    slack = 1e-10 * (end - start) + 4 * np.spacing(max(abs(start), abs(end)))
    outside = np.flatnonzero((t < start - slack) | (t > end + slack))
    if len(outside):
        whose = f" of curve {owner(int(outside[0]))}" if owner else ""
        time, first, last = (describe_time(x, dated) for x in (t[outside[0]], start, end))
        raise InputError(
            f"Time {time}{whose} is outside the domain [{first}, {last}]. "
            "Leave that time out, or give the data or the basis a wider ",
            Term("domain"),
            " before fitting.",
        )
    return np.clip(t, start, end)
