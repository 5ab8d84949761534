"""A mean for each kind of visit. A model takes those off as it reads curves."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..core.arrays import Array, Indices, whole_number
from ..core.errors import InputError, Term, option
from ..core.limits import MAX_VISIT_KINDS
from ..core.records import Recordable
from ..data.curves import Curves
from ..data.inputs import Data
from ..data.labels import Labels


def visit_design(labels: Labels) -> tuple[Any, Indices, Array]:
    """The kinds, each curve's kind, and for each kind a row of 1 and contrasts.

    Over the curves, the columns are orthonormal, so the first stands for the mean of all.
    """
    if labels.visits is None:
        raise InputError(
            Term("visit_means"),
            " needs each curve's kind of visit. Give the data ",
            option("visits"),
            ", or read a long table with ",
            option("repeat"),
            ".",
        )
    kinds, codes, counts = np.unique(labels.visits, return_inverse=True, return_counts=True)
    whole_number(len(kinds), "The number of kinds of visit with a mean", 1, MAX_VISIT_KINDS)
    roots = np.sqrt(counts / counts.sum())[:, None]
    columns = np.linalg.qr(roots, mode="complete")[0] / roots
    return kinds, codes, columns * columns[0, 0]


@dataclass(frozen=True)
class VisitEffects(Recordable):
    """A step of a `Schema`: curves without their visits, or what those add to the mean."""

    kind = "visit_effects"
    effects: Curves  # with the kinds as ids

    def of(self, labels: Labels) -> Curves:
        """What each curve's visit adds: nothing, if the curves have no visits."""
        if labels.visits is None:
            return 0 * self.effects[np.zeros(len(labels.ids), int)]
        kinds, visits = self.effects.ids, labels.visits
        if (rows := pd.Index(kinds).get_indexer(visits)).min() < 0:
            raise ValueError(
                f"The model has no mean for visit {visits.tolist()[rows.argmin()]!r}, only for "
                f"{kinds.tolist()}. Leave those curves out, or give the data no visits."
            )
        return self.effects[rows].with_labels(labels)

    def __call__(self, data: Data) -> Data:
        if data.visits is None:
            return data
        effects, labels = self.of(data.labels), replace(data.labels, visits=None)
        if isinstance(data, Curves):
            return (data - effects).with_labels(labels)
        points = data.points()
        return data.with_values(points.values - effects.at(points.curve, points.t)).with_labels(
            labels
        )
