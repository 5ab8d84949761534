"""A table's cells, a piece at a time, with no regard for what they mean."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..core.errors import advice
from .options import TableError
from .text import Row

CELLS_A_PIECE = 500_000


def parquet_pieces(path: Path) -> Iterator[pd.DataFrame]:
    """A file or a folder of parts, in typed pieces with named columns and rows numbered from 1."""
    try:
        from pyarrow import ArrowException, Table, dataset
    except ImportError:
        raise TableError("Reading Parquet needs pyarrow: run `pip install pyarrow`.") from None

    def batches(parts: Any) -> Iterator[Any]:
        size = 1 + CELLS_A_PIECE // max(len(parts.schema), 1)
        buffered = dataset.ParquetFragmentScanOptions(use_buffered_stream=True, pre_buffer=False)
        scan = {"batch_readahead": 0, "use_threads": False, "fragment_scan_options": buffered}
        held = []
        # By length first, so that part.10 follows part.9.
        for part in sorted(parts.get_fragments(), key=lambda part: (len(part.path), part.path)):
            for batch in part.to_batches(parts.schema, batch_size=size, **scan):
                held.append(batch)
                if sum(map(len, held)) >= size:
                    yield Table.from_batches(held)
                    held = []
        yield from [Table.from_batches(held)] if sum(map(len, held)) else []

    try:
        parts, start = dataset.dataset(path, format="parquet", partitioning="hive"), 0
        index = (parts.schema.pandas_metadata or {}).get("index_columns", [])
        for batch in batches(parts):
            piece = batch.to_pandas(ignore_metadata=True, use_threads=False)
            # pandas stores its index last, where a CSV file has it first.
            piece = piece.iloc[:, np.argsort([name not in index for name in piece], kind="stable")]
            rows, start = start + np.arange(len(piece)), start + len(piece)
            # An evenly spaced index is only described. From 0 by 1 and unnamed, it holds no ids.
            for x in (x for x in index if isinstance(x, dict) and len(parts.files) == 1):
                if (x["name"], x["start"], x["step"]) != (None, 0, 1):
                    piece.insert(0, str(x["name"] or ""), x["start"] + x["step"] * rows, True)
            yield piece.set_axis(rows + 1)
    except (ArrowException, OSError) as error:
        path.stat()  # a missing file has a plainer error
        raise TableError(f"It is no Parquet file, or folder of them ({error}).") from None


def in_pieces(rows: Iterator[Row], width: int, pad: bool) -> Iterator[pd.DataFrame]:
    """Rows of `width` cells. Only a workbook, which omits empty cells, has short ones padded."""
    while piece := list(islice(rows, 1 + CELLS_A_PIECE // width)):
        for number, cells in piece:
            if len(cells) == width:
                continue
            if "".join(cells[width:]).strip() or (len(cells) < width and not pad):
                raise TableError(
                    f"Row {number} has {len(cells)} cell(s) where the header has {width}, and "
                    f"starts with {cells[0][:40]!r}. Complete the row.",
                    advice("If it is a note, give the table's first and last row with `rows`."),
                    advice("If the header was mistaken, set `header_row` or `separator`."),
                )
            cells[:] = (cells + [""] * width)[:width]
        numbers, cell_lists = zip(*piece, strict=True)
        yield pd.DataFrame(
            np.array(cell_lists, object), np.array(numbers), dtype=object, copy=False
        )
