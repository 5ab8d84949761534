"""From a table and its layout to curves, with an account of what was read."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..core.arrays import Array, Indices, whole_number
from ..core.errors import Term, option
from ..core.limits import MAX_POINTS_A_CURVE
from ..core.times import as_domain, describe_time
from ..data.identity import codes_of, curves_of, filled_down
from ..data.labels import ID_NAMES, as_names, key
from ..data.long import read_rows
from ..data.observations import Observations
from ..data.series import Period, local_clock
from ..data.spelling import as_text, decimal_mark, is_number, missing_codes, to_numbers
from ..data.time_labels import carried_over, column_times, header_times, serial_dates
from .columns import Columns, as_labels, quoted
from .layout import SUMMARY_NAMES, find_layout, is_measurement
from .options import Options, TableError, TableWarning, listed
from .table import open_table
from .workbook import UNSAVED

# With fewer, a repeated id is more often a class than a subject, and five folds need more.
_MIN_SUBJECTS = 10


class Reader:
    """A wide table's curves in pieces of bounded size. Other layouts come as one piece.

    A wide table whose header holds no times is at `usual_times`, if given. A table that has the
    `usual_variables` gives those, unless the options name others.

    Attributes:
        notes: After a pass, sentences on how the file was read and on what was left out.
        groups: After a pass, each curve's label in the column `options.group`.
    """

    def __init__(
        self,
        path: Path,
        options: Options,
        usual_times: Array | None = None,
        usual_variables: Sequence[str] | None = None,
        *,
        name: str,
    ) -> None:
        self.path, self.options, self.name = path, options, name
        self._usual_times, self._usual_variables = usual_times, usual_variables or ()

    def __iter__(self) -> Iterator[Observations]:
        self.notes: list[str] = []
        self.groups: list[str] = []
        self._codes: set[float] = set()
        self._n_curves = self._n_missing = 0
        self._subjects: set[str] = set()
        try:
            self._table = open_table(self.path, self.options, self.notes)
            self._columns = Columns(self._table)
            self._layout = find_layout(self._columns, self.options, self._usual_variables)
            self._decimal = self.options.decimal or self._decimal_mark()
            self._note_layout()
            whole = {"long": self._long, "columns": self._by_time, "series": self._series}
            kind = self._layout.kind
            for piece in self._wide() if kind == "wide" else iter([whole[kind]()]):
                self._count(piece)
                yield piece
        except ValueError as error:
            raise TableError(f"Cannot read {self.name}. ", error) from None

    def _count(self, piece: Observations) -> None:
        self._example = piece[np.arange(0)]
        self._n_curves += len(piece)
        self._subjects.update(() if piece.subjects is None else piece.subjects.tolist())
        if not piece.is_ragged and not piece.is_complete:
            self._n_missing += int(np.isnan(piece.values).sum())

    def summary(self) -> str:
        """After a pass, what it read and what it left out."""
        data = self._example
        start, end = (describe_time(time, data.dated) for time in data.domain)
        subjects = f" of {len(self._subjects):,} subjects" if self._subjects else ""
        times = "their own times" if data.is_ragged else f"{len(data.t):,} times"
        variables = f" Variables: {quoted(data.variables)}." if data.variables else ""
        missing = f" {self._n_missing:,} values are missing." if self._n_missing else ""
        return (
            f"Read {self._n_curves:,} curves{subjects} at {times}, from {start} to {end}."
            f"{variables}{missing} {' '.join(self.notes)}"
        )

    def _warn(self, *parts: Any) -> None:
        warnings.warn(TableWarning(*parts), stacklevel=2)

    def _note_layout(self) -> None:
        columns, layout = self._columns, self._layout
        roles: dict[str, Any] = {"ids": [layout.id], "times": layout.t, "repeats": [layout.repeat]}
        roles |= {"variables": [layout.variable], "groups": [layout.group]}
        found = (
            f"{role} in column {columns.title(c)}"
            for role in roles
            for c in roles[role]
            if c is not None
        )
        shape = {"wide": "One row a curve", "columns": "One column a curve"}
        shape_and_roles = [shape.get(layout.kind, "One row a measurement"), *found]
        self.notes.insert(0, f"{'; '.join(shape_and_roles)}.")
        if left_out := sorted({*layout.others, *columns.find(self.options.ignore, "ignore")}):
            titles = ", ".join(map(columns.title, left_out[:12])) + ", ..." * (len(left_out) > 12)
            self.notes.append(f"Left out column(s) {titles}.")
        if not self.options.value:
            id = None if layout.kind == "wide" else layout.id
            named = (c for c in layout.others if columns.names[c] and columns.has_numbers(c))
            lost = [c for c in named if layout.kind == "wide" or is_measurement(columns, c, id)]
            if lost:
                names = quoted([columns.names[column] for column in lost])
                self._warn(
                    f"Columns of numbers were left out: {names}. Confirm with ",
                    option("ignore"),
                    ".",
                )

    def _decimal_mark(self) -> str:
        table, layout = self._table, self._layout
        columns = [*layout.t, *layout.values]
        sample = table.first.iloc[: 1 + 100_000 // len(columns)][columns].to_numpy(object).flat
        labels = [table.names[column] for column in columns] if layout.kind == "wide" else []
        texts = (cell for cell in chain(labels, sample) if isinstance(cell, str))
        return decimal_mark(texts, table.separator)

    def _values(self, piece: pd.DataFrame) -> Array:
        cells, given = piece[self._layout.values], self.options.na_values

        def refuse(row: int, column: int, text: str) -> Exception:
            place = f"Row {cells.index[row]}, column {self._columns.title(cells.columns[column])}"
            if text == UNSAVED:
                return TableError(
                    f"{place} is {text}. Open it in a spreadsheet program and save it."
                )
            return TableError(
                f"{place}: {text!r} is not a finite number. Correct it, or if it stands for a "
                "missing value, list it in ",
                option("na_values"),
                *(". If its decimal mark is right, set ", option("decimal")) * is_number(text),
                ".",
            )

        values = to_numbers(cells, refuse, self._decimal, set(map(as_text, listed(given))))
        if given is not None and not listed(given):
            return values
        if self._layout.kind in ("wide", "columns"):
            return self._without_codes(values)
        return np.column_stack([self._without_codes(column) for column in values.T])

    def _without_codes(self, values: Array) -> Array:
        """A code that recurs is missing. One that does not may be a slip, for the fit to screen."""
        for code in set(missing_codes(values)) - self._codes:
            text = f"{code:.10g}"
            if np.count_nonzero(values == code) > 1:
                self._codes.add(code)
                self._warn(
                    f"{text} was read as a missing value. Confirm with ",
                    Term("na_values", text),
                    ".",
                )
            else:
                self._warn(
                    f"{text} was read as a value. If it is a code, set ",
                    Term("na_values", text),
                    ".",
                )
        return (
            np.where(np.isin(values, list(self._codes)), np.nan, values) if self._codes else values
        )

    def _whole(self, others: Sequence[int] = ()) -> tuple[Array, pd.DataFrame]:
        """All the values, and the cells of these columns and of those with a role."""
        layout = self._layout
        roles = {layout.id, layout.repeat, layout.variable, layout.group, *layout.t, *others}
        kept = [column for column in roles if column is not None]
        values, cells = zip(
            *((self._values(piece), piece[kept].copy()) for piece in self._table.pieces()),
            strict=True,
        )
        return np.concatenate(values), pd.concat(cells)

    def _labels(self, cells: pd.DataFrame, column: int | None) -> Any:
        if column is None:
            return None
        name, texts = self._table.names[column], as_labels(cells[column])
        if "date" in name.lower() and texts.str.isdecimal().all() and not texts.hasnans:
            texts[:] = as_names(serial_dates(pd.Index(texts.astype(int)), name))
        return texts.rename(name or f"#{column + 1}")

    def _stamps(self, cells: pd.DataFrame) -> pd.Series:
        """The cells of the times. A date and a time of day are joined."""
        first, *others = sorted(self._layout.t, key=lambda c: self._columns.kind(c) != "date")
        stamps = cells[first]
        for other in others:
            dates = self._labels(cells, first).pipe(filled_down).str.removesuffix(" 00:00:00")
            stamps = dates + " " + as_labels(cells[other])
        return stamps.rename(self._table.names[first] or f"#{first + 1}")

    def _times(self, stamps: pd.Series, values: Array) -> pd.Index:
        """Each row's time; missing only in rows with no value."""
        times = column_times(stamps, self._decimal, self.options.day_first)
        untimed = times.isna() & ~np.isnan(values).all(axis=1)
        if untimed.any() or times.isna().all():
            raise TableError(
                f"Row {stamps.index[untimed.argmax()]}, column {stamps.name!r}: the time is empty. "
                "Fill it in, or delete the row."
            )
        return times

    def _keep_groups(self, cells: pd.DataFrame, curve: Indices) -> None:
        if (labels := self._labels(cells, self._layout.group)) is None:
            return
        by_curve = labels.mask(labels.str.upper() == "NA").groupby(curve)
        if (counts := by_curve.nunique().to_numpy()[curve]).min() < 1 or counts.max() > 1:
            row = np.argmax(counts != 1)
            raise TableError(
                f"The curve in row {cells.index[row]} has {counts[row] or 'no'} labels in column "
                f"{labels.name!r}, but ",
                option("group"),
                " needs one for each curve.",
            )
        self.groups += by_curve.first().tolist()

    def _refuse_summary(self, last: pd.Series) -> None:
        if not self.options.rows and key(label := as_text(last.iloc[-1])) in SUMMARY_NAMES:
            raise TableError(
                f"The last row, {last.index[-1]}, is named {label!r} and looks like a summary of "
                "the others. Give the first and the last row to read with ",
                option("rows"),
                ".",
            )

    def _header_times(self) -> Any:
        options, columns = self.options, self._layout.values
        whole_number(len(columns), "The number of points a curve", 1, MAX_POINTS_A_CURVE)
        if options.times is not None:
            if len(options.times) != len(columns):
                raise TableError(
                    Term("times"), f" has {len(options.times)} times for {len(columns)} columns."
                )
            return options.times
        if self._layout.timed:
            labels = [self._table.names[column] for column in columns]
            return header_times(
                labels,
                self._decimal,
                options.day_first,
                lambda i: f"The header, column {columns[i] + 1}",
            )
        if self._usual_times is not None:
            if len(self._usual_times) != len(columns):
                raise TableError(
                    f"Its header holds no times, so it needs the model's {len(self._usual_times)} "
                    f"columns of values, but has {len(columns)}. Give their times with ",
                    option("times"),
                    ".",
                )
            return self._usual_times
        if not self._table.has_header:
            return np.arange(1, len(columns) + 1)
        if options.domain is None:
            self._warn(
                "The header holds no times, so they are spread over [0, 1]. Give them with ",
                option("times"),
                ".",
            )
        domain = (0, 1) if options.domain is None else options.domain
        return np.linspace(*as_domain(domain), len(columns))

    def _wide(self) -> Iterator[Observations]:
        layout, times, count = self._layout, self._header_times(), 0
        if layout.repeat is not None or layout.variable is not None:
            yield self._wide_by_role(times)
            return
        has_subjects = self._has_subjects()
        for piece in self._table.pieces():
            values, rows = self._values(piece), np.arange(len(piece))
            ids = self._labels(piece, layout.id)
            ids = pd.Series((count + 1 + rows).astype(str), piece.index) if ids is None else ids
            if ids.hasnans:
                raise TableError(
                    f"Row {ids.isna().idxmax()}, column {ids.name!r}: the id is empty. Fill it in, "
                    "or choose another column with ",
                    option("id"),
                    ", or 0 to number the rows. If it is that of the row above, "
                    "name the column that tells them apart with ",
                    option("repeat"),
                    ".",
                )
            self._keep_groups(piece, rows)
            count, subjects = count + len(piece), None
            if has_subjects:
                subject, names = codes_of(ids, self.options.match_case)
                subjects = names[subject]
            yield Observations(values, times, ids.tolist(), self.options.domain, subjects=subjects)
        self._refuse_summary(ids)

    def _has_subjects(self) -> bool:
        """Whether a wide table has several rows for many of its ids."""
        columns, id = self._columns, self._layout.id
        if id is None or self.options.repeat is False:
            return False
        is_named = self.options.id is not None or key(columns.names[id]) in ID_NAMES
        if is_named and columns.repeats(id) > 0.1 and columns.labels(id).nunique() >= _MIN_SUBJECTS:
            self.notes.append("Rows with the same id are curves of one subject.")
            return True
        return False

    def _wide_by_role(self, times: Any) -> Observations:
        """A wide table with a row for each repeat or variable. A row that is absent is missing."""
        layout, match_case = self._layout, self.options.match_case
        if layout.id is None:
            raise TableError("Its rows have no ids. Name their column with ", option("id"), ".")
        values, cells = self._whole()
        owners, repeats = (self._labels(cells, column) for column in (layout.id, layout.repeat))
        self._refuse_summary(owners)
        measured, found = np.zeros(len(values), int), pd.Index([""])
        if layout.variable is not None:
            measured, found = codes_of(self._labels(cells, layout.variable), match_case)
        curve, ids, subjects, visits = curves_of(owners, repeats, match_case, measured)
        if (repeated := pd.MultiIndex.from_arrays([curve, measured]).duplicated()).any():
            raise TableError(
                f"Row {cells.index[repeated.argmax()]} repeats the labels of an earlier row. Give "
                "each curve its own id, or name the column that tells them apart with ",
                option("variable" if layout.variable is None else "repeat"),
                ".",
            )
        self._keep_groups(cells, curve)
        full = np.full((len(ids), len(times), len(found)), np.nan)
        full[curve, :, measured] = values
        variables = None if layout.variable is None else self._chosen(list(found))
        full = full[..., found.get_indexer(variables or found)]
        full = full if full.shape[2] > 1 else full[..., 0]
        domain = self.options.domain
        return Observations(
            full, times, list(ids), domain, variables, subjects=subjects, visits=visits
        )

    def _chosen(self, found: list[str]) -> list[str]:
        if absent := [name for name in self._layout.variables if name not in found]:
            raise TableError(
                f"It has no variable {absent[0]!r}. Set ",
                option("value"),
                f" from {quoted(found)}.",
            )
        return self._layout.variables or found

    def _value_names(self) -> list[str]:
        return [self._table.names[c] or f"#{c + 1}" for c in self._layout.values]

    def _refuse_labels(self) -> None:
        for role in ("repeat", "variable", "group"):
            if getattr(self._layout, role) is not None:
                raise TableError(Term(role), " needs one row a curve, or a long table with ids.")

    def _by_time(self) -> Observations:
        self._refuse_labels()
        values, cells = self._whole()
        self._refuse_summary(stamps := self._stamps(cells))
        times = self._times(stamps, values)
        timed = times.notna()
        shared = carried_over(times[timed], as_text(stamps.iloc[timed.argmax()]))
        return Observations(values[timed].T, shared, self._value_names(), self.options.domain)

    def _series(self) -> Observations:
        self._refuse_labels()
        options, names = self.options, self._value_names()
        values, cells = self._whole()
        clock = local_clock(self._stamps(cells), self._decimal, options.day_first)
        frame, subjects = pd.DataFrame(values, clock, names), self._labels(cells, self._layout.id)
        if options.layout == "columns":
            frame = pd.Series(values.ravel(), clock.repeat(len(names)))
            subjects = np.tile(names, len(clock))
        elif subjects is not None:
            subject, owners = codes_of(subjects, options.match_case)
            subjects = owners[subject] if len(owners) > 1 else None
        data = Observations.from_series(
            frame, str(options.period), options.domain, subjects=subjects
        )
        if subjects is None:
            starts = Period.of(options.period).split(clock.dropna())[0].unique()
            if empty := as_names(starts.difference(data.labels.index)):
                self.notes.append(f"Left out the periods with no value: {quoted(empty)}.")
        return data.with_ids(as_names(data.ids))

    def _long(self) -> Observations:
        layout, options, names = self._layout, self.options, self._value_names()
        others = [column for column in layout.others[:30] if self._table.names[column]]
        values, cells = self._whole(others)
        ids, repeats, variables = (
            self._labels(cells, column) for column in (layout.id, layout.repeat, layout.variable)
        )
        self._refuse_summary(ids)
        if len(set(names)) < len(names):
            raise TableError(f"The columns of values have the same name, {quoted(names)}.")
        times = pd.Series(self._times(self._stamps(cells), values), cells.index, name=" t")
        examined = [c for c in (*others, layout.group) if c not in (None, layout.id, layout.repeat)]
        labels = [ids, repeats, variables, *(self._labels(cells, column) for column in examined)]
        frame = pd.concat([pd.DataFrame(values, cells.index, names), times, *labels], axis=1)
        frame = frame.loc[:, ~frame.columns.duplicated()]
        if variables is not None and layout.variables:
            chosen = self._chosen(list((variables := filled_down(variables)).dropna().unique()))
            frame = frame.assign(**{x.name: filled_down(x) for x in labels[:2] if x is not None})
            frame = frame.assign(**{variables.name: variables})[variables.isin(chosen)]
        rows = read_rows(
            frame,
            ids.name,
            " t",
            names,
            options.repeat if repeats is None else repeats.name,
            None if variables is None else variables.name,
            options.match_case,
            may_be_replicates=options.layout == "long",
        )
        assert rows.curve_of_row is not None
        self._keep_groups(cells.loc[frame.index], rows.curve_of_row)
        data = Observations.from_rows(rows, options.domain)
        order = replace(data.labels, variables=tuple(layout.variables)).order_of(data.labels)
        return data if order is None else data.with_variables(order)
