"""What every basis can do: evaluate itself, and integrate its products exactly."""

from abc import ABC, abstractmethod
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import sparse

from ..core.arrays import Array, read_only, whole_number
from ..core.records import Recordable
from ..core.times import Domain, as_domain, as_times, clip_to_domain
from .operators import Operator
from .penalty_matrix import PenaltyMatrix

# Integrates a product of two smooth functions to rounding, on a panel of one wavelength.
SMOOTH_PANEL_NODES = 16


def gauss_legendre(edges: Array, n_nodes: int) -> tuple[Array, Array]:
    """Nodes and weights of the rule with `n_nodes` between each pair of neighbouring edges."""
    nodes, weights = np.polynomial.legendre.leggauss(n_nodes)
    half_widths = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half_widths * (1 + nodes)).ravel(), (half_widths * weights).ravel()


class Basis(Recordable, ABC):
    """An immutable set of functions on an interval.

    Attributes:
        domain: The interval, as (start, end).
        drop: Positions, from 0, of the functions left out (fda's `dropind` minus one).
        n_basis: The number of functions that remain.
    """

    domain: Domain
    drop: tuple[int, ...]
    n_basis: int

    def _freeze(self, domain: Any, size: int, drop: Any, **attributes: Any) -> None:
        dropped = {whole_number(i, "A position in drop", 0, size - 1) for i in drop}
        if len(dropped) == size:
            raise ValueError("drop removes every basis function. Keep at least one.")
        vars(self).update(
            attributes,
            domain=as_domain(domain),
            drop=tuple(sorted(dropped)),
            n_basis=size - len(dropped),
        )

    @abstractmethod
    def _evaluate(self, t: Array, deriv: int) -> Array:
        """All functions, the dropped ones too."""

    @abstractmethod
    def panels(self) -> tuple[Array, int]:
        """Edges, and the Gauss nodes between each two that integrate products exactly."""

    def default_operator(self) -> Operator:
        """The roughness that fda penalises for this kind of basis."""
        return Operator(0)

    def __call__(self, t: Any, deriv: int | Operator = 0) -> Array:
        """The len(t) x n_basis values, derivatives, or values under an operator."""
        times = clip_to_domain(as_times(t), self.domain)
        values = np.sum([w * self._evaluate(times, d) for d, w in Operator(deriv).terms()], axis=0)
        return np.delete(values, self.drop, axis=1) if self.drop else values

    def design(self, t: Array, deriv: int | Operator = 0) -> Any:
        """The values as a matrix to multiply by, which is sparse if most of them are zero."""
        return self(t, deriv)

    def quadrature(self, other: "Basis | None" = None) -> tuple[Array, Array]:
        """Nodes and weights that are exact for products with the functions of `other`."""
        other = other or self
        if not np.allclose(self.domain, other.domain, rtol=0, atol=1e-10 * np.ptp(self.domain)):
            raise ValueError(
                f"The bases have different domains, {self.domain} and {other.domain}. "
                "Build both on the same one."
            )
        (edges, n_nodes), (other_edges, other_nodes) = self.panels(), other.panels()
        return gauss_legendre(np.union1d(edges, other_edges), max(n_nodes, other_nodes))

    def gram(self, other: "Basis | None" = None) -> Array:
        """The L2 inner products of these functions (rows) with those of `other`, or their own."""
        return weighted_products(self, other or self, *self.quadrature(other))

    def penalty_root(self, operator: Operator | PenaltyMatrix | int | None = None) -> Array:
        """A square S with S'S = `penalty(operator)`; solving with it loses half the digits less."""
        if isinstance(operator, PenaltyMatrix):
            return operator.root(self.n_basis)
        return _penalty_root(self, self.checked_operator(operator))

    def penalty(self, operator: Operator | int | None = None) -> Array:
        """The inner products of the functions under `operator` (None: fda's default)."""
        root = self.penalty_root(operator)
        return root.T @ root

    def checked_operator(self, operator: Any) -> Any:
        if isinstance(operator, PenaltyMatrix):
            return operator
        return self.default_operator() if operator is None else Operator(operator)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"A basis is immutable. Build a new one to change {name}.")

    def _key(self) -> tuple[Any, ...]:
        return (self.kind, *(tuple(np.ravel(field)) for field in self._fields().values()))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Basis) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        return f"{type(self).__name__}(domain={self.domain}, n_basis={self.n_basis})"


@lru_cache(maxsize=2)  # a fit asks for the Gram matrix's and the penalty's, each more than once
def _penalty_root(basis: Basis, operator: Operator) -> Array:
    nodes, weights = basis.quadrature()
    return read_only(np.linalg.qr(np.sqrt(weights)[:, None] * basis(nodes, operator), mode="r"))


@lru_cache(maxsize=4)
def gram(basis: Basis, other: Basis, support: Domain | None = None) -> Array:
    """The bases' L2 products over `support` or their domain. Every piece of the data needs them."""
    if support is None or basis.domain == other.domain == support:
        return read_only(basis.gram(None if other == basis else other))
    (edges, n_nodes), (other_edges, other_nodes) = basis.panels(), other.panels()
    edges = np.unique(np.concatenate([edges, other_edges]).clip(*support))
    rule = gauss_legendre(edges, max(n_nodes, other_nodes))
    return read_only(weighted_products(basis, other, *rule))


def weighted_products(
    basis: Basis, other: Basis, t: Array, weights: Array, deriv: int | Operator = 0
) -> Array:
    """The weighted sums over t of the products of two bases' functions, or of their derivatives."""
    values = basis.design(t, deriv)
    products = (values.T * weights) @ (values if other is basis else other.design(t, deriv))
    return products.toarray() if sparse.issparse(products) else products
