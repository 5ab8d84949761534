"""Ridge regression of curves on fixed hidden units, with the penalty chosen by leaving one out.

What is left out is a whole cluster: the curves of one subject, or copies of one curve. These small
solves are NumPy's, on the host, whatever the training device.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from ..core.arrays import Array, Indices

# For each curve, from nearly interpolating to the linear regression.
_PENALTIES = 10.0 ** np.arange(-7, 1.1, 0.5)
# Stretching the intercept and the scores by this much all but frees them from the penalty.
_LINEAR_SIZE = 100.0
# A curve loses weight if the others predict it this many times worse, in squares, than they do
# nine curves in ten.
_ODD = 4


class Regression(NamedTuple):
    """`targets = bypass @ [1, scores] + outer @ hidden`."""

    bypass: Array  # D x (1 + K)
    outer: Array  # D x R

    def __call__(self, scores: Array, hidden: Array) -> Array:
        return self.bypass[:, :1] + self.bypass[:, 1:] @ scores + self.outer @ hidden


class Validation(NamedTuple):
    penalty: float
    errors: Array  # each curve's squared error when it is left out

    @property
    def weights(self) -> Array:
        """1 for most curves. It falls fast, since a lone curve bends a fit at little weight."""
        limit = _ODD * np.quantile(self.errors, 0.9) + 1e-12
        return (limit / np.maximum(self.errors, limit)) ** 4


def _design(scores: Array, hidden: Array) -> Array:
    return np.vstack([np.full(scores.shape[1], _LINEAR_SIZE), _LINEAR_SIZE * scores, hidden])


def regress(
    scores: Array, hidden: Array, targets: Array, weights: Array, penalty: float
) -> Regression:
    """Scores are K x n, the units' values R x n, and targets D x n."""
    design = _design(scores, hidden)
    weighted = design * (weights / len(weights))
    normal = weighted @ design.T + max(penalty, _PENALTIES[0]) * np.eye(len(design))
    coefs = linalg.cho_solve(linalg.cho_factor(normal), weighted @ targets.T).T
    return Regression(_LINEAR_SIZE * coefs[:, : 1 + len(scores)], coefs[:, 1 + len(scores) :])


def validate(
    scores: Array, hidden: Array, targets: Array, weights: Array, clusters: Indices
) -> Validation:
    """The penalty with the least error on clusters that are left out, one at a time.

    No refit is needed: with hat matrix H, a cluster's errors are (I - H)^-1 times its residuals.
    """
    design, shares = _design(scores, hidden).T, weights / len(weights)
    variances, axes = np.linalg.eigh(design.T * shares @ design)
    design = design @ axes
    products, squares = design.T * shares @ targets.T, design**2 * shares[:, None]
    order = np.argsort(clusters, kind="stable")
    sizes = np.bincount(clusters)[clusters[order]]
    batches = [order[sizes == size].reshape(-1, size) for size in np.unique(sizes[sizes > 1])]

    def errors(penalty: float) -> Array:
        gains = 1 / (variances.clip(0) + penalty)
        residuals = targets.T - design @ (gains[:, None] * products)
        left_out = residuals / (1 - squares @ gains)[:, None]
        for rows in batches:
            hat = (design[rows] * gains) @ design[rows].mT * shares[rows][:, None]
            left_out[rows] = np.linalg.inv(np.eye(rows.shape[1]) - hat) @ residuals[rows]
        return np.einsum("nd,nd->n", left_out, left_out)

    table = np.array([errors(penalty) for penalty in _PENALTIES])
    best = np.argmin(table @ weights)
    return Validation(float(_PENALTIES[best]), table[best])
