"""What a model or a result says of itself: text in a console, and tables in a notebook."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from html import escape

import pandas as pd

SIGNIFICANT = 0.05
_MOST_ROWS = 30  # of a table as it is shown


def percent(share: float) -> str:
    """Only the whole is 100%."""
    return "over 99.9%" if 0.9995 <= share < 1 - 1e-9 else f"{share:.1%}"


def number(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:#.3g}".rstrip(".")


@dataclass(frozen=True, repr=False)
class Summary:
    """The result of `summary()`.

    Attributes:
        title: What is summarised.
        findings: The main results, as sentences.
        tables: The numbers behind them, as DataFrames by title.
    """

    title: str
    findings: tuple[str, ...]
    tables: dict[str, pd.DataFrame]

    @classmethod
    def of(
        cls,
        title: str,
        findings: Iterable[str | None] = (),
        tables: dict[str, pd.DataFrame | None] | None = None,
    ) -> "Summary":
        """Without the parts that are empty."""
        kept = {name: x for name, x in (tables or {}).items() if x is not None and len(x)}
        return cls(title, tuple(filter(None, findings)), kept)

    def brief(self) -> str:
        return str(replace(self, tables={}))

    def __repr__(self) -> str:
        tables = (
            f"\n{name}\n{table.to_string(float_format=number, **_shown(table))}"
            for name, table in self.tables.items()
        )
        return "\n".join([self.title, *self.findings, *tables])

    def _repr_html_(self) -> str:
        parts = [f"<p><b>{escape(self.title)}</b></p>"]
        parts += [f"<p>{escape(sentence)}</p>" for sentence in self.findings]
        for name, table in self.tables.items():
            parts += [f"<p><i>{escape(name)}</i></p>"]
            parts += [table.to_html(float_format=number, **_shown(table))]
        return "\n".join(parts)


def _shown(table: pd.DataFrame) -> dict[str, int]:
    """An index without a name only counts the rows."""
    return {"index": any(table.index.names), "max_rows": _MOST_ROWS}


class Summarised(ABC):
    """A result that prints as the sentences of its summary. A dataclass needs `repr=False`."""

    @abstractmethod
    def summary(self) -> Summary:
        """The main findings and tables."""

    def __repr__(self) -> str:
        return self.summary().brief()
