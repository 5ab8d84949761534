"""Spikes: how far values stand out from the median curve and from their neighbours.

They are the residuals of a first fit that gross values cannot move. Each function takes the
deviations of one variable from its median curve.
"""

import numpy as np
from scipy import special

from ..core.arrays import Array, Mask
from ..data.points import Points
from ..model.gross import FALSE_ALARM_RATE, largest_noise

_SUPPORT = 2  # a value supports any other of up to twice its size
_STRETCHES = 10  # of the range, within each of which a feature may move
_ALIKE = 1.5  # the ratio between the quartiles of spikes that are of one size


def spikes(deviations: Points) -> Array:
    """Each deviation's size, less as much as either neighbour has of it."""
    curve, _, values = deviations
    signs, is_joined = np.sign(values), np.diff(curve) == 0
    before, after = np.zeros((2, len(curve)))
    before[1:], after[:-1] = values[:-1] * is_joined, values[1:] * is_joined
    return (np.abs(values) - np.maximum(signs * before, signs * after).clip(0)).clip(0)


def usual_limit(deviations: Points, n_curves: int) -> float:
    """Twice a deviation that gross values cannot reach. Zeros, as on dry days, do not count."""
    sizes = np.sort(np.abs(deviations.values[deviations.values != 0]))
    if len(sizes) < 3:  # the rarer of two levels is no error
        return np.inf
    return float(_SUPPORT * (sizes[-_most_gross(len(sizes), n_curves)] + _step(deviations)))


def noise_limit(deviations: Points, n_curves: int, share: float) -> float:
    """The largest spike that the noise gives, from this share of the curves.

    Spikes of one size that most curves have, such as beats, are no accidents either.
    """
    sizes, largest = spikes(deviations), np.zeros(n_curves)
    np.maximum.at(largest, deviations.curve, sizes)
    lower, upper = np.quantile(largest, [0.25, 0.75])
    tail = np.sort(sizes[sizes > 0])
    # Rounded values tie. Spread over one step, they have a tail again.
    tail += _step(deviations) * np.random.default_rng(0).uniform(-0.5, 0.5, len(tail))
    tail = np.sort(tail)[-4 * _most_gross(len(sizes), n_curves) :]
    return max(largest_noise(tail, share), _SUPPORT * upper * (upper < _ALIKE * lower))


def limits_at(t: Array, deviations: Points, limit: float) -> Array:
    """The limit at the times t. Where more curves pass it than by chance, they have their own."""
    sizes, places = spikes(deviations), np.searchsorted((t[1:] + t[:-1]) / 2, deviations.t)
    limits, is_past = np.full(len(t), limit), sizes > limit
    for group_of in np.arange(len(t)), np.arange(len(t)) * _STRETCHES // len(t):
        groups = group_of[places]
        passing = np.unique(np.column_stack([groups, deviations.curve])[is_past], axis=0)[:, 0]
        found, counts = np.unique(passing, return_counts=True)
        shares = np.bincount(groups)[found] / len(groups)
        mid_p = special.bdtrc([counts - 1, counts], len(passing), shares).mean(axis=0)
        for group in found[mid_p < FALSE_ALARM_RATE / (1 + group_of[-1])]:
            own = sizes[is_past & (groups == group)]
            limits[group_of == group] = max(largest_noise(own, 1), _SUPPORT * np.median(own))
    return limits


def stand_out(deviations: Points, limits: Array) -> Mask:
    """Whether each spike is past its limit, and out of keeping with its own curve."""
    (curve, _, values), sizes = deviations, spikes(deviations)
    if not (is_large := (sizes > limits) & (_SUPPORT * sizes >= np.abs(values))).any():
        return is_large
    # Of m normal values, the largest is about 1.5 sqrt(2 log m) times their median size, or step.
    counts, starts = np.bincount(curve)[curve], np.searchsorted(curve, curve)
    steps = np.where(deviations.ranks() > 0, np.abs(np.diff(values, prepend=0)), np.inf)
    middle = starts + (counts - 1) // 2
    median = np.minimum(*(x[np.lexsort((x, curve))][middle] for x in (np.abs(values), steps)))
    return is_large & (sizes >= _SUPPORT * np.sqrt(2 * np.log(counts)) * median)


def _step(deviations: Points) -> float:
    """That of counts or rounded values, and next to nothing for others."""
    return np.abs(deviations.values).min(initial=np.inf, where=deviations.values != 0)


def _most_gross(n_values: int, n_curves: int) -> int:
    """Two a curve, within 1% to 5% of the values. Among few values, a few all the same."""
    few = 1 + np.clip(n_values // 5, 1, 3)
    return int(max(np.clip(2 * n_curves, n_values // 100, n_values // 20), few))
