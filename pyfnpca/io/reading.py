"""`read_curves`."""

import os
from collections.abc import Sequence
from typing import Any

from ..data.observations import Observations
from .options import Column, Options
from .reader import Reader
from .text import on_disk


def read_curves(
    path: str | os.PathLike[str],
    *,
    layout: str | None = None,
    id: Column | None = None,
    t: Column | Sequence[Column] | None = None,
    value: Column | Sequence[Column] | None = None,
    variable: Column | None = None,
    repeat: Column | Sequence[Column] | bool | None = None,
    ignore: Column | Sequence[Column] | None = None,
    period: str | None = None,
    start: Any = None,
    times: Any = None,
    domain: Any = None,
    na_values: Any = None,
    header_row: int | None = None,
    rows: Sequence[int] | None = None,
    sheet: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    day_first: bool | None = None,
    match_case: bool | None = None,
) -> Observations:
    """Read curves from a text table, an xlsx workbook or a Parquet file. Ids are always text.

    Most files need no option. Where one can be read in several ways, the error gives the options
    for each. A column is a name, a position from 1, or a span of positions such as "2-13".
    Columns with no other role become `covariates`, if they have one value a curve.

    Args:
        path: The file, which may be compressed if it is text; a folder of Parquet files; or "-"
            for standard input.
        layout: "wide" (one row a curve, times in the header), "long" (one row a measurement) or
            "columns" (one column a curve, ids in the header).
        id: The column of ids, or 0 to number the rows.
        t: The column of times, or a list of a date's and a time of day's.
        value: The column of values, or several. It also chooses among the variables in `variable`.
        variable: The column that names what each row measures.
        repeat: The column that tells apart a subject's curves, or several; `id` then gives the
            subjects. False takes rows with the same id and time for replicates. True takes
            curves with the same id for one subject's.
        ignore: Columns to leave out.
        period: Cut a timestamped series into curves, as `Observations.from_series` does.
        start: The hour at which a day of `period` starts, such as "04:00".
        times: The times of a wide table's columns, where its header does not give them.
        domain: (start, end); the range of the times unless given.
        na_values: More codes for missing values. An empty list takes even -999 for a value.
        header_row: The number of the header's row, from 1, or 0 if there is none.
        rows: The first and the last row of the file to read, from 1. The header may lie above.
        sheet: The name of a workbook's sheet; the first visible one with numbers unless given.
        separator: The character between the cells of a text file.
        decimal: The decimal mark, "." or ",".
        encoding: The encoding of a text file, where it is not recognised.
        day_first: Whether 01/02/2024 is the first of February.
        match_case: Whether ids such as "Ann" and "ANN" differ.

    Raises:
        ValueError: If the file is ambiguous or has a bad cell, which is named by row and column.
    """
    options = {name: setting for name, setting in locals().items() if name != "path"}
    with on_disk(path) as place:
        return Reader(place, Options(**options), name=os.fspath(path)).read()
