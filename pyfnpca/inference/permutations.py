"""The ways in which cells could have fallen into groups. A cell is a subject's part of a group."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from ..core.arrays import Indices
from ..core.progress import track

_ALWAYS_ENUMERATED = 4_096


def permutations(
    subjects: Indices, groups: Indices, n_draws: int, batch: int, rng: np.random.Generator
) -> Iterator[Indices]:
    """Batches of rows of the cell that takes each cell's place.

    They are all that differ, or else no change and the draws. Subjects with as many cells change
    places, and each one's cells change places too.
    """
    sizes, count = np.bincount(subjects), _count(subjects, groups)
    slots = np.lexsort((subjects, sizes[subjects]))

    def drawn(n_rows: int) -> Indices:
        places = rng.permuted(np.tile(np.arange(len(sizes)), (n_rows, 1)), axis=1)
        keys = (sizes * len(sizes) + places)[:, subjects] + rng.random((n_rows, len(subjects)))
        return np.argsort(keys, axis=1)[:, np.argsort(slots)]

    orders = np.arange(len(subjects))[None]
    if count > math.log(max(n_draws + 1, _ALWAYS_ENUMERATED) + 0.5):
        yield orders
        starts = range(0, n_draws, batch)
        for start in track(starts, "Permuting", len(starts)):
            yield drawn(min(batch, n_draws - start))
        return
    while len(orders) < (total := round(math.exp(count))):
        orders = np.vstack([orders, drawn(2 * total)])
        orders = orders[np.unique(groups[np.argsort(orders)], axis=0, return_index=True)[1]]
    yield from np.split(orders, range(batch, len(orders), batch))


def _count(subjects: Indices, groups: Indices) -> float:
    """The logarithm of the number of ways."""
    sizes, patterns = np.bincount(subjects), np.bincount(subjects, 2.0**groups)

    def orders(counts: list[int]) -> float:
        return sum(math.lgamma(count + 1) for count in counts)

    alike, same = (list(Counter(each.tolist()).values()) for each in (sizes, patterns))
    return orders(alike) - orders(same) + orders(sizes.tolist())
