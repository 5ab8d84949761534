"""Finding the table in a file: its header, below any titles, and its rows, above any notes."""

import re
import warnings
from collections.abc import Iterator
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..core.arrays import listed
from ..core.errors import advice, ask, option
from ..data.names import ID_NAMES, TIME_NAMES, key
from ..data.spelling import as_text, is_missing, is_number, rough_number
from ..data.time_labels import time_kind
from . import cells
from .options import Options, TableError, TableWarning
from .text import LEADING_ROWS, OPENERS, Row, text_rows
from .workbook import UNSAVED, workbook_rows

WORKBOOKS = (".xlsx", ".xlsm")
PARQUET = (".parquet", ".pq")
UNSUPPORTED = (".xls", ".ods", ".rds", ".rda", ".rdata", ".npy", ".npz", ".json", ".tar", ".mat")
_NOTE = re.compile(r"```|sep=|# |(sources?|notes?) ?:", re.IGNORECASE)
_MEASURED = re.compile(r"\s*[<>=~+-]*\s*\.?\d(?!/\D)")  # also <5, but not 1/min
_UNIT = re.compile(r"[(\[].*[)\]]|units?|", re.IGNORECASE)


class Table(NamedTuple):
    """Column names, and pieces whose index is the row in the file and whose columns count up."""

    names: list[str]
    has_header: bool
    first: pd.DataFrame
    rest: Iterator[pd.DataFrame]
    separator: str

    def pieces(self) -> Iterator[pd.DataFrame]:
        return chain([self.first], self.rest)


def open_table(path: Path, options: Options, notes: list[str]) -> Table:
    """`notes` gains a sentence for each part of the file that is left out."""
    suffix, separator, has_header = path.suffix.lower(), ",", True
    packed = Path(path.stem).suffix.lower() if suffix in OPENERS else ""
    if suffix in UNSUPPORTED or packed in (*UNSUPPORTED, *WORKBOOKS, *PARQUET):
        raise TableError(f"{packed}{suffix} files are not read. Save it as CSV, xlsx or Parquet.")
    names: list[str] = []
    if suffix in PARQUET or path.is_dir():
        pieces = cells.parquet_pieces(path)
        if options.rows:
            pieces = filter(len, (piece.loc[slice(*options.rows)] for piece in pieces))
    else:
        if suffix in WORKBOOKS:
            rows = workbook_rows(path, options.sheet, notes)
        else:
            rows, separator = text_rows(path, options, notes)
        names, has_header, rows = _split_header(filter(_has_content, rows), options, notes)
        pad = suffix in WORKBOOKS
        rows = rows if options.rows else _above_notes(rows, len(names), pad, notes)
        pieces = cells.in_pieces(rows, len(names), pad)
    first = next(pieces, None)
    if first is None:
        raise TableError("It has a header but no rows of data.")
    names = names or list(first.columns)
    if UNSAVED in names:
        raise TableError(f"Its header has {UNSAVED}. Open it in a spreadsheet program and save it.")
    # pandas' names for an index that had none
    names = [re.sub(r"^(Unnamed: \d+|__index_level_0__)$", "", as_text(name)) for name in names]
    pieces = (piece.set_axis(range(len(names)), axis=1) for piece in chain([first], pieces))
    return Table(names, has_header, next(pieces), pieces, separator)


def _has_content(row: Row) -> bool:
    if len(row[1]) > 1 and row[1][1].strip() and row[1][0][:1] != "#":  # nearly every row
        return True
    first, *others = row[1] or [""]
    if first.startswith("# ") and not any(map(is_number, others[:3])):
        return False
    return any(map(str.strip, others)) or bool(first.strip() and not _NOTE.match(first))


def _above_notes(rows: Iterator[Row], width: int, pad: bool, notes: list[str]) -> Iterator[Row]:
    """Without the closing rows that are no data. A row that was cut short stays, to be refused."""
    held: list[Row] = []
    first = last = 0
    for row in rows:
        number, texts = row
        first = first or number
        if len(texts) == width and texts[-1] and number == last + 1:  # nearly every row
            last = number
            yield row
            continue
        fits = (pad or len(texts) >= width) and not any(map(str.strip, texts[width:]))
        if held:
            is_note = not fits or not any(map(is_number, texts[1:]))
        else:
            is_note = _starts_notes(texts, fits, is_set_apart=number > last + 1)
        if is_note and last and len(held) < LEADING_ROWS:
            held.append(row)
            continue
        if held and held[0][0] > last + 1:
            raise _ask_which_table((first, last), held, chain([row], rows))
        yield from held
        yield row
        held, last = [], number
    if held:
        start = " ".join(held[0][1]).strip()[:40]
        notes.append(f"Left out the notes from row {held[0][0]} on, which start with {start!r}.")


