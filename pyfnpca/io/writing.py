"""Results as CSV that a spreadsheet opens safely."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

from ..core.arrays import Array

_FORMULA = re.compile(r"\s*[-=+@]|[\t\r]")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)


def as_cell(label: Any) -> str:
    """The label verbatim, with an apostrophe first if a spreadsheet would run it as a formula."""
    text = str(label)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _as_fields(labels: Iterable[Any]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(map(as_cell, labels))
    return line.getvalue().removesuffix("\r\n")


def write_texts(file: TextIO, names: Iterable[Any]) -> None:
    file.write(f"{_as_fields(names)}\n")


def write_rows(file: TextIO, labels: Iterable[Sequence[Any]], values: Array) -> None:
    """One row for each set of labels, then its values with every digit. NaN is empty."""
    for names, row in zip(labels, values.tolist(), strict=True):
        # Numbers need no quoting, and the csv module takes long to find that out.
        file.write(f"{_as_fields(names)},{','.join(map(repr, row)).replace('nan', '')}\n")
