"""A family's likelihood as Gaussian working values and weights, at nodes along the curves.

The values are tallied at the nodes once, so no later step grows with their number. The Gaussian
has the likelihood's mean slope and curvature under the posterior (Opper and Archambeau 2009), which
is less biased for few or yes/no values than those at its mode.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from ..basis.basis import Basis
from ..core.arrays import Array, Mask
from ..data.observations import Observations
from .families import Linked, Tallies

_NODES_A_FUNCTION = 3
MAX_STEP = 2.0  # on the link's scale, beyond which the Gaussian is no guide
_LEAST_WEIGHT = 1e-10


def nodes_for(t: Array, basis: Basis) -> Array:
    """The distinct rising times, or as many among them as the basis needs."""
    count = _NODES_A_FUNCTION * basis.n_basis
    return t if len(t) <= 1.5 * count else np.quantile(t, np.linspace(0, 1, count))


def interpolation(t: Array, nodes: Array) -> sparse.csr_array:
    """len(t) x len(nodes): each time's shares of the two nodes beside it."""
    places = np.interp(t, nodes, np.arange(len(nodes)))
    left = np.minimum(places.astype(np.intp), len(nodes) - 2)
    shares, columns = np.column_stack([left + 1 - places, places - left]), left[:, None] + [0, 1]
    rows = np.arange(0, shares.size + 1, 2)
    return sparse.csr_array((shares.ravel(), columns.ravel(), rows), (len(t), len(nodes)))


def tallied(data: Observations, nodes: Array) -> Tallies:
    """n x nodes x variables."""
    if data.is_ragged:
        curve, t, values = data.points()
        shares = interpolation(t, nodes)
        places = shares.indices + len(nodes) * curve.repeat(2)
        size = len(t), len(data) * len(nodes)
        to_nodes = sparse.csr_array((shares.data, places, shares.indptr), size).T
    else:
        values, to_nodes = np.atleast_3d(data.values), interpolation(data.t, nodes).T.toarray()

    def summed(each: Array) -> Array:
        if data.is_ragged:
            return (to_nodes @ each).reshape(len(data), len(nodes), -1)
        return np.tensordot(each, to_nodes, (1, 1)).mT

    is_seen = ~np.isnan(values)
    counts = summed(is_seen[:1] if data.is_complete else is_seen)
    sums = summed(values if data.is_complete else np.where(is_seen, values, 0))
    return Tallies(np.broadcast_to(counts, sums.shape), summed(values == 0), sums)


class Sites(NamedTuple):
    """Some curves' tallies, and where each is thought to lie. All are n x nodes x variables."""

    tallies: Tallies
    offsets: Array  # what covariates add, which is no part of `eta`
    eta: Array
    variances: Array

    @classmethod
    def of(cls, data: Observations, nodes: Array, family: Linked, usual: Array) -> Self:
        """At first each node goes by its own values, and by the `usual` eta."""
        tallies, given = tallied(data, nodes), data.labels.effects
        zeros = np.zeros(tallies.sums.shape)
        offsets = zeros if given is None else np.atleast_3d(given(nodes))
        eta = family.guess(tallies, family.mean(usual + offsets)) - offsets
        return cls(tallies, offsets, eta, zeros)

    def rows(self, rows: Mask) -> Self:
        tallies = Tallies(*(each[rows] for each in self.tallies))
        return type(self)(tallies, *(each[rows] for each in self[1:]))

    def working(self, family: Linked) -> tuple[Array, Array]:
        """The values times their weights, and the weights."""
        centre, reach = self.eta + self.offsets, np.sqrt(self.variances)
        below, above = (family.slopes(self.tallies, centre + each) for each in (-reach, reach))
        weights = (below[1] + above[1]) / 2 + _LEAST_WEIGHT * self.tallies.counts
        return weights * self.eta + (below[0] + above[0]) / 2, weights

    def moved(self, eta: Array, variances: Array) -> Self:
        """Towards a new posterior."""
        step = (eta - self.eta).clip(-MAX_STEP, MAX_STEP)
        return self._replace(eta=self.eta + step, variances=variances.clip(0))


class Products:
    """Each node's products of pairs of functions, so that one call of BLAS serves all curves."""

    def __init__(self, functions: Array) -> None:
        """`functions` is nodes x m."""
        size = functions.shape[1]
        self._pairs = first, second = np.triu_indices(size)
        self._products = functions[:, first] * functions[:, second]
        self._doubled = (self._products * np.where(first == second, 1, 2)).T
        self._places = np.empty((size, size), np.intp)
        self._places[first, second] = self._places[second, first] = np.arange(len(first))
        self._upper = first * size + second

    def grams(self, weights: Array) -> Array:
        """n x m x m, from n x nodes weights."""
        return np.take(weights @ self._products, self._places, axis=1)

    def variances(self, covariances: Array) -> Array:
        """n x nodes, from n x m x m covariances."""
        return np.take(covariances.reshape(len(covariances), -1), self._upper, 1) @ self._doubled
