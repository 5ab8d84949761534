"""From a table and its layout to curves, with an account of what was read."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from ..core.arrays import Array, listed, whole_number
from ..core.errors import Term, advice, ask, option
from ..core.limits import MAX_COVARIATES, MAX_POINTS_A_CURVE
from ..core.progress import track
from ..core.times import as_domain, describe_time
from ..data.identity import by_curve, codes_of, curves_of, described, filled_down, numbered
from ..data.labels import Labels, as_names
from ..data.long import read_rows
from ..data.names import ID_NAMES, REPEAT_NAMES, key
from ..data.observations import Observations
from ..data.series import Period, local_clock, series_rows
from ..data.spelling import as_text, decimal_mark, is_number, missing_codes, to_numbers, typed
from ..data.time_labels import carried_over, column_times, header_times, serial_dates
from .columns import Columns, as_labels, quoted
from .layout import SUMMARY_NAMES, find_layout, span
from .options import Options, TableError, TableWarning
from .spooling import Spool
from .table import open_table
from .workbook import UNSAVED


@dataclass
class Reader:
    """One reading of a file. It leaves the `labels` of all curves, and an `example` with none.

    A wide table whose header holds no times is at `usual_times`, if given. A table that has the
    `usual_variables` gives those, unless the options name others.
    """

    path: Path
    options: Options
    name: str
    usual_times: Array | None = None
    usual_variables: Sequence[str] | None = None

    def read(self, file: IO[bytes] | None = None) -> Any:
        """`Observations`; or `Pieces` of a large wide table, whose values then wait in `file`."""
        self._notes: list[str] = []
        self._codes: set[float] = set()
        try:
            self._table = open_table(self.path, self.options, self._notes)
            self._columns = Columns(self._table)
            self._layout = layout = find_layout(self._columns, self.options, self.usual_variables)
            self._decimal = self.options.decimal or self._decimal_mark()
            spool = Spool(file if layout.kind == "wide" and layout.variable is None else None)
            cells = self._cells(spool)
            data, labels = getattr(self, f"_as_{layout.kind}")(spool, cells)
            self.groups = self._groups(labels)
        except ValueError as error:
            raise TableError(f"Cannot read {self.name}. ", error) from None
        labels = labels.with_covariates(typed(pd.DataFrame(labels.covariates), self._decimal))
        self.example, self.labels = data[np.arange(0)], labels
        self._n_missing = spool.n_missing + (0 if data.is_ragged else np.isnan(data.values).sum())
        self._note_layout()
        return spool.pieces(data, labels) if spool.starts else data.with_labels(labels)

    def summary(self) -> str:
        """After `read`, what it read and what it left out."""
        data, subjects = self.example, self.labels.subjects
        start, end = (describe_time(time, data.dated) for time in data.domain)
        whose = "" if subjects is None else f" of {len(set(subjects)):,} subjects"
        times = "their own times" if data.is_ragged else f"{len(data.t):,} times"
        variables = f" Variables: {quoted(data.variables)}." if data.variables else ""
        missing = f" {self._n_missing:,} values are missing." if self._n_missing else ""
        return (
            f"Read {len(self.labels.ids):,} curves{whose} at {times}, from {start} to {end}."
            f"{variables}{missing} {' '.join(self._notes)}"
        )

    def _warn(self, *parts: Any) -> None:
        warnings.warn(TableWarning(*parts), stacklevel=2)

    def _note_layout(self) -> None:
        columns, layout, covariates = self._columns, self._layout, self.labels.covariates
        roles = {"ids": listed(layout.id), "times": layout.t, "repeats": layout.repeat}
        roles |= {"variables": listed(layout.variable), "groups": listed(layout.group)}
        found = (f"{role} in column {columns.title(c)}" for role in roles for c in roles[role])
        shape = {"wide": "One row a curve", "columns": "One column a curve"}
        notes = [f"{'; '.join([shape.get(layout.kind, 'One row a measurement'), *found])}."]
        kept = [] if covariates is None else list(covariates)
        notes += [f"Covariates: {quoted(kept)}."] if kept else []
        lost = [column for column in layout.others if columns.name(column) not in kept]
        if left_out := sorted({*lost, *columns.find(self.options.ignore, "ignore")}):
            notes.append(f"Left out column(s) {quoted(list(map(columns.name, left_out)))}.")
        self._notes[:0] = notes
        if not self.options.value and (lost := list(filter(columns.is_measurement, lost))):
            cause = f"Columns of numbers were left out: {quoted(list(map(columns.name, lost)))}."
            self._warn(ask(cause, {"to confirm it": {"ignore": list(map(columns.setting, lost))}}))

    def _decimal_mark(self) -> str:
        table, layout = self._table, self._layout
        labels = [table.names[column] for column in layout.values if layout.kind == "wide"]
        return decimal_mark(table.first[[*layout.t, *layout.values]], table.separator, labels)

    def _values(self, piece: pd.DataFrame) -> Array:
        cells, given = piece[self._layout.values], self.options.na_values

        def refuse(row: int, column: int, text: str) -> Exception:
            place = f"Row {cells.index[row]}, column {self._columns.title(cells.columns[column])}"
            if text == UNSAVED:
                return TableError(f"{place} is {text}. Open the workbook and save it.")
            return TableError(
                f"{place}: {text!r} is not a finite number.",
                advice("Correct it, or if it stands for a missing value, list it in `na_values`."),
                advice("If its decimal mark is right, set `decimal`.") if is_number(text) else "",
            )

        values = to_numbers(cells, refuse, self._decimal, set(map(as_text, listed(given))))
        if given is not None and not listed(given):
            return values
        variables = [values] if self._layout.kind in ("wide", "columns") else values.T
        return np.column_stack(list(map(self._without_codes, variables)))

    def _without_codes(self, values: Array) -> Array:
        """A code that recurs is missing. One that does not may be a slip, for the fit to screen."""
        for code in set(missing_codes(values)) - self._codes:
            if recurs := np.count_nonzero(values == code) > 1:
                self._codes.add(code)
            text, meaning = f"{code:.10g}", "to confirm it" if recurs else "if it is a code"
            cause = f"{text} was read as a {'missing ' if recurs else ''}value. Set "
            self._warn(cause, Term("na_values", text), f" {meaning}.")
        return np.where(np.isin(values, list(self._codes)), np.nan, values)

    def _cells(self, spool: Spool) -> pd.DataFrame:
        """Spool the values, and return the cells of the other columns."""
        layout, cells = self._layout, []
        named = [column for column in layout.others if self._table.names[column]][:MAX_COVARIATES]
        self._described = sorted({*named, *layout.repeat, *listed(layout.group)})
        kept = list({*self._described, *layout.t, *listed(layout.id), *listed(layout.variable)})
        for piece in track(self._table.pieces(), "Pieces read", total=0):
            spool.add(self._values(piece))
            cells.append(piece[kept].copy())
        return pd.concat(cells)

    def _others(self, cells: pd.DataFrame) -> pd.DataFrame:
        """The columns that may be covariates, as text that is missing where it says so."""
        columns = (self._labels(cells, column) for column in self._described)
        table = pd.DataFrame({column.name: column for column in columns}, cells.index)
        return table.mask(table.isin(["NA", "N/A", "#N/A", "NaN", "na", "n/a", "nan"]))

    def _labels(self, cells: pd.DataFrame, column: int | None) -> Any:
        if column is None:
            return None
        name, texts = self._columns.name(column), as_labels(cells[column])
        if "date" in name.lower() and texts.str.isdecimal().all() and not texts.hasnans:
            texts[:] = as_names(serial_dates(pd.Index(texts.astype(int)), name))
        return texts.rename(name)

    def _stamps(self, cells: pd.DataFrame) -> pd.Series:
        """The cells of the times. A date and a time of day are joined."""
        first, *others = sorted(self._layout.t, key=lambda c: self._columns.kind(c) != "date")
        stamps = cells[first]
        for other in others:
            dates = self._labels(cells, first).pipe(filled_down).str.removesuffix(" 00:00:00")
            stamps = dates + " " + as_labels(cells[other])
        return stamps.rename(self._columns.name(first))

    def _times(self, stamps: pd.Series, values: Array, read: Any = column_times) -> pd.Index:
        """Each row's time; missing only in rows with no value."""
        times = read(stamps, self._decimal, self.options.day_first)
        untimed = stamps.index[times.isna() & ~np.isnan(values).all(axis=1)]
        if len(timed := stamps.index[times.notna()]) and not len(untimed):
            return times
        cause = f"Row {[*untimed, *stamps.index][0]}, column {stamps.name!r}: the time is empty."
        if not len(timed) or ((timed[0] < untimed) & (untimed < timed[-1])).any():
            raise TableError(f"{cause} Fill it in, or delete the row.")
        rows = int(timed[0]), int(timed[-1])
        raise ask(cause, {"to read the rows with a time": {"rows": rows}})

    def _groups(self, labels: Labels) -> list[str] | None:
        if self._layout.group is None:
            return None
        name, table = self._columns.name(self._layout.group), pd.DataFrame(labels.covariates)
        if name not in table or table[name].hasnans:
            raise TableError(
                f"Column {name!r} is missing for a curve, or changes along one.",
                advice("For `group`, give each curve one label."),
            )
        return table[name].tolist()

    def _refuse_summary(self, last: pd.Series) -> None:
        if not self.options.rows and key(label := as_text(last.iloc[-1])) in SUMMARY_NAMES:
            cause = f"The last row, {last.index[-1]}, is named {label!r} and may be a summary."
            raise TableError(cause, advice("Give the first and the last row to read with `rows`."))

    def _header_times(self) -> Any:
        options, columns = self.options, self._layout.values
        whole_number(len(columns), "The number of points a curve", 1, MAX_POINTS_A_CURVE)
        if options.times is None and self._layout.timed:
            labels = [self._table.names[column] for column in columns]
            place = [f"The header, column {column + 1}" for column in columns].__getitem__
            return header_times(labels, self._decimal, options.day_first, place)
        if (times := self.usual_times if options.times is None else options.times) is not None:
            if len(times) != len(columns):
                whose = "The model has" if options.times is None else "There are"
                cause = f"{whose} {len(times)} times for its {len(columns)} columns of values."
                raise TableError(cause, advice("Give the time of each with `times`."))
            return times
        if not self._table.has_header:
            return np.arange(1, len(columns) + 1)
        if options.domain is None:
            self._warn("The header holds no times, so they span [0, 1].", advice("Set `times`."))
        domain = (0, 1) if options.domain is None else options.domain
        return np.linspace(*as_domain(domain), len(columns))

    def _as_wide(self, spool: Spool, cells: pd.DataFrame) -> tuple[Observations, Labels]:
        """A row a curve, or a row for each of its variables. One that is absent is missing."""
        layout, options, times = self._layout, self.options, self._header_times()
        values, others, variables = spool.values(), self._others(cells), None
        if layout.variable is None:
            curve, ids, subjects, visits = np.arange(len(cells)), *self._row_labels(cells, others)
        else:
            kind, found = codes_of(self._labels(cells, layout.variable), options.match_case)
            repeats = [filled_down(others[self._columns.name(c)]) for c in layout.repeat]
            owners = self._ids(cells)
            curve, ids, subjects, visits = curves_of(owners, repeats, options.match_case, kind)
            if (is_again := pd.MultiIndex.from_arrays([curve, kind]).duplicated()).any():
                raise TableError(
                    f"Row {cells.index[is_again.argmax()]} repeats the labels of an earlier row.",
                    advice("Name all the columns that tell them apart with `repeat`."),
                )
            variables = self._chosen(found)
            full = np.full((len(ids), len(times), len(found)), np.nan)
            full[curve, :, kind] = values
            values = full[..., found.get_indexer(variables)]
            values = values if len(variables) > 1 else values[..., 0]
        data = Observations(values, times, None, options.domain)
        shape = len(ids), data.n_variables
        labels = Labels.of(shape, ids, variables, data.dated, subjects, visits)
        return data, described(labels, by_curve(others, curve))

    def _ids(self, cells: pd.DataFrame) -> pd.Series:
        if self._layout.id is None:
            raise TableError("Its rows have no ids. Name their column with ", option("id"), ".")
        self._refuse_summary(ids := self._labels(cells, self._layout.id))
        return ids

    def _row_labels(self, cells: pd.DataFrame, others: pd.DataFrame) -> tuple[Any, Any, Any]:
        """The id, subject and visit of each row's curve. Rows with one id are one subject's."""
        columns, layout, options = self._columns, self._layout, self.options
        if layout.id is None and not layout.repeat:
            return np.arange(1, len(cells) + 1).astype(str), None, None
        owners = self._ids(cells)
        unnamed = {"layout": "wide", "id": 0, "value": span(layout.values)}
        if owners.hasnans and not layout.repeat:
            cause = f"Row {owners.isna().idxmax()}, column {owners.name!r}: the id is empty."
            raise ask(cause, {"to number the rows, or fill it in": unnamed})
        if options.repeat is False or (owners.is_unique and not options.repeat):
            return numbered(owners), None, None
        is_named = columns.has_header and key(owners.name) in ID_NAMES
        if not (is_named or options.id or options.repeat):
            named = {"layout": "wide", "id": columns.setting(layout.id or 0)}
            cause = f"Column {owners.name!r} has {owners.nunique()} labels for {len(cells)} rows."
            raise ask(cause, {"if they are subjects": named, "if they are classes": unnamed})
        # A column such as "trial" makes better ids than a count does.
        usual = [name for name in others if key(name) in REPEAT_NAMES]
        repeats = [others[name] for name in list(map(columns.name, layout.repeat)) or usual]
        filled = list(map(filled_down, repeats))  # right for merged cells, not for missing labels
        is_merged = not pd.concat([filled_down(owners), *filled], axis=1).duplicated().any()
        repeats = filled if is_merged else repeats
        curve, ids, subjects, visits = curves_of(owners, repeats, options.match_case)
        subjects = subjects if repeats else ids
        return numbered(ids[curve]), subjects[curve], visits[curve] if layout.repeat else None

    def _chosen(self, found: Any) -> list[str]:
        if absent := [name for name in self._layout.variables if name not in found]:
            cause = f"It has no variable {absent[0]!r}, only {quoted(found)}."
            raise TableError(cause, advice("Set `value` to some of those."))
        return self._layout.variables or list(found)

    def _value_names(self) -> list[str]:
        return [self._table.names[c] or f"#{c + 1}" for c in self._layout.values]

    def _as_columns(self, spool: Spool, cells: pd.DataFrame) -> tuple[Observations, Labels]:
        values, names, repeat = spool.values(), self._value_names(), self.options.repeat
        self._refuse_summary(stamps := self._stamps(cells))
        times = self._times(stamps, values)
        if repeat is None and 1 < len(set(names)) < len(names):
            readings = {"if they are subjects": {"repeat": True}, "if not": {"repeat": False}}
            raise ask(f"Its {len(names)} curves have only {len(set(names))} names.", readings)
        timed = times.notna()
        shared = carried_over(times[timed], as_text(stamps.iloc[timed.argmax()]))
        ids, subjects = numbered(names), names if repeat else None
        data = Observations(values[timed].T, shared, ids, self.options.domain, subjects=subjects)
        return data, data.labels

    def _as_series(self, spool: Spool, cells: pd.DataFrame) -> tuple[Observations, Labels]:
        options, names, values = self.options, self._value_names(), spool.values()
        clock = self._times(self._stamps(cells), values, local_clock)
        frame, subjects = pd.DataFrame(values, clock, names), self._labels(cells, self._layout.id)
        period, others = Period.of(options.period, options.start), self._others(cells)
        if options.layout == "columns":
            frame = pd.DataFrame(values.ravel(), clock.repeat(len(names)))
            subjects = np.tile(names, len(clock))
            others = others.loc[others.index.repeat(len(names))]
        elif subjects is not None:
            subject, owners = codes_of(subjects, options.match_case)
            subjects = owners[subject] if len(owners) > 1 else None
        data = Observations.from_rows(series_rows(frame, period, subjects, others), options.domain)
        if subjects is None:
            starts = period.split(clock.dropna())[0].unique()
            if empty := as_names(starts.difference(data.labels.index)):
                self._notes.append(f"Left out the periods with no value: {quoted(empty)}.")
        return data, data.with_ids(as_names(data.ids)).labels

    def _as_long(self, spool: Spool, cells: pd.DataFrame) -> tuple[Observations, Labels]:
        layout, options, values = self._layout, self.options, spool.values()
        ids, variables = self._ids(cells), self._labels(cells, layout.variable)
        names = self._value_names()
        if len(set(names)) < len(names):
            raise TableError(f"The columns of values have the same name, {quoted(names)}.")
        times = pd.Series(self._times(self._stamps(cells), values), cells.index, name=" t")
        columns = [pd.DataFrame(values, cells.index, names), times, ids, variables]
        frame = pd.concat([*columns, self._others(cells)], axis=1)
        frame = frame.loc[:, ~frame.columns.duplicated()]
        repeats = list(map(self._columns.name, layout.repeat))
        if variables is not None and layout.variables:
            merged = [ids.name, variables.name, *repeats]
            frame[merged] = frame[merged].apply(filled_down)
            stacked = frame[variables.name]
            frame = frame[stacked.isin(self._chosen(stacked.dropna().unique()))]
        roles = repeats or options.repeat, getattr(variables, "name", None), options.match_case
        rows = read_rows(frame, ids.name, " t", names, *roles)
        labels = replace(rows.labels, time_name=self._columns.name(layout.t[0]) or None)
        data = Observations.from_rows(rows._replace(labels=labels), options.domain)
        order = replace(data.labels, variables=tuple(layout.variables)).order_of(data.labels)
        data = data if order is None else data.with_variables(order)
        return data, data.labels
