"""The coverage of 90% prediction bands, and the false alarms of the outlier tests, on Case 4."""

import argparse
import warnings

import numpy as np
import pandas as pd

import pyfnpca as fn

GRID = np.linspace(0, 1, 51)
METHODS = {"linear": "FPCA", "nonlinear": "NonlinearFPCA"}


def draw(n_curves, n_points, seed):
    return fn.simulate_case(
        4, n_curves, n_points=n_points, irregular=n_points == 8, random_state=seed
    )


def one_run(method, n_curves, run):
    for fitted_points, new_points in (51, [51, 8]), (8, [8]):
        training = draw(n_curves, fitted_points, [run, 0]).observations
        model = getattr(fn, METHODS[method])(2).fit(training)
        for n_points in new_points:
            new = draw(2000, n_points, [run, 1])
            measured = new.truth(GRID) + np.random.default_rng([run, 2]).normal(0, 0.1, (2000, 51))
            bands = model.prediction_bands(new.observations, GRID)
            tests = model.outliers(new.observations)
            smallest_p = np.minimum(tests.score_p, tests.residual_p)
            yield {
                "method": method,
                "curves": n_curves,
                "points, fitted": fitted_points,
                "points, new": n_points,
                "coverage": 100 * np.mean((bands.lower <= measured) & (measured <= bands.upper)),
                "width": np.mean(bands.upper - bands.lower),
                "alarms at 1%": 100 * tests.outlier.mean(),
                "alarms at 5%": 100 * np.mean(smallest_p <= 0.05 / 2),
            }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--curves", nargs="+", type=int, default=[1000])
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", fn.UnidentifiedWarning)
    table = pd.DataFrame(
        row
        for method in arguments.methods
        for n_curves in arguments.curves
        for run in range(arguments.runs)
        for row in one_run(method, n_curves, run)
    )
    print(table.groupby(list(table.columns[:4]), sort=False).mean().round(2).to_string())
