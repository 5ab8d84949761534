"""Yes/no, count and positive curves: error beside an oracle, held-out log loss, time and memory."""

import argparse
import time
import tracemalloc
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from problems import covariance_factor
from scipy import optimize, special, stats

import pyfnpca as fn

LEVELS = {"binomial": (-1.5, 1), "poisson": (-1, 3), "gamma": (-3, 3)}
LAWS = "binomial", "poisson", "overdispersed", "zero-inflated", "gamma"
SHAPE, EXTRA_ZEROS = 2, 0.3


def family_of(law):
    return law if law in LEVELS else "poisson"


def mean_of(law, eta):
    return special.expit(eta) if law == "binomial" else np.exp(eta)


def values_of(law, eta, rng):
    mean = mean_of(law, eta)
    if law == "binomial":
        return 1.0 * (rng.random(mean.shape) < mean)
    if law in ("overdispersed", "gamma"):
        mean = rng.gamma(SHAPE, mean / SHAPE)
    if law == "zero-inflated":
        mean = mean * (rng.random(mean.shape) > EXTRA_ZEROS) / (1 - EXTRA_ZEROS)
    return mean if law == "gamma" else 1.0 * rng.poisson(mean)


def log_density(law, y, eta):
    """Up to terms without eta."""
    if law == "binomial":
        return y * eta - np.logaddexp(0, eta)
    if law == "overdispersed":
        return y * eta - (y + SHAPE) * np.logaddexp(np.log(SHAPE), eta)
    if law == "gamma":
        return -SHAPE * (y * np.exp(-eta) + eta)
    share = EXTRA_ZEROS * (law == "zero-inflated")
    mean = np.exp(eta) / (1 - share)
    return np.where(y > 0, y * eta - mean, np.log(share + (1 - share) * np.exp(-mean) + 1e-300))


def simulate(law, n_curves, n_times, n_points, seed):
    """The data, their true curves on the link's scale, and the mean and two components of those."""
    rng, t = np.random.default_rng(seed), np.linspace(0, 1, n_times)
    axes = np.linalg.svd(covariance_factor("smooth", t[:: 1 + n_times // 200], rng))[0]
    axes = np.array([np.interp(t, t[:: 1 + n_times // 200], each) for each in axes.T[:2]])
    spread = rng.uniform(1, 2) if law == "binomial" else rng.uniform(0.4, 0.9)
    loadings = spread * axes / np.sqrt(np.mean(axes**2)) * [[0.85], [0.53]]
    mean = rng.uniform(*LEVELS[family_of(law)]) + np.cos(
        np.pi * rng.uniform(1, 4) * t + 6 * rng.random()
    )
    eta = mean + rng.normal(size=(n_curves, 2)) @ loadings
    values = values_of(law, eta, rng)
    if n_points:
        values[rng.random(values.shape).argsort(axis=1) >= n_points] = np.nan
    return fn.Observations(values, t), eta, mean, loadings


def oracle(law, values, mean, loadings):
    """Each curve's expected mean given its values and the true law, by importance sampling."""
    found, draws = [], stats.norm.ppf(stats.qmc.Sobol(2, seed=0).random(256))
    for y in values:
        seen = ~np.isnan(y)

        def cost(scores, y=y[seen], mean=mean[seen], loadings=loadings[:, seen]):
            return np.sum(scores**2, -1) / 2 - log_density(law, y, mean + scores @ loadings).sum(-1)

        best = optimize.minimize(cost, [0, 0], options={"gtol": 1e-2})
        scores = best.x + 1.3 * draws @ np.linalg.cholesky(best.hess_inv).T
        weights = special.softmax(np.sum(draws**2, axis=1) / 2 - cost(scores))
        found.append(weights @ mean_of(law, mean + scores @ loadings))
    return np.array(found)


def timed(family, data, count=2):
    start = time.process_time()
    return fn.FPCA(count, family=family).fit(data), time.process_time() - start


def accuracy(arguments):
    """Root mean squared errors of the fitted means, over the oracle's."""
    rows = []
    for n_points in None, 10:
        for law in LAWS:
            for seed in range(arguments.seed, arguments.seed + arguments.runs):
                data, eta, *functions = simulate(law, 400, 100, n_points, seed)
                (ours, seconds), (plain, plain_seconds) = (
                    timed(x, data) for x in (family_of(law), "gaussian")
                )
                fits = (
                    ours.reconstruct(data),
                    plain.reconstruct(data),
                    oracle(law, data.values, *functions),
                )
                errors = np.sqrt(np.mean((fits - mean_of(law, eta)) ** 2, axis=(1, 2)))
                share = ours.explained_variance_ratio_.sum()
                rows.append(
                    (n_points or 100, law, *errors[:2] / errors[2], share, seconds / plain_seconds)
                )
    names = "points", "law", "error", "Gaussian fit's", "share of two", "time ratio"
    table = pd.DataFrame(rows, columns=names).groupby(["points", "law"], sort=False)
    return table.mean().assign(worst=table.error.max())


def log_loss(family, y, means):
    if family == "binomial":
        return -np.mean(special.xlogy(y, means) + special.xlogy(1 - y, 1 - means))
    return -np.mean(stats.poisson.logpmf(y, means))


def real(arguments):
    """Each fifth of the curves is held out, and every fifth point is predicted from the others.

    The Gaussian fit is clipped at whichever of three bounds serves it best.
    """
    activity, flies = (
        fn.read_curves(arguments.data / f"{x}.csv") for x in ("activity_counts", "medfly_eggs")
    )
    active = fn.Observations(1.0 * (activity.values > 100), activity.t)
    rows = {}
    for name, data, family in (
        ("activity, yes or no", active, "binomial"),
        ("activity, counts", activity, "poisson"),
        ("medfly eggs", flies, "poisson"),
    ):
        turns, folds = np.arange(len(data.t)) % 5, np.arange(len(data)) % 5
        for count in 2, 4:
            means = np.empty((2, *data.shape))
            for fold, (row, each) in product(range(5), enumerate((family, "gaussian"))):
                model = timed(each, data[folds != fold], count)[0]
                for turn in range(5):
                    seen, hidden = data[folds == fold].at_times(turns != turn), turns == turn
                    means[row][np.ix_(folds == fold, hidden)] = model.reconstruct(
                        seen, data.t[hidden]
                    )
            y, top = data.values, 1 if family == "binomial" else np.inf
            clipped = (means[1].clip(x * y.mean(), top - x * y.mean()) for x in (1e-3, 1e-2, 1e-1))
            rows[name, count] = (
                log_loss(family, y, means[0]),
                min(log_loss(family, y, x) for x in clipped),
            )
    return pd.DataFrame(rows, ["log loss", "clipped Gaussian fit's"]).T


def size(arguments):
    rows = []
    for law in "binomial", "overdispersed":
        for n_curves in 870, 8_700:
            data = simulate(law, n_curves, 1_440, None, arguments.seed)[0]
            seconds = [timed(each, data)[1] for each in (family_of(law), "gaussian")]
            tracemalloc.start()
            timed(family_of(law), data)
            rows.append((law, n_curves, *seconds, tracemalloc.get_traced_memory()[1] / 1e6))
            tracemalloc.stop()
    return pd.DataFrame(rows, columns=["law", "curves", "s", "Gaussian s", "MB beside the data"])


if __name__ == "__main__":
    parts = {"accuracy": accuracy, "real": real, "size": size}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--data", type=Path, help="a folder that holds the real sets")
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--seed", type=int, default=1_000)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for part in arguments.parts:
        print(parts[part](arguments).round(3).to_string(), flush=True)
