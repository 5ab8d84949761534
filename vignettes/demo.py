"""Analyse fda's 35 Canadian temperature curves with both methods.

Run `make demo`, or `python vignettes/demo.py FOLDER` where R and fda are installed.
"""

import sys
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

import pyfnpca as fn
import r_bridge


def one_score(model: fn.NonlinearFPCA, weather: fn.Observations) -> Figure:
    """Winter against summer, as measured and as one score of each kind gives them."""
    figure = Figure((10, 4.8), layout="constrained")
    axes = fn.plots.bend(model, weather, (15, 196), ax=figure.subplots(1, 2))
    titles = (
        "One linear score: milder winter, hotter summer",
        "One nonlinear score: cool coasts too",
    )
    for ax, title in zip(axes, titles, strict=True):
        ax.set(title=title, xlabel="Mid-January (°C)", ylabel="Mid-July (°C)")
    figure.supxlabel(model.verdict_, fontsize="small")
    return figure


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

    model = fn.NonlinearFPCA(1).fit(weather)
    print("Both methods with one score a station and default settings, on five folds:")
    print(fn.write_report(folder / "report.html", model, weather, title="Canadian temperatures"))
    one_score(model, weather).savefig(folder / "one_score.png", dpi=130)
    comparison = fn.compare(weather)
    print("\nErrors in degrees on days hidden from stations left out, with up to three scores:")
    print(comparison.to_string(index=False, float_format="{:.2f}".format))

    for name, fitted in (("linear", model.linear_), ("nonlinear", model)):
        scores = pd.DataFrame(fitted.scores_, fitted.ids_, ["score1"])
        scores.to_csv(folder / f"{name}_scores.csv", index_label="id")
    model.save(folder / "model.npz")
    for plot, subject in (
        (fn.plots.curves, weather),
        (fn.plots.perturbations, textbook),
        (fn.plots.modes, model),
        (fn.plots.scores, textbook),
    ):
        figure = Figure()
        plot(subject, ax=figure)
        figure.savefig(folder / f"{plot.__name__}.png", dpi=130)
    print(f"\nThe scores and figures are in {folder}. Open one_score.png, then report.html.")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "results/demo"))
