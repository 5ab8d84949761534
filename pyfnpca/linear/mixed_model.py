"""Curves as Gaussian coefficients plus noise: what lets one curve borrow from the others."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..values.arrays import Array
from ..values.basis import Basis
from ..values.curves import Curves
from ..values.observations import Observations
from ..values.records import Recordable
from .moments import Moments, unstack_variables


@dataclass(frozen=True)
class MixedModel(Recordable):
    """Stacked coefficients are `mean + factor @ z` for standard normal z, seen with noise."""

    kind = "mixed_model"
    basis: Basis
    mean: Array
    factor: Array
    noise_variance: Array  # one for each variable

    @classmethod
    def from_moments(cls, basis: Basis, moments: Moments, noise_variance: Array) -> Self:
        values, vectors = np.linalg.eigh(moments.second())
        return cls(basis, moments.mean, vectors * np.sqrt(values.clip(0)), noise_variance)

    def moments(self, count: int) -> Moments:
        return Moments(count, self.mean, count * self.factor @ self.factor.T)

    def predict(self, data: Observations) -> Curves:
        """Each curve's conditional expectation given its points."""
        points = data.points()
        rows = np.empty((len(data), len(self.mean)))
        for curve in range(len(data)):
            own = points.curve == curve
            y = points.values[own].T.ravel()
            seen = ~np.isnan(y)
            design = np.kron(np.eye(data.n_variables), self.basis(points.t[own]))[seen]
            noise = np.repeat(self.noise_variance, own.sum())[seen] + 1e-10
            loadings = design @ self.factor
            residual = y[seen] - design @ self.mean
            gain = np.linalg.solve(loadings @ loadings.T + np.diag(noise), residual)
            rows[curve] = self.mean + self.factor @ (loadings.T @ gain)
        coefs = unstack_variables(rows, data.variable_shape)
        return Curves(self.basis, coefs, data.ids, data.variables)


def fit_mixed_model(data: Observations, basis: Basis | None) -> MixedModel:
    raise NotImplementedError("Fitting needs complete curves on one grid.")
