"""Saying when eigenvalues are too close for single harmonics to mean anything."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from ..values.arrays import Array

NO_PAIRS = (
    "No curve has two points, so differences between curves cannot be told from noise. "
    "The mean is estimated, but the components and scores mean nothing."
)
_CHI_SQUARE_95 = 5.99  # with 2 degrees of freedom
_is_quiet = ContextVar("is_quiet", default=False)


class UnidentifiedWarning(UserWarning):
    """Nearly equal eigenvalues, or too few points, leave single harmonics unidentified."""


@contextmanager
def quiet() -> Iterator[None]:
    """No `UnidentifiedWarning` from fits whose harmonics nobody will read, such as folds."""
    token = _is_quiet.set(True)
    try:
        yield
    finally:
        _is_quiet.reset(token)


def unidentified(eigenvalues: Array, n_components: int, n_curves: int) -> tuple[int, ...]:
    """The components, from 0, whose eigenvalue is nearly equal to a neighbour's.

    That is within a factor of 1.5, and not told apart by Anderson's test at the 5% level.
    """
    upper, lower = eigenvalues[:-1][:n_components], eigenvalues[1:][:n_components]
    is_close = 4 * upper * lower > (upper + lower) ** 2 * np.exp(-_CHI_SQUARE_95 / n_curves)
    ties = np.flatnonzero(is_close & (upper < 1.5 * lower))
    return tuple(k for k in np.union1d(ties, ties + 1).tolist() if k < n_components)


def warn_unidentified(components: tuple[int, ...], unsupported: range, has_pairs: bool) -> None:
    """`has_pairs` says that some curve has two points."""
    if _is_quiet.get():
        return
    if not has_pairs:
        warnings.warn(NO_PAIRS, UnidentifiedWarning, stacklevel=3)
        return
    if tied := ", ".join(f"PC{k + 1}" for k in components if k not in unsupported):
        warnings.warn(
            f"Nearly equal eigenvalues leave {tied} unidentified: another sample could mix "
            "neighbouring harmonics. Interpret the tied components together, not one by one.",
            UnidentifiedWarning,
            stacklevel=3,
        )
    if unsupported:
        warnings.warn(
            f"These sparse data support only {unsupported.start} component(s). Later harmonics "
            "are unidentified, and their scores are nearly 0.",
            UnidentifiedWarning,
            stacklevel=3,
        )
