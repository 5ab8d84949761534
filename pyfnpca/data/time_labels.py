"""How people spell times, in a header or in a column."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from ..core.errors import InputError, ask
from ..core.times import as_stamps
from .names import AXIS_NAMES
from .spelling import as_text, is_missing, is_number, read_numbers

MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    spelling: number
    for number, name in enumerate(MONTHS.split(), 1)
    for spelling in (name, name[:3], name[:4])
}
_SECONDS = {
    spelling + plural: seconds
    for spellings, seconds in {
        "s sec second": 1,
        "min minute": 60,
        "h hr hour": 3600,
        "d dy day": 86_400,
        "w wk week": 7 * 86_400,
        "m mo mth mon month": 365.25 / 12 * 86_400,
        "y yr year": 365.25 * 86_400,
    }.items()
    for spelling in spellings.split()
    for plural in ("", "s")[: len(spelling)]
}
_CLOCK = re.compile(
    r"(?:(?P<days>\d+)(?: days?,? |\.))?(?P<hours>\d+):(?P<minutes>[0-5]\d)"
    r"(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?(?:\s?(?P<half>[ap])m)?",
    re.IGNORECASE,
)
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2((?:\d\d){1,2})(?:[ T,].*)?")
_OTHER_DATE = re.compile(
    r"\d{4}([-/.])\d\d?\1\d\d?([ T,].*)?|\d{4}-\d\d|\d\d?[- ][A-Z]{3,9}[- ]\d\d|\d{4}-?Q[1-4]"
    r"|(?=.*\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))(?=.*\b\d{4}\b).*",
    re.IGNORECASE,
)
_SHORT_YEAR = re.compile(r"(\d\d?[-/. ](?:\d\d?|[A-Z]{3,9})[-/. ])(\d\d)(?!\d)", re.IGNORECASE)
_DAY = re.compile(r"([a-z]+)[-. ]?(\d\d?)|(\d\d?)[-. ]{0,2}([a-z]+)")  # jan01, or 1 Jan
_OFFSET = re.compile(r"(?<=:\d\d)(\.\d+)?\s?(Z|[A-Z]{3,5}|[-+]\d\d(:?\d\d)?)$")
_PACKED_DATE = re.compile(r"(1[89]|20|1\d(?=\d{6}))\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])?")
_NUMBERED = re.compile(r"(\D*?)(-?\d+(?:[.,]\d+)?(?:e[-+]?\d+)?)(\D*)")
# Each spelling on the left stands for the plainer one on the right.
_PLAINER = [
    (re.compile(pattern, re.IGNORECASE), plainer)
    for pattern, plainer in {
        r"^(\d{4}) \[YR\1\]$": r"\1",
        r"^(\d{4})-?M(\d\d)$": r"\1-\2",
        r"(:\d\d\S*) ?\[[a-z][\w/+-]+\]$": r"\1",  # a zone's name, as in [Europe/Oslo]
        r"^(\d{4}) Q([1-4])$": r"\1Q\2",
        r"^(\d{4})\.(\d\d)\.(\d\d)\.(\d\d)\.(\d\d)\.(\d\d)$": r"\1-\2-\3 \4:\5:\6",
        # A class stands at its lower end: 110+, 5-9, 1990-1995, under 1.
        r"^(\D*\d+) ?(?:\+|plus|(?:and|&|or) (?:over|older|above|more))(\D*)$": r"\1\2",
        r"^((?:[^\d<]*[^\d<-])?\d{1,3})(?: ?[-\u2013] ?| to )\d{1,3}((?: \D*)?)$": r"\1\2",
        r"^(\d{4}) ?[-\u2013/] ?\d{4}$": r"\1",
        r"^(?:<|under) ?\d+$": "0",
    }.items()
]


def plain(text: str) -> str:
    """A label without what R's `make.names`, a statistics office or a class adds to its time."""
    if re.fullmatch(r"X\.?\d[\d.]*(e\.\d+)?", text):
        text = re.sub(r"^X\.", "-", text).removeprefix("X").replace("e.", "e-")
    if not text.replace(".", "", 1).isdigit():
        for pattern, plainer in _PLAINER:
            text = pattern.sub(plainer, text)
    return text


