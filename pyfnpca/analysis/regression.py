"""Predicting a number or a yes/no outcome from a curve, through its principal components."""

import os
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags, column_or_1d
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ..basis.basis import Basis
from ..core.archive import write_archive
from ..core.arrays import Array, share, whole_number
from ..core.errors import InputError, Term
from ..core.records import Recordable, to_record
from ..core.warning import DataWarning, quiet, warn
from ..data.curves import Curves
from ..data.inputs import Data
from ..data.labels import Labels
from ..data.matching import aligned, has_ids, require_filled
from ..data.pieces import Sample, as_pieces
from ..data.schema import observed
from ..estimator.base import fitted
from ..estimator.clusters import clusters, subject_groups
from ..estimator.notes import notes
from ..linear.fpca import FPCA
from .glm import Problem, cross_validated, posterior_draws, subject_weights
from .intervals import Interval
from .outcomes import FAMILIES, Covariates, coded_outcome

_MAX_COMPONENTS = 40  # for cross-validation and the band; the ones after hold next to no variance
_MOSTLY_SIGNAL = 0.5  # a score that is more noise than this says nothing of its coefficient
_ALL_VARIANCE = float(np.nextafter(1, 0))


@dataclass(frozen=True)
class Regression(Recordable):
    """A fit. Its coefficients go with 1, the covariates and the scores, in their own units."""

    kind = "regression"
    fpca: FPCA
    covariates: Covariates
    covariate_columns: tuple[Any, ...]  # that X holds
    classes: Any
    coefs: Array
    cv_errors: Array | None
    draws: Array  # rows of plausible coefficients, with no component left out

    @property
    def n_known(self) -> int:
        return 1 + len(self.covariates.names)

    @property
    def n_components(self) -> int:
        return len(self.coefs) - self.n_known

    def functions(self, rows: Array, ids: Any = None) -> Curves:
        """The coefficient functions that these rows of coefficients make."""
        rows, harmonics = rows[:, self.n_known :], self.fpca.harmonics_
        coefs = np.tensordot(rows, np.atleast_3d(harmonics.coefs[: rows.shape[1]]), 1)
        curves = Curves(harmonics.basis, coefs * self.fpca.variable_weights_)
        return self.fpca.fitted.schema.labelled(curves, ids)


def _is_binary(model: "FunctionalRegression") -> bool:
    if model.__sklearn_is_fitted__():
        return model.fitted.classes is not None
    return model.family == "binomial"


def _may_be_binary(model: "FunctionalRegression") -> bool:
    return _is_binary(model) if model.__sklearn_is_fitted__() else model.family != "gaussian"


