"""From an xlsx workbook to rows of cells, as its user sees them."""

import datetime
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from ..core.errors import option
from .options import TableError
from .text import LEADING_ROWS, Row

UNSAVED = "a formula with no saved value"


def _opened(path: Path, stack: ExitStack, *, data_only: bool) -> Any:
    import openpyxl

    with warnings.catch_warnings(action="ignore"):  # about styles, which we do not read
        book = openpyxl.load_workbook(path, read_only=True, data_only=data_only)
    for sheet in stack.enter_context(closing(book)).worksheets:
        sheet.reset_dimensions()  # some programs record them wrongly
    return book


def _has_data(sheet: Any) -> bool:
    rows = sheet.iter_rows(max_row=LEADING_ROWS, values_only=True)
    return sum(any(isinstance(cell, int | float) for cell in row) for row in rows) > 1


def _chosen(book: Any, name: str | None, notes: list[str]) -> Any:
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    visible = [title for title, sheet in sheets.items() if sheet.sheet_state == "visible"]
    if name is None and visible:
        name = next((title for title in visible if _has_data(sheets[title])), visible[0])
        if len(sheets) > 1:
            notes.append(f"Sheet {name!r} was read, of {len(sheets)}.")
    if name not in sheets:
        cause = f"It has no sheet {name!r} of cells." if name else "It shows no sheet of cells."
        raise TableError(f"{cause} Set ", option("sheet"), f" from {list(sheets)}.")
    return sheets[name]


def _as_text(cell: Any) -> str:
    # A duration of a day or more, in a cell formatted as a time of day, is a date in 1900.
    value = cell.value
    is_early = isinstance(value, datetime.datetime) and value.year == 1900
    if is_early and not set("dy") & set(cell.number_format.lower()):
        value -= datetime.datetime(1899, 12, 31 - (value.month > 2))
    return "" if value is None else str(value)


def workbook_rows(path: Path, name: str | None, notes: list[str]) -> Iterator[Row]:
    """The rows of the named sheet, or of the first visible one with numbers, as text."""
    try:
        with ExitStack() as stack:
            sheet = _chosen(_opened(path, stack, data_only=True), name, notes)
            formulas = None  # read only if needed, since that doubles the time
            for number, row in enumerate(sheet.iter_rows(), 1):
                texts = list(map(_as_text, row))
                stored = (cell for cell in row if cell.value is None and hasattr(cell, "column"))
                if blanks := [cell.column - 1 for cell in stored if cell.data_type == "n"]:
                    if formulas is None:
                        typed = _opened(path, stack, data_only=False)[sheet.title]
                        formulas = enumerate(typed.iter_rows(values_only=True), 1)
                    written = next(cells for place, cells in formulas if place == number)
                    for column in blanks:
                        texts[column] = "" if written[column] is None else UNSAVED
                yield number, texts
    except (zipfile.BadZipFile, KeyError, SyntaxError, AttributeError) as error:
        raise TableError(f"It is not a readable xlsx workbook ({error}). Save it again.") from None
