"""One self-contained HTML page about a fitted model."""

import io
import os
import warnings
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib import style
from matplotlib.figure import Figure

from .. import plots
from .._version import __version__
from ..core.files import replacing
from ..core.jobs import one_thread
from ..core.summary import number, percent
from ..core.warning import quiet
from ..data.curves import Curves
from ..estimator.base import CurveEstimator
from ..estimator.notes import on_extent
from ..inference.units import is_sequence
from .findings import Findings, examine
from .studies import Study, pooled

# Labels stay text, which the browser draws in any script and can search.
_SVG_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "pyfnpca"}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


@one_thread()
def write_report(
    path: str | os.PathLike[str],
    model: CurveEstimator,
    X: Any,
    *,
    title: str = "Functional principal components",
    comparison: pd.DataFrame | None = None,
    groups: Any = None,
    refit: bool = True,
    random_state: int = 0,
    n_jobs: int | None = None,
) -> str:
    """Write a page on the data, the components, the scores, the fit and their uncertainty.

    Args:
        path: The HTML file, which is replaced once the page is complete.
        model: A fitted model. Linear FPCA is shown beside a nonlinear one.
        X: The curves that it was fitted to.
        title: The page's heading.
        comparison: The table of `compare`, to add it to the page.
        groups: Each curve's group, to add the results of `compare_groups`.
        refit: Whether to include what needs five refits or resampling: the held-out error that
            says whether nonlinearity paid, the bands and the outliers.
        random_state: The seed for resampling.
        n_jobs: The number of processes for the refits, as in scikit-learn. It changes no result.

    Returns:
        A few lines of text with the main findings.
    """
    with replacing(path) as temporary, quiet():
        study = Study.of(model, X, groups, random_state)
        found = examine(*pooled(model, X), refit, random_state, n_jobs)
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader(__name__, "."),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        templates.filters.update(percent=percent, number=number)
        page = templates.get_template("page.html.jinja").render(
            vars(found),
            found=found,
            title=title,
            method=type(found.model).__name__,
            study=study,
            scored=model,
            is_sequence=is_sequence(model.fitted.labels),
            comparison=comparison,
            description=_describe(found),
            figure=_figure,
            version=__version__,
        )
        temporary.write_text(page, encoding="utf-8", errors="replace")
        parts = _summary(found, study), study.on_effects(), study.on_levels(), study.on_groups()
    return "\n".join(filter(None, parts))


def _figure(plot: str, *arguments: Any, **options: Any) -> Markup:
    text = io.StringIO()
    with style.context(["default", _SVG_STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure()
        getattr(plots, plot)(*arguments, ax=figure, **options)
        figure.savefig(text, format="svg", dpi=150, metadata=_NO_METADATA)
    return Markup(text.getvalue()[text.getvalue().index("<svg") :])


def _describe(found: Findings) -> str:
    data, opening = found.sample, on_extent(found.model.fitted)
    if isinstance(data, Curves):
        return f"{opening}, in {data.basis.n_basis} basis functions."
    if data.is_complete:
        return f"{opening}, at {len(data.t):,} times."
    counts = np.bincount(data.points().curve, minlength=len(data))
    fewest = f"{counts.min()} to " if counts.min() < counts.max() else ""
    return f"{opening}, with {fewest}{counts.max()} points each."


def _summary(found: Findings, study: Study) -> str:
    if study.mixed is not None:
        return "\n".join([_describe(found), *study.mixed.notes_])
    methods = {type(each).__name__: each for each in (found.linear, found.model)}
    table = pd.DataFrame(
        list(map(found.shares, methods.values())),
        index=[f"{name}({each.n_components_})" for name, each in methods.items()],
    )
    if found.held_out:
        table["held-out RMSE"] = [number(error) for error in found.held_out[:2]]
    return "\n".join(
        filter(
            None,
            [
                _describe(found),
                table.to_string(),
                found.noise(),
                found.verdict(),
                *found.model.notes_,
                found.advice(),
            ],
        )
    )
