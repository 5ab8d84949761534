"""The noise's heavy tail, told apart from the gross values that lie among it (docs/model.md)."""

import numpy as np
from scipy import special

from ..core.arrays import Array

FALSE_ALARM_RATE = 0.01  # of a whole data set, were the tail known

# The grid. Scales and the edges of the bins are in units of the median excess.
_SHAPES = np.linspace(1e-4, 1, 11)[:, None, None] ** 2 / 2  # up to the last law with a variance
_SCALES = np.geomspace(1 / 4, 4, 40)[:, None]
_EDGES = np.append(0, np.geomspace(1, 1e6, 80))
_BEYOND = (1 + _SHAPES * _EDGES / _SCALES) ** (-1 / _SHAPES)
_GROSS = np.diff(np.log1p(_EDGES)) / np.log1p(_EDGES[-1])  # no size is likelier than another


def largest_noise(sizes: Array, share: float) -> float:
    """The size that noise seldom passes in a sample, from the largest residuals of a share of it.

    Beyond the least of them, a residual is noise with a generalised Pareto law, or it is gross.
    The result is averaged over a grid of such laws and rates of gross values, by their likelihood.
    """
    start = sizes.min(initial=np.inf)
    if not len(excess := sizes[sizes > start] - start):
        return np.inf
    unit = np.median(excess)
    counts = np.histogram((excess / unit).clip(max=_EDGES[-1]), _EDGES)[0]
    (bins,) = counts.nonzero()
    rates = np.append(0, np.geomspace(0.5 / len(excess), 0.25, 10))[:, None, None, None]
    noise = _BEYOND[..., bins] - _BEYOND[..., bins + 1]
    logs = np.log((1 - rates) * noise + rates * _GROSS[bins] + 1e-300) @ counts[bins]
    logs[0] += np.log(len(rates) - 1)  # even odds that none is gross
    limits = _SCALES / _SHAPES * ((len(sizes) / share / FALSE_ALARM_RATE) ** _SHAPES - 1)
    return float(start + unit * np.exp(np.sum(special.softmax(logs) * np.log(limits[..., 0]))))
