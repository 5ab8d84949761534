"""Curves that a model never saw, measured as the curves of interest were."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Mask
from ..core.errors import InputError
from ..core.jobs import each
from ..data.inputs import Data
from ..data.observations import Observations
from ..inference.units import clusters, split
from .misfit import measured_spans

N_FOLDS = 5
MIN_CURVES = 10  # two in each fold
_CALIBRATION_BOUNDS = 10_000, 2_000_000
# A model fitted to this many curves is no better on its own curves than on new ones.
_SELF_CALIBRATING = 10_000


class Fold(NamedTuple):
    """A model, the curves that it was fitted to, and curves that it never saw."""

    model: Any  # a fitted estimator
    train: Data | None
    held_out: Data


def _require_enough(data: Data, what: str) -> None:
    if len(data) < MIN_CURVES:
        raise ValueError(
            f"Calibration needs at least {MIN_CURVES} curves, but {what} has {len(data)}. Pass "
            "more curves that the fit never saw as `calibration`."
        )


def cross_fit(model: Any, n_jobs: int | None) -> list[Fold]:
    """The model refitted without each fifth of its sample of training curves."""
    if model.fitted.sample is None:
        raise ValueError(
            "This model came without training curves. Pass curves that it never saw as "
            "`calibration`, or save the model with include_curves=True."
        )
    sample, groups = model.sample_, clusters(model.sample_)
    _require_enough(sample, "the training set")
    if groups.max() + 1 < N_FOLDS:
        raise ValueError(
            f"The training curves come from only {groups.max() + 1} subjects or originals, and "
            f"calibration needs {N_FOLDS}. Pass curves of others as `calibration`."
        )
    membership = split(groups, N_FOLDS)
    parts = [(sample[membership != fold], sample[membership == fold]) for fold in range(N_FOLDS)]
    models = each(partial(_refitted, model), [x for x, _ in parts], "Refitting on folds", n_jobs)
    return [Fold(refit, *part) for refit, part in zip(models, parts, strict=True)]


def _refitted(model: Any, train: Data) -> Any:
    try:
        return model.refitted(train)
    except ValueError as error:
        raise InputError(
            f"The model cannot be refitted to {len(train)} of its curves to calibrate it. ",
            error,
            " Or pass curves that it never saw as `calibration`.",
        ) from None


def calibration_folds(model: Any, calibration: Any, n_jobs: int | None) -> list[Fold]:
    if calibration is not None:
        data = model.fitted.schema.pieces(calibration).draw(*_CALIBRATION_BOUNDS).data
        _require_enough(data, "`calibration`")
        return [Fold(model, None, data)]
    if model.sample_ is not None and model.n_curves_ >= _SELF_CALIBRATING:
        return [Fold(model, None, model.sample_)]
    return model.held_out_folds(n_jobs)


class Pattern(NamedTuple):
    """Roughly how a curve was measured: at so many times, within this stretch."""

    size: int
    start: float
    end: float


def patterns(data: Observations, held_out: Observations) -> list[Pattern | None]:
    """Each curve's own, or None if the held-out curves cannot be thinned to it."""
    sizes = np.bincount(data.points().curve, minlength=len(data))
    is_thinner = (sizes > 0) & _is_thinner(sizes, held_out)
    (origin, _), width, spans = data.domain, np.ptp(data.domain), measured_spans(data)[is_thinner]
    # Sizes go by quarter octaves, lengths by octaves, and middles by half lengths.
    sizes = np.round(2 ** (np.round(4 * np.log2(sizes[is_thinner])) / 4))
    halves = width / 2 * 2 ** np.log2(np.ptp(spans, axis=1) / width + 1e-3).round()
    middles = origin + halves * ((spans.mean(axis=1) - origin) / halves).round()
    found = map(Pattern, sizes.astype(int).tolist(), middles - halves, middles + halves)
    return [next(found) if is_found else None for is_found in is_thinner]


def thinned(data: Observations, pattern: Pattern) -> Observations:
    """Each curve with so many of its points: at random within the stretch, or else the nearest."""
    curve, t, _ = points = data.points()
    outside = np.abs(t - t.clip(pattern.start, pattern.end))
    order = np.lexsort((np.random.default_rng(0).random(len(t)), outside, curve))
    return data.hide(points.ranks()[np.argsort(order)] >= pattern.size)


def _is_thinner(sizes: Any, data: Observations) -> Any:
    at_hand = len(data.points().t) / len(data)
    return (sizes < 0.8 * at_hand) & (data.is_complete or at_hand >= 20)


def is_sparser(targets: Observations, data: Observations) -> bool:
    """Whether `data` are dense enough to be thinned to the targets' far fewer times."""
    return bool(_is_thinner(len(targets.points().t) / len(targets), data))


def thinning(targets: Observations, data: Observations, first: int = 0) -> Mask:
    """The points to hide so that each curve keeps those nearest to one target's times.

    The targets take turns, starting at number `first`.
    """
    points, wanted = data.points(), targets.points()
    own = np.searchsorted(points.curve, np.arange(len(data) + 1))
    theirs = np.searchsorted(wanted.curve, np.arange(len(targets) + 1))
    turns = np.random.default_rng(0).permutation(len(targets))
    hidden = np.ones(len(points.t), bool)
    for row in np.flatnonzero(np.diff(own)):
        target = turns[(first + row) % len(targets)]
        t = points.t[own[row] : own[row + 1]]
        nearest = np.searchsorted(
            (t[1:] + t[:-1]) / 2, wanted.t[theirs[target] : theirs[target + 1]]
        )
        hidden[own[row] + nearest] = False
    return hidden
