"""Parsing a large file once for the several passes of a fit."""

import pickle
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from ..core.progress import track
from ..data.observations import Observations
from ..data.pieces import Pieces


@contextmanager
def spooled(
    first: Observations, rest: Iterator[Observations], folder: Path
) -> Iterator[Observations | Pieces]:
    """The first piece if there is no other, else all of them from a nameless file in `folder`."""
    second = next(rest, None)
    if second is None:
        yield first
        return
    with tempfile.TemporaryFile(dir=folder) as file:
        starts = []
        for piece in track(chain([first, second], rest), "Pieces read", total=0):
            starts.append(file.tell())
            pickle.dump(piece, file, pickle.HIGHEST_PROTOCOL)

        def read() -> Iterator[Observations]:
            for start in track(starts, "Passing over the curves", len(starts)):
                file.seek(start)
                yield pickle.load(file)

        yield Pieces(read)
