"""Whatever a user passes as data becomes `Observations` or `Curves`."""

import os
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from ..core.arrays import Array
from ..core.times import Domain, are_dates, as_times
from .curves import Curves
from .names import ID_NAMES, TIME_NAMES, key
from .observations import Observations, refuse_uneven
from .spelling import as_text, decimal_mark, frame_numbers, is_number
from .time_labels import header_times, is_count, says_time, time_columns, time_kind

Data = Observations | Curves


class Header(NamedTuple):
    """What a DataFrame's column labels say."""

    times: Any = None
    is_plain: bool = False  # numbers or dates, which hold even against the setting `t`


class Matrix(NamedTuple):
    values: Array
    header: Header = Header()
    ids: Any = None
    names: tuple[str, ...] = ()  # the columns' labels, if all are text

    def at(self, t: Any, domain: Domain | None = None) -> Observations:
        """Rows that share an id are one subject's, if the ids go by a usual name."""
        is_named = self.ids is not None and key(str(self.ids.name)) in ID_NAMES
        subjects = self.ids if is_named and self.ids.has_duplicates else None
        return Observations(self.values, t, self.ids, domain, subjects=subjects)


def _header(labels: pd.Index) -> Header:
    """The times that a file with this header would have, unless it only counts the columns."""
    if labels.nlevels > 1 or not len(labels):
        return Header()
    if isinstance(labels, pd.RangeIndex):
        is_default = (labels.start, labels.step, labels.name) == (0, 1, None)
        return Header(None if is_default else labels)
    if labels.dtype.kind in "fiumM" or are_dates(labels):
        return Header(labels, is_plain=True)
    return _spelt_header(tuple(map(as_text, labels.tolist())))


@lru_cache(maxsize=4)
def _spelt_header(texts: tuple[str, ...]) -> Header:
    timed = time_columns(texts) or [c for c in range(len(texts) == 1) if is_number(texts[c])]
    others = [texts[column] for column in sorted(set(range(len(texts))) - set(timed))]
    is_timed = bool(timed) and says_time(time_kind(texts[timed[0]]) or "")
    if not is_timed and (named := [text for text in others if key(text) in TIME_NAMES]):
        raise ValueError(
            f"Column {named[0]!r} looks like times, but one row must be one curve. Pass a long "
            "table through Observations.from_long. If the curves are columns, pass "
            f"`table.set_index({named[0]!r}).T`."
        )
    if not timed:
        return Header()
    if others:
        raise ValueError(
            f"Column {others[0]!r} is not a time, unlike {texts[timed[0]]!r} and most others. "
            "Drop it, or make it the index if it holds the ids."
        )
    is_plain = is_number(texts[0])
    if is_count(texts) and not is_plain:
        return Header()
    times = header_times(
        texts, decimal_mark(pd.DataFrame(texts)), None, lambda c: f"Column {c + 1}"
    )
    return Header(times, is_plain)


def _split_frame(frame: pd.DataFrame) -> Matrix:
    names = tuple(frame.columns) if frame.columns.inferred_type == "string" else ()
    if frame.columns.nlevels == 2 and _header(frame.columns.unique(1)).times is not None:
        if len(variables := frame.columns.unique(0)) > 1:
            raise ValueError(
                f"The columns hold several variables, {list(variables[:5])}. Pass the table "
                "through Observations.from_long after `stack()`, with those as `value`."
            )
        frame = frame.droplevel(0, axis=1)
    named = {key(label): label for label in frame.columns if isinstance(label, str)}
    if ids := [named[name] for name in ID_NAMES if name in named]:
        frame = frame.set_index(ids[0])
    header = _header(frame.columns)
    return Matrix(_checked(frame_numbers(frame)), header, frame.index, names)


def _checked(values: Any) -> Array:
    return check_array(values, dtype=np.float64, allow_nd=True, ensure_all_finite=False)


def split_matrix(X: Any) -> Matrix:
    """The values of a matrix or a wide DataFrame, and what its labels say."""
    if isinstance(X, str | os.PathLike):
        raise TypeError(f"Pass data, not a path: read_curves({str(X)!r}) reads the file.")
    for part in ("curves", "observations"):
        if isinstance(getattr(X, part, None), Observations | Curves):
            raise TypeError(f"This is a {type(X).__name__} result. Pass its `.{part}`.")
    refuse_uneven(X)
    if isinstance(X, pd.Series):
        X = X.to_frame().T
    if isinstance(X, pd.DataFrame):
        return _split_frame(X)
    if np.ma.isMaskedArray(X):
        X = np.ma.filled(X.astype(float), np.nan)
    return Matrix(_checked(X))


def placed(matrix: Matrix, t: Any, domain: Domain | None) -> tuple[Observations, bool]:
    """The curves at their labels' times, else at `t` or equally spaced; and whether at the first.

    Labels other than numbers and dates give way to `t`, and to a domain that does not hold them.
    """
    times, is_plain = matrix.header
    if times is not None and not is_plain:
        numbers = as_times(times)
        if t is not None or (
            domain and not domain[0] <= numbers.min() <= numbers.max() <= domain[1]
        ):
            times = None
    if times is not None:
        return matrix.at(times, domain), True
    t = np.linspace(*(domain or (0.0, 1.0)), matrix.values.shape[1]) if t is None else t
    return matrix.at(t, domain), False


def as_data(X: Any, t: Any = None, domain: Domain | None = None) -> Data:
    """Data with no times of their own are at `t`, else equally spaced on `domain` or [0, 1]."""
    if isinstance(X, Curves):
        return X
    if isinstance(X, Observations):
        return X if domain is None else X.on_domain(domain)
    return placed(split_matrix(X), t, domain)[0]
