"""`NonlinearFPCA` against linear FPCA on real curves, with rows 0, 5, 10, ... held out."""

import argparse
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.manifold import trustworthiness

import pyfnpca as fn
import r_bridge

# Each set's number of splines for the authors' package, which does not choose its own.
UCR_SETS = {"yoga_train": 30, "ecg5000_train": 30, "gunpoint_agespan": 20, "italy_power": 16}


def split(data, fold=0):
    held_out = np.arange(len(data)) % 5 == fold
    return data[~held_out], data[held_out]


def squared_errors(model, test):
    return [np.mean((m.reconstruct(test) - test.values) ** 2) for m in (model.linear_, model)]


def hidden_fifths(model, test):
    """The RMSE of each fifth of the curves, predicted from the rest."""
    predicted = np.empty(test.shape)
    for columns in np.array_split(np.arange(len(test.t)), 5):
        values = test.values.copy()
        values[:, columns] = np.nan
        predicted[:, columns] = model.reconstruct(values)[:, columns]
    return fn.rmse(predicted, test.values)


def soundness(model, test):
    def measures(fitted):
        scores = fitted.transform(test)
        neighbourhoods = trustworthiness(test.values, scores), trustworthiness(scores, test.values)
        return np.array([hidden_fifths(fitted, test), *neighbourhoods])

    flat, bent = measures(model.linear_), measures(model)
    return {
        "hidden fifths, ratio": bent[0] / flat[0],
        "trustworthiness, gain": bent[1] - flat[1],
        "continuity, gain": bent[2] - flat[2],
    }


def agreement(data, n_seeds=3):
    """Between seeds: the correlation of each score, and that of the distances between curves."""
    fits = [fn.NonlinearFPCA(random_state=seed).fit(data).scores_ for seed in range(n_seeds)]
    gaps = [np.linalg.norm(scores[:, None] - scores, axis=2).ravel() for scores in fits]
    rows = [
        [*np.diag(np.corrcoef(fits[i].T, fits[j].T), 2), np.corrcoef(gaps[i], gaps[j])[0, 1]]
        for i, j in combinations(range(n_seeds), 2)
    ]
    return dict(zip(["score 1", "score 2", "distances"], np.mean(rows, axis=0), strict=True))


def accuracy(name, data, counts):
    row = {}
    for count in counts:
        folds = [split(data, fold) for fold in range(1 if name in UCR_SETS else 5)]
        fits = [(fn.NonlinearFPCA(count).fit(train), test) for train, test in folds]
        linear, nonlinear = np.sqrt(np.mean([squared_errors(*fit) for fit in fits], axis=0))
        row[f"K={count}"] = nonlinear / linear
        if count == 2:
            row |= {"linear RMSE": linear, "nonlinear RMSE": nonlinear}
            row |= soundness(*fits[0]) if name in UCR_SETS else {}
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help=f"holds the CSV files {', '.join(UCR_SETS)}")
    parser.add_argument("-k", type=int, nargs="+", default=range(1, 7))
    parser.add_argument("--seeds", action="store_true", help="measure agreement between seeds")
    arguments = parser.parse_args()
    sets = {name: fn.read_curves(arguments.folder / f"{name}.csv") for name in UCR_SETS}
    sets["CanadianWeather"] = r_bridge.load_dataset("CanadianWeather")
    if arguments.seeds:
        sets["Case 4"] = fn.simulate_case(4).observations
        table = {name: agreement(data) for name, data in sets.items()}
    else:
        table = {name: accuracy(name, data, arguments.k) for name, data in sets.items()}
    print(pd.DataFrame(table).round(3).to_string())
