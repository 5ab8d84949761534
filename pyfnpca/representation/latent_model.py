"""Curves as the fitted model expects them, given their points (docs/model.md)."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..basis.basis import Basis, gram
from ..basis.operators import Operator
from ..core.arrays import Array, Indices, Mask
from ..core.times import Domain
from ..data.curves import Curves, combine
from ..data.inputs import Data
from ..data.observations import Observations
from ..data.pieces import Pieces
from ..data.schema import observed
from ..model.fit import fit_model, refitter
from ..model.levels import levels_of
from ..model.moments import Moments, stack_variables
from ..model.process import GaussianProcess
from ..model.results import determined_waves, process_of, supported_rank
from ..model.state import State
from ..smoothing.margins import widened
from .coverage import DENSE, Coverage
from .grid_fit import NEAR, GridFit
from .interface import Representation, Resampler, variable_products
from .support import profile_beyond, within


@dataclass(frozen=True)
class LatentModel(Representation):
    """Conditional expectations under a model that was fitted to the points of all curves."""

    kind = "latent_model"
    process: GaussianProcess
    n_supported: int
    fitted_basis: Basis  # `basis` widens it to the whole domain
    penalty: Operator | int | None
    lam: float  # as given, or else one that smooths about as much as the priors do
    hat: Array | None  # smooths the predictions as a given `lam` would smooth a complete curve
    grid: Array | None = None  # the training times, if the curves shared them
    reach: float = NEAR / 2  # of a point to either side, as a share of the range
    partial_share: float = 1.0  # of the training curves
    deriv: int = 0

    @classmethod
    def of(cls, fit: State, data: Observations, lam: float | None, penalty: Any) -> Self:
        """From the fit to these data."""
        basis, process = fit.basis, process_of(fit).on_domain(data.domain)
        process = replace(process, noise_profile=profile_beyond(process, basis.domain, data))
        hat = GridFit.typical(data, basis, lam, penalty).hat if lam else None
        if lam is None:
            length, order = np.ptp(basis.domain), basis.checked_operator(penalty).order
            count = len(data.t) if data.is_complete else len(data.points().t) / len(data)
            lam = count / length * (length / np.pi / max(determined_waves(fit), 1)) ** (2 * order)
        grid = None if data.is_ragged else data.t
        model = cls(
            process, supported_rank(fit), basis, penalty, float(lam), hat, grid, deriv=fit.deriv
        )
        return replace(model, partial_share=float(model.is_partial(data).mean()))

    @property
    def basis(self) -> Basis:
        return self.process.basis

    @property
    def supported_basis(self) -> Basis:
        return self.fitted_basis

    @property
    def rank(self) -> int:
        return self.n_supported

    @property
    def is_sparse(self) -> bool:  # type: ignore[override]
        return self.partial_share > 0.5

    @property
    def noise_variance(self) -> Array:  # type: ignore[override]
        return self.process.noise_variance

    @cached_property
    def _coverage(self) -> Coverage:
        grid = np.empty(0) if self.grid is None else self.grid
        return Coverage(self.fitted_basis, self.basis.domain, grid, self.reach)

    def _smoothed(self, coefs: Array) -> Array:
        return coefs if self.hat is None else combine(coefs, self.hat)

    def curves(self, data: Data) -> Curves:
        if isinstance(data, Curves):
            return data
        coefs = self._smoothed(self.process.predict(data).coefs)
        return Curves(self.basis, coefs).with_labels(data.labels)

    def is_partial(self, data: Observations) -> Mask:
        return self._coverage.is_partial(data)

    def _linear_map(self, data: Observations) -> Array | None:
        """What `coefficients` comes to for complete curves on an even training grid."""
        return self._coverage.least_squares if self._coverage.is_whole(data) else None

    def is_exact(self, data: Observations) -> bool:
        return self._linear_map(data) is not None

    def coefficients(self, data: Data) -> Array:
        """Each prediction, plus what it missed at its points as far as those cover the range.

        A prediction shrinks towards the training curves. A dense curve needs no such help, and so
        keeps its own L2 products, however unusual it is.
        """
        if isinstance(data, Curves):
            return super().coefficients(data)
        if (matrix := self._linear_map(data)) is not None:
            return stack_variables(self._smoothed(combine(data.values, matrix)))
        predicted, points = self.process.predict(data), data.points()
        coefs = np.atleast_3d(predicted.coefs).copy()
        for v, missed in enumerate((points.values - predicted.at(points.curve, points.t)).T):
            residuals = points._replace(values=missed).where(~np.isnan(missed))
            coefs[..., v] += self._coverage.restored(residuals, len(data))
        return stack_variables(self._smoothed(coefs))

    def products(self, data: Data, functions: Curves, support: Domain) -> Array:
        if isinstance(data, Curves):
            return super().products(data, functions, support)
        loadings = gram(self.basis, functions.basis, support) @ np.atleast_3d(functions.coefs)
        if (matrix := self._linear_map(data)) is not None:
            loadings = loadings if self.hat is None else self.hat.T @ loadings
            return variable_products(data.values, matrix.T @ loadings)
        coefs = self.coefficients(data).reshape(len(data), data.n_variables, -1)
        return variable_products(coefs.mT, loadings)

    def moments(self, data: Data) -> Moments:
        if isinstance(data, Curves):
            return super().moments(data)
        return self.process.expected_moments(data).mapped(self.hat)

    def updated(self, moments: Moments) -> Self:
        if self.hat is not None or self.deriv or self.family.has_link:
            return self
        return replace(self, process=self.process.averaged_with(moments))

    def resampling_cost(self, n_curves: int) -> float:
        return (self.partial_share > 1 - DENSE) * n_curves * len(self.process.mean) ** 3

    def resampler(self, pieces: Pieces, moments: Moments, matrix: Array) -> Resampler:
        """With partial curves, each resample moves the training moments as it moves a refit."""
        if not self.resampling_cost(moments.count):
            return super().resampler(pieces, moments, matrix)
        data = observed(pieces.draw(np.inf).data)
        fit = fit_model(within(data, self.fitted_basis.domain), self.fitted_basis, self.deriv)
        refitted = refitter(fit)
        each = widened(self.fitted_basis, self.basis.domain)[1]
        wide = np.kron(np.eye(data.n_variables), each if self.hat is None else self.hat @ each)

        def refit(copies: Indices) -> tuple[Array, Array]:
            effects, _, covariance, *_ = levels_of(refitted(copies.astype(float)))
            return wide @ effects[0], matrix @ wide @ covariance @ wide.T @ matrix.T

        mean, covariance = refit(np.ones(len(data), int))
        shift, offset = moments.mean - mean, matrix @ moments.second() @ matrix.T - covariance

        def draw(copies: Indices) -> tuple[Array, Array]:
            mean, covariance = refit(copies)
            return mean + shift, covariance + offset

        return Resampler(np.eye(len(matrix)), draw)
