"""Parsing a large file once for the several passes of a fit."""

from collections.abc import Iterator
from typing import IO

import numpy as np

from ..core.arrays import Array
from ..core.progress import track
from ..data.labels import Labels
from ..data.observations import Observations
from ..data.pieces import Pieces


class Spool:
    """A table's values as they are parsed. All but the first piece wait in `file`, if given."""

    def __init__(self, file: IO[bytes] | None) -> None:
        self._file, self.n_missing = file, 0  # among those that wait
        self._held: list[Array] = []
        self.starts: list[int] = []

    def add(self, values: Array) -> None:
        if self._file is None or not self._held:
            self._held.append(values)
            return
        self.n_missing += int(np.isnan(values).sum())
        self.starts.append(self._file.tell())
        np.save(self._file, values)

    def values(self) -> Array:
        """Those in memory."""
        return np.concatenate(self._held)

    def pieces(self, first: Observations, labels: Labels) -> Pieces:
        def read() -> Iterator[Observations]:
            assert self._file is not None
            yield first.with_labels(labels[: (row := len(first))])
            for start in track(self.starts, "Passing over the curves", len(self.starts)):
                self._file.seek(start)
                piece = Observations(np.load(self._file), first.t, domain=first.domain)
                yield piece.with_labels(labels[row : (row := row + len(piece))])

        return Pieces(read)
