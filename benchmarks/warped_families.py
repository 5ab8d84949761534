"""Curves with known warps and known peak times, on [0, 1]."""

import numpy as np

FINE = np.linspace(0, 1, 2001)


def _bumps(s, heights, centres, width):
    return sum(
        h[:, None] * np.exp(-0.5 * ((s - c) / width) ** 2)
        for h, c in zip(heights.T, centres, strict=True)
    )


def _exponential(rng, n, size):
    rate = rng.uniform(-size, size, (n, 1))
    return lambda t: np.expm1(rate * t) / np.expm1(rate)


def _wavy(rng, n, size):
    logs = (
        size
        * rng.normal(size=(n, 4))
        / np.arange(1, 5)
        @ np.cos(np.outer(range(1, 5), np.pi * FINE))
    )
    table = np.cumsum(np.exp(logs), axis=1)
    table = (table - table[:, :1]) / (table[:, -1:] - table[:, :1])
    return lambda t: np.array([np.interp(t, FINE, row) for row in table])


def _shifted(rng, n, size):
    shift = rng.uniform(-size, size, (n, 1))
    return lambda t: t + shift


def _spurt(s, heights):
    return 0.6 * heights[:, :1] / (1 + np.exp(12 * (s - 0.62))) * (1.2 - 0.5 * s) + _bumps(
        s, 0.6 * heights[:, 1:2], [0.5], 0.09
    )


# name: (clocks, their size, the curves on the template's clock, about where their peaks are)
FAMILIES = {
    "two peaks": (
        _exponential,
        1.0,
        lambda s, h: _bumps(s, h[:, :2], [0.25, 0.75], 1 / 6),
        [0.25, 0.75],
    ),
    "three peaks": (
        _wavy,
        0.3,
        lambda s, h: _bumps(s, h, [0.25, 0.5, 0.75], 0.05),
        [0.25, 0.5, 0.75],
    ),
    "shifted peak": (_shifted, 0.2, lambda s, h: _bumps(s, h[:, :1], [0.5], 0.06), [0.5]),
    "waves": (_wavy, 0.2, lambda s, h: h[:, :1] * np.sin(6 * np.pi * s), [1 / 12, 5 / 12, 0.75]),
    "spurt": (_exponential, 1.2, _spurt, [0.48]),
    "slight": (_exponential, 0.25, lambda s, h: _bumps(s, h[:, :2], [0.3, 0.7], 0.08), [0.3, 0.7]),
}


def simulate(family, n, noise, seed=0, timing=True, n_times=101):
    """Times, n x times values, and each curve's true peak times. Noise is a share of the peak."""
    rng = np.random.default_rng(seed)
    clocks, size, shape, near = FAMILIES[family]
    clock = clocks(rng, n, size if timing else 1e-9)
    heights, t = rng.normal(1, 0.2, (n, 3)).clip(0.4), np.linspace(0, 1, n_times)
    s = clock(FINE)
    fine = shape(s, heights)
    is_top = np.pad(
        (fine[:, 1:-1] > fine[:, :-2]) & (fine[:, 1:-1] >= fine[:, 2:]), ((0, 0), (1, 1))
    )
    # A low peak beside a high one can be a mere shoulder, which has no time.
    tops = [np.where(is_top & (abs(s - at) < 0.1), fine, -np.inf) for at in near]
    peaks = [np.where(top.max(axis=1) > -np.inf, FINE[top.argmax(axis=1)], np.nan) for top in tops]
    values = shape(clock(t), heights)
    values += noise * values.max(axis=1).mean() * rng.normal(size=values.shape)
    return t, values, np.column_stack(peaks)


def spread_left(t, warps, peaks):
    """The peak times' standard deviation on the template's clock, over that on their own."""
    aligned = np.array([np.interp(own, warp, t) for own, warp in zip(peaks, warps, strict=True)])
    return float(np.sqrt(np.nanvar(aligned, axis=0).sum() / np.nanvar(peaks, axis=0).sum()))
