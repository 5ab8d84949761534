"""The bootstrap of a model that has no harmonics: each resample is a whole new fit."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from ..core.arrays import Array, Indices, Mask, totals
from ..core.jobs import each
from ..core.summary import Summarised, Summary
from ..core.warning import warn
from ..data.inputs import Data
from ..data.pieces import Pieces, as_pieces
from ..estimator.base import CurveEstimator
from ..inference.intervals import Interval, bands
from ..inference.units import Units, originals, subject_groups
from ..linear.identification import UnidentifiedWarning

STEPS = -2, -1, 0, 1, 2
_MIN_UNITS = 5
_MIN_BEYOND = 3  # no resample shows what lies past the outermost curves


@dataclass(frozen=True, repr=False)
class ModeBootstrap(Summarised):
    """The result of `bootstrap` for a nonlinear model.

    Attributes:
        t: The times of the bands.
        level: The confidence level.
        n_resamples: The number of resamples.
        agreement: K: each score's mean correlation with its refits, over all the curves. A refit
            that only reverses a score counts as agreeing.
        steps: Where the modes lie, in standard deviations, as in `model.modes`.
        modes: Pointwise, K x steps x len(t) (x p). The bounds are NaN for a mode that fewer than
            three subjects lie beyond.
        modes_simultaneous: Each band holds one whole curve.
    """

    t: Array
    level: float
    n_resamples: int
    agreement: Array
    steps: Array
    modes: Interval
    modes_simultaneous: Interval

    def summary(self) -> Summary:
        """How well the scores agree between refits."""
        agreement = ", ".join(f"{each:.2f}" for each in self.agreement)
        return Summary.of(
            f"Bootstrap of {self.n_resamples:,} refits, with {100 * self.level:g}% bands for modes",
            [f"The scores correlate with their refits at {agreement}."],
            {"Agreement": self.table()},
        )

    def table(self) -> pd.DataFrame:
        """Each component (from 1) with its agreement."""
        numbers = np.arange(1, len(self.agreement) + 1)
        return pd.DataFrame({"component": numbers, "agreement": self.agreement})


def bootstrap_modes(
    model: CurveEstimator,
    X: Any,
    count: int,
    level: float,
    t: Array,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> ModeBootstrap:
    data = model.fitted.schema.whole(X)
    data = data[np.isfinite(np.asarray(model.transform(data))).all(axis=1)]
    scores = np.asarray(model.transform(data))
    units = resampled_units(model, as_pieces(data, lambda piece: piece))

    copies = [units.resample(rng) for _ in range(count)]
    refit = partial(_refitted_modes, model, data, scores, t)
    correlations, draws = zip(*each(refit, copies, "Refitting on resamples", n_jobs), strict=True)
    estimate, drawn = _modes(model, np.ones(scores.shape[1]), t), np.stack(draws, axis=2)
    errors, fits = (drawn - estimate[:, :, None]) * widening(units), model.to_curves(scores)(t)
    # A refit is pulled towards the plane more than the fit, and the fit as much again as that.
    errors += errors.mean(axis=2, keepdims=True)
    terms = totals(fits - fits.mean(axis=0), units.codes)
    found = [bands(estimate[at], errors[at], level, terms) for at in np.ndindex(estimate.shape[:2])]
    pointwise, simultaneous = (
        Interval(*np.stack(kind, axis=1).reshape(3, *estimate.shape))
        for kind in zip(*found, strict=True)
    )
    if (is_guess := _beyond(scores, units) < _MIN_BEYOND).any():
        warn(
            UnidentifiedWarning(
                f"{is_guess.sum()} mode(s) get no band, since fewer than {_MIN_BEYOND} subjects "
                "lie beyond them. At two standard deviations, that takes about 200 subjects."
            )
        )
    for edge in (*pointwise[1:], *simultaneous[1:]):
        edge[is_guess] = np.nan
    agreement = np.mean(np.abs(correlations), axis=0) * _is_supported(model)
    return ModeBootstrap(t, level, count, agreement, np.array(STEPS), pointwise, simultaneous)


def _refitted_modes(
    model: CurveEstimator, data: Data, scores: Array, t: Array, copies: Indices
) -> tuple[Array, Array]:
    """Each score's correlation with its refit, and the refit's modes in the same directions."""
    refit = model.refitted(_drawn(data, copies))
    correlations = _correlations(scores, np.asarray(refit.transform(data)))
    return correlations, _modes(refit, np.where(correlations < 0, -1, 1), t)


def _modes(model: CurveEstimator, signs: Array, t: Array) -> Array:
    return np.array([model.modes(k, sign * np.array(STEPS))(t) for k, sign in enumerate(signs)])


def _beyond(scores: Array, units: Units) -> Indices:
    """K x steps: the units with a curve past each mode, on its emptier side."""
    past = scores[..., None] - scores.mean(axis=0)[:, None] - np.outer(scores.std(axis=0), STEPS)
    sides = totals(np.stack([past >= 0, past <= 0], axis=1).astype(float), units.codes)
    return np.count_nonzero(sides, axis=0).min(axis=0)


def _drawn(data: Data, copies: Indices) -> Data:
    """So many copies of each curve. A subject who is drawn twice is two subjects."""
    rows = np.repeat(np.arange(len(data)), copies)
    drawn, copy = data[rows], np.arange(len(rows)) - np.searchsorted(rows, rows)
    subjects = subject_groups(data.labels)[rows] + len(data) * copy
    labels = replace(drawn.labels, serial=False)
    return drawn.with_labels(
        labels if data.subjects is None else replace(labels, subjects=subjects)
    )


def fold_agreement(model: CurveEstimator, data: Data) -> Array:
    """K: the mean correlation between the scores of two of the model's `held_out_folds`."""
    scores = [np.asarray(fold.model.transform(data)) for fold in model.held_out_folds()]
    found = [np.abs(_correlations(*pair)) for pair in combinations(scores, 2)]
    return np.mean(found, axis=0) * _is_supported(model)


