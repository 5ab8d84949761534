"""What the three estimators share: the way data come in, and all that follows from a decoder."""

import copy
import os
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from ..values.archive import write_archive
from ..values.arrays import Array, finite_array, whole_number
from ..values.curves import Curves
from ..values.inputs import Data, as_data, split_matrix
from ..values.observations import Observations, Points
from ..values.operators import Operator
from ..values.records import Recordable, to_record
from ..values.times import as_times, clip_to_domain

DEFAULT_GRID_SIZE = 101
HIDDEN_FOLDS = 5


class CurveEstimator(
    Recordable, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator, ABC
):
    """The interface of `FPCA`, `NonlinearFPCA` and `NFunNN`.

    `X` is `Observations`, `Curves`, a matrix with one row a curve, or a wide DataFrame.

    Attributes:
        scores_: n x K scores of the training curves.
        ids_: Their ids.
        n_components_: K.
        variance_explained_: 1 - SSE/SST of the reconstructed training curves.
        domain_: The interval on which the model is defined.
        t_: The times of the output unless others are asked for: the training times, or 101
            equally spaced ones after a fit on `Curves` or on irregular times.
    """

    t: Any
    scores_: Array
    n_components_: int
    variance_explained_: float

    @abstractmethod
    def _fit(self, data: Data) -> None:
        """Set `scores_`, `n_components_`, `variance_explained_` and the model's own state."""

    @abstractmethod
    def _transform(self, data: Data) -> Array: ...

    @abstractmethod
    def _to_curves(self, scores: Array) -> Curves: ...

    def _decode(self, scores: Array, t: Array, deriv: int | Operator) -> Array:
        return self._to_curves(scores)(t, deriv)

    def _decode_points(self, scores: Array, points: Points) -> Array:
        """Each point's own curve at its own time, as rows x variables."""
        curves = self._to_curves(scores)
        coefs = np.atleast_3d(curves.coefs)
        values = np.empty(points.values.shape)
        step = 1 + 2**21 // coefs[0].size
        for start in range(0, len(values), step):
            rows = slice(start, start + step)
            design = curves.basis(points.t[rows])
            values[rows] = np.einsum("ml,mlp->mp", design, coefs[points.curve[rows]])
        return values

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the model; `y` is ignored. A fit that fails or is interrupted changes nothing."""
        fitted = copy.copy(self)
        for name in self._state():
            delattr(fitted, name)
        fitted._fit(fitted._training_data(X))
        vars(self).clear()
        vars(self).update(vars(fitted))
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Fit the model and return the training curves' scores."""
        return self.fit(X).scores_.copy()

    def transform(self, X: Any) -> Array:
        """The n x K scores of curves measured at any times in the domain."""
        return self._transform(self._new_data(X))

    def inverse_transform(self, scores: Any, t: Any = None, deriv: int | Operator = 0) -> Array:
        """The n x len(t) (x p) values, or derivatives, of the curves with these scores."""
        scores = self._checked_scores(scores)
        times = self.t_ if t is None else as_times(t)
        return self._decode(scores, clip_to_domain(times, self.domain_, dated=self.dated_), deriv)

    def reconstruct(self, X: Any, t: Any = None, deriv: int | Operator = 0) -> Array:
        """`inverse_transform` of the scores of X. It completes partial curves."""
        return self.inverse_transform(self._transform(self._new_data(X)), t, deriv)

    def to_curves(self, scores: Any) -> Curves:
        """The curves with these scores."""
        return self._to_curves(self._checked_scores(scores))

    def modes(self, component: int, steps: Any = (-2, -1, 0, 1, 2)) -> Curves:
        """Curves along one score, counted from 0, at `steps` standard deviations from its mean."""
        check_is_fitted(self)
        component = whole_number(component, "component", 0, self.n_components_ - 1)
        steps = np.atleast_1d(finite_array(steps, "steps"))
        scores = np.tile(self.scores_.mean(axis=0), (len(steps), 1))
        scores[:, component] += steps * self.scores_[:, component].std()
        curves = self._to_curves(scores)
        ids = [f"{step:+g} sd" if step else "0" for step in steps]
        return Curves(curves.basis, curves.coefs, ids, curves.variables)

    def residuals(self, X: Any) -> Array:
        """Each curve's root mean squared distance from its reconstruction, at its own points."""
        data = self._new_data(X)
        points = self._observed(data).points()
        errors = points.values - self._decode_points(self._transform(data), points)
        return np.sqrt(_mean_square_by_curve(errors, points, len(data)))

    def hidden_errors(self, X: Any) -> Array:
        """Each curve's mean squared error on points that its scores did not see.

        Every fifth point is hidden in turn and predicted from the others, so that fitting noise
        earns nothing.
        """
        data = self._observed(self._new_data(X))
        points = data.points()
        rank = np.arange(len(points.t)) - np.searchsorted(points.curve, points.curve)
        errors = np.empty(points.values.shape)
        for fold in range(min(HIDDEN_FOLDS, rank.max() + 1)):
            hidden = rank % HIDDEN_FOLDS == fold
            scores = self._transform(data.hide(hidden))
            held_out = Points(*(column[hidden] for column in points))
            errors[hidden] = held_out.values - self._decode_points(scores, held_out)
        return _mean_square_by_curve(errors, points, len(data))

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the mean of `hidden_errors`: higher is better."""
        return -float(np.nanmean(self.hidden_errors(X)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file that `pyfnpca.load` opens."""
        check_is_fitted(self)
        write_archive(path, to_record(self))

    def _training_data(self, X: Any) -> Data:
        basis = getattr(self, "basis", None)
        data = as_data(X, self.t, basis.domain if basis else None)
        self.ids_, self.domain_ = data.ids, data.domain
        self.variables_, self.variable_shape_ = data.variables, data.variable_shape
        self.t_ = np.linspace(*data.domain, DEFAULT_GRID_SIZE)
        self.dated_ = isinstance(data, Observations) and data.dated
        if isinstance(data, Curves):
            if len(data) < 2:
                raise ValueError(f"Fitting needs at least 2 curves, but there is {len(data)}.")
            return data
        data.require_curves(2)
        if not data.is_ragged:
            self.t_, self.n_features_in_ = data.t, len(data.t)
        return data.sorted()

    def _new_data(self, X: Any) -> Data:
        check_is_fitted(self)
        if not isinstance(X, Observations | Curves):
            values, times, ids = split_matrix(X)
            if times is None and values.shape[1] != len(self.t_):
                raise ValueError(
                    f"X has {values.shape[1]} features, but {type(self).__name__} is expecting "
                    f"{len(self.t_)} features as input: one for each of its times. Pass curves at "
                    "other times as Observations."
                )
            X = Observations(values, self.t_ if times is None else times, ids)
        if X.n_variables != np.prod(self.variable_shape_):
            raise ValueError(
                f"The model has {np.prod(self.variable_shape_):.0f} variable(s) a curve, but these "
                f"data have {X.n_variables}. Pass the same variables in the same order."
            )
        if isinstance(X, Observations):
            return X.on_domain(self.domain_).sorted()
        if not np.allclose(X.domain, self.domain_, rtol=0, atol=1e-10 * np.ptp(self.domain_)):
            raise ValueError(
                f"The curves are on {X.domain}, but the model is on {self.domain_}. "
                "Smooth them on the model's domain, or pass their values as Observations."
            )
        return X

    def _observed(self, data: Data) -> Observations:
        if isinstance(data, Observations):
            return data
        t = np.linspace(*self.domain_, max(DEFAULT_GRID_SIZE, 2 * data.basis.n_basis))
        return Observations(data(t), t, data.ids, self.domain_, data.variables)

    def _checked_scores(self, scores: Any) -> Array:
        check_is_fitted(self)
        scores = np.atleast_2d(finite_array(scores, "scores"))
        if scores.shape[1:] != (self.n_components_,):
            raise ValueError(f"scores has shape {scores.shape}, not n x {self.n_components_}.")
        return scores

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _state(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name.endswith("_")}

    def _fields(self) -> dict[str, Any]:
        settings = self.get_params(deep=False)
        if self.t is not None:
            settings["t"] = as_times(self.t)
        return {"settings": settings, "state": self._state()}

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Self:
        model = cls(**fields["settings"])
        for name, value in fields["state"].items():
            setattr(model, name, tuple(value) if isinstance(value, list) else value)
        return model


def _mean_square_by_curve(errors: Array, points: Points, n_curves: int) -> Array:
    """NaN for a curve with no points."""
    totals = np.bincount(points.curve, np.nansum(errors**2, axis=1), n_curves)
    counts = np.bincount(points.curve, np.sum(~np.isnan(errors), axis=1), n_curves)
    return totals / np.where(counts > 0, counts, np.nan)
