"""Curves as Gaussian coefficients plus noise: what lets one curve borrow from the others."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import linalg, optimize, special

from ..basis.basis import Basis
from ..basis.demmler_reinsch import DemmlerReinsch
from ..core.arrays import Array
from ..core.records import Recordable
from ..core.times import Domain
from ..data.curves import Curves
from ..data.observations import Observations
from ..smoothing.margins import widened
from .moments import Moments, unstack_variables
from .posterior import Posterior, posteriors

# Exact data count as having this much noise variance, relative to their own.
MIN_NOISE = 1e-10
# Variation past this many components counts as noise, which bounds the cost of a prediction.
MAX_RANK = 150
# Components past twice the root of the number of curves are mostly sampling error. Their variance
# counts this many times as noise, a judgement that keeps completions from few curves tame.
_CAUTION = 4


@dataclass(frozen=True)
class GaussianProcess(Recordable):
    """Stacked coefficients are `mean + factor @ z` for standard normal z, seen with noise."""

    kind = "gaussian_process"
    basis: Basis
    mean: Array
    factor: Array
    noise_variance: Array  # one for each variable
    # Rows of a time and each variable's noise there, as a multiple of `noise_variance`.
    noise_profile: Array | None = None

    @classmethod
    def from_moments(
        cls, basis: Basis, moments: Moments, noise_variance: Array, error: Array | None = None
    ) -> Self:
        """The model of a new curve from the population that gave these moments.

        `error` is a covariance to add: that of estimated parameters, or minus that of the noise
        which smoothing left in the coefficients.
        """
        frequencies, p = DemmlerReinsch.of(basis), len(noise_variance)
        to_frequencies = np.kron(np.eye(p), frequencies.from_basis)
        covariance = to_frequencies @ moments.second() @ to_frequencies.T
        extra = 0 * covariance if error is None else to_frequencies @ error @ to_frequencies.T
        variances = (np.diag(covariance) + np.diag(extra).clip(0)).reshape(p, -1).sum(axis=1)
        variances = np.where(variances > 0, variances, 1)
        scales = np.repeat(np.sqrt(variances), len(frequencies.roughness))
        units = np.outer(scales, scales)
        covariance = _widened(covariance / units, moments.count, frequencies.roughness)
        values, vectors = np.linalg.eigh(covariance + extra / units)
        rank = np.clip(np.sum(values > MIN_NOISE / 100), 1, MAX_RANK)
        factor = (scales[:, None] * vectors * np.sqrt(values.clip(0)))[:, ::-1]
        shares = np.sum(factor.reshape(p, len(frequencies.roughness), -1) ** 2, axis=1)
        # Extrapolating from components that so few curves barely determine does mostly harm.
        undetermined = _CAUTION * shares[:, int(2 * np.sqrt(moments.count)) :].sum(axis=1)
        dropped = shares[:, rank:].sum(axis=1)
        noise = np.maximum(
            noise_variance + dropped, np.maximum(undetermined, MIN_NOISE * variances)
        )
        to_basis = np.kron(np.eye(p), frequencies.to_basis)
        return cls(basis, moments.mean, to_basis @ factor[:, :rank], noise)

    def moments(self, count: int) -> Moments:
        return Moments(count, self.mean, count * self.factor @ self.factor.T)

    def on_domain(self, domain: Domain) -> Self:
        basis, matrix = widened(self.basis, domain)
        wide: Any = np.kron(np.eye(len(self.noise_variance)), matrix)
        return replace(self, basis=basis, mean=wide @ self.mean, factor=wide @ self.factor)

    def functions(self, t: Array) -> tuple[Array, Array]:
        """The mean (len(t) x p) and the columns of `factor` (len(t) x p x rank) at times t."""
        p = len(self.noise_variance)
        coefs = np.column_stack([self.mean, self.factor]).reshape(p, self.basis.n_basis, -1)
        pieces = np.array_split(t, 1 + len(t) * self.basis.n_basis // 2**22)
        values = np.concatenate([self.basis(piece) @ coefs for piece in pieces], axis=1)
        return values[..., 0].T, values[..., 1:].swapaxes(0, 1)

    def noise_at(self, t: Array) -> Array:
        return self.noise_variance * relative_noise(self.noise_profile, t, len(self.noise_variance))

    def _posteriors(self, data: Observations) -> Iterator[Posterior]:
        return posteriors(data, self.functions, self.noise_at, self.factor.shape[1])

    def predict(self, data: Observations) -> Curves:
        """Each curve's conditional expectation given its points."""
        latent = np.empty((len(data), self.factor.shape[1]))
        for posterior in self._posteriors(data):
            latent[posterior.rows] = posterior.mean
        coefs = unstack_variables(self.mean + latent @ self.factor.T, data.variable_shape)
        return Curves(self.basis, coefs).with_labels(data.labels)

    def expected_moments(self, data: Observations) -> Moments:
        """The moments that these curves' coefficients are expected to have, given their points."""
        rank = self.factor.shape[1]
        latent, unseen = np.empty((len(data), rank)), len(data) * np.eye(rank)
        for rows, mean, size, axes, learnt, _ in self._posteriors(data):
            latent[rows] = mean
            shares = np.sum(learnt / size[..., None], axis=1)
            unseen -= np.sum((axes * shares[:, None]) @ axes.mT, axis=0)
        seen = Moments.of(latent)
        scatter = self.factor @ (seen.scatter + unseen) @ self.factor.T
        return Moments(len(data), self.mean + self.factor @ seen.mean, scatter)

    def variance(self, data: Observations, t: Array, with_noise: bool = True) -> Array:
        """The n x len(t) x p variance of a new measurement of each curve, given its points."""
        loadings = self.functions(t)[1]
        result = np.empty((len(data), *loadings.shape[:2]))
        flat = loadings.reshape(-1, loadings.shape[2])
        for rows, _, size, axes, learnt, noise in self._posteriors(data):
            signal = size[..., None] * np.sum(flat**2, axis=1)
            for part in np.array_split(np.arange(len(rows)), 1 + len(rows) * flat.size // 2**24):
                signal[part] -= learnt[part] @ (axes[part].mT @ flat.T) ** 2
            signal = signal.clip(0).reshape(*rows.shape, *result.shape[1:])
            result[rows] = signal + with_noise * noise[..., None, None] * self.noise_at(t)
        return result


def relative_noise(profile: Array | None, t: Array, n_variables: int) -> Array:
    """A `noise_profile` at these times, len(t) x p."""
    if profile is None:
        return np.ones((len(t), n_variables))
    return np.column_stack([np.interp(t, profile[:, 0], column) for column in profile.T[1:]])


def _widened(covariance: Array, count: int, roughness: Array) -> Array:
    """A sample covariance, with room for the shapes that so few curves have not shown.

    The prior is inverse Wishart, about unrelated frequencies with the sample's spectrum. Its
    strength and scale maximise the marginal likelihood, so curves that truly lie in a few
    dimensions are left there.
    """
    position = np.log(roughness + 0.1)
    window = np.exp(-2 * np.subtract.outer(position, position) ** 2)
    energy = np.diag(covariance).reshape(-1, len(roughness))
    spectrum = np.maximum(energy @ window / window.sum(axis=0), 1e-14).ravel()
    n, size = max(count - 1, 1), len(spectrum)
    relative = linalg.eigvalsh(count * covariance / np.sqrt(np.outer(spectrum, spectrum))).clip(0)

    def cost(logs: Array) -> float:
        strength, scale = np.exp(logs)
        halves = (strength + np.arange(size)) / 2
        gammas = np.sum(special.gammaln(halves + n / 2) - special.gammaln(halves))
        volume = (strength + size - 1 + n) * np.sum(np.log1p(relative / scale)) + n * size * logs[1]
        return float(volume / 2 - gammas) / size

    best = optimize.minimize(
        cost, [0.0, 0.0], method="Nelder-Mead", bounds=[(0, np.log(n + 1)), (-25, 15)],
        options={"initial_simplex": [[0, 0], [0.5, 0], [0, -2]], "xatol": 1e-7, "fatol": np.inf},
    )  # fmt: skip
    strength, scale = np.exp(best.x.round(3))  # so that rounding in the data changes nothing
    return (count * covariance + scale * np.diag(spectrum)) / (n + strength)
