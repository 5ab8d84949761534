"""FunctionalRegression: its error beside partial least squares, and its band's coverage."""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from repeated_families import T, bumps
from scipy import special
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict

import pyfnpca as fn

RANKS = np.arange(1, 31)
HARMONICS = np.sqrt(2) * np.cos(np.pi * np.outer(RANKS - 1, T))
COEFFICIENTS = {
    "smooth": 2 * np.sin(2 * np.pi * T) + T,
    "bump": 1.5 * bumps(0.6)[0],
    "sixth harmonic": 4 * HARMONICS[5],
    "none": 0 * T,
}
DESIGNS = {
    "100 curves": {},
    "100 curves of rank 6": {"rank": 6, "noise": 0.3},
    "30 curves": {"n_subjects": 30},
    "500 noisy curves": {"n_subjects": 500, "noise": 1},
    "50 subjects, 4 curves each": {"n_subjects": 50, "n_curves": 4},
    "200 yes or no": {"n_subjects": 200, "is_binary": True},
    "200 curves of 6 points": {"n_subjects": 200, "n_points": 6},
}


def simulate(
    rng, coef, n_subjects=100, n_curves=1, noise=0.1, is_binary=False, n_points=None, rank=30
):
    """A subject's curves share 80% of their variance, and so do its outcomes' errors."""
    subjects = np.repeat(range(n_subjects), n_curves)

    def normal(size):
        shared, own = rng.normal(size=(n_subjects, size)), rng.normal(size=(len(subjects), size))
        return np.sqrt(0.8) * shared[subjects] + np.sqrt(0.2) * own

    truth = normal(rank) / RANKS[:rank] @ HARMONICS[:rank]
    signal = np.trapezoid(truth * coef, T)
    y = signal + 0.5 * normal(1)[:, 0]
    values = truth + rng.normal(0, noise, truth.shape)
    if is_binary:
        y = rng.random(len(y)) < special.expit(signal)
    if n_points:
        values[rng.random(values.shape).argsort(axis=1) >= n_points] = np.nan
    return fn.Observations(values, T, subjects=subjects), y


def coverage(runs, designs=DESIGNS):
    rows = []
    for design in designs:
        for name, coef in COEFFICIENTS.items():
            if rank := DESIGNS[design].get("rank"):  # only this part of it can be known
                coef = np.trapezoid(HARMONICS[:rank] * coef, T) @ HARMONICS[:rank]
            for seed in range(runs // 5 if "n_points" in DESIGNS[design] else runs):
                data, y = simulate(np.random.default_rng(seed), coef, **DESIGNS[design])
                model = fn.FunctionalRegression().fit(data, y)
                near, wide = model.coef_band(), model.coef_band(simultaneous=True)
                hits = [(band.lower <= coef) & (coef <= band.upper) for band in (near, wide)]
                sizes = np.mean(near.upper - near.lower) / 2, np.mean((near.estimate - coef) ** 2)
                rows.append(
                    (design, name, hits[0].mean(), hits[1].all(), *sizes, model.n_components_)
                )
    names = ["design", "coefficient", "pointwise", "simultaneous", "half width", "MSE", "K"]
    return pd.DataFrame(rows, columns=names).groupby(names[:2], sort=False).mean()


def gasoline(folder, runs):
    """Both methods choose their size within each training fold."""
    spectra = pd.read_csv(folder / "gasoline_nir.csv", index_col=0)
    y, rows = spectra.pop("octane"), []
    inner = KFold(5, shuffle=True, random_state=0)
    pls = GridSearchCV(
        PLSRegression(scale=False),
        {"n_components": range(1, 13)},
        cv=inner,
        scoring="neg_mean_squared_error",
    )
    for seed in range(runs):
        folds = KFold(5 if seed % 2 else 10, shuffle=True, random_state=seed)
        errors = [
            cross_val_predict(m, spectra, y, cv=folds) - y for m in (fn.FunctionalRegression(), pls)
        ]
        rows.append((folds.n_splits, *np.sqrt(np.mean(np.square(errors), axis=1))))
    return pd.DataFrame(rows, columns=["folds", "pyfnpca", "PLS"]).eval("ratio = pyfnpca / PLS")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds gasoline_nir.csv")
    parser.add_argument("--runs", type=int, default=10)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print(gasoline(arguments.folder, 6).round(3).to_string(), flush=True)
    print(coverage(arguments.runs).round(3).to_string())
