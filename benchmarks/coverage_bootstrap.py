"""How often 95% bootstrap intervals and bands hold the truth, for 200 Brownian bridges."""

import argparse
import time
import warnings

import numpy as np
import pandas as pd

import pyfnpca as fn


def covers(interval, truth):
    return (interval.lower <= truth) & (truth <= interval.upper)


def one_run(seed, n_resamples):
    data = fn.brownian_bridge(200, random_state=seed)
    t = data.t[1:-1]  # every bridge is exactly 0 at the ends
    result = fn.bootstrap(fn.FPCA(3).fit(data), data, n_resamples, t=t, random_state=seed)
    values, functions = fn.brownian_bridge_eigenpairs(3, t)
    functions *= np.sign(np.sum(result.harmonics.estimate * functions, axis=1))[:, None]
    hits = {
        "eigenvalue": covers(result.eigenvalues, values),
        "share of variance": covers(result.explained_variance_ratio, 6 * values),
        "cumulative share": covers(result.cumulative_variance_ratio, 6 * values.cumsum()),
        "harmonic, pointwise": covers(result.harmonics, functions).mean(axis=1),
        "harmonic, simultaneous": covers(result.harmonics_simultaneous, functions).all(axis=1),
        "mean, pointwise": [covers(result.mean, 0).mean(), np.nan, np.nan],
        "mean, simultaneous": [covers(result.mean_simultaneous, 0).all(), np.nan, np.nan],
    }
    return pd.DataFrame(hits, ["PC1", "PC2", "PC3"], dtype=float).T


def weather_seconds():
    import r_bridge

    data = r_bridge.load_dataset("CanadianWeather")
    model = fn.FPCA(4).fit(data)
    start = time.perf_counter()
    fn.bootstrap(model, data, 1000)
    return time.perf_counter() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--resamples", type=int, default=300)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", fn.UnidentifiedWarning)
    total = sum(one_run(seed, arguments.resamples) for seed in range(arguments.runs))
    print((100 * total / arguments.runs).round(1).to_string(na_rep=""))
    print(f"1000 resamples of CanadianWeather: {weather_seconds():.1f} s")
