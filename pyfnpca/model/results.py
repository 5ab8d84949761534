"""What a fit says about the curves, as coefficients in the data's units."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from ..core.arrays import Array
from .latent import totals
from .posterior import scale_prior
from .process import GaussianProcess
from .state import State

_PROFILE_TIMES = 1_000
_VISIBLE = 1e-3  # of the noise in a curve's own coefficient: less variance only costs time


def _functions(fit: State) -> Array:
    """The stacked coefficients of each coordinate's function, as columns."""
    functions = np.vstack([v.data.to_basis @ v.functions for v in fit.variables])
    functions[:, 0] += np.concatenate([v.data.origin for v in fit.variables])
    return functions


def process_of(fit: State) -> GaussianProcess:
    """The law of a new subject's curve. The errors of the fitted functions join its remainder."""
    functions, n_known = _functions(fit), fit.layout.design.shape[1]
    t, scale = fit.variables[0].data.t, fit.scales.mean
    t = t if len(t) <= _PROFILE_TIMES else np.quantile(t, np.linspace(0, 1, _PROFILE_TIMES))
    rests, errors, noises = [], [np.zeros(functions.shape[1] - n_known)], []
    for v in fit.variables:
        error = v.variances.sum(axis=1)
        is_kept = (v.remainder + error) * v.information[:, 0] > _VISIBLE * len(fit.copies)
        rests.append((v.data.to_basis * np.sqrt(v.remainder + error))[:, is_kept])
        # A derivative magnifies frequencies that only the remainder's prior speaks for.
        errors.append(np.maximum(error / (v.remainder + error), fit.deriv > 0)[is_kept])
        noises.append(v.noise * v.data.scale**2 * scale * v.data.profile_at(t))
    noise = np.mean(noises, axis=1)
    return GaussianProcess(
        fit.basis,
        functions[:, 0],
        np.hstack([functions[:, n_known:], linalg.block_diag(*rests)]),
        noise,
        np.column_stack([t, np.transpose(noises) / noise]),
        scale_prior(fit.scales.spread),
        fit.scales.dispersion,
        np.concatenate(errors),
    )


def supported_rank(fit: State) -> int:
    """The components, and the frequencies at which the curves show their remainder."""
    n_curves, count = len(fit.copies), len(fit.variables[0].functions.T) - len(fit.layout.design.T)
    for v in fit.variables:
        learnt = v.remainder * v.information[:, 0] / n_curves
        count += int(np.sum(learnt > np.sqrt(8 / n_curves)))  # two standard errors of a variance
    return count


def determined_waves(fit: State) -> float:
    """The degrees of freedom of the mean or the first component, whichever has more."""
    leading = [0, fit.layout.design.shape[1]]
    return max((1 - v.variances / v.priors)[:, leading].sum(axis=0).max() for v in fit.variables)


class Levels(NamedTuple):
    """The design's coefficients as rows, and the expected covariances of these very curves."""

    effects: Array
    between: Array
    within: Array


def levels_of(fit: State) -> Levels:
    """The remainder lies between subjects as far as a subject's curves agree in it."""
    (latent, parts), (d, z, u), variables = fit.parts(), fit.layout.blocks, fit.variables
    subjects, sizes = fit.layout.subjects, np.bincount(fit.layout.subjects)[fit.layout.subjects]
    weights, paired = fit.copies / fit.copies.sum(), fit.copies * (sizes > 1)
    paired = paired / (paired.sum() or 1)
    functions = np.vstack([v.functions for v in variables])
    spectrum = np.concatenate([v.remainder for v in variables])
    remainders = np.hstack([v.remainders(each) for v, each in zip(variables, parts, strict=True)])
    mean = weights @ remainders
    remainders -= mean
    own = latent.mean[:, u] @ functions[:, u].T + remainders
    within, is_own = (
        (own.T * weights) @ own + np.diag(spectrum),
        np.arange(len(functions.T)) >= u.start,
    )
    agreed = np.zeros(within.shape)
    if latent.shared:
        others = (totals(remainders, subjects)[subjects] - remainders) / np.maximum(sizes - 1, 1)[
            :, None
        ]
        agreed += (remainders.T * paired) @ others
    for block in zip(*parts, strict=True):
        rows, covariance = block[0].block.rows, block[0].covariance
        is_one = len(covariance) == 1
        shares = weights[rows].sum(keepdims=True) if is_one else weights[rows]
        # How a curve's own part moves with x.
        moved = functions * is_own - spectrum[:, None] * np.hstack([part.pulled for part in block])
        within += _sandwich(moved, covariance * shares[:, None, None])
        seen = linalg.block_diag(*(part.precision.total(shares) for part in block))
        within -= spectrum[:, None] * seen * spectrum
        if latent.shared:
            of_kinds, kinds = latent.shared
            slopes = np.linalg.solve(covariance[:, z, z], covariance[:, z]).mT
            if is_one:
                shared = np.tensordot(
                    np.bincount(kinds[rows], paired[rows], len(of_kinds)), of_kinds, 1
                )
            else:
                shared = of_kinds[kinds[rows]] * paired[rows, None, None]
            agreed += _sandwich((moved - functions * is_own) @ slopes, shared)
    between = functions[:, z] @ functions[:, z].T + agreed
    to_basis, effects = linalg.block_diag(*(v.data.to_basis for v in variables)), _functions(fit)
    effects[:, 0] += to_basis @ mean
    between, within = (to_basis @ each @ to_basis.T for each in (between, within - agreed))
    return Levels(effects[:, d].T, between, within)


def _sandwich(outer: Array, inner: Array) -> Array:
    """The sum of A B A'."""
    return np.tensordot(outer @ inner, outer, ((0, 2), (0, 2)))
