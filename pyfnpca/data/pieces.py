"""Curves that are handled a piece at a time, so that they need not fit in memory."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np

from ..core.arrays import Array, Indices, Mask, whole_number
from ..core.jobs import in_threads
from ..core.progress import track
from ..core.records import Recordable
from .curves import Curves
from .inputs import Data, as_data
from .labels import Labels
from .observations import Observations

Result = TypeVar("Result")

PIECE_VALUES = 2**21
_MIN_SAMPLE_CURVES = 50


def _width(data: Any) -> int:
    """The number of values that a curve takes up."""
    total = data.size if isinstance(data, Observations) else math.prod(data.shape)
    return max(total // max(len(data), 1), 1)


def _chosen(rows: Indices, size: int) -> Indices:
    """Positions of the `size` row numbers that rank first, in a ranking that no period repeats."""
    if len(rows) <= size:
        return np.arange(len(rows))
    golden_turns = rows.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return np.sort(np.argpartition(golden_turns, size - 1)[:size])


def spread_rows(n_curves: int, size: float) -> Indices:
    """At most so many row numbers. Every k-th row could miss a group that alternates."""
    return _chosen(np.arange(n_curves), max(int(min(size, n_curves)), 1))


def _sample_size(max_curves: float, max_values: float, width: int) -> int:
    return int(min(max_curves, max(max_values / width, _MIN_SAMPLE_CURVES), 2**62))


@dataclass(frozen=True)
class Sample(Recordable):
    """Curves spread through the data. The choice depends on their row numbers alone."""

    kind = "sample"
    data: Data
    rows: Indices
    n_curves: int  # that it was drawn from

    def extended(self, piece: Data) -> "Sample":
        rows = np.append(self.rows, self.n_curves + np.arange(len(piece)))
        return Sample(self.data.followed_by(piece), rows, self.n_curves + len(piece))

    def thinned(self, max_curves: float, max_values: float) -> "Sample":
        kept = _chosen(self.rows, _sample_size(max_curves, max_values, _width(self.data)))
        return Sample(self.data[kept], self.rows[kept], self.n_curves)


class Pieces:
    """Curves that are read a piece at a time. Estimators take it wherever they take data.

    Args:
        read: Returns a fresh iterable of pieces each time: `Observations`, wide DataFrames or
            matrices. A fit calls it four or five times. The first piece sets the domain.

    Examples:
        >>> from pyfnpca import FPCA, simulate_case
        >>> def read():
        ...     return (simulate_case(1, 100, random_state=i).observations for i in range(5))
        >>> FPCA(2).fit(Pieces(read)).scores_.shape
        (500, 2)
    """

    _is_threaded = False

    def __init__(self, read: Callable[[], Iterable[Any]]) -> None:
        if not callable(read):
            raise TypeError(
                "Pieces needs a function that returns the pieces, since they are read more than "
                "once. Pass `lambda: ...`."
            )
        self._read = read
        self._convert: Callable[[Any], Data] = as_data
        self._n_curves: int | None = None

    def converted(self, convert: Callable[[Any], Data]) -> Self:
        """The same pieces, each turned into data by `convert` as it is read."""
        result = copy.copy(self)
        result._convert = convert
        return result

    def threaded(self) -> Self:
        """For functions that are safe in threads. Many of pandas's and scikit-learn's are not."""
        result = copy.copy(self)
        result._is_threaded = True
        return result

    def then(self, step: Callable[[Data], Data]) -> Self:
        """The same pieces, with one more step after their conversion."""
        convert = self._convert
        return self.converted(lambda piece: step(convert(piece)))

    def where(self, keep: Callable[[Data], Mask]) -> "Pieces":
        """Some of each piece's curves, with the ids that they have now."""
        return _Chosen(lambda: self.map(lambda piece: piece[keep(piece)]))

    def _numbered(self, piece: Any, rows: Indices) -> Data:
        """Curves with no ids of their own are numbered through all the pieces."""
        data = self._convert(piece)
        return data.with_ids(rows) if np.array_equal(data.ids, np.arange(len(data))) else data

    def _pieces(self) -> Iterator[Data]:
        start = 0
        for piece in self._read():
            if len(piece):
                yield self._numbered(piece, start + np.arange(len(piece)))
                start += len(piece)
        if not start or self._n_curves not in (None, start):
            before = f", but {self._n_curves} before" if self._n_curves else ""
            raise ValueError(
                f"The pieces hold {start} curves{before}. `read` must return all of them, from "
                "the start, each time it is called."
            )
        self._n_curves = start

    def map(self, function: Callable[[Data], Result]) -> Iterator[Result]:
        """The function's result for each piece, in order."""
        return map(function, self._pieces())

    def gather(self, function: Callable[[Data], Array]) -> tuple[Labels, Array]:
        """The labels of all curves, and the function's rows for them."""
        labels, rows = zip(*self.map(lambda piece: (piece.labels, function(piece))), strict=True)
        return Labels.joined(labels), np.concatenate(rows)

    def draw(self, max_curves: float, max_values: float = math.inf) -> Sample:
        sample = None
        for piece in self._pieces():
            if sample is None:
                sample = Sample(piece, np.arange(len(piece)), len(piece))
            else:
                sample = sample.extended(piece)
            sample = sample.thinned(max_curves, max_values)
        assert sample is not None
        return sample

    def sample(self, n_curves: int) -> Data:
        """At most this many curves, spread through the data, with their ids."""
        return self.draw(whole_number(n_curves, "n_curves")).data


