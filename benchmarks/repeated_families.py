"""Simulated repeated curves, with known components at both levels."""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

import pyfnpca as fn

T = np.linspace(0, 1, 100)


def waves(*frequencies):
    return np.sqrt(2) * np.array(
        [f(2 * np.pi * k * T) for k in frequencies for f in (np.sin, np.cos)]
    )


def polynomials(count):
    return legendre.legvander(2 * T - 1, count - 1).T * np.sqrt(2 * np.arange(count) + 1)[:, None]


def bumps(*centres):
    rows = np.exp(-(((T - np.array(centres)[:, None]) / 0.07) ** 2))
    return np.linalg.qr(rows.T)[0].T * np.sqrt(len(T))


def halving(count, first=1.0):
    return first * 0.5 ** np.arange(count)


BROWNIAN = np.sqrt(2) * np.sin(np.pi * np.outer(np.arange(20) + 0.5, T))
# The harmonics and eigenvalues between subjects, and those within. The first two are Di et al.'s.
FAMILIES = {
    "orthogonal levels": (waves(1, 2), halving(4), waves(3, 4), halving(4)),
    "oblique levels": (waves(1, 2), halving(4), polynomials(4), halving(4)),
    "two and two": (waves(1), halving(2, 2), polynomials(3)[1:], halving(2)),
    "bumps": (bumps(0.2, 0.5, 0.8), 0.4 ** np.arange(3), waves(1), halving(2, 0.3)),
    "same harmonics": (
        BROWNIAN,
        1 / (1 + 2 * np.arange(20)) ** 2,
        BROWNIAN,
        0.5 / (1 + 2 * np.arange(20)) ** 2,
    ),
}


class Repeated(NamedTuple):
    data: fn.Observations
    between: np.ndarray
    within: np.ndarray
    share: float


def simulate(family, n_subjects, seed, curves=(1, 5), n_points=None, noise=0.5):
    """Each subject has between so many `curves`, and each curve keeps `n_points` of its times."""
    rng, (between, upper, within, lower) = np.random.default_rng(seed), FAMILIES[family]
    subjects = np.repeat(range(n_subjects), rng.integers(curves[0], curves[1] + 1, n_subjects))
    values = (rng.normal(0, np.sqrt(upper), (n_subjects, len(upper))) @ between)[subjects]
    values += rng.normal(0, np.sqrt(lower), (len(subjects), len(lower))) @ within
    values += 4 * T * (1 - T) + rng.normal(0, noise, values.shape)
    if n_points:
        values[rng.random(values.shape).argsort(axis=1) >= n_points] = np.nan
    share = upper.sum() / (upper.sum() + lower.sum())
    return Repeated(fn.Observations(values, T, subjects=subjects), between, within, share)
