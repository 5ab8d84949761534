"""What covariates add to curves. A model takes that off as it reads them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..core.arrays import Array
from ..core.records import Recordable
from ..data.curves import Curves
from ..data.formula import Formula, covariate_table
from ..data.inputs import Data
from ..data.labels import Labels


def combined(rows: Array, functions: Curves) -> Curves:
    """A curve for each row of weights on the functions."""
    labels = functions.labels.for_ids(np.arange(len(rows)))
    return Curves(functions.basis, np.tensordot(rows, functions.coefs, 1)).with_labels(labels)


def less(data: Data, effects: Curves, is_linked: bool) -> Data:
    """Each curve without its row of `effects`. On a link's scale, it can only carry them."""
    if is_linked:
        return data.with_labels(replace(data.labels, effects=Curves(effects.basis, effects.coefs)))
    if isinstance(data, Curves):
        return data - effects.with_labels(data.labels)
    points = data.points()
    return data.with_values(points.values - effects.at(points.curve, points.t))


@dataclass(frozen=True)
class Effects(Recordable):
    """A step of a `Schema`. Over the training curves, the effects average zero."""

    kind = "effects"
    formula: Formula
    functions: Curves  # one for each column of the design
    visit_kinds: Any = None  # if the design is that of the visits, which curves may lack
    coefficients: Any = None  # a mixed model's, with their errors
    is_linked: bool = False

    def at(self, table: pd.DataFrame) -> Curves:
        return combined(self.formula.matrix(table), self.functions)

    def of(self, labels: Labels) -> Curves:
        by_visit = self.visit_kinds is not None
        if labels.adjusted or (by_visit and labels.visits is None):
            effects = combined(np.zeros((len(labels.ids), len(self.functions))), self.functions)
        else:
            effects = self.at(
                covariate_table(replace(labels, covariates=None) if by_visit else labels)
            )
        return effects.with_labels(labels)

    def __call__(self, data: Data) -> Data:
        if data.labels.adjusted:
            return data
        data = less(data, self.of(data.labels), self.is_linked)
        return data.with_labels(replace(data.labels, adjusted=True))


@dataclass(frozen=True)
class Slopes(Recordable):
    """The covariates whose effects differ between subjects."""

    kind = "slopes"
    formula: Formula
    centres: Array
    spreads: Array

    @classmethod
    def of(cls, text: str, table: pd.DataFrame) -> Self:
        formula = Formula.of(text, table)
        columns = formula.matrix(table)[:, 1:]
        return cls(formula, columns.mean(axis=0), columns.std(axis=0))

    @property
    def names(self) -> tuple[str, ...]:
        return self.formula.names[1:]

    def at(self, table: pd.DataFrame) -> Array:
        """Ones, and the standardised columns."""
        matrix = self.formula.matrix(table)
        return np.column_stack([matrix[:, 0], (matrix[:, 1:] - self.centres) / self.spreads])

    def matrix(self, labels: Labels) -> Array:
        return self.at(covariate_table(labels))
