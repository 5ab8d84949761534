"""The coefficient functions of a design, and how far they may be from the truth."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from ..core.arrays import Array, Indices
from ..core.records import Recordable
from ..data.curves import Curves
from ..data.formula import Formula, covariate_table
from ..data.inputs import Data
from ..data.observations import Observations
from ..estimator.contract import Training
from ..estimator.derivatives import Differentiation
from ..inference.contrasts import Contrasts, findings
from ..inference.difference import tested_times, whole_multiples
from ..inference.linear_model import MIN_UNITS, LinearModel, standardised
from ..inference.pseudo_curves import pseudo_curves, shared_range
from ..inference.units import Units, originals
from ..model.moments import stack_variables, unstack_variables
from ..representation.interface import Representation
from .design import Design
from .effects import Effects, combined
from .shrinkage import Shrinkage

_N_DRAWS = 999
_LEVELS = np.array([0.5, 0.8, 0.9, 0.95, 0.99])  # of the bands that are kept; others lie between


@dataclass(frozen=True)
class LeastSquaresFit(Recordable):
    """Least squares of the training curves. It holds them, so a model file has it on request."""

    kind = "curve_regression"
    model: LinearModel
    units: Indices
    correlations: Array
    curves: Curves
    t: Array  # at which it is tested

    @cached_property
    def contrasts(self) -> Contrasts:
        units = Units(self.units, self.correlations)
        return Contrasts(self.model, units, np.atleast_3d(self.curves(self.t)), _N_DRAWS)


@dataclass(frozen=True)
class Margins(Recordable):
    """Of the coefficients' bands. They are NaN where the subjects cannot give them."""

    kind = "margins"
    t: Array
    freedom: Array
    # Pointwise, then simultaneous x columns x levels x times x variables, over Student's t.
    widths: Array

    def at(self, t: Array, level: float, simultaneous: bool) -> Array:
        """Half the widths, as columns x len(t) x variables."""
        places = special.ndtri((1 + np.append(_LEVELS, level)) / 2)
        shares = [np.interp(places[-1], places[:-1], each) for each in np.eye(len(_LEVELS))]
        widths = np.einsum("l,cltv->cvt", shares, self.widths[int(simultaneous)])
        widths = widths * special.stdtrit(self.freedom, (1 + level) / 2)[:, None, None]
        return np.apply_along_axis(lambda each: np.interp(t, self.t, each), 2, widths).mT


class TermTest(NamedTuple):
    df: int
    subject_df: float
    statistic: float
    p_value: float


@dataclass(frozen=True)
class CoefficientFunctions(Recordable):
    """Margins and tests are found when they are first needed, or when the model is saved."""

    kind = "coefficient_functions"
    formula: Formula
    estimate: Curves  # of the curves themselves, whatever the derivative that is analysed
    deriv: int
    span: tuple[float, float]  # where every level of every category has points
    to_columns: Array
    to_terms: Array  # to the effects of each term, averaged over those that it is a part of
    regression: LeastSquaresFit | None
    saved: tuple[Margins, Array] | None = None

    @property
    def functions(self) -> Curves:
        """Those of what is analysed."""
        return self.estimate.derivative(self.deriv) if self.deriv else self.estimate

    @cached_property
    def margins(self) -> Margins:
        if self.regression is None:
            assert self.saved is not None
            return self.saved[0]
        found = list(map(self.regression.contrasts, self.to_columns))
        widths = np.full((2, len(found), len(_LEVELS), *found[0].estimate.shape), np.nan)
        estimates = np.atleast_3d(self.functions(self.regression.t))
        for column, each in enumerate(found):
            if each.is_testable:
                near = each.pivots.pointwise(_LEVELS)
                shift = np.ravel((estimates[column] - each.estimate) / each.error)
                wide = whole_multiples(each.pivots.simultaneous(_LEVELS)[:, None], near, shift)
                usual = special.stdtrit(each.freedom, (1 + _LEVELS[:, None]) / 2)
                multiples = np.reshape([near / usual, wide / usual], widths[:, column].shape)
                widths[:, column] = multiples * each.error
        return Margins(self.regression.t, np.array([each.freedom for each in found]), widths)

    @cached_property
    def tests(self) -> Array:
        """A `TermTest` for each term but the intercept, as a row."""
        if self.regression is None:
            assert self.saved is not None
            return self.saved[1]
        terms = self.formula.terms
        rows = [self._test(self.to_terms[terms == term]) for term in range(1, terms.max() + 1)]
        return np.reshape(rows, (-1, len(TermTest._fields)))

    def _test(self, columns: Array) -> TermTest:
        """Of each column, and each difference of two: for a category, of every pair of levels."""
        assert self.regression is not None
        rows = [*columns, *(second - first for first, second in combinations(columns, 2))]
        found = [each for each in map(self.regression.contrasts, rows) if each.is_testable]
        if not found:
            return TermTest(len(columns), np.nan, np.nan, np.nan)
        result, freedom = findings(found, 0.95), min(each.freedom for each in found)
        largest = np.abs(result.estimate / result.error).max()
        return TermTest(len(columns), freedom, largest, result.p_value)

    def _fields(self) -> dict[str, Any]:
        return super()._fields() | {"saved": (self.margins, self.tests)}


