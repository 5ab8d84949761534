"""The door: whatever a user passes as data becomes `Observations` or `Curves`."""

import os
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from .curves import Curves
from .observations import Observations
from .times import Domain, are_dates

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
    names = [str(label).lower() for label in frame.columns]
    if {"id", "t"} <= set(names):
        raise ValueError("This looks like a long table. Pass it through Observations.from_long.")
    if "id" in names:
        frame = frame.set_index(frame.columns[names.index("id")])
    times = label_times(frame.columns)
    if times is None and not isinstance(frame.columns, pd.RangeIndex | pd.MultiIndex):
        text = frame.columns.astype(str)
        is_time = pd.to_numeric(text, errors="coerce").notna() | text.str.match(r"\d{4}-\d\d-\d\d")
        if is_time.mean() > 0.5:
            raise ValueError(
                f"Column {text[~is_time][0]!r} is not a time, unlike most others. Drop it, or make "
                "it the index if it holds the ids."
            )
    return frame, times


def split_matrix(X: Any) -> tuple[Any, Any, Any]:
    """The values of a matrix or a wide DataFrame, with its times and ids or None."""
    times = ids = None
    if isinstance(X, str | os.PathLike):
        raise TypeError(f"Pass data, not a path: read_curves({str(X)!r}) reads the file.")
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
