"""What the ids, variables and times of curves mean, and selecting curves by id."""

import copy
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..core.arrays import Indices, read_only
from ..core.records import Recordable

# Usual names of columns, in order of preference, and spelt as `key` leaves them.
ID_NAMES = (
    *("id", "ids", "subject", "subjectid", "subj", "patient", "patientid", "participant"),
    *("participantid", "curve", "curveid", "sample", "sampleid", "station", "individual", "name"),
)
TIME_NAMES = (
    *("t", "time", "times", "argvals", "timestamp", "datetime", "date", "day", "days", "week"),
    *("weeks", "month", "months", "year", "years", "hour", "hours", "age", "wavelength"),
)
REPEAT_NAMES = ("repeat", "visit", "trial", "session", "occasion", "scan", "run", "cycle", "stride")
REPLICATE_NAMES = ("replicate", "rep", "duplicate", "aliquot", "reading")
VARIABLE_NAMES = ("variable",)


def key(name: str) -> str:
    """A column name without its case, punctuation, or unit in brackets."""
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", name.lower())


def as_ids(ids: Any, n_curves: int, name: str = "ids") -> NDArray[Any]:
    """Numbers stay numbers and anything else becomes text. None numbers the curves from 0."""
    if ids is None:
        return read_only(np.arange(n_curves))
    labels = np.array(ids if isinstance(ids, np.ndarray) else list(ids), ndmin=1)
    if labels.shape != (n_curves,):
        raise ValueError(f"There are {n_curves} curves but {name} has shape {labels.shape}.")
    if labels.dtype == object:
        labels = np.array(labels.tolist())
    return read_only(labels if labels.dtype.kind in "iufU" else labels.astype(str))


def _filled(labels: Any, n_curves: int, name: str) -> NDArray[Any] | None:
    if labels is None:
        return None
    if np.any(missing := pd.isna(np.asarray(labels, dtype=object))):
        raise ValueError(f"Curve number {np.argmax(missing) + 1} has no {name}. Fill it in.")
    return as_ids(labels, n_curves, f"{name}s")


def repeated_ids(subjects: Any, visits: Any) -> list[str]:
    pairs = zip(pd.Index(subjects).astype(str), pd.Index(visits).astype(str), strict=True)
    return [f"{subject}/{visit}" for subject, visit in pairs]


@dataclass(frozen=True)
class Labels(Recordable):
    """What the numbers of some curves stand for. Results take it over whole from their data."""

    kind = "labels"
    ids: NDArray[Any]
    variables: tuple[str, ...] | None = None
    dated: bool = False  # the times count days since 1970
    subjects: NDArray[Any] | None = None  # whose each curve is, if some have several
    visits: NDArray[Any] | None = None  # which of its subject's curves each is, such as "before"
    deriv: int = 0  # the derivative that a model has taken already

    @classmethod
    def of(
        cls,
        shape: tuple[int, int],
        ids: Any,
        variables: Any,
        dated: bool = False,
        subjects: Any = None,
        visits: Any = None,
        deriv: int = 0,
    ) -> Self:
        """From a user's arguments, for so many curves and variables."""
        if variables is not None:
            variables = (variables,) if isinstance(variables, str) else tuple(map(str, variables))
            if len(variables) != shape[1]:
                raise ValueError(
                    f"There are {shape[1]} variables but {len(variables)} names for them."
                )
        subjects, visits = (
            _filled(subjects, shape[0], "subject"),
            _filled(visits, shape[0], "visit"),
        )
        return cls(as_ids(ids, shape[0]), variables, dated, subjects, visits, deriv)

    def for_ids(self, ids: Any) -> Self:
        """Those of other curves, with the same variables and times."""
        return replace(self, ids=as_ids(ids, len(ids)), subjects=None, visits=None)

    def __getitem__(self, rows: Any) -> Self:
        ids, subjects, visits = (
            None if each is None else read_only(each[rows])
            for each in (self.ids, self.subjects, self.visits)
        )
        assert ids is not None
        return replace(self, ids=ids, subjects=subjects, visits=visits)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        labels = parts[0].for_ids(np.concatenate([part.ids for part in parts]))
        subjects = [part.subjects for part in parts if part.subjects is not None]
        if subjects and len(subjects) < len(parts):
            raise ValueError(
                "Some curves have subjects and others none. Give all of them subjects."
            )
        visits = [part.visits for part in parts if part.visits is not None]
        if len(visits) == len(parts):
            labels = replace(labels, visits=np.concatenate(visits))
        return replace(labels, subjects=np.concatenate(subjects)) if subjects else labels

    def order_of(self, other: "Labels") -> Indices | None:
        """Where `other` has these variables, if it has the same ones in another order."""
        ours, theirs = self.variables or (), other.variables or ()
        if ours == theirs or sorted(ours) != sorted(set(theirs)):
            return None
        return np.array([theirs.index(name) for name in ours])


class Labelled:
    """Curves with `labels`."""

    labels: Labels
    variable_shape: tuple[int, ...]  # (p,) if there is an axis of variables, else ()

    @property
    def ids(self) -> NDArray[Any]:
        return self.labels.ids

    @property
    def variables(self) -> tuple[str, ...] | None:
        return self.labels.variables

    @property
    def subjects(self) -> NDArray[Any] | None:
        return self.labels.subjects

    @property
    def visits(self) -> NDArray[Any] | None:
        return self.labels.visits

    @property
    def dated(self) -> bool:
        return self.labels.dated

    @property
    def n_variables(self) -> int:
        return math.prod(self.variable_shape)

    def with_labels(self, labels: Labels) -> Self:
        return self._replace(labels=labels)

    def with_ids(self, ids: Any) -> Self:
        return self.with_labels(replace(self.labels, ids=as_ids(ids, len(self))))

    def _replace(self, **attributes: Any) -> Self:
        result = copy.copy(self)
        vars(result).update(attributes)
        return result

    def __len__(self) -> int:
        return len(self.ids)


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
