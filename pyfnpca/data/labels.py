"""What the ids, variables and times of curves mean, and selecting curves by id."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..core.arrays import Array, Indices, read_only
from ..core.errors import InputError, Term
from ..core.keys import as_index
from ..core.records import Recordable
from .time_labels import are_dates_in_order

_KEPT_AS_OBJECTS = ("datetime64", "datetime", "timedelta64", "date", "period")


def as_ids(ids: Any, n_curves: int, name: str = "ids") -> NDArray[Any]:
    """Numbers, text, or objects such as timestamps and tuples. None numbers the curves from 0."""
    if ids is None:
        return read_only(np.arange(n_curves))
    labels = np.array(ids, ndmin=1) if isinstance(ids, np.ndarray) else pd.Index(ids).to_numpy()
    if labels.shape != (n_curves,):
        raise ValueError(f"There are {n_curves} curves but {name} has shape {labels.shape}.")
    if labels.dtype.kind in "iufUb":
        return read_only(labels.copy())
    index = as_index(labels)
    if index.inferred_type in _KEPT_AS_OBJECTS or index.nlevels > 1:
        return read_only(index.to_numpy(object))
    return read_only(index.to_numpy() if index.dtype.kind in "iufb" else labels.astype(str))


def _filled(labels: Any, n_curves: int, name: str) -> NDArray[Any] | None:
    if labels is None:
        return None
    if np.any(missing := pd.isna(np.asarray(labels, dtype=object))):
        raise ValueError(f"Curve number {np.argmax(missing) + 1} has no {name}. Fill it in.")
    return as_ids(labels, n_curves, f"{name}s")


def as_names(ids: Any) -> list[str]:
    """The ids as text. Timestamps lose their time of day if all are at midnight."""
    index = ids if isinstance(ids, pd.Index) else as_index(ids)
    return list(map(str, index.astype(str) if index.dtype.kind == "M" else index.tolist()))


def joined_ids(*parts: Any) -> list[str]:
    """Such as "Ann/2", from a subject and a visit."""
    return list(map("/".join, zip(*map(as_names, parts), strict=True)))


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
    durations: Array | None = None  # each curve's span of time, before it was mapped to [0, 1]
    id_names: tuple[Any, ...] = ()  # of the levels of the user's index
    covariates: pd.DataFrame | None = None  # one row a curve, numbered from 0
    serial: bool = False  # the curves are consecutive, within each subject
    adjusted: bool = False  # a model has taken off what the covariates add
    effects: Any = None  # `Curves` of what they add on a link's scale, where it cannot be taken off
    time_name: str | None = None  # such as "Age (years)"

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
        durations: Array | None = None,
        id_names: Sequence[Any] = (),
        covariates: pd.DataFrame | None = None,
        serial: bool | None = None,
        adjusted: bool = False,
        effects: Any = None,
        time_name: Any = None,
    ) -> Self:
        """From a user's arguments, for so many curves and variables."""
        if variables is not None:
            variables = (variables,) if isinstance(variables, str) else tuple(map(str, variables))
            if len(variables) != shape[1]:
                raise ValueError(
                    f"There are {shape[1]} variables but {len(variables)} names for them."
                )
        subjects = _filled(subjects, shape[0], "subject")
        visits = _filled(visits, shape[0], "visit")
        names = tuple(n if n is None else str(n) for n in getattr(ids, "names", id_names))
        known = variables, dated, subjects, visits, deriv, durations, names
        if not isinstance(serial, bool | np.bool_ | None):
            raise InputError(Term("serial"), " must be ", Term("True or False"), ".")
        ids = as_ids(ids, shape[0])
        serial = are_dates_in_order(ids) if serial is None else bool(serial)
        time_name = time_name if isinstance(time_name, str) and time_name != "t" else None
        labels = cls(ids, *known, None, serial, adjusted, effects, time_name)
        return labels.with_covariates(covariates)

    def with_covariates(self, table: pd.DataFrame | None) -> Self:
        """`table` has one row a curve, in their order."""
        if table is None or not table.shape[1]:
            return replace(self, covariates=None)
        table = table.reset_index(drop=True).rename(columns=str)
        if table.columns.has_duplicates:
            name = table.columns[table.columns.duplicated()][0]
            raise ValueError(f"Several covariates are named {name!r}. Rename them.")
        return replace(self, covariates=table)

    def for_ids(self, ids: Any) -> Self:
        """Those of other curves, with the same variables and times."""
        known = as_ids(ids, len(ids)), self.variables, self.dated
        return type(self)(*known, deriv=self.deriv, time_name=self.time_name)

    def _by_curve(self) -> dict[str, Any]:
        fields = {name: getattr(self, name) for name in ("ids", "subjects", "visits", "durations")}
        return {name: labels for name, labels in fields.items() if labels is not None}

    def __getitem__(self, rows: Any) -> Self:
        chosen: Any = {name: read_only(each[rows]) for name, each in self._by_curve().items()}
        if self.covariates is not None:
            chosen["covariates"] = self.covariates.iloc[rows].reset_index(drop=True)
        if self.effects is not None:
            chosen["effects"] = self.effects[rows]
        if self.serial:
            steps = np.diff(np.arange(len(self.ids))[rows])
            chosen["serial"] = bool((steps >= 0).all() or (steps <= 0).all())
        return replace(self, **chosen)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if len({part.subjects is None for part in parts}) > 1:
            raise ValueError(
                "Some curves have subjects and others none. Give all of them subjects."
            )
        fields = [part._by_curve() for part in parts]
        joined: Any = dict.fromkeys(fields[0])
        for name in set(joined).intersection(*fields):
            labels = np.concatenate([each[name] for each in fields])
            joined[name] = as_ids(labels, len(labels))
        if any(part.covariates is not None for part in parts):
            tables = (pd.DataFrame(part.covariates, range(len(part.ids))) for part in parts)
            joined["covariates"] = pd.concat(tables, ignore_index=True)
        if parts[0].effects is not None:
            joined["effects"] = reduce(lambda x, y: x.followed_by(y), (x.effects for x in parts))
        return replace(parts[0], **joined, serial=all(part.serial for part in parts))

    @property
    def index(self) -> pd.Index:
        """The ids as the index of a table of results: the user's own, if they came from one."""
        index = as_index(self.ids)
        names = self.id_names if len(self.id_names) == index.nlevels else [None] * index.nlevels
        return index.set_names(["id"] if list(names) == [None] else list(names))

    def name(self, row: Any) -> str:
        """A curve's id, for a message."""
        [id] = self.ids[[row]].tolist()
        return repr(id if self.ids.dtype != object else as_names(self.ids[[row]])[0])

    def with_variables(self, order: Indices) -> Self:
        return replace(self, variables=self.variables and tuple(self.variables[k] for k in order))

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
    def covariates(self) -> pd.DataFrame | None:
        """A copy of what else is known of each curve, indexed by id."""
        table = self.labels.covariates
        return None if table is None else table.set_axis(self.labels.index).copy()

    @property
    def serial(self) -> bool:
        return self.labels.serial

    @property
    def durations(self) -> Array | None:
        return self.labels.durations

    @property
    def dated(self) -> bool:
        return self.labels.dated

    @property
    def n_variables(self) -> int:
        return math.prod(self.variable_shape)

    def with_labels(self, labels: Labels) -> Self:
        return self._replace(labels=labels)

    def with_ids(self, ids: Any) -> Self:
        return self.with_labels(replace(self.labels, ids=as_ids(ids, len(self)), id_names=()))

    def _replace(self, **attributes: Any) -> Self:
        result = copy.copy(self)
        vars(result).update(attributes)
        return result

    def __len__(self) -> int:
        return len(self.ids)


def select_rows(labels: Labels, key: Any) -> Indices:
    """Positions for an int, a slice, a mask, a list of positions, or ids or subjects as text."""
    ids = labels.ids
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
    if wanted.dtype.kind not in "UOM":
        return np.arange(len(ids))[wanted]
    positions: dict[str, Indices] = {}
    for keys in (ids,) if labels.subjects is None else (labels.subjects, ids):
        positions |= pd.Series(len(ids) * [0]).groupby(np.array(as_names(keys))).indices
    names = as_names(wanted)
    for name in names:
        if name not in positions:
            raise KeyError(f"No curve has the id {name!r}.")
    return np.concatenate([positions[name] for name in names])
