"""The fit under a family with a link: that of working values, which are renewed in each round."""

from dataclasses import replace

import numpy as np

from ..basis.basis import Basis
from ..core.arrays import Array
from ..data.observations import Observations
from .families import Linked
from .layout import Layout
from .measurements import Measurements
from .precision import ByFunctions, Sums
from .remainder import Score, updated_alone
from .sites import Products, Sites, interpolation, nodes_for
from .state import State
from .variable import Block, Part, Variable

_DISPERSION_POINTS = 6_000
_MEAN_SQUARE = 10.0  # of a function on the link's scale, before anything is known


class LinkedVariable(Variable):
    """Its noise is known: it is the inverse of the weights, whose mean `noise` stands for."""

    def __init__(self, data: Measurements, n_known: int) -> None:
        super().__init__(data, 0, n_known, 0)
        self.design = data.basis.design(data.t) @ data.frequencies.to_basis
        self._products = Products(self.design)

    def take(self, weighted_values: Array, weights: Array, counts: Array) -> None:
        """New working values, times their weights."""
        self._known_noise = self.noise = counts.sum() / weights.sum()
        weighted_values = (weighted_values - self.data.level * weights) * self.noise
        weights = weights * self.noise
        values, normal = weighted_values / np.sqrt(weights + 1e-300), self._products.grams(weights)
        self._working = Sums(
            self.design[None], values, counts, weighted_values @ self.design, normal, False
        )

    def integrate(self, blocks: list[Block]) -> None:
        self._blocks, self.noise = blocks, self._known_noise
        self.precisions = [ByFunctions(self._working, self.remainder, self.noise)]

    def _target(self, score: Score, only_noise: bool) -> tuple[Array, float]:
        found = self.remainder if only_noise else updated_alone(score, self.remainder, self._shapes)
        return found, self.noise

    def at_nodes(self, part: Part) -> tuple[Array, Array]:
        """The posterior means and variances of the curves."""
        assert isinstance(part.precision, ByFunctions)
        coefs = part.mean @ self.functions.T + self.remainder * part.left
        moved = self.functions - self.remainder[:, None] * part.weighted
        covariances = moved @ part.covariance @ moved.mT + part.precision.remainder_covariance()
        return coefs @ self.design.T + self.data.level, self._products.variances(covariances)


class LinkedState(State):
    variables: list[LinkedVariable]  # type: ignore[assignment]
    family: Linked

    def __init__(self, data: Observations, basis: Basis, layout: Layout, family: Linked) -> None:
        curve, t, values = data.points()
        self.family, self.nodes = family, nodes_for(np.unique(t), basis)
        counts = np.sum(~np.isnan(values), axis=0)
        levels = family.link(
            (np.nansum(values, axis=0) + 0.5 * np.nanmax(values, initial=0)) / (counts + 1)
        )
        self._sites = Sites.of(data, self.nodes, family, levels)
        super().__init__(Observations(self._sites.eta, self.nodes), basis, 0, layout)
        self.density = min(float(np.mean(counts)) / len(data) / basis.n_basis, 1)
        self.longest = min(self.longest, int(np.bincount(curve).max()) * data.n_variables)
        self.variables = [
            LinkedVariable(
                replace(each.data, scale=1.0, mean_square=_MEAN_SQUARE), layout.design.shape[1]
            )
            for each in self.variables
        ]
        # Evenly through the sorted values, so that the sample has the data's share of zeros.
        drawn = np.random.default_rng(0).permutation(len(t))[: 50 * _DISPERSION_POINTS]
        ranks = np.linspace(0, len(drawn), min(len(drawn), _DISPERSION_POINTS), endpoint=False)
        some = drawn[np.lexsort(values[drawn].T)][(ranks + np.diff(ranks).mean() / 2).astype(int)]
        self._points = curve[some], interpolation(t[some], self.nodes), values[some]
        self._take()

    @property
    def curvatures(self) -> Array:
        """Of the deviance, on average, for each variable."""
        eta = self._sites.eta + self._sites.offsets
        found = self.family.distance_slopes(self.family.mean(eta), eta)[1]
        return np.average(found, axis=(0, 1), weights=self._sites.tallies.counts)

    def _take(self) -> None:
        arrays = *self._sites.working(self.family), self._sites.tallies.counts
        for v, variable in enumerate(self.variables):
            variable.take(*(each[..., v] for each in arrays))

    def _at_points(self, values: Array) -> Array:
        curves, shares, _ = self._points
        beside = values[curves[:, None], shares.indices.reshape(-1, 2)]
        return np.einsum("ik,ikv->iv", shares.data.reshape(-1, 2), beside)

    def renew(self, parts: list[list[Part]]) -> None:
        found = [v.at_nodes(part) for v, (part,) in zip(self.variables, parts, strict=True)]
        self._sites = sites = self._sites.moved(*np.stack(found, axis=-1))
        eta, variances = map(self._at_points, (sites.eta + sites.offsets, sites.variances))
        etas = eta + np.multiply.outer([-1, 1], np.sqrt(variances))
        self.family = self.family.fitted(self._points[2], etas)
        self._take()

    def adapt_noise(self, parts: list[list[Part]]) -> list[bool]:
        return [False] * len(parts)
