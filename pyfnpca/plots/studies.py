"""Plots of a study's answers: differences between groups, and a coefficient function."""

from typing import Any

import numpy as np
from matplotlib import colormaps

from ..analysis.groups import GroupComparison
from ..analysis.regression import FunctionalRegression
from ..core.arrays import Array, whole_number
from .canvas import (
    BLUE,
    COLOURS,
    GREY,
    PLAIN,
    RED,
    drawn,
    grid,
    label_axes,
    legend,
    on_axis,
    own_legends,
    panels,
    shown,
)

MOST_PAIRS = 6


def _banded(
    ax: Any, x: Array, near: Array, wide: Array, level: float
) -> tuple[list[Any], list[str]]:
    """Each band is estimate, lower, upper x time. Returns the legend's keys and labels."""
    ax.axhline(0, color=GREY, linewidth=0.6)
    keys = [
        ax.fill_between(x, *band[1:], color=BLUE, alpha=alpha, linewidth=0)
        for band, alpha in ((near, 0.35), (wide, 0.15))
    ]
    ax.plot(x, near[0], color=BLUE)
    return keys, [f"{100 * level:g}% {kind}" for kind in ("pointwise", "simultaneous")]


def groups(result: GroupComparison, pairs: Any = None, *, ax: Any = None) -> Any:
    """The groups' means, and each difference in its bands. It is red where the groups differ.

    Args:
        result: That of `compare_groups`.
        pairs: Positions in `result.pairs`, from 0; the six clearest unless given.
        ax: For each variable, one axes for the means and one for each pair.
    """
    if not isinstance(result, GroupComparison):
        raise TypeError("Pass the result of `compare_groups`.")
    means, count = result.means, len(result.pairs)
    if pairs is None:
        strengths = np.abs(result.statistic).reshape(count, -1).max(axis=1)
        pairs = np.sort(np.argsort(-strengths)[:MOST_PAIRS])
    chosen = [whole_number(k, "A position in pairs", 0, count - 1) for k in np.atleast_1d(pairs)]
    near, wide = (
        np.reshape(band, (3, count, len(result.t), -1))
        for band in (result.difference, result.difference_simultaneous)
    )
    axes, x = panels(ax, 1 + len(chosen), means.n_variables), on_axis(result.t, means.dated)
    is_in_region = result.is_in_region.reshape(near.shape[1:])
    colours = COLOURS if len(means) <= len(COLOURS) else colormaps["tab20"](np.arange(20))
    for variable, (left, *others) in enumerate(axes):
        values = np.atleast_3d(means(result.t))[..., variable]
        lines = [left.plot(x, row, color=colours[k])[0] for k, row in enumerate(values)]
        left.set_title("Means", fontsize="medium")
        for one, pair in zip(others, chosen, strict=True):
            band = wide[:, pair, :, variable]
            keys = _banded(one, x, near[:, pair, :, variable], band, result.level)
            clear = np.where(is_in_region[pair, :, variable], band[0], np.nan)
            one.plot(x, clear, color=RED, linewidth=2, marker=".", markersize=3)
            first, second = (shown(name, 16) for name in result.pairs[pair])
            one.set_title(f"{second} \u2212 {first}", fontsize="medium", **PLAIN)
    own_legends(axes)
    legend(axes[0, 0], lines, [f"{shown(name, 22)} (n = {n})" for name, n in result.sizes.items()])
    legend(axes[0, 1], *keys)
    label_axes(axes, means.variables, means.dated)
    return drawn(axes)


def coefficient(model: FunctionalRegression, *, level: float = 0.95, ax: Any = None) -> Any:
    """The coefficient function of a `FunctionalRegression`, in its bands.

    Args:
        model: The fitted model.
        level: The bands' confidence level.
        ax: One axes for each variable.
    """
    if not isinstance(model, FunctionalRegression):
        raise TypeError("Pass a fitted FunctionalRegression.")
    coef, t = model.coef_, grid(model.fpca_.support_)
    bands = [np.atleast_3d(model.coef_band(t, level, is_whole)) for is_whole in (False, True)]
    axes = panels(ax, 1, coef.n_variables)
    for variable, (one,) in enumerate(axes):
        keys = _banded(
            one, on_axis(t, coef.dated), bands[0][..., variable], bands[1][..., variable], level
        )
    legend(axes[0, 0], *keys)
    names = [f"Coefficient: {name}" for name in coef.variables or range(1, len(axes) + 1)]
    label_axes(axes, names if len(axes) > 1 else ["Coefficient"], coef.dated)
    return drawn(axes)
