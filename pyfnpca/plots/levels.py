"""Plots of linear components, drawn for both levels of a model that has two."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from ..multilevel.estimator import LevelsEstimator
from .canvas import drawn, own_legends, panels


def level_by_level(
    n_panels: Callable[[Any], int] | None = None, by_variable: bool = True
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """The panels between subjects come first. Each level has one, or else `n_panels` of it."""

    def decorate(plot: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(plot)
        def both(model: Any, *arguments: Any, ax: Any = None, **options: Any) -> Any:
            if not isinstance(model, LevelsEstimator):
                return plot(model, *arguments, ax=ax, **options)
            if model.levels.known is None:
                return plot(model.within_, *arguments, ax=ax, **options)
            if arguments or "components" in options:
                raise TypeError("To choose components, plot one level: `between_` or `within_`.")
            levels, share = (model.between_, model.within_), model.between_share_
            counts = [n_panels(level) if n_panels else 1 for level in levels]
            axes = panels(ax, sum(counts), len(model.levels.weights) if by_variable else 1)
            titles = f"Between subjects ({share:.0%})", f"Within subjects ({1 - share:.0%})"
            if not n_panels:
                own_legends(axes)
            for level, own, title in zip(levels, np.hsplit(axes, counts[:1]), titles, strict=True):
                plot(level, ax=own, **options)
                for one in own.ravel():
                    text = f"{title.split()[0]}: {one.get_title()}" if n_panels else title
                    one.set_title(text, fontsize="medium")
            del axes[0, 0].figure.legends[1:]  # the second level's would repeat the first
            return drawn(axes)

        return both

    return decorate
