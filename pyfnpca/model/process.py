"""Curves as Gaussian coefficients plus noise: what lets one curve borrow from the others."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import linalg, optimize, special

from ..basis.basis import Basis
from ..basis.demmler_reinsch import DemmlerReinsch
from ..core.arrays import Array, Indices
from ..core.records import Recordable
from ..core.times import Domain
from ..data.curves import Curves
from ..data.observations import Observations
from ..smoothing.margins import widened
from .batches import Batch, batches, times
from .families import GAUSSIAN
from .moments import Moments, unstack_variables
from .posterior import Information, Posterior, scale_prior, solve
from .state import MIN_NOISE

# Variation past this many components counts as noise, which bounds the cost of a prediction.
MAX_RANK = 150
# Components past twice the root of the number of curves are mostly sampling error. Their variance
# counts this many times as noise, a judgement that keeps completions from few curves tame.
_TAIL_INFLATION = 4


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
    scales: Array = field(default_factory=scale_prior)  # of a curve's own size and noise
    dispersion: float = 1.0  # divides the log likelihood of those, for noise with heavy tails
    # The share of each column's variance that only stands for the errors of the fit.
    error_shares: Array | None = None

    family = GAUSSIAN

    @classmethod
    def from_moments(
        cls, basis: Basis, moments: Moments, noise_variance: Array, left: Any = None
    ) -> Self:
        """The model of a new curve from the population that gave these moments.

        `left` is the covariance of the noise that smoothing left in the coefficients.
        """
        frequencies, p = DemmlerReinsch.of(basis), len(noise_variance)
        to_frequencies = np.kron(np.eye(p), frequencies.from_basis)
        covariance = to_frequencies @ moments.second() @ to_frequencies.T
        extra = 0 * covariance if left is None else to_frequencies @ left @ to_frequencies.T
        variances = np.diag(covariance).reshape(p, -1).sum(axis=1)
        variances = np.where(variances > 0, variances, 1)
        scales = np.repeat(np.sqrt(variances), len(frequencies.roughness))
        units = np.outer(scales, scales)
        covariance = _widened(covariance / units, moments.count, frequencies.roughness)
        values, vectors = np.linalg.eigh(covariance - extra / units)
        rank = np.clip(np.sum(values > MIN_NOISE / 100), 1, MAX_RANK)
        factor = (scales[:, None] * vectors * np.sqrt(values.clip(0)))[:, ::-1]
        shares = np.sum(factor.reshape(p, len(frequencies.roughness), -1) ** 2, axis=1)
        # Extrapolating from components that so few curves barely determine does mostly harm.
        undetermined = _TAIL_INFLATION * shares[:, int(2 * np.sqrt(moments.count)) :].sum(axis=1)
        dropped = shares[:, rank:].sum(axis=1)
        noise = np.maximum(
            noise_variance + dropped, np.maximum(undetermined, MIN_NOISE * variances)
        )
        to_basis = np.kron(np.eye(p), frequencies.to_basis)
        return cls(basis, moments.mean, to_basis @ factor[:, :rank], noise)

    def moments(self, count: int) -> Moments:
        return Moments(count, self.mean, count * self.factor @ self.factor.T)

    def averaged_with(self, moments: Moments) -> Self:
        """With the mean of its own covariance and theirs, which holds what no component took."""
        covariance = (self.factor @ self.factor.T + moments.second()) / 2
        sizes = np.sqrt(np.diag(covariance)) + 1e-300
        root, order, rank, _ = linalg.lapack.dpstrf(covariance / np.outer(sizes, sizes), lower=True)
        factor = sizes[:, None] * np.tril(root)[np.argsort(order), : max(rank, 1)]
        return replace(self, factor=factor, error_shares=None)

    def on_domain(self, domain: Domain) -> Self:
        basis, matrix = widened(self.basis, domain)
        wide: Any = np.kron(np.eye(len(self.noise_variance)), matrix)
        return replace(self, basis=basis, mean=wide @ self.mean, factor=wide @ self.factor)

    def functions(self, t: Array) -> tuple[Array, Array]:
        """The mean (len(t) x p) and the columns of `factor` (len(t) x p x rank) at times t."""
        p = len(self.noise_variance)
        coefs = np.column_stack([self.mean, self.factor]).reshape(p, self.basis.n_basis, -1)
        design = self.basis.design(t)
        values = np.stack([design @ each for each in coefs], axis=1)
        return values[..., 0], values[..., 1:]

    def noise_at(self, t: Array) -> Array:
        """len(t) x p."""
        if (profile := self.noise_profile) is None:
            return np.tile(self.noise_variance, (len(t), 1))
        relative = [np.interp(t, profile[:, 0], column) for column in profile.T[1:]]
        return self.noise_variance * np.column_stack(relative)

    def standardised(self, batch: Batch) -> tuple[Array, Array, Array]:
        """At a batch's times, with all variables in a row: the mean, the inverse deviation of the
        noise, and the loadings in its units. Padding has 0 for the last two."""
        distinct, place = np.unique(batch.t, return_inverse=True)
        (mean, loadings), roots = self.functions(distinct), self.noise_at(distinct)[place] ** -0.5
        roots, shape = roots * batch.seen, (len(batch.t), -1)
        loadings = (loadings[place] * roots[..., None]).reshape(*shape, self.factor.shape[1])
        return mean[place].reshape(shape), roots.reshape(shape), loadings

    @cached_property
    def _latest(self) -> dict[bytes, tuple[Array, Array, Information]]:
        """What the last shared times gave, since every piece of the data needs the same."""
        return {}

    def _prepared(self, batch: Batch) -> tuple[Array, Array, Information]:
        key = batch.t.tobytes() + batch.seen.tobytes()
        if (found := self._latest.get(key)) is None:
            mean, roots, loadings = self.standardised(batch)
            found = mean, roots, Information.of(loadings)
            if len(batch.t) == 1:
                self._latest.clear()
                self._latest[key] = found
        return found

    def posteriors(self, data: Observations) -> Iterator[Posterior]:
        for batch in batches(data, self.factor.shape[1]):
            mean, roots, information = self._prepared(batch)
            residuals = batch.values.reshape(len(batch.rows), -1) - mean
            residuals *= roots
            if not batch.seen.all():
                residuals = np.where(roots > 0, residuals, 0)
            seen = ~np.isnan(batch.values) if batch.has_gaps else batch.seen
            law = self.scales, self.dispersion, batch.has_gaps
            yield solve(batch.rows, information, residuals, seen.sum(axis=(1, 2)), *law)

    def terms(self, data: Observations) -> Iterator[tuple[Indices, Array, Array]]:
        """Some rows, and the quadratic and linear terms in z of their log likelihoods."""
        for batch in batches(data, self.factor.shape[1], share_gaps=False):
            mean, roots, loadings = self.standardised(batch)
            residuals = np.nan_to_num(batch.values.reshape(len(batch.rows), -1) - mean) * roots
            yield batch.rows, loadings.mT @ loadings, times(residuals, loadings)

    def latent(self, data: Observations) -> Array:
        """Each curve's posterior mean of z."""
        latent = np.empty((len(data), self.factor.shape[1]))
        for posterior in self.posteriors(data):
            latent[posterior.rows] = posterior.mean
        return latent

    def predict(self, data: Observations) -> Curves:
        """Each curve's conditional expectation given its points."""
        rows = self.mean + self.latent(data) @ self.factor.T
        return Curves(self.basis, unstack_variables(rows, data.variable_shape)).with_labels(
            data.labels
        )

    def expected_moments(self, data: Observations) -> Moments:
        """The moments that these curves' coefficients are expected to have, given their points."""
        rank = self.factor.shape[1]
        latent, unseen = np.empty((len(data), rank)), np.zeros((rank, rank))
        for posterior in self.posteriors(data):
            latent[posterior.rows], unseen = posterior.mean, unseen + posterior.total_covariance()
        if self.error_shares is not None:  # errors of the fit are no variation among the curves
            unseen = unseen * np.sqrt(np.outer(1 - self.error_shares, 1 - self.error_shares))
        seen = Moments.of(latent)
        scatter = self.factor @ (seen.scatter + unseen) @ self.factor.T
        return Moments(len(data), self.mean + self.factor @ seen.mean, scatter)

    def variance(self, data: Observations, t: Array, with_noise: bool = True) -> Array:
        """The n x len(t) x p variance of a new measurement of each curve, given its points.

        On a link's scale it is that of the curve, since a measurement has no place there.
        """
        loadings = self.functions(t)[1]
        result = np.empty((len(data), *loadings.shape[:2]))
        for each in self.posteriors(data):
            signal = each.variances(loadings.reshape(-1, loadings.shape[2])).reshape(
                -1, *result.shape[1:]
            )
            if with_noise and not self.family.has_link:
                signal = signal + each.noise[:, None, None] * self.noise_at(t)
            result[each.rows] = signal
        return result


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
