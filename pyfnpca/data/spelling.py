"""How people spell numbers and missing values, in a file or a DataFrame."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd

from ..core.arrays import Array
from ..core.errors import ask

_MISSING = re.compile(r"[\W_]*|#?n/?a|<na>|nan|nat|null|none", re.IGNORECASE)
_RUN = 200  # cells that one unusual spelling slows down
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([., '\u2019])\d{3}(\1\d{3})*((?!\1)[.,]\d*)?")
_UNCLEAR = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
# Nines that fill a field, the ends of 16-bit integers, and the fill values of gridded data.
_CODE = re.compile(r"-?(9{2,}(\.9+)?|9\.9{2,}|3276[78]|[\d.]+e\+[23]\d)")


def as_text(cell: Any) -> str:
    """A cell without its padding, and with one spelling of each accent."""
    if not isinstance(cell, str):
        if pd.isna(cell) is True:
            return ""
        cell = str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
    if cell.isascii():
        return cell.strip()
    return unicodedata.normalize("NFC", cell).strip().strip("\u200b\ufeff")


def is_missing(text: str) -> bool:
    """Whether it is a word such as NA, or has no letter or digit."""
    return bool(_MISSING.fullmatch(text))


def to_number(text: str, decimal: str) -> float | None:
    """NaN for a missing value, and None for what is not a number."""
    text = re.sub("[\u2212\u2013]", "-", unicodedata.normalize("NFKC", text).strip())
    if is_missing(text):
        return np.nan
    if (grouped := _GROUPED.fullmatch(text)) and grouped[1] != decimal:
        text = text.replace(grouped[1], "")
    if "_" in text or (decimal == "," and "." in text):
        return None
    try:
        return float(text.replace(decimal, "."))
    except ValueError:
        return None


def rough_number(text: str) -> float:
    """Its value under either decimal mark, else NaN: enough to see how a table lies."""
    number = to_number(text, ".")
    number = to_number(text, ",") if number is None else number
    return np.nan if number is None or np.isinf(number) else number


def is_number(text: str) -> bool:
    return not np.isnan(rough_number(text))


def decimal_mark(table: pd.DataFrame, separator: str = ",", labels: Iterable[str] = ()) -> str:
    """The mark under which more of the labels and leading cells are numbers."""
    sample = table.iloc[: 1 + 100_000 // max(table.shape[1], 1)].to_numpy(object).flat
    cells = [cell.strip() for cell in chain(labels, sample) if isinstance(cell, str)]
    marked = list(islice((cell for cell in cells if "," in cell or "." in cell), 2000))
    points, commas = (sum(to_number(cell, mark) is not None for cell in marked) for mark in ".,")
    if points != commas:
        return "." if points > commas else ","
    unclear = next(filter(_UNCLEAR.fullmatch, marked), None)
    usual = "," if separator == ";" else "."
    if unclear is None or usual in unclear:
        return usual
    # Among counts in the hundreds, a European 1.234 is likely to be a count too.
    if "." in unclear and not any(len(cell) == 3 and cell.isdigit() for cell in cells):
        return "."
    raise ask(
        f"The mark in {unclear!r} could be a decimal mark or could group thousands.",
        {f"if a half is written 0{mark}5": {"decimal": mark} for mark in ".,"},
    )


def to_numbers(
    cells: pd.DataFrame,
    refuse: Callable[[int, int, str], Exception],
    decimal: str = ".",
    missing: Collection[str] = (),
) -> Array:
    """Finite numbers, and NaN where missing. `refuse` gets a bad cell's row, column and text."""
    if all(kind.kind in "fiub" for kind in set(cells.dtypes)):
        numbers = cells.to_numpy(float, na_value=np.nan)
    else:
        texts = cells.to_numpy(object).ravel().tolist()
        runs = (texts[start : start + _RUN] for start in range(0, len(texts), _RUN))
        each = chain.from_iterable(read_numbers(run, decimal, missing) for run in runs)
        numbers = np.fromiter(each, float, cells.size).reshape(cells.shape)
    if missing:
        codes = [to_number(code, decimal) or rough_number(code) for code in missing]
        numbers = np.where(np.isin(numbers, codes), np.nan, numbers)
    if np.isinf(numbers).any():
        row, column = np.argwhere(np.isinf(numbers))[0]
        raise refuse(row, column, as_text(cells.iat[row, column])[:40])
    return numbers


def frame_numbers(frame: pd.DataFrame) -> Array:
    """`to_numbers` of a user's DataFrame, whose infinite numbers are left to be named later."""
    for name, kind in frame.dtypes.items():
        if kind.kind in "mMc":
            what = "complex numbers" if kind.kind == "c" else "dates or durations"
            raise ValueError(f"Column {name!r} must hold real numbers, not {what}. Drop it.")
    if all(kind.kind in "fiub" for kind in set(frame.dtypes)):
        return frame.to_numpy(float, na_value=np.nan)

    def refuse(row: int, column: int, text: str) -> Exception:
        return ValueError(
            f"Row {frame.index[row]}, column {frame.columns[column]}: {text!r} is not a number. "
            "Correct it, mark it as missing with NaN, or drop the column."
        )

    return to_numbers(frame, refuse, decimal_mark(frame))


def typed(table: pd.DataFrame, decimal: str) -> pd.DataFrame:
    """Columns of text as numbers, where all are. Codes such as 007 stay text."""
    table = table.copy()
    for name, texts in table.fillna("").items():
        numbers = np.array(read_numbers(texts.tolist(), decimal))
        if not np.isinf(numbers).any() and not texts.str.match(r"0\d|\d{16}").any():
            table[name] = numbers.astype(int) if texts.str.fullmatch(r"-?\d+").all() else numbers
    return table.infer_objects()


def read_numbers(cells: Sequence[Any], decimal: str, missing: Collection[str] = ()) -> list[float]:
    """`to_number` of each cell, or infinity for a bad one. It is quick if all are plain."""
    with suppress(ValueError, TypeError):
        joined = "".join(cells)
        if "_" not in joined and (decimal == "." or "." not in joined):
            texts = cells if decimal == "." else [text.replace(",", ".") for text in cells]
            with suppress(ValueError):
                return list(map(float, texts))
            return [np.nan if text == "" or text == "NA" else float(text) for text in texts]

    def read(cell: Any) -> float | None:
        if isinstance(cell, float | int):
            return cell
        return np.nan if (text := as_text(cell)) in missing else to_number(text, decimal)

    return [np.inf if number is None else number for number in map(read, cells)]


def missing_codes(values: Array) -> list[float]:
    """Extremes such as -999 that are spelt as codes, and that no measurement is near."""
    codes: list[float] = []
    while True:
        low, high = (float(f.reduce(values, None, initial=np.nan)) for f in (np.fmin, np.fmax))
        if low == high or not (found := [x for x in (low, high) if _CODE.fullmatch(f"{x:.10g}")]):
            break
        codes.append(max(found, key=abs))
        values = values[values != codes[-1]]
    return [x for x in codes if x < 0 <= low or max(low - x, x - high) > high - low > 0]
