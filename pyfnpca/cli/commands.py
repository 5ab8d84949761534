"""What each command does: read, delegate, write."""

import argparse
import io
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

import pyfnpca as fn

from ..core.arrays import Array
from ..core.files import FileSet, naming, replacing
from ..core.progress import track
from ..core.times import describe_time
from ..data.observations import Observations
from ..data.pieces import as_pieces
from ..data.series import Period
from ..estimator.base import CurveEstimator
from ..estimator.misfit import measured_spans
from ..io.reader import Reader
from ..io.text import on_disk
from ..io.writing import write_rows, write_texts
from .arguments import METHODS, method_of, table_options
from .console import tell

RESULTS = ("scores.csv", "reconstructions.csv", "model.npz", "report.html")
SPANS = "spans.csv"
EFFECTS = "coefficients.csv", "anova.csv"
VALUES_A_WRITE = 200_000
# 65 is the usual size for daily weather (Ramsay and Silverman); the penalty does the smoothing.
_FOURIER_SIZES = {"grid": 65, "ragged": 15}


def load_libraries(arguments: argparse.Namespace) -> None:
    """Import torch before any file is begun, since it cannot be interrupted cleanly."""
    if arguments.command != "transform":
        getattr(fn, METHODS[method_of(arguments)])


def fit(arguments: argparse.Namespace) -> None:
    folder, names = arguments.output.expanduser(), (*RESULTS, SPANS, *EFFECTS)
    arguments.method = method_of(arguments)
    scores, curves, saved, report = RESULTS
    results = FileSet(folder, names)
    _check_replaceable([folder / name for name in names], [arguments.file], arguments.force)
    _say(arguments, f"Reading {arguments.file} ...")
    with ExitStack() as stack:
        stack.enter_context(_folder(folder))
        stack.enter_context(results)
        reader, data = stack.enter_context(_reading(arguments, folder=folder))
        model = _estimator(arguments, first := reader.example)
        if arguments.components < 1 and arguments.method != "linear":
            arguments.components = _count_for_share(arguments.components, model, data)
            model = _estimator(arguments, first)
        _say(arguments, f"Fitting {type(model).__name__} ...")
        model.fit(data)
        with results.writing(saved) as draft:
            model.save(draft)
        _say(arguments, f"Writing the scores and reconstructions of {len(model.ids_):,} curves ...")
        with results.writing(scores) as draft, _csv(draft) as file:
            _write_scores(file, model, model.ids_, model.scores_)
        with results.writing(curves) as draft, _csv(draft) as file:
            _write_reconstructions(file, model)
        ends = as_pieces(data, model.fitted.schema.checked).gather(measured_spans)[1]
        written: tuple[str, ...] = RESULTS
        if not (ends == [model.t_.min(), model.t_.max()]).all():
            written += (SPANS,)
            with results.writing(SPANS) as draft, _csv(draft) as file:
                _write_spans(file, model, ends)
        if isinstance(model, fn.FunctionalMixedModel):
            written += EFFECTS
            for name, table in zip(
                EFFECTS, (model.coef_table(), model.anova().reset_index()), strict=True
            ):
                with results.writing(name) as draft, _csv(draft) as file:
                    _write_table(file, table)
        _say(arguments, "Checking the fit and drawing the report ...")
        settings: dict[str, Any] = {"title": _name(arguments).name, "refit": not arguments.quick}
        settings["n_jobs"] = arguments.jobs
        with results.writing(report) as draft:
            summary = fn.write_report(draft, model, data, groups=reader.groups, **settings)
    print(summary)
    print(f"Wrote {', '.join(written)} to {folder}")


