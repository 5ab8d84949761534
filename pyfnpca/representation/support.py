"""The interval on which there are enough points to estimate components."""

import numpy as np

from ..core.arrays import Array
from ..core.times import Domain
from ..data.observations import Observations
from ..data.points import Points
from ..model.process import GaussianProcess

# An end is cut off where points are this many times scarcer than in the middle. Evenly random times
# leave such a stretch with a chance of exp(-20).
_SCARCITY = 20
# Times that this share of the curves reach are part of the design, however far apart they are.
_DESIGNED = 0.1


def supported_range(points: Points) -> Domain:
    """The times' range without its stragglers: an excess-mass interval."""
    t = np.sort(points.t)
    low, high = np.quantile(t, [0.1, 0.9])
    if low == high:
        return float(t[0]), float(t[-1])
    # Points so far, less those that the scarcest acceptable density would have given.
    excess = np.arange(len(t)) - 0.8 * len(t) / (high - low) / _SCARCITY * (t - t[0])
    starts = np.flatnonzero(np.diff(points.curve, prepend=-1))
    first, last = points.t[starts], points.t[np.append(starts[1:], len(t)) - 1]
    start = min(t[excess[t <= low].argmin()], np.quantile(first, _DESIGNED, method="lower"))
    late = np.where(t >= high, excess, -np.inf).argmax()
    return float(start), float(max(t[late], np.quantile(last, 1 - _DESIGNED, method="higher")))


def within(data: Observations, support: Domain) -> Observations:
    """The data without their points outside `support`."""
    if support == data.domain:
        return data
    t = data.points().t
    is_outside = (t < support[0]) | (t > support[1])
    return data.hide(is_outside) if is_outside.any() else data


def profile_beyond(process: GaussianProcess, support: Domain, data: Observations) -> Array | None:
    """The process's `noise_profile`, with what it does not know outside `support` counted as noise.

    Points there then hardly move a curve's scores, and bands there are wide.
    """
    start, end = process.basis.domain
    if support == (start, end) or process.family.has_link:
        return process.noise_profile
    inside, points = np.linspace(*support, 101), data.points()
    points = points.where((points.t < support[0]) | (points.t > support[1]))
    errors = np.nan_to_num(points.values - process.functions(points.t)[0]) ** 2
    spread = np.sum(process.functions(inside)[1] ** 2, axis=2).mean(axis=0)
    outside = 1 + (spread + errors.sum(axis=0) / max(len(errors), 1)) / process.noise_variance
    # The uncertainty grows over a tenth of the support's width.
    times = np.r_[inside[0] - np.ptp(support) / 10, inside, inside[-1] + np.ptp(support) / 10]
    relative = process.noise_at(inside) / process.noise_variance
    return np.column_stack([times, np.vstack([outside, relative, outside])])
