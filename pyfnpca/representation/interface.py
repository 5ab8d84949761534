"""What every way from measurements to curves can do."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from ..basis.basis import Basis, gram
from ..core.arrays import Array, Indices, Mask
from ..core.records import Recordable
from ..core.times import Domain
from ..data.curves import Curves
from ..data.inputs import Data
from ..data.observations import Observations
from ..data.pieces import Pieces
from ..model.families import GAUSSIAN, Family
from ..model.moments import Moments, stack_variables, unstack_variables
from ..model.process import GaussianProcess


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
    is_sparse = False  # whether most training curves were partial

    @property
    @abstractmethod
    def basis(self) -> Basis: ...

    @property
    @abstractmethod
    def supported_basis(self) -> Basis:
        """The splines that `basis` only continues level, beyond the data; else `basis` itself."""

    @property
    def rank(self) -> int | None:
        """How many components the points support, if a model says."""
        return None

    @property
    def sparse_rank(self) -> int | None:
        return self.rank if self.is_sparse else None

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

    def is_exact(self, data: Observations) -> bool:
        """Whether `coefficients` are linear in these curves' values, and need no other curves."""
        return False

    @property
    def family(self) -> Family:
        return GAUSSIAN

    def deviations(
        self, data: Observations, start: Array, splines: Array
    ) -> Callable[[Array], Array]:
        """From a shift of each curve's expected coefficients, to its completed deviation.

        What a completion leaves at the points is added in these few `splines`, by the mean weight
        that the curves give them. So the deviations answer to any smooth shift.
        """
        (curve, t, values), mean = data.points(), self.process.mean
        # With one size of noise for all curves, the completion is linear.
        process = replace(self.process, scales=np.array([[1.0, 1, 0]]))
        linear = replace(self, process=process)  # type: ignore[type-var]
        times, place = np.unique(t, return_inverse=True)
        design, to_splines = self.basis.design(times) @ splines.T, []
        for is_seen in ~np.isnan(values.T):
            usual = design.T * np.bincount(place, is_seen) @ design / len(data)
            to_splines.append(design @ np.linalg.pinv(usual, 1e-10, True))

        def at_points(rows: Array) -> Array:
            return Curves(self.basis, unstack_variables(rows, data.variable_shape)).at(curve, t)

        def completed(shift: Array) -> Array:
            left = values - at_points(start + shift - mean)
            rows = linear.coefficients(data.with_values(left))
            missed, shape = np.nan_to_num(left - at_points(rows)).T, (len(data), len(times))
            pairs = zip(missed, to_splines, strict=True)
            parts = [
                sparse.csr_array((x, (curve, place)), shape) @ each @ splines for x, each in pairs
            ]
            return rows - mean + np.hstack(parts)

        return completed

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

    def resampler(self, pieces: Pieces, moments: Moments, matrix: Array) -> Resampler:
        """For the training curves and their moments."""
        coefs = pieces.gather(self.coefficients)[1]
        mapped = (coefs - coefs.mean(axis=0)) @ matrix.T
        axes = np.linalg.svd(np.vstack([mapped, matrix @ moments.mean]), False)[2].T
        reduced, to_axes = mapped @ axes, axes.T @ matrix
        # What partial curves leave unseen, less the noise, is the same in every resample.
        offset = to_axes @ moments.second() @ to_axes.T - Moments.of(reduced).second()
        shift = moments.mean - coefs.mean(axis=0)

        def draw(copies: Indices) -> tuple[Array, Array]:
            rows = np.repeat(reduced, copies, axis=0)
            return copies @ coefs / len(rows) + shift, Moments.of(rows).second() + offset

        return Resampler(axes, draw)


def variable_products(rows: Array, loadings: Array) -> Array:
    """n x K x p from n x m (x p) rows and K x m x p loadings."""
    pairs = zip(np.atleast_3d(rows).transpose(2, 0, 1), loadings.T, strict=True)
    return np.stack([(weights.T @ part.T).T for part, weights in pairs], axis=2)
