"""The error of `FunctionalRegression` beside that of partial least squares."""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict

import pyfnpca as fn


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
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print(gasoline(arguments.folder, 6).round(3).to_string())
