"""What a model learns about the form of its data, and holds later data to."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..core.arrays import Array
from ..core.errors import InputError, Term
from ..core.records import Recordable
from ..core.times import Domain, as_times, clip_to_domain, describe_time
from .curves import Curves
from .inputs import Data, as_data, placed, split_matrix
from .labels import Labels
from .names import ID_NAMES, key
from .observations import Observations
from .pieces import Pieces, as_pieces
from .spelling import is_number
from .time_labels import is_count

DEFAULT_GRID_SIZE = 101
_ABSENT = "seen at fit time, yet now missing"


def observed(data: Data) -> Observations:
    """Measurements as they are, and `Curves` at enough times to show their basis."""
    if isinstance(data, Observations):
        return data
    t = np.linspace(*data.domain, max(DEFAULT_GRID_SIZE, 2 * data.basis.n_basis))
    return Observations(data(t), t).with_labels(data.labels)


@dataclass(frozen=True)
class Schema(Recordable):
    """The domain, times and variables of the training data."""

    kind = "schema"
    domain: Domain
    labels: Labels  # of no curves
    variable_shape: tuple[int, ...]
    grid: Array | None  # the times, if the curves shared them
    columns: tuple[str, ...] = ()  # a DataFrame's labels, if all were text
    steps: tuple[Callable[[Data], Data], ...] = ()  # that prepare data for the model
    by_position: bool = True  # the training data's columns were not at times that labels gave

    @classmethod
    def of(cls, X: Any, t: Any = None, domain: Domain | None = None) -> tuple[Self, Data]:
        """The schema of a user's data, and those data converted."""
        columns: tuple[str, ...] = ()
        if isinstance(X, Observations | Curves):
            data, is_timed = as_data(X, t, domain), True
        else:
            matrix = split_matrix(X)
            (data, is_timed), columns = placed(matrix, t, domain), matrix.names
        grid = data.t if isinstance(data, Observations) and not data.is_ragged else None
        labels = data.labels[:0]
        schema = cls(data.domain, labels, data.variable_shape, grid, columns)
        return replace(schema, by_position=not is_timed), data

    @property
    def feature_names(self) -> Any:
        """scikit-learn's `feature_names_in_`."""
        if not self.columns:
            raise AttributeError("The model was not fitted to a DataFrame with text labels.")
        return np.array(self.columns, dtype=object)

    @property
    def t(self) -> Array:
        return np.linspace(*self.domain, DEFAULT_GRID_SIZE) if self.grid is None else self.grid

    def times(self, t: Any) -> Array:
        """The times that a user asks for, or else the model's."""
        times = self.t if t is None else as_times(t)
        return clip_to_domain(times, self.domain, dated=self.labels.dated)

    def labelled(self, curves: Curves, ids: Any = None) -> Curves:
        """A model's curves as users get them: with the data's variables and dates."""
        coefs = curves.coefs.reshape(len(curves), curves.basis.n_basis, *self.variable_shape)
        labels = self.labels.for_ids(curves.ids if ids is None else ids)
        return Curves(curves.basis, coefs).with_labels(labels)

    def pieces(self, X: Any) -> Pieces:
        return as_pieces(X, self.conform)

    def whole(self, X: Any) -> Data:
        """All of X in memory."""
        return self.pieces(X).draw(math.inf).data

    def conform(self, X: Any) -> Data:
        return self.prepared(self.checked(X))

    def prepared(self, data: Data) -> Data:
        for step in self.steps:
            data = step(data)
        return data

    def checked(self, X: Any) -> Data:
        """One piece of a user's data, checked and on the model's domain."""
        if not isinstance(X, Observations | Curves):
            X = self._from_matrix(X)
        if X.n_variables != math.prod(self.variable_shape):
            raise ValueError(
                f"The model has {math.prod(self.variable_shape)} variable(s) a curve, but these "
                f"data have {X.n_variables}. Pass the same variables in the same order."
            )
        ours, theirs = self.labels.variables, X.variables
        # One variable's name is often only that of a column, such as "y".
        if ours and theirs and ours != theirs and len(ours) > 1:
            raise ValueError(
                f"The variables are {theirs}. Put them in the order {ours}, and with those names."
            )
        if isinstance(X, Observations):
            if self.labels.dated and not X.dated and X.domain[1] < self.domain[0]:
                raise ValueError(
                    f"The model's times are dates, from {describe_time(self.domain[0], True)}, "
                    f"but these are numbers up to {X.domain[1]:g}. Give dates as the times."
                )
            return X.on_domain(self.domain).sorted()
        if not np.allclose(X.domain, self.domain, rtol=0, atol=1e-10 * np.ptp(self.domain)):
            raise InputError(
                f"The curves are on {X.domain}, but the model is on {self.domain}. Smooth them on "
                "the model's domain, or pass their values as ",
                Term("Observations"),
                ".",
            )
        return X

    def _with_columns(self, X: pd.DataFrame) -> pd.DataFrame:
        """X with the training data's columns. The wording is scikit-learn's."""
        ours, theirs = ([c for c in x if key(c) not in ID_NAMES] for x in (self.columns, X.columns))
        if ours == theirs:
            return X
        unseen, absent = sorted(set(theirs) - set(ours)), sorted(set(ours) - set(theirs))
        # Numbered columns in another order could go by their names or by their places.
        if not unseen and not absent and X.columns.is_unique and not is_count(ours):
            return X[[*(name for name in X.columns if name not in ours), *ours]]
        message = "The feature names should match those that were passed during fit.\n"
        for names, what in ((unseen, "unseen at fit time"), (absent, _ABSENT)):
            if names:
                message += f"Feature names {what}:\n" + "".join(f"- {x}\n" for x in names[:5])
        if not unseen and not absent:
            message += "Feature names must be in the same order as they were in fit.\n"
        raise ValueError(f"{message}Select the columns with `X[model.feature_names_in_]`.")

    def _from_matrix(self, X: Any) -> Observations:
        is_named = isinstance(X, pd.DataFrame) and X.columns.inferred_type == "string"
        if is_named and self.columns and self.by_position and not is_number(X.columns[-1]):
            X = self._with_columns(X)
        values, (times, is_plain), *_ = matrix = split_matrix(X)
        if times is not None and (
            is_plain or not self.by_position or set(as_times(times)) == set(self.t)
        ):
            return matrix.at(times)
        if is_named and self.columns and not self.by_position:
            self._with_columns(X)
        if values.shape[1] != len(self.t):
            raise InputError(
                f"X has {values.shape[1]} features, but pyfnpca is expecting {len(self.t)} "
                "features as input: one for each of its times. Pass curves at other times as ",
                Term("Observations"),
                ".",
            )
        data = matrix.at(self.t)
        return data.with_labels(
            replace(data.labels, variables=self.labels.variables, dated=self.labels.dated)
        )
