"""Saying when eigenvalues are too close for single harmonics to mean anything."""

import numpy as np

from ..core.arrays import Array
from ..core.warning import warn

NO_PAIRS = (
    "No curve has two points, so differences between curves cannot be told from noise. "
    "The mean is estimated, but the components and scores mean nothing."
)
_CHI_SQUARE_95 = 5.99  # with 2 degrees of freedom


class UnidentifiedWarning(UserWarning):
    """Nearly equal eigenvalues, or too few points, leave single harmonics unidentified."""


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
    if not has_pairs:
        warn(UnidentifiedWarning(NO_PAIRS))
        return
    if tied := ", ".join(f"PC{k + 1}" for k in components if k not in unsupported):
        warn(
            UnidentifiedWarning(
                f"Nearly equal eigenvalues leave {tied} unidentified: another sample could mix "
                "neighbouring harmonics. Interpret the tied components together, not one by one.",
            )
        )
    if unsupported:
        warn(
            UnidentifiedWarning(
                f"These data support only {unsupported.start} component(s). Later harmonics are "
                "unidentified, and their scores are noise or nearly 0.",
            )
        )