def transform(arguments: argparse.Namespace) -> None:
    if output := arguments.output and arguments.output.expanduser():
        _check_replaceable([output], [arguments.file, arguments.model], arguments.force)
    model = fn.load(arguments.model)
    if not isinstance(model, CurveEstimator):
        raise ValueError(f"{arguments.model} holds a regression, which has no scores to write.")
    _say(arguments, f"Scoring {arguments.file} ...")
    # Scores are small. Keeping them until the end means that a bad row leaves no half output.
    with _reading(arguments, model.t_, model.variables_) as (reader, data):
        ids, scores = reader.labels.ids, model.transform(data)
    if output:
        with replacing(output) as temporary, _csv(temporary) as file:
            _write_scores(file, model, ids, scores)
        return
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    with naming("Standard output"):
        _write_scores(sys.stdout, model, ids, scores)
        sys.stdout.flush()


def compare(arguments: argparse.Namespace) -> None:
    _say(arguments, f"Reading {arguments.file} ...")
    with _reading(arguments) as (reader, data):
        _say(arguments, "Cross-validating ...")
        table = fn.compare(
            data,
            arguments.components,
            cv=arguments.cv,
            random_state=arguments.seed,
            basis=_basis(arguments, reader.example),
            variable_weights="variance" if arguments.scale else None,
            elastic=arguments.elastic,
            family=arguments.family or "auto",
            n_jobs=arguments.jobs,
        )
    print(table.to_string(index=False, float_format="{:.4g}".format))
    print("", *filter(None, map(table.attrs.get, ("note", "recommendation"))), sep="\n")


def _say(arguments: argparse.Namespace, line: str) -> None:
    if not arguments.quiet:
        tell(line)


def _name(arguments: argparse.Namespace) -> Path:
    return Path("standard input") if str(arguments.file) == "-" else arguments.file


@contextmanager
def _reading(
    arguments: argparse.Namespace, *usual: Any, folder: Path | None = None
) -> Iterator[tuple[Reader, Any]]:
    """The reader and its curves. Those of a large file wait in a nameless one in `folder`."""
    with on_disk(arguments.file) as path, tempfile.TemporaryFile(dir=folder) as file:
        reader = Reader(path, table_options(arguments), str(_name(arguments)), *usual)
        with naming(folder or tempfile.gettempdir()):
            data = reader.read(file)
        _say(arguments, reader.summary())
        yield reader, data


def _basis(arguments: argparse.Namespace, data: Any) -> fn.Basis | None:
    if arguments.basis != "fourier":
        return arguments.n_basis and fn.BSplineBasis(data.domain, arguments.n_basis)
    period, size = np.ptp(data.domain), _FOURIER_SIZES["ragged"]
    if not data.is_ragged:
        size = min(_FOURIER_SIZES["grid"], max(len(data.t) - 2, 1))
        # The first time comes round again one step after the last, as January does.
        period *= 1 if arguments.domain else len(data.t) / max(len(data.t) - 1, 1)
    period = Period.of(arguments.period).length if arguments.period else period
    return fn.FourierBasis(data.domain, arguments.n_basis or size, period)


def _check_replaceable(paths: list[Path], inputs: list[Path], force: bool) -> None:
    for path in filter(os.path.lexists, paths):
        if path.exists() and any(map(path.samefile, filter(Path.exists, inputs))):
            raise ValueError(f"{path} is an input, and would be replaced. Give -o another place.")
        if not force:
            raise ValueError(f"{path} exists. Give -o another place, or replace it with --force.")


def _count_for_share(share: float, model: CurveEstimator, data: Any) -> int:
    """How many linear components reach it, with those of the model's settings that apply."""
    names = ("basis", "variable_weights", "deriv", "screen", "family")
    settings = {name: value for name, value in model.get_params().items() if name in names}
    return fn.FPCA(share, **settings).fit(data).n_components_


