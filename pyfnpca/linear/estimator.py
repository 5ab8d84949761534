"""What the three estimators share: the way data come in, and all that follows from a decoder."""

import copy
import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from ..values.archive import write_archive
from ..values.arrays import Array, finite_array, share, whole_number
from ..values.basis import Basis
from ..values.curves import Curves
from ..values.inputs import Data, as_data, column_names, split_matrix
from ..values.observations import Observations, Points
from ..values.operators import Operator
from ..values.pieces import Pieces, Sample, as_pieces, relabel
from ..values.records import Recordable, to_record
from ..values.times import as_times, clip_to_domain, describe_time
from .bands import Bands, prediction_bands
from .calibration import Fold, calibration_folds, cross_fit
from .mixed_model import MixedModel
from .outliers import find_outliers

# The most curves and values in `sample_`.
SAMPLE_BOUNDS = 2_000, 1_000_000
DEFAULT_GRID_SIZE = 101
HIDDEN_FOLDS = 5


class CurveEstimator(
    Recordable, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator, ABC
):
    """The interface of `FPCA`, `NonlinearFPCA` and `NFunNN`.

    `X` is `Observations`, `Curves`, a matrix with one row a curve, or a wide DataFrame. Data larger
    than memory come as a memory-mapped array, a Dask array or `Pieces`.

    Attributes:
        scores_: n x K scores of the training curves.
        ids_: Their ids.
        n_components_: K.
        n_curves_: The number of training curves.
        sample_: At most 2,000 of them, labelled by row number, which calibrate bands and outliers.
        variance_explained_: 1 - SSE/SST of the reconstructed training curves.
        domain_: The interval on which the model is defined.
        t_: The times of the output unless others are asked for: the training times, or 101
            equally spaced ones after a fit on `Curves` or on irregular times.
    """

    # `_fit` sees at most this many curves; the others are only scored.
    _max_training_curves: ClassVar[float] = math.inf

    t: Any
    sample_: Data | None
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
        return self._to_curves(scores).at(points.curve, points.t)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the model; `y` is ignored. A fit that fails or is interrupted changes nothing."""
        with self._draft() as draft:
            for name in draft._state():
                delattr(draft, name)
            pieces = as_pieces(X, draft._training_data)
            draft._describe(pieces.draw(*SAMPLE_BOUNDS))
            draft._fit_pieces(pieces)
        return self

    @contextmanager
    def _draft(self) -> Iterator[Self]:
        """A copy to work on, which replaces this model only if the work ends well."""
        draft = copy.copy(self)
        draft.__dict__.pop("_folds", None)
        yield draft
        self.__dict__ = draft.__dict__

    def _fit_pieces(self, pieces: Pieces) -> None:
        sample = pieces.draw(self._max_training_curves).data
        self.ids_ = sample.ids
        self._fit(sample)
        if len(sample) < self.n_curves_:
            self.ids_, self.scores_ = gather(pieces, self._transform)

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Fit the model and return the training curves' scores."""
        return self.fit(X).scores_.copy()

    def transform(self, X: Any) -> Array:
        """The n x K scores of curves measured at any times in the domain."""
        return self._for_each_curve(X, self._transform)

    def inverse_transform(self, scores: Any, t: Any = None, deriv: int | Operator = 0) -> Array:
        """The n x len(t) (x p) values, or derivatives, of the curves with these scores."""
        return self._decode(self._checked_scores(scores), self._times(t), deriv)

    def _times(self, t: Any) -> Array:
        check_is_fitted(self)
        times = self.t_ if t is None else as_times(t)
        return clip_to_domain(times, self.domain_, dated=self.dated_)

    def reconstruct(self, X: Any, t: Any = None, deriv: int | Operator = 0) -> Array:
        """`inverse_transform` of the scores of X. It completes partial curves."""
        return self.inverse_transform(self._for_each_curve(X, self._transform), t, deriv)

    def to_curves(self, scores: Any) -> Curves:
        """The curves with these scores."""
        return self._to_curves(self._checked_scores(scores)).with_dates(self.dated_)

    def modes(self, component: int, steps: Any = (-2, -1, 0, 1, 2)) -> Curves:
        """Curves along one score, counted from 0, at `steps` standard deviations from its mean."""
        check_is_fitted(self)
        component = whole_number(component, "component", 0, self.n_components_ - 1)
        steps = np.atleast_1d(finite_array(steps, "steps"))
        mean, deviations = self._score_spread()
        scores = np.tile(mean, (len(steps), 1))
        scores[:, component] += steps * deviations[component]
        curves = self._to_curves(scores)
        ids = [f"{step:+g} sd" if step else "0" for step in steps]
        return Curves(curves.basis, curves.coefs, ids, curves.variables).with_dates(self.dated_)

    def _score_spread(self) -> tuple[Array, Array]:
        return self.scores_.mean(axis=0), self.scores_.std(axis=0)

    def residuals(self, X: Any) -> Array:
        """Each curve's root mean squared distance from its reconstruction, at its own points.

        Several variables count by their weights, in the units of the first.
        """
        return self._for_each_curve(X, lambda data: self._residuals(data, self._transform(data)))

    def _residuals(self, data: Data, scores: Array) -> Array:
        data = self._observed(data)
        if data.is_complete:
            return np.sqrt(self._squared_errors(data, scores) / data.values[0].size)
        points = data.points()
        errors = points.values - self._decode_at(scores, points)
        return np.sqrt(points.mean_square(errors * self._error_scales(), len(data)))

    def _squared_errors(self, complete: Observations, scores: Array) -> Array:
        errors = np.atleast_3d(complete.values) - np.atleast_3d(self._decode(scores, complete.t, 0))
        return np.einsum("itv,itv->iv", errors, errors) @ self._error_scales() ** 2

    def _error_scales(self) -> Array:
        """Without the weights, errors would ignore a variable that is in small units."""
        linear: Any = getattr(self, "linear_", self)
        return np.sqrt(linear.variable_weights_ / linear.variable_weights_[0])

    def _decode_at(self, scores: Array, points: Points) -> Array:
        """`_decode_points`, by way of one grid where the curves share most of their times."""
        grid, place = np.unique(points.t, return_inverse=True)
        if not len(grid):
            return points.values
        if len(scores) * len(grid) > 20 * len(place):
            return self._decode_points(scores, points)
        return np.atleast_3d(self._decode(scores, grid, 0))[points.curve, place]

    def hidden_errors(self, X: Any) -> Array:
        """Each curve's mean squared error on points that its scores did not see.

        Every fifth point is hidden in turn and predicted from the others, so that fitting noise
        earns nothing.
        """
        return self._for_each_curve(X, self._hidden_errors)

    def _hidden_errors(self, data: Data) -> Array:
        data = self._observed(data)
        if data.is_complete and len(data.t) > 1:
            total, folds = np.zeros(len(data)), np.arange(len(data.t)) % HIDDEN_FOLDS
            for fold in np.unique(folds):
                scores = self._transform(data.at_times(folds != fold))
                total += self._squared_errors(data.at_times(folds == fold), scores)
            return total / data.values[0].size
        points = data.points()
        folds, errors = points.ranks() % HIDDEN_FOLDS, np.empty(points.values.shape)
        for fold in np.unique(folds):
            hidden = folds == fold
            scores = self._transform(data.hide(hidden))
            errors[hidden] = points.values[hidden] - self._decode_at(scores, points.where(hidden))
        return points.mean_square(errors * self._error_scales(), len(data))

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the mean of `hidden_errors`: higher is better."""
        return -float(np.nanmean(self.hidden_errors(X)))

    def prediction_bands(
        self, X: Any, t: Any = None, level: float = 0.9, calibration: Any = None
    ) -> Bands:
        """Bands about `reconstruct(X, t)` that hold a new measurement with chance `level`.

        Args:
            X: The curves, complete or partial.
            t: The times of the bands; the model's unless given.
            level: The coverage at each time, on average over curves.
            calibration: Curves that the fit never saw. Unless given, `held_out_folds` serve.
        """
        data, times, level = self._new_data(X), self._times(t), share(level, "level")
        return prediction_bands(self, data, times, level, calibration_folds(self, calibration))

    def outliers(
        self, X: Any, false_alarm_rate: float = 0.01, calibration: Any = None
    ) -> pd.DataFrame:
        """Test each curve by its scores' distance and by its residual.

        Args:
            X: New curves, or the training curves.
            false_alarm_rate: The chance that an ordinary curve is flagged; half for each test.
            calibration: Ordinary curves that the fit never saw. Unless given, `held_out_folds`
                serve, less their own gross outliers.

        Returns:
            One row a curve, by id: `score_distance`, `residual`, `score_p`, `residual_p`,
            `by_score`, `by_residual` and `outlier`. Its `attrs` hold `false_alarm_rate`,
            `score_cutoff` and `residual_cutoff`.
        """
        check_is_fitted(self)
        rate, pieces = share(false_alarm_rate, "false_alarm_rate"), as_pieces(X, self._as_fitted)
        folds = calibration_folds(self, calibration)
        return find_outliers(self, pieces, rate, folds, is_clean=calibration is not None)

    def held_out_folds(self) -> list[Fold]:
        """Five (model, train, held_out): this model refitted without each fifth of `sample_`.

        The first call makes the five fits, and later calls reuse them.
        """
        check_is_fitted(self)
        if not hasattr(self, "_folds"):
            self._folds = cross_fit(self)
        return list(self._folds)

    def _mixed_model(self) -> MixedModel:
        """A linear model's own; a nonlinear model has that of its `linear_`."""
        linear: Any = getattr(self, "linear_", self)
        return linear.mixed_model_

    def save(self, path: str | os.PathLike[str], *, include_curves: bool = False) -> None:
        """Write the model file that `pyfnpca.load` opens.

        Args:
            path: The file, by convention ending in `.npz`.
            include_curves: Whether to store `sample_`, the measurements of up to 2,000 training
                curves. Without it, bands and outliers of a loaded model need `calibration`.
        """
        check_is_fitted(self)
        write_archive(path, to_record(self if include_curves else self._without_curves()))

    def _without_curves(self) -> Self:
        bare = copy.copy(self)
        bare.sample_ = None
        for name, part in self._state().items():
            if isinstance(part, CurveEstimator):
                setattr(bare, name, part._without_curves())
        return bare

    def _training_data(self, X: Any) -> Data:
        if hasattr(self, "domain_"):
            return self._as_fitted(X)
        basis = getattr(self, "basis", None) or getattr(self, "harmonic_basis", None)
        if not isinstance(basis, Basis | None):
            raise TypeError(f"A basis must be one such as BSplineBasis, not {basis!r}.")
        data = as_data(X, self.t, basis.domain if basis else None)
        if names := column_names(X):
            self.columns_ = names
        self.domain_, self.variables_ = data.domain, data.variables
        self.variable_shape_ = data.variable_shape
        self.t_ = np.linspace(*data.domain, DEFAULT_GRID_SIZE)
        self.dated_ = data.dated
        if isinstance(data, Curves):
            return data
        if not data.is_ragged:
            self.t_, self.n_features_in_ = data.t, len(data.t)
        return data.sorted()

    def _describe(self, sample: Sample) -> None:
        if isinstance(sample.data, Observations):
            sample.data.require_curves(2)
        elif sample.n_curves < 2:
            raise ValueError("Fitting needs at least 2 curves, but there is 1.")
        self.sample_, self.n_curves_ = relabel(sample.data, sample.rows), sample.n_curves

    def _for_each_curve(self, X: Any, function: Callable[[Data], Array]) -> Array:
        check_is_fitted(self)
        return np.concatenate(list(as_pieces(X, self._as_fitted).map(function)))

    def _new_data(self, X: Any) -> Data:
        """All of X in memory, checked against the model."""
        check_is_fitted(self)
        return as_pieces(X, self._as_fitted).draw(math.inf).data

    def _as_fitted(self, X: Any) -> Data:
        if not isinstance(X, Observations | Curves):
            if hasattr(self, "columns_") and sorted(column_names(X)) == sorted(self.columns_):
                X = X[list(self.columns_)]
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
        names, fitted_names = X.variables or (), self.variables_ or ()
        if names != fitted_names and sorted(names) == sorted(fitted_names):
            raise ValueError(f"The variables are {names}. Put them in the order {fitted_names}.")
        if isinstance(X, Observations):
            if self.dated_ and not X.dated and X.domain[1] < self.domain_[0]:
                raise ValueError(
                    f"The model's times are dates, from {describe_time(self.domain_[0], True)}, "
                    f"but these are numbers up to {X.domain[1]:g}. Give dates as the times."
                )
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


def gather(pieces: Pieces, function: Callable[[Data], Array]) -> tuple[Any, Array]:
    """The ids of all curves, and the function's rows for them."""
    ids, rows = zip(*pieces.map(lambda piece: (piece.ids, function(piece))), strict=True)
    return np.concatenate(ids), np.concatenate(rows)