def time_kind(text: str) -> str | None:
    """How a text spells a time, or None.

    Numbers with the same words around them are one kind, with # for the number and @ for any unit
    of time.
    """
    if text.replace(".", "", 1).isdecimal():  # a short cut for long headers
        return "number"
    text = plain(text)
    if is_number(text):
        return "number"
    if _is_date(text):
        return "date"
    if _CLOCK.fullmatch(text):
        return "clock"
    if text.lower() in _MONTH_NUMBERS:
        return "month"
    if _month_and_number(text):
        return "day"
    if numbered := _NUMBERED.fullmatch(text):
        words = f"{numbered[1]}#{numbered[3]}".lower()
        # A letter before the number is no unit: s1 and s2 are more often subjects than seconds.
        units = r"[a-z]{2,}|(?<=#)[a-z]|(?<=#[ _-])[a-z]"
        kind = re.sub(units, lambda word: "@" if word[0] in _SECONDS else word[0], words)
        return "#@" if "@" in kind and not re.search("[a-z]", kind) else kind
    return None


def time_columns(names: Sequence[str]) -> list[int]:
    """The positions of the names that are times of one kind, if those are most of the names."""
    kinds = {column: time_kind(name) for column, name in enumerate(names) if name}
    counts = Counter(filter(None, kinds.values()))
    is_alone = sum(count > 1 for count in counts.values()) == 1
    for kind, count in counts.most_common(1):
        if count > 1 and (
            2 * count > len(kinds) or "#" not in kind or (is_alone and says_time(kind))
        ):
            return [column for column in kinds if kinds[column] == kind]
    return []


def says_time(kind: str) -> bool:
    """Whether labels of this kind are times by their words, and not just numbered."""
    words = re.findall(r"[^\W\d_]+", kind)
    return "#" not in kind or "@" in kind or any(w in (*AXIS_NAMES, "visit") for w in words)


def is_count(labels: Sequence[str]) -> bool:
    """Whether labels such as V1, V2, V3 only count the columns."""
    matches = [_NUMBERED.fullmatch(label) for label in labels]
    numbers = [match[2] for match in matches if match and not match[3]]
    if len(numbers) < len(labels) or not all(map(str.isdigit, numbers)):
        return False
    counts = list(map(int, numbers))
    kind = time_kind(labels[0].lower()) or ""
    is_bare = kind == "number" or not says_time(kind)
    return is_bare and counts[0] < 2 and counts == list(range(counts[0], counts[0] + len(counts)))


def header_times(
    labels: Sequence[str], decimal: str, day_first: bool | None, place: Callable[[int], str]
) -> pd.Index:
    # R writes points in its names whatever the file's decimal mark.
    mark = "." if labels[0].startswith("X") else decimal
    return carried_over(to_times(labels, mark, day_first, place), labels[0])


def column_times(
    cells: pd.Series, decimal: str = ".", day_first: bool | None = None, local: bool = False
) -> pd.Index:
    """Each row's time, or a missing one. `local` leaves out offsets from UTC."""
    times = pd.Index(cells.array)
    if isinstance(times, pd.CategoricalIndex):
        times = pd.Index(np.asarray(times))
    if times.inferred_type in ("string", "mixed", "mixed-integer", "time") or (
        local and times.dtype == object
    ):
        codes, distinct = pd.factorize(times)
        texts = [as_text(cell) for cell in distinct.tolist()]
        kept = [code for code, text in enumerate(texts) if not is_missing(text)]
        spelt = [_OFFSET.sub(r"\1", plain(texts[code])) if local else texts[code] for code in kept]

        def place(position: int) -> str:
            return f"Row {cells.index[np.argmax(codes == kept[position])]}, column {cells.name!r}"

        found = to_times(spelt, decimal, day_first, place) if kept else np.empty(0)
        times = pd.Index(pd.Series(found, index=kept).reindex(codes).array)
    return serial_dates(times, str(cells.name))