def fit_effects(
    design: Design, data: Data, training: Training, representation: Representation, fitted: Array
) -> tuple[Array, Effects]:
    """The mean's stacked coefficients, and the effects about it. `fitted` is the model's guess."""
    assert design.formula is not None
    found = coefficients = _coefficients(design, data, training, representation, fitted)
    if design.visit_kinds is None and training.measured is not None:
        # Derivatives were smoothed with no regard to the design, which shrinks its effects.
        [step] = (each for each in training.schema.steps if isinstance(each, Differentiation))
        measured = training.measured.draw(np.inf).data
        deriv = step.order - measured.labels.deriv
        if deriv:
            coefficients = _coefficients(
                design, measured, training, step.representation, None, deriv
            )
    mean = combined(np.linalg.inv(design.to_columns)[:1], found.estimate)
    coefs = found.estimate.coefs
    functions = Curves(mean.basis, np.vstack([coefs[:1] - mean.coefs, coefs[1:]]))
    kept = coefficients if design.visit_kinds is None else None
    effects = Effects(
        design.formula,
        training.schema.labelled(functions),
        design.visit_kinds,
        kept,
        representation.family.has_link,
    )
    return stack_variables(mean.coefs)[0], effects


def _coefficients(
    design: Design,
    data: Data,
    training: Training,
    representation: Representation,
    fitted: Array | None,
    deriv: int = 0,
) -> CoefficientFunctions:
    layout, formula, basis = design.layout, design.formula, representation.basis
    assert formula is not None

    def as_curves(rows: Array) -> Curves:
        return Curves(basis, unstack_variables(rows, data.variable_shape))

    rows, span = pseudo_curves(representation, data, layout.design, fitted), _span(design, data)
    t = tested_times(training.schema, None)
    t = t[(span[0] <= t) & (t <= span[1])]
    values = standardised(np.atleast_3d(as_curves(rows)(t)))
    model = LinearModel.of(layout, values)
    units = model.units(data.labels, originals(data), values)
    if units.size < MIN_UNITS:
        raise ValueError(
            f"Effects need {MIN_UNITS} subjects, or curves that are no copies, but there are "
            f"{units.size}. Add more. To describe one subject, leave the subjects out."
        )
    to_terms, estimate = _to_terms(design, model), model.weights @ rows
    if isinstance(data, Observations) and training.smoothing.lam == "auto":
        shrinkage = Shrinkage.of(representation, model, units, rows, to_terms, formula.terms, deriv)
        estimate, rows = shrinkage.estimate, rows @ shrinkage.light.T if deriv else rows
    curves = as_curves(rows).derivative(deriv) if deriv else as_curves(rows)
    regression = LeastSquaresFit(model, *units, curves, t)
    functions = as_curves(design.to_columns @ estimate)
    return CoefficientFunctions(
        formula, functions, deriv, span, design.to_columns, to_terms, regression
    )


def _to_terms(design: Design, model: LinearModel) -> Array:
    """Each term's columns lose what the terms that they contain explain, as in tests of type II."""
    assert design.formula is not None
    from_columns = np.linalg.inv(design.to_columns)
    root = np.linalg.solve(np.linalg.cholesky(model.covariance), from_columns)
    change = np.eye(len(root))
    for column, parts in enumerate(design.formula.is_marginal.T):
        change[parts, column] = -np.linalg.lstsq(root[:, parts], root[:, column])[0]
    return np.linalg.solve(change, design.to_columns)


def _span(design: Design, data: Data) -> tuple[float, float]:
    assert design.formula is not None
    table, ends = covariate_table(data.labels), [data.domain]
    for name in design.formula.categories if design.visit_kinds is None else ():
        ends.append(shared_range(data, table[name].factorize()[0]))
    return max(each[0] for each in ends), min(each[1] for each in ends)
