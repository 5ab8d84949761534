"""Finding the table in a file: its header, below any titles, and the rows under it."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..core.errors import option
from ..data.labels import ID_NAMES, TIME_NAMES, key
from . import cells
from .cells import Row
from .options import Options, TableError
from .spelling import as_text, is_number, time_kind, to_number

VALUE_NAMES = ("y", "value", "values")
LEADING_ROWS = 60
_NOTE = re.compile(r"```|sep=|# |(sources?|notes?) ?:", re.IGNORECASE)


class Table(NamedTuple):
    """Column names, and pieces whose index is the row in the file and whose columns count up."""

    names: list[str]
    first: pd.DataFrame
    rest: Iterator[pd.DataFrame]
    separator: str

    def pieces(self) -> Iterator[pd.DataFrame]:
        return chain([self.first], self.rest)


def open_table(path: Path, options: Options) -> Table:
    suffix = path.suffix.lower()
    separator = ","
    if path.is_fifo() or path.is_char_device():
        raise TableError("It is a pipe or a device, which can be read only once. Save it first.")
    if suffix in cells.UNSUPPORTED:
        raise TableError(f"{suffix} files are not read. Save it as CSV, TSV, xlsx or Parquet.")
    if suffix in cells.PARQUET:
        names, pieces = cells.parquet_pieces(path)
    else:
        if suffix in cells.WORKBOOKS:
            rows = cells.workbook_rows(path, options.sheet)
        else:
            rows, separator = cells.text_rows(path, options)
        names, rows = _split_header(filter(_has_content, rows), options)
        pieces = cells.in_pieces(rows, len(names), pad=suffix in cells.WORKBOOKS)
    first = next(pieces, None)
    if first is None:
        raise TableError("It has a header but no rows of data.")
    # pandas' names for an index that had none
    names = [re.sub(r"^(Unnamed: \d+|__index_level_0__)$", "", as_text(name)) for name in names]
    return Table(names, first, pieces, separator)


def _has_content(row: Row) -> bool:
    first, *others = row[1] or [""]
    return any(map(str.strip, others)) or bool(first.strip() and not _NOTE.match(first))


def _split_header(rows: Iterator[Row], options: Options) -> tuple[list[str], Iterator[Row]]:
    if options.header_row:
        rows = (row for row in rows if row[0] >= options.header_row)
    leading = list(islice(rows, LEADING_ROWS))
    if not leading:
        raise TableError(
            "It has no rows. Check ",
            option("sheet"),
            " and ",
            option("header_row"),
            ", if they apply.",
        )
    start = 0 if options.header_row else _first_full_row(leading, options)
    names, body = leading[start][1], leading[start + 1 :]
    if options.header_row == 0 or (not options.header_row and _is_data(leading[start:], options)):
        width = max(len(row) for _, row in leading[start:])
        ids = ["id"] if to_number(names[0].replace(",", "."), ".") is None else []
        return ids + [f"V{k + 1}" for k in range(width - len(ids))], chain(leading[start:], rows)
    while not names[-1].strip():
        names = names[:-1]
    # R's write.table leaves out the cell above the row names.
    if body and all(len(row) == len(leading[start][1]) + 1 and row[-1] for _, row in body):
        names = ["", *names]
    # Files that were joined end to end repeat their header.
    header = None if is_number(leading[start][1][0]) else list(leading[start][1])
    return names, (row for row in chain(body, rows) if row[1] != header)


def _first_full_row(rows: list[Row], options: Options) -> int:
    """Titles and notes fill few of the columns that the table uses. A header fills nearly all."""
    filled = [{column for column, cell in enumerate(row) if cell.strip()} for _, row in rows]
    used = set().union(*filled[len(rows) // 2 :])
    known = {*ID_NAMES, *TIME_NAMES, key(options.id or "id"), key(options.t or "t")}

    def is_full(row: int) -> bool:
        has_ids = filled[row] | {min(used)}  # their column may be unnamed
        return len(filled[row]) > 1 and len(has_ids) > 0.7 * len(used)

    def is_named(row: int) -> bool:
        return is_full(row) and any(key(cell) in known for cell in rows[row][1])

    def is_numeric(row: int) -> bool:
        texts = [cell.strip() for cell in rows[row][1][1:20] if cell.strip()]
        return 2 * sum(time_kind(text) in ("number", "date") for text in texts) > len(texts)

    first = next(filter(is_full, range(len(rows))), None)
    if first is None:
        raise TableError(
            "No row looks like the header of a table with two or more columns. Set ",
            option("header_row"),
            " or ",
            option("separator"),
            ".",
        )
    # A title or group names can fill a row too; the names below them are the header.
    for row in range(first, len(rows)):
        if is_named(row):
            return row
        if is_full(row) and is_numeric(row):
            is_set_apart = row > first and rows[row][0] > rows[row - 1][0] + 1
            return row if is_set_apart and len(rows[row][1]) != len(rows[first][1]) else first
    return first


def _is_data(rows: list[Row], options: Options) -> bool:
    """Whether a first row of numbers is a curve, not the times."""
    number, first = rows[0]
    corner = first[0].strip()
    if not corner or key(corner) in (*ID_NAMES, *TIME_NAMES) or options.id or options.t:
        return False
    labels = [cell for cell in first[1:] if cell.strip()]
    if not all(time_kind(cell) == "number" or to_number(cell, ".") for cell in labels):
        return False

    def read(cell: str) -> float | None:
        return to_number(cell.replace(",", "."), ".")

    start = 0 if is_number(corner) else 1
    table = pd.DataFrame([list(map(read, row[start:][:200])) for _, row in rows], dtype=float)
    head = table.iloc[0].dropna()
    below = table.iloc[1:, head.index]
    steps = np.diff(head)
    if len(steps) < 1 or (steps[0] and len(steps) > 1 and np.allclose(steps, steps[0], rtol=0.02)):
        return False
    is_ordered = (steps > 0).all() or (steps < 0).all()
    reach = below.max() - below.min()
    is_typical = head.between(below.min() - reach, below.max() + reach).mean() > 0.8
    if is_ordered != is_typical:
        return bool(is_typical)
    raise TableError(
        f"Row {number} could hold the times or the first curve. Set ",
        option("header_row"),
        f" to {number} if it holds the times, or to 0 if the table has no header.",
    )
