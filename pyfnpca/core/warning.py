"""Silencing the warnings of fits that the package runs for itself."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_is_quiet = ContextVar("is_quiet", default=False)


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
