"""Plots for judging a fit: its training, its bend, its rivals and its outliers."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator
from sklearn.utils.validation import check_is_fitted

from .canvas import BLUE, GREEN, GREY, RED, drawn, label_points, panels

_BEND_CURVES, _BEND_LABELS = 200, 8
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


def bend(model: Any, X: Any, times: Any, *, ax: Any = None) -> Any:
    """What bending buys: each curve at two times, beside its linear and its nonlinear fit.

    One linear score can only put the fits on a straight line. The curves that it misses most are
    labelled.

    Args:
        model: A fitted `NonlinearFPCA`.
        X: The curves; a sample is drawn of more than 200.
        times: The time on the horizontal axis, and that on the vertical one.
        ax: Two axes for each variable.
    """
    check_is_fitted(model)
    if not hasattr(model, "linear_"):
        raise TypeError(f"This plot compares a NonlinearFPCA with its linear fit, not {model!r}.")
    data = model.fitted.schema.pieces(X).sample(_BEND_CURVES)
    curves = model.linear_.components.representation.curves(data)
    actual = np.atleast_3d(curves(times))
    if actual.shape[1] != 2:
        raise ValueError(f"times must be two times, one for each axis, not {times!r}.")
    axes, models = panels(ax, 2, actual.shape[2]), (model.linear_, model)
    fits = [np.atleast_3d(each.reconstruct(data, times)) for each in models]
    for variable, row in enumerate(axes):
        points = actual[..., variable]
        misses = np.linalg.norm(points - fits[0][..., variable], axis=1)
        worst = np.argsort(-misses)[:_BEND_LABELS]
        row[1].sharex(row[0])
        row[1].sharey(row[0])
        for one, fit, name, colour in zip(
            row, fits, ("Linear", "Nonlinear"), (RED, BLUE), strict=True
        ):
            paths = list(np.stack([points, fit[..., variable]], axis=1))
            one.add_collection(LineCollection(paths, colors="#cccccc", linewidths=0.8, zorder=0))
            one.scatter(*points.T, s=16, color=GREY, linewidths=0, label="curve")
            one.scatter(*fit[..., variable].T, s=16, color=colour, linewidths=0, label="its fit")
            one.set(title=name, xlabel=f"Value at {times[0]}", ylabel=f"Value at {times[1]}")
            one.legend(fontsize="small")
        for one in row:
            label_points(one, points[worst], np.asarray(data.ids)[worst].tolist())
    return drawn(axes)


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
