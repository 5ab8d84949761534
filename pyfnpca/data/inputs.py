"""Whatever a user passes as data becomes `Observations` or `Curves`."""

import os
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from ..core.times import Domain, are_dates
from .curves import Curves
from .labels import ID_NAMES, TIME_NAMES, key
from .observations import Observations, refuse_uneven

Data = Observations | Curves


def label_times(labels: pd.Index) -> Any:
    """The times that column labels spell as numbers or dates, or None."""
    if isinstance(labels, pd.RangeIndex | pd.MultiIndex) or not len(labels):
        return None
    if are_dates(labels) or isinstance(labels, pd.TimedeltaIndex):
        return labels
    text = labels.astype(str)
    numbers = pd.to_numeric(text, errors="coerce")
    if not numbers.isna().any():
        return text.astype(float)  # exact, which to_numeric is not
    dates = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
    return None if dates.isna().any() else dates


def _split_frame(frame: pd.DataFrame) -> tuple[pd.DataFrame, Any]:
    if frame.columns.nlevels == 2 and label_times(frame.columns.unique(1)) is not None:
        if len(variables := frame.columns.unique(0)) > 1:
            raise ValueError(
                f"The columns hold several variables, {list(variables[:5])}. Pass the table "
                "through Observations.from_long after `stack()`, with those as `value`."
            )
        frame = frame.droplevel(0, axis=1)
    named = {key(label): label for label in frame.columns if isinstance(label, str)}
    if ids := [named[name] for name in ID_NAMES if name in named]:
        frame = frame.set_index(ids[0])
    times = label_times(frame.columns)
    if times is None and not isinstance(frame.columns, pd.RangeIndex | pd.MultiIndex):
        text = frame.columns.astype(str)
        is_time = pd.to_numeric(text, errors="coerce").notna() | text.str.match(r"\d{4}-\d\d-\d\d")
        if is_time.mean() > 0.5:
            raise ValueError(
                f"Column {text[~is_time][0]!r} is not a time, unlike most others. Drop it, or make "
                "it the index if it holds the ids."
            )
        if timed := [named[name] for name in TIME_NAMES if name in named]:
            raise ValueError(
                f"Column {timed[0]!r} looks like times, but one row must be one curve. Pass a long "
                "table through Observations.from_long. If the curves are columns, pass "
                f"`table.set_index({timed[0]!r}).T`."
            )
    return _numbers(frame), times


def _numbers(frame: pd.DataFrame) -> pd.DataFrame:
    if all(dtype.kind in "fiubc" for dtype in set(frame.dtypes)):
        return frame
    cells = frame.astype(object)
    is_bad = (
        cells.apply(pd.to_numeric, errors="coerce").isna().to_numpy() & cells.notna().to_numpy()
    )
    if is_bad.any():
        row, column = np.argwhere(is_bad)[0]
        raise ValueError(
            f"Row {frame.index[row]}, column {frame.columns[column]}: {cells.iat[row, column]!r} "
            "is not a number. Correct it, mark it as missing with NaN, or drop the column."
        )
    return cells.where(cells.notna(), np.nan)


def column_names(X: Any) -> tuple[str, ...]:
    """A DataFrame's labels, if they are distinct names and so only their order gives the times."""
    if not isinstance(X, pd.DataFrame) or X.columns.inferred_type != "string":
        return ()
    return tuple(X.columns) if X.columns.is_unique and _split_frame(X[:1])[1] is None else ()


def split_matrix(X: Any) -> tuple[Any, Any, Any]:
    """The values of a matrix or a wide DataFrame, with its times and ids or None."""
    times = ids = None
    if isinstance(X, str | os.PathLike):
        raise TypeError(f"Pass data, not a path: read_curves({str(X)!r}) reads the file.")
    for part in ("curves", "observations"):
        if isinstance(getattr(X, part, None), Observations | Curves):
            raise TypeError(f"This is a {type(X).__name__} result. Pass its `.{part}`.")
    refuse_uneven(X)
    if isinstance(X, pd.Series):
        X = X.to_frame().T
    if isinstance(X, pd.DataFrame):
        X, times = _split_frame(X)
        ids = X.index.to_flat_index().map(str) if X.index.nlevels > 1 else X.index
    elif np.ma.isMaskedArray(X):
        X = np.ma.filled(X.astype(float), np.nan)
    return check_array(X, dtype=np.float64, allow_nd=True, ensure_all_finite=False), times, ids


def as_data(X: Any, t: Any = None, domain: Domain | None = None) -> Data:
    """Data with no times of their own are at `t`, else equally spaced on `domain` or [0, 1]."""
    if isinstance(X, Curves):
        return X
    if isinstance(X, Observations):
        return X if domain is None else X.on_domain(domain)
    values, times, ids = split_matrix(X)
    if times is None:
        start, end = domain or (0.0, 1.0)
        times = np.linspace(start, end, values.shape[1]) if t is None else t
    return Observations(values, times, ids, domain)
