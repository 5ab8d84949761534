"""The posterior means of coefficient functions, under the model's smoothness priors.

The errors of least squares vary as the curves do. So the priors are set against the errors that the
subjects show, and not against white noise.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy import linalg

from ..core.arrays import Array, Indices
from ..inference.linear_model import LinearModel
from ..inference.units import Units
from ..model.spectra import Frequencies, SmoothnessPrior
from ..representation.interface import Representation
from ..smoothing.margins import widened

_UNDERSMOOTHING = 30  # times the prior variance, where the bias must be negligible
_UNRELATED = 20  # units' worth of belief that the errors of different frequencies are unrelated
_SHAPES = 3  # of the errors, which get a variance of their own past two standard errors


class Shrinkage(NamedTuple):
    """Both act on stacked coefficients."""

    estimate: Array  # a row for each column of the design
    light: Array  # removes only the frequencies at which neither curves nor effects show a signal

    @classmethod
    def of(
        cls,
        representation: Representation,
        model: LinearModel,
        units: Units,
        rows: Array,
        to_terms: Array,
        terms: Indices,
        deriv: int,
    ) -> Self:
        """The columns of a term share a prior, so that the coding of a category plays no part."""
        to_basis, from_basis, waves = _frequencies(representation, deriv)
        white = _whitening(to_terms, model.covariance)
        contrasts = [model.contrast(row, units) for row in white]
        n_variables, estimates, lights = rows.shape[1] // len(to_basis), [], []
        factors = np.split(representation.process.factor, n_variables)
        for own, factor in zip(np.hsplit(rows, n_variables), factors, strict=True):
            own = own @ from_basis.T
            level = own.mean(axis=0) * (np.arange(len(waves)) == 0)  # which is not shrunk
            found, residuals = white @ model.weights @ (own - level), model.residuals(own)
            as_curves = np.sum((from_basis @ factor) ** 2, axis=1) / model.covariance[0, 0]
            gains = np.zeros(len(waves))
            for is_own in terms == np.unique(terms)[:, None]:
                chosen = [contrasts[k] for k in np.flatnonzero(is_own)]
                if parts := [x.terms @ residuals * x.inflation for x in chosen if len(x.variances)]:
                    errors = np.vstack(parts) / np.sqrt(len(parts))
                    found[is_own], prior = _posterior(found[is_own], errors, waves, deriv)
                    prior = _UNDERSMOOTHING * prior + as_curves
                    gains = np.maximum(gains, prior / (prior + np.sum(errors**2, axis=0)))
            found = np.linalg.solve(white, found)
            found[0] += level
            estimates.append(found @ to_basis.T)
            lights.append(to_basis * gains @ from_basis)
        return cls(np.hstack(estimates), linalg.block_diag(*lights))


def _frequencies(representation: Representation, deriv: int) -> tuple[Array, Array, Array]:
    """To the curves' basis and from it, and each function's frequency."""
    inner, basis = representation.supported_basis, representation.basis
    nodes, weights = inner.quadrature()
    order, weights = min(2 + deriv, getattr(inner, "order", 3 + deriv) - 1), weights / weights.sum()
    to_inner, waves = Frequencies.of(inner, order, nodes, weights)
    from_basis = (inner(nodes) @ to_inner).T * weights @ basis(nodes)
    return widened(inner, basis.domain)[1] @ to_inner, from_basis, waves


def _posterior(found: Array, errors: Array, waves: Array, deriv: int) -> tuple[Array, Array]:
    """The means and the prior, from rows of estimates and a root of their errors' covariance."""
    variances, choose = np.sum(errors**2, axis=0), SmoothnessPrior(waves, deriv, len(found))
    variances += 1e-12 * (variances.max() + np.mean(found**2)) + 1e-100
    unrelated = _UNRELATED / (_UNRELATED + len(errors))
    covariance = (1 - unrelated) * errors.T @ errors + unrelated * np.diag(variances)

    def prior_for(estimates: Array, variances: Array) -> Array:
        return choose(np.sqrt(np.mean(estimates**2, axis=0))[:, None], variances[:, None])[:, 0]

    # The second choice goes by each frequency's estimate less the error that the others predict.
    prior = prior_for(found, variances)
    precision = np.linalg.inv(covariance + np.diag(prior))
    left = np.clip(1 / np.diag(precision) - prior, unrelated * variances, variances)
    prior = prior_for(found @ precision / np.diag(precision), left)
    whole = np.diag(prior)
    # An effect often has a shape in which subjects differ, such as a response that they vary in.
    for shape in np.linalg.svd(errors, full_matrices=False)[2][:_SHAPES]:
        weights = np.linalg.solve(covariance + whole, shape)
        information, seen = weights @ shape, np.mean((found @ weights) ** 2)
        whole += max(seen - 4 * information, 0) / information**2 * np.outer(shape, shape)
    return np.linalg.solve(covariance + whole, found.T).T @ whole, prior


def _whitening(to_terms: Array, covariance: Array) -> Array:
    """The combinations nearest to the terms' effects whose errors are unrelated (Löwdin 1950)."""
    root = np.linalg.cholesky(covariance)
    scaled = to_terms @ root
    left, _, right = np.linalg.svd(scaled / np.linalg.norm(scaled, axis=1, keepdims=True))
    return left @ right @ np.linalg.inv(root)
