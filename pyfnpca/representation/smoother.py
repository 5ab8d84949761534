"""fda's least squares: for `Curves`, and for dense curves with a given basis and lambda."""

from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np

from ..basis.basis import Basis, gram
from ..core.arrays import Array, Mask
from ..core.times import Domain
from ..data.curves import Curves
from ..data.inputs import Data
from ..data.observations import Observations
from ..model.moments import Moments
from ..model.process import GaussianProcess
from ..smoothing.smooth import pooled_lambda
from .grid_fit import GridFit
from .interface import Representation, variable_products

_NOISE_VALUES = 50_000  # measure the noise to under a percent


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
    unseen: Array | None = None  # a covariance that the true coefficients have beyond these

    @classmethod
    def of_curves(cls, curves: Curves, unseen: Array | None = None) -> Self:
        """It has no process until it is `updated`."""
        basis, p, unset = curves.basis, curves.n_variables, cast(GaussianProcess, None)
        if unseen is None:
            return cls(GridFit(basis), np.zeros(p), unset)
        errors = np.einsum("vivj,ij->v", unseen.reshape(2 * (p, basis.n_basis)), gram(basis, basis))
        return cls(GridFit(basis), errors.clip(0) / np.ptp(basis.domain), unset, None, unseen)

    @classmethod
    def of_complete(cls, data: Observations, grid_fit: GridFit) -> Self:
        """The process comes from the curves under smoothing that removes no more than noise."""
        some, design = data[:: 1 + data.size // _NOISE_VALUES], grid_fit.basis(data.t)
        enough = grid_fit.lam and pooled_lambda(some, grid_fit.basis, grid_fit.penalty)
        light = grid_fit if grid_fit.lam <= enough else replace(grid_fit, lam=enough)
        errors = np.atleast_3d(some.values) - np.atleast_3d(light(some)(data.t))
        freedom = len(data.t) - np.sum(design * light.matrix.T)
        noise = np.sum(errors**2, axis=1).mean(axis=0) / max(freedom, 1)
        if light is grid_fit:
            return cls(grid_fit, noise, cast(GaussianProcess, None))
        return cls(grid_fit, noise, process_of(light, light.moments(data), noise), grid_fit.hat)

    @property
    def basis(self) -> Basis:
        return self.grid_fit.basis

    @property
    def lam(self) -> float:  # type: ignore[override]
        return self.grid_fit.lam

    @property
    def supported_basis(self) -> Basis:
        return self.grid_fit.inner or self.basis

    def curves(self, data: Data) -> Curves:
        if isinstance(data, Curves):
            return data
        if self.grid_fit.takes(data):
            return self.grid_fit(data)
        return self.grid_fit.restore(self.process.predict(data), data, self.hat)

    def is_partial(self, data: Observations) -> Mask:
        return self.grid_fit.is_partial(data)

    def is_exact(self, data: Observations) -> bool:
        return self.grid_fit.takes(data)

    def moments(self, data: Data) -> Moments:
        """A partial curve adds what it is expected to have added, had it been measured in full."""
        if isinstance(data, Curves):
            moments = super().moments(data)
        elif self.grid_fit.takes(data):
            moments = self.grid_fit.moments(data)
        elif not (partial := self.is_partial(data)).any():
            moments = super().moments(data)
        else:
            moments = self.process.expected_moments(data[partial]).mapped(self.hat)
            return moments if partial.all() else moments + self.moments(data[~partial])
        return moments if self.unseen is None else moments.plus(self.unseen)

    def products(self, data: Data, functions: Curves, support: Domain) -> Array:
        if isinstance(data, Curves) or not self.grid_fit.takes(data):
            return super().products(data, functions, support)
        loadings = gram(self.basis, functions.basis, support) @ np.atleast_3d(functions.coefs)
        return variable_products(data.values, self.grid_fit.matrix.T @ loadings)

    def updated(self, moments: Moments) -> Self:
        if self.hat is not None:
            return self
        return replace(self, process=process_of(self.grid_fit, moments, self.noise_variance))


def process_of(grid_fit: GridFit, moments: Moments, noise_variance: Array) -> GaussianProcess:
    """From the moments of smoothed curves, less the noise that smoothing left in them."""
    left = None
    if grid_fit.t is not None:
        left = np.kron(np.diag(noise_variance), grid_fit.matrix @ grid_fit.matrix.T)
    return GaussianProcess.from_moments(grid_fit.basis, moments, noise_variance, left)
