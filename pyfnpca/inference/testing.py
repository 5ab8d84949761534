"""One test for many statistics: the largest of each family, set against the same by chance."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Array

ROUNDING = 1e-9
# A cluster is a run of times at which t is past this, on one side.
_CLUSTER_EDGE = 1.0


class Verdict(NamedTuple):
    p_values: Array  # each allows for all the others
    critical: Array  # for each family, the size past which a statistic is significant
    least_p_value: float  # that this reference could give


def judge(statistics: Array, reference: Array, level: float) -> Verdict:
    """Families run along the last axis. `reference` has their largest in each draw, and as seen.

    They are put on one scale by their quantiles, so that each has a like share of the level.
    """
    usual, rare = np.quantile(reference, [0.75, 0.975], axis=0)
    unit, count = rare - usual + ROUNDING, len(reference)
    largest = np.sort(np.max((reference - usual) / unit, axis=1))

    def p_values(sizes: Array) -> Array:
        return np.maximum(count - np.searchsorted(largest, sizes), 1) / count

    critical = usual + unit * largest[-1 - int((1 - level) * count + ROUNDING)]
    return Verdict(
        p_values((statistics * (1 - ROUNDING) - ROUNDING - usual) / unit),
        (critical + ROUNDING) / (1 - ROUNDING),
        float(p_values(np.max((reference * (1 - ROUNDING) - ROUNDING - usual) / unit))),
    )


def _gathered(t: Array) -> Array:
    """At each time, the mass of its cluster so far."""
    masses = []
    for excess in (t - _CLUSTER_EDGE).clip(0), (-t - _CLUSTER_EDGE).clip(0):
        total = np.cumsum(excess, axis=-2)
        masses.append(total - np.maximum.accumulate(np.where(excess > 0, 0, total), axis=-2))
    return masses[0] + masses[1]


def peaks_and_masses(t: Array) -> Array:
    """For ... x times x variables, a last axis of two: |t|, and the mass of each time's cluster.

    The one finds narrow effects, and the other broad ones (Maris and Oostenveld 2007).
    """
    backwards = np.flip(_gathered(np.flip(t, -2)), -2)
    return np.stack([np.abs(t), _gathered(t) + backwards - (np.abs(t) - _CLUSTER_EDGE).clip(0)], -1)


def largest_peak_and_mass(t: Array) -> Array:
    """The largest `peaks_and_masses` over all times and variables."""
    return np.stack([each.max(axis=(-2, -1)) for each in (np.abs(t), _gathered(t))], -1)
