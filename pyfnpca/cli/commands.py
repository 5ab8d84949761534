"""What each command does: read, delegate, write."""

import argparse
import io
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

import numpy as np

import pyfnpca as fn

from ..core.arrays import Array
from ..core.files import replacing
from ..core.progress import track
from ..core.times import describe_time
from ..data.observations import Observations
from ..estimator.base import CurveEstimator
from ..io.reading import read_pieces
from ..io.spooling import spooled
from ..io.writing import write_header, write_rows
from .arguments import METHODS, table_options

RESULTS = ("scores.csv", "reconstructions.csv", "model.npz", "report.html")
VALUES_A_WRITE = 200_000


def fit(arguments: argparse.Namespace) -> None:
    folder = arguments.output
    paths = [folder / name for name in RESULTS]
    _check_replaceable(paths, [arguments.file], arguments.force)
    _say(arguments, f"Reading {arguments.file}")
    pieces = read_pieces(arguments.file, table_options(arguments))
    first = next(pieces)
    model = _estimator(arguments, first)
    with _folder(folder), spooled(first, pieces, folder) as data, ExitStack() as stack:
        # All four files appear together, once the last is complete.
        scores, curves, saved, report = (stack.enter_context(replacing(path)) for path in paths)
        _say(arguments, f"Fitting {type(model).__name__}")
        model.fit(data)
        model.save(saved)
        _say(arguments, f"Writing the scores and reconstructions of {len(model.ids_):,} curves")
        with _csv(scores) as file:
            _write_scores(file, model.ids_, model.scores_)
        with _csv(curves) as file:
            _write_reconstructions(file, model)
        _say(arguments, "Checking the fit and drawing the report")
        summary = fn.write_report(
            report, model, data, title=arguments.file.name, refit=not arguments.quick
        )
    print(summary)
    print(f"Wrote {', '.join(RESULTS)} to {folder}")


def transform(arguments: argparse.Namespace) -> None:
    if arguments.output:
        _check_replaceable([arguments.output], [arguments.file, arguments.model], arguments.force)
    model = fn.load(arguments.model)
    _say(arguments, f"Scoring {arguments.file}")
    # Scores are small. Keeping them until the end means that a bad row leaves no half output.
    pieces = read_pieces(arguments.file, table_options(arguments), model.t_, model.variables_)
    results = [(piece.ids, model.transform(piece)) for piece in pieces]
    ids, scores = map(np.concatenate, zip(*results, strict=True))
    if arguments.output:
        with replacing(arguments.output) as temporary, _csv(temporary) as file:
            _write_scores(file, ids, scores)
        return
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    _write_scores(sys.stdout, ids, scores)


def compare(arguments: argparse.Namespace) -> None:
    _say(arguments, f"Cross-validating on {arguments.file}")
    data = fn.Pieces(lambda: read_pieces(arguments.file, table_options(arguments)))
    table = fn.compare(
        data,
        arguments.components,
        cv=arguments.cv,
        random_state=arguments.seed,
        basis=arguments.n_basis and fn.BSplineBasis(data.sample(1).domain, arguments.n_basis),
        variable_weights="variance" if arguments.scale else None,
    )
    print(table.to_string(index=False, float_format="{:.4g}".format))
    print(f"\n{table.attrs['recommendation']}")


def _say(arguments: argparse.Namespace, stage: str) -> None:
    if not arguments.quiet:
        print(f"{stage} ...", file=sys.stderr, flush=True)


def _check_replaceable(paths: list[Path], inputs: list[Path], force: bool) -> None:
    for path in filter(Path.exists, paths):
        if any(map(path.samefile, inputs)):
            raise ValueError(f"{path} is an input, and would be replaced. Give -o another place.")
        if not force:
            raise ValueError(f"{path} exists. Give -o another place, or replace it with --force.")


def _estimator(arguments: argparse.Namespace, data: Observations) -> CurveEstimator:
    model = getattr(fn, METHODS[arguments.method])(arguments.components)
    settings = model.get_params()
    if "random_state" in settings:
        model.set_params(random_state=arguments.seed)
    for flag, name, setting in (
        (
            "--n-basis",
            "basis",
            arguments.n_basis and fn.BSplineBasis(data.domain, arguments.n_basis),
        ),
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


def _write_scores(file: TextIO, ids: Any, scores: Array) -> None:
    write_header(file, ["id", *(f"score{k + 1}" for k in range(scores.shape[1]))])
    for rows in _slices(len(scores), scores.shape[1], "Scores"):
        write_rows(file, zip(ids[rows].tolist()), scores[rows])


def _write_reconstructions(file: TextIO, model: CurveEstimator) -> None:
    """A wide table. Several variables take a row each."""
    variables = model.variables_ if model.variable_shape_ else None
    times = [describe_time(t, True) if model.dated_ else f"{t:.16g}" for t in model.t_]
    write_header(file, ["id", *(["variable"] if variables else []), *times])
    for rows in _slices(len(model.ids_), len(times), "Reconstructions"):
        values = np.atleast_3d(model.inverse_transform(model.scores_[rows])).transpose(0, 2, 1)
        ids = model.ids_[rows].tolist()
        labels = ((id, name) for id in ids for name in variables) if variables else zip(ids)
        write_rows(file, labels, values.reshape(-1, len(times)))
