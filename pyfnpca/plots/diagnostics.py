"""Plots for judging a fit: its training, its rivals and its outliers."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator
from sklearn.utils.validation import check_is_fitted

from .canvas import BLUE, GREEN, GREY, RED, label_points, panels

MOST_LABELLED_OUTLIERS = 12


def loss(model: Any, *, ax: Any = None) -> Any:
    """The training loss of a `NonlinearFPCA` or an `NFunNN`, on a log scale."""
    check_is_fitted(model)
    if not hasattr(model, "loss_history_"):
        raise TypeError(f"{type(model).__name__} is solved exactly, so it has no training loss.")
    history = np.asarray(model.loss_history_)
    one = panels(ax, height=3.4).item()
    if len(history):
        one.semilogy(np.arange(1, len(history) + 1), history, color=BLUE)
    else:
        note = "The model stayed linear, with no training."
        one.text(0.5, 0.5, note, ha="center", transform=one.transAxes)
    one.set(xlabel="Epoch" if model.kind == "NFunNN" else "Step", ylabel="Training loss")
    return one


def comparison(table: pd.DataFrame, *, ax: Any = None) -> Any:
    """The table of `compare`: errors with one standard error, and the recommended model ringed."""
    one = panels(ax, height=3.8).item()
    shifts = {"linear": -0.03, "nonlinear": 0.03, "elastic": 0}
    for method, colour in (("linear", RED), ("nonlinear", BLUE), ("elastic", GREEN)):
        rows = table[table["method"] == method].sort_values("n_components")
        if rows.empty:
            continue
        x = rows["n_components"] + shifts[method]
        one.errorbar(x, rows["rmse"], rows["se"], marker="o", capsize=3, color=colour, label=method)
    best = table[table["recommended"]]
    one.scatter(
        best["n_components"] + best["method"].map(shifts),
        best["rmse"],
        s=220,
        facecolors="none",
        edgecolors="black",
        label="recommended",
    )
    one.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    one.set(xlabel="Components", ylabel="Held-out RMSE", ylim=(0, None))
    one.legend(fontsize="small", frameon=False)
    return one


def outliers(table: pd.DataFrame, *, ax: Any = None) -> Any:
    """The table of `model.outliers`: residual against score distance, with both cut-offs."""
    one = panels(ax, height=4.6).item()
    points = table[["score_distance", "residual"]].to_numpy(float)
    flagged = table["outlier"].to_numpy(bool)
    for rows, colour in ((~flagged, GREY), (flagged, RED)):
        one.scatter(*points[rows].T, s=14, color=colour, linewidths=0, rasterized=len(table) > 2000)
    cutoffs = np.array([table.attrs["score_cutoff"], table.attrs["residual_cutoff"]])
    for draw, cutoff in zip((one.axvline, one.axhline), cutoffs, strict=True):
        if np.isfinite(cutoff):
            draw(cutoff, color=RED, linestyle="--", linewidth=0.8)
    one.set(xlabel="Score distance", ylabel="Residual")
    worst = np.argsort(-np.nan_to_num(points / cutoffs).max(axis=1))
    worst = worst[flagged[worst]][:MOST_LABELLED_OUTLIERS]
    label_points(one, points[worst], table.index[worst].tolist())
    return one
