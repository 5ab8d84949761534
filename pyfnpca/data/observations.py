"""Measured values of curves, on a shared grid or at each subject's own times."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..core.arrays import Array, Indices, Mask, read_only, real_array, whole_number
from ..core.errors import InputError, Term
from ..core.limits import MAX_POINTS_A_CURVE
from ..core.records import Recordable
from ..core.times import Domain, are_dates, as_domain, as_times, clip_to_domain, describe_time
from .labels import Labelled, Labels, select_rows
from .long import Rows, long_table, read_rows
from .matching import with_covariates
from .points import Points
from .series import Period, local_clock, series_rows
from .spelling import frame_numbers


def refuse_uneven(rows: Any) -> None:
    if isinstance(rows, list | tuple) and len({np.size(row) for row in rows}) > 1:
        raise ValueError(
            "The curves have different numbers of points. Pad them with NaN to shared times, or "
            "pass a table with one row a measurement to Observations.from_long."
        )


class Observations(Labelled, Recordable):
    """Curves as they were measured.

    Args:
        values: n x T, or n x T x p for p variables. NaN is missing. Floats are not copied.
        t: The T times: numbers, dates or timestamps (held as days since 1970), in any order.
            The name of a Series or an Index labels the axes.
        ids: A label for each curve; a DataFrame's index, or 0 to n-1, unless given.
        domain: (start, end); the range of the times unless given. It survives indexing.
        variables: A name for each variable, such as "Deg C".
        subjects: Whose each curve is, if subjects have several. Splits then keep those together.
        visits: Which of its subject's curves each is, such as 1, 2, 3 or "before" and "after".
        covariates: A table of what else is known of each curve. It is matched by its index if
            that holds the ids or the subjects, and otherwise by position.
        serial: Whether the curves are consecutive, within each subject, as days are. Folds,
            resamples and tests then allow for their dependence. Unless given, they are if the ids
            are dates in order.

    Attributes:
        is_ragged: Whether subjects have times of their own. Then `values` and `t` are lists with
            one array a subject.
        is_complete: Whether every curve has a value at every time of one grid.
        dated: Whether the times were dates.
        durations: After `normalized`, each curve's span in the original times.

    Examples:
        >>> obs = Observations([[1, 2, 3], [2, np.nan, 4]], t=[0, 5, 10], ids=["a", "b"])
        >>> obs["b"].points().t
        array([ 0., 10.])
    """

    kind = "observations"

    def __init__(
        self,
        values: Any,
        t: Any,
        ids: Any = None,
        domain: Any = None,
        variables: Any = None,
        *,
        subjects: Any = None,
        visits: Any = None,
        covariates: Any = None,
        serial: bool | None = None,
    ) -> None:
        refuse_uneven(values)
        if ids is None and isinstance(values, pd.DataFrame):
            ids = values.index
        times = as_times(t)
        whole_number(len(times), "The number of points a curve", 1, MAX_POINTS_A_CURVE)
        # A mapped file of any real type stays on disk; its rows become floats as they are taken.
        is_mapped = isinstance(values, np.memmap) and values.dtype.kind in "fiu"
        values = np.atleast_2d(np.asarray(values) if is_mapped else real_array(values, "values"))
        if values.ndim > 3 or values.shape[1] != len(times):
            hint = " Transpose them." if len(values) == len(times) else ""
            raise ValueError(
                f"values has shape {values.shape}, but {len(times)} times need "
                f"n x {len(times)} (x variables), with one row a curve.{hint}"
            )
        distinct, counts = np.unique(times, return_counts=True)
        if counts.max() > 1:
            raise ValueError(
                f"Time {describe_time(distinct[counts.argmax()], are_dates(t))} is repeated. "
                "Correct it, or pass repeated measurements as a long table."
            )
        shape = np.atleast_3d(values).shape[::2]
        known = ids, variables, are_dates(t), subjects, visits
        labels = Labels.of(shape, *known, serial=serial, time_name=getattr(t, "name", None))
        self._store(
            values, times, None, with_covariates(labels, covariates, ids is not None), domain
        )

    def _store(
        self, values: Array, t: Array, offsets: Indices | None, labels: Labels, domain: Any
    ) -> None:
        """Ragged subject i owns rows offsets[i]:offsets[i+1] of the flat `values` and `t`."""
        self._values, self._t, self._offsets = read_only(values), read_only(t.copy()), offsets
        self.labels, self.variable_shape = labels, values.shape[1 if self.is_ragged else 2 :]
        self.domain: Domain = (float(t.min()), float(t.max()))
        if domain is not None:
            self._move_to(as_domain(domain))
        # One sum finds NaN and infinities without an array of flags. BLAS does it fastest.
        is_plain = values.ndim == 2 and values.dtype == float and values.flags.forc
        with np.errstate(invalid="ignore", over="ignore"):
            sums = values @ np.ones(values.shape[1]) if is_plain else values
            all_finite = bool(np.isfinite(sums.sum(dtype=float)))
        extremes = [] if all_finite else [f.reduce(values, None) for f in (np.fmin, np.fmax)]
        if np.isinf(extremes).any():
            where = np.argwhere(np.isinf(values))[0]
            curve = self._owner(where[0]) if self.is_ragged else self.labels.name(where[0])
            time = describe_time(t[where[0 if self.is_ragged else 1]], self.dated)
            raise InputError(
                f"Curve {curve} is infinite at time {time}. Correct the value, or mark it as "
                "missing with ",
                Term("NaN"),
                ".",
            )
        self.is_complete = all_finite and not self.is_ragged

    @classmethod
    def from_long(
        cls,
        frame: pd.DataFrame,
        id: str = "id",
        t: str = "t",
        value: str | Sequence[str] = "y",
        domain: Any = None,
        *,
        repeat: str | Sequence[str] | bool | None = None,
        variable: str | None = None,
        match_case: bool | None = None,
    ) -> Self:
        """Read a table with one row a measurement. Subjects keep their order of appearance.

        The result is ragged, unless the subjects fill most of one grid of times. Other columns
        with one value a curve become `covariates`.

        Args:
            frame: The table. The ids and times can be columns or levels of its index.
            id: The column of subjects.
            t: The column of times.
            value: The column of values, or a list of columns for several variables.
            domain: (start, end); the range of the times unless given.
            repeat: The column that tells apart a subject's curves, such as visits or trials, or
                several. The result then has `subjects` and `visits`, and ids such as "Ann/2".
                False takes rows with the same id and time for replicates, however they look.
            variable: The column that names what each row's `value` measures.
            match_case: Whether ids such as "Ann" and "ANN" differ, where the times do not show it.
        """
        several = pd.api.types.is_list_like(value)
        frame = pd.DataFrame(frame)
        if indexed := [name for name in frame.index.names if name and name not in frame]:
            frame = frame.reset_index(indexed)
        columns = list(value) if several else [value]
        rows = read_rows(frame, id, t, columns, repeat, variable, match_case)
        return cls.from_rows(rows, domain, has_variable_axis=several)

    @classmethod
    def from_rows(cls, rows: Rows, domain: Any = None, has_variable_axis: bool = False) -> Self:
        """On a shared grid if the curves fill most of one, else ragged."""
        n_curves, order = len(rows.labels.ids), np.lexsort((rows.t, rows.curve))
        curve, times, values = rows.curve[order], rows.t[order], rows.values[order]
        values = values if has_variable_axis or values.shape[1] > 1 else values[:, 0]
        longest = np.bincount(curve, minlength=1).max()
        whole_number(longest, "The number of points a curve", 1, MAX_POINTS_A_CURVE)
        grid, column = np.unique(times, return_inverse=True)
        has_ties = ((np.diff(curve) == 0) & (np.diff(times) == 0)).any()
        offsets = None
        if has_ties or 2 * len(times) <= n_curves * len(grid):
            offsets = np.searchsorted(curve, np.arange(n_curves + 1))
        else:
            wide = np.full((n_curves, len(grid), *values.shape[1:]), np.nan)
            wide[curve, column] = values
            values, times = wide, grid
        result = cls.__new__(cls)
        result._store(values, times, offsets, rows.labels, domain)
        return result

    @classmethod
    def from_series(
        cls,
        series: Any,
        period: str = "1D",
        domain: Any = None,
        *,
        subjects: Any = None,
        start: Any = None,
    ) -> Self:
        """Cut a timestamped series into one curve a period, by the local clock.

        Each curve's id is the start of its period. Gaps are missing values, and a period with no
        value is left out. The hour that a clock repeats is averaged, and so is 29 February with
        the day before it. The curves are `serial`.

        Args:
            series: A Series indexed by time, or a DataFrame with a column for each variable.
            period: Such as "12h" or "1D", in which times count in hours; or "1W" (from Monday),
                "1M" or "1Y", in which they count in days from 0.
            domain: (start, end); the range of the times unless given.
            subjects: Whose each row is, if the series of several are stacked.
            start: The hour at which a day starts, such as "04:00". Times still follow the clock,
                so that day runs from 4 to 28.

        Examples:
            >>> hours = pd.date_range("2024-03-30", periods=71, freq="h", tz="Europe/Paris")
            >>> Observations.from_series(pd.Series(1.0, hours), "1D")
            <Observations: 3 curves at 24 times in [0, 23]>
        """
        frame = pd.DataFrame(series)
        clock = local_clock(frame.index.to_series(index=range(len(frame)), name="date"))
        values = pd.DataFrame(frame_numbers(frame), clock, frame.columns)
        return cls.from_rows(series_rows(values, Period.of(period, start), subjects), domain)

    def normalized(self) -> Self:
        """Each curve's own span of measured times mapped to [0, 1]. `durations` keeps the spans."""
        curve, t, values = self.points()
        by_curve = pd.Series(t).groupby(curve).agg(["min", "max"]).reindex(range(len(self)))
        starts, ends = by_curve.to_numpy().T
        durations = ends - starts
        if (durations == 0).any():
            raise ValueError(
                f"Curve {self.labels.name(np.argmax(durations == 0))} has values at one time only, "
                "so it has no span. Leave it out."
            )
        # Rounded, so that trials of equal length share a grid.
        t = np.round((t - starts[curve]) / durations[curve], 12)
        kept = durations if self.durations is None else self.durations
        labels = replace(self.labels, dated=False, durations=read_only(kept))
        return self.from_rows(Rows(curve, t, values, labels), (0, 1), bool(self.variable_shape))

    @property
    def is_ragged(self) -> bool:
        return self._offsets is not None

    @property
    def values(self) -> Any:
        return (
            self._values if self._offsets is None else np.split(self._values, self._offsets[1:-1])
        )

    @property
    def t(self) -> Any:
        return self._t if self._offsets is None else np.split(self._t, self._offsets[1:-1])

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of `values`, or (n,) when ragged."""
        return (len(self),) if self.is_ragged else self._values.shape

    @property
    def size(self) -> int:
        """The number of stored values, the missing ones too."""
        return self._values.size

    @property
    def n_values(self) -> int:
        """The number of measured values."""
        return self.size if self.is_complete else int(np.sum(~np.isnan(self._values)))

    def _positions(self) -> tuple[Indices, Indices]:
        """For each of `points()`: its curve, and its place in the stored times."""
        seen = ~np.isnan(self._values)
        seen = seen.any(axis=-1) if self.variable_shape else seen
        if self._offsets is not None:
            place = np.flatnonzero(seen)
            return np.searchsorted(self._offsets, place, side="right") - 1, place
        order = np.argsort(self._t)
        curve, rank = np.nonzero(seen[:, order])
        return curve, order[rank]

    def points(self) -> Points:
        """The measured points, the same for a wide table as for its long form."""
        curve, place = self._positions()
        values = self._values[place] if self.is_ragged else self._values[curve, place]
        values = values.reshape(len(place), self.n_variables).astype(float, copy=False)
        return Points(curve, self._t[place], values)

    def to_frame(self) -> pd.DataFrame:
        """A long table of the measured points: `id`, `t`, the values and any covariates."""
        return long_table(self.labels, *self.points())

    def patterns(self) -> list[Indices]:
        """The rows of a shared grid, grouped by which of their values are missing."""
        if self.is_complete:
            return [np.arange(len(self))]
        packed = np.packbits(np.isnan(self._values).reshape(len(self), -1), axis=1)
        keys = np.ascontiguousarray(packed).view(f"V{packed.shape[1]}")[:, 0]
        _, group, counts = np.unique(keys, return_inverse=True, return_counts=True)
        return np.split(np.argsort(group, kind="stable"), np.cumsum(counts)[:-1])

    def hide(self, hidden: Mask) -> Self:
        """A copy without the rows of `points()` that `hidden` marks, or their single variables."""
        curve, place = self._positions()
        values = self._values.astype(float)
        row, *variable = np.nonzero(hidden)
        values[(*(() if self.is_ragged else (curve[row],)), place[row], *variable)] = np.nan
        return self._replace(
            _values=read_only(values), is_complete=self.is_complete and not hidden.any()
        )

    def with_values(self, new: Array) -> Self:
        """A copy with these rows x variables in place of the values of `points()`."""
        curve, place = self._positions()
        values = self._values.astype(float)
        values[place if self.is_ragged else (curve, place)] = new.reshape(-1, *self.variable_shape)
        return self._replace(_values=read_only(values))

    def complete_curves(self) -> Self:
        """The curves with a value at every time that any curve has, on the grid of those times."""
        if self.is_complete:
            return self
        if self.is_ragged:
            return self[:0]
        missing = np.isnan(np.atleast_3d(self._values))
        used = ~missing.all(axis=(0, 2))
        return self.at_times(used)[~missing[:, used].any(axis=(1, 2))]

    def at_times(self, columns: Mask) -> Self:
        """Observations on a shared grid, at only these of its times."""
        values = read_only(self._values.compress(columns, axis=1))
        return self._replace(_values=values, _t=self._t[columns])

    def with_variables(self, order: Indices) -> Self:
        labels = self.labels.with_variables(order)
        return self._replace(_values=read_only(self._values[..., order]), labels=labels)

    def followed_by(self, other: Any) -> Self:
        """These curves and then the others, on this domain and with variables matched by name."""
        if not isinstance(other, Observations):
            raise ValueError("The pieces must all be measured values, or Curves in one basis.")
        if other.n_variables != self.n_variables:
            raise ValueError(
                f"Some curves have {self.n_variables} variable(s) and others {other.n_variables}."
            )
        other = other.on_domain(self.domain)
        if (order := self.labels.order_of(other.labels)) is not None:
            other = other.with_variables(order)
        labels = Labels.joined([self.labels, other.labels])
        if not (self.is_ragged or other.is_ragged) and np.array_equal(self._t, other._t):
            more = other._values.reshape(len(other), *self.shape[1:])
            values = read_only(np.concatenate([self._values, more]))
            return self._replace(
                _values=values, labels=labels, is_complete=self.is_complete and other.is_complete
            )
        first, second = self.points(), other.points()
        curve = np.append(first.curve, second.curve + len(self))
        values = np.vstack([first.values, second.values]).reshape(-1, *self.variable_shape)
        return self._replace(
            _values=read_only(values),
            _t=read_only(np.append(first.t, second.t)),
            _offsets=np.searchsorted(curve, np.arange(len(labels.ids) + 1)),
            labels=labels,
            is_complete=False,
        )

    def require_curves(self, minimum: int) -> None:
        """Refuse data that are too few to fit anything."""
        if len(self) < minimum:
            raise InputError(
                f"Fitting needs at least {minimum} curves, one a ",
                Term("row"),
                f", but the data have {len(self)} ",
                Term("sample(s)."),
            )
        if len(np.unique(self._t if self.is_complete else self.points().t)) < 2:
            raise InputError(
                "Curves need values at two or more different times, one a ",
                Term("column"),
                ", but the data have at most 1 ",
                Term("feature(s)."),
            )

    def sorted(self) -> Self:
        """The same observations with times in increasing order."""
        if self.is_ragged or (np.diff(self._t) > 0).all():
            return self
        order = np.argsort(self._t)
        return self._replace(_values=read_only(self._values[:, order]), _t=self._t[order])

    def on_domain(self, domain: Domain) -> Self:
        """The same observations on another domain, which must hold all their times."""
        result = self._replace()
        result._move_to(domain)
        return result

    def _move_to(self, domain: Domain) -> None:
        self._t = read_only(clip_to_domain(self._t, domain, self._owner, self.dated))
        self.domain = domain

    def _owner(self, place: int) -> str:
        """The id of a curve that was measured at this place in the stored times."""
        if self._offsets is not None:
            row = np.searchsorted(self._offsets, place, side="right") - 1
        else:
            row = np.isnan(self._values[:, place]).reshape(len(self), -1).all(axis=1).argmin()
        return self.labels.name(row)

    def _fields(self) -> dict[str, Any]:
        arrays = {"values": self._values, "t": self._t, "offsets": self._offsets}
        return {**arrays, "domain": self.domain, **vars(self.labels)}

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Self:
        values, t, offsets, domain = map(fields.pop, ("values", "t", "offsets", "domain"))
        result, shape = cls.__new__(cls), (len(fields["ids"]), len(fields["variables"] or ()))
        result._store(values, t, offsets, Labels.of(shape, **fields), domain)
        return result

    def __getitem__(self, key: Any) -> Self:
        """Curves by position, slice, mask or text id."""
        rows = (
            key if isinstance(key, slice) and not self.is_ragged else select_rows(self.labels, key)
        )
        labels = self.labels[rows]
        if self._offsets is None:
            values = read_only(self._values[rows].astype(float, copy=False))
            is_complete = self.is_complete or not np.isnan(values).any()
            return self._replace(_values=values, labels=labels, is_complete=is_complete)
        starts, counts = self._offsets[:-1][rows], np.diff(self._offsets)[rows]
        offsets = np.concatenate([[0], np.cumsum(counts)])
        places = np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], counts)
        return self._replace(
            _values=read_only(self._values[places]),
            _t=read_only(self._t[places]),
            _offsets=offsets,
            labels=labels,
        )

    def __repr__(self) -> str:
        times = "their own times" if self.is_ragged else f"{len(self._t)} times"
        variables = f" of {self.n_variables} variables" if self.variable_shape else ""
        start, end = (describe_time(end, self.dated) for end in self.domain)
        return f"<Observations: {len(self)} curves{variables} at {times} in [{start}, {end}]>"
