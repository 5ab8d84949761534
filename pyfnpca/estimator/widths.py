"""The width that holds a share of the errors, at each time and for each size of curve.

It is a quantile regression of the errors' logarithms, so the share holds along every predictor.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy import linalg, optimize, special

from ..core.arrays import Array, Indices, Mask

_MAX_ERRORS = 60_000
_MAX_KNOTS, _LEVEL_KNOTS = 24, 6
_SMOOTHING = 0.2  # of the quantile's loss, in the logarithm
_PRIOR = 0.4  # the standard deviation of the slope, and of a step from one knot to the next
_FOLDS = 4


class Setting(NamedTuple):
    """What is known of measurements before they are made. The arrays broadcast."""

    t: Array
    estimate: Array
    spread: Array  # under a Gaussian model
    misfit: Array  # of the curve's other points


class Widths(NamedTuple):
    knots: tuple[Array, Array]  # along time, and along the estimate
    usual_misfit: float
    coefs: Array

    @classmethod
    def of(cls, errors: Array, setting: Setting, curves: Indices, level: float) -> Self:
        """From the sizes of held-out errors, and whose each is."""
        if len(errors) + 1 < 1 / (1 - level):
            raise ValueError(
                f"{len(errors)} held-out points are too few for level={level}. Lower the level, or "
                "pass more curves as `calibration`."
            )
        rows = np.random.default_rng(0).permutation(len(errors))[:_MAX_ERRORS]
        setting, curves = Setting(*(x[rows] for x in setting)), curves[rows]
        logs, counts = np.log(errors[rows] / setting.spread + 1e-12), np.bincount(curves)[curves]
        # Curves count alike. A curve's errors are related, so they count as fewer than they are.
        weights = min(counts.mean(), 2 * np.sqrt(counts.mean())) / counts
        n_knots = int(np.clip(np.sqrt(weights.sum()) / 1.5, 2, _MAX_KNOTS))
        knots = _knots(setting.t, n_knots), _knots(setting.estimate, _LEVEL_KNOTS)
        widths = cls(knots, float(np.nanmean(setting.misfit)) + 1e-300, np.empty(0))
        steps = [
            np.interp(x, at, np.arange(len(at)))[:, None] - np.arange(len(at) - 1)
            for x, at in zip(setting, knots, strict=False)
        ]
        design = np.column_stack([*(x.clip(0, 1) for x in steps), widths._size(setting)])

        def fitted(rows: Mask) -> Array:
            return _quantile_regression(design[rows], logs[rows], weights[rows], level)

        # The fit flatters its own errors, so the constant comes from those of curves left out.
        folds, left = curves % _FOLDS, logs.copy()
        for fold in np.unique(folds) if np.ptp(folds) else ():
            coefs = fitted(folds != fold)
            left[folds == fold] -= design[folds == fold] @ coefs[1:] + coefs[0]
        share = min(level * (1 + 1 / len(logs)), 1)
        coefs = fitted(folds >= 0)
        coefs[0] += np.quantile(left, share, weights=weights, method="inverted_cdf")
        return widths._replace(coefs=coefs)

    def _size(self, setting: Setting) -> Array:
        return np.log(np.nan_to_num(setting.misfit / self.usual_misfit, nan=1) + 0.05)

    def __call__(self, setting: Setting) -> Array:
        total, *steps, slope = np.split(
            self.coefs, np.cumsum([1, *(len(at) - 1 for at in self.knots)])
        )
        for x, at, each in zip(setting, self.knots, steps, strict=False):
            total = total + np.interp(x, at, np.append(0, each.cumsum()))
        return setting.spread * np.exp(total + slope * self._size(setting))


def _knots(values: Array, count: int) -> Array:
    return np.unique(np.quantile(values, np.linspace(0, 1, count)))


def _quantile_regression(design: Array, y: Array, weights: Array, level: float) -> Array:
    """The constant, and then the coefficients."""
    centre = design.mean(axis=0)
    design = np.column_stack([np.ones(len(y)), design - centre])
    # The loss as a log likelihood, for errors whose sizes are roughly normal.
    edge = special.ndtri((1 + level) / 2)
    weights = weights * edge * np.sqrt(2 / np.pi) * np.exp(-(edge**2) / 2) / (level * (1 - level))
    ridge = np.append(0, np.full(len(centre), _PRIOR**-2))
    root = np.linalg.cholesky((design.T * weights) @ design / 5 + np.diag(ridge))
    white, start = linalg.inv(root).T, np.quantile(y, level)

    def loss(point: Array) -> tuple[float, Array]:
        coefs = white @ point
        over = (y - start - design @ coefs) / _SMOOTHING
        value = _SMOOTHING * weights @ (np.logaddexp(0, over) - (1 - level) * over)
        slope = ridge * coefs - (weights * (special.expit(over) - 1 + level)) @ design
        return value + ridge @ coefs**2 / 2, slope @ white

    found = optimize.minimize(loss, 0 * ridge, jac=True, method="L-BFGS-B", options={"gtol": 0.01})
    coefs = white @ found.x
    coefs[0] += start - centre @ coefs[1:]
    return coefs
