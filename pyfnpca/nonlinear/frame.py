"""The frame in which the network works: centred, scaled curves at Gauss-Legendre nodes.

Several variables lie one after the other along the axes of nodes and of coefficients.
"""

from dataclasses import dataclass, replace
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
from ..linear.eigenproblem import steady_signs
from ..linear.fpca import FPCA
from ..model.moments import stack_variables, unstack_variables

_SPLINE_COUNTS = (9, 12, 15, 18, 24, 30, 39, 48, 63, 81, 102)
# The linear scores that training works on. They hold all but a trace of what K scores can explain.
_N_INPUTS = 40
# Chance takes the largest eigenvalue of noise a little past its limit for large samples.
_EDGE_MARGIN = 1.2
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


def _choose_splines(basis: Basis, shapes: Array, n_curves: int) -> BSplineBasis:
    """The fewest that resolve `shapes` (n_basis x m), to a tolerance that grows with their cost."""
    span = basis.domain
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
    to_inputs: Array  # d x stacked coefficients: the leading linear scores

    def unit(self, variable_weights: Array) -> float:
        """The L2 length of a scaled curve with mean square 1."""
        return float(self.scales[0] * np.sqrt(variable_weights[0] * np.ptp(self.splines.domain)))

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

    def to_splines(self, values: Array) -> Array:
        """Stacked spline coefficients of the functions with these M x n values at the nodes."""
        roots = np.sqrt(self._rule[1])
        inverse = np.linalg.pinv(roots[:, None] * self.splines(self.nodes))
        return self.each_variable(inverse * roots, values)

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


@dataclass(frozen=True)
class PrincipalAxes:
    """The principal components of the smoothed curves, scaled to a total variance of 1."""

    frame: Frame  # with the finest splines that are worth having
    harmonics: Array  # d x M, at its nodes
    scores: Array  # d x n
    variances: Array  # d
    points_a_curve: float
    noise: float  # the variance that white measurement noise gives each score
    edge: float  # the largest that it gives any, by Marchenko and Pastur

    @classmethod
    def of(cls, linear: FPCA, curves: Curves, data: Observations) -> Self:
        """For the data that `linear` was fitted to, and their smoothed curves."""
        basis, weights, rows = curves.basis, linear.variable_weights_, stack_variables(curves.coefs)
        t = data.t if data.is_complete else data.points().t
        size = basis.n_basis * (1 if isinstance(basis, BSplineBasis) else 3)
        splines = _splines(basis, _span(linear, t), int(np.clip(size, 9, _SPLINE_COUNTS[-1])))
        frame = Frame(basis, splines, rows.mean(axis=0), weights**-0.5, np.empty(0))
        roots = np.sqrt(frame.weights[:, 0])
        values = frame.at_nodes(curves).T * roots
        total = np.mean(np.sum(values**2, axis=1)) + 1e-300
        values /= np.sqrt(total)
        variances, axes = _principal_axes(values, max(_N_INPUTS, 3 * linear.n_components_ + 6))

        places = np.tile(np.interp(frame.nodes, splines.domain, [0, 1]), len(weights))
        axes *= steady_signs(axes / roots, variances, places, roots**2)[:, None]
        scales = np.sqrt(total / weights)
        to_inputs = frame.each_variable(frame.to_nodes.T, (axes * roots).T).T
        frame = replace(
            frame, scales=scales, to_inputs=to_inputs / np.repeat(scales, basis.n_basis)
        )

        n_points = len(t) if data.is_complete else len(t) / len(data)
        noise = np.max(linear.noise_variance_ * weights) / n_points / total
        shape = min(basis.n_basis, n_points) * len(weights) / len(rows)
        edge = max(_EDGE_MARGIN * noise * (1 + np.sqrt(shape)) ** 2, 1e-9)
        return cls(frame, axes / roots, axes @ values.T, variances, n_points, noise, edge)

    def fine_frame(self, n_splines: int | None) -> Frame:
        if n_splines is None:
            return self.frame
        splines = _splines(self.frame.basis, self.frame.splines.domain, n_splines)
        return replace(self.frame, splines=splines)

    def coarse_frame(self, n_splines: int | None, count: int) -> Frame:
        """With the fewest splines that resolve what `count` linear scores leave, unless given."""
        if n_splines is not None:
            return self.fine_frame(n_splines)
        fine, signal = self.frame, np.sqrt(np.maximum(self.variances - self.edge, 0))[:, None]
        bends = fine.to_splines((signal * self.harmonics)[count : 3 * count + 6].T)
        shapes = bends.T.reshape(-1, fine.splines.n_basis).T
        return replace(fine, splines=_choose_splines(fine.splines, shapes, len(self.scores.T)))


def _principal_axes(rows: Array, count: int) -> tuple[Array, Array]:
    """Up to `count` variances above rounding, and their axes as rows."""
    is_wide = rows.shape[1] > len(rows)
    products = (rows @ rows.T if is_wide else rows.T @ rows) / len(rows)
    size = len(products)
    variances, axes = linalg.eigh(products, subset_by_index=[max(size - count, 0), size - 1])
    variances, axes = variances[variances > 1e-12][::-1], axes.T[variances > 1e-12][::-1]
    return variances, axes @ rows / np.sqrt(variances * len(rows))[:, None] if is_wide else axes
