"""Anderson's (1965) acceleration of a slow iteration, such as EM."""

from collections.abc import Callable

import numpy as np

from ..core.arrays import Array

_MEMORY = 5
_MIN_STEPS = 3  # the first ones remove the quick errors, and say little of the slow
_LONGEST_LEAP = 10  # plain steps
_SETTLED = 1e-4


def fixed_point(step: Callable[[Array], Array], start: Array, tolerance: float, most: int) -> Array:
    """Call `step` until the next move would be under `tolerance` times the way so far."""
    point, results, moves = start, [], []
    for count in range(1, most + 1):
        results.append(step(point))
        moves.append(results[-1] - point)
        # The mixture of the latest steps whose moves most nearly cancel.
        mixture = np.linalg.lstsq(np.diff(moves[-_MEMORY:], axis=0).T, moves[-1], 1e-6)[0]
        leap = -mixture @ np.diff(results[-_MEMORY:], axis=0)
        length, plain = np.linalg.norm(leap), np.linalg.norm(moves[-1])
        way = np.linalg.norm(results[-1] - start)
        if count >= _MIN_STEPS and max(length, plain) <= tolerance * way + _SETTLED:
            break
        point = results[-1] + leap * min(1, _LONGEST_LEAP * plain / (length + 1e-300))
    return results[-1]
