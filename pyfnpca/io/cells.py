"""A table's cells, a piece at a time, with no regard for what they mean."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from ..core.errors import option
from .options import TableError
from .text import Row

CELLS_A_PIECE = 500_000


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
    # An evenly spaced index is only described. From 0 by 1 and unnamed, it holds no ids.
    ranges = [(x["name"], x["start"], x["step"]) for x in index if isinstance(x, dict)]
    ranges = [described for described in ranges if described != (None, 0, 1)]
    names = [*(str(name or "") for name, _, _ in ranges), *names]

    def pieces() -> Iterator[pd.DataFrame]:
        start = 1
        try:
            with parquet.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
                size = 1 + CELLS_A_PIECE // max(len(names), 1)
                for batch in file.iter_batches(size, use_threads=False):
                    piece = batch.select(order).to_pandas(ignore_metadata=True, use_threads=False)
                    piece.columns = pd.RangeIndex(piece.shape[1])
                    for _, first, step in ranges:
                        ids = first + step * (start - 1 + np.arange(len(piece)))
                        piece = pd.concat([pd.Series(ids), piece], axis=1)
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
                    f"starts with {cells[0][:40]!r}. Complete the row. If it is a note, give the "
                    "table's first and last row with ",
                    option("rows"),
                    ". If the header was mistaken, set ",
                    option("header_row"),
                    " or ",
                    option("separator"),
                    ".",
                )
            cells[:] = (cells + [""] * width)[:width]
        numbers, cell_lists = zip(*piece, strict=True)
        yield pd.DataFrame(
            np.array(cell_lists, object), np.array(numbers), dtype=object, copy=False
        )
