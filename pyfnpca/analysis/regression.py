"""Predicting a number or a yes/no outcome from a curve."""

import os
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special
from sklearn.base import BaseEstimator
from sklearn.utils import ClassifierTags, RegressorTags, column_or_1d
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ..basis.basis import Basis
from ..core.archive import write_archive
from ..core.arrays import Array, share, whole_number
from ..core.errors import InputError, Term
from ..core.jobs import one_thread
from ..core.records import Recordable, to_record
from ..core.summary import SIGNIFICANT, Summary
from ..core.warning import DataWarning, quiet, warn
from ..data.curves import Curves
from ..data.labels import Labels
from ..data.matching import aligned, has_ids, require_filled
from ..data.pieces import Sample, as_pieces
from ..estimator.base import fitted
from ..estimator.notes import notes, on_extent
from ..inference.intervals import Interval, bands
from ..linear.fpca import FPCA
from .outcomes import FAMILIES, Covariates, coded_outcome
from .regressing import Coefficients, products, regress
from .validation import Validation

_ALL_VARIANCE = float(np.nextafter(1, 0))
_WHOLE = 200  # times that stand for a whole function
_INTERVAL_DRAWS = 500


@dataclass(frozen=True)
class Regression(Recordable):
    kind = "regression"
    fpca: FPCA
    covariates: Covariates
    covariate_columns: tuple[Any, ...]  # that X holds
    classes: Any
    coefficients: Coefficients

    @property
    def validation(self) -> Validation:
        if self.coefficients.validation is None:
            raise AttributeError("This model was saved without its test and errors. Fit it again.")
        return self.coefficients.validation


def _is_binary(model: "FunctionalRegression") -> bool:
    if model.__sklearn_is_fitted__():
        return model.fitted.classes is not None
    return model.family == "binomial"


def _may_be_binary(model: "FunctionalRegression") -> bool:
    return _is_binary(model) if model.__sklearn_is_fitted__() else model.family != "gaussian"


