"""From a file to its cells, a piece at a time, with no regard for what they mean."""

import csv
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from ..core.errors import option
from .options import Options, TableError

Row = tuple[int, list[str]]  # its number in the file, from 1, and its cells

CELLS_A_PIECE = 500_000
# A few names among numbers cannot tell apart two code pages for one script.
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252", "cp1251", "cp932", "gb18030")
SEPARATORS = "\t;|, "  # in order of preference, since commas and spaces also occur within cells
WORKBOOKS = (".xlsx", ".xlsm")
PARQUET = (".parquet", ".pq")
UNSUPPORTED = (".xls", ".ods", ".rds", ".rda", ".rdata", ".npy", ".npz", ".gz", ".zip", ".json")


def _encoding(path: Path) -> str:
    import chardet

    # Only lines beyond ASCII tell encodings apart, and they may come late in a large file.
    with path.open("rb") as file:
        sample = b"".join(islice((line for line in file if not line.isascii()), 50))
    return chardet.detect(sample, include_encodings=ENCODINGS)["encoding"] or "utf-8"


def _separator(lines: Iterable[str]) -> str:
    unquoted = (re.sub(r"\"[^\"]*\"|['\"]", "x", line).strip(" \r\n") for line in lines)
    ranked = sorted(filter(None, unquoted), key=lambda line: sum(map(line.count, SEPARATORS)))
    sniffer = csv.Sniffer()
    sniffer.preferred = list(SEPARATORS)
    # The sniffer wants lines of one shape: the fuller ones, which are no titles, or just one of
    # them, so that a faulty row is found and named later.
    fuller = ranked[len(ranked) // 3 :]
    for sample in (fuller, fuller[len(fuller) // 2 :][:1]):
        with suppress(csv.Error):
            return sniffer.sniff("\n".join(sample), SEPARATORS).delimiter
    raise TableError(
        "It has no rows of separated cells. If it is a table, set ", option("separator"), "."
    )


def text_rows(path: Path, options: Options) -> tuple[Iterator[Row], str]:
    """The rows of a text file, and their separator."""
    encoding = options.encoding or _encoding(path)

    def lines() -> Iterator[str]:
        try:
            with path.open(encoding=encoding, newline="") as file:
                yield file.readline().removeprefix("\ufeff")
                yield from file
        except (UnicodeError, LookupError) as error:
            raise TableError(
                f"It is not {encoding} text ({error}). Set ", option("encoding"), "."
            ) from None

    if not any(line.strip() for line in lines()):
        raise TableError("It is empty.")
    separator = options.separator or _separator(islice(lines(), 60))

    def rows() -> Iterator[Row]:
        number = 0
        try:
            reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True)
            for number, cells in enumerate(reader, 1):
                yield number, cells
        except csv.Error as error:
            raise TableError(f"Row {number + 1} may have an unclosed quote: {error}.") from None

    return rows(), separator


def _has_data(sheet: Any) -> bool:
    rows = sheet.iter_rows(max_row=60, values_only=True)
    return sum(any(isinstance(cell, int | float) for cell in row) for row in rows) > 1


def workbook_rows(path: Path, sheet: str | None) -> Iterator[Row]:
    """The rows of the named sheet, or of the first with numbers, as text."""
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):  # about styles, which we do not read
            book = openpyxl.load_workbook(path, read_only=True, data_only=True)
        try:
            if sheet is not None and sheet not in book.sheetnames:
                raise TableError(
                    f"It has no sheet {sheet!r}. Set ", option("sheet"), f" from {book.sheetnames}."
                )
            for cells in book.worksheets:
                cells.reset_dimensions()  # some programs record them wrongly
            cells = max(book.worksheets, key=_has_data) if sheet is None else book[sheet]
            for number, row in enumerate(cells.iter_rows(values_only=True), 1):
                yield number, ["" if cell is None else str(cell) for cell in row]
        finally:
            book.close()
    except (zipfile.BadZipFile, KeyError, SyntaxError) as error:
        raise TableError(f"It is not a readable xlsx workbook ({error}). Save it again.") from None


def parquet_pieces(path: Path) -> tuple[list[str], Iterator[pd.DataFrame]]:
    """The column names, and typed pieces with rows numbered from 1 and columns from 0."""
    try:
        import pyarrow
        from pyarrow import parquet
    except ImportError:
        raise TableError("Reading Parquet needs pyarrow: run `pip install pyarrow`.") from None

    def unreadable(error: Exception) -> TableError:
        return TableError(f"It is not a readable Parquet file ({error}). Export it again.")

    try:
        schema = parquet.read_schema(path)
    except pyarrow.ArrowException as error:
        raise unreadable(error) from None

    # pandas stores its index last, where a CSV file has it first.
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    order = sorted(range(len(schema)), key=lambda column: schema.field(column).name not in index)
    names = [schema.field(column).name for column in order]

    def pieces() -> Iterator[pd.DataFrame]:
        start = 1
        try:
            with parquet.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
                size = 1 + CELLS_A_PIECE // max(len(names), 1)
                for batch in file.iter_batches(size, use_threads=False):
                    piece = batch.select(order).to_pandas(ignore_metadata=True, use_threads=False)
                    piece.index = pd.RangeIndex(start, start + len(piece))
                    piece.columns = pd.RangeIndex(len(names))
                    start += len(piece)
                    yield piece
        except pyarrow.ArrowException as error:
            raise unreadable(error) from None

    return names, pieces()


def in_pieces(rows: Iterator[Row], width: int, pad: bool) -> Iterator[pd.DataFrame]:
    """Rows of `width` cells. Only a workbook, which omits empty cells, has short ones padded."""
    while piece := list(islice(rows, 1 + CELLS_A_PIECE // width)):
        for number, cells in piece:
            if len(cells) == width:
                continue
            if "".join(cells[width:]).strip() or (len(cells) < width and not pad):
                raise TableError(
                    f"Row {number} has {len(cells)} cell(s) where the header has {width}, and "
                    f"starts with {cells[0][:40]!r}. Complete the row, or delete it if it is a "
                    "note. If the header was mistaken, set ",
                    option("header_row"),
                    " or ",
                    option("separator"),
                    ".",
                )
            cells[:] = (cells + [""] * width)[:width]
        numbers, cell_lists = zip(*piece, strict=True)
        yield pd.DataFrame(list(cell_lists), index=list(numbers), dtype=object)
