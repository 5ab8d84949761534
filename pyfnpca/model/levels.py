"""The covariances between and within subjects that a fit expects of its own curves."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from ..core.arrays import Array, totals
from .latent import Latent
from .results import functions_of
from .state import State
from .variable import Part
from .variance_analysis import analysis_of_variance


class Levels(NamedTuple):
    """The design's coefficients as rows, and the expected covariances of these very curves."""

    effects: Array
    between: Array  # q x q of them, for the pairs of random columns
    within: Array
    noise_shares: Array  # of each variable's fitted noise, what a subject's curves do not share
    unassigned: Array  # the part of that noise which may as well be roughness within subjects
    curves: Array  # each one's completed deviation from the design


def levels_of(fit: State) -> Levels:
    """EM's expectations, which give way to the analysis of variance for nearly complete curves.

    The fit takes as each curve's own whatever its few components between subjects leave, and even
    as noise. Complete curves show how much of that their subject shares.
    """
    (latent, parts), variables = fit.parts(), fit.variables
    mean, between, within, curves = _expected(fit, latent, parts)
    shares, unassigned = (
        np.ones(len(variables)),
        np.zeros((len(variables), len(variables[0].remainder))),
    )
    if latent.shared and not fit.family.has_link and (completeness := _completeness(fit, parts)):
        *seen, noise, measured = _analysis_of_variance(fit, latent, parts)
        curves += completeness * (measured - curves)
        # The garrote keeps EM's, which is more precise, while they agree to half a standard error.
        chance = np.sum((seen[1] + np.diag(noise)) ** 2) / 2 / np.sum(fit.layout.sizes - 1)
        anova_weight = completeness * max(
            1 - chance / (np.trace(seen[1] - within) ** 2 + 1e-300), 0
        )
        # Where noise prevails, only the variances are taken over, and harmonics stay smooth.
        gains = 1 / (1 + noise / np.diag(np.trace(between) + within).clip(1e-300))
        weights = anova_weight * np.maximum(np.outer(gains, gains), np.eye(len(gains)))
        between, within = (
            x + weights * (y - x) for x, y in zip((between, within), seen, strict=True)
        )
        # At the highest frequencies, the fitted noise may exceed all that differs within subjects.
        ratios = np.reshape(np.diag(within) / noise, unassigned.shape)
        _, middle, top = (x.mean(axis=1) for x in np.array_split(ratios, 3, axis=1))
        excess, noise = (-top).clip(0, 1), noise.reshape(unassigned.shape)
        within, shares = within + np.diag(np.ravel(excess[:, None] * noise)), shares - excess
        unassigned = completeness * noise * (middle - top).clip(0, shares)[:, None]
    to_basis, effects = linalg.block_diag(*(v.data.to_basis for v in variables)), functions_of(fit)
    effects[:, 0] += to_basis @ mean
    between, within, unassigned = (
        to_basis @ each @ to_basis.T for each in (between, within, np.diag(unassigned.ravel()))
    )
    return Levels(
        effects[:, fit.coordinates.blocks[0]].T,
        between,
        within,
        shares,
        unassigned,
        curves @ to_basis.T,
    )


def _completeness(fit: State, parts: list[list[Part]]) -> float:
    """1 if the curves have all the times, falling to 0 when they lack a fifth."""
    shares = [
        sum(part.precision.sums.seen.sum() for part in own) / len(fit.copies) / len(v.data.t)
        for v, own in zip(fit.variables, parts, strict=True)
    ]
    return float(np.clip(5 * min(shares) - 4, 0, 1))


def _analysis_of_variance(fit: State, latent: Latent, parts: list[list[Part]]) -> tuple[Array, ...]:
    """Both covariances, from curves that keep all their residuals; then their noise, and them."""
    layout, free = fit.layout, slice(fit.coordinates.blocks[0].stop, None)
    curves, noises = [], []
    for v, own in zip(fit.variables, parts, strict=True):
        curves.append(latent.mean[:, free] @ v.functions[:, free].T)
        noises.append(np.empty(curves[-1].shape))
        for part in own:
            curves[-1][part.block.rows] += part.left / part.precision.diagonal
            noises[-1][part.block.rows] = 1 / part.precision.diagonal - v.remainder
    between, within = analysis_of_variance(np.hstack(curves), layout)
    shares = 1 - 1 / layout.sizes[layout.subjects]
    noise = np.average(np.hstack(noises), axis=0, weights=shares).clip(1e-300)
    return between, within - np.diag(noise), noise, np.hstack(curves)


def _expected(fit: State, latent: Latent, parts: list[list[Part]]) -> tuple[Array, ...]:
    """The remainders' mean, both covariances and the curves. Agreeing remainders lie between."""
    (_, of_subject, u), z, variables = fit.coordinates.blocks, fit.coordinates.z, fit.variables
    subjects, sizes = fit.layout.subjects, fit.layout.sizes[fit.layout.subjects]
    weights, paired = fit.copies / fit.copies.sum(), (sizes > 1) / (np.sum(sizes > 1) or 1)
    functions = np.vstack([v.functions for v in variables])
    spectrum = np.concatenate([v.remainder for v in variables])
    remainders = np.hstack([v.remainders(each) for v, each in zip(variables, parts, strict=True)])
    mean = weights @ remainders
    remainders -= mean
    own = latent.mean[:, u] @ functions[:, u].T + remainders
    within = (own.T * weights) @ own + np.diag(spectrum)
    is_own = np.arange(len(functions.T)) >= u.start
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
    roots = np.stack(np.split(functions[:, of_subject], fit.layout.random.shape[1], axis=1))
    between = roots[:, None] @ roots.mT
    between[0, 0] += agreed
    return (
        mean,
        between,
        within - agreed,
        own + latent.mean[:, of_subject] @ functions[:, of_subject].T,
    )


def _sandwich(outer: Array, inner: Array) -> Array:
    """The sum of A B A'."""
    return np.tensordot(outer @ inner, outer, ((0, 2), (0, 2)))