class _Chosen(Pieces):
    def _numbered(self, piece: Any, rows: Indices) -> Data:
        return self._convert(piece)


class _Rows(Pieces):
    """Data in memory or mapped from a file, in runs of rows."""

    def __init__(self, source: Any) -> None:
        self._source, self._convert = source, as_data

    def _numbered(self, piece: Any, rows: Indices) -> Data:
        if isinstance(self._source, Observations | Curves):
            return self._convert(piece)
        return super()._numbered(piece, rows)

    def _pieces(self) -> Iterator[Data]:
        n, step = len(self._source), 1 + PIECE_VALUES // _width(self._source)
        if n <= step:
            yield self._convert(self._source)
            return
        starts = range(0, n, step)
        for start in track(starts, "Reading curves", len(starts)):
            stop = min(start + step, n)
            yield self._numbered(self._source[start:stop], np.arange(start, stop))

    def map(self, function: Callable[[Data], Result]) -> Iterator[Result]:
        is_large = len(self._source) * _width(self._source) > PIECE_VALUES
        return (in_threads if is_large and self._is_threaded else map)(function, self._pieces())

    def _take(self, rows: Indices | slice) -> Any:
        return self._source[rows]

    def draw(self, max_curves: float, max_values: float = math.inf) -> Sample:
        n = len(self._source)
        rows = _chosen(np.arange(n), _sample_size(max_curves, max_values, _width(self._source)))
        # A sample within a bound is kept by a model, so it must be a copy. All rows need not be.
        taken = self._take(slice(None) if len(rows) == n and max_values == math.inf else rows)
        return Sample(self._numbered(taken, rows), rows, n)


class _Partitions(_Rows):
    """A Dask array. Each partition is worked on where it lies, and only results travel."""

    def __init__(self, array: Any) -> None:
        if array.ndim < 2:
            raise ValueError(f"The array has shape {array.shape}, not one row a curve.")
        if np.isnan(array.shape).any():
            array = array.copy().compute_chunk_sizes()
        super().__init__(array.rechunk(dict.fromkeys(range(1, array.ndim), -1)))

    def _take(self, rows: Indices | slice) -> Any:
        return self._source[rows].compute()

    def map(self, function: Callable[[Data], Result]) -> Iterator[Result]:
        import dask

        sizes = self._source.chunks[0]
        # One node holds the model, so that the graph does not carry a copy for each partition.
        job = dask.delayed((self._convert, function), traverse=False)
        parts = zip(self._source.to_delayed().ravel(), np.cumsum(sizes), sizes, strict=True)
        tasks = [dask.delayed(_run)(job, block, end - size) for block, end, size in parts if size]
        return (result for results in dask.compute(*tasks) for result in results)


def _run(job: tuple[Any, Any], block: Any, start: int) -> list[Any]:
    convert, function = job
    pieces = _Rows(block).converted(convert)
    return list(pieces.map(lambda piece: function(piece.with_ids(piece.ids + start))))


def as_pieces(X: Any, convert: Callable[[Any], Data]) -> Pieces:
    """Any input as pieces that `convert` turns into data, with no copy of a large array."""
    if isinstance(X, Pieces):
        return X.converted(convert)
    if hasattr(X, "__dask_graph__"):
        if not hasattr(X, "rechunk"):
            raise TypeError("Pass a Dask array, such as the table's `to_dask_array(lengths=True)`.")
        return _Partitions(X).converted(convert)
    is_large = isinstance(X, np.ndarray) and X.ndim > 1 and X.size > PIECE_VALUES
    if is_large and (type(X) is not np.ndarray or X.dtype != float):
        return _Rows(X).converted(convert)
    if isinstance(X, Observations | Curves):
        if not len(X):
            raise ValueError("The data have no curves.")
        return _Rows(X).converted(convert)
    return _Rows(convert(X)).converted(convert)
