"""What a model learns about the form of its data, and holds later data to."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError, Term
from ..core.records import Recordable
from ..core.times import Domain, as_times, clip_to_domain, describe_time
from .curves import Curves
from .inputs import Data, as_data, column_names, split_matrix
from .labels import Labels
from .observations import Observations
from .pieces import Pieces, as_pieces

DEFAULT_GRID_SIZE = 101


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
    columns: tuple[str, ...] = ()  # of a DataFrame whose labels are not times
    steps: tuple[Callable[[Data], Data], ...] = ()  # that prepare data for the model

    @classmethod
    def of(cls, X: Any, t: Any = None, domain: Domain | None = None) -> tuple[Self, Data]:
        """The schema of a user's data, and those data converted."""
        data = as_data(X, t, domain)
        grid = data.t if isinstance(data, Observations) and not data.is_ragged else None
        return cls(data.domain, data.labels[:0], data.variable_shape, grid, column_names(X)), data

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
        if self.labels.order_of(X.labels) is not None:
            raise ValueError(
                f"The variables are {X.variables}. Put them in the order {self.labels.variables}."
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

    def _from_matrix(self, X: Any) -> Observations:
        if self.columns and sorted(column_names(X)) == sorted(self.columns):
            X = X[list(self.columns)]
        values, times, ids = split_matrix(X)
        if times is not None:
            return Observations(values, times, ids)
        if values.shape[1] != len(self.t):
            raise InputError(
                f"X has {values.shape[1]} features, but pyfnpca is expecting {len(self.t)} "
                "features as input: one for each of its times. Pass curves at other times as ",
                Term("Observations"),
                ".",
            )
        data = Observations(values, self.t, ids)
        return data.with_labels(replace(self.labels.for_ids(data.ids), deriv=0))
