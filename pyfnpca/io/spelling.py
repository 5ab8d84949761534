"""How people spell numbers, times and names in a table."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from ..core.arrays import Array
from ..core.errors import option
from .options import TableError

MISSING = frozenset(
    ("", ".", "..", "-", "\u2013", "\u2014", "na", "n/a", "#n/a", "<na>", "null", "none")
)
MONTHS = "january february march april may june july august september october november december"

_RUN = 200  # cells that one unusual spelling slows down
_MONTH_NUMBERS = {
    spelling: number
    for number, name in enumerate(MONTHS.split(), 1)
    for spelling in (name, name[:3], name[:4])
}
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([., '\u2019])\d{3}(\1\d{3})*((?!\1)[.,]\d*)?")
_UNCLEAR = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_CLOCK = re.compile(r"(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?(?:\s?([ap])m)?", re.IGNORECASE)
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(?:\d\d){1,2}(?:[ T,].*)?")
_OTHER_DATE = re.compile(
    r"\d{4}([-/.])\d\d?\1\d\d?([ T].*)?|\d{4}-\d\d|\d\d?[- ][A-Za-z]{3,9}[- ]\d\d"
    r"|(?=.*\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))(?=.*\b\d{4}\b).*",
    re.IGNORECASE,
)
_PACKED_DATE = re.compile(r"(1[89]|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])?")
_NUMBERED = re.compile(r"(\D*?)(-?\d+(?:[.,]\d+)?(?:e[-+]?\d+)?)(\D*)")


def as_text(cell: Any) -> str:
    """A cell without its padding, and with one spelling of each accent."""
    if not isinstance(cell, str):
        if pd.isna(cell):
            return ""
        cell = str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
    return unicodedata.normalize("NFC", cell).strip()


def to_number(text: str, decimal: str) -> float | None:
    """NaN for a missing value, and None for what is not a number."""
    text = unicodedata.normalize("NFKC", text).strip().replace("\u2212", "-")
    if text.lower() in MISSING:
        return np.nan
    if (grouped := _GROUPED.fullmatch(text)) and grouped[1] != decimal:
        text = text.replace(grouped[1], "")
    if "_" in text or (decimal == "," and "." in text):
        return None
    try:
        return float(text.replace(decimal, "."))
    except ValueError:
        return None


def is_number(text: str) -> bool:
    return _spells(text, ".") or _spells(text, ",")


def _spells(text: str, decimal: str) -> bool:
    number = to_number(text, decimal)
    return number is not None and bool(np.isfinite(number))


def decimal_mark(cells: Iterable[str], separator: str) -> str:
    """The mark under which more of these cells are numbers."""
    cells = [cell.strip() for cell in islice(cells, 100_000)]
    marked = list(islice((cell for cell in cells if "," in cell or "." in cell), 2000))
    points, commas = (sum(_spells(cell, mark) for cell in marked) for mark in ".,")
    if points != commas:
        return "." if points > commas else ","
    unclear = next(filter(_UNCLEAR.fullmatch, marked), None)
    usual = "," if separator == ";" else "."
    if unclear is None or usual in unclear:
        return usual
    # Among counts in the hundreds, a European 1.234 is likely to be a count too.
    if "." in unclear and not any(len(cell) == 3 and cell.isdigit() for cell in cells):
        return "."
    raise TableError(
        f"The mark in {unclear!r} could be a decimal mark or could group thousands. Say which "
        "mark is the decimal one with ",
        option("decimal"),
        ".",
    )


def to_numbers(cells: pd.DataFrame, decimal: str, names: Sequence[str]) -> Array:
    """Finite numbers, and NaN where missing. `names` are those of all the table's columns."""
    if all(kind.kind in "fiu" for kind in set(cells.dtypes)):
        numbers = cells.to_numpy(float)
    else:
        texts = cells.to_numpy(object).ravel().tolist()
        runs = (texts[start : start + _RUN] for start in range(0, len(texts), _RUN))
        numbers = np.concatenate([_read_numbers(run, decimal) for run in runs]).reshape(cells.shape)
    if np.isinf(numbers).any():
        row, column = np.argwhere(np.isinf(numbers))[0]
        text = as_text(cells.iat[row, column])
        hint = (" If its decimal mark is right, set ", option("decimal"), ".")
        raise TableError(
            f"Row {cells.index[row]}, column {names[cells.columns[column]]!r}: {text[:40]!r} is "
            f"not a finite number. Correct it, or leave it empty if it is missing.",
            *hint * is_number(text),
        )
    return numbers


def _read_numbers(cells: Sequence[Any], decimal: str) -> list[float]:
    """`to_number` of each cell, or infinity for a bad one. It is quick if all are plain."""
    with suppress(ValueError, TypeError):
        joined = "".join(cells)
        if "_" not in joined and (decimal == "." or "." not in joined):
            texts = cells if decimal == "." else [text.replace(",", ".") for text in cells]
            return [np.nan if text == "" or text == "NA" else float(text) for text in texts]
    parsed = (to_number(as_text(cell), decimal) for cell in cells)
    return [np.inf if number is None else number for number in parsed]


