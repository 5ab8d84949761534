"""Dense curves that each have times of their own."""

from dataclasses import dataclass

import numpy as np

from ..core.arrays import Array
from ..core.times import Domain
from ..data.curves import Curves
from ..data.inputs import Data
from ..data.observations import Observations
from ..smoothing.margins import widened
from .smoother import Smoother

_BATCH_VALUES = 2**21


@dataclass(frozen=True)
class OwnTimesSmoother(Smoother):
    """Penalised least squares curve by curve. `grid_fit` is that of a typical curve's times."""

    kind = "own_times_smoother"

    def _smoothed(self, data: Observations) -> Array:
        """Dense curves' n x n_basis x p coefficients."""
        fit, points, p = self.grid_fit, data.points(), data.n_variables
        basis, widen = self.supported_basis, widened(self.supported_basis, self.basis.domain)[1]
        assert fit.t is not None
        penalty = fit.lam / len(fit.t) * basis.penalty(fit.penalty)
        place, counts = (points.curve, points.ranks()), np.bincount(points.curve)
        design = np.zeros((len(data), counts.max(), basis.n_basis))
        design[place] = basis(points.t.clip(*basis.domain))
        # The mean fills a gap better than a smooth line would, so deviations from it are smoothed.
        mean = np.linalg.lstsq(widen, self.process.mean.reshape(p, -1).T)[0]
        values, coefs = np.full((*design.shape[:2], p), np.nan), []
        values[place] = points.values - design[place] @ mean
        for y in values.T:
            seen = design * ~np.isnan(y.T)[..., None]
            normal = seen.mT @ seen + np.multiply.outer(counts, penalty)
            coefs.append(np.linalg.solve(normal, seen.mT @ np.nan_to_num(y.T)[..., None]))
        return widen @ (np.concatenate(coefs, axis=2) + mean)

    def curves(self, data: Data) -> Curves:
        if isinstance(data, Curves):
            return data
        size, partial = self.basis.n_basis, self.is_partial(data)
        coefs, dense = np.empty((len(data), size, data.n_variables)), np.flatnonzero(~partial)
        if partial.any():
            coefs[partial] = np.atleast_3d(super().curves(data[partial]).coefs)
        longest = int(np.bincount(data.points().curve, None, 1).max())
        step = 1 + _BATCH_VALUES // (size * max(size, longest))
        for start in range(0, len(dense), step):
            coefs[dense[start : start + step]] = self._smoothed(data[dense[start : start + step]])
        curves = Curves(self.basis, coefs.reshape(len(data), size, *data.variable_shape))
        return curves.with_labels(data.labels)

    def products(self, data: Data, functions: Curves, support: Domain) -> Array:
        return super().products(self.curves(data), functions, support)
