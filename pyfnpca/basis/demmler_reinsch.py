"""A basis turned into orthonormal functions that run from smooth to rough."""

from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from ..core.arrays import Array
from .basis import Basis
from .operators import Operator


class DemmlerReinsch(NamedTuple):
    """Functions with mean square 1 and no correlation, in which a penalty is diagonal.

    Attributes:
        to_basis: n_basis x m: the functions' coefficients.
        from_basis: m x n_basis: the inverse.
        roughness: Rising, as multiples of `unit`, so free of the units of time.
        unit: The least roughness that is not zero.
    """

    to_basis: Array
    from_basis: Array
    roughness: Array
    unit: float

    @classmethod
    @lru_cache(maxsize=1)  # a fit asks more than once
    def of(cls, basis: Basis, penalty: Operator | int | None = None) -> Self:
        if penalty is None:
            penalty = min(2, getattr(basis, "order", 3) - 1)
        root, rough_root = (
            basis.penalty_root(d) / np.sqrt(np.ptp(basis.domain)) for d in (0, penalty)
        )
        lengths = np.linalg.norm(root, axis=0)
        _, sizes, directions = np.linalg.svd(root / lengths)
        kept = sizes > 1e-8 * sizes[0]  # a redundant basis spans fewer functions than it has
        orthonormal = (directions[kept] / lengths).T / sizes[kept]
        _, rates, turn = np.linalg.svd(rough_root @ orthonormal)
        rates = np.where(rates > 1e-13 * rates[0], rates, 0)[::-1]
        to_basis = orthonormal @ turn[::-1].T
        unit = rates[rates > 0].min() ** 2 if rates.any() else 1.0
        return cls(to_basis, (root @ to_basis).T @ root, rates**2 / unit, unit)
