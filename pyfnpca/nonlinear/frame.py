"""The frame in which the network works: centred, scaled curves at Gauss-Legendre nodes.

Several variables lie one after the other along the axes of nodes and of coefficients.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import linalg

from ..basis.basis import Basis, gauss_legendre
from ..basis.families import BSplineBasis
from ..core.arrays import Array
from ..core.records import Recordable
from ..core.times import Domain
from ..data.curves import Curves
from ..data.observations import Observations
from ..linear.eigenproblem import metric_root
from ..linear.fpca import FPCA
from ..representation.moments import stack_variables, unstack_variables

_SPLINE_COUNTS = (9, 12, 15, 18, 24, 30, 39, 48, 63, 81, 102)
# An encoder's input is a linear score over sqrt(its eigenvalue + this share of the first).
_INPUT_FLOOR = 0.05
# The share of the bend that ten splines may miss.
_TOLERANCE = 0.003
_MAX_MARGIN = 0.05


def _splines(basis: Basis, span: Domain, size: int) -> BSplineBasis:
    """Cubic splines on `span` whose knots crowd where those of the data's basis do."""
    knots = basis.breaks if isinstance(basis, BSplineBasis) else np.array(span)
    edges = np.unique(knots.clip(*span))
    breaks = np.interp(np.linspace(0, 1, size - 2), np.linspace(0, 1, len(edges)), edges)
    return BSplineBasis(span, breaks=breaks)


def _fine_rule(basis: Basis, splines: BSplineBasis) -> tuple[Array, Array]:
    """Nodes on the splines' own span, and the roots of weights, exact for products of both."""
    edges, n_nodes = basis.panels()
    edges = np.union1d(edges.clip(*splines.domain), splines.breaks)
    t, weights = gauss_legendre(edges, max(n_nodes, splines.order))
    return t, np.sqrt(weights)[:, None]


def _choose_splines(basis: Basis, span: Domain, shapes: Array, n_curves: int) -> BSplineBasis:
    """The fewest that resolve `shapes` (n_basis x m), to a tolerance that grows with their cost."""
    t, roots = _fine_rule(basis, _splines(basis, span, _SPLINE_COUNTS[-1]))
    values = roots * (basis(t) @ shapes)
    for size in _SPLINE_COUNTS:
        splines = _splines(basis, span, size)
        missed = np.linalg.lstsq(roots * splines(t), values)[1].sum()
        if missed <= _TOLERANCE * (size / 10) ** 2 * np.sum(values**2) or 2 * size >= n_curves:
            break
    return splines


def _span(linear: FPCA, t: Array) -> Domain:
    """The domain, less any long margins with no times, where the default curves are level."""
    (start, end), margin = linear.domain_, _MAX_MARGIN * np.ptp(t)
    if linear.basis is not None:
        return start, end
    return (
        t.min() if t.min() - start > margin else start,
        t.max() if end - t.max() > margin else end,
    )


