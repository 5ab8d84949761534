"""`read_curves`, and the same reading in pieces for files that are larger than memory."""

import os
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..core.arrays import Array, whole_number
from ..core.errors import option
from ..core.limits import MAX_POINTS_A_CURVE
from ..core.times import as_domain
from ..data.labels import key
from ..data.observations import Observations
from .layout import Layout, find_layout, has_numbers, has_variables
from .options import Options, TableError
from .spelling import (
    MISSING,
    as_text,
    carried_over,
    decimal_mark,
    to_numbers,
    to_times,
    undo_r_name,
)
from .table import Table, open_table

SUMMARY_NAMES = ("total", "totals", "grandtotal", "sum", "average", "mean")


def read_curves(
    path: str | os.PathLike[str],
    *,
    layout: str | None = None,
    id: str | None = None,
    t: str | None = None,
    value: str | Sequence[str] | None = None,
    domain: Any = None,
    header_row: int | None = None,
    sheet: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    day_first: bool | None = None,
) -> Observations:
    """Read curves from a CSV, TSV, xlsx or Parquet file. Ids are always text.

    Most files need no option. Where one is ambiguous, the error names the option to set.

    Args:
        path: The file.
        layout: "wide" (one row a curve, times in the header), "long" (one row a measurement) or
            "columns" (one column a curve, ids in the header).
        id: The name of the column of ids.
        t: The name of the column of times.
        value: The name of a long table's column of values, or a list for several variables. In a
            wide table it chooses among those that a column `variable` names.
        domain: (start, end); the range of the times unless given.
        header_row: The number of the header's row, from 1, or 0 if there is none.
        sheet: The name of a workbook's sheet; the first with numbers unless given.
        separator: The character between the cells of a text file.
        decimal: The decimal mark, "." or ",".
        encoding: The encoding of a text file, where it is not recognised.
        day_first: Whether 01/02/2024 is the first of February.

    Raises:
        ValueError: If the file is ambiguous or has a bad cell, which is named by row and column.
    """
    options = {name: setting for name, setting in locals().items() if name != "path"}
    return join(list(read_pieces(path, Options(**options))))


def read_pieces(
    path: str | os.PathLike[str],
    options: Options,
    usual_times: Array | None = None,
    usual_variables: Sequence[str] | None = None,
) -> Iterator[Observations]:
    """A wide table's curves in pieces of bounded size. Other layouts come as one piece.

    A wide table whose header holds no times is at `usual_times`, if given. A table that has the
    `usual_variables` gives those, unless the options name others.
    """
    path = Path(path).expanduser()
    try:
        table = open_table(path, options)
        if usual_variables and not options.value and has_variables(table, options, usual_variables):
            options = replace(options, value=usual_variables)
        layout = find_layout(table, options)
        decimal = options.decimal or _decimal(table, layout)
        if layout.kind == "wide":
            times = _header_times(table, layout, decimal, options, usual_times)
            if layout.variable is None:
                yield from _wide(table, layout, decimal, times, options.domain)
            else:
                yield _wide_by_variable(table, layout, decimal, times, options)
        else:
            yield _by_measurement(table, layout, decimal, options)
    except ValueError as error:
        raise TableError(f"Cannot read {path}. ", error) from None


def join(pieces: Sequence[Observations]) -> Observations:
    """Pieces as one set of curves. Joining halves spares copying the early ones over and over."""
    half = len(pieces) // 2
    return join(pieces[:half]).followed_by(join(pieces[half:])) if half else pieces[0]


