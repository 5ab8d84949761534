"""Two peaks with known heights and known clocks."""

import numpy as np

T = np.linspace(0, 1, 61)
CENTRES = np.array([0.3, 0.7])


def peaks(n=30, noise=0.0, timing=1.0, seed=0, width=0.07, t=T):
    """Values, their peaks' times, and their peaks' heights."""
    rng = np.random.default_rng(seed)
    rates, heights = timing * rng.uniform(-1, 1, (n, 1)) + 1e-9, rng.normal(1, 0.2, (n, 2))
    clocks = np.expm1(rates * t) / np.expm1(rates)
    bumps = np.exp(-0.5 * ((clocks[..., None] - CENTRES) / width) ** 2)
    values = np.sum(bumps * heights[:, None], axis=2) + rng.normal(0, noise, clocks.shape)
    return values, np.log1p(CENTRES * np.expm1(rates)) / rates, heights


def spread_left(warps, times):
    t = np.linspace(*warps.domain, 1001)
    aligned = [np.interp(own, warp, t) for own, warp in zip(times, warps(t), strict=True)]
    return np.sqrt(np.var(aligned, axis=0).sum() / times.var(axis=0).sum())
