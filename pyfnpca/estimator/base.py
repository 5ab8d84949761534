"""The scikit-learn estimator that gives users all that follows from a `Decomposition`."""

import os
from abc import ABC, abstractmethod
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from ..basis.basis import Basis
from ..basis.operators import Operator
from ..core.archive import write_archive
from ..core.arrays import Array, Mask, finite_array, real_array, share, whole_number
from ..core.jobs import one_thread
from ..core.limits import MAX_DRAWS
from ..core.records import Recordable, to_record
from ..core.summary import Summary
from ..core.times import as_times
from ..core.warning import DataWarning, warn
from ..data.curves import Curves
from ..data.inputs import Data
from ..data.pieces import Sample, as_pieces
from ..data.schema import Schema
from .bands import Bands, prediction_bands
from .contract import SAMPLE_BOUNDS, Fit, Training
from .folds import Fold, calibration_folds, cross_fit
from .misfit import hidden_errors, measured_spans, residuals
from .modes import mode_scores
from .notes import notes, on_extent, on_family, on_shares, on_support
from .outliers import find_outliers
from .preparation import Prepared
from .sampling import draw_scores
from .screening import SetAside


def fitted(path: str) -> Any:
    """An estimator's attribute that shows this part of its `Fit`."""
    return property(lambda model: attrgetter(path)(model.fitted))


