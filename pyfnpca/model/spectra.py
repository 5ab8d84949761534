"""Functions of rising frequency, and the Matérn spectra that are the model's priors on them."""

from typing import NamedTuple, Self

import numpy as np
from scipy import linalg, special

from ..basis.basis import Basis, weighted_products
from ..basis.demmler_reinsch import DemmlerReinsch
from ..basis.families import BSplineBasis
from ..core.arrays import Array

POWERS = 1, 2, 4  # of a Brownian path, of a cubic smoothing spline, and of a smoother function
_MAX_ROUGHNESS = 1e13  # past it, rounding in a penalty matrix swamps the smoothest functions


class Frequencies(NamedTuple):
    """The Demmler-Reinsch form of a basis: orthonormal functions in which a penalty is diagonal."""

    to_basis: Array  # n_basis x m
    waves: Array  # each function's frequency, in half waves on the domain

    @classmethod
    def of(cls, basis: Basis, order: int, t: Array, weights: Array) -> Self:
        """Under the penalty on this derivative, and the weighted sum over the times t."""
        mass, unit = weighted_products(basis, basis, t, weights), np.pi / np.ptp(basis.domain)
        # A slight penalty on the slope orders the polynomials, which the other one leaves tied.
        rough, slope = (
            weighted_products(basis, basis, *basis.quadrature(), d) * unit ** (1 - 2 * d) / np.pi
            for d in (order, min(order, 1))
        )
        start, top = None, np.max(np.diag(rough) / np.diag(mass))
        if top > _MAX_ROUGHNESS or not isinstance(basis, BSplineBasis):
            start, _, roughness, least = DemmlerReinsch.of(basis, order)
            mass, slope = start.T @ mass @ start, start.T @ slope @ start
            rough = np.diag(roughness * least * unit ** (-2 * order))
        # With the shift in the middle of the roughnesses, both ends of them keep their digits.
        shift = np.sqrt(1 + top)
        shares, vectors = linalg.eigh(
            mass, mass + (rough + slope / 100) / shift, check_finite=False
        )
        shares = shares[::-1].clip(1e-15, 1)
        vectors = vectors[:, ::-1] / np.sqrt(shares)
        waves = (shift * (1 / shares - 1)) ** (0.5 / max(order, 1))
        return cls(vectors if start is None else start @ vectors, waves)


def matern(waves: Array, highest: float, extra_power: int = 0) -> Array:
    """Spectra (1 + (waves / corner)^2)^-power as rows, for corners up to the highest."""
    corners = np.geomspace(0.5, max(highest, 1), 12)[:, None]
    return np.vstack([(1 + (waves / corners) ** 2) ** -(p + extra_power) for p in POWERS])


class SmoothnessPrior:
    """Chooses Matérn spectra for functions by their marginal likelihood, summed in narrow bands."""

    def __init__(self, waves: Array, extra_power: int = 0, n_draws: int = 1) -> None:
        """With several draws of a function, an estimate is their root mean square."""
        bands = np.unique(np.floor(4 * np.log2(1 + waves)), return_inverse=True)[1]
        self._counts = np.bincount(bands)
        self._averages = (bands == np.arange(len(self._counts))[:, None]) / self._counts[:, None]
        self._counts = n_draws * self._counts
        self._logs = np.log(
            matern(waves, 2 * int(np.sum(waves <= len(waves))), extra_power).clip(1e-30)
        )
        # Where the data cannot tell, the smoother spectrum is the likelier.
        self._log_prior = -np.log(np.exp(self._logs).sum(axis=1))
        self._shapes = np.exp(self._logs @ self._averages.T)

    def __call__(self, estimates: Array, errors: Array) -> Array:
        """m x K prior variances, from estimates of the coefficients with these error variances.

        Each spectrum gets its best size, and their logarithms are averaged by their likelihood.
        """
        # The axes are function, spectrum and band.
        error = 1 / (self._averages @ (1 / errors)).T[:, None]
        energy = (self._averages @ (estimates**2 / errors)).T[:, None] * error
        shapes, least = self._shapes, 1e-3 * error.min(axis=2, keepdims=True)
        sizes = np.max((energy - 4 * error) / shapes, axis=2, keepdims=True).clip(1e3 * least)
        for _ in range(5):  # Fisher scoring, from above
            weights = self._counts * shapes / (sizes * shapes + error) ** 2
            best = np.vecdot(weights, energy - error) / np.vecdot(weights, shapes)
            sizes = np.maximum(best[..., None], np.maximum(sizes / 30, least))
        totals = sizes * shapes + error
        costs = (np.log(totals) + energy / totals) @ self._counts / 2
        chances = special.softmax(self._log_prior - costs, axis=1)
        return np.exp(chances @ self._logs + np.vecdot(chances, np.log(sizes[..., 0]))[:, None]).T
