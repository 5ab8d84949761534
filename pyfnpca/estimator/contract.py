"""What a model must supply, and the record of a fit that everything else works from."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np

from ..basis.operators import Operator
from ..core.arrays import Array, Mask
from ..core.records import Recordable
from ..core.warning import DataWarning, listed, warn
from ..data.curves import Curves
from ..data.inputs import Data
from ..data.labels import Labels
from ..data.pieces import Pieces, Sample, as_pieces
from ..data.points import Points
from ..data.schema import Schema
from ..representation.choice import Smoothing
from ..representation.interface import Representation
from .screening import SetAside

# The most curves and values in `sample_`.
SAMPLE_BOUNDS = 2_000, 1_000_000


def is_empty(data: Data) -> Mask:
    if isinstance(data, Curves) or data.is_complete:
        return np.zeros(len(data), bool)
    return np.bincount(data.points().curve, minlength=len(data)) == 0


def empty_sentences(labels: Labels) -> list[str]:
    names = listed(repr(str(id)) for id in labels.ids)
    return (
        [f"{len(labels.ids):,} curve(s) have no value, and so no scores: {names}."] if names else []
    )


class Decomposition(Recordable, ABC):
    """K scores for any curve, and a curve for any scores.

    A subclass is a frozen dataclass with a `kind`. Its fields are what the model file stores.
    """

    representation: Representation

    @abstractmethod
    def scores(self, data: Data) -> Array:
        """n x K."""

    @abstractmethod
    def curves(self, scores: Array) -> Curves:
        """The curves with these n x K scores. They need no labels."""

    def values(self, scores: Array, t: Array, deriv: int | Operator = 0) -> Array:
        """n x len(t) (x p)."""
        return self.curves(scores)(t, deriv)

    def values_at(self, scores: Array, points: Points) -> Array:
        """Each point's own curve at its own time, as rows x variables."""
        return self.curves(scores).at(points.curve, points.t)

    def score_name(self, component: int) -> str:
        """What plots call a score, counted from 0."""
        return f"Score {component + 1}"

    @property
    def is_linear(self) -> bool:
        """Whether `curves` is affine, so that any scores give a plausible curve."""
        return False

    @property
    def effects(self) -> Any:
        """What a design adds to each curve, if the model has one. It is a step of the `Schema`,
        which takes that off the curves, and its `of(labels)` gives it as `Curves`."""
        return None

    @property
    def baseline(self) -> Any:
        """The fitted `FPCA` that this model builds on, if any."""
        return None

    @property
    def weights(self) -> Array:
        """Each variable's weight in the inner product."""
        if self.baseline is None:
            return np.ones(len(self.representation.noise_variance))
        return self.baseline.variable_weights_

    def variance_explained(self, data: Data, scores: Array) -> float:
        """1 - SSE/SST in L2, for training curves and their scores."""
        curves = self.representation.curves(data)
        t, weights = curves.basis.quadrature()
        values = np.atleast_3d(curves(t))
        errors = np.mean((values - np.atleast_3d(self.values(scores, t))) ** 2, axis=0)
        return float(1 - weights @ errors @ self.weights / (weights @ values.var(0) @ self.weights))


@dataclass(frozen=True)
class Fit(Recordable):
    """All that a fitted estimator knows. Changing its settings later changes none of this."""

    kind = "fit"
    settings: dict[str, Any]
    schema: Schema
    decomposition: Decomposition
    labels: Labels  # of the curves that `scores` belong to: after `partial_fit`, the last piece
    scores: Array
    n_curves: int
    sample: Sample | None
    variance_explained: float
    spread: Array  # 2 x K: the mean and standard deviation of all training curves' scores
    set_aside: SetAside | None = None

    @property
    def n_components(self) -> int:
        return self.scores.shape[1]

    def each_curve(self, X: Any, function: Callable[[Data], Array]) -> Array:
        """The function's rows for a user's data, which are read in pieces; NaN for no values."""
        schema = self.schema

        def rows_of(piece: Data) -> Array:
            data = schema.prepared(piece)
            rows, empty = function(data), is_empty(piece) | is_empty(data)
            for sentence in empty_sentences(data.labels[empty]):
                warn(DataWarning(sentence))
            return np.where(empty, np.nan, rows.T).T if empty.any() else rows

        return np.concatenate(list(as_pieces(X, schema.checked).map(rows_of)))

    def effects(self, X: Any, t: Any, deriv: int | Operator = 0) -> Any:
        """The values that the design adds to a user's curves, or 0."""
        if (effects := self.decomposition.effects) is None:
            return 0
        labels = as_pieces(X, self.schema.checked).gather(attrgetter("ids"))[0]
        return effects.of(labels)(self.schema.times(t), deriv)

    @cached_property
    def overview(self) -> tuple[Labels, Array]:
        """Labels and scores that stand for all the training curves that have values."""
        if len(self.scores) == self.n_curves or self.sample is None:
            empty = np.isnan(self.scores[:, 0])
            rows = ~empty if empty.any() else slice(None)
            return self.labels[rows], self.scores[rows]
        return self.sample.data.labels, self.decomposition.scores(self.sample.data)

    @cached_property
    def cache(self) -> dict[str, Any]:
        """Costly results that follow from this fit, such as its refits. They are never saved."""
        return {}


@dataclass(frozen=True)
class Training:
    """The curves that a model is fitted to, converted and checked."""

    schema: Schema
    pieces: Pieces
    sample: Sample  # a bounded one, behind the defaults
    settings: dict[str, Any] = field(default_factory=dict)
    unseen: Array | None = (
        None  # of the true curves beyond these, if they are predicted derivatives
    )
    measured: Pieces | None = None  # the curves themselves, if these are their derivatives

    @property
    def smoothing(self) -> Smoothing:
        return Smoothing.of(self.settings, unseen=self.unseen)

    def finish(
        self, decomposition: Decomposition, scored: tuple[Labels, Array] | None = None
    ) -> Fit:
        """The fit, with all curves' labels and scores: those given, or else found here."""
        labels, scores = scored or self.pieces.gather(decomposition.scores)
        sample, spread = self.sample, np.array([scores.mean(axis=0), scores.std(axis=0)])
        explained = decomposition.variance_explained(sample.data, scores[sample.rows])
        known = labels, scores, sample.n_curves, sample, explained, spread
        return Fit(self.settings, self.schema, decomposition, *known)