def _ask_which_table(first: tuple[int, int], titles: list[Row], rest: Iterator[Row]) -> Exception:
    """Tables are runs of rows with several cells, and titles or empty rows part them."""
    numbers = [number for number, texts in chain(titles, rest) if sum(map(bool, texts)) > 1]
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)
    spans = [first, *((int(run[0]), int(run[-1])) for run in runs if len(run) > 1)][:12]
    return ask(
        f"Another table, or a note amid the rows, starts in row {titles[0][0]}.",
        {f"for table {k}": {"rows": span} for k, span in enumerate(spans, 1)},
    )


def _starts_notes(texts: list[str], fits: bool, is_set_apart: bool) -> bool:
    is_header = not any(map(_MEASURED.match, texts)) and not all(map(is_missing, texts[1:]))
    if is_set_apart and is_header:
        return True
    if any(map(str.strip, texts[1:])):
        timed = (time_kind(text.strip()) for text in texts[1:3])
        return not fits and (is_set_apart or not any(timed)) and not is_number(texts[0])
    words = texts[0].split()
    is_prose = len(words) > 4 or words[-1][-1] in ".:"
    is_code = bool(re.fullmatch(r"-[\d.]+|9{3,}[.9]*", words[0]))  # the one for missing values
    return is_prose or is_set_apart or (not fits and (len(words) > 2 or is_code))


def _split_header(
    rows: Iterator[Row], options: Options, notes: list[str]
) -> tuple[list[str], bool, Iterator[Row]]:
    """The names of the columns, whether they come from a header, and the rows of data."""
    above: list[Row] = []
    first, last = options.rows or (0, np.inf)
    first = max(first, (options.header_row or 0) + 1)
    rows = takewhile(lambda row: row[0] <= last, rows)
    for row in rows:
        if row[0] >= first:
            rows = chain([row], rows)
            break
        if row[0] >= (options.header_row or 0) and len(above) < LEADING_ROWS:
            above.append(row)
    leading = list(islice(rows, LEADING_ROWS))
    if options.header_row and not above:  # the row that was named is empty
        above, leading = leading[:1], leading[1:]
    if not leading and not options.header_row:
        raise TableError("It has no rows.", advice("Check `sheet` or `rows`, if they apply."))
    if options.header_row:
        header = above[0] if above else None
    elif options.header_row == 0:
        header, leading = None, leading[0 if options.rows else _first_full_row(leading, options) :]
    else:
        header, leading = _find_header(above, leading, options)
    if not options.rows and (top := (header or next(iter(leading), (1, [])))[0]) > 1:
        notes.append(f"The table starts in row {top}.")
    if header is None:
        if not leading:
            raise TableError("It has no rows. Check ", option("header_row"), ".")
        width = max(len(_trimmed(row)) for _, row in leading)
        corner = leading[0][1][0].strip()
        ids = (
            [] if is_missing(corner) or time_kind(corner) in ("number", "date", "clock") else ["id"]
        )
        return ids + [f"V{k + 1}" for k in range(width - len(ids))], False, chain(leading, rows)
    names, body = _trimmed(header[1]), _below_units(leading, notes)
    if names[0].startswith("# ") or (body and names[0] == "#" and len(names) > len(body[0][1])):
        names = [*filter(None, [names[0][2:]]), *names[1:]]  # as numpy's savetxt marks it
    # R's write.table leaves out the cell above the row names.
    if body and all(len(row) == len(header[1]) + 1 and row[-1] for _, row in body):
        names = ["", *names]
    # Files that were joined end to end repeat their header.
    again = None if is_number(header[1][0]) else list(header[1])
    return names, True, (row for row in chain(body, rows) if row[1] != again)


def _trimmed(texts: list[str]) -> list[str]:
    return texts[: 1 + max(column for column, text in enumerate(texts) if text.strip())]


def _find_header(
    above: list[Row], leading: list[Row], options: Options
) -> tuple[Row | None, list[Row]]:
    """The header, among the rows that were asked for or else above them, and the rows below it."""
    rows = above + leading
    start = _first_full_row(rows, options)
    if start < len(above) and _first_full_row(leading, options) == 0:
        # The rows that were asked for may have a header of their own.
        texts = [text.strip() for text in leading[0][1]]
        start = len(above) if any(key(text) in _known(options) for text in texts) else start
    if _is_data(rows[start:], options):
        return None, rows[max(start, len(above)) :]
    return rows[start], rows[max(start + 1, len(above)) :]


