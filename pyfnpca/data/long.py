"""Tables with one row a measurement: which rows belong to one curve."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..core.arrays import Array, Indices, listed
from ..core.errors import InputError, Readings, Term, advice, ask
from ..core.keys import as_index
from ..core.times import are_dates, as_dates, as_times
from .identity import by_curve, codes_of, curves_of, described, filled_down
from .labels import Labels
from .names import REPEAT_NAMES, REPLICATE_NAMES, VARIABLE_NAMES, key
from .spelling import frame_numbers
from .time_labels import column_times

_MAX_ROWS_EXAMINED, _MAX_COLUMNS_EXAMINED = 200_000, 30
_MEASURE_NAMES = (
    *("test", "testname", "lbtest", "lbtestcd", "analyte", "marker", "measure", "parameter"),
    *("param", "paramcd", "indicator", "element", "channel", "sensor", "joint", "side"),
)


def long_table(labels: Labels, curve: Indices, t: Array, values: Array) -> pd.DataFrame:
    """Columns `id`, `subject` and `visit` if known, `t`, `y` or the variables, and covariates."""
    names = {"id": labels.ids, "subject": labels.subjects, "visit": labels.visits}
    keys = {
        name: as_index(column).to_flat_index()[curve]
        for name, column in names.items()
        if column is not None
    }
    values = values.reshape(len(t), -1) if len(t) else np.empty((0, len(labels.variables or "y")))
    p = values.shape[1]
    variables = labels.variables or (["y"] if p == 1 else [f"y{k + 1}" for k in range(p)])
    table = pd.DataFrame({**keys, "t": as_dates(t) if labels.dated else t})
    table = pd.concat([table, pd.DataFrame(values, columns=list(variables))], axis=1)
    others = pd.DataFrame(labels[curve].covariates)
    return table.join(others.drop(columns=table.columns, errors="ignore"))


class Rows(NamedTuple):
    """The measurements of a long table, and the labels of its curves."""

    curve: Indices
    t: Array
    values: Array  # rows x variables
    labels: Labels


def read_rows(
    frame: pd.DataFrame,
    id: Any,
    t: Any,
    columns: list[Any],
    repeat: Any = None,
    variable: Any = None,
    match_case: bool | None = None,
) -> Rows:
    """See `Observations.from_long`."""
    repeats = [] if repeat is False else listed(repeat)
    keys = [id, t, *listed(variable)]
    for name in (*keys, *repeats, *columns):
        if (count := list(frame.columns).count(name)) != 1:
            cause = f"The table has {count or 'no'} column{'s' * bool(count)} {name!r}."
            raise ValueError(f"{cause} Name its id, t and value columns from {list(frame)}.")
    if frame.empty:
        raise ValueError("The table has no rows.")
    if variable is not None and len(columns) > 1:
        raise InputError("With ", Term("variable"), ", name one column of values.")
    values, stamps = frame_numbers(frame[columns]), column_times(frame[t])
    kept = stamps.notna() | ~np.isnan(values).all(axis=1)
    times = as_times(stamps[kept], f"Column {t!r}")
    occasions = {name: filled_down(frame[name]) for name in repeats}
    curve, ids, subjects, visits = curves_of(frame[id], [*occasions.values()], match_case, stamps)
    others = frame.drop(columns=[*keys, *columns])
    covariates, others = by_curve(others, curve), others.drop(columns=repeats)[kept]
    curve, values = curve[kept], values[kept]
    measured = np.zeros_like(curve)
    if variable is not None:
        measured, names = codes_of(frame[variable][kept], match_case)
        columns = list(names)
    if repeat is not False:
        series = curve * len(columns) + measured
        refuse_mixed_curves(series, times, values[:, 0], others, repeats)
    if variable is not None:
        curve, times, values = side_by_side(curve, times, values[:, 0], measured, len(columns))
    known = ids, columns, are_dates(stamps), subjects, visits
    labels = Labels.of((len(ids), len(columns)), *known, time_name=t)
    return Rows(curve, times, values, described(replace(labels, id_names=()), covariates))


def occurrence(*keys: Any) -> Indices:
    """How many earlier rows have the same keys."""
    return pd.Series(keys[0]).groupby(list(keys)).cumcount().to_numpy()


def side_by_side(
    curve: Indices, t: Array, values: Array, variable: Indices, n_variables: int
) -> tuple[Indices, Array, Array]:
    """Rows of one variable each, as rows with a column for each variable."""
    keys = [curve, t, occurrence(curve, t, variable)]
    row = pd.Series(curve).groupby(keys, sort=False).ngroup().to_numpy()
    first = np.unique(row, return_index=True)[1]
    table = np.full((len(first), n_variables), np.nan)
    table[row, variable] = values
    return curve[first], t[first], table


def refuse_mixed_curves(
    curve: Indices, t: Array, values: Array, others: pd.DataFrame, repeats: list[Any]
) -> None:
    """Refuse rows that would become one curve, if another column or their values say otherwise."""
    kept = np.flatnonzero(~np.isnan(values))
    kept = kept[np.lexsort((t[kept], curve[kept]))][:_MAX_ROWS_EXAMINED]
    curve, t, values = curve[kept], t[kept], values[kept]
    # False would drop the columns of repeats, and merge those curves too.
    replicates = {} if repeats else {"if they are replicates": {"repeat": False}}
    strand = occurrence(curve, t)
    for name, cells in others.iloc[:, :_MAX_COLUMNS_EXAMINED].items():
        column = pd.factorize(filled_down(cells).iloc[kept].astype(str), use_na_sentinel=False)[0]
        if key(str(name)) in REPLICATE_NAMES:
            strand = column
        elif _separates(curve, t, values, column, key(str(name))):
            readings = mixed_rows(name, repeats) | replicates
            raise ask(f"Rows with the same id and overlapping times differ in {name!r}.", readings)
    if _run_in_parallel(curve, t, values, strand):
        raise InputError(
            "Rows with the same id and time differ as whole curves do, not as replicates.",
            advice("Name the columns that tell apart a subject's curves with `repeat`."),
            ask("", replicates),
        )


def mixed_rows(column: Any, repeats: list[Any]) -> Readings:
    """What a column may be in which a subject's rows differ."""
    wanted = [*repeats, column] if repeats else column
    return {
        "if it tells apart a subject's curves, such as trials": {"repeat": wanted},
        "if it names several variables": {"variable": column},
    }


