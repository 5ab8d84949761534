"""Whether curves differ in timing at all. If not, they get a template whose clocks are fixed.

The constants are judgements, which benchmarks/registration.py checks on curves with and without
timing.
"""

from dataclasses import replace

import numpy as np

from ..core.arrays import Array
from .learning import Learner, points_alike
from .series import interpolate
from .template import Heights, State, Template

# The heights must leave unexplained this share of what the clocks move, plus this many times what
# noise alone would leave. Heights with a negligible share of the variance explain nothing.
_OWN_SHARE, _NOISE_MARGIN, _NEGLIGIBLE = 0.1, 2, 1e-3
_LARGEST_SIDE_EFFECT = 0.04  # of the range: heights alone never move a clock so far
# Smooth noise can pass for timing, so the clocks must also lower a curve's mean deviance. The more
# of the variance they move, the less that is asked of them, and past the last share nothing is.
_SHARES, _GAINS = (0.15, 0.5), (1, -8)
_FLOOR = 0.1  # of white noise in that comparison, as a share of the smooth noise
_WHITE = 1.3  # residuals are white if their autocorrelations sum to less
_ROUNDS = 4


def plain_rival(learner: Learner, template: Template, parameters: Array) -> Template | None:
    """The model without timing, if the data give no reason to prefer this one with it."""
    state, heights = template.examine(learner.problem(template), parameters)
    seen = learner.series.seen
    is_own, share = _beside_heights(template, parameters, state, heights, seen)
    is_white = all(
        points_alike(fit.residuals * x) < _WHITE for fit, x in zip(heights, seen, strict=True)
    )
    if is_own and (is_white or share > _SHARES[-1]):
        return None
    plain, zeros = learner.without_timing()
    for _ in range(_ROUNDS):
        plain = learner.improved(plain, zeros, 1)[0]
        noises = [s.noise for s in plain.shapes]
        noises = [replace(x, floor=max(_FLOOR * x.smooth_variance, 1e-9)) for x in noises]
        plain = plain.with_noises(noises)
    if not is_own:
        return plain
    template, parameters = learner.improved(template.with_noises(noises), parameters, _ROUNDS)
    gains = plain.deviance(learner.problem(plain), zeros)
    gains -= template.deviance(learner.problem(template), parameters)

    return None if gains.mean() > np.interp(share, _SHARES, _GAINS) else plain


def _beside_heights(
    template: Template, parameters: Array, state: State, heights: list[Heights], seen: Array
) -> tuple[bool, float]:
    """Whether the clocks do more than follow white noise or the heights, and their share.

    Where two peaks overlap, raising one moves the trough between them. That is not timing, and it
    is known by this: the fitted curves are then a linear function of their heights.
    """
    grid = template.clocks.design(np.linspace(0, 1, 101)[None])
    usual = np.broadcast_to(parameters.mean(axis=0), parameters.shape)
    clocks = [template.clocks.times(x, grid) for x in (parameters, usual)]
    parts, shares = [], []
    for shape, fit, own in zip(template.shapes, heights, seen, strict=True):
        values = np.array([interpolate(shape.tables(fit.mean), shape.wrapped(s)) for s in clocks])
        values -= values.mean(axis=1, keepdims=True)
        parts.append(shape.noise.whitened(values, max(own.sum() / len(own), 1)))
        moved, rest = np.mean((values[0] - values[1]) ** 2), np.mean(values[1] ** 2)
        shares.append(moved / (moved + rest + shape.noise.smooth_variance + 1e-12))
    warped, unwarped = np.concatenate(parts, axis=2)
    scores, sizes, _ = np.linalg.svd(unwarped, full_matrices=False)
    n, rank = len(warped), np.sum(sizes**2 > _NEGLIGIBLE * np.sum(warped**2))
    scores = scores[:, : min(rank, n // 3)]
    left = np.sum((warped - scores @ (scores.T @ warped)) ** 2) / (n - 1 - scores.shape[1])
    moved = np.sum((warped - unwarped) ** 2) / (n - 1)
    spent = np.linalg.solve(state.information + template.precision, state.information)
    is_small = np.std(clocks[0] - clocks[1]) < _LARGEST_SIDE_EFFECT
    needed = _OWN_SHARE * moved * is_small + _NOISE_MARGIN * np.trace(spent.mean(axis=0))
    return bool(left > needed), max(shares)
