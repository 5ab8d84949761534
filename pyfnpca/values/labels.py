"""The ids of curves and the names of variables, and selecting curves by them."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import Indices, read_only

# Usual names of columns, in order of preference, and spelt as `key` leaves them.
ID_NAMES = (
    *("id", "ids", "subject", "subjectid", "subj", "patient", "patientid", "participant"),
    *("participantid", "curve", "curveid", "sample", "sampleid", "station", "individual", "name"),
)
TIME_NAMES = (
    *("t", "time", "times", "argvals", "timestamp", "datetime", "date", "day", "days", "week"),
    *("weeks", "month", "months", "year", "years", "hour", "hours", "age", "wavelength"),
)


def key(name: str) -> str:
    """A column name without its case, punctuation, or unit in brackets."""
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", name.lower())


def as_ids(ids: Any, n_curves: int) -> NDArray[Any]:
    """Numbers stay numbers and anything else becomes text. None numbers the curves from 0."""
    if ids is None:
        return read_only(np.arange(n_curves))
    labels = np.array(ids if isinstance(ids, np.ndarray) else list(ids), ndmin=1)
    if labels.shape != (n_curves,):
        raise ValueError(f"There are {n_curves} curves but ids has shape {labels.shape}.")
    if labels.dtype == object:
        labels = np.array(labels.tolist())
    return read_only(labels if labels.dtype.kind in "iufU" else labels.astype(str))


def as_variables(names: Any, count: int) -> tuple[str, ...] | None:
    if names is None:
        return None
    variables = (names,) if isinstance(names, str) else tuple(str(name) for name in names)
    if len(variables) != count:
        raise ValueError(f"There are {count} variables but {len(variables)} names for them.")
    return variables


def select_rows(ids: NDArray[Any], key: Any) -> Indices:
    """Positions for an int, a slice, a mask, a list of positions, or ids that are text."""
    if isinstance(key, tuple):
        # scikit-learn's splitters index as X[rows, ...].
        if len(key) != 2 or key[1] is not Ellipsis:
            raise IndexError("Only whole curves can be selected: give one index, for the rows.")
        key = key[0]
    if isinstance(key, slice):
        return np.arange(*key.indices(len(ids)))
    wanted = np.atleast_1d(key)
    if not wanted.size:
        return np.arange(0)
    if wanted.dtype.kind not in "UO":
        return np.arange(len(ids))[wanted]
    positions: dict[str, list[int]] = {}
    for row, name in enumerate(ids.astype(str).tolist()):
        positions.setdefault(name, []).append(row)
    for name in wanted.tolist():
        if name not in positions:
            raise KeyError(f"No curve has the id {name!r}.")
    return np.concatenate([positions[name] for name in wanted.tolist()])
