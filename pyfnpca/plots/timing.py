"""Plots of timing: curves before and after registration, and their warps."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from ..core.arrays import Array, whole_number
from ..data.curves import Curves
from ..estimator.modes import mode_scores
from ..timing.elastic import ElasticFPCA
from ..timing.registration import Registration
from .canvas import GREY, drawn, grid, label_axes, legend, on_axis, panels
from .components import MODE_PERCENTILES, MOST_COMPONENTS


def _lines(ax: Any, x: Array, rows: Array, colours: Any, **style: Any) -> None:
    lines = [np.column_stack([x, row]) for row in rows]
    ax.add_collection(LineCollection(lines, colors=colours, **style))
    ax.autoscale_view()


def _delays(ax: Any, warps: Curves, colours: Any, **style: Any) -> None:
    """Warps less the identity, which shows small ones too."""
    t = grid(warps.domain)
    delays = np.ptp(t) * np.round((warps(t) - t) / np.ptp(t), 9)  # rounding is no warp
    ax.axhline(0, color=GREY, linewidth=0.6)
    _lines(ax, on_axis(t, warps.dated), delays, colours, **style)
    ax.set_ylabel(f"Delay behind the template{' (days)' * warps.dated}")


def registration(
    result: Registration, *, deriv: int = 0, max_curves: int = 200, ax: Any = None
) -> Any:
    """The curves before and after alignment, and their warps. Early curves are dark.

    Args:
        result: That of `register`, or of an `ElasticFPCA`'s `register`.
        deriv: The derivative to draw, such as the one that was aligned.
        max_curves: Of more curves than this, only so many are drawn.
        ax: Three axes for each variable.
    """
    if not isinstance(result, Registration):
        raise TypeError("Pass the result of `register(data)`, or of `model.register(data)`.")
    before = result.curves.derivative(deriv) if deriv else result.curves
    after = result.apply(before) if deriv else result.aligned
    count = min(len(before), whole_number(max_curves, "max_curves"))
    rows, t = np.linspace(0, len(before) - 1, count).astype(int), grid(before.domain)
    x, warps = on_axis(t, before.dated), result.warps[rows]
    ranks = warps.coefs.mean(axis=1).argsort().argsort()
    colours = colormaps["viridis"](0.9 * ranks / max(count - 1, 1) * result.has_timing)
    style = {"linewidths": 0.8, "alpha": min(5 / count**0.5, 1), "rasterized": count > 20}
    axes = panels(ax, 3, before.n_variables)
    label_axes(axes, before.labels)
    for variable, row in enumerate(axes):
        for one, curves, title in zip(row, (before, after), ("Before", "After"), strict=False):
            _lines(one, x, np.atleast_3d(curves[rows](t))[..., variable], colours, **style)
            mean = one.plot(x, np.atleast_3d(curves.mean()(t))[0, :, variable], "k", linewidth=2)
            one.set_title(title, fontsize="medium")
        row[1].sharey(row[0])
        _delays(row[2], warps, colours, **style)
        share = f"{result.timing_share:.0%} of the variance" if result.has_timing else "none found"
        row[2].set_title(f"Warps: {share}", fontsize="medium")
    legend(axes[0, 0], mean, ["mean"])
    return drawn(axes)


def timing_modes(model: ElasticFPCA, *, ax: Any = None) -> Any:
    """The warps along each timing score of an `ElasticFPCA`. `modes` draws their curves.

    Args:
        model: The fitted model.
        ax: One axes for each timing score, up to six.
    """
    names = getattr(model, "score_names_", [])
    chosen = [k for k, name in enumerate(names) if name.startswith("Timing")][:MOST_COMPONENTS]
    if not chosen:
        raise TypeError("This model has no timing scores. Pass a fitted ElasticFPCA that has.")
    axes = panels(ax, len(chosen))
    label_axes(axes, model.fitted.schema.labels, ())
    colours = colormaps["viridis"](np.linspace(0, 0.9, len(MODE_PERCENTILES)))
    for component, one in zip(chosen, axes[0], strict=True):
        scores = mode_scores(model.fitted, component, percentiles=MODE_PERCENTILES)[0]
        _delays(one, model.to_warps(scores), colours)
        one.set_title(names[component], fontsize="medium")
    keys = [Line2D([], [], color=colour) for colour in colours]
    legend(axes[0, 0], keys, [f"percentile {percentile}" for percentile in MODE_PERCENTILES])
    return drawn(axes)