def _separates(curve: Indices, t: Array, values: Array, column: Indices, name: str) -> bool:
    """Whether the column splits subjects' rows, sorted by time, into curves that overlap."""
    part = pd.factorize(curve * (column.max(initial=0) + 1) + column)[0]
    n_parts, n_runs = part.max(initial=0) + 1, 1 + np.count_nonzero(np.diff(part))
    n_added = n_parts - len(np.unique(curve))
    # A covariate that changes once, or at every row, makes no curves.
    if not n_added or 2 * n_parts > len(t) or n_runs - n_parts < n_added:
        return False
    ties, ties_left = (np.count_nonzero(occurrence(group, t)) for group in (curve, part))
    parts_ties = ties - 2 * ties_left > len(t) / 20
    if parts_ties or name in (*REPEAT_NAMES, *VARIABLE_NAMES, *_MEASURE_NAMES):
        return True
    # Splitting at random lengthens the steps along a curve. Splitting two curves shortens them.
    merged, split = (pd.Series(values).groupby(g).diff().abs().mean() for g in (curve, part))
    return bool(split < merged / 2)


def _run_in_parallel(curve: Indices, t: Array, values: Array, strand: Indices) -> bool:
    """Whether a row's departure from others at its time persists to the next time."""
    if not strand.any():
        return False
    departures = pd.Series(values) - pd.Series(values).groupby([curve, t]).transform("mean")
    products = (departures * departures.groupby([curve, strand]).shift()).to_numpy()
    signs = np.sign(products[np.abs(products) > 0])
    # The signs of independent errors agree half the time: allow for chance, with pairs of rows
    # counting once, and for a slight drift.
    return bool(signs.sum() > max(3 * np.sqrt(2 * len(signs)), 0.2 * len(signs)))