def serial_dates(times: pd.Index, name: str) -> pd.Index:
    """Under a name such as "date", a spreadsheet's day numbers from 1955 to 2100 are dates."""
    is_named = re.search(r"(?<![a-z])(date|datum|timestamp)", name.lower()) or "Date" in name
    if is_named and times.dtype.kind in "fiu" and 20_000 < times.min() <= times.max() < 73_050:
        return pd.to_datetime(times, unit="D", origin="1899-12-30").round("s")
    return times


def are_dates_in_order(ids: Any) -> bool:
    """Whether ids are dates, however spelt, that only rise or only fall."""
    if len(ids) < 3 or ids.dtype.kind not in "UO" or time_kind(str(ids[0])) != "date":
        return False
    for day_first in True, False:
        with suppress(ValueError):
            dates = to_times(list(map(str, ids)), ".", day_first, str)
            if dates.is_monotonic_increasing or dates.is_monotonic_decreasing:
                return bool(dates.is_unique)
    return False


def to_times(
    texts: Sequence[str], decimal: str, day_first: bool | None, place: Callable[[int], str]
) -> pd.Index:
    """Numbers or dates, all spelt alike. Clock times count in hours, and months from 1."""
    given, texts = texts, [plain(text) for text in texts]
    if 2 * sum(bool(_PACKED_DATE.fullmatch(text)) for text in texts[:100]) > len(texts[:100]):
        texts = [re.sub(r"(?<=^\d{4})(?=\d\d)|(?<=^\d{6})(?=\d\d$)", "-", text) for text in texts]
    elif len(texts) > 1 and all(text[5:] == _next_year(text[:4]) for text in texts):
        texts = [text[:4] for text in texts]  # seasons, such as 2019-20
    kinds = [time_kind(text) for text in texts[:100]]
    kind = max(kinds, key=kinds.count)
    times: Any
    if kind == "date":
        times = _dates(texts, day_first)
    elif kind == "day":
        times = _days_of_year(texts)
    else:
        spelt = (_time(text, kind) for text in texts)
        times = np.array(read_numbers(texts, decimal) if kind == "number" else list(spelt), float)
        times[np.isinf(times)] = np.nan
        if kind and "@" in kind:
            times *= _in_largest_unit(texts)
    if pd.isna(times).any():
        bad = int(pd.isna(times).argmax())
        like = given[kinds.index(kind)] if kind and kinds.index(kind) != bad else "2024-01-31 08:00"
        cause = f"{given[bad][:40]!r} is not a time like {like!r}{'' if kind else ' or a number'}"
        raise InputError(f"{place(bad)}: {cause}. Correct it.")
    return pd.Index(times)


def _next_year(year: str) -> str | None:
    return f"{(int(year) + 1) % 100:02}" if year.isdecimal() and len(year) == 4 else None


def _in_largest_unit(texts: Sequence[str]) -> Any:
    """The factor that takes each of 3 Mo, 1 Yr and the like to the largest of their units."""
    words = (re.findall("[a-z]+", text.lower()) for text in texts)
    units = [next((word for word in some if word in _SECONDS), "") for some in words]
    seconds = {unit: _SECONDS.get(unit, np.nan) for unit in units}
    if "m" in seconds and any(size <= 3600 for size in seconds.values()):
        seconds["m"] = 60
    factors = np.array([seconds[unit] for unit in units])
    return factors / np.nanmax(factors)


def carried_over(times: Any, example: str) -> Any:
    """Months in a row that pass December, or times of day that pass midnight, count on."""
    period = {"month": 12, "clock": 24}.get(time_kind(example) or "")
    if period is None:
        return times
    turns = np.append(0, np.cumsum(np.diff(times) < 0))
    carried = np.asarray(times) + period * turns
    # Labels that were sorted as text fall back too, but carrying them would spread them out.
    return carried if turns[-1] == 1 and np.ptp(carried) <= np.ptp(np.asarray(times)) else times


def _month_and_number(text: str) -> tuple[int, int] | None:
    match = _DAY.fullmatch(text.lower())
    month = match and _MONTH_NUMBERS.get(match[1] or match[4])
    return (month, int(match[2] or match[3])) if match and month else None