class FunctionalRegression(Recordable, BaseEstimator):
    """The outcome, or its log odds, is `intercept_ + covariates + integral of curve x coef_`.

    Args:
        n_components: How many principal components to use, or "cv" to choose that, and how far
            to shrink their coefficients, by cross-validation that keeps subjects together.
        family: "gaussian" for a number, "binomial" for yes or no, or "auto", which takes an
            outcome with two values as yes or no.
        covariate_columns: Columns of a wide DataFrame `X` that are covariates and not the curve.
        t: The times of data that carry none.
        basis: The basis for smoothing, as in `FPCA`.
        lam: The weight of the smoothing penalty, as in `FPCA`.
        variable_weights: Each variable's weight in the components, as in `FPCA`.
        deriv: Use this derivative in place of the curves, as in `FPCA`.
        screen: Whether to set aside gross values, as in `FPCA`.

    Attributes:
        coef_: The coefficient function, as one of `Curves`.
        intercept_: The constant.
        covariate_coef_: The covariates' coefficients, as a Series.
        n_components_: K.
        cv_errors_: The held-out mean squared error, or deviance, with 1, 2, ... components.
        classes_: The two values of a yes/no outcome. The model gives the odds of the second.
        fpca_: The `FPCA` whose first K scores are used.

    Examples:
        >>> from pyfnpca import brownian_bridge
        >>> data = brownian_bridge(100, n_points=51)
        >>> area = data.values.mean(axis=1)
        >>> FunctionalRegression().fit(data[:80], area[:80]).score(data[80:], area[80:]) > 0.99
        True
    """

    kind = "FunctionalRegression"
    fpca_, n_components_, cv_errors_ = fitted("fpca"), fitted("n_components"), fitted("cv_errors")
    n_features_in_ = fitted("fpca.n_features_in_")

    def __init__(
        self,
        n_components: int | str = "cv",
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

    def fit(self, X: Any, y: Any, covariates: Any = None) -> Self:
        """Fit the model. A fit that fails or is interrupted changes nothing.

        Args:
            X: The curves, complete or sparse. Give them `subjects` if some subjects have several.
            y: Each curve's outcome. A Series is matched by its index, if that holds the ids or the
                subjects.
            covariates: A table of numbers or categories, matched in the same way.
        """
        settings = self.get_params(deep=False)
        wanted, family = settings.pop("n_components"), settings.pop("family")
        named = settings.pop("covariate_columns")
        columns = () if named is None else (named,) if isinstance(named, str) else tuple(named)
        if wanted != "cv":
            whole_number(wanted, 'n_components, unless "cv",')
        if family not in FAMILIES:
            raise InputError(Term("family"), f" must be one of {FAMILIES}, not {family!r}.")
        if y is None:
            raise ValueError("Fitting requires y to be passed, but the target y is None.")
        with quiet():
            fpca = FPCA(_ALL_VARIANCE, **settings).fit(_without(X, columns))
            data = fpca.fitted.schema.whole(_without(X, columns))
        table = _covariate_table(X, columns, covariates, data.labels)
        coding = Covariates.of(table)
        measured = np.flatnonzero(~np.isnan(fpca.scores_[:, 0]))
        outcome, classes = coded_outcome(_outcomes(X, y, data.labels).iloc[measured], family)
        known, scores = coding.matrix(table)[measured], fpca.scores_[measured]
        numbers = _regress(
            fpca, data[measured], known, scores, outcome, classes is not None, wanted
        )
        self._record = Regression(fpca, coding, columns, classes, *numbers)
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
        return self.fitted.functions(self.fitted.coefs[None], ["coefficient"])

    @property
    def intercept_(self) -> float:
        fit, zero = self.fitted, 0 * self.fpca_.mean_
        scores = self.fpca_.components.scores(zero)[0, : fit.n_components]
        return float(fit.coefs[0] + scores @ fit.coefs[fit.n_known :])

    @property
    def covariate_coef_(self) -> pd.Series:
        return pd.Series(self.fitted.coefs[1 : self.fitted.n_known], self.fitted.covariates.names)

    @property
    def classes_(self) -> Any:
        if self.fitted.classes is None:
            raise AttributeError("The outcome is a number, so it has no classes.")
        return self.fitted.classes

    def coef_band(self, t: Any = None, level: float = 0.95, simultaneous: bool = False) -> Interval:
        """`coef_` at times t, with a band that allows for the components that it leaves out.

        Args:
            t: The times; those of the data (`fpca_.t_`) unless given.
            level: The confidence level.
            simultaneous: Whether the band is to hold the whole function, or each time's value.

        Returns:
            The `estimate`, `lower` and `upper`, each len(t) (x p).
        """
        fit, level = self.fitted, share(level, "level")
        times, draws = self.fpca_.fitted.schema.times(t), fit.functions(fit.draws)
        multiple = 1.0
        if simultaneous:
            values = observed(draws).values
            middle, width = _middle_and_width(values, level)
            largest = (np.abs(values - middle) / (width + 1e-300)).reshape(len(values), -1).max(1)
            multiple = max(multiple, np.quantile(largest, level))
        middle, width = _middle_and_width(draws(times), level)
        return _around(self.coef_(times)[0], middle, multiple * width)

    def covariate_table(self, level: float = 0.95) -> pd.DataFrame:
        """Each covariate's `estimate`, with the `lower` and `upper` ends of its interval."""
        fit, rows = self.fitted, slice(1, self.fitted.n_known)
        spread = _middle_and_width(fit.draws[:, rows], share(level, "level"))
        return pd.DataFrame(_around(fit.coefs[rows], *spread)._asdict(), fit.covariates.names)

    def _linear_predictor(self, X: Any, covariates: Any) -> tuple[Labels, Array]:
        fit = self.fitted
        pieces = as_pieces(_without(X, fit.covariate_columns), self.fpca_.fitted.schema.checked)
        data = pieces.draw(np.inf).data
        table = _covariate_table(X, fit.covariate_columns, covariates, data.labels)
        scores = np.asarray(self.fpca_.transform(data))[:, : fit.n_components]
        columns = np.hstack([fit.covariates.matrix(table), scores])
        return data.labels, fit.coefs[0] + columns @ fit.coefs[1:]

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
            tags.estimator_type, tags.classifier_tags = (
                "classifier",
                ClassifierTags(multi_class=False),
            )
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


def _middle_and_width(draws: Array, level: float) -> tuple[Array, Array]:
    lower, upper = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0)
    return (lower + upper) / 2, (upper - lower) / 2


