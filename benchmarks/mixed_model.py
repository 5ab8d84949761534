"""FunctionalMixedModel beside refund's pffr: the coefficients' errors, the time, and its growth."""

import argparse
import time
import tracemalloc
import warnings

import numpy as np
import pandas as pd
from studies import Design, draw, with_effects

import pyfnpca as fn
from r_bridge.refund import pffr

N_SPLINES = 15  # pffr's default of 5 is too few for these effects
FORMULA = "x + group + idle + age"


def design(n_subjects, n_curves, **options):
    return Design((n_subjects // 2,) * 2, fewest_curves=n_curves, most_curves=n_curves, **options)


DESIGNS = {
    "8 with four curves": (design(8, 4), 30),
    "20 with four": (design(20, 4), 30),
    "50 with four": (design(50, 4), 12),
    "20 with four of 8 points": (design(20, 4, n_points=8), 20),
    "40 with one": (design(40, 1), 30),
    "200 with one": (design(200, 1), 30),
}


def timed(data):
    start = time.process_time()
    band = fn.FunctionalMixedModel(FORMULA).fit(data).coef_band(data.t, simultaneous=True)
    return band.estimate[1:], time.process_time() - start


def study(design, seed):
    rng = np.random.default_rng(seed)
    return with_effects(draw(design, rng), rng)


def accuracy(seed):
    """Errors count in units of each covariate's variance, so as errors of the fitted curves."""
    rows = {}
    for name, (design, runs) in DESIGNS.items():
        studies, found = [study(design, seed + run) for run in range(runs)], []
        timed(studies[0][0])  # loads code
        peers = pffr([data for data, _ in studies], N_SPLINES)
        for (data, truth), peer in zip(studies, peers, strict=True):
            ours, scales = timed(data), data.covariates.var().to_numpy()
            errors = [np.mean((x[0] - truth) ** 2, axis=1) * scales for x in (ours, peer)]
            found.append([[x.sum(), x[:2].sum(), x[0]] for x in errors] + [[ours[1], peer[1], 0]])
        ours, theirs, (seconds, peer_seconds, _) = np.mean(found, axis=0)
        rows[name] = *ours / theirs, seconds, peer_seconds, seconds / peer_seconds
    names = "all", "real effects", "x alone", "s", "peer s", "time ratio"
    return pd.DataFrame(rows, names).T


def growth(seed):
    rows = []
    for n_points in None, 8:
        for n_curves in 3_000, 30_000:
            data = study(design(n_curves // 4, 4, n_points=n_points), seed)[0]
            seconds = timed(data)[1]
            tracemalloc.start()
            timed(data)
            rows.append(
                (
                    data.n_values // len(data),
                    len(data),
                    seconds,
                    tracemalloc.get_traced_memory()[1] / 1e6,
                )
            )
            tracemalloc.stop()
    return pd.DataFrame(rows, columns=["points", "curves", "s", "MB"])


if __name__ == "__main__":
    parts = {"accuracy": accuracy, "growth": growth}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--seed", type=int, default=5_000)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for part in arguments.parts:
        print(parts[part](arguments.seed).round(3).to_string(), flush=True)
