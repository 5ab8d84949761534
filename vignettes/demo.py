"""Analyse fda's 35 Canadian temperature curves with both methods.

Run `make demo`, or `python vignettes/demo.py FOLDER` where R and fda are installed.
"""

import sys
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

import pyfnpca as fn
import r_bridge


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    weather = r_bridge.load_dataset("CanadianWeather")

    # The textbook analysis: 65 Fourier functions, and a penalty on the harmonics' roughness.
    curves = fn.smooth(weather, fn.FourierBasis(weather.domain, 65), lam=0).curves
    textbook = fn.FPCA(4, harmonic_lam=1e5).fit(curves)
    shares = ", ".join(f"{share:.1%}" for share in textbook.explained_variance_ratio_)
    print(f"Linear FPCA of daily temperatures: four harmonics explain {shares}.\n")

    parity = r_bridge.check_parity(curves, textbook)
    print("Relative differences from fda's pca.fd, as it is (stock) and with exact integrals:")
    print(parity.to_string(index=False, float_format="{:.1e}".format))
    print(parity.attrs["verdict"], end="\n\n")

    model = fn.NonlinearFPCA(2).fit(weather)
    print("Both methods with two components and default settings, cross-validated on five folds:")
    print(fn.write_report(folder / "report.html", model, weather, title="Canadian temperatures"))

    for name, fitted in (("linear", model.linear_), ("nonlinear", model)):
        scores = pd.DataFrame(fitted.scores_, fitted.ids_, ["score1", "score2"])
        scores.to_csv(folder / f"{name}_scores.csv", index_label="id")
    model.save(folder / "model.npz")
    for plot, subject in (
        (fn.plots.curves, weather),
        (fn.plots.perturbations, textbook),
        (fn.plots.modes, model),
        (fn.plots.scores, model),
    ):
        figure = Figure()
        plot(subject, ax=figure)
        figure.savefig(folder / f"{plot.__name__}.png", dpi=130)
    print(f"\nThe scores and figures are in {folder}. Open {folder / 'report.html'} first.")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "results/demo"))