def _is_date(text: str) -> bool:
    return len(text) < 60 and bool(_YEAR_LAST.fullmatch(text) or _OTHER_DATE.fullmatch(text))


def time_kind(text: str) -> str | None:
    """How a text spells a time, or None. Numbers with the same words around them are one kind."""
    if is_number(text):
        return "number"
    if _is_date(text):
        return "date"
    if _CLOCK.fullmatch(text):
        return "clock"
    if text.lower() in _MONTH_NUMBERS:
        return "month"
    numbered = _NUMBERED.fullmatch(text)
    return f"{numbered[1]}#{numbered[3]}".lower() if numbered else None


def undo_r_name(label: str) -> str:
    """What R's `make.names` turned into X1, X.9, X1e.04, X2024.01.05 and the like."""
    if not re.fullmatch(r"X\.?\d[\d.]*(e\.\d+)?", label):
        return label
    label = re.sub(r"^X\.", "-", label).removeprefix("X").replace("e.", "e-")
    return re.sub(r"^(\d{4}\.\d\d\.\d\d)\.(\d\d)\.(\d\d)\.(\d\d)$", r"\1 \2:\3:\4", label)


def to_times(
    texts: Sequence[str], decimal: str, day_first: bool | None, place: Callable[[int], str]
) -> pd.Index:
    """Numbers or dates, all spelt alike. Clock times count in hours, and months from 1."""
    if 2 * sum(bool(_PACKED_DATE.fullmatch(text)) for text in texts[:100]) > len(texts[:100]):
        texts = [re.sub(r"(?<=^\d{4})(?=\d\d)|(?<=^\d{6})(?=\d\d$)", "-", text) for text in texts]
    kinds = [time_kind(text) for text in texts[:100]]
    kind = max(kinds, key=kinds.count)
    times: Any
    if kind == "date":
        times = _dates(texts, day_first)
    else:
        spelt = (_time(text, kind) for text in texts)
        times = np.array(_read_numbers(texts, decimal) if kind == "number" else list(spelt), float)
        times[np.isinf(times)] = np.nan
    if pd.isna(times).any():
        bad = int(pd.isna(times).argmax())
        like = (
            f" like {texts[kinds.index(kind)]!r}" if kind else ": a number, a date or a time of day"
        )
        raise TableError(f"{place(bad)}: {texts[bad][:40]!r} is not a time{like}. Correct it.")
    return pd.Index(times)


def carried_over(times: Any, example: str) -> Any:
    """Months in a row that pass December, or times of day that pass midnight, count on."""
    period = {"month": 12, "clock": 24}.get(time_kind(example) or "")
    if period is None:
        return times
    turns = np.append(0, np.cumsum(np.diff(times) < 0))
    carried = np.asarray(times) + period * turns
    # Labels that were sorted as text fall back too, but carrying them would spread them out.
    return carried if turns[-1] == 1 and np.ptp(carried) <= np.ptp(np.asarray(times)) else times


def _time(text: str, kind: str | None) -> float | None:
    if kind is None or time_kind(text) != kind:
        return None
    if clock := _CLOCK.fullmatch(text):
        hour = int(clock[1]) % 12 + 12 * (clock[4] in "pP") if clock[4] else int(clock[1])
        return hour + int(clock[2]) / 60 + float(clock[3] or 0) / 3600
    if numbered := _NUMBERED.fullmatch(text):
        # In "day-3" the dash joins; in "day -3" and "t_-3" it is a sign.
        joined = numbered[1][-1:].isalpha() and len(numbered[1]) > 1
        return float(numbered[2].removeprefix("-" if joined else "").replace(",", "."))
    return _MONTH_NUMBERS[text.lower()]


def _dates(texts: Sequence[str], day_first: bool | None) -> pd.DatetimeIndex:
    year_last = [match for text in texts if (match := _YEAR_LAST.fullmatch(text))]
    if year_last and day_first is None:
        day_first = _is_day_first(year_last)

    def in_order(text: str) -> str | None:
        """Month first, or None where pandas would swap day and month to make a date of it."""
        match = _YEAR_LAST.fullmatch(text)
        if not match:
            return text if _is_date(text) else None
        month, day = (match[3], match[1]) if day_first else (match[1], match[3])
        return f"{month}/{day}/{text[match.end(3) + 1 :]}" if int(month) <= 12 else None

    return pd.to_datetime(list(map(in_order, texts)), format="mixed", errors="coerce", utc=True)


def _is_day_first(dates: list[re.Match[str]]) -> bool:
    days_first, days_second = (sum(int(date[part]) > 12 for date in dates) for part in (1, 3))
    if days_first != days_second:
        return days_first > days_second
    if dates[0][2] == ".":
        return True
    raise TableError(
        f"Dates such as {dates[0][0]!r} could have the day or the month first. Say which with ",
        option("day_first"),
        ".",
    )
