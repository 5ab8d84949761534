"""What a user can say about a file, where it does not speak for itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..core.arrays import whole_number
from ..core.errors import InputError, Term

LAYOUTS = ("wide", "long", "columns")


class TableError(InputError):
    """A file that cannot be read as curves."""


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of `read_curves`. None means that the file decides."""

    layout: str | None = None
    id: str | None = None
    t: str | None = None
    value: str | Sequence[str] | None = None
    domain: Any = None
    header_row: int | None = None
    sheet: str | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    day_first: bool | None = None

    def __post_init__(self) -> None:
        choices = {"layout": LAYOUTS, "decimal": (".", ","), "day_first": (True, False)}
        for name, allowed in choices.items():
            if getattr(self, name) not in (None, *allowed):
                raise InputError(
                    Term(name), f" must be one of {allowed}, not {getattr(self, name)!r}."
                )
        if self.separator is not None and len(self.separator) != 1:
            raise InputError(Term("separator"), f" must be one character, not {self.separator!r}.")
        if self.header_row is not None:
            whole_number(self.header_row, "header_row", 0)