class CurveEstimator(
    Recordable, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator, ABC
):
    """The interface of all the models.

    `X` is `Observations`, `Curves`, a matrix with one row a curve, or a wide DataFrame. Data larger
    than memory come as a memory-mapped array, a Dask array or `Pieces`.

    Attributes:
        scores_: n x K scores of the training curves.
        ids_: Their ids.
        score_names_: Such as "Score 1", "Between 1" or "Timing 1".
        center_: The curve at zero scores, on the scale of any link.
        explained_variance_ratio_: Each score's share of the curves' variance.
        noise_share_: The noise's share of the measured variance.
        n_components_: K.
        n_curves_: The number of training curves.
        sample_: At most 2,000 of them, labelled by row number, which calibrate bands and outliers.
        variance_explained_: 1 - SSE/SST of the reconstructed training curves.
        set_aside_: The gross values that were left out: `id`, `t`, `variable` and `value`.
        notes_: Sentences on those, on curves with no value, and on any that carries a component.
        family_: The family that was fitted. With a link, scores and functions are on its scale.
        domain_: The interval on which the model is defined.
        t_: The times of the output unless others are asked for: the training times, or 101
            equally spaced ones after a fit on `Curves` or on irregular times.
    """

    scores_, ids_, n_curves_ = fitted("scores"), fitted("labels.ids"), fitted("n_curves")
    n_components_ = _n_features_out = fitted("n_components")
    variance_explained_ = fitted("variance_explained")
    family_ = fitted("family.kind")
    domain_, t_, dated_ = fitted("schema.domain"), fitted("schema.t"), fitted("schema.labels.dated")
    variables_, variable_shape_ = fitted("labels.variables"), fitted("schema.variable_shape")
    n_features_in_, feature_names_in_ = fitted("schema.grid.size"), fitted("schema.feature_names")

    _training_data: tuple[type, ...] = Sample, pd.DataFrame  # which a file holds only on request

    def __init_subclass__(cls, **options: Any) -> None:
        # So that a user's subclass is loaded as itself.
        cls.kind = vars(cls).get("kind", f"{cls.__module__}.{cls.__qualname__}")
        super().__init_subclass__(**options)

    @abstractmethod
    def _fit(self, training: Training) -> Fit:
        """Find the `Decomposition`, and return `training.finish` of it."""

    def _check_settings(self) -> None:
        """Refuse bad settings before any data are read."""

    @one_thread()
    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the model; `y` is ignored. A fit that fails or is interrupted changes nothing."""
        self._check_settings()
        self._record = self._fit_prepared(self._training(X))
        for note in self.notes_:
            warn(DataWarning(note))
        return self

    def fit_as_part(self, data: Data, whole: Training) -> Self:
        """Fit to some of the curves of another model's `_fit`, as that model knows them."""
        self._check_settings()
        self._record = self._fit_prepared(replace(self._training(data), unseen=whole.unseen))
        return self

    def _fit_prepared(self, raw: Training) -> Fit:
        prepared = Prepared.of(raw)
        fit = self._fit(prepared.training)
        if (baseline := fit.decomposition.baseline) is not None:  # takes users' data too
            baseline._record = prepared.restore(baseline.fitted)
        return prepared.restore(fit)

    @property
    def set_aside_(self) -> pd.DataFrame:
        return (self.fitted.set_aside or SetAside.none(self.fitted.labels)).table()

    @property
    def notes_(self) -> list[str]:
        return notes(self.fitted)

    @property
    def score_names_(self) -> list[str]:
        return list(map(self.fitted.decomposition.score_name, range(self.n_components_)))

    @property
    def explained_variance_ratio_(self) -> Array:
        return self.variance_explained_ * self.fitted.decomposition.shares(self.fitted.overview[1])

    @property
    def noise_share_(self) -> float:
        return self.fitted.decomposition.noise_share

    @property
    def center_(self) -> Curves:
        return self._centre("center")

    def summary(self) -> Summary:
        """What was fitted and what it explains. It needs no refit."""
        fit = self.fitted
        findings = [on_shares(fit, self.noise_share_), *self._findings()]
        findings += filter(None, [on_support(fit), on_family(fit), *self.notes_])
        tables = self._tables() | {"Values set aside": self.set_aside_}
        return Summary.of(f"{type(self).__name__} of {on_extent(fit)}", findings, tables)

    def _findings(self) -> list[str]:
        """Those of this kind of model."""
        return []

    def _tables(self) -> dict[str, Any]:
        shares = 100 * self.explained_variance_ratio_
        columns = {"sd": self.fitted.spread[1], "percent": shares, "cumulative": shares.cumsum()}
        return {"Components": pd.DataFrame(columns, pd.Index(self.score_names_, name="score"))}

    def __str__(self) -> str:
        return self.summary().brief() if self.__sklearn_is_fitted__() else repr(self)

    def _training(self, X: Any, schema: Schema | None = None) -> Training:
        settings = self._settings()
        basis = settings.get("basis") or settings.get("harmonic_basis")
        if not isinstance(basis, Basis | None):
            raise TypeError(f"A basis must be one such as BSplineBasis, not {basis!r}.")

        def convert(piece: Any) -> Data:
            nonlocal schema
            if schema is None:
                schema, piece = Schema.of(
                    piece, self.get_params().get("t"), basis.domain if basis else None
                )
            return schema.checked(piece)

        pieces = as_pieces(X, convert)
        sample = pieces.draw(*SAMPLE_BOUNDS)
        assert schema is not None
        return Training(schema, pieces.converted(schema.checked).threaded(), sample, settings)

    def _settings(self) -> dict[str, Any]:
        settings = self.get_params(deep=False)
        return settings if settings.get("t") is None else settings | {"t": as_times(settings["t"])}

    @property
    def fitted(self) -> Fit:
        """The record of the fit."""
        check_is_fitted(self)
        return self._record

    @classmethod
    def from_fit(cls, fit: Fit) -> Self:
        """The estimator that holds this record."""
        model = cls(**fit.settings)
        model._record = fit
        return model

    def refitted(self, X: Any) -> Self:
        """A new model of other curves, with the settings and the K of this fit."""
        settings = dict(self.fitted.settings)
        if "n_components" in settings:
            settings["n_components"] = self.n_components_
        return type(self)(**settings).fit(X)

    @property
    def sample_(self) -> Any:
        sample = self.fitted.sample
        return None if sample is None else sample.data.with_ids(sample.rows)

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Fit the model and return the training curves' scores."""
        return self._output(X, self.fit(X).scores_.copy())

    def transform(self, X: Any) -> Array:
        """The n x K scores of curves measured at any times in the domain."""
        return self._output(X, self.fitted.each_curve(X, self.fitted.decomposition.scores))

    def _output(self, X: Any, scores: Array) -> Any:
        """Indexed by id under `set_output`, which itself keeps only the index of a DataFrame."""
        setting = getattr(self, "_sklearn_output_config", {}).get("transform")
        is_frame = (setting or get_config()["transform_output"]) == "pandas"
        if not is_frame or isinstance(X, pd.DataFrame | np.ndarray | list):
            return scores
        labels, _ = as_pieces(X, self.fitted.schema.checked).gather(attrgetter("ids"))
        return pd.DataFrame(scores, labels.index)

    def inverse_transform(self, scores: Any, t: Any = None, deriv: int | Operator = 0) -> Array:
        """The n x len(t) (x p) values, or derivatives, of the curves with these scores."""
        return self._values(scores, t, deriv)

    @one_thread()
    def _values(self, scores: Any, t: Any, deriv: int | Operator, effects: Any = None) -> Array:
        scores, t = np.atleast_2d(real_array(scores, "scores")), self.fitted.schema.times(t)
        empty = np.isnan(scores).all(axis=-1, keepdims=True)
        scores = self._checked_scores(np.where(empty, 0, scores))
        values = self.fitted.values(scores, t, deriv, effects)
        values[empty[:, 0]] = np.nan
        return values.reshape(len(scores), len(t), *self.variable_shape_)

    def reconstruct(self, X: Any, t: Any = None, deriv: int | Operator = 0) -> Array:
        """`inverse_transform` of the scores of X. It completes partial curves."""
        return self._values(np.asarray(self.transform(X)), t, deriv, self.fitted.effects(X))

    @one_thread()
    def to_curves(self, scores: Any) -> Curves:
        """The curves with these scores, on the data's scale."""
        return self.fitted.curves(self._checked_scores(scores))

    def _centre(self, name: str) -> Curves:
        """The curve at zero scores, on the model's scale."""
        curves = self.fitted.decomposition.curves(np.zeros((1, self.n_components_)))
        return self.fitted.schema.labelled(curves, [name])

    def modes(
        self, component: int, steps: Any = (-2, -1, 0, 1, 2), *, percentiles: Any = None
    ) -> Curves:
        """Curves along one score, counted from 0, with the others at their means.

        They lie at `steps` standard deviations, or else at `percentiles` of the training scores.
        """
        scores, ids = mode_scores(self.fitted, component, steps, percentiles)
        return self.to_curves(scores).with_ids(ids)

    def sample(self, n: int, random_state: Any = 0) -> Curves:
        """`n` new curves like the model's reconstructions of the training curves.

        Each has the scores of a training curve, moved a random part of the way to a neighbour's.
        So the draws follow clusters and skew. They hold no noise, and are not anonymous.
        """
        rng, scores = np.random.default_rng(random_state), self.fitted.overview[1]
        return self.to_curves(draw_scores(scores, whole_number(n, "n", 1, MAX_DRAWS), rng))

    def residuals(self, X: Any) -> Array:
        """Each curve's root mean squared distance from its reconstruction, at its own points.

        Several variables count by their weights, in the units of the first.
        """
        return self.fitted.each_curve(X, partial(residuals, self.fitted.decomposition))

    def hidden_errors(self, X: Any) -> Array:
        """Each curve's mean squared error on points that its scores did not see.

        Every fifth point is hidden in turn and predicted from the others, so that fitting noise
        earns nothing.
        """
        return self.fitted.each_curve(X, partial(hidden_errors, self.fitted.decomposition))

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the mean of `hidden_errors`: higher is better."""
        return -float(np.nanmean(self.hidden_errors(X)))

    @one_thread()
    def prediction_bands(
        self,
        X: Any,
        t: Any = None,
        level: float = 0.9,
        calibration: Any = None,
        *,
        n_jobs: int | None = None,
    ) -> Bands:
        """Bands about `reconstruct(X, t)` that hold a new measurement with chance `level`.

        Args:
            X: The curves, complete or partial.
            t: The times of the bands; the model's unless given.
            level: The coverage at each time, on average over curves.
            calibration: Curves that the fit never saw. Unless given, `held_out_folds` serve.
            n_jobs: For those, as in `held_out_folds`.
        """
        fit, level = self.fitted, share(level, "level")
        data, times = fit.schema.whole(X), fit.schema.times(t)
        folds = calibration_folds(self, calibration, n_jobs)
        return prediction_bands(fit, data, times, level, folds, fit.effects(X))

    @one_thread()
    def outliers(
        self,
        X: Any,
        false_alarm_rate: float = 0.01,
        calibration: Any = None,
        *,
        n_jobs: int | None = None,
    ) -> pd.DataFrame:
        """Test each curve by its scores' distance and by its residual.

        Args:
            X: New curves, or the training curves.
            false_alarm_rate: The chance that an ordinary curve is flagged; half for each test.
            calibration: Ordinary curves that the fit never saw. Unless given, `held_out_folds`
                serve, less their own gross outliers.
            n_jobs: For those, as in `held_out_folds`.

        Returns:
            One row a curve, by id: `score_distance`, `residual`, `score_p`, `residual_p`,
            `by_score`, `by_residual`, the number of its values `set_aside`, which also make it an
            `outlier`. Its `attrs` hold `false_alarm_rate`,
            `score_cutoff` and `residual_cutoff`.
        """
        rate = share(false_alarm_rate, "false_alarm_rate")
        pieces = as_pieces(X, self.fitted.schema.checked)
        folds = calibration_folds(self, calibration, n_jobs)
        return find_outliers(self.fitted, pieces, rate, folds, is_clean=calibration is not None)

    def held_out_folds(self, n_jobs: int | None = None) -> list[Fold]:
        """Five (model, train, held_out): this model refitted without each fifth of `sample_`.

        The first call makes the five fits, in `n_jobs` processes, and later calls reuse them.
        """
        if "folds" not in self.fitted.cache:
            self.fitted.cache["folds"] = cross_fit(self, n_jobs)
        return list(self.fitted.cache["folds"])

    def save(self, path: str | os.PathLike[str], *, include_curves: bool = False) -> None:
        """Write the model file that `pyfnpca.load` opens.

        Args:
            path: The file, by convention ending in `.npz`.
            include_curves: Whether to store `sample_`, the measurements of up to 2,000 training
                curves, and the covariates. Without it, bands and outliers of a loaded model need
                `calibration`.
        """
        write_archive(
            path, to_record(self, leave_out=() if include_curves else self._training_data)
        )

    def extrapolated(self, X: Any, t: Any = None) -> Mask:
        """n x len(t): where `reconstruct` lies before a curve's first point or after its last."""
        schema = self.fitted.schema
        spans = as_pieces(X, schema.checked).gather(measured_spans)[1]
        return ~((spans[:, :1] <= (times := schema.times(t))) & (times <= spans[:, 1:]))

    def _checked_scores(self, scores: Any) -> Array:
        scores = np.atleast_2d(finite_array(scores, "scores"))
        if scores.shape[1:] != (self.n_components_,):
            raise ValueError(f"scores has shape {scores.shape}, not n x {self.n_components_}.")
        return scores

    def __sklearn_is_fitted__(self) -> bool:
        return "_record" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _fields(self) -> dict[str, Any]:
        # `state` lets programs without pyfnpca find the main results. Loading ignores it.
        results = {name: getattr(self, name, None) for name in ("ids_", "scores_", "eigenvalues_")}
        return {"settings": self._settings(), "state": results, "fit": self.fitted}

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Self:
        return cls.from_fit(fields["fit"]).set_params(**fields["settings"])
