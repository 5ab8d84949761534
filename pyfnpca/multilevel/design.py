"""A study's formula and subjects, as the matrices that the model is fitted with."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..core.arrays import Array, Indices
from ..core.errors import InputError, Term, option
from ..data.formula import Formula, covariate_table
from ..data.labels import Labels
from ..inference.units import subject_groups
from ..model.layout import Layout
from .effects import Slopes
from .estimation import MIN_SUBJECTS, has_both_levels

_ROUNDING = 1e-6


def require_both_levels(subjects: Indices) -> None:
    if not has_both_levels(subjects):
        raise InputError(
            f"Two levels need {MIN_SUBJECTS} subjects, of whom two have several curves. Say "
            "whose each curve is with ",
            option("subjects"),
            ", or read a long table with ",
            option("repeat"),
            ".",
        )


@dataclass(frozen=True)
class Design:
    """The layout's design has orthonormal columns, so its first stands for the mean of all curves.

    Attributes:
        to_columns: From the coefficients of those to the coefficients of the formula's.
        visit_kinds: If the formula is that of the visits.
    """

    layout: Layout
    to_columns: Array
    formula: Formula | None
    slopes: Slopes | None
    visit_kinds: Any

    @classmethod
    def of(
        cls,
        labels: Labels,
        formula: Formula | None = None,
        slopes: Slopes | None = None,
        by_visit: bool = False,
        remedy: tuple[Any, ...] = ("Drop some of its terms.",),
    ) -> Self:
        """Subjects get a level if they have enough curves for one."""
        table = covariate_table(replace(labels, covariates=None) if by_visit else labels)
        subjects, ones = subject_groups(labels), np.ones((len(table), 1))
        axes, triangle = np.linalg.qr(ones if formula is None else formula.matrix(table))
        unit = triangle[0, 0]
        random = ones if slopes is None else slopes.at(table)
        subjects = subjects if has_both_levels(subjects) else np.arange(len(table))
        layout = Layout(axes * unit, subjects, random)
        if slopes is not None:
            _check_slopes(layout, slopes)
        n_between, n_within = layout.n_fitted
        left = len(layout.sizes) - n_between, len(table) - int(layout.ranks.sum()) - n_within
        if layout.has_repeats and min(left) < 1:
            where = "between" if left[0] < 1 else "within"
            raise InputError(f"The design leaves no variation {where} subjects. ", *remedy)
        kinds = np.unique(labels.visits) if by_visit and labels.visits is not None else None
        return cls(layout, np.linalg.inv(triangle) * unit, formula, slopes, kinds)


def _check_slopes(layout: Layout, slopes: Slopes) -> None:
    columns = layout.random[:, 1:]
    outside = columns - layout.design @ np.linalg.lstsq(layout.design, columns)[0]
    varying = Layout.of(layout.design, layout.subjects).within(columns)
    for name, beyond, within in zip(slopes.names, outside.T, varying.T, strict=True):
        if beyond.std() > _ROUNDING:
            raise InputError(
                Term("random"), f" has {name!r}, which the formula lacks. Add it there."
            )
        if within.std() < _ROUNDING:
            raise InputError(
                f"{name!r} does not vary within any subject, so subjects cannot have slopes of "
                "their own. Take it out of ",
                Term("random"),
                ".",
            )
