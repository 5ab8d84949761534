"""Measurements as padded arrays on the unit interval, and functions tabulated on it."""

from typing import NamedTuple, Self

import numpy as np

from ..core.arrays import Array, Indices
from ..data.observations import Observations

# A longer curve is averaged in this many cells to find its warp, which is far smoother than that.
MAX_POINTS = 400


def point_counts(data: Observations) -> Indices:
    return np.bincount(data.points().curve, minlength=len(data))


class Series(NamedTuple):
    """Each curve's own points, padded to one length."""

    t: Array  # n x m, from 0 to 1
    values: Array  # p x n x m; 0 where nothing was measured
    seen: Array  # p x n x m; 1 or 0

    @classmethod
    def of(cls, data: Observations, centre: Array, scale: Array) -> Self:
        """With each variable less its `centre`, over its `scale`."""
        points, n = data.points(), len(data)
        t = (points.t - data.domain[0]) / np.ptp(data.domain)
        counts = np.bincount(points.curve, minlength=n)
        width = int(np.clip(counts.max(), 2, MAX_POINTS))
        cells = points.curve * width + points.ranks() * width // counts.clip(width)[points.curve]

        def means(x: Array) -> tuple[Array, Array]:
            total, count = (np.bincount(cells, y, n * width) for y in (np.nan_to_num(x), x == x))
            return (total / count.clip(1)).reshape(n, width), count.clip(0, 1).reshape(n, width)

        times = means(t)[0]
        values, seen = np.stack([means(x) for x in ((points.values - centre) / scale).T], axis=1)
        return cls(times, values, seen)

    def joined(self, size: int, usual: Array | None = None) -> Array:
        """The points joined by straight lines, at `size` equal steps: p x n x size.

        Beyond its points a curve runs parallel to the `usual` one, which is their mean unless
        given. Were it level there, its last peak could be taken for the template's last.
        """
        grid, joined = np.linspace(0, 1, size), np.zeros((*self.values.shape[:2], size))
        spans = np.zeros((2, *joined.shape[:2], 1))
        for variable, row in np.argwhere(self.seen.any(axis=2)):
            seen = self.seen[variable, row] > 0
            times, values = self.t[row, seen], self.values[variable, row, seen]
            joined[variable, row] = np.interp(grid, times, values)
            spans[:, variable, row, 0] = times.min(), times.max()
        nearest = grid.clip(*spans)
        if usual is None:
            weights = (nearest == grid) + 1e-3
            usual = np.sum(joined * weights, axis=1) / weights.sum(axis=1)
        for variable, table in enumerate(usual):
            places = np.linspace(0, 1, len(table))
            joined[variable] += np.interp(grid, places, table) - np.interp(
                nearest[variable], places, table
            )
        return joined


def cells_of(s: Array, size: int) -> tuple[Indices, Array]:
    """Each time's cell in a table of `size` equal steps from 0 to 1, and its place in the cell."""
    places = s * (size - 1)
    cells = places.astype(np.intp).clip(0, size - 2)
    return cells, places - cells


def interpolate(tables: Array, s: Array) -> Array:
    """Row i of ... x n x size tables at the times in row i of `s`, by local cubics."""
    size, rows = tables.shape[-1], np.arange(tables.shape[-2])[:, None]
    first = (cells_of(s, size)[0] - 1).clip(0, size - 4)
    x = s * (size - 1) - first
    a, b, c, d = (tables[..., rows, first + k] for k in range(4))
    return a + x * (b - a + (x - 1) / 2 * (c - 2 * b + a + (x - 2) / 3 * (d - a + 3 * (b - c))))


def invert(tables: Array, s: Array) -> Array:
    """Where each increasing row of a table takes the values `s`."""
    grid = np.linspace(0, 1, tables.shape[1])
    return np.array([np.interp(s, row, grid) for row in tables])
