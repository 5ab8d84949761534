"""Turning complete curves into coefficients as in training, and other dense curves to match."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.interpolate import make_interp_spline

from ..basis.basis import Basis
from ..basis.operators import Operator
from ..core.arrays import Array, Mask, whole_number
from ..core.limits import MAX_STACKED_SIZE
from ..core.records import Recordable
from ..data.curves import Curves, combine
from ..data.observations import Observations
from ..model.moments import Moments, stack_variables
from ..smoothing.groups import series_groups
from ..smoothing.least_squares import smoother_matrix
from ..smoothing.margins import widened

# A curve is dense if it has a point this near to everywhere, as a share of the domain. That is
# eight points to a wave of a fifth of the domain.
NEAR = 1 / 40
_BAND_VALUES = 2**18  # with fewer, preparing the blocks would not pay
_BLOCK_FUNCTIONS = 8
_MAX_BAND_CONDITION = 1e3  # its square still leaves ten digits


def check_stacked_size(n_basis: int, n_variables: int) -> None:
    whole_number(
        n_basis * n_variables, "n_basis times the number of variables", 0, MAX_STACKED_SIZE
    )


@dataclass(frozen=True)
class GridFit(Recordable):
    """Penalised least squares at the training times `t`, which are None after a fit on `Curves`."""

    kind = "grid_fit"
    basis: Basis
    t: Array | None = None
    lam: float = 0.0
    penalty: Operator | int | None = None
    inner: Basis | None = None  # what is fitted, if `basis` only widens it

    @classmethod
    def typical(
        cls, data: Observations, basis: Basis, lam: float, penalty: Operator | int | None
    ) -> Self:
        """What `lam` would do to a curve with no gaps, measured as these typically are."""
        t = data.points().t
        grid = np.unique(t)
        if data.is_ragged:
            grid = np.quantile(t, np.linspace(0, 1, 500))
            lam *= len(grid) * len(data) / len(t)
        wide = widened(basis, data.domain)[0]
        return cls(wide, grid, lam, penalty, None if wide == basis else basis)

    @cached_property
    def hat(self) -> Array:
        """The matrix that smooths coefficients as `matrix` smooths their values."""
        return self.matrix @ self.basis(self.t)

    @cached_property
    def matrix(self) -> Array:
        """n_basis x T."""
        basis = self.inner or self.basis
        root = basis.penalty_root(self.penalty) if self.lam else None
        matrix = smoother_matrix(basis(self.t), root, self.lam)
        return widened(basis, self.basis.domain)[1] @ matrix if self.inner else matrix

    def takes(self, data: Observations) -> bool:
        return data.is_complete and self.t is not None and np.array_equal(data.t, self.t)

    def is_partial(self, data: Observations) -> Mask:
        partial = np.zeros(len(data) * data.n_variables, bool)
        if not self.takes(data):
            for series, t, *_ in series_groups(data):
                partial[series] = not self.is_dense(t)
        return partial.reshape(len(data), -1).any(axis=1)

    def __call__(self, data: Observations) -> Curves:
        return Curves(self.basis, combine(data.values, self.matrix)).with_labels(data.labels)

    def moments(self, data: Observations) -> Moments:
        """Of the smoothed curves' coefficients.

        A spline is zero at most times, so its products with the values are cheap. Where rounding
        allows, the moments of those products are taken, and turned into the coefficients' after.
        """
        if data.variable_shape or data.size < _BAND_VALUES or self._band is None:
            return Moments.of(stack_variables(self(data).coefs))
        blocks, inverse = self._band
        products = np.empty((self.basis.n_basis, len(data)))
        for functions, times, block in blocks:
            np.matmul(block, data.values[:, times].T, out=products[functions])
        mean = products.mean(axis=1)
        products -= mean[:, None]  # in place, which spares a copy
        return Moments(len(data), mean, products @ products.T).mapped(inverse)

    @cached_property
    def _band(self) -> tuple[list[tuple[slice, slice, Array]], Array] | None:
        """The transposed design's blocks that are not zero, and the normal matrix's inverse."""
        design = self.basis(self.t)
        normal = design.T @ design
        if self.lam:
            normal += self.lam * self.basis.penalty(self.penalty)
        if (
            self.inner
            or not design.any(axis=0).all()
            or np.linalg.cond(normal) > _MAX_BAND_CONDITION
        ):
            return None
        blocks = []
        for start in range(0, self.basis.n_basis, _BLOCK_FUNCTIONS):
            functions = slice(start, start + _BLOCK_FUNCTIONS)
            support = np.flatnonzero(design[:, functions].any(axis=1))
            times = slice(support[0], support[-1] + 1)
            blocks.append((functions, times, design[times, functions].T.copy()))
        return blocks, np.linalg.inv(normal)

    def restore(self, predicted: Curves, data: Observations, hat: Array | None) -> Curves:
        """Add to each dense curve's prediction what the prediction missed at its points.

        A prediction shrinks towards the training curves. A dense curve needs no such help, and
        with its residuals restored it gets its own L2 products, however unusual it is. `hat`, if
        any, smooths the predictions.
        """
        coefs = np.atleast_3d(predicted.coefs).transpose(0, 2, 1).copy()
        before = coefs.reshape(-1, self.basis.n_basis)
        series = before if hat is None else before @ hat.T
        for rows, t, values, _ in series_groups(data):
            if not self.is_dense(t):
                continue
            if self.t is not None and np.array_equal(t, self.t):
                series[rows] = values @ self.matrix.T
                continue
            edges = np.concatenate([data.domain[:1], (t[1:] + t[:-1]) / 2, data.domain[1:]])
            responses = np.diff(self._step_responses(edges), axis=0)
            series[rows] += values @ responses - before[rows] @ (self.basis(t).T @ responses)
        coefs = series.reshape(coefs.shape).transpose(0, 2, 1).reshape(predicted.shape)
        return Curves(self.basis, coefs).with_labels(predicted.labels)

    @cached_property
    def _reach(self) -> tuple[Array, Array]:
        """Times, and how near to each a dense curve has a point."""
        grid = np.linspace(*self.basis.domain, 201) if self.t is None else self.t
        gaps = np.pad(np.diff(grid), 1)
        return grid, 1.001 * np.maximum(gaps[1:], gaps[:-1]).clip(NEAR * np.ptp(grid))

    def is_dense(self, t: Array) -> bool:
        """Whether these increasing times come near enough to every training time."""
        grid, reach = self._reach
        return bool((np.searchsorted(t, grid - reach) < np.searchsorted(t, grid + reach)).all())

    @cached_property
    def _step_responses(self) -> Callable[[Array], Array]:
        """As a function of s: the smoothed coefficients of a curve that is 1 until s, then 0."""
        nodes, weights = self.basis.quadrature()
        design = self.basis(nodes)
        weighted = design * weights[:, None]
        responses = weighted @ np.linalg.pinv(design.T @ weighted, hermitian=True)
        if self.t is not None:
            responses = responses @ self.hat.T
        edges = self.basis.domain[0] + np.append(0, np.cumsum(weights))
        edges, distinct = np.unique(edges, return_index=True)
        totals = np.cumsum(np.pad(responses, ((1, 0), (0, 0))), axis=0)
        return make_interp_spline(edges, totals[distinct], k=1)
