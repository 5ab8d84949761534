"""Which columns hold the ids, the times and the values."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ..core.errors import option
from ..data.labels import ID_NAMES, TIME_NAMES, key
from .options import Options, TableError
from .spelling import MISSING, as_text, is_number, time_kind, to_number, undo_r_name
from .table import VALUE_NAMES, Table

TIME_PREFIXES = ("x", "v", "h", "d", "w", "m", "nm", "min", "visit", "att")


class Layout(NamedTuple):
    """Positions of columns. `kind` is one of `LAYOUTS`."""

    kind: str
    id: int | None
    t: int | None
    values: list[int]
    timed: bool = True  # whether a wide table's labels are times
    variable: int | None = None  # in a wide table with a row for each variable of a curve


def find_layout(table: Table, options: Options) -> Layout:
    names = table.names
    id = _find(names, options.id, ID_NAMES, "id")
    t = _find(names, options.t, TIME_NAMES, "t")
    labelled = _time_labels(names, id)
    variable = _find(names, None, ("variable",), "layout")
    if labelled and None not in (id, variable) and id != variable and not options.t:
        return _wide(table, id, labelled)._replace(variable=variable)
    kind = options.layout or _kind(table, options, id, t, labelled)
    if kind == "wide":
        layout = _wide(table, id, labelled)
        if options.layout is None:
            _check_one_variable(table, layout)
        return layout
    if kind == "columns":
        t = _first_filled(table) if t is None else t
        values = _chosen(names, options) or [c for c, name in enumerate(names) if name and c != t]
        return Layout(kind, None, t, values)
    if id is None or t is None:
        raise TableError(
            "A long table needs a column of ids and one of times. Name them with ",
            option("id"),
            " and ",
            option("t"),
            f", from {_listed(names)}.",
        )
    values = _chosen(names, options) or [_value_column(table, id, t)]
    _check_other_columns(table, Layout(kind, id, t, values), options)
    return Layout(kind, id, t, values)


def has_variables(table: Table, options: Options, variables: Sequence[str]) -> bool:
    """Whether a long table has these columns, or a wide one a column that names variables."""
    names, keys = table.names, set(map(key, table.names))
    id, t = _find(names, options.id, ID_NAMES, "id"), _find(names, options.t, TIME_NAMES, "t")
    if id is not None and t is not None and keys.issuperset(map(key, variables)):
        return True
    return id is not None and "variable" in keys and bool(_time_labels(names, id))


def _check_other_columns(table: Table, layout: Layout, options: Options) -> None:
    """Refuse a long table in which a column that would be ignored changes the meaning."""
    names, rows, id, t = table.names, table.first, layout.id, layout.t
    assert t is not None
    for column, name in enumerate(names):
        if not name or column in (id, t, *layout.values):
            continue
        is_time = key(name) in TIME_NAMES and rows.groupby(id)[column].nunique().max() > 1
        if is_time and options.t is None and key(names[t]) != "t":
            raise TableError(
                f"Both {names[t]!r} and {name!r} could be the times. Choose with ",
                option("t"),
                ", or combine them in one column.",
            )
        if options.layout is None and _tells_apart(table, [id, t], column):
            raise TableError(
                f"Rows with the same id and time differ in {name!r}. Give each variable its own "
                "column, or each curve its own id. If they are replicates, set ",
                option("layout"),
                " to long.",
            )


def _tells_apart(table: Table, keys: list[int | None], column: int) -> bool:
    """Whether the column is a factor that differs between the many rows with the same keys."""
    rows = table.first
    repeats = rows.duplicated(keys).mean()
    is_factor = repeats > 0.2 and rows[column].nunique() <= min(len(rows) / 2, 50)
    return is_factor and rows.duplicated([*keys, column]).mean() < repeats / 2


def _check_one_variable(table: Table, layout: Layout) -> None:
    """Refuse a wide table whose rows or columns would mix several variables."""
    names = table.names
    remedy = "For several variables, give each its own row, named in a column 'variable'."
    others = sorted(set(range(len(names))) - {layout.id, *layout.values})
    for column in others if layout.id is not None else ():
        if not has_numbers(table, column) and _tells_apart(table, [layout.id], column):
            raise TableError(
                f"Rows with the same id differ in {names[column]!r}. {remedy} If each row is a "
                "curve of its own, set ",
                option("layout"),
                " to wide.",
            )
    kinds = Counter(time_kind(names[column]) or "" for column in layout.values)
    series = [
        kind.replace("#", "...")
        for kind, count in kinds.items()
        if count > 1 and "#" in kind and time_kind(key(kind)) != "month"
    ]
    if not layout.timed and len(series) > 1:
        raise TableError(
            f"Its header has several series of times, {_listed(series)}. Spell all times alike. "
            f"{remedy} If the columns are equally spaced times, set ",
            option("layout"),
            " to wide.",
        )


def has_numbers(table: Table, column: int) -> bool:
    """Whether most of the column's leading cells, the missing ones aside, are numbers."""
    texts = map(as_text, table.first[column].iloc[:200])
    return sum(1 if is_number(text) else -1 for text in texts if text.lower() not in MISSING) > 0


def _listed(names: Sequence[str]) -> str:
    shown = [repr(name[:30]) for name in names if name]
    return ", ".join(shown[:12]) + (", ..." if len(shown) > 12 else "")


