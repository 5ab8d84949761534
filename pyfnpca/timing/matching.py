"""A first alignment, which is coarse but searches all warps.

It matches square-root slopes by dynamic programming (Srivastava, Wu, Kurtek, Klassen and Marron
2011). Arrays of slopes are p x n x cells.
"""

import numpy as np
from scipy import fft

from ..core.arrays import Array
from .series import interpolate, invert

_STEPS = np.array([(1, 1), (1, 2), (2, 1), (2, 3), (3, 2), (1, 4), (4, 1)])
# The cost of a unit of squared log slope, where a perfect match gains 1. It is just enough to keep
# a path straight where the curves are flat.
_STIFFNESS = 0.02
_ROUNDS = 2


def passband(values: Array) -> Array:
    """For each variable, the number of cosines in which the curves stand clear of their noise."""
    power = np.mean(fft.dct(values, norm="ortho") ** 2, axis=1)
    noise = np.median(power[:, -power.shape[1] // 3 :], axis=1, keepdims=True)
    return np.sum(power > 3 * noise, axis=1).clip(5).astype(float)


def root_slopes(values: Array, band: Array, n_cells: int) -> Array:
    """Of the smoothed values, with a mean square of 1 for each curve that is not flat."""
    gains = 1 / (1 + (np.arange(values.shape[2]) / band[:, None, None]) ** 6)
    smooth = fft.idct(fft.dct(values) * gains)
    slopes = np.diff(interpolate(smooth, np.linspace(0, 1, n_cells + 1)[None]))
    # A plain root would magnify the noise of flat stretches.
    sizes = np.abs(slopes) + np.abs(slopes).mean(axis=2, keepdims=True) + 1e-12
    roots = slopes / np.sqrt(sizes)
    return roots / np.sqrt(np.mean(roots**2, axis=(0, 2), keepdims=True) + 1e-9)


def _run_means(x: Array, length: int) -> Array:
    return np.lib.stride_tricks.sliding_window_view(x, length, axis=-1).mean(axis=-1)


def best_paths(roots: Array, target: Array) -> Array:
    """The template's time at each edge of each curve's cells, n x (cells + 1)."""
    p, n, size = roots.shape
    costs = _STIFFNESS * np.log(_STEPS[:, 0] / _STEPS[:, 1]) ** 2 * _STEPS.mean(axis=1)
    # Each step's gain is one product: the last column of each factor carries its cost.
    own, theirs = [], []
    for (a, b), cost in zip(_STEPS, costs, strict=True):
        means = _run_means(roots, a).T * np.sqrt(a * b) / p  # cell x curve x variable
        own.append(np.insert(means, p, 1, axis=2).mT.astype(np.float32, order="C"))
        theirs.append(np.insert(_run_means(target, b).T, p, -cost, axis=1).astype(np.float32))
    best = np.full((size + 1, size + 1, n), -np.inf, np.float32)  # own edge x template edge x curve
    best[0, 0] = 0
    for i in range(1, size + 1):
        for k, (a, b) in enumerate(_STEPS.tolist()):
            if a <= i:
                gains = theirs[k] @ own[k][i - a] + best[i - a, :-b]
                np.maximum(best[i, b:], gains, out=best[i, b:])

    rows, trail = np.arange(n), [np.full((2, n), size)]
    while trail[-1].any():
        before = trail[-1] - _STEPS[:, :, None]
        gains = np.array(
            [
                best[i, j, rows] + np.sum(x[i, :, rows] * y[j], axis=1)
                for (i, j), x, y in zip(before.clip(0), own, theirs, strict=True)
            ]
        )
        choice = np.where((before < 0).any(axis=1), -np.inf, gains).argmax(axis=0)
        trail.append(before[choice, :, rows].T.clip(0))
    edges = np.arange(size + 1)
    return np.array([np.interp(edges, i, j) for i, j in np.transpose(trail[::-1])]) / size


def best_shifts(roots: Array, target: Array) -> Array:
    """As `best_paths`, for curves that wrap round."""
    size = roots.shape[2]
    overlap = fft.irfft(np.sum(fft.rfft(roots).conj() * fft.rfft(target)[:, None], axis=0), size)
    shifts = fft.fftfreq(size)
    choice = np.argmax(overlap / roots[:, 0].size - _STIFFNESS * shifts**2, axis=1)
    return np.linspace(0, 1, size + 1) + shifts[choice, None]


def first_paths(roots: Array, periodic: bool) -> Array:
    """Paths to a template that starts as the most typical curve, and that are centred."""
    edges = np.linspace(0, 1, roots.shape[2] + 1)
    target = roots[:, np.einsum("pnc,pc->n", roots, roots.mean(axis=1)).argmax()]
    for _ in range(_ROUNDS):
        if periodic:
            paths = best_shifts(roots, target)
            paths -= np.angle(np.exp(2j * np.pi * paths[:, 0]).sum()) / (2 * np.pi)
            paths -= paths[:, :1].round()
        else:
            paths = best_paths(roots, target)
            paths = np.interp(paths, edges, invert(paths, edges).mean(axis=0))
        target = mean_root(roots, paths, periodic)
    return paths


def mean_root(roots: Array, paths: Array, periodic: bool) -> Array:
    """The mean of the root slopes on the template's clock, p x cells."""
    size = roots.shape[2]
    edges = np.linspace(0, 1, size + 1)
    warps = edges - paths[:, :1] if periodic else invert(paths, edges)
    middles = (warps[:, 1:] + warps[:, :-1]) / 2 % 1
    moved = interpolate(roots, (middles * size - 0.5) / (size - 1))
    return np.mean(moved * np.sqrt(size * np.diff(warps)), axis=1)