def _is_supported(model: CurveEstimator) -> Mask:
    """A score for which the curves have no dimension left repeats only as the prior does."""
    linear, count = model.fitted.decomposition.baseline, model.n_components_
    return np.arange(count) < (count if linear is None else linear.components.n_supported)


def _correlations(first: Array, second: Array) -> Array:
    """Of each column. One that does not vary agrees with nothing."""
    known = np.isfinite(first + second).all(axis=1)
    first, second = (x[known] - x[known].mean(axis=0) for x in (first, second))
    sizes = np.linalg.norm(first, axis=0) * np.linalg.norm(second, axis=0)
    return np.sum(first * second, axis=0) / np.where(sizes > 0, sizes, 1)


def resampled_units(model: CurveEstimator, pieces: Pieces) -> Units:
    """Of the model's own training curves."""
    labels, columns = pieces.gather(
        lambda piece: np.column_stack([originals(piece), np.asarray(model.transform(piece))])
    )
    keys, scores = columns[:, 0], columns[:, 1:]
    mean, deviations = model.fitted.spread
    if np.sum((scores.mean(axis=0) - mean) ** 2) > 1e-2 * np.sum(deviations**2) / len(scores):
        raise ValueError(
            "X does not have the model's mean, so these are not the curves that it was fitted to. "
            "Pass those, or fit a model to X first."
        )
    units = Units.of(labels, keys, scores - scores.mean(axis=0))
    if units.size < _MIN_UNITS:
        raise ValueError(
            f"Intervals need at least {_MIN_UNITS} subjects, or curves that are no copies, but "
            f"there are {units.size}. Add more."
        )
    return units


def widening(units: Units) -> float:
    """The spread of an estimate, over that of its resamples."""
    return units.inflation(np.ones(len(units.codes))) * np.sqrt(units.size / (units.size - 1))
