"""A mean and harmonics, and the scores and curves that they give."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..basis.basis import Basis, gram
from ..basis.operators import Operator
from ..core.arrays import Array
from ..core.times import Domain
from ..data.curves import Curves
from ..data.inputs import Data
from ..estimator.contract import Decomposition
from ..model.moments import Moments, stack_variables, unstack_variables
from ..representation.interface import Representation
from ..smoothing.resampling import resample


def products(
    curves: Curves, others: Curves, weights: Array, support: Domain | None = None
) -> Array:
    """The inner products of two sets of curves."""
    metric = np.kron(np.diag(weights), gram(curves.basis, others.basis, support))
    return stack_variables(curves.coefs) @ metric @ stack_variables(others.coefs).T


@dataclass(frozen=True)
class Components(Decomposition):
    """The result of linear FPCA. `FPCA` describes the fields."""

    kind = "components"
    representation: Representation
    moments: Moments | None  # None if the components were imported
    mean: Curves
    harmonics: Curves
    support: Domain  # of the inner product
    center: bool
    variable_weights: Array
    eigenvalues: Array
    explained_variance_ratio: Array
    explained: float
    harmonic_lam: float
    rotation: Array | None
    unidentified: tuple[int, ...]
    n_supported: int  # the components that the points give any sign of
    variable_scores: Array | None = None  # of the training curves, with several variables

    @property
    def is_linear(self) -> bool:
        return True

    @property
    def weights(self) -> Array:
        return self.variable_weights

    def variance_explained(self, data: Data, scores: Array) -> float:
        return self.explained

    @property
    def noise_share(self) -> float:
        noise = self.representation.noise_variance @ self.weights * np.ptp(self.support)
        return float(noise / (noise + self.eigenvalues.sum()))

    def loadings(self, basis: Basis) -> Array:
        """The harmonics' inner products with a basis, K x n_basis x p."""
        coefs = np.atleast_3d(self.harmonics.coefs)
        return gram(basis, self.harmonics.basis, self.support) @ coefs * self.weights

    @property
    def variable_shares(self) -> Array:
        coefs = np.atleast_3d(self.harmonics.coefs)
        norms = np.sum(coefs * self.loadings(self.harmonics.basis), axis=1)
        return norms / norms.sum(axis=1, keepdims=True)

    @cached_property
    def harmonic_gram(self) -> Array:
        return products(self.harmonics, self.harmonics, self.weights, self.support)

    def spread(self) -> Array:
        """The mean and standard deviation of the scores of all the curves behind `moments`."""
        assert self.moments is not None
        loadings = stack_variables(self.loadings(self.representation.basis))
        variances = np.diag(loadings @ self.moments.second() @ loadings.T)
        return np.array([loadings @ self.moments.mean * (not self.center), np.sqrt(variances)])

    def scores_by_variable(self, data: Data) -> Array:
        """n x K x p."""
        mean = np.sum(np.atleast_3d(self.mean.coefs) * self.loadings(self.mean.basis), axis=1)
        scores = self.representation.products(data, self.harmonics, self.support)
        return scores * self.weights - self.center * mean

    def scores(self, data: Data) -> Array:
        return self.scores_by_variable(data).sum(axis=2)

    def _deviations(self, scores: Array) -> Curves:
        # Penalised harmonics are not orthonormal in L2, so the projection needs a solve.
        rows = np.linalg.solve(self.harmonic_gram, scores.T).T @ stack_variables(
            self.harmonics.coefs
        )
        return Curves(self.harmonics.basis, unstack_variables(rows, self.mean.variable_shape))

    def values(self, scores: Array, t: Array, deriv: int | Operator = 0) -> Array:
        return self._deviations(scores)(t, deriv) + self.center * self.mean(t, deriv)

    def curves(self, scores: Array) -> Curves:
        deviations = self._deviations(scores)
        if not self.center:
            return deviations
        if deviations.basis == self.mean.basis:
            return Curves(deviations.basis, deviations.coefs + self.mean.coefs)
        spread = np.sqrt(self.eigenvalues.sum() / np.ptp(self.mean.domain) / self.weights)
        bases = [self.mean.basis, deviations.basis]
        return resample(lambda t: self.values(scores, t), bases, 1e-7 * spread)
