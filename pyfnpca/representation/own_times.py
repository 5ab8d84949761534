"""Dense curves that each have times of their own."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from ..core.arrays import Array
from ..core.times import Domain
from ..data.curves import Curves
from ..data.inputs import Data
from ..data.observations import Observations
from ..smoothing.margins import widened
from .gaussian_process import relative_noise
from .moments import Moments, stack_variables
from .smoother import Smoother

_BATCH_VALUES = 2**21


@dataclass(frozen=True)
class OwnTimesSmoother(Smoother):
    """Penalised least squares curve by curve. `grid_fit` is that of a typical curve's times."""

    kind = "own_times_smoother"

    def _smoothed(self, data: Observations) -> tuple[Array, Array]:
        """Dense curves' n x n_basis x p coefficients, and each variable's sum of their noise."""
        fit, points, p = self.grid_fit, data.points(), data.n_variables
        basis, widen = self.supported_basis, widened(self.supported_basis, self.basis.domain)[1]
        assert fit.t is not None
        penalty = fit.lam / len(fit.t) * basis.penalty(fit.penalty)
        place, counts = (points.curve, points.ranks()), np.bincount(points.curve)
        design = np.zeros((len(data), counts.max(), basis.n_basis))
        design[place] = basis(points.t.clip(*basis.domain))
        # The mean fills a gap better than a smooth line would, so deviations from it are smoothed.
        mean = np.linalg.lstsq(widen, self.process.mean.reshape(p, -1).T)[0]
        values, noise = np.full((2, *design.shape[:2], p), np.nan)
        values[place] = points.values - design[place] @ mean
        noise[place] = self.noise_variance * relative_noise(self.noise_profile, points.t, p)
        coefs, sums = [], []
        for y, variances in zip(values.T, np.nan_to_num(noise).T, strict=True):
            seen = design * ~np.isnan(y.T)[..., None]
            inverses = np.linalg.inv(seen.mT @ seen + np.multiply.outer(counts, penalty))
            smoothers = inverses @ seen.mT
            coefs.append((smoothers @ np.nan_to_num(y.T)[..., None])[..., 0])
            roots = np.hstack(smoothers * np.sqrt(variances.T)[:, None])
            sums.append(widen @ (roots @ roots.T) @ widen.T)
        return widen @ (np.stack(coefs, axis=2) + mean), np.array(sums)

    def _fitted(self, data: Observations) -> tuple[Curves, Array]:
        """The curves, and the sum of the covariances of the noise in the dense ones."""
        size, p, partial = self.basis.n_basis, data.n_variables, self.is_partial(data)
        coefs, noise = np.empty((len(data), size, p)), np.zeros((p, size, size))
        if partial.any():
            coefs[partial] = np.atleast_3d(super().curves(data[partial]).coefs)
        dense, longest = (
            np.flatnonzero(~partial),
            int(np.bincount(data.points().curve, None, 1).max()),
        )
        step = 1 + _BATCH_VALUES // (size * max(size, longest))
        for start in range(0, len(dense), step):
            coefs[dense[start : start + step]], part = self._smoothed(
                data[dense[start : start + step]]
            )
            noise += part
        curves = Curves(self.basis, coefs.reshape(len(data), size, *data.variable_shape))
        return curves.with_labels(data.labels), linalg.block_diag(*noise)

    def curves(self, data: Data) -> Curves:
        return data if isinstance(data, Curves) else self._fitted(data)[0]

    def products(self, data: Data, functions: Curves, support: Domain) -> Array:
        return super().products(self.curves(data), functions, support)

    def _dense_moments(self, data: Observations) -> Moments:
        curves, noise = self._fitted(data)
        moments = Moments.of(stack_variables(curves.coefs))
        return moments if self.noise is None else moments.plus(self.noise - noise / len(data))