def _below_units(body: list[Row], notes: list[str]) -> list[Row]:
    """Without the rows under the header that have words where all others have numbers."""
    starts = (k for k, (_, texts) in enumerate(body[:3]) if any(map(_MEASURED.match, texts)))
    if not (count := next(starts, 0)):
        return body
    numeric = [column for column, text in enumerate(body[count][1]) if is_number(text)]
    for number, units in body[:count]:
        said = [units[column].strip() for column in numeric if column < len(units)]
        has_unit = not all(is_missing(text) and text[:1] not in ("%", "(", "[") for text in said)
        if not has_unit and not all(is_missing(text.strip()) for text in units):
            return body
        notes.append(note := f"Row {number} has no numbers, and was left out as a row of units.")
        if 0 not in numeric and not _UNIT.fullmatch(units[0].strip()):  # it could be an id
            warnings.warn(TableWarning(note), stacklevel=2)
    return body[count:]


def _known(options: Options) -> set[str]:
    named = (name for name in (options.id, *listed(options.t)) if isinstance(name, str))
    return {*ID_NAMES, *TIME_NAMES, *(key(name) for name in named if not name.isdecimal())} - {""}


def _first_full_row(rows: list[Row], options: Options) -> int:
    """Titles and notes fill few of the columns that the table uses. A header fills nearly all."""
    filled = [{column for column, cell in enumerate(row) if cell.strip()} for _, row in rows]
    used, known = set().union(*filled[len(rows) // 2 :]), _known(options)

    def is_full(row: int) -> bool:
        has_ids = filled[row] | {min(used)}  # their column may be unnamed
        return len(filled[row]) > 1 and len(has_ids) > 0.7 * len(used)

    def is_named(row: int) -> bool:
        return is_full(row) and any(key(cell) in known for cell in rows[row][1])

    def is_numeric(row: int) -> bool:
        texts = [cell.strip() for cell in rows[row][1][1:20] if cell.strip()]
        return 2 * sum(time_kind(text) in ("number", "date") for text in texts) >= len(texts)

    first = next(filter(is_full, range(len(rows))), None)
    if first is None:
        raise TableError(
            "No row looks like the header of a table with two or more columns.",
            advice("Set `header_row` or `separator`."),
        )
    # A title or group names can fill a row too; the names below them are the header.
    for row in range(first, len(rows)):
        if is_named(row):
            return row
        if is_full(row) and is_numeric(row):
            width = len(rows[row][1])
            is_set_apart = row > first and rows[row][0] > rows[row - 1][0] + 1
            if is_set_apart and width != len(rows[first][1]):
                return row
            fitting = (k for k in range(first, row) if len(rows[k][1]) - width in (0, -1))
            return max(filter(is_full, fitting), key=lambda k: len(filled[k]), default=first)
    return first


def _is_data(rows: list[Row], options: Options) -> bool:
    """Whether a first row is like those below it, and so holds values and no names or times."""
    number, first = rows[0][0], [text.strip() for text in rows[0][1][:200]]
    if not first[0] or any(key(text) in _known(options) for text in first):
        return False
    others = [[text.strip() for text in row[:200]] for _, row in rows[1:] if row != rows[0][1]]
    padded = [(row + [""] * len(first))[: len(first)] for row in others]
    below = pd.DataFrame(padded, columns=range(len(first)), dtype=object)
    words = [c for c, text in enumerate(first) if not is_number(text) and not is_missing(text)]

    def is_like_its_column(column: int) -> bool:
        text, texts = first[column], below[column].tolist()
        kinds = {time_kind(each) for each in (text, *texts[:3])}
        return text in texts or (bool(texts) and kinds in ({"date"}, {"clock"}))

    if not all(is_like_its_column(column) for column in words if column):
        return False
    head = pd.Series(list(map(rough_number, first))).dropna()
    if len(head) and any(map(is_like_its_column, words)):
        return True
    values = below[head.index].map(rough_number).astype(float)
    steps = np.diff(head)
    if len(steps) < 1 or (steps[0] and len(steps) > 1 and np.allclose(steps, steps[0], rtol=0.02)):
        return False
    down = np.diff([head.iloc[0], *values.iloc[:, 0]])
    if len(down) > 4 and down[0] and np.allclose(down, down[0], rtol=0.02):  # an axis starts here
        return True
    is_ordered = (steps > 0).all() or (steps < 0).all()
    reach = values.max() - values.min()
    is_typical = head.between(values.min() - reach, values.max() + reach).mean() > 0.8
    if is_ordered != is_typical:
        return bool(is_typical)
    raise ask(
        f"Row {number} could hold the times or the first curve.",
        {"if it holds the times": {"header_row": number}, "if it is data": {"header_row": 0}},
    )
