"""What the template's model missed of each curve, without the noise."""

import numpy as np
from scipy import linalg

from ..basis.basis import Basis
from ..core.arrays import Array
from ..data.curves import Curves
from ..data.observations import Observations
from ..smoothing.smooth import series_groups

# In a gap, the residual fades over about this share of the range.
_FADE = 0.03
# Ratios of signal to noise in the smoothest direction, from none to exact data.
_RATIOS = np.r_[0, np.logspace(-1, 13, 43)]


def with_residuals(fitted: Curves, data: Observations) -> Curves:
    """The fitted curves plus their residuals, each smoothed as its marginal likelihood asks.

    So a noisy curve stays close to its fit, an exact one is interpolated, and a feature that one
    curve alone has is kept.
    """
    basis, root = fitted.basis, _prior_root(fitted.basis)
    coefs = np.atleast_3d(fitted.coefs).transpose(0, 2, 1).copy()
    series = coefs.reshape(-1, basis.n_basis)
    for rows, t, values, _ in series_groups(data):
        if not len(t):
            continue
        design = basis(t)
        residuals, whitened = values - series[rows] @ design.T, design @ root
        left, sizes, right = np.linalg.svd(whitened, full_matrices=False)
        products, signal = residuals @ left, np.outer(_RATIOS, (sizes / sizes[0]) ** 2)
        outside = np.sum((residuals - products @ left.T) ** 2, axis=1, keepdims=True)
        errors = outside + products**2 @ (1 / (1 + signal)).T
        costs = len(t) * np.log(errors + 1e-300) + np.log1p(signal).sum(axis=1)
        gains = (signal / (1 + signal) / sizes.clip(1e-300))[costs.argmin(axis=1)]
        series[rows] += (products * gains) @ right @ root.T
    return Curves(basis, coefs.transpose(0, 2, 1).reshape(fitted.shape)).with_labels(data.labels)


def _prior_root(basis: Basis) -> Array:
    """A root of the covariance of coefficients whose size and curvature are both penalised."""
    length = _FADE * np.ptp(basis.domain)
    rows = np.vstack([basis.penalty_root(0), length**2 * basis.penalty_root(2)])
    return linalg.inv(np.linalg.qr(rows, mode="r"))