def _estimator(arguments: argparse.Namespace, data: Observations) -> CurveEstimator:
    kind = getattr(fn, METHODS[arguments.method])
    model = kind() if arguments.method == "mixed" else kind(arguments.components)
    settings = model.get_params()
    if "n_within" in settings:
        model.set_params(n_between=arguments.components, n_within=arguments.components)
    if "random_state" in settings:
        model.set_params(random_state=arguments.seed)
    if "n_timing" in settings:
        model.set_params(n_timing=arguments.components)
    for flag, name, setting in (
        ("--family", "family", arguments.family),
        ("--formula", "formula", arguments.formula),
        ("--random", "random", arguments.random),
        ("--timing", "n_timing", arguments.timing),
        ("--n-basis" if arguments.n_basis else "--basis", "basis", _basis(arguments, data)),
        ("--deriv", "deriv", arguments.deriv or None),
        ("--no-screen", "screen", False if arguments.no_screen else None),
        ("--lam", "lam", arguments.lam),
        ("--scale", "variable_weights", "variance" if arguments.scale else None),
    ):
        if setting is None:
            continue
        if name not in settings:
            raise ValueError(f"{flag} does not apply to --method {arguments.method}. Leave it out.")
        model.set_params(**{name: setting})
    return model


@contextmanager
def _folder(path: Path) -> Iterator[None]:
    """Make the folder, and take it away again if the work fails."""
    new = [folder for folder in (path, *path.parents) if not folder.exists()]
    path.mkdir(parents=True, exist_ok=True)
    try:
        yield
    except BaseException:
        with suppress(OSError):
            for folder in new:
                folder.rmdir()
        raise


def _csv(path: Path) -> TextIO:
    return path.open("w", encoding="utf-8", newline="")


def _slices(n_rows: int, width: int, description: str) -> Iterable[slice]:
    step = 1 + VALUES_A_WRITE // width
    starts = range(0, n_rows, step)
    return track((slice(start, start + step) for start in starts), description, len(starts))


def _write_scores(file: TextIO, model: CurveEstimator, ids: Any, scores: Array) -> None:
    write_texts(file, ["id", *(name.lower().replace(" ", "") for name in model.score_names_)])
    for rows in _slices(len(scores), scores.shape[1], "Scores"):
        write_rows(file, zip(ids[rows].tolist()), scores[rows])


def _write_table(file: TextIO, table: pd.DataFrame) -> None:
    """Its labels come before its numbers."""
    numbers = table.select_dtypes("number")
    labels = table.drop(columns=numbers.columns).astype(str)
    write_texts(file, [*labels.columns, *numbers.columns])
    write_rows(file, labels.itertuples(index=False), numbers.to_numpy(float))


def _spelt(model: CurveEstimator, t: float) -> str:
    return "" if np.isinf(t) else describe_time(t, True) if model.dated_ else f"{t:.16g}"


def _write_spans(file: TextIO, model: CurveEstimator, spans: Array) -> None:
    """Each curve's first and last time, beyond which its reconstruction is a completion."""
    write_texts(file, ["id", "first", "last"])
    for id, ends in zip(model.ids_.tolist(), spans.tolist(), strict=True):
        write_texts(file, [id, *(_spelt(model, t) for t in ends)])


def _write_reconstructions(file: TextIO, model: CurveEstimator) -> None:
    """A wide table. Several variables take a row each."""
    variables = model.variables_ if model.variable_shape_ else None
    times = [_spelt(model, t) for t in model.t_]
    write_texts(file, ["id", *(["variable"] if variables else []), *times])
    for rows in _slices(len(model.ids_), len(times), "Reconstructions"):
        fit, scores = model.fitted, model.scores_[rows]
        effects = fit.decomposition.effects and fit.decomposition.effects.of(fit.labels[rows])
        values = fit.values(np.nan_to_num(scores), model.t_, 0, effects) + 0 * scores[:, :1, None]
        values = values.transpose(0, 2, 1)
        ids = model.ids_[rows].tolist()
        labels = ((id, name) for id in ids for name in variables) if variables else zip(ids)
        write_rows(file, labels, values.reshape(-1, len(times)))
