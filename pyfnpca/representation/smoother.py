"""Dense curves, each smoothed from its own points."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..basis.basis import Basis, gram
from ..core.arrays import Array, Indices, Mask
from ..data.curves import Curves
from ..data.inputs import Data
from ..data.observations import Observations
from ..data.pieces import Pieces
from ..smoothing.smooth import series_groups
from .gaussian_process import GaussianProcess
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

    @property
    def basis(self) -> Basis:
        return self.grid_fit.basis

    @property
    def lam(self) -> float:  # type: ignore[override]
        return self.grid_fit.lam

    def curves(self, data: Data) -> Curves:
        if isinstance(data, Curves):
            return data
        if self.grid_fit.takes(data):
            return self.grid_fit(data)
        return self.grid_fit.restore(self.process.predict(data), data, self.hat)

    def is_partial(self, data: Observations) -> Mask:
        partial = np.zeros(len(data) * data.n_variables, bool)
        if not self.grid_fit.takes(data):
            for series, t, *_ in series_groups(data):
                partial[series] = not self.grid_fit.is_dense(t)
        return partial.reshape(len(data), -1).any(axis=1)

    def moments(self, data: Data) -> Moments:
        if isinstance(data, Observations) and self.grid_fit.takes(data):
            return self.grid_fit.moments(data)
        return super().moments(data)

    def products(self, data: Data, functions: Curves) -> Array:
        if isinstance(data, Curves) or not self.grid_fit.takes(data):
            return super().products(data, functions)
        loadings = gram(self.basis, functions.basis) @ np.atleast_3d(functions.coefs)
        return variable_products(data.values, self.grid_fit.matrix.T @ loadings)

    def updated(self, moments: Moments) -> Self:
        if self.hat is not None:
            return self
        return replace(self, process=process_of(self.grid_fit, moments, self.noise_variance))

    def resampler(self, pieces: Pieces, moments: Moments, matrix: Array, count: int) -> Resampler:
        coefs = pieces.gather(self.coefficients)[1]
        mapped = (coefs - coefs.mean(axis=0)) @ matrix.T
        axes = np.linalg.svd(np.vstack([mapped, matrix @ moments.mean]), False)[2].T
        reduced = mapped @ axes

        def draw(copies: Indices) -> tuple[Array, Array]:
            rows = np.repeat(reduced, copies, axis=0)
            return copies @ coefs / len(rows), Moments.of(rows).second()

        return Resampler(axes, draw)


def process_of(grid_fit: GridFit, moments: Moments, noise_variance: Array) -> GaussianProcess:
    """From the moments of smoothed curves, less the noise that smoothing left in them."""
    error: Any = None
    if grid_fit.t is not None:
        error = -np.kron(np.diag(noise_variance), grid_fit.matrix @ grid_fit.matrix.T)
    return GaussianProcess.from_moments(grid_fit.basis, moments, noise_variance, error)
