"""Warnings about results, which fits that the package runs for itself do not give."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice

from .errors import Message

_is_quiet = ContextVar("is_quiet", default=False)


class DataWarning(Message, UserWarning):
    """Values were set aside, a curve has none, or one curve carries a component."""


@contextmanager
def quiet() -> Iterator[None]:
    """No warnings about the results of fits that nobody will read, such as those of folds."""
    token = _is_quiet.set(True)
    try:
        yield
    finally:
        _is_quiet.reset(token)


def warn(warning: Warning) -> None:
    if not _is_quiet.get():
        warnings.warn(warning, stacklevel=4)


def listed(items: Iterable[str], most: int = 5) -> str:
    """The first few items of a list, for a message."""
    shown = list(islice(items, most + 1))
    return ", ".join(shown[:most]) + (" and others" if len(shown) > most else "")