class FunctionalRegression(Recordable, BaseEstimator):
    """The outcome, or its log odds, is `intercept_ + covariates + integral of curve x coef_`.

    Args:
        n_components: "auto", or its synonym "cv", shrinks the coefficient function as far as the
            data ask. A number gives least squares on so many principal components.
        family: "gaussian" for a number, "binomial" for yes or no, or "auto", which takes an
            outcome with two values as yes or no.
        covariate_columns: Columns of a wide DataFrame `X` that are covariates and not the curve.
        t: The times of data that carry none.
        basis: The basis for smoothing, as in `FPCA`.
        lam: The weight of the smoothing penalty, as in `FPCA`.
        variable_weights: Each variable's weight, as in `FPCA`. With "auto" components the default
            is "variance", so that units do not matter.
        deriv: Use this derivative in place of the curves, as in `FPCA`.
        screen: Whether to set aside gross values, as in `FPCA`.

    Attributes:
        coef_: The coefficient function, as one of `Curves`.
        intercept_: The constant.
        covariate_coef_: The covariates' coefficients, as a Series.
        p_value_: For the hypothesis that the curve adds nothing to the covariates.
        cv_r2_: R squared in ten folds, each a whole new regression. For yes or no, of the chances.
        n_components_: How many principal components hold the fit.
        cv_errors_: The held-out mean squared error, or deviance, when cut to 1, 2, ... of them.
        classes_: The two values of a yes/no outcome. The model gives the odds of the second.
        fpca_: The `FPCA` of the curves.

    Examples:
        >>> from pyfnpca import brownian_bridge
        >>> data = brownian_bridge(100, n_points=51)
        >>> area = data.values.mean(axis=1)
        >>> FunctionalRegression().fit(data[:80], area[:80]).score(data[80:], area[80:]) > 0.99
        True
    """

    kind = "FunctionalRegression"
    fpca_, n_features_in_ = fitted("fpca"), fitted("fpca.n_features_in_")
    n_components_ = fitted("coefficients.n_components")
    cv_errors_ = fitted("coefficients.cv_errors")
    p_value_, cv_r2_ = fitted("validation.p_value"), fitted("validation.r_squared")

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        family: str = "auto",
        covariate_columns: Any = None,
        t: Any = None,
        basis: Basis | None = None,
        lam: float | str = "auto",
        variable_weights: Any = None,
        deriv: int = 0,
        screen: bool = True,
    ) -> None:
        self.n_components = n_components
        self.family = family
        self.covariate_columns = covariate_columns
        self.t = t
        self.basis = basis
        self.lam = lam
        self.variable_weights = variable_weights
        self.deriv = deriv
        self.screen = screen

    @one_thread()
    def fit(self, X: Any, y: Any, covariates: Any = None) -> Self:
        """Fit the model. A fit that fails or is interrupted changes nothing.

        Args:
            X: The curves, complete or sparse. Give them `subjects` if some subjects have several.
            y: Each curve's outcome, or a covariate's name. A Series is matched by its index, if
                that holds the ids or the subjects.
            covariates: A table of numbers or categories, matched in the same way.
        """
        settings = self.get_params(deep=False)
        wanted, family = settings.pop("n_components"), settings.pop("family")
        named = settings.pop("covariate_columns")
        columns = () if named is None else (named,) if isinstance(named, str) else tuple(named)
        count = None
        if wanted not in ("auto", "cv"):
            count = whole_number(wanted, 'n_components, unless "auto",')
        elif settings["variable_weights"] is None:
            settings["variable_weights"] = "variance"
        if family not in FAMILIES:
            raise InputError(Term("family"), f" must be one of {FAMILIES}, not {family!r}.")
        if y is None:
            raise ValueError("Fitting requires y to be passed, but the target y is None.")
        with quiet():
            fpca = FPCA(_ALL_VARIANCE, family="gaussian", **settings).fit(_without(X, columns))
            data = fpca.fitted.schema.whole(_without(X, columns))
        table = _covariate_table(X, columns, covariates, data.labels)
        coding = Covariates.of(table)
        measured = np.flatnonzero(~np.isnan(fpca.scores_[:, 0]))
        outcome, classes = coded_outcome(_outcomes(X, y, data.labels).iloc[measured], family)
        known, is_binary = coding.matrix(table)[measured], classes is not None
        coefficients = regress(fpca, data[measured], known, outcome, is_binary, count)
        self._record = Regression(fpca, coding, columns, classes, coefficients)
        for note in notes(replace(fpca.fitted, scores=fpca.scores_[:, : self.n_components_])):
            warn(DataWarning(note))
        return self

    @property
    def fitted(self) -> Regression:
        """The record of the fit."""
        if not self.__sklearn_is_fitted__():  # check_is_fitted reads the tags, which read the fit
            check_is_fitted(self)
        return self._record

    @property
    def coef_(self) -> Curves:
        return self.fpca_.fitted.schema.labelled(
            self.fitted.coefficients.functions[0], ["coefficient"]
        )

    @property
    def intercept_(self) -> float:
        return float(self.fitted.coefficients.known[0, 0])

    @property
    def covariate_coef_(self) -> pd.Series:
        return pd.Series(self.fitted.coefficients.known[0, 1:], self.fitted.covariates.names)

    @property
    def classes_(self) -> Any:
        if self.fitted.classes is None:
            raise AttributeError("The outcome is a number, so it has no classes.")
        return self.fitted.classes

    @one_thread()
    def coef_band(self, t: Any = None, level: float = 0.95, simultaneous: bool = False) -> Interval:
        """`coef_` at times t, with a band that is wide where the curves say little about it.

        Args:
            t: The times; those of the data (`fpca_.t_`) unless given.
            level: The confidence level.
            simultaneous: Whether the band is to hold the whole function, or each time's value.

        Returns:
            The `estimate`, `lower` and `upper`, each len(t) (x p).
        """
        schema, level = self.fpca_.fitted.schema, share(level, "level")
        times, functions = schema.times(t), self.fitted.coefficients.functions
        # The whole function is to lie inside, whichever times are asked for.
        start, end = self.fpca_.support_
        values = functions(np.append(times, np.linspace(start, end, _WHOLE)))
        values = values.reshape(len(values), -1, *schema.variable_shape)
        band = bands(values[0], values[1:] - values[0], level)[bool(simultaneous)]
        return Interval(*(each[: len(times)] for each in band))

    def summary(self) -> Summary:
        """Whether the curve matters, how well it predicts, and the covariates' intervals."""
        fit, findings = self.fitted, []
        outcome = (
            "a number" if fit.classes is None else f"{fit.classes[1]} against {fit.classes[0]}"
        )
        if fit.coefficients.validation is not None:
            verdict = "helps" if self.p_value_ <= SIGNIFICANT else "does not clearly help"
            beyond = " beyond the covariates" * bool(len(fit.covariates.names))
            findings.append(f"The curve {verdict} to predict it{beyond} (p = {self.p_value_:.3g}).")
            findings.append(f"R squared in cross-validation is {self.cv_r2_:.3f}.")
        return Summary.of(
            f"Regression of {outcome} on {on_extent(self.fpca_.fitted)}",
            [*findings, *self.fpca_.notes_],
            {"Covariates, with 95% intervals": self.covariate_table().rename_axis("covariate")},
        )

    def __str__(self) -> str:
        return self.summary().brief() if self.__sklearn_is_fitted__() else repr(self)

    def covariate_table(self, level: float = 0.95) -> pd.DataFrame:
        """Each covariate's `estimate`, with the `lower` and `upper` ends of its interval."""
        known, tail = self.fitted.coefficients.known[:, 1:], (1 - share(level, "level")) / 2
        lower, upper = np.quantile(known[1:], [tail, 1 - tail], axis=0)
        interval = Interval(known[0], np.minimum(lower, known[0]), np.maximum(upper, known[0]))
        return pd.DataFrame(interval._asdict(), self.fitted.covariates.names)

    def covariate_covariance(self) -> pd.DataFrame:
        """The covariance of the errors of `intercept_` and the covariates' coefficients."""
        names = ["Intercept", *self.fitted.covariates.names]
        return pd.DataFrame(self.fitted.coefficients.known[1:], columns=names).cov()

    def _terms(self, X: Any, covariates: Any, functions: Curves) -> tuple[Labels, Array, Array]:
        """Ones and the covariates; and each curve's two integrals with each function."""
        fit, fpca = self.fitted, self.fpca_
        pieces = as_pieces(_without(X, fit.covariate_columns), fpca.fitted.schema.checked)
        data = pieces.draw(np.inf).data
        table = _covariate_table(X, fit.covariate_columns, covariates, data.labels)
        integrals = fpca.fitted.each_curve(
            data, lambda piece: products(fpca, piece, functions).sum(3).reshape(len(piece), -1)
        )
        known = np.insert(fit.covariates.matrix(table), 0, 1, axis=1)
        return data.labels, known, integrals.reshape(len(data), 2, -1)

    def _linear_predictor(self, X: Any, covariates: Any) -> tuple[Labels, Array]:
        fit = self.fitted.coefficients
        labels, known, integrals = self._terms(X, covariates, fit.predictors)
        return labels, known @ fit.known_predictors + np.trace(integrals, axis1=1, axis2=2)

    def _predicted(self, linear: Array) -> Any:
        if self.fitted.classes is None:
            return linear
        if np.isnan(linear).any():
            raise ValueError(
                f"Curve number {np.isnan(linear).argmax() + 1} has no values, so it has no class. "
                "Leave it out, or use `predict_proba`."
            )
        return self.classes_[(linear > 0).astype(int)]

    def predict(self, X: Any, covariates: Any = None) -> Any:
        """Each curve's expected outcome, or the likelier of `classes_`."""
        return self._predicted(self._linear_predictor(X, covariates)[1])

    @one_thread()
    def predict_interval(self, X: Any, covariates: Any = None, level: float = 0.95) -> Interval:
        """Where each curve's own outcome will lie; for yes or no, where its chance of yes lies.

        The width is that of the held-out errors, and grows for curves unlike the training ones.
        """
        validation, level = self.fitted.validation, share(level, "level")
        fit, estimate = self.fitted.coefficients, self._linear_predictor(X, covariates)[1]
        _, known, integrals = self._terms(X, covariates, fit.functions[:_INTERVAL_DRAWS])
        linear = known @ fit.known[:_INTERVAL_DRAWS].T + integrals[:, 0]
        errors = linear[:, 1:] - linear[:, :1]
        if _is_binary(self):
            reach = np.quantile(np.abs(errors), level, axis=1)
            return Interval(*special.expit([estimate, estimate - reach, estimate + reach]))
        reach = validation.reach(np.mean(errors**2, axis=1), level)
        return Interval(estimate, estimate - reach, estimate + reach)

    @available_if(_may_be_binary)
    def predict_proba(self, X: Any, covariates: Any = None) -> Array:
        """n x 2: the chances of `classes_`."""
        return special.expit(np.outer(self._linear_predictor(X, covariates)[1], [-1, 1]))

    @available_if(_is_binary)
    def decision_function(self, X: Any, covariates: Any = None) -> Array:
        """The log odds of the second of `classes_`."""
        return self._linear_predictor(X, covariates)[1]

    def score(self, X: Any, y: Any, covariates: Any = None, sample_weight: Any = None) -> float:
        """R squared for a number, and the share of right answers for yes or no."""
        from sklearn.metrics import accuracy_score, r2_score  # which is slow to import

        labels, linear = self._linear_predictor(X, covariates)
        measure = accuracy_score if _is_binary(self) else r2_score
        truth = _outcomes(X, y, labels).iloc[:, 0].tolist()
        return float(measure(truth, self._predicted(linear), sample_weight=sample_weight))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file that `pyfnpca.load` opens."""
        write_archive(path, to_record(self, leave_out=(Sample, pd.DataFrame)))

    def __sklearn_is_fitted__(self) -> bool:
        return "_record" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.required = True
        if _is_binary(self):
            tags.estimator_type = "classifier"
            tags.classifier_tags = ClassifierTags(multi_class=False)
        else:  # it smooths across columns, so scores poorly where they are in no order
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags(poor_score=True)
        return tags

    def _fields(self) -> dict[str, Any]:
        stored = {
            "t": self.fpca_.fitted.settings["t"],
            "covariate_columns": self.fitted.covariate_columns or None,
        }
        return {"settings": self.get_params(deep=False) | stored, "fit": self.fitted}

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Self:
        model = cls(**fields["settings"])
        model._record = fields["fit"]
        return model


def _without(X: Any, columns: tuple[Any, ...]) -> Any:
    if absent := [name for name in columns if name not in getattr(X, "columns", ())]:
        raise InputError(
            Term("covariate_columns"),
            f" names {absent[0]!r}, so X must be a DataFrame that has it.",
        )
    return X.drop(columns=list(columns)) if columns else X


def _covariate_table(X: Any, columns: tuple[Any, ...], given: Any, labels: Labels) -> pd.DataFrame:
    tables = [X[list(columns)].reset_index(drop=True)] if columns else []
    tables += [] if given is None else [aligned(given, labels, "covariates", has_ids(X))]
    table = pd.concat(tables, axis=1) if tables else pd.DataFrame(index=range(len(labels.ids)))
    require_filled(table, labels, "covariates")
    return table


def _outcomes(X: Any, y: Any, labels: Labels) -> pd.DataFrame:
    if not isinstance(y, str | pd.Series | pd.DataFrame):
        y = column_or_1d(y, warn=True)
    table = aligned(y, labels, "y", has_ids(X))
    require_filled(table, labels, "y")
    return table
