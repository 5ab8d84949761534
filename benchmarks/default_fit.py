"""How near `FPCA()` comes to an oracle on random problems, and to the SVD on real curves.

The oracle takes its components from the training curves without their noise or gaps, and predicts
each curve from the true distribution. A regret is a root mean squared error as a multiple of the
oracle's. Both get 2% of the curves' deviation added in quadrature, since the oracle's can be 0.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from problems import best_predictions, draw
from real_curves import HELD_OUT, read_sets

import pyfnpca as fn

FLOOR = 0.02


def components(curves, weights, count):
    """The mean, the leading harmonics and all the eigenvalues of curves on a grid."""
    mean = curves.mean(axis=0)
    _, sizes, axes = np.linalg.svd((curves - mean) * np.sqrt(weights), full_matrices=False)
    return mean, axes[:count] / np.sqrt(weights), sizes**2 / len(curves)


def projected(curves, sample, weights, count):
    mean, harmonics, eigenvalues = components(sample, weights, count)
    return mean + (curves - mean) * weights @ harmonics.T @ harmonics, harmonics, eigenvalues


def fitted(problem, count, **settings):
    model = fn.FPCA(count, **settings).fit(problem.data)
    curves = model.inverse_transform(model.scores_, problem.t)
    return curves, model.harmonics_(problem.t), model.eigenvalues_


def errors(problem, curves, harmonics, eigenvalues):
    """Of the curves, of the covariance of the kept components, and of the first share."""
    weights, count = problem.weights, len(harmonics)
    surface = harmonics.T * eigenvalues[:count] @ harmonics - problem.covariance
    squares = np.mean((curves - problem.truth) ** 2 @ weights), weights @ surface**2 @ weights
    return np.array([*np.sqrt(np.array(squares) + FLOOR**2), eigenvalues[0] / eigenvalues.sum()])


def judge(problem, peers):
    count = min(3, int(np.linalg.matrix_rank(problem.covariance, 1e-6)))
    weights = problem.weights
    oracle = errors(problem, *projected(best_predictions(problem), problem.truth, weights, count))
    methods = {"pyfnpca": lambda: fitted(problem, count)}
    if peers and problem.data.is_complete:
        splines = fn.BSplineBasis((0, 1), min(len(problem.t), 100))
        methods["SVD"] = lambda: projected(problem.values, problem.values, weights, count)
        methods["fda's GCV"] = lambda: fitted(problem, count, basis=splines, lam="gcv")
    if peers and problem.name["even"] and problem.name["gaps"] != "sparse":
        from r_bridge.refund import fpca_face

        methods["fpca.face"] = lambda: fpca_face(problem.values, count)
    for method, fit in methods.items():
        start, result = time.process_time(), fit()
        seconds = time.process_time() - start
        if result is not None:
            curves, covariance, share = errors(problem, *result)
            regrets = {"curves": curves / oracle[0], "covariance": covariance / oracle[1]}
            found = regrets | {"share error": abs(share - oracle[2]), "seconds": seconds}
            yield problem.name | {"method": method} | found


def simulated(seeds, peers):
    table = pd.DataFrame(row for seed in seeds for row in judge(draw(seed), peers))
    measures, ours = ["curves", "covariance", "share error"], table[table.method == "pyfnpca"]
    for by in "gaps", "shape", "noise":
        print(ours.groupby(by)[[*measures, "seconds"]].agg(["mean", "max"]).round(3))
    for method, theirs in table.groupby("method"):
        both = pd.concat([theirs, ours[ours.seed.isin(theirs.seed)]])
        print(f"\nOn the {len(theirs)} problems that {method} takes")
        print(both.groupby("method")[measures].agg(["mean", "max"]).round(3))
    return table


def real(sets, n_splits):
    """Held-out error as a share of the SVD's, for K from 1 to 8."""
    rows = []
    for name, data in sets.items():
        ones = np.ones(len(data.t))
        for n, seed in ((n, s) for n in (25, 100) if len(data) > 1.2 * n for s in range(n_splits)):
            train, test = np.split(np.random.default_rng(seed).permutation(len(data)), [n])
            train, test = data[train], data[test[:300]]
            for count in 1, 2, 4, 8:
                start, model = time.process_time(), fn.FPCA(count).fit(train)
                seconds = time.process_time() - start
                plain = projected(test.values, train.values, ones, count)[0]
                ratio = fn.rmse(model.reconstruct(test), test.values) / fn.rmse(plain, test.values)
                rows.append({"set": name, "n": n, "K": count, "ratio": ratio, "seconds": seconds})
    table = pd.DataFrame(rows)
    ratios = table.pivot_table("ratio", "set", ["n", "K"])
    print(ratios.assign(seconds=table.groupby("set").seconds.mean()).round(3))
    print(f"Mean {ratios.mean(axis=None):.3f}, worst {ratios.max(axis=None):.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--seeds",
        type=int,
        nargs=2,
        default=[1000, 1300],
        help="first and end; no default was chosen on any from 1,000",
    )
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--table", type=Path, help="a CSV file for every problem's results")
    parser.add_argument("--real", type=Path, help="a folder of real sets, in place of simulations")
    parser.add_argument("--tuning", action="store_true", help="the sets that are not held out")
    parser.add_argument("--splits", type=int, default=3)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    pd.set_option("display.width", 200, "display.max_columns", 30)
    if options.real:
        sets = read_sets(options.real).items()
        real({k: v for k, v in sets if (k in HELD_OUT) != options.tuning}, options.splits)
    else:
        results = simulated(range(*options.seeds), not options.no_peers)
        if options.table:
            results.to_csv(options.table, index=False)
