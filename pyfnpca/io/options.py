"""What a user can say about a file, where it does not speak for itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..core.arrays import listed, whole_number
from ..core.errors import InputError, Message, Term

LAYOUTS = ("wide", "long", "columns")

Column = str | int  # a name, or a position from 1


class TableError(InputError):
    """A file that cannot be read as curves."""


class TableWarning(Message, UserWarning):
    """Numbers in a file that did not become values of curves."""


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of `read_curves`, and a column of groups. None means that the file decides."""

    layout: str | None = None
    id: Column | None = None
    t: Column | Sequence[Column] | None = None
    value: Column | Sequence[Column] | None = None
    variable: Column | None = None
    repeat: Column | Sequence[Column] | bool | None = None
    group: Column | None = None
    ignore: Column | Sequence[Column] | None = None
    period: str | None = None
    start: Any = None
    times: Any = None
    domain: Any = None
    na_values: Any = None
    header_row: int | None = None
    rows: Sequence[int] | None = None
    sheet: str | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    day_first: bool | None = None
    match_case: bool | None = None

    def __post_init__(self) -> None:
        choices: dict[str, tuple[Any, ...]] = {"layout": LAYOUTS, "decimal": (".", ",")}
        choices |= dict.fromkeys(("day_first", "match_case"), (True, False))
        for name, allowed in choices.items():
            if (given := getattr(self, name)) not in (None, *allowed):
                raise InputError(Term(name), f" must be one of {allowed}, not {given!r}.")
        if self.separator is not None and len(self.separator) != 1:
            raise InputError(Term("separator"), f" must be one character, not {self.separator!r}.")
        if self.header_row is not None:
            whole_number(self.header_row, "header_row", 0)
        if self.start is not None and not self.period:
            raise InputError(Term("start"), " says where to cut, so it needs ", Term("period"), ".")
        ends = [whole_number(end, "rows") for end in listed(self.rows)]
        if self.rows is not None and (len(ends) != 2 or ends[0] > ends[1]):
            raise InputError(Term("rows"), f" must be the first and the last, not {self.rows!r}.")
