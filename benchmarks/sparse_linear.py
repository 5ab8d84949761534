"""Linear FPCA of sparse curves: simulated ones, and real ones against the PACE of fdatools."""

import argparse
import time
import warnings
from pathlib import Path

import fdatools
import numpy as np
import pandas as pd

import pyfnpca as fn

REAL_SETS = "cd4_long", "pbc_bilirubin_long", "dti_rcst_missing"
PACE_BASIS_SIZES = 4, 6, 12
FOLDS = 5


def simulated(runs):
    grid, rows = np.linspace(0, 1, 101), []
    for case in 1, 4, 5:
        for run in range(runs):
            train, test = (
                fn.simulate_case(case, n_points=8, irregular=True, random_state=[run, part])
                for part in (0, 1)
            )
            start = time.process_time()
            model = fn.FPCA(2).fit(train.observations)
            seconds = time.process_time() - start
            error = fn.rmse(model.reconstruct(test.observations, grid), test.truth(grid))
            full = fn.rmse(
                model.components.representation.curves(test.observations)(grid), test.truth(grid)
            )
            rows.append((case, error, full, model.noise_variance_[0] ** 0.5, seconds))
    columns = ["case", "rmse K=2", "rmse all components", "noise sd (0.1)", "CPU s"]
    return pd.DataFrame(rows, columns=columns).groupby("case").mean()


def read(folder, name):
    if name.endswith("_long"):
        frame = pd.read_csv(folder / f"{name}.csv")
        return fn.Observations.from_long(
            frame.assign(y=np.log(frame.y)) if "pbc" in name else frame
        )
    return fn.read_curves(folder / f"{name}.csv")


def at_points(values, grid, points):
    return values[points.curve, np.searchsorted(grid, points.t)]


def ours(train, count, grid):
    model = fn.FPCA(count).fit(train)
    return model.inverse_transform(model.scores_, grid)


def pace(train, count, grid, size=None):
    points = train.points()
    cuts = np.searchsorted(points.curve, np.arange(1, len(train)))
    basis = fdatools.BSpline(train.domain, size or 6)
    model = fdatools.PACE(count, basis=basis, mean_basis=fdatools.BSpline(train.domain, size or 10))
    model.fit(np.split(points.values[:, 0], cuts), t=np.split(points.t, cuts))
    return model.inverse_transform(model.scores, grid)


def real(folder):
    """Each subject keeps one point. A fifth of the others is held out in turn."""
    rows = []
    for name in REAL_SETS:
        data = read(folder, name)
        points, rng = data.points(), np.random.default_rng(0)
        grid, folds = np.unique(points.t), rng.integers(FOLDS, size=len(points.t))
        counts = np.bincount(points.curve)
        folds[np.cumsum(counts) - 1 - rng.integers(counts)] = -1

        def held_out_error(method, *settings, data=data, points=points, grid=grid, folds=folds):
            errors = []
            for hidden in (folds == fold for fold in range(FOLDS)):
                values = method(data.hide(hidden), settings[0], grid, *settings[1:])
                tested = points.where(hidden)
                errors.append(at_points(values, grid, tested) - tested.values[:, 0])
            return np.sqrt(np.mean(np.concatenate(errors) ** 2))

        for count in 2, 3, 4:
            start = time.process_time()
            error = held_out_error(ours, count)
            seconds = (time.process_time() - start) / FOLDS
            best = min(held_out_error(pace, count, size) for size in PACE_BASIS_SIZES)
            default = held_out_error(pace, count)
            rows.append((name, count, error, default, best, error / default, seconds))
    columns = ["data", "K", "pyfnpca", "PACE", "PACE, best basis", "ratio to PACE", "CPU s a fit"]
    return pd.DataFrame(rows, columns=columns).set_index(["data", "K"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help=f"holds the CSV files {', '.join(REAL_SETS)}")
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print(real(arguments.folder).round(4).to_string(), flush=True)
    print(simulated(arguments.runs).round(4).to_string())
