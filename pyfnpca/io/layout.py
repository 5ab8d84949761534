"""Which columns hold the ids, the times and the values.

The rule: a column's role comes from an option, else from its name, else from how its cells run. A
table is read in the one way that those allow. Where they allow several ways, or a column is unlike
the values beside it, the error offers each reading with the options that choose it.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..core.errors import Term, option
from ..data.labels import (
    AXIS_NAMES,
    ID_NAMES,
    REPEAT_NAMES,
    REPLICATE_NAMES,
    TIME_NAMES,
    VARIABLE_NAMES,
    key,
)
from ..data.spelling import rough_number, to_number
from ..data.time_labels import is_count, says_time, time_columns, time_kind
from .columns import Columns, quoted
from .options import Options, TableError, listed

VALUE_NAMES = ("y", "value", "values", "obsvalue")
SUMMARY_NAMES = ("total", "totals", "grandtotal", "sum", "average", "mean")
_TIME_LETTERS = ("x", "v", "h", "d", "w", "m", "att")
_A_YEAR = (12, 52, 53, 365, 366)
_FEW = 0.2  # a larger share of repeated labels is no accident

Reading = tuple[dict[str, Any], str]  # the options that choose it, and when it is right


@dataclass
class Layout:
    """Positions of columns. `kind` is one of `LAYOUTS`, or "series"."""

    kind: str = ""
    id: int | None = None
    t: list[int] = field(default_factory=list)  # several are joined, as a date and a time of day
    values: list[int] = field(default_factory=list)
    repeat: int | None = None
    variable: int | None = None
    group: int | None = None
    variables: list[str] = field(default_factory=list)  # chosen from the column `variable`
    timed: bool = False  # a wide table's labels are times
    others: list[int] = field(default_factory=list)  # with no role


def ask(cause: str, readings: Sequence[Reading]) -> TableError:
    parts: list[Any] = [cause]
    for settings, meaning in readings:
        terms = [part for setting in settings.items() for part in (" and ", Term(*setting))]
        parts += [" Set ", *terms[1:], f" {meaning}."]
    return TableError(*parts)


def find_layout(columns: Columns, options: Options, usual_variables: Sequence[str] = ()) -> Layout:
    """A table that has the `usual_variables` gives those, unless the options name others."""
    finder = _Finder(columns, options)
    finder.choose_values(usual_variables)
    layout = finder.layout
    layout.kind = "series" if options.period else options.layout or finder.kind()
    getattr(finder, f"as_{layout.kind}")()
    layout.others = sorted(set(finder.free) - set(layout.values))
    return layout


class _Finder:
    def __init__(self, columns: Columns, options: Options) -> None:
        self.columns, self.options, self.names = columns, options, columns.names
        self.layout = layout = Layout(t=columns.find(options.t, "t"))
        for role in ("id", "repeat", "variable", "group"):
            if (wanted := getattr(options, role)) not in (None, 0, "0"):
                column, *more = columns.find(wanted, role)
                if more:
                    raise TableError(Term(role), " must be one column.")
                setattr(layout, role, column)
        self._ignored = set(columns.find(options.ignore, "ignore"))
        self._used = [c for c, name in enumerate(self.names) if name or not columns.is_empty(c)]
        if options.id is None:
            layout.id = columns.usual(ID_NAMES, self.free, "id")
        if options.variable is None:
            layout.variable = columns.usual(VARIABLE_NAMES, self.free, "variable")
        self.named_t = layout.t[0] if layout.t else columns.usual(TIME_NAMES, self.free, "t")
        free = self.free
        if len(free) < 1:
            raise TableError("No column is left for the values. Check ", option("ignore"), ".")
        if columns.has_header:
            self.labelled = [free[c] for c in time_columns([self.names[c] for c in free])]
        else:
            self.labelled = [c for c in free if columns.has_numbers(c) or columns.is_empty(c)]

    @property
    def free(self) -> list[int]:
        """The columns that have no role so far, or only that of values."""
        layout = self.layout
        roles = {layout.id, layout.repeat, layout.variable, layout.group, *layout.t}
        return [c for c in self._used if c not in roles and c not in self._ignored]

    def choose_values(self, usual_variables: Sequence[str]) -> None:
        layout, wanted = self.layout, listed(self.options.value)
        keys = {key(self.names[column]) for column in self.free}
        if layout.variable is not None:
            is_column = [not isinstance(x, str) or key(x) in keys or x.isdecimal() for x in wanted]
            named = [x for x, found in zip(wanted, is_column, strict=True) if not found]
            layout.variables = named or list(usual_variables)
            wanted = [x for x in wanted if x not in named]
        elif not wanted and self.named_t is not None and keys >= set(map(key, usual_variables)):
            wanted = list(usual_variables)
        layout.values = self.columns.find(wanted, "value")
        if len(set(layout.values)) < len(layout.values):
            raise TableError(option("value"), " names a column twice.")

    def kind(self) -> str:
        kinds = self._possible_kinds()
        if len(kinds) == 1:
            return kinds[0]
        first, last = (self.columns.title(self.free[end]) for end in (0, -1))
        meanings = {
            "wide": f"if each row is a curve, which ends in column {last}",
            "columns": f"if each column is a curve, at the times in column {first}",
            "long": "if each row is one measurement",
        }
        readings = [({"layout": repr(kind)}, meanings[kind]) for kind in kinds or meanings]
        if self.columns.kind(self.free[0] if self.named_t is None else self.named_t) == "date":
            readings.insert(0, ({"period": "'1D'"}, "to cut a series into days, or '1W' or '1Y'"))
        raise ask(f"Its columns, {quoted(self.names)}, do not settle how the curves lie.", readings)

    def _possible_kinds(self) -> list[str]:
        columns, layout, labelled, t = self.columns, self.layout, self.labelled, self.named_t
        first = self.free[0]
        repeats = columns.repeats(first if layout.id is None else layout.id) > _FEW
        if layout.t:
            is_long = layout.id is not None or repeats or columns.repeats(*layout.t) > _FEW
            return ["long" if is_long or self._id_columns(layout.t[0]) else "columns"]
        is_narrow = not labelled or (repeats and len(labelled) < 4)
        if t is not None and is_narrow and (layout.id is not None or self._id_columns(t)):
            return ["long"]
        if not columns.has_header:
            is_long = repeats and len(self.free) < 4 and layout.id is not None
            is_stamped = layout.id is None and columns.kind(first) in ("date", "clock")
            return ["long"] if is_long else [] if is_stamped else ["wide"]
        if labelled and (layout.id is not None or self.options.id is not None):
            return ["wide"]
        terms = {key(self.names[column]).rstrip("0123456789") for column in self.free[1:]}
        if layout.id is None and len(terms) > 1 and terms <= set("dwmy"):  # m3, m6, y1, ...
            return ["wide", "columns"]
        if labelled:
            return self._kinds_with_numbered_columns(first)
        if repeats and len(self.names) < 20:
            return ["long"]
        if layout.id is not None:
            return ["wide"] if len(self.names) > 3 else []
        is_axis = key(self.names[first]) in AXIS_NAMES or columns.is_axis(first)
        is_plate = t in (*self.free[:3], self.free[-1]) and self._runs(t)
        return (
            ["columns"] if (is_axis or is_plate) and (len(self.free) > 2 or layout.values) else []
        )

    def _runs(self, t: int | None) -> bool:
        """Whether the column goes through its times once, in order."""
        return t is not None and (self.columns.is_sorted(t) or self.columns.is_axis(t))

    def _kinds_with_numbered_columns(self, first: int) -> list[str]:
        """With no column of ids, times may run across the header, or down the first column."""
        columns, both = self.columns, ["wide", "columns"]
        name, labels = key(self.names[first]), [self.names[column] for column in self.labelled]
        kind = time_kind(labels[0]) or ""
        is_timed = says_time(kind) or key(kind) in _TIME_LETTERS
        is_calendar = name in ("date", "year") or columns.kind(first) == "date"
        if is_calendar and name != "time":
            # A row a day or a year, with hours, months or terms across, is a common kind of curve.
            if not is_timed:
                return both if _are_terms(labels) else ["columns"]
            return both if key(kind) in ("x", "v") or _are_codes(labels) else ["wide"]
        if name in AXIS_NAMES or (first not in self.labelled and columns.is_axis(first)):
            return both if is_timed else ["columns"]
        if first in self.labelled or not columns.has_numbers(first):
            return ["wide"]
        if not is_timed and self._runs(self.named_t):
            return ["columns"]
        return ["wide"] if is_timed and columns.is_whole(first) else both

    def _id_columns(self, t: int) -> list[int]:
        """The columns that could say whose each time is: of those that agree, only the first."""
        columns = self.columns
        if not columns.repeats(t) and self._runs(t):
            return []
        found: list[int] = []
        keys = [c for c in (t, self.layout.variable, self.layout.repeat) if c is not None]
        for column in sorted(set(self.free[:30]) - {t, *self.layout.values}):
            labels = columns.labels(column)
            if labels.hasnans or columns.repeats(column) < 0.5 or labels.nunique() < 2:
                continue
            in_blocks = (labels != labels.shift()).sum() == labels.nunique()
            is_label = in_blocks or key(self.names[column]).endswith("id")
            is_label = is_label or not columns.has_numbers(column)
            if is_label and columns.repeats(column, *keys) < _FEW / 4:
                found += [column] * all(columns.varies_within(column, other) for other in found)
        return found

    def as_long(self) -> None:
        columns, layout, t = self.columns, self.layout, self.named_t
        if layout.id is None and t is not None:
            found = self._id_columns(t)
            if len(found) == 1 and (layout.t or key(self.names[found[0]]) not in TIME_NAMES):
                layout.id = found[0]
        if layout.id is None or t is None:
            raise TableError(
                "A long table needs a column of ids and one of times. Name them with ",
                option("id"),
                " and ",
                option("t"),
                f", from {quoted(self.names)}, or by their positions from 1.",
            )
        self._take_times(t)
        layout.values = layout.values or [self._value_column()]
        if len(layout.values) == 1 and columns.repeats(layout.id) == 0 and self.labelled:
            raise ask("No id has two rows.", [({"layout": "'wide'"}, "if each row is a curve")])

    def as_series(self) -> None:
        dates = (column for column in self.free if self.columns.kind(column) == "date")
        t = self.layout.t[0] if self.layout.t else next(dates, self.named_t)
        if t is None:
            raise TableError("No column holds dates to cut. Name it with ", option("t"), ".")
        self._take_times(t)
        if self.options.layout == "columns":
            self.layout.values = self.layout.values or self.free
        self.layout.values = self.layout.values or [self._value_column()]

    def _take_times(self, t: int) -> None:
        columns, layout = self.columns, self.layout
        if layout.t:
            return
        layout.t = [t]
        for other in self.free if key(self.names[t]) != "t" else ():
            is_rival = key(self.names[other]) in TIME_NAMES and other not in layout.values
            if layout.id is None:
                is_rival = is_rival and columns.repeats(t) > _FEW
            if is_rival and (layout.id is None or columns.varies_within(other, layout.id)):
                raise TableError(
                    f"Both {self.names[t]!r} and {self.names[other]!r} could be the times. Choose "
                    "with ",
                    option("t"),
                    ", or give it both if they are a date and a time of day.",
                )

    def _value_column(self) -> int:
        columns, id = self.columns, self.layout.id
        if (usual := columns.usual(VALUE_NAMES, self.free, "value")) is not None:
            return usual
        named = [column for column in self.free if self.names[column]]
        numeric = [column for column in named if columns.has_numbers(column)]
        varying = [c for c in numeric if is_measurement(columns, c, id)]
        if len(found := named if len(named) == 1 else varying or numeric) == 1:
            return found[0]
        raise TableError(
            f"It has {len(found) or 'no'} columns of numbers besides the ids and times. Name the "
            "values with ",
            option("value"),
            f", from {quoted([self.names[c] for c in found] or self.names)}. If it has one row a "
            "curve, set ",
            Term("layout", "'wide'"),
            "; if one column a curve, ",
            Term("layout", "'columns'"),
            ".",
        )

    def as_columns(self) -> None:
        columns, layout, first = self.columns, self.layout, self.free[0]
        t = first if self.named_t is None else self.named_t
        layout.t, layout.id = layout.t or [t], None
        if layout.values:
            layout.values = [column for column in layout.values if column not in layout.t]
            return
        named = [column for column in self.free if self.names[column]]
        layout.values = [c for c in named if not columns.has_words(c)] or named
        strangers = (
            column
            for column in layout.values
            if column < layout.t[0] < layout.values[-1]
            or key(self.names[column]) in (*TIME_NAMES, *SUMMARY_NAMES)
        )
        if (odd := next(strangers, columns.stranger_among(layout.values))) is not None:
            raise self._ask_about(odd, "columns", [])

    def as_wide(self) -> None:
        columns, layout = self.columns, self.layout
        labelled = layout.values or self.labelled
        labels = [self.names[column] for column in labelled]
        layout.timed = bool(labels) and columns.has_header
        if layout.values:
            layout.timed &= len(time_columns(labels)) == len(labels)
        if layout.id is None and self.options.id is None:
            layout.id = self._wide_id(labelled)
        if not layout.values:
            layout.values = self._wide_values([c for c in labelled if c != layout.id])
            is_bare = not layout.timed or (not self._has_named_id() and is_count(labels))
            if is_bare and (odd := columns.label_among(layout.values)) is not None:
                raise self._ask_about(odd, "wide", self._other_roles(odd))
        if self.options.layout is None:
            self._refuse_several_variables()

    def _has_named_id(self) -> bool:
        return self.layout.id is not None and bool(self.names[self.layout.id])

    def _wide_id(self, labelled: list[int]) -> int | None:
        columns, first = self.columns, self.free[0]
        if not labelled:
            return first
        if not columns.has_header and first == labelled[0] and len(labelled) - 1 in _A_YEAR:
            years = columns.numbers(first)
            if abs(columns.step(first)) == 1 and 1000 < years.min() < years.max() < 2200:
                return first
        others = [c for c in self.free if not labelled[0] <= c <= labelled[-1]]
        texts = [c for c in others if not columns.has_numbers(c) and not columns.is_empty(c)]
        before = [c for c in others if c < labelled[0] and not columns.is_empty(c)]
        if not before:
            return next(iter(texts), None)
        # R's write.csv numbers the rows in an unnamed column, before the real ids.
        is_counter = not self.names[before[0]] and columns.has_numbers(before[0])
        is_class = self.layout.repeat is self.layout.variable is None and columns.repeats(before[0])
        distinct = [c for c in before if c in texts and not columns.repeats(c)]
        named = [c for c in before if c in texts and self.names[c]]
        return [*distinct * bool(is_class or is_counter), *named * is_counter, before[0]][0]

    def _wide_values(self, labelled: list[int]) -> list[int]:
        columns, free = self.columns, self.free
        if not labelled:
            if values := [c for c in free if self.names[c] and columns.has_numbers(c)]:
                return values
            raise TableError(
                "No column holds numbers. Check ",
                option("separator"),
                " and ",
                option("header_row"),
                ".",
            )

        def is_mistyped(column: int) -> bool:
            name = self.names[column]
            is_proper = to_number(name, ".") is None and not any(map(str.isdigit, name))
            return column in free and not is_proper and columns.has_numbers(column)

        # A column amid the times, or numbers beside them under no proper name, is a mistyped time.
        # Reading it as one names the mistake.
        start, end = labelled[0], labelled[-1]
        start -= start > 1 and is_mistyped(start - 1)
        end += end + 1 < len(self.names) and is_mistyped(end + 1)
        return [c for c in free if start <= c <= end and (self.names[c] or columns.has_numbers(c))]

    def _other_roles(self, odd: int) -> list[Reading]:
        title, values = self.columns.title, self.layout.values
        readings: list[Reading] = []
        if self.layout.id is None:
            readings.append(({"id": title(odd)}, "if it names the curves"))
        if odd == values[0] and not self.columns.repeats(odd):
            readings.append(({"layout": "'columns'"}, "if it holds the times of the other columns"))
        elif odd == values[0] and len(values) < 10:
            roles = dict(zip(("id", "t", "value"), map(title, values), strict=False))
            readings.append((roles, "or the like if each row is one measurement"))
        return readings

    def _ask_about(self, odd: int, kind: str, readings: list[Reading]) -> TableError:
        columns, values = self.columns, self.layout.values
        ignored = [*map(columns.title, sorted(self._ignored)), columns.title(odd)]
        kept = {"layout": repr(kind), "value": f"'#{values[0] + 1}-{values[-1] + 1}'"}
        return ask(
            f"Column {columns.title(odd)} ({columns.examples(odd)}) is unlike the other columns.",
            [
                ({"ignore": tuple(ignored)}, "to leave it out"),
                *readings,
                (kept, "if it belongs with them"),
            ],
        )

    def _refuse_several_variables(self) -> None:
        """Refuse a wide table whose rows or columns would mix them."""
        columns, layout = self.columns, self.layout
        others = sorted(set(self.free) - set(layout.values))
        keys = [c for c in (layout.id, layout.variable, layout.repeat) if c is not None]
        repeats = columns.repeats(*keys) if layout.id is not None else 0
        for column in others if repeats > _FEW else ():
            is_factor = not columns.has_numbers(column) and columns.repeats(column) >= 0.5
            if is_factor and columns.repeats(*keys, column) < repeats / 2:
                title = columns.title(column)
                raise ask(
                    f"Rows with the same id differ in {title}.",
                    [
                        ({"variable": title}, "if it names several variables"),
                        ({"repeat": title}, "if it tells apart a subject's curves"),
                        ({"layout": "'wide'"}, "if each row is a curve of its own"),
                    ],
                )
        kinds = {c: time_kind(self.names[c]) or "" for c in self.free}
        counts = Counter(kinds.values())
        series = {k for k in counts if counts[k] > 1 and "#" in k and time_kind(key(k)) != "month"}
        numbered = [
            c for c in kinds if len(series) > 1 and kinds[c] in series and columns.has_numbers(c)
        ]
        firsts = {kinds[column]: self.names[column] for column in reversed(numbered)}
        if len(firsts) > 1 and 2 * len(numbered) > len(self.free) and not self.options.value:
            starts = quoted(list(firsts.values())[::-1])
            raise TableError(
                f"Its header has several series of times, from {starts}"
                ". For several variables, give each its own row, named in a column 'variable'. If "
                "the columns are one curve, set ",
                Term("layout", "'wide'"),
                ", and give their times with ",
                option("times"),
                ".",
            )


def is_measurement(columns: Columns, column: int, id: int | None) -> bool:
    """Whether a long table's column holds numbers that change along a curve, and is no counter."""
    counters = (*TIME_NAMES, *REPEAT_NAMES, *REPLICATE_NAMES, "", "rownames", "row", "index")
    if key(columns.names[column]) in counters or not columns.has_numbers(column):
        return False
    return id is None or columns.varies_within(column, id)


def _numbers_in(labels: list[str]) -> Any:
    return np.array([rough_number(key(x).strip("abcdefghijklmnopqrstuvwxyz")) for x in labels])


def _are_terms(labels: list[str]) -> bool:
    """Whether the numbers in the labels spread out, as 1, 2, 5, 10 and 30 do."""
    numbers = _numbers_in(labels)
    return bool(len(labels) > 3 and numbers.min() <= 12 and numbers.max() > 2 * len(labels))


def _are_codes(labels: list[str]) -> bool:
    """Whether plain numbers could be those of stations: large, whole and in no even steps."""
    if not all(label.isdecimal() for label in labels):
        return False
    numbers = np.array(list(map(float, labels)))
    return bool(
        numbers.min() > 100 and np.ptp(np.diff(numbers)) + (np.ptp(numbers) < len(labels) < 50)
    )