def _find(names: list[str], wanted: str | None, usual: Sequence[str], argument: str) -> int | None:
    if wanted is not None:
        exact = [column for column, name in enumerate(names) if name == as_text(wanted)]
        found = exact or [c for c, name in enumerate(names) if key(name) == key(as_text(wanted))]
        if len(found) != 1:
            raise TableError(
                f"It has {len(found) or 'no'} columns named {wanted!r}. Set ",
                option(argument),
                f" to one of {_listed(names)}.",
            )
        return found[0]
    keys = [key(name) for name in names]
    name = next((name for name in usual if name in keys), None)
    if name and keys.count(name) > 1:
        raise TableError(
            f"Several columns are named {name!r}. Rename them, or set ", option(argument), "."
        )
    return keys.index(name) if name else None


def _chosen(names: list[str], options: Options) -> list[int]:
    wanted = [options.value] if isinstance(options.value, str) else options.value or []
    return [column for name in wanted if (column := _find(names, name, (), "value")) is not None]


def _first_filled(table: Table) -> int:
    names = table.names
    return next(c for c, name in enumerate(names) if name or any(map(as_text, table.first[c])))


def _time_labels(names: list[str], id: int | None) -> list[int]:
    """The columns whose names are times of one kind, if those are most of the columns."""
    kinds = {c: time_kind(undo_r_name(name)) for c, name in enumerate(names) if name and c != id}
    for kind, count in Counter(filter(None, kinds.values())).most_common(1):
        if count > 1 and (2 * count > len(kinds) or "#" not in kind):
            return [column for column in kinds if kinds[column] == kind]
    return []


def _kind(
    table: Table, options: Options, id: int | None, t: int | None, labelled: list[int]
) -> str:
    names = table.names
    first = _first_filled(table)
    ids = table.first[first if id is None else id]
    repeats = ids.duplicated().mean() > 0.2
    if options.t or options.value:
        return "long" if id is not None or repeats else "columns"
    if id is not None and t is not None and (not labelled or (repeats and len(labelled) < 4)):
        return "long"
    if labelled:
        if kind := "wide" if id is not None else _numbered_kind(table, first, labelled):
            return kind
    elif repeats and len(names) < 20:
        return "long"
    elif id is not None and len(names) > 3:
        return "wide"
    elif t == first and len(names) > 2:
        return "columns"
    raise TableError(
        f"Its columns, {_listed(names)}, do not show how the curves lie. Set ",
        option("layout"),
        " to wide (one row a curve), columns (one column a curve) or long (one row a measurement).",
    )


def _numbered_kind(table: Table, first: int, labelled: list[int]) -> str | None:
    """With no id column, numbered columns may be times, or curves beside a column of times."""
    name = key(table.names[first])
    kind = time_kind(undo_r_name(table.names[labelled[0]])) or ""
    is_timed = "#" not in kind or key(kind) in (*TIME_NAMES, *TIME_PREFIXES)
    if name in TIME_NAMES:
        if not is_timed:
            return "columns"
        # A row a day or a year, with hours or months across, is a common kind of curve.
        return "wide" if name in ("date", "year") and key(kind) not in ("x", "v") else None
    if first in labelled or not has_numbers(table, first):
        return "wide"
    are_ids = all(as_text(cell).isdigit() for cell in table.first[first].iloc[:200])
    return "wide" if is_timed and are_ids else None


def _is_mistyped(table: Table, column: int) -> bool:
    name = table.names[column].lower()
    is_proper = to_number(name, ".") is None and not any(map(str.isdigit, name))
    return not is_proper and has_numbers(table, column)


def _wide(table: Table, id: int | None, labelled: list[int]) -> Layout:
    names = table.names
    first = _first_filled(table)
    if not labelled:
        id = first if id is None else id
        values = [c for c, name in enumerate(names) if name and c != id and has_numbers(table, c)]
        if not values:
            raise TableError(
                "No column holds numbers. Check ",
                option("separator"),
                " and ",
                option("header_row"),
                ".",
            )
        return Layout("wide", id, None, values, timed=False)
    if id is None:
        others = [c for c in range(first, len(names)) if not labelled[0] <= c <= labelled[-1]]
        before = [column for column in others if column < labelled[0]]
        # R's write.csv numbers the rows in an unnamed column, before the real ids.
        named = [c for c in before if names[c] and not has_numbers(table, c)]
        numbered = before and not names[first] and has_numbers(table, first)
        id = next(iter((named if numbered else []) or before or others), None)
        if id is not None and not before and has_numbers(table, id):
            id = None
    # A column amid the times, or numbers beside them under no proper name, is a mistyped time.
    # Reading it as one names the mistake.
    start, end = labelled[0], labelled[-1] + 1
    if start - 1 > (first if id is None else id) and _is_mistyped(table, start - 1):
        start -= 1
    if end < len(names) and _is_mistyped(table, end):
        end += 1
    span = range(start, end)
    values = [c for c in span if c != id and (names[c] or has_numbers(table, c))]
    if id is not None and not any(map(as_text, table.first[id])):
        id = None
    return Layout("wide", id, None, values)


def _value_column(table: Table, id: int, t: int) -> int:
    names = table.names
    usual = _find(names, None, VALUE_NAMES, "value")
    if usual is not None:
        return usual
    others = [c for c, name in enumerate(names) if name and c not in (id, t)]
    numeric = [column for column in others if has_numbers(table, column)]
    if len(others) == 1:
        return others[0]
    if len(numeric) != 1:
        raise TableError(
            f"It has {len(numeric) or 'no'} columns of numbers besides {names[id]!r} and "
            f"{names[t]!r}. Name the values with ",
            option("value"),
            f", from {_listed(names)}. If it has one row a curve, set ",
            option("layout"),
            " to wide.",
        )
    return numeric[0]