def _decimal(table: Table, layout: Layout) -> str:
    columns = layout.values if layout.t is None else [layout.t, *layout.values]
    sample = table.first.iloc[: 1 + 100_000 // len(columns)][columns].to_numpy(object).flat
    labels = [table.names[column] for column in columns] if layout.kind == "wide" else []
    texts = (cell for cell in chain(labels, sample) if isinstance(cell, str))
    return decimal_mark(texts, table.separator)


def _ids(cells: pd.Series, name: str) -> list[str]:
    ids = list(map(as_text, cells.tolist()))
    if "" in ids:
        raise TableError(
            f"Row {cells.index[ids.index('')]}, column {name!r}: the id is empty. Fill it in, or "
            "delete the row."
        )
    return ids


def _refuse_summary(label: str, row: int) -> None:
    if key(label) in SUMMARY_NAMES:
        raise TableError(
            f"The last row, {row}, is named {label!r} and looks like a summary of the others. "
            "Delete it, or give it another id if it is a curve."
        )


def _header_times(
    table: Table, layout: Layout, decimal: str, options: Options, usual_times: Array | None
) -> Any:
    columns = layout.values
    whole_number(len(columns), "The number of points a curve", 1, MAX_POINTS_A_CURVE)
    if layout.timed:
        labels = [undo_r_name(table.names[column]) for column in columns]
        # R writes points in these names whatever the file's decimal mark.
        mark = decimal if labels[0] == table.names[columns[0]] else "."
        times = to_times(
            labels, mark, options.day_first, lambda i: f"The header, column {columns[i] + 1}"
        )
        return carried_over(times, labels[0])
    if usual_times is not None:
        if len(usual_times) != len(columns):
            raise TableError(
                f"Its header holds no times, so it needs the model's {len(usual_times)} columns "
                f"of values, but has {len(columns)}. Put the times in the header."
            )
        return usual_times
    if options.domain is None:
        warnings.warn("The header holds no times, so they are spread over [0, 1].", stacklevel=4)
    return np.linspace(
        *as_domain((0, 1) if options.domain is None else options.domain), len(columns)
    )


def _wide(
    table: Table, layout: Layout, decimal: str, times: Any, domain: Any
) -> Iterator[Observations]:
    names, columns = table.names, layout.values
    unused = sorted(set(range(len(names))) - {layout.id, *columns})
    if left_out := [names[c] for c in unused if names[c] and has_numbers(table, c)]:
        warnings.warn(f"Columns that are not times were left out: {left_out}.", stacklevel=4)
    count = 0
    for piece in table.pieces():
        values = to_numbers(piece[columns], decimal, names)
        if layout.id is None:
            ids = [str(count + row + 1) for row in range(len(piece))]
        else:
            ids = _ids(piece[layout.id], names[layout.id])
        count += len(piece)
        yield Observations(values, times, ids, domain)
    _refuse_summary(ids[-1], piece.index[-1])


def _wide_by_variable(
    table: Table, layout: Layout, decimal: str, times: Any, options: Options
) -> Observations:
    """A wide table with a row for each variable of a curve. A row that is absent is missing."""
    assert layout.id is not None
    assert layout.variable is not None
    pieces = list(table.pieces())
    rows = join(list(_wide(table._replace(rest=iter(pieces[1:])), layout, decimal, times, None)))
    cells = pd.concat(piece[layout.variable] for piece in pieces)
    labels = pd.MultiIndex.from_arrays([rows.ids, list(map(as_text, cells))])
    if labels.has_duplicates:
        row = int(labels.duplicated().argmax())
        raise TableError(
            f"Row {cells.index[row]} repeats the id and variable of an earlier row. Give each "
            "curve its own id."
        )
    ids, found = labels.unique(0), list(labels.unique(1))
    variables = [options.value] if isinstance(options.value, str) else options.value or found
    if absent := [name for name in variables if name not in found]:
        raise TableError(
            f"It has no variable {absent[0]!r}. Set ", option("value"), f" from {found[:12]}."
        )
    full = pd.DataFrame(rows.values, labels).reindex(pd.MultiIndex.from_product([ids, variables]))
    values = full.to_numpy().reshape(len(ids), len(variables), -1).transpose(0, 2, 1)
    values = values if len(variables) > 1 else values[..., 0]
    return Observations(values, times, ids, options.domain, variables)


def _by_measurement(table: Table, layout: Layout, decimal: str, options: Options) -> Observations:
    """A long table, or one whose curves are columns: both have a column of times."""
    names = table.names
    assert layout.t is not None
    id_cells, time_cells, value_pieces = [], [], []
    for piece in table.pieces():
        value_pieces.append(to_numbers(piece[layout.values], decimal, names))
        # Copies, so that the rest of the piece can be freed.
        time_cells.append(piece[layout.t].copy())
        id_cells.append(piece[layout.t if layout.id is None else layout.id].copy())
    values, id_column = np.concatenate(value_pieces), pd.concat(id_cells)
    _refuse_summary(as_text(id_column.iloc[-1]), id_column.index[-1])
    times = _time_column(pd.concat(time_cells), values, names[layout.t], decimal, options)
    labels = [names[column] for column in layout.values]
    if layout.id is None:
        timed = times.notna()
        shared = carried_over(times[timed], as_text(id_column.iloc[timed.argmax()]))
        return Observations(values[timed].T, shared, labels, options.domain)
    if len(set(labels)) < len(labels):
        raise TableError(option("value"), f" names a column twice: {labels}.")
    frame = pd.DataFrame(values, columns=labels)
    # Names that no cell can have, since cells are stripped.
    frame[" id"], frame[" t"] = _ids(id_column, names[layout.id]), times
    value = labels if len(labels) > 1 else labels[0]
    return Observations.from_long(frame, " id", " t", value, options.domain)


def _time_column(
    cells: pd.Series, values: Array, name: str, decimal: str, options: Options
) -> pd.Index:
    """Each row's time; missing only in rows with no value."""
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    texts = np.array([as_text(cell) for cell in distinct], dtype=object)
    is_blank = np.array([text.lower() in MISSING for text in texts])
    untimed = is_blank[codes] & ~np.isnan(values).all(axis=1)
    if untimed.any() or is_blank.all():
        raise TableError(
            f"Row {cells.index[untimed.argmax()]}, column {name!r}: the time is empty. Fill it "
            "in, or delete the row."
        )
    if cells.dtype.kind in "fiumM":
        return pd.Index(cells)
    kept = np.flatnonzero(~is_blank)
    spelt = texts[kept].tolist()

    def place(position: int) -> str:
        return f"Row {cells.index[np.argmax(codes == kept[position])]}, column {name!r}"

    times = to_times(spelt, decimal, options.day_first, place)
    return pd.Index(pd.Series(times, index=kept).reindex(codes))
