"""A table's columns: finding one by name or position, and what its leading cells show."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from ..core.arrays import Array, listed
from ..core.errors import option
from ..data.identity import filled_down
from ..data.names import REPEAT_NAMES, REPLICATE_NAMES, TIME_NAMES, key
from ..data.spelling import as_text, is_missing, is_number, rough_number
from ..data.time_labels import time_kind
from .options import TableError
from .table import Table

_SAMPLE_ROWS = 200
_COUNTERS = (*TIME_NAMES, *REPEAT_NAMES, *REPLICATE_NAMES, "", "rownames", "row", "index")


def as_labels(cells: pd.Series) -> pd.Series:
    """The cells as text, and missing where they are empty."""
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    texts = np.array([as_text(cell) or None for cell in distinct.tolist()], dtype=object)
    return pd.Series(texts[codes], cells.index, object, cells.name)


def quoted(names: Sequence[str]) -> str:
    shown = [repr(name[:30]) for name in names if name]
    return ", ".join(shown[:12]) + (", ..." if len(shown) > 12 else "")


class Columns:
    """Positions count from 0 here, and from 1 for the user."""

    def __init__(self, table: Table) -> None:
        self.names, self.has_header, self._rows = table.names, table.has_header, table.first
        self._sample = table.first.iloc[:_SAMPLE_ROWS].to_numpy(object)
        self.labels, self.numbers = cache(self._labels), cache(self._numbers)

    def name(self, column: int) -> str:
        """Its own if it has one, else its position."""
        name = self.names[column]
        return name if name and self.names.count(name) == 1 else f"#{column + 1}"

    def setting(self, column: int) -> str | int:
        """How an option names it. On the command line, a number could be another's name."""
        is_plain = not self.has_header or self.name(column) != self.names[column]
        return column + 1 if is_plain and str(column + 1) not in self.names else self.name(column)

    def title(self, column: int) -> str:
        return repr(self.setting(column))

    def find(self, wanted: Any, argument: str) -> list[int]:
        """The columns that an option names: by name, by position, or as a span such as "2-13"."""
        return [column for each in listed(wanted) for column in self._find(each, argument)]

    def _find(self, wanted: Any, argument: str) -> list[int]:
        text, found = as_text(wanted), []
        if isinstance(wanted, str):
            found = [column for column, name in enumerate(self.names) if name == text]
        span = re.fullmatch(r"#?(\d+)(?:-(\d+))?", text)
        if span and not found and 1 <= int(span[1]) <= int(span[2] or span[1]) <= len(self.names):
            return list(range(int(span[1]) - 1, int(span[2] or span[1])))
        if not found and not span:
            found = [c for c, name in enumerate(self.names) if name and key(name) == key(text)]
        if len(found) != 1:
            cause = f"It has {len(found) or 'no'} columns named {wanted!r}. Set "
            remedy = f" to one of {quoted(self.names)}, or a position from 1 to {len(self.names)}."
            raise TableError(cause, option(argument), remedy)
        return found

    def usual(self, names: Sequence[str], among: list[int], argument: str) -> int | None:
        """The column with the first of these names that the table has."""
        keys = [key(self.names[column]) for column in among]
        name = next((name for name in names if name in keys), None)
        if name and keys.count(name) > 1:
            raise TableError(f"Several columns are named {name!r}. Set ", option(argument), ".")
        return among[keys.index(name)] if name else None

    def _labels(self, column: int) -> pd.Series:
        return filled_down(as_labels(self._rows[column]))

    def _texts(self, column: int) -> list[str]:
        return list(map(as_text, self._sample[:, column]))

    def _numbers(self, column: int) -> Array:
        return np.array(list(map(rough_number, self._texts(column))))

    def examples(self, column: int) -> str:
        return ", ".join([*(text[:20] for text in self._texts(column)[:3]), "..."])

    def is_empty(self, column: int) -> bool:
        return not any(map(as_text, self._rows[column].tolist()))

    def has_numbers(self, column: int) -> bool:
        """Whether most of its first cells, the missing ones aside, are numbers."""
        texts = (text for text in map(as_text, self._rows[column].tolist()) if not is_missing(text))
        votes = (1 if is_number(text) else -1 for text, _ in zip(texts, range(20), strict=False))
        return sum(votes) > 0

    def has_words(self, column: int) -> bool:
        """Whether it holds text, and not one number."""
        texts = [text for text in self._texts(column) if not is_missing(text)]
        return bool(texts) and not any(char.isdigit() for text in texts for char in text)

    def kind(self, column: int) -> str | None:
        """The way in which most of its cells spell times."""
        kinds = [time_kind(text) for text in self._texts(column)[:20] if text]
        return max(kinds, key=kinds.count, default=None)

    def repeats(self, *columns: int) -> float:
        """The share of rows that repeat an earlier one in these columns."""
        return float(pd.concat(map(self.labels, columns), axis=1).duplicated().mean())

    def varies_within(self, column: int, id: int) -> bool:
        return self.repeats(id, column) < self.repeats(id)

    def is_whole(self, column: int) -> bool:
        return not (self.numbers(column) % 1 > 0).any()

    def step(self, column: int) -> float:
        """The step between its rows if they are equally spaced, else 0."""
        steps = np.diff(self.numbers(column))
        return float(steps[0]) if len(steps) > 1 and np.allclose(steps, steps[0], 0.02, 0) else 0

    def is_sorted(self, column: int) -> bool:
        steps = np.diff(self.numbers(column))
        return bool((steps > 0).all() or (steps < 0).all())

    def is_axis(self, column: int) -> bool:
        """Whether its cells run as times do, and not as ids might."""
        if self.kind(column) in ("date", "clock", "month", "#@"):
            return not self.repeats(column)
        # Five numbers are in order by chance once in 60 times.
        if len(self._sample) < 5 or not self.is_sorted(column):
            return False
        return not self.is_whole(column) or abs(self.step(column)) > 1

    def are_years(self, column: int) -> bool:
        years = self.numbers(column)
        return bool(abs(self.step(column)) == 1 and 1000 < years.min() < years.max() < 2200)

    def is_measurement(self, column: int, id: int | None = None) -> bool:
        """Whether it holds numbers that change along a curve, and is no counter."""
        if key(self.names[column]) in _COUNTERS or not self.has_numbers(column):
            return False
        return self.labels(column).nunique() > 1 if id is None else self.varies_within(column, id)

    def label_among(self, values: list[int]) -> int | None:
        """The first or last of a matrix's columns, if it does not carry on from those beside it."""
        if len(values) < 3 or len(self._sample) < 2:
            return None
        spread = values[1 : -1 : 1 + len(values) // 50]
        whole = np.mean([self.numbers(column) % 1 == 0 for column in spread])
        steps = {
            (a, b): pd.Series(self.numbers(a) - self.numbers(b)).abs().median()
            for run in (values[:30], values[-30:])
            for a, b in pairwise(run)
        }
        for edge, neighbour in ((values[0], values[1]), (values[-1], values[-2])):
            own = self.numbers(edge)
            if np.isnan(own).any():
                continue
            # Several outcomes may follow a curve, as after a spectrum.
            outer = values[-4:] if edge == values[-1] and len(values) > 15 else [edge]
            near = {pair for pair in steps if pair[0] in outer or pair[1] in outer}
            jump = np.nanmax([0, *(steps[pair] for pair in near)])
            usual = np.nanmax([0, *(steps[pair] for pair in steps.keys() - near)])
            is_whole = self.is_whole(edge) and whole ** len(own) < 0.01
            kinds, beside = (len(np.unique(self.numbers(c))) for c in (edge, neighbour))
            is_whole |= self.is_whole(edge) and 5 * kinds < beside
            is_key = not self.has_header and len(values) < 7 and 1 < kinds <= len(own) / 2
            is_run = self.step(edge) or (len(own) > 7 and self.is_sorted(edge))
            if (
                (is_whole and (np.ptp(own) or own[0]))
                or is_key
                or (is_run and len(own) > 3 and not all(map(self.is_sorted, spread)))
                or (self.step(edge) and len(own) > 7 and not self.step(neighbour))
                or jump > (4 if self.is_whole(edge) else 10) * usual > 0
            ):
                return edge
        return None

    def stranger_among(self, curves: list[int]) -> int | None:
        """One of the outer columns that holds labels, or steady values beyond all the others."""
        if len(curves) < 2 or len(self._sample) < 4:
            return None
        values = pd.DataFrame({c: self.numbers(c) for c in (*curves[:100], curves[-1])})
        shapes = {c: re.sub(r"\d+", "1", re.sub(r"[^\W\d]+", "a", self.names[c])) for c in values}
        whole = [column for column in values if self.is_whole(column) and values[column].any()]
        if len(whole) == 1 and len(values) > 7 and self.repeats(whole[0]) >= 0.5:
            return whole[0]
        for column in (*curves[:2], curves[-1]) if len(curves) > 3 else ():
            own, rest = values[column], values.drop(columns=column)
            gap = max(own.min() - rest.max(axis=None), rest.min(axis=None) - own.max())
            usual = {shape for c, shape in shapes.items() if c != column}
            is_named_apart = len(usual) == 1 and shapes[column] not in usual
            if gap > 0 and (is_named_apart or gap > 20 * (own.max() - own.min())):
                return column
        return None
