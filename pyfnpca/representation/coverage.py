"""How much of the range a curve's points cover, and what their residuals add to its prediction."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, sparse

from ..basis.basis import Basis, gram, weighted_products
from ..core.arrays import Array, Indices, Mask
from ..core.times import Domain
from ..data.observations import Observations
from ..data.points import Points
from ..smoothing.margins import widened
from ..smoothing.resolution import is_even_grid

DENSE = 0.9  # of the range, which a curve's points must cover for it to stand alone
_MAX_SPAN = 1.5  # mean spans: a point beside a long step would bring in much of its noise


@dataclass(frozen=True)
class Coverage:
    """A point stands for the times nearest to it, as far as its reach or half a training step."""

    basis: Basis  # as fitted
    domain: Domain  # to which that is widened
    grid: Array  # the training times, if the curves shared them; else empty
    reach: float  # as a share of the range

    def _spans(self, curve: Indices, t: Array) -> Array:
        """The share of the range that each point stands for."""
        start, end = self.basis.domain
        inside, is_first = t.clip(start, end), np.diff(curve, prepend=-1) != 0
        before = np.where(is_first, inside - start, np.diff(inside, prepend=0) / 2)
        after = np.where(np.roll(is_first, -1), end - inside, np.roll(before, -1))
        reach = np.full(len(t), self.reach * (end - start))
        if len(self.grid):
            steps = np.pad(np.diff(self.grid), 1, "edge")
            reach = reach.clip(np.interp(t, self.grid, np.maximum(steps[1:], steps[:-1]) / 2))
        spans = np.minimum(before, reach) + np.minimum(after, reach)
        return spans * (t == inside) / (end - start)

    def is_whole(self, data: Observations) -> bool:
        """Whether these are complete curves at the training times."""
        return data.is_complete and np.array_equal(data.t, self.grid)

    def is_partial(self, data: Observations) -> Mask:
        if self.is_whole(data):
            return np.zeros(len(data), bool)
        curve, t, values = data.points()
        covered = self._spans(curve, t) * np.mean(~np.isnan(values), axis=1)
        return np.bincount(curve, covered, len(data)) < DENSE

    @cached_property
    def least_squares(self) -> Array | None:
        """From values at the training times to coefficients, if those times are about even."""
        if self.basis.domain != self.domain or not is_even_grid(self.grid, self.basis):
            return None
        normal = weighted_products(self.basis, self.basis, self.grid, np.ones(len(self.grid)))
        return linalg.solve(normal, self.basis(self.grid).T, assume_a="pos")

    @cached_property
    def _from_means(self) -> Array:
        """From a function's mean products with the basis to its widened coefficients."""
        widen = widened(self.basis, self.domain)[1] * np.ptp(self.basis.domain)
        return np.linalg.solve(gram(self.basis, self.basis), widen.T)

    def restored(self, residuals: Points, n_curves: int) -> Array:
        """The coefficients of one variable's residuals, times the square of each curve's cover."""
        is_first = (np.diff(residuals.curve, prepend=-1) != 0) | (
            np.diff(residuals.t, prepend=0) != 0
        )
        (curve, t, _), ties = residuals.where(is_first), np.cumsum(is_first) - 1
        values = np.bincount(ties, residuals.values) / np.bincount(ties)  # replicates count as one
        times, place = np.unique(t, return_inverse=True)
        spans = self._spans(curve, t)
        covered = np.bincount(curve, spans)[curve]
        values, shape = values * covered**2, (n_curves, len(times))
        is_on_grid = np.bincount(curve, ~np.isin(t, self.grid))[curve] == 0
        coefs = np.zeros((n_curves, widened(self.basis, self.domain)[0].n_basis))
        if self.least_squares is not None and is_on_grid.any():
            matrix = self.least_squares.T[np.searchsorted(self.grid[:-1], times)]
            coefs += sparse.csr_array((values * is_on_grid, (curve, place)), shape) @ matrix
            values = values * ~is_on_grid
        if values.any():
            values = values * np.minimum(spans, _MAX_SPAN * covered / np.bincount(curve)[curve])
            design = self.basis.design(times.clip(*self.basis.domain))
            coefs += sparse.csr_array((values, (curve, place)), shape) @ design @ self._from_means
        return coefs