def _days_of_year(texts: Sequence[str]) -> Any:
    """jan01 is day 1. Jan-20 may also be a month of 2020, which the order of the labels shows."""
    pairs = list(map(_month_and_number, texts))
    if None in pairs:
        return np.array([0 if pair else np.nan for pair in pairs])
    month, number = np.array(pairs).T
    lengths = np.array([31, 28 + ((2, 29) in pairs), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
    days = (np.cumsum(lengths) - lengths)[month - 1] + number
    days += lengths.sum() * np.append(0, np.cumsum(np.diff(days) < 0))
    could_be_days = ((number > 0) & (number <= lengths[month - 1])).all()
    if could_be_days and np.ptp(days) < lengths.sum():
        return days.astype(float)
    months = _dates([f"{m}/1/{year:02}" for m, year in zip(month, number, strict=True)], False)
    if could_be_days and not months.is_monotonic_increasing:
        raise InputError(f"{texts[0]!r} could end in a day or in a year. Write the dates in full.")
    return months


def _time(text: str, kind: str | None) -> float | None:
    if kind is None or time_kind(text) != kind:
        return None
    if clock := _CLOCK.fullmatch(text):
        days, hours, minutes, seconds = (float(part or 0) for part in clock.groups()[:4])
        hours = hours % 12 + 12 * (clock["half"] in "pP") if clock["half"] else hours
        return 24 * days + hours + minutes / 60 + seconds / 3600
    if numbered := _NUMBERED.fullmatch(text):
        # In "day-3" the dash joins; in "day -3" and "t_-3" it is a sign.
        joined = numbered[1][-1:].isalpha() and len(numbered[1]) > 1
        return float(numbered[2].removeprefix("-" if joined else "").replace(",", "."))
    return _MONTH_NUMBERS[text.lower()]


def _is_date(text: str) -> bool:
    return len(text) < 60 and bool(_YEAR_LAST.fullmatch(text) or _OTHER_DATE.fullmatch(text))


def _dates(texts: Sequence[str], day_first: bool | None) -> pd.DatetimeIndex:
    year_last = [match for text in texts if (match := _YEAR_LAST.fullmatch(text))]
    if year_last and day_first is None:
        day_first = _is_day_first(year_last)
    years = _full_years({match[2] for text in texts if (match := _SHORT_YEAR.match(text))})

    def date(text: str) -> np.datetime64 | None:
        if short := _SHORT_YEAR.match(text):
            text = f"{short[1]}{years[short[2]]}{text[short.end() :]}"
        if quarter := re.fullmatch(r"(\d{4})-?Q([1-4])", text, re.IGNORECASE):
            text = f"{quarter[1]}-{3 * int(quarter[2]) - 2:02}"
        if match := _YEAR_LAST.fullmatch(text):
            # Year first, or pandas would swap day and month to make a date of it.
            month, day = (match[3], match[1]) if day_first else (match[1], match[3])
            text = f"{match[4]}-{month}-{day}{text[match.end(4) :]}" if int(month) <= 12 else ""
        with suppress(ValueError):
            return pd.Timestamp(text).to_datetime64() if _is_date(text) else None
        return None

    return as_stamps(np.array(list(map(date, texts)), "M8[us]"))


def _full_years(short: set[str]) -> dict[str, int]:
    """Years of two digits, in the shortest run that holds them all. It ends from 1950 to 2049."""
    years = np.sort(np.array(list(short), int))
    gaps = np.diff(years, append=years[:1] + 100)
    if len(gaps) > 1 and gaps.max() < min(2 * np.sort(gaps)[-2], 51):
        raise InputError("Years of two digits leave their centuries open here. Write them in full.")
    last = 1950 + (years[gaps.argmax()] - 50) % 100 if short else 0
    return {year: last - (last - int(year)) % 100 for year in short}


def _is_day_first(dates: list[re.Match[str]]) -> bool:
    days_first, days_second = (sum(int(date[part]) > 12 for date in dates) for part in (1, 3))
    if days_first != days_second:
        return days_first > days_second
    if dates[0][2] == ".":
        return True
    raise ask(
        f"Dates such as {dates[0][0]!r} could have the day or the month first, unlike 2024-01-31.",
        {"if it is the day": {"day_first": True}, "if it is the month": {"day_first": False}},
    )