def _around(estimate: Array, centre: Array, width: Array) -> Interval:
    """The interval about `centre`, stretched where it must be to hold the estimate."""
    return Interval(
        estimate, np.minimum(centre - width, estimate), np.maximum(centre + width, estimate)
    )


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
    if not isinstance(y, pd.Series | pd.DataFrame):
        y = column_or_1d(y, warn=True)
    table = aligned(y, labels, "y", has_ids(X))
    require_filled(table, labels, "y")
    return table


def _signal(fpca: FPCA, data: Data, variances: Array) -> Array:
    """The part of the scores' variances that is not noise, by the model and by the scores."""
    eigenvalues = fpca.eigenvalues_[: len(variances)]
    if isinstance(data, Curves) or fpca.sparse_rank_:
        return eigenvalues
    noise = fpca.noise_variance_ @ fpca.variable_weights_ * np.ptp(fpca.support_)
    return np.minimum(eigenvalues, variances - noise * len(data) / data.size)


def _regress(
    fpca: FPCA, data: Data, known: Array, scores: Array, y: Array, is_binary: bool, wanted: Any
) -> tuple[Any, ...]:
    """The fields of a `Regression` from `coefs` on."""
    subjects, n_known = subject_groups(data.labels), 1 + known.shape[1]
    room = min(scores.shape[1], len(y) - n_known - 1)
    if room < (1 if wanted == "cv" else wanted):
        raise InputError(
            f"These {len(y)} curves and {known.shape[1]} covariate(s) leave room for "
            f"{max(room, 0)} component(s), too few for ",
            Term("n_components", wanted),
            ".",
        )
    scores = scores[:, : max(_MAX_COMPONENTS, 0 if wanted == "cv" else wanted)]
    columns = np.hstack([known, scores])
    centres, spreads = columns.mean(axis=0), columns.std(axis=0)
    # A constant covariate gets no coefficient.
    spreads = np.where(spreads > 1e-12 * np.abs(centres), spreads, np.inf)
    # Components at the level of rounding would make the equations singular.
    deviations = spreads[n_known - 1 :] = scores.std(axis=0).clip(1e-6 * scores[:, 0].std())
    design = np.column_stack([np.ones(len(y)), (columns - centres) / spreads])
    level, unit = (0, 1) if is_binary else (y.mean(), y.std())
    problem = Problem(design, (y - level) / unit, n_known, is_binary)
    sizes, errors = deviations / deviations[0], None
    reliabilities = (_signal(fpca, data, deviations**2) / deviations**2).clip(1e-6, 1)
    count = max(int(np.sum(reliabilities[: fpca.components.n_supported] > _MOSTLY_SIGNAL)), 1)
    if wanted != "cv":
        coefs = problem.with_components(wanted).fitted()
    elif subjects.max() < 2:
        raise InputError(
            "Cross-validation needs three subjects. Give ", Term("n_components"), " a number."
        )
    else:
        groups = clusters(data)
        most = min(fpca.components.n_supported, len(sizes), (len(y) - n_known) // 2)
        part, groups = problem.with_components(most), groups if groups.max() > 1 else subjects
        coefs, errors = cross_validated(part, sizes[:most], groups, count)
        wanted, errors = len(coefs) - n_known, errors * unit**2
    residuals = problem.y - problem.with_components(wanted).expected(coefs)

    # Noise in a score flattens the slope on it. Shrinking the score by its reliability undoes that.
    calibrated = problem._replace(design=design * np.append(np.ones(n_known), reliabilities))
    weights = subject_weights(residuals, subjects)
    draws = posterior_draws(calibrated.with_components(count), sizes[:count], weights, subjects)

    to_units = np.diag(np.append(1, 1 / spreads)) * unit
    to_units[0, 1:] = -centres / spreads * unit
    coefs, draws = (
        to_units[: len(coefs), : len(coefs)] @ coefs,
        draws @ to_units[: n_known + count, : n_known + count].T,
    )
    coefs[0] += level
    draws[:, 0] += level
    return coefs, errors, draws
