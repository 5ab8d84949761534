"""The estimator for curves that are the outcome of covariates."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..basis.basis import Basis
from ..core.arrays import Array, finite_array, share
from ..core.errors import InputError, Term
from ..core.jobs import one_thread
from ..core.summary import SIGNIFICANT
from ..core.warning import DataWarning, listed, warn
from ..data.curves import Curves
from ..data.formula import Formula, covariate_table
from ..data.inputs import Data
from ..data.labels import Labelled
from ..data.pieces import Sample, as_pieces
from ..estimator.base import fitted
from ..inference.contrasts import findings
from ..inference.difference import BAND_HEADINGS, Difference, fields, long_form, time_keys
from ..inference.intervals import Interval
from ..inference.units import subject_groups
from ..linear.fpca import FPCA
from .coefficients import CoefficientFunctions, LeastSquaresFit, TermTest
from .design import Design, require_both_levels
from .effects import Slopes, combined, less
from .estimator import LevelsEstimator

_TOO_FEW = "It takes three subjects that differ in it, beyond what the other terms explain."


class FunctionalMixedModel(LevelsEstimator):
    """How covariates change a curve, and the components of what they leave.

    A curve is the sum of each covariate times its coefficient function, its subject's deviation,
    and its own. Bands and tests take only the subjects as independent, so they hold even if
    subjects have slopes of their own that `random` does not name.

    Args:
        formula: Terms of the data's `covariates`, such as "speed + sex * visit". Text columns are
            categories. It also takes `C(x)`, `log(x)`, `I(x**2)`, `poly(x, 2)`, and the splines
            `ns(x, df=3)` and `bs(x, df=5)`.
        random: The terms whose effects differ between subjects, such as "speed".
        n_between: The number of components between subjects, and of each random slope.
        n_within: The number within them.
        t: The times of data that carry none.
        basis: The basis for smoothing, as in `FPCA`.
        lam: "auto" smooths the coefficients as the data ask. With a number, and for `Curves`, they
            are those of least squares on the smoothed curves.
        variable_weights: Each variable's weight in the inner product, as in `FPCA`.
        deriv: Use this derivative in place of the curves, as in `FPCA`.
        screen: Whether to set aside gross values, as in `FPCA`.
        family: As in `FPCA`.

    Attributes:
        coef_: The coefficient functions, as `Curves` whose ids are the design's columns.
        between_: How subjects differ at the mean of the covariates, as an `FPCA` with a row of
            `scores_` for each. It needs subjects with several curves.
        slopes_: For each column of `random`, the same for the slopes about its coefficient.
        within_: How curves differ from what their covariates and their subject predict.
        between_share_: The subjects' share, slopes included, of the variance that the covariates
            leave.
        mean_: The curve at the mean of the design.

    Examples:
        >>> from pyfnpca import Observations
        >>> rng, t = np.random.default_rng(0), np.linspace(0, 1, 21)
        >>> known = pd.DataFrame({"dose": rng.random(60), "sex": ["F", "M"] * 30})
        >>> values = np.outer(known.dose, 3 * t) + rng.normal(0, 0.1, (60, 21)).cumsum(axis=1)
        >>> data = Observations(values, t, covariates=known)
        >>> model = FunctionalMixedModel("dose + sex").fit(data)
        >>> model.coef_.ids.tolist(), (model.anova().p_value < 0.05).tolist()
        (['Intercept', 'dose', 'sex[T.M]'], [True, False])
    """

    kind = "FunctionalMixedModel"
    _coefficients: CoefficientFunctions = fitted("decomposition.design.coefficients")
    _training_data = Sample, pd.DataFrame, LeastSquaresFit

    def __init__(
        self,
        formula: str = "1",
        random: str | None = None,
        *,
        n_between: int = 2,
        n_within: int = 2,
        t: Any = None,
        basis: Basis | None = None,
        lam: float | str = "auto",
        variable_weights: Any = None,
        deriv: int = 0,
        screen: bool = True,
        family: str = "auto",
    ) -> None:
        self.formula = formula
        self.random = random
        self.n_between = n_between
        self.n_within = n_within
        self.t = t
        self.basis = basis
        self.lam = lam
        self.variable_weights = variable_weights
        self.deriv = deriv
        self.screen = screen
        self.family = family

    def _design(self, data: Data) -> Design:
        table = covariate_table(data.labels)
        slopes = None if self.random is None else Slopes.of(self.random, table)
        if slopes is not None and slopes.names:
            require_both_levels(subject_groups(data.labels))
        formula = Formula.of(self.formula, table)
        return Design.of(data.labels, formula, slopes if slopes and slopes.names else None)

    def refitted(self, X: Any) -> Self:
        # The effects are already off the curves of `sample_`, and a part may lack a level.
        model = type(self)(**self.fitted.settings)
        if getattr(getattr(X, "labels", None), "adjusted", False):
            model.formula = model.random or "1"
        return model.fit(X)

    @property
    def coef_(self) -> Curves:
        found = self._coefficients
        return self.fitted.schema.labelled(found.functions, list(found.formula.names))

    @property
    def slopes_(self) -> dict[str, FPCA]:
        if (random := self.levels.random) is None:
            return {}
        each = zip(random.names, self.levels.slopes, random.spreads, strict=True)
        return {
            name: self._subject_level(place, spectrum, self._mean_slope(name), unit)
            for place, (name, spectrum, unit) in enumerate(each, start=1)
        }

    def _mean_slope(self, column: str) -> Curves:
        """Its coefficient, or zero if the formula codes that column in another way."""
        coefs = self.coef_
        return (coefs[column] if column in coefs.ids else 0 * coefs[:1]).with_ids(["mean"])

    @one_thread()
    def coef_band(self, t: Any = None, level: float = 0.95, simultaneous: bool = False) -> Interval:
        """`coef_` at times t, with bands. They are NaN where the data cannot give them.

        Args:
            t: The times; `t_` unless given.
            level: The confidence level.
            simultaneous: Whether each band is to hold its whole function, or each time's value.

        Returns:
            The `estimate`, `lower` and `upper`, each columns x len(t) (x p).
        """
        found, times = self._coefficients, self.fitted.schema.times(t)
        estimate = self.coef_(times)
        widths = found.margins.at(times, share(level, "level"), simultaneous)
        if names := self._without_bands():
            warn(DataWarning(f"The subjects are too few for a band of {names}. {_TOO_FEW}"))
        widths[:, (times < found.span[0]) | (times > found.span[1])] = np.nan
        widths = widths.reshape(estimate.shape)
        return Interval(estimate, estimate - widths, estimate + widths)

    def coef_table(self, level: float = 0.95) -> pd.DataFrame:
        """One row for each column of the design, variable and time, with both of its bands."""
        near, wide = (self.coef_band(None, level, each) for each in (False, True))
        headings, shape = ("estimate", *BAND_HEADINGS), (len(self.coef_), len(self.t_), -1)
        numbers = {
            name: x.reshape(shape) for name, x in zip(headings, (*near, *wide[1:]), strict=True)
        }
        names = pd.DataFrame({"column": self.coef_.ids})
        return long_form(names, time_keys(self.fitted.schema, self.t_), numbers)

    def on_effects(self) -> str:
        """The tests of `anova`, as sentences."""
        p_values, sentences = self._anova.p_value, []
        for opening, chosen in (
            ("The curves change with", p_values <= SIGNIFICANT),
            ("There is no clear effect of", p_values > SIGNIFICANT),
        ):
            if terms := ", ".join(f"{x} (p = {p:.3g})" for x, p in p_values[chosen].items()):
                sentences.append(f"{opening} {terms}.")
        if terms := ", ".join(p_values.index[p_values.isna()]):
            sentences.append(f"The subjects are too few to test {terms}.")
        return " ".join(sentences) or "The formula has no term to test."

    def _findings(self) -> list[str]:
        return [self.on_effects(), *super()._findings()]

    def _tables(self) -> dict[str, Any]:
        return {"Terms": self._anova} | super()._tables()

    @property
    def _anova(self) -> pd.DataFrame:
        found = self._coefficients
        terms = pd.Index(found.formula.term_names[1:], name="term")
        return pd.DataFrame(found.tests, terms, TermTest._fields).astype({"df": int})

    def _without_bands(self) -> str:
        is_missing = np.isnan(self._coefficients.margins.widths[0, :, 0, 0, 0])
        return listed(repr(str(name)) for name in self.coef_.ids[is_missing])

    @one_thread()
    def anova(self) -> pd.DataFrame:
        """For each term, a test that it has no effect at any time.

        A term is tested beyond all the others, and on average over those that it is a part of.

        Returns:
            One row a term: its columns `df`, the degrees of freedom `subject_df` of its standard
            error, the largest |t| as `statistic`, and the `p_value`, which is at least 0.001.
        """
        table = self._anova
        if names := listed(map(repr, table.index[table.p_value.isna()])):
            warn(DataWarning(f"The subjects are too few to test {names}. {_TOO_FEW}"))
        return table

    @one_thread()
    def contrast(self, first: Any, second: Any = None, *, level: float = 0.95) -> Difference:
        """A combination of the coefficients, with its bands, its test and where it is not zero.

        Args:
            first: Weights, as a dictionary by the ids of `coef_`, or one such id. With `second`,
                values of the covariates instead, as a dictionary or as a table's rows.
            second: Other values of the covariates. The result is then first minus second.
            level: The confidence level.
        """
        found, level = self._coefficients, share(level, "level")
        if found.regression is None:
            raise ValueError(
                "A contrast needs the curves. Save the model with include_curves=True."
            )
        if second is None:
            rows = self._weights({first: 1} if isinstance(first, str) else first)
        else:
            rows = found.formula.matrix(_table(first)) - found.formula.matrix(_table(second))
        each = [found.regression.contrasts(row @ found.to_columns) for row in rows if row.any()]
        if len(each) < len(rows) or not all(one.is_testable for one in each):
            raise ValueError(f"This contrast is zero, or the subjects cannot test it. {_TOO_FEW}")
        t, names = found.regression.t, pd.DataFrame({"contrast": range(1, len(rows) + 1)})
        estimate = np.atleast_3d(combined(rows, self.coef_)(t))
        return Difference(
            **fields(findings(each, level), estimate, names, self.fitted.schema, t, level)
        )

    def _weights(self, given: Any) -> Array:
        names = list(self._coefficients.formula.names)
        if not isinstance(given, Mapping | pd.Series):
            raise TypeError(f"Give weights by name, such as {{{names[-1]!r}: 1}}, not {given!r}.")
        if unknown := [name for name in dict(given) if name not in names]:
            raise InputError(
                f"The design has no column {unknown[0]!r}, only {names}. To compare values of "
                "covariates, give ",
                Term("second"),
                " too.",
            )
        return finite_array([[given.get(name, 0) for name in names]], "The weights")

    def predict(self, covariates: Any) -> Curves:
        """The curves that these covariates predict for an average subject, on the data's scale.

        Args:
            covariates: A table or a dictionary with the formula's columns, or data that carry them.
        """
        table = _table(covariates)
        curves = combined(self._coefficients.formula.matrix(table), self.coef_)
        if (family := self.fitted.family).has_link:
            return self.fitted.tabulated(lambda t: family.mean(curves(t))).with_ids(table.index)
        return curves.with_ids(table.index)

    def adjusted(self, X: Any) -> Data:
        """The measurements as they would be at the mean of the design, for any other model.

        With a link they stay as they are, and carry the effects for a model of the same family.
        """
        found = self._coefficients
        data = as_pieces(X, self.fitted.schema.checked).draw(np.inf).data
        if data.labels.adjusted:
            return data.with_labels(replace(data.labels, adjusted=False))
        rows = (
            found.formula.matrix(covariate_table(data.labels)) - np.linalg.inv(found.to_columns)[0]
        )
        return less(
            data,
            combined(rows, self.coef_ if data.labels.deriv else found.estimate),
            self.fitted.family.has_link,
        )


def _table(covariates: Any) -> pd.DataFrame:
    if isinstance(covariates, Labelled):
        return covariate_table(covariates.labels)
    if not isinstance(covariates, Mapping | pd.Series | pd.DataFrame):
        raise TypeError(f"Give the covariates as a DataFrame or a dictionary, not {covariates!r}.")
    is_one = not any(np.ndim(column) for _, column in covariates.items())
    return (
        pd.DataFrame(dict(covariates), [0])
        if is_one and len(covariates)
        else pd.DataFrame(covariates)
    )
