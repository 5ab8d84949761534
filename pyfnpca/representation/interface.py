"""What every way from measurements to curves can do."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from ..basis.basis import Basis, gram
from ..core.arrays import Array, Indices, Mask
from ..core.records import Recordable
from ..core.times import Domain
from ..data.curves import Curves
from ..data.inputs import Data
from ..data.observations import Observations
from ..data.pieces import Pieces
from .gaussian_process import GaussianProcess
from .moments import Moments, stack_variables


class Resampler(NamedTuple):
    """Moments of bootstrap samples, in coordinates that a given matrix makes of coefficients."""

    axes: Array  # orthonormal columns that hold the curves
    # From each curve's number of copies to the mean coefficients, and the covariance on the axes.
    draw: Callable[[Indices], tuple[Array, Array]]


class Representation(Recordable, ABC):
    """Measurements as curves in one basis: each curve's mean and variance, and their moments."""

    process: GaussianProcess  # the distribution of a new curve
    lam: float
    noise_variance: Array  # of a measurement about its curve, for each variable

    @property
    @abstractmethod
    def basis(self) -> Basis: ...

    @property
    @abstractmethod
    def supported_basis(self) -> Basis:
        """The splines that `basis` only continues level, beyond the data; else `basis` itself."""

    def signal(self, covariance: Array) -> Array | None:
        """What a covariance from `moments` would be without noise; None to take it as it is."""
        return None

    @property
    def rank(self) -> int | None:
        """How many components the points support, where they limit that."""
        return None

    @abstractmethod
    def curves(self, data: Data) -> Curves:
        """Each curve as its points show it. `Curves` are taken as they are."""

    @abstractmethod
    def is_partial(self, data: Observations) -> Mask:
        """Whether a curve has so few points that the other curves must help to complete it."""

    def variance(self, data: Observations, t: Array) -> Array:
        """The n x len(t) x p variance of a new measurement of each curve, given its points."""
        return self.process.variance(data, t)

    def coefficients(self, data: Data) -> Array:
        """Those of `curves` in `basis`, one variable after the other."""
        curves = self.curves(data)
        if curves.basis != self.basis:
            raise ValueError(f"The curves are in {curves.basis!r}. Smooth them in `basis_`.")
        return stack_variables(curves.coefs)

    def moments(self, data: Data) -> Moments:
        """Of the curves' coefficients."""
        return Moments.of(self.coefficients(data))

    def products(self, data: Data, functions: Curves, support: Domain) -> Array:
        """n x K x p: the L2 products of each curve with K functions, for each variable."""
        curves = self.curves(data)
        loadings = gram(curves.basis, functions.basis, support) @ np.atleast_3d(functions.coefs)
        return variable_products(curves.coefs, loadings)

    def updated(self, moments: Moments) -> Self:
        """The same, having learnt from these moments of all the training curves."""
        return self

    def resampling_cost(self, n_curves: int) -> float:
        """About how many operations a resample takes, if it needs a refit; else 0."""
        return 0

    @abstractmethod
    def resampler(self, pieces: Pieces, moments: Moments, matrix: Array, count: int) -> Resampler:
        """For the training curves and their moments, exact in the first `count` components."""


def variable_products(rows: Array, loadings: Array) -> Array:
    """n x K x p from n x m (x p) rows and K x m x p loadings."""
    pairs = zip(np.atleast_3d(rows).transpose(2, 0, 1), loadings.T, strict=True)
    return np.stack([(weights.T @ part.T).T for part, weights in pairs], axis=2)
