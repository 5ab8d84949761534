"""`NonlinearFPCA` on curves that are not the paper's: bent families, and linear ones."""

import argparse
from itertools import product

import numpy as np
import pandas as pd
from scipy.interpolate import make_interp_spline

import pyfnpca as fn

T, GRID = np.linspace(0, 1, 60), np.linspace(0, 1, 101)
NOISE = 0.05


def bump(t, place, width):
    return np.exp(-(((t - place) / width) ** 2) / 2)


# K, and the curve for standard normal z and uniform u in [-1, 1].
BENT = {
    "moving bump": (1, lambda t, z, u: bump(t, 0.5 + 0.3 * u[0], 0.06)),
    "periodic phase": (1, lambda t, z, u: np.exp(1.5 * np.cos(np.pi * (2 * t - u[0])))),
    "warped sine": (2, lambda t, z, u: (2 + 0.4 * z[0]) * np.sin(4 * np.pi * t ** (1.3 ** z[1]))),
    "damped wave": (2, lambda t, z, u: np.exp(-t * 1.6 ** z[0]) * np.cos((12 + 5 * u[0]) * t)),
    "logistic growth": (
        3,
        lambda t, z, u: (1 + 0.2 * z[0]) / (1 + np.exp((6 + 1.5 * z[1] - 12 * t) * 1.3 ** z[2])),
    ),
    "two peaks": (
        3,
        lambda t, z, u: (
            (1 + 0.2 * z[0]) * bump(t, 0.3 + 0.05 * z[1], 0.05) + bump(t, 0.7 + 0.05 * z[2], 0.07)
        ),
    ),
}


def errors(model, values, truth):
    return [fn.rmse(m.reconstruct(values, GRID), truth) for m in (model.linear_, model)]


def bent(runs):
    def draw(formula, n_curves, rng):
        z, u = rng.normal(size=(3, n_curves, 1)), rng.uniform(-1, 1, (1, n_curves, 1))
        return formula(T, z, u) + rng.normal(0, NOISE, (n_curves, len(T))), formula(GRID, z, u)

    rows = []
    for (name, (count, formula)), run in product(BENT.items(), range(runs)):
        rng = np.random.default_rng(run)
        basis = fn.FourierBasis((0, 1), 15) if "periodic" in name else None
        model = fn.NonlinearFPCA(count, basis=basis).fit(draw(formula, 400, rng)[0])
        floor = NOISE * np.sqrt(count / len(T))
        rows.append((name, count, *errors(model, *draw(formula, 1000, rng)), floor))
    table = pd.DataFrame(rows, columns=["family", "K", "linear", "nonlinear", "floor"])
    return table.groupby(["family", "K"], sort=False).mean()


def linear_curves(kind, n_curves, noise, rng):
    spreads = [3, 2, 1, 0.5] if kind == "rank 4" else [3, 2, 0, 0]
    weights = rng.normal(size=(n_curves, 4)) * spreads

    def curves(t):
        return weights @ [wave(rate * np.pi * t) for rate in (2, 4) for wave in (np.sin, np.cos)]

    deviations = rng.normal(0, noise, (n_curves, len(T)))
    if kind == "correlated noise":
        for column in range(1, len(T)):
            deviations[:, column] = 0.8 * deviations[:, column - 1] + 0.6 * deviations[:, column]
    if kind == "rough":  # Gaussian walks
        steps = rng.normal(size=(n_curves, len(GRID))).cumsum(axis=1)
        return make_interp_spline(GRID, steps, 1, axis=1)(T) + deviations, steps
    if kind == "noise grows with the curve":
        deviations *= 0.2 + np.abs(curves(T)) / 2
    return curves(T) + deviations, curves(GRID)


def linear(runs):
    kinds = "white noise", "rank 4", "correlated noise", "noise grows with the curve", "rough"
    rows = []
    for kind, n_curves, noise, run in product(kinds, (15, 25, 100, 1000), (0.02, 2), range(runs)):
        rng = np.random.default_rng(run)
        model = fn.NonlinearFPCA().fit(linear_curves(kind, n_curves, noise, rng)[0])
        flat, ours = errors(model, *linear_curves(kind, 200, noise, rng))
        is_claimed = bool(model.gain_ and model.gain_.is_real)
        rows.append((kind, n_curves, ours / flat, model.is_linear_, is_claimed))
    table = pd.DataFrame(rows, columns=["kind", "curves", "ratio", "linear", "claimed"])
    return table.groupby(["kind", "curves"], sort=False).agg(
        mean=("ratio", "mean"),
        worst=("ratio", "max"),
        stayed_linear=("linear", "mean"),
        called_real=("claimed", "mean"),
    )


def sparse(runs):
    rows = []
    for case, run in product((1, 4, 5), range(runs)):
        train, test = (
            fn.simulate_case(case, n_points=8, irregular=True, random_state=[run, part])
            for part in (0, 1)
        )
        model = fn.NonlinearFPCA().fit(train.observations)
        rows.append((case, *errors(model, test.observations, test.truth(GRID))))
    return pd.DataFrame(rows, columns=["case", "linear", "nonlinear"]).groupby("case").mean()


def choices(runs):
    rows = []
    for case, run in product((1, 4), range(runs)):
        table = fn.compare(fn.simulate_case(case, 300, random_state=run).observations, cv=3)
        rows.append(table[table.recommended].assign(case=case))
    return pd.concat(rows).groupby(["case", "method", "n_components"]).size()


STUDIES = {"bent": bent, "linear": linear, "sparse": sparse, "compare": choices}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    print(STUDIES[arguments.study](arguments.runs).round(4).to_string())
