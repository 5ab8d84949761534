"""Which columns hold the ids, the times and the values.

The rule: a column's role comes from an option, else from its name, else from how its cells run. A
table is read in the one way that those allow. Where they allow several ways, or a column is unlike
the values beside it, the error offers each reading with the options that choose it.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from string import ascii_lowercase
from typing import Any

import numpy as np

from ..core.arrays import listed
from ..core.errors import InputError, Readings, Term, advice, ask, option
from ..data.long import mixed_rows
from ..data.names import AXIS_NAMES, ID_NAMES, TIME_NAMES, VARIABLE_NAMES, key
from ..data.spelling import rough_number, to_number
from ..data.time_labels import is_count, says_time, time_columns, time_kind
from .columns import Columns, quoted
from .options import Options, TableError

VALUE_NAMES = ("y", "value", "values", "obsvalue")
SUMMARY_NAMES = ("total", "totals", "grandtotal", "sum", "average", "mean")
_TIME_LETTERS = ("x", "v", "h", "d", "w", "m", "att")
_A_YEAR = (12, 52, 53, 365, 366)
_FEW = 0.2  # a larger share of repeated labels is no accident


@dataclass
class TableLayout:
    """Positions of columns. `kind` is one of `LAYOUTS`, or "series"."""

    kind: str = ""
    id: int | None = None
    t: list[int] = field(default_factory=list)  # several are joined, as a date and a time of day
    values: list[int] = field(default_factory=list)
    repeat: list[int] = field(default_factory=list)
    variable: int | None = None
    group: int | None = None
    variables: list[str] = field(default_factory=list)  # chosen from the column `variable`
    timed: bool = False  # a wide table's labels are times
    others: list[int] = field(default_factory=list)  # with no role


def span(columns: Sequence[int]) -> str:
    return f"#{columns[0] + 1}-{columns[-1] + 1}"


def find_layout(columns: Columns, options: Options, usual: Sequence[str] | None) -> TableLayout:
    """A table that has the `usual` variables gives those, unless the options name others."""
    finder = _Finder(columns, options)
    finder.choose_values(usual or ())
    layout = finder.layout
    layout.kind = "series" if options.period else options.layout or finder.kind()
    getattr(finder, f"as_{layout.kind}")()
    if layout.kind in ("columns", "series") and (layout.repeat or layout.variable is not None):
        raise TableError(advice("`repeat` and `variable` need one row a curve, or a long table."))
    layout.others = sorted(set(finder.free) - set(layout.values))
    return layout


class _Finder:
    def __init__(self, columns: Columns, options: Options) -> None:
        self.columns, self.options, self.names = columns, options, columns.names
        self.layout = layout = TableLayout(t=columns.find(options.t, "t"))
        if not isinstance(options.repeat, bool):
            layout.repeat = columns.find(options.repeat, "repeat")
        for role in ("id", "variable", "group"):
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
        roles = {layout.id, layout.variable, layout.group, *layout.repeat, *layout.t}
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
        readings = {meanings[x]: {"layout": x} for x in kinds or meanings if x != "series"}
        cause = f"Its columns, {quoted(self.names)}, do not settle how the curves lie."
        raise ask(cause, self._cutting() | readings)

    def _cutting(self) -> Readings:
        is_dated = any(self.columns.kind(column) == "date" for column in self._used[:3])
        return {"to cut a series into days, or '1W' or '1Y'": {"period": "1D"}} if is_dated else {}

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
            is_one = len(self._used) == 2 and layout.id is None and columns.is_sorted(first)
            return ["long"] if is_long else [] if is_stamped else ["columns" if is_one else "wide"]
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
        # Timestamps beside one measured column are more often a series to cut than one curve.
        are_several = sum(map(columns.is_measurement, self.free[:30])) > 1
        is_series = self._cutting() and not are_several and not layout.values
        return ["columns", *["series"] * bool(is_series)] if is_axis or is_plate else []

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
            if key(kind) in ("x", "v") or _belie_their_words(labels, is_timed):
                return both
            return ["wide" if is_timed else "columns"]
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
        keys = [c for c in (t, self.layout.variable, *self.layout.repeat) if c is not None]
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
        layout, t = self.layout, self.named_t
        if layout.id is None and t is not None:
            found = self._id_columns(t)
            if len(found) == 1 and (layout.t or key(self.names[found[0]]) not in TIME_NAMES):
                layout.id = found[0]
        if layout.id is None or t is None:
            raise TableError(
                "A long table needs a column of ids and one of times.",
                advice("Name them with `id` and `t`,"),
                f" from {quoted(self.names)}, or by their positions from 1.",
            )
        self._take_times(t)
        layout.values = layout.values or [self._value_column()]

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
                one, two = map(columns.setting, (t, other))
                readings: Readings = {f"for {name!r}": {"t": name} for name in (one, two)}
                readings["if they are a date and a time of day"] = {"t": [one, two]}
                raise ask(f"Both {one!r} and {two!r} could be the times.", readings)

    def _value_column(self) -> int:
        columns, id = self.columns, self.layout.id
        if (usual := columns.usual(VALUE_NAMES, self.free, "value")) is not None:
            return usual
        named = [column for column in self.free if self.names[column]]
        numeric = [column for column in named if columns.has_numbers(column)]
        varying = [c for c in numeric if columns.is_measurement(c, id)]
        if len(found := named if len(named) == 1 else varying or numeric) == 1:
            return found[0]
        readings: Readings = {
            f"if {columns.title(c)} holds the values": {"value": columns.setting(c)}
            for c in found[:6]
        }
        if len(found) > 1:
            readings["if each is a variable"] = {"value": list(map(columns.setting, found))}
        if not columns.repeats(*self.layout.t) or self.options.period:
            readings["if each column is a curve"] = {"layout": "columns"}
        if id is not None and not columns.repeats(id):
            readings["if each row is a curve"] = {"layout": "wide"}
        raise ask(f"Besides ids and times, {len(found) or 'no'} columns hold numbers.", readings)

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
            raise self._ask_about(odd, "columns", self._cutting())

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
            is_named = layout.id is not None and self.names[layout.id]
            is_bare = not layout.timed or (not is_named and is_count(labels))
            if is_bare and not columns.has_header:
                self._ask_about_months()
            if is_bare and (odd := columns.label_among(layout.values)) is not None:
                raise self._ask_about(odd, "wide", self._other_roles(odd))
        if self.options.layout is None:
            self._refuse_several_variables()

    def _ask_about_months(self) -> None:
        """Climate indices have a year's twelve months in a row, and then seasonal means."""
        months = self._used[1:]
        if self.columns.are_years(first := self._used[0]) and 12 < len(months) < 24:
            spans = {"if means or totals follow twelve months": months[:12], "if not": months}
            readings = {when: {"id": first + 1, "value": span(x)} for when, x in spans.items()}
            raise ask(f"Each year has {len(months)} values.", readings)

    def _wide_id(self, labelled: list[int]) -> int | None:
        columns, first = self.columns, self.free[0]
        if not labelled:
            return first
        if not columns.has_header and len(labelled) - 1 in _A_YEAR and columns.are_years(first):
            return first
        others = [c for c in self.free if not labelled[0] <= c <= labelled[-1]]
        texts = [c for c in others if not columns.has_numbers(c) and not columns.is_empty(c)]
        before = [c for c in others if c < labelled[0] and not columns.is_empty(c)]
        if not before:
            return next(iter(texts), None)
        # R's write.csv numbers the rows in an unnamed column, before the real ids.
        is_counter = not self.names[before[0]] and columns.has_numbers(before[0])
        is_class = not self.layout.repeat and self.layout.variable is None
        is_class = is_class and columns.repeats(before[0]) > 0
        distinct = [c for c in before if c in texts and not columns.repeats(c)]
        named = [c for c in before if c in texts and self.names[c]]
        return [*distinct * bool(is_class or is_counter), *named * is_counter, before[0]][0]

    def _wide_values(self, labelled: list[int]) -> list[int]:
        columns, free = self.columns, self.free
        if not labelled:
            if values := [c for c in free if self.names[c] and columns.has_numbers(c)]:
                return values
            raise TableError("It holds no numbers.", advice("Check `separator` and `header_row`."))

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

    def _other_roles(self, odd: int) -> Readings:
        setting, values = self.columns.setting, self.layout.values
        rest: dict[str, Any] = {"layout": "wide", "value": span([c for c in values if c != odd])}
        readings: Readings = {"if it is a class or another covariate": rest}
        if self.layout.id is None:
            rest["id"] = 0
            readings["if it names the curves, or their subjects"] = {"id": setting(odd)}
        if odd == values[0] and not self.columns.repeats(odd):
            readings["if it holds the times of the other columns"] = {"layout": "columns"}
        elif odd == values[0] and len(values) < 10:
            roles = dict(zip(("id", "t", "value"), map(setting, values), strict=False))
            readings["if each row is an id, a time and a value"] = roles
        return readings

    def _ask_about(self, odd: int, kind: str, readings: Readings) -> InputError:
        columns, values = self.columns, self.layout.values
        return ask(
            f"Column {columns.title(odd)} ({columns.examples(odd)}) is unlike the other columns.",
            {
                "to leave it out": {"ignore": [*map(columns.setting, [*self._ignored, odd])]},
                **readings,
                "if it belongs with them": {"layout": kind, "value": span(values)},
            },
        )

    def _refuse_several_variables(self) -> None:
        """Refuse a wide table whose rows or columns would mix them."""
        columns, layout = self.columns, self.layout
        others = sorted(set(self.free) - set(layout.values))
        keys = [c for c in (layout.id, layout.variable, *layout.repeat) if c is not None]
        repeats = columns.repeats(*keys) if layout.id is not None else 0
        for column in others if repeats > _FEW else ():
            is_factor = not columns.has_numbers(column) and columns.repeats(column) >= 0.5
            if is_factor and columns.repeats(*keys, column) < repeats / 2:
                name, *before = map(columns.setting, [column, *layout.repeat])
                readings = mixed_rows(name, before) | {"if it is a covariate": {"layout": "wide"}}
                raise ask(f"Rows with the same id differ in {name!r}.", readings)
        kinds = {c: time_kind(self.names[c]) or "" for c in self.free}
        counts = Counter(kind for c, kind in kinds.items() if "#" in kind)
        numbered = [c for c in kinds if counts[kinds[c]] > 1]
        firsts = {
            kinds[c]: self.names[c]
            for c in reversed(numbered)
            if len(counts) > 1 and columns.has_numbers(c)
        }
        if len(firsts) > 1 and 2 * len(numbered) > len(self.free) and not self.options.value:
            starts = quoted(list(firsts.values())[::-1])
            raise TableError(
                f"Its header has several series of times, from {starts}. For several variables, "
                "give each its own row, named in a column 'variable'.",
                advice("If the columns are one curve, set `layout`'wide', and give their `times`."),
            )


def _belie_their_words(labels: list[str], is_timed: bool) -> bool:
    """Whether plain numbers could be stations' codes, or R1, R2, R5 and R30 could be terms."""
    numbers = np.array([rough_number(key(label).strip(ascii_lowercase)) for label in labels])
    if not is_timed:
        return bool(len(labels) > 3 and numbers.min() <= 12 and numbers.max() > 2 * len(labels))
    is_odd = np.ptp(np.diff(numbers)) > 0 or np.ptp(numbers) < len(labels) < 50
    return bool(all(map(str.isdecimal, labels)) and numbers.min() > 100 and is_odd)
