"""One variable's functions, priors and noise in the mixed model, and their M step."""

import copy
from typing import Literal, Self

import numpy as np
from scipy import linalg, sparse, special

from ..basis.basis import Basis
from ..basis.demmler_reinsch import DemmlerReinsch
from ..core.arrays import Array, Indices
from ..data.points import Points
from ..smoothing.noise import variance_profile
from .gaussian_process import MIN_NOISE

_MAX_NODES = 2_000
_PROFILE_POINTS = 5_000  # give each of 16 stretches its noise to 4%
_MAX_NOISE_RATIO = 50  # to the mean, lest a few points be fitted exactly
_MIN_CONTRAST = 3  # below it, weights would gain about a tenth in precision at most
_START_NOISE = 1e-2
# The degrees of freedom of the noise's t distribution.
_TAIL = 8  # docs/mixed-model.md gives the origin of this and the other constants
# No curve counts for less, or the rare shapes of extreme curves would be written off as noise.
_MIN_WEIGHT = 0.4
# After so many steps the priors move ever more slowly, lest they swing to and fro for ever.
_BRISK_STEPS = 100

Stage = Literal["loose", "adapting", "fixed"]


def _nodes(t: Array) -> tuple[Array, Indices]:
    """The distinct times, merged into narrow bins if there are many, and each time's own."""
    nodes, place = np.unique(t, return_inverse=True)
    if len(nodes) <= _MAX_NODES:
        return nodes, place
    shares = np.linspace(0, 1, _MAX_NODES // 2)
    edges = np.union1d(np.quantile(t, shares), nodes[0] + shares * np.ptp(t))
    place = np.unique(np.searchsorted(edges, t), return_inverse=True)[1]
    return np.bincount(place, t) / np.bincount(place), place


class VariableFit:
    """One variable's standardised points and its functions, in the Demmler-Reinsch basis."""

    def __init__(
        self, points: Points, n_curves: int, basis: Basis, frequencies: DemmlerReinsch
    ) -> None:
        curve, t, y = points
        nodes, place = _nodes(t)
        self.design = basis(nodes) @ frequencies.to_basis  # nodes x m
        quadrature, weights = basis.quadrature()
        self.level = (
            y.mean() * frequencies.to_basis.T @ (weights @ basis(quadrature)) / sum(weights)
        )
        y = y - (self.design @ self.level)[place]
        self.scale = np.sqrt(np.mean(y**2)) or 1.0
        y, self.n_points = y / self.scale, len(y)
        self.lengths = np.bincount(curve, None, n_curves)
        self._points, self._nodes = (curve, place, y), nodes
        self._weigh(np.ones(len(nodes)))
        corners = np.geomspace(0.1, 10 * max(frequencies.roughness[-1], 1), 16)[:, None]
        shapes = [(1 + frequencies.roughness / corners) ** -power for power in (0.5, 1, 2)]
        self.shapes = np.vstack(shapes).clip(1e-16)
        self.roughness = frequencies.roughness

    def _weigh(self, relative_noise: Array) -> None:
        """Sum up the points, each by the precision of the noise at its node."""
        (curve, place, y), shape = self._points, (len(self.lengths), len(self._nodes))
        self._relative_noise, precisions = relative_noise, 1 / relative_noise[place]
        self.squares = np.bincount(curve, precisions * y**2, shape[0])
        self.counts, self.sums = (
            sparse.csr_array((x, (curve, place)), shape) for x in (precisions, precisions * y)
        )
        if self.n_points > 0.1 * np.prod(shape):
            self.counts, self.sums = self.counts.toarray(), self.sums.toarray()

    def adapt_noise(self, first: Array, second: Array) -> None:
        """Let the noise follow the expected squared errors along the curve, given moments of x."""
        curve, place, y = (x[:: 1 + self.n_points // _PROFILE_POINTS] for x in self._points)
        values = self.design[place] @ self.functions
        errors = y**2 - 2 * y * np.vecdot(values, first[curve])
        errors += np.einsum("pk,pkl,pl->p", values, second[curve], values)
        errors = errors.clip(0) * self.weights[curve]
        profile = variance_profile(self._nodes[place], errors, curve % 2 == 1)(self._nodes)
        relative = (profile / profile[place].mean()).clip(1 / _MAX_NOISE_RATIO, _MAX_NOISE_RATIO)
        self._weigh(
            relative if relative.max() > _MIN_CONTRAST * relative.min() else np.ones_like(relative)
        )

    def relative_noise(self, t: Array) -> Array:
        return np.interp(t, self._nodes, self._relative_noise)

    def start(self, functions: Array) -> None:
        """Begin with these functions, one column for each coordinate of x."""
        self.functions, self.noise, self.weights = (
            functions,
            _START_NOISE,
            np.ones(len(self.lengths)),
        )
        self.n_adaptations = 0
        self.priors = np.tile(1 / (1 + self.roughness[:, None] / 100), len(self.functions.T))
        self.variances = np.zeros((len(self.design), len(self.functions.T)))  # at the nodes

    def of_curves(self, rows: Indices) -> Self:
        """A fit that goes on from this one, with only these curves."""
        other = copy.copy(self)
        for name in "squares", "lengths", "weights", "counts", "sums":
            setattr(other, name, getattr(self, name)[rows])
        other.functions, other.variances = self.functions.copy(), self.variances.copy()
        return other

    def evidence(self) -> tuple[Array, Array]:
        """Each curve's quadratic and linear terms in x of its squared error over its noise."""
        values = self.design @ self.functions
        size = values.shape[1]
        products = (values[:, :, None] * values[:, None, :]).reshape(len(values), -1)
        products[:, :: size + 1] += self.variances
        self.quadratic = (self.counts @ products).reshape(-1, size, size)
        self.linear = self.sums @ values
        precisions = self.weights[:, None] / self.noise
        return self.quadratic * precisions[..., None], self.linear * precisions

    def update(self, first: Array, second: Array, copies: Array, stage: Stage) -> None:
        """Refit each function in turn, then the noise, to these moments of x.

        Each curve counts `copies` times.
        """
        errors = self.squares - 2 * np.einsum("ik,ik->i", self.linear, first)
        errors = (errors + np.einsum("ikl,ikl->i", self.quadratic, second)).clip(0)
        n_points = max(copies @ self.lengths, 1)
        self.mean_noise = max(copies @ errors / n_points, MIN_NOISE)
        self.weights = ((_TAIL + self.lengths) / (_TAIL + errors / self.noise)).clip(_MIN_WEIGHT)
        # Holding the weights' average at 1 speeds the noise's convergence.
        self.weights /= np.average(self.weights, weights=copies)
        weights = copies * self.weights
        first, second = first * weights[:, None], second * weights[:, None, None]
        size = first.shape[1]
        moments = (self.counts.T @ second.reshape(len(second), -1)).reshape(-1, size, size)
        targets = self.sums.T @ first
        values = self.design @ self.functions
        self.error_roots = []  # of each function's posterior covariance
        whitened, variances = np.empty((2, size, len(self.functions)))
        for k in range(size):
            values[:, k] = 0
            target = targets[:, k] - np.einsum("uk,uk->u", moments[:, k], values)
            prior = np.sqrt(self.priors[:, k])
            scaled = self.design * prior
            precision = (scaled.T * (moments[:, k, k] / self.noise)) @ scaled
            precision.flat[:: len(prior) + 1] += 1
            root = linalg.lapack.dtrtri(np.linalg.cholesky(precision), lower=True)[0]
            spread = scaled @ root.T
            whitened[k] = root.T @ (target @ spread) / self.noise
            self.functions[:, k], values[:, k] = prior * whitened[k], scaled @ whitened[k]
            if stage != "loose":
                self.variances[:, k] = np.einsum("um,um->u", spread, spread)
            if stage == "adapting":
                self.error_roots.append(root * prior)
                variances[k] = np.sum(root**2, axis=0)
        if stage == "adapting":
            self._adapt_priors(whitened[:, None], variances[:, None])
        squared_error = (
            self.squares @ weights
            - 2 * np.sum(targets * values)
            + np.sum((moments @ values[..., None])[..., 0] * values)
            + np.einsum("ukk,uk->", moments, self.variances)
        )
        self.noise = max(squared_error / n_points, MIN_NOISE)

    def _adapt_priors(self, whitened: Array, posterior_variance: Array) -> None:
        """Move each function's prior towards the spectrum that best explains the data's part in it.

        The axes are function, candidate shape and frequency.
        """
        priors = self.priors.T[:, None]
        determined = (1 - posterior_variance).clip(1e-12)
        estimate = priors * (whitened / determined) ** 2
        variance = priors * posterior_variance / determined
        sizes = priors[..., :1]
        for _ in range(6):
            weights = self.shapes / (sizes * self.shapes + variance) ** 2
            excess = weights @ (estimate - variance).mT / np.vecdot(weights, self.shapes)[..., None]
            sizes = excess.clip(sizes / 4, 1e6)
        totals = sizes * self.shapes + variance
        costs = np.sum(np.log(totals) + estimate / totals, axis=2) / 2
        best = np.exp(special.softmax(-costs, axis=1)[:, None] @ np.log(sizes * self.shapes))
        self.n_adaptations += 1
        pace = min(1, _BRISK_STEPS / self.n_adaptations) / 2
        self.priors = (priors ** (1 - pace) * best**pace).clip(1e-30)[:, 0].T

    def error(self, columns: slice) -> Array:
        """The sum of these functions' posterior covariances."""
        roots = np.vstack(self.error_roots[columns])
        return roots.T @ roots

    def change_coordinates(self, matrix: Array, stage: Stage) -> None:
        """New functions as combinations of the old."""
        self.functions, self.variances = self.functions @ matrix, self.variances @ matrix**2
        if stage != "fixed":
            self.priors = self.priors @ matrix**2
