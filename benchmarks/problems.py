"""Random problems whose truth is known: curves, times, noise and gaps, each drawn on its own."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

import pyfnpca as fn

SHAPES = "smooth", "rough", "peaked", "low rank"
NOISES = "none", "white", "heavy", "skewed", "along", "between"
GAPS = "none", "none", "none", "few", "half", "dropout", "sparse"


@dataclass(frozen=True)
class Problem:
    """`values` and `noise` (variances) are n x len(t), with NaN for what was not measured."""

    name: dict
    t: np.ndarray
    mean: np.ndarray
    covariance: np.ndarray
    truth: np.ndarray
    values: np.ndarray
    noise: np.ndarray

    @property
    def data(self):
        return fn.Observations(self.values, self.t)

    @property
    def weights(self):
        """Of the trapezoidal rule."""
        return np.convolve(np.diff(self.t), [0.5, 0.5])


def covariance_factor(shape, t, rng):
    """Columns whose products add up to the covariance."""
    if shape == "low rank":
        rank = rng.integers(1, 5)
        waves = np.cos(np.pi * np.outer(t, rng.uniform(0, 5, rank)) + rng.uniform(0, 6, rank))
        return waves * rng.uniform(0.4, 0.8) ** np.arange(rank)
    if shape == "peaked":
        count = rng.integers(2, 9)
        widths = np.exp(rng.uniform(np.log(max(0.005, 1.5 / len(t))), np.log(0.15), count))
        peaks = np.exp(-(((t[:, None] - rng.uniform(0.05, 0.95, count)) / widths) ** 2))
        return peaks @ rng.normal(size=(count, count)) * 0.7 ** np.arange(count)
    lags = np.abs(t[:, None] - t) / np.exp(rng.uniform(np.log(0.08), np.log(0.8)))
    if shape == "smooth":
        kernel = np.exp(-(lags**2)) if rng.random() < 0.5 else (1 + lags) * np.exp(-lags)
    else:
        kernel = np.exp(-lags) if rng.random() < 0.5 else np.minimum.outer(t, t)
    size = np.exp(rng.normal(0, 0.4) * np.cos(np.pi * rng.uniform(0, 2) * t))
    values, vectors = np.linalg.eigh(kernel)
    return size[:, None] * vectors * np.sqrt(values.clip(0))


def _noise(kind, shape, t, rng):
    """Errors and their variances, for curves of variance 1."""
    variance = np.full(shape, 0 if kind == "none" else np.exp(rng.uniform(np.log(1e-3), 1)))
    if kind == "along":
        profile = np.exp(rng.uniform(2, 5) * np.cos(np.pi * rng.uniform(0.5, 2) * t) / 2)
        variance *= profile / profile.mean()
    if kind == "between":
        variance *= rng.lognormal(-0.5, 1, (shape[0], 1))
    errors = rng.normal(size=shape)
    if kind == "heavy":
        errors = rng.standard_t(4, shape) / np.sqrt(2)
    if kind == "skewed":
        errors = (rng.gamma(0.3, 1, shape) - 0.3) / np.sqrt(0.3)
    return errors * np.sqrt(variance), variance


def _missing(kind, deviations, rng):
    n, size = deviations.shape
    if kind == "dropout":  # after a high value was seen
        is_high = deviations > np.quantile(deviations.max(axis=1), 0.6)
        return np.pad(np.maximum.accumulate(is_high, axis=1)[:, :-1], ((0, 0), (1, 0)))
    share = {"none": 0, "few": 0.05, "half": 0.5, "sparse": 1 - rng.integers(6, 13) / size}[kind]
    return rng.permuted(np.tile(np.arange(size) < round(share * size), (n, 1)), axis=1)


def draw(seed):
    rng = np.random.default_rng(seed)
    shape, noise, gaps = (str(rng.choice(kinds)) for kinds in (SHAPES, NOISES, GAPS))
    n = round(np.exp(rng.uniform(np.log(50 if gaps == "sparse" else 10), np.log(2000))))
    size, is_even = round(np.exp(rng.uniform(np.log(20), np.log(300)))), rng.random() < 0.7
    t = np.linspace(0, 1, size)
    if not is_even:
        t = np.cumsum(np.append(0, rng.gamma(4, 1, size - 1) * np.exp(rng.normal() * t[1:])))
        t /= t[-1]
    factor = covariance_factor(shape, t, rng)
    factor /= np.sqrt(np.mean(np.sum(factor**2, axis=1)))
    mean = rng.normal(0, 2) * np.sin(rng.uniform(1, 8) * t) + factor[:, -1] * rng.normal(0, 2)
    truth = mean + rng.normal(size=(n, factor.shape[1])) @ factor.T
    errors, variances = _noise(noise, truth.shape, t, rng)
    values = np.where(_missing(gaps, truth + errors - mean, rng), np.nan, truth + errors)
    name = {"seed": seed, "shape": shape, "noise": noise, "gaps": gaps, "even": is_even}
    name |= {"n": n, "points": size, "noise variance": variances.mean()}
    return Problem(name, t, mean, factor @ factor.T, truth, values, variances)


def best_predictions(problem):
    """Each curve's best linear prediction under the true mean, covariance and noise."""
    frame = pd.DataFrame(np.hstack([np.isnan(problem.values), problem.noise[:, :1]]))
    predictions = np.empty(problem.truth.shape)
    for rows in frame.groupby(list(frame)).indices.values():
        seen = ~np.isnan(problem.values[rows[0]])
        cross = problem.covariance[seen]
        total = cross[:, seen] + np.diag(problem.noise[rows[0], seen] + 1e-9)
        deviations = (problem.values[rows] - problem.mean)[:, seen]
        predictions[rows] = problem.mean + np.linalg.solve(total, deviations.T).T @ cross
    return predictions
