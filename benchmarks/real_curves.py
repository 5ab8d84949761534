"""`NonlinearFPCA` against linear FPCA on real curves, with every fourth curve held out."""

import argparse
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

import pyfnpca as fn
from pyfnpca.linear import quiet
from pyfnpca.nonlinear import tethering

OLDER_SETS = "yoga_train", "ecg5000_train", "gunpoint_agespan", "italy_power"
# No default was chosen on these sets.
HELD_OUT = (
    "BME", "DistalPhalanxTW", "FiftyWords", "MedicalImages", "Trace", "UWaveGestureLibraryX",
    "gunpoint_agespan",
)  # fmt: skip


def read_sets(folder):
    """The wide tables in the folder's `ucr/`, and those of `OLDER_SETS` that it holds."""
    paths = [*sorted(folder.glob("ucr/*.csv")), *(folder / f"{name}.csv" for name in OLDER_SETS)]
    return {path.stem: fn.read_curves(path) for path in paths if path.exists()}


def split(data):
    held_out = np.arange(len(data)) % 4 == 0
    return data[~held_out], data[held_out]


def refit(train, seed, count=2):
    """A fit with its own nine tenths of the curves, and its own seed."""
    rows = np.random.default_rng(seed).permutation(len(train))[: 9 * len(train) // 10]
    return fn.NonlinearFPCA(count, random_state=seed).fit(train[np.sort(rows)])


def correlations(first, second):
    return np.array([np.corrcoef(first[:, k], second[:, k])[0, 1] for k in range(2)])


def horseshoe(scores):
    """The share of score 2 that a quartic in score 1 explains."""
    first, second = scores.T
    return 1 - np.var(second - np.polynomial.Polynomial.fit(first, second, 4)(first)) / second.var()


def error(model, test):
    return fn.rmse(model.reconstruct(test), test.values)


def hidden_points(model, test):
    """The RMSE of every fifth point, predicted from the rest."""
    return np.sqrt(-model.score(test))


def hidden_fifths(model, test):
    """The RMSE of each fifth of the times, predicted from the rest."""
    predicted = np.empty(test.shape)
    for columns in np.array_split(np.arange(len(test.t)), 5):
        values = test.values.copy()
        values[:, columns] = np.nan
        predicted[:, columns] = model.reconstruct(values)[:, columns]
    return fn.rmse(predicted, test.values)


def scores_study(train, test, n_fits):
    models = [refit(train, seed) for seed in range(n_fits)]
    scores = [model.transform(test) for model in models]
    pairs = np.array([correlations(*pair) for pair in combinations(scores, 2)])
    lengths = pdist(test.values) * np.sqrt(np.ptp(test.t) / len(test.t))
    return {
        "agreement": pairs.min(axis=1).mean(),
        "signs forgiven": np.abs(pairs).min(axis=1).mean(),
        "K=2 with K=3": correlations(scores[0], refit(train, 0, 3).transform(test)).min(),
        "horseshoe": np.mean([horseshoe(each) for each in scores]),
        "distances": np.corrcoef(pdist(scores[0]), lengths)[0, 1],
        "nonlinear": np.mean([not model.is_linear_ for model in models]),
        **{
            name: measure(models[0], test) / measure(models[0].linear_, test)
            for name, measure in MEASURES.items()
        },
    }


def counts_study(train, test, _):
    models = [fn.NonlinearFPCA(count).fit(train) for count in range(1, 7)]
    errors = np.array([error(model, test) for model in models])
    shares = errors / [error(model.linear_, test) for model in models]
    row = {f"K={count}": share for count, share in enumerate(shares, start=1)}
    return row | {"largest rise": np.max(errors[1:] / errors[:-1]) - 1}


def small_study(train, test, n_fits):
    """Fits to 25 curves each."""
    draws = [np.random.default_rng(seed).permutation(len(train))[:25] for seed in range(n_fits)]
    models = [fn.NonlinearFPCA().fit(train[rows]) for rows in draws]
    ratios = [hidden_points(model, test) / hidden_points(model.linear_, test) for model in models]
    return {
        "hidden points": np.mean(ratios),
        "nonlinear": np.mean([not model.is_linear_ for model in models]),
        "called real": np.mean([bool(model.gain_ and model.gain_.is_real) for model in models]),
    }


MEASURES = {"error": error, "hidden points": hidden_points, "hidden fifths": hidden_fifths}
STUDIES = {"scores": scores_study, "counts": counts_study, "small": small_study}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("folder", type=Path, help="holds ucr/*.csv, as wide tables")
    parser.add_argument(
        "--fits", type=int, default=5, help="agreement is the mean over their pairs"
    )
    parser.add_argument("--tether", type=float, default=tethering.TETHER, help="to see the trade")
    arguments = parser.parse_args()
    tethering.TETHER = arguments.tether
    study, sets = STUDIES[arguments.study], read_sets(arguments.folder)
    with quiet():
        table = pd.DataFrame({name: study(*split(sets[name]), arguments.fits) for name in sets}).T
    parts = np.where(table.index.isin(HELD_OUT), "mean, held out", "mean, tuned on")
    means = pd.concat([table.groupby(parts).mean(), table.mean().to_frame("mean").T])
    print(pd.concat([table, means]).round(3).to_string())
