"""Sparse curves, each predicted from its points and all the others (docs/mixed-model.md)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..basis.basis import Basis
from ..basis.operators import Operator
from ..core.arrays import Array, Indices, Mask
from ..data.curves import Curves, combine
from ..data.inputs import Data
from ..data.observations import Observations
from ..data.pieces import Pieces
from ..data.schema import observed
from .gaussian_process import GaussianProcess
from .grid_fit import GridFit
from .interface import Representation, Resampler
from .moments import Moments
from .support import within
from .variational import VariationalFit, default_basis


@dataclass(frozen=True)
class MixedModel(Representation):
    """Conditional expectations under a reduced-rank model that was fitted to all the points."""

    kind = "mixed_model"
    process: GaussianProcess
    n_supported: int
    fitted_basis: Basis  # `basis` widens it to the whole domain
    penalty: Operator | int | None
    lam: float
    hat: Array | None  # smooths the predictions as `lam` would smooth a complete curve

    @classmethod
    def fit(
        cls, data: Observations, basis: Basis | None, lam: float, penalty: Operator | int | None
    ) -> Self:
        values = data.points().values
        if (np.fmin.reduce(values) == np.fmax.reduce(values)).all():
            raise ValueError("All values are the same, so there is no variation to analyse.")
        basis = basis or default_basis(data, penalty)
        fit = VariationalFit(data, basis, penalty)
        hat = GridFit.typical(data, basis, lam, penalty).hat if lam else None
        return cls(fit.process(), fit.rank, basis, penalty, lam, hat)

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
    def noise_variance(self) -> Array:  # type: ignore[override]
        return self.process.noise_variance

    def curves(self, data: Data) -> Curves:
        if isinstance(data, Curves):
            return data
        curves = self.process.predict(data)
        if self.hat is None:
            return curves
        return Curves(self.basis, combine(curves.coefs, self.hat)).with_labels(data.labels)

    def is_partial(self, data: Observations) -> Mask:
        return np.ones(len(data), bool)

    def moments(self, data: Data) -> Moments:
        if isinstance(data, Curves):
            return super().moments(data)
        return self.process.expected_moments(data).mapped(self.hat)

    def resampling_cost(self, n_curves: int) -> float:
        return n_curves * len(self.process.mean) ** 3

    def resampler(self, pieces: Pieces, moments: Moments, matrix: Array, count: int) -> Resampler:
        """Each resample moves the training moments as it moves a refit under the same priors."""
        data = within(observed(pieces.draw(np.inf).data), self.fitted_basis.domain)
        fit = VariationalFit(data, self.fitted_basis, self.penalty)
        each = np.eye(self.basis.n_basis) if self.hat is None else self.hat
        hat = np.kron(np.eye(data.n_variables), each)
        values, vectors = np.linalg.eigh(matrix @ moments.second() @ matrix.T)
        roots = vectors * np.sqrt(values.clip(0))
        rest, leading = np.split(roots, [max(len(values) - fit.rank, 0)], axis=1)

        def refit(copies: Indices) -> tuple[Array, Array]:
            """The mean, and the components turned to lie nearest to the leading ones."""
            process = fit.resampled(copies.astype(float), count)
            factor = matrix @ hat @ process.factor
            left, _, right = np.linalg.svd(factor.T @ leading, full_matrices=False)
            return hat @ process.mean, factor @ left @ right

        base_mean, base_factor = refit(np.ones(len(data), int))

        def draw(copies: Indices) -> tuple[Array, Array]:
            mean, factor = refit(copies)
            root = np.column_stack([leading + factor - base_factor, rest])
            return moments.mean + mean - base_mean, root @ root.T

        return Resampler(np.eye(len(matrix)), draw)
