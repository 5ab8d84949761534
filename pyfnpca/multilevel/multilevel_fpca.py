"""The estimator for curves that come several to a subject."""

from typing import Any, Self

import numpy as np
import pandas as pd

from ..basis.basis import Basis
from ..core.arrays import whole_number
from ..core.errors import InputError, Term, option
from ..core.limits import MAX_VISIT_KINDS
from ..data.curves import Curves
from ..data.formula import Formula
from ..data.inputs import Data
from ..inference.units import subject_groups
from .design import Design, require_both_levels
from .estimator import LevelsEstimator


class MultilevelFPCA(LevelsEstimator):
    """Components between subjects and within them (Di, Crainiceanu, Caffo and Punjabi 2009).

    A curve is the mean, plus its subject's deviation, plus its own. The data need `subjects`. A
    curve's scores are the `n_between` of its subject, and then its own `n_within`.

    Args:
        n_between: The number of components between subjects.
        n_within: The number within them.
        visit_means: Whether each kind of visit, from the data's `visits`, has a mean of its own.
        t: The times of data that carry none.
        basis: The basis for smoothing, as in `FPCA`.
        lam: The weight of the penalty that smooths complete curves, as in `FPCA`.
        variable_weights: Each variable's weight in the inner product, as in `FPCA`.
        deriv: Use this derivative in place of the curves, as in `FPCA`.
        screen: Whether to set aside gross values, as in `FPCA`.
        family: As in `FPCA`.

    Attributes:
        between_: The level of subjects, as an `FPCA`: `harmonics_`, `eigenvalues_`,
            `explained_variance_ratio_` (of that level), and `scores_` and `ids_` for each subject.
        within_: The level of curves, with `scores_` and `ids_` for each curve.
        between_share_: The share of the variance, without noise, that lies between subjects.
        mean_: The mean, as `Curves`.
        visit_means_: With `visit_means`, the mean of each kind, as `Curves` with the kinds as ids.
        noise_share_: The share of the measurements' variance that is noise.
        noise_variance_: The variance of a measurement about its curve, for each variable.

    Examples:
        >>> from pyfnpca import Observations
        >>> rng, t = np.random.default_rng(0), np.linspace(0, 1, 21)
        >>> subjects = np.repeat(range(100), 3)
        >>> values = rng.normal(0, 3, (100, 1))[subjects] * np.sin(2 * np.pi * t)
        >>> values += rng.normal(0, 1, (300, 1)) * np.cos(2 * np.pi * t)
        >>> model = MultilevelFPCA(1, 1).fit(Observations(values, t, subjects=subjects))
        >>> round(model.between_share_, 1), model.between_.scores_.shape, model.scores_.shape
        (0.9, (100, 1), (300, 2))
    """

    kind = "MultilevelFPCA"

    def __init__(
        self,
        n_between: int = 2,
        n_within: int = 2,
        *,
        visit_means: bool = False,
        t: Any = None,
        basis: Basis | None = None,
        lam: float | str = "auto",
        variable_weights: Any = None,
        deriv: int = 0,
        screen: bool = True,
        family: str = "auto",
    ) -> None:
        self.n_between = n_between
        self.n_within = n_within
        self.visit_means = visit_means
        self.t = t
        self.basis = basis
        self.lam = lam
        self.variable_weights = variable_weights
        self.deriv = deriv
        self.screen = screen
        self.family = family

    def _check_settings(self) -> None:
        super()._check_settings()
        if not isinstance(self.visit_means, bool | np.bool_):
            raise InputError(Term("visit_means"), " must be ", Term("True or False"), ".")

    def _design(self, data: Data) -> Design:
        require_both_levels(subject_groups(data.labels))
        if not self.visit_means:
            return Design.of(data.labels)
        if data.visits is None:
            raise InputError(
                Term("visit_means"),
                " needs each curve's kind of visit. Give the data ",
                option("visits"),
                ", or read a long table with ",
                option("repeat"),
                ".",
            )
        visits = pd.DataFrame({"visit": data.visits})
        count = visits.visit.nunique()
        whole_number(count, "The number of kinds of visit with a mean", 1, MAX_VISIT_KINDS)
        formula = Formula.of("C(visit)" if count > 1 else "1", visits)
        remedy = "Set ", Term("visit_means", False), "."
        return Design.of(data.labels, formula, by_visit=True, remedy=remedy)

    def refitted(self, X: Any) -> Self:
        # The means of the visits are already off the curves of `sample_`.
        model = type(self)(**self.fitted.settings)
        model.visit_means &= not getattr(getattr(X, "labels", None), "adjusted", False)
        return model.fit(X)

    @property
    def visit_means_(self) -> Curves:
        if (effects := self.levels.design) is None:
            raise AttributeError("This model has one mean. Fit it with visit_means=True.")
        kinds = effects.visit_kinds
        return (effects.at(pd.DataFrame({"visit": kinds})) + self.mean_).with_ids(kinds)