@dataclass(frozen=True)
class Frame(Recordable):
    """Maps between the data's basis and what the network reads and writes."""

    kind = "frame"
    basis: Basis
    splines: BSplineBasis  # of the weight functions, which are level beyond its domain
    mean: Array  # stacked coefficients
    scales: Array  # of each variable; scaled curves have mean square 1, summed over variables
    to_inputs: Array  # d x stacked coefficients: the leading linear scores, conditioned

    @classmethod
    def of(
        cls, linear: FPCA, curves: Curves, t: Array, n_splines: int | None, noise_edge: float
    ) -> Self:
        """For the curves that `linear` was fitted to, which were measured at times `t`."""
        basis, n_components = curves.basis, linear.n_components_
        rows, width = stack_variables(curves.coefs), np.ptp(basis.domain)
        mean, total = rows.mean(axis=0), linear.eigenvalues_.sum() / width
        root = np.kron(
            np.diag(np.sqrt(linear.variable_weights_ / total / width)), metric_root(basis)
        )
        centred = (rows - mean) @ root.T
        if len(centred) > len(root):
            centred = np.linalg.qr(centred, mode="r")
        _, spreads, axes = np.linalg.svd(centred / np.sqrt(len(rows)), full_matrices=False)
        count = min(3 * n_components + 6, len(rows) - 1)
        spreads, axes = spreads[:count, None], axes[:count]
        # Signs that rounding cannot flip make a fit repeat when the rows are shuffled.
        axes = axes * np.sign(axes @ np.sqrt(np.arange(1, len(root) + 1)))[:, None]
        to_inputs = axes @ root / np.sqrt(spreads**2 + _INPUT_FLOOR * spreads[0] ** 2)

        signal = np.sqrt(np.maximum(spreads**2 - noise_edge / linear.eigenvalues_.sum(), 0))
        bends = (signal * axes)[n_components:].reshape(-1, basis.n_basis)
        shapes = linalg.solve_triangular(metric_root(basis), bends.T)
        if n_splines:
            splines = _splines(basis, _span(linear, t), n_splines)
        else:
            splines = _choose_splines(basis, _span(linear, t), shapes, len(rows))
        return cls(basis, splines, mean, np.sqrt(total / linear.variable_weights_), to_inputs)

    @property
    def _nodes_a_span(self) -> int:
        return 3 if self.splines.n_basis <= 12 else 2

    @cached_property
    def _rule(self) -> tuple[Array, Array]:
        return gauss_legendre(self.splines.breaks, self._nodes_a_span)

    @property
    def nodes(self) -> Array:
        return self._rule[0]

    @property
    def weights(self) -> Array:
        """M x 1, adding to 1 for each variable."""
        return np.tile(self._rule[1] / self._rule[1].sum(), len(self.scales))[:, None]

    def each_variable(self, matrix: Array, stacked: Array) -> Array:
        """Apply `matrix` to each variable's rows of `stacked`."""
        blocks = stacked.reshape(len(self.scales), matrix.shape[1], stacked.shape[1])
        return (matrix @ blocks).reshape(len(self.scales) * len(matrix), stacked.shape[1])

    @cached_property
    def to_nodes(self) -> Array:
        """The L2 projection on polynomials in each span: point values would alias fine detail."""
        order, breaks = self._nodes_a_span, self.splines.breaks
        broken = [breaks[0], *np.repeat(breaks[1:-1], order), breaks[-1]]
        pieces = BSplineBasis(self.splines.domain, order=order, breaks=broken)
        t, roots = _fine_rule(self.basis, self.splines)
        products = (roots**2 * pieces(t)).T @ self.basis(t)
        return pieces(self.nodes) @ np.linalg.solve(pieces.gram(), products)

    @cached_property
    def to_basis(self) -> tuple[Array, Array]:
        """Times, and the matrix that projects a function's values there on the data's basis."""
        edges, n_nodes = self.basis.panels()
        spans = np.diff(self.basis.breaks) if isinstance(self.basis, BSplineBasis) else None
        # Least squares needs no exact rule, and two points a span suit even cubic splines.
        is_plain = spans is not None and n_nodes == 4 and spans.max() < 3 * spans.min()
        edges = np.union1d(edges, self.splines.breaks)
        t, weights = gauss_legendre(edges, 2 if is_plain else max(n_nodes, 4))
        q, r = np.linalg.qr(self.basis(t) * np.sqrt(weights)[:, None])
        return t, linalg.solve_triangular(r, q.T * np.sqrt(weights))

    def scaled(self, curves: Curves) -> Array:
        """Stacked coefficients x n in the data's basis, centred and scaled."""
        rows = stack_variables(curves.project(self.basis).coefs) - self.mean
        return (rows / np.repeat(self.scales, self.basis.n_basis)).T

    def curves(self, scaled: Array) -> Curves:
        """The inverse of `scaled`, always with an axis of variables."""
        rows = scaled.T * np.repeat(self.scales, self.basis.n_basis) + self.mean
        return Curves(self.basis, unstack_variables(rows, self.scales.shape))

    def inputs(self, curves: Curves) -> Array:
        """d x n."""
        return self.to_inputs @ (stack_variables(curves.project(self.basis).coefs) - self.mean).T

    def at_nodes(self, curves: Curves) -> Array:
        """M x n."""
        return self.each_variable(self.to_nodes, self.scaled(curves))

    def binned(self, data: Observations, guesses: Curves) -> tuple[Array, Array]:
        """Values and weights, M x n, with each measured point at its nearest node.

        A point moves there parallel to `guesses`, so that only the guess's error in slope over that
        short way enters the value.
        """
        points = data.points()
        errors = (points.values - guesses.at(points.curve, points.t)) / self.scales
        node = np.searchsorted((self.nodes[1:] + self.nodes[:-1]) / 2, points.t)
        counts, sums = np.zeros((2, len(self.scales), len(self.nodes), len(data)))
        place: Any = (slice(None), node, points.curve)
        np.add.at(counts, place, ~np.isnan(errors.T))
        np.add.at(sums, place, np.nan_to_num(errors.T))
        values = self.at_nodes(guesses) + (sums / counts.clip(1)).reshape(-1, len(data))
        weights = counts * len(data) / counts.sum(axis=(1, 2), keepdims=True).clip(1)
        return values, weights.reshape(values.shape)
