"""Dense curves, each smoothed from its own points."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import linalg

from ..basis.basis import Basis, gram
from ..core.arrays import Array, Indices, Mask
from ..core.times import Domain
from ..data.curves import Curves
from ..data.inputs import Data
from ..data.observations import Observations
from ..data.pieces import Pieces
from .gaussian_process import GaussianProcess, relative_noise
from .grid_fit import GridFit
from .interface import Representation, Resampler, variable_products
from .moments import Moments


@dataclass(frozen=True)
class Smoother(Representation):
    """Penalised least squares. A curve with gaps is completed from `process`."""

    kind = "smoother"
    grid_fit: GridFit
    noise_variance: Array
    process: GaussianProcess
    # `process` describes the curves as measured. If lambda smooths away more than noise, this
    # matrix does the same to its predictions.
    hat: Array | None = None
    noise: Array | None = None  # the covariance that it leaves in the coefficients, if removed
    noise_profile: Array | None = None  # as in `GaussianProcess`

    @property
    def basis(self) -> Basis:
        return self.grid_fit.basis

    @property
    def lam(self) -> float:  # type: ignore[override]
        return self.grid_fit.lam

    @property
    def supported_basis(self) -> Basis:
        return self.grid_fit.inner or self.basis

    @cached_property
    def _sharpening(self) -> Array:
        """Undoes the shrinkage of smoothing to first order, as in Tukey's twicing.

        That bias is harmless in a curve, but counts twice in a variance. A lambda that asks for
        more than the removal of noise keeps it.
        """
        matrix = np.eye(self.basis.n_basis)
        if self.noise is not None and self.hat is None and self.lam:
            matrix = 2 * matrix - self.grid_fit.hat
        return linalg.block_diag(*[matrix] * len(self.noise_variance))

    def signal(self, covariance: Array) -> Array | None:
        if self.noise is None:
            return None
        return self._sharpening @ (covariance - self.noise) @ self._sharpening.T

    def curves(self, data: Data) -> Curves:
        if isinstance(data, Curves):
            return data
        if self.grid_fit.takes(data):
            return self.grid_fit(data)
        return self.grid_fit.restore(self.process.predict(data), data, self.hat)

    def is_partial(self, data: Observations) -> Mask:
        return self.grid_fit.is_partial(data)

    def moments(self, data: Data) -> Moments:
        """A partial curve adds what it is expected to have added, had it been measured in full."""
        if isinstance(data, Curves):
            return super().moments(data)
        partial = self.is_partial(data)
        if not partial.any():
            return self._dense_moments(data)
        moments = self.process.expected_moments(data[partial]).mapped(self.hat)
        moments = moments if self.noise is None else moments.plus(self.noise)
        return moments if partial.all() else moments + self._dense_moments(data[~partial])

    def _dense_moments(self, data: Observations) -> Moments:
        return self.grid_fit.moments(data) if self.grid_fit.takes(data) else super().moments(data)

    def products(self, data: Data, functions: Curves, support: Domain) -> Array:
        if isinstance(data, Curves) or not self.grid_fit.takes(data):
            return super().products(data, functions, support)
        loadings = gram(self.basis, functions.basis, support) @ np.atleast_3d(functions.coefs)
        return variable_products(data.values, self.grid_fit.matrix.T @ loadings)

    def updated(self, moments: Moments) -> Self:
        if self.hat is not None:
            return self
        noise = self.noise_variance, self.noise_profile
        return replace(self, process=process_of(self.grid_fit, moments, *noise))

    def resampler(self, pieces: Pieces, moments: Moments, matrix: Array, count: int) -> Resampler:
        coefs = pieces.gather(self.coefficients)[1]
        sharpened = matrix @ self._sharpening
        mapped = (coefs - coefs.mean(axis=0)) @ sharpened.T
        axes = np.linalg.svd(np.vstack([mapped, matrix @ moments.mean]), False)[2].T
        reduced, to_axes = mapped @ axes, axes.T @ sharpened
        # What partial curves leave unseen, less the noise, is the same in every resample.
        noise = 0 if self.noise is None else self.noise
        offset = to_axes @ (moments.second() - noise) @ to_axes.T - Moments.of(reduced).second()

        def draw(copies: Indices) -> tuple[Array, Array]:
            rows = np.repeat(reduced, copies, axis=0)
            return copies @ coefs / len(rows), Moments.of(rows).second() + offset

        return Resampler(axes, draw)


def process_of(
    grid_fit: GridFit, moments: Moments, noise_variance: Array, profile: Array | None = None
) -> GaussianProcess:
    """From the moments of smoothed curves, less the noise that smoothing left in them."""
    error, t = None, grid_fit.t
    if t is not None:
        # The process widens the covariance alike at all times, so it must find the noise alike too.
        relative = relative_noise(profile, t, len(noise_variance))
        error = -grid_fit.noise_left(noise_variance * np.ones(relative.shape))
        moments = moments.plus(grid_fit.noise_left(noise_variance * (1 - relative)))
    process = GaussianProcess.from_moments(grid_fit.basis, moments, noise_variance, error)
    if profile is None:
        return process
    # What the process adds to the noise is the same at all times.
    relative = 1 + (profile[:, 1:] - 1) * noise_variance / process.noise_variance
    return replace(process, noise_profile=np.column_stack([profile[:, 0], relative]))


def with_noise(smoother: Any, noise: Array) -> Smoother:
    """The smoother of `Curves` whose coefficients are known to hold noise of this covariance."""
    basis, p = smoother.basis, len(smoother.noise_variance)
    variances = np.einsum("vivj,ij->v", noise.reshape(2 * (p, basis.n_basis)), gram(basis, basis))
    return replace(smoother, noise=noise, noise_variance=variances.clip(0) / np.ptp(basis.domain))
