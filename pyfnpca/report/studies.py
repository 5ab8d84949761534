"""The parts of a report on covariates, repeated curves and groups."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import pandas as pd

from ..analysis.groups import GroupComparison, compare_groups
from ..core.times import as_times, describe_time
from ..estimator.base import CurveEstimator
from ..inference.units import subject_groups
from ..linear.fpca import FPCA
from ..multilevel.estimation import has_both_levels
from ..multilevel.estimator import LevelsEstimator
from ..multilevel.mixed_model import FunctionalMixedModel
from ..multilevel.multilevel_fpca import MultilevelFPCA

MOST_CURVES = 100_000  # for a multilevel fit that nobody asked for, since it holds them in memory
MOST_COMPONENTS = 3


@dataclass(frozen=True)
class Study:
    """A part is None where it does not apply."""

    levels: LevelsEstimator | None
    no_levels: str  # why not, though the subjects have several curves
    groups: GroupComparison | None
    mixed: FunctionalMixedModel | None = None

    @classmethod
    def of(cls, model: CurveEstimator, X: Any, groups: Any, random_state: int) -> Self:
        compared = None
        if groups is not None:
            screen = model.fitted.settings.get("screen", True)
            compared = compare_groups(X, groups, model, screen=screen, random_state=random_state)
        if isinstance(model, FunctionalMixedModel):
            return cls(model if model.levels.known else None, "", compared, model)
        if isinstance(model, MultilevelFPCA):
            return cls(model, "", compared)
        if not has_both_levels(subject_groups(model.fitted.labels)):
            return cls(None, "", compared)
        if model.n_curves_ > MOST_CURVES:
            return cls(None, "At this size it takes long; `MultilevelFPCA` gives it.", compared)
        count = min(model.n_components_, MOST_COMPONENTS)
        levels = MultilevelFPCA(count, count, **_shared_settings(model))
        try:
            return cls(levels.fit(X), "", compared)
        except ValueError as error:
            return cls(None, str(error), compared)

    @cached_property
    def terms(self) -> pd.DataFrame:
        assert self.mixed is not None
        return self.mixed.anova()

    def on_effects(self) -> str | None:
        return self.mixed and self.mixed.on_effects()

    def on_levels(self) -> str | None:
        return self.levels and self.levels.on_levels()

    def on_groups(self) -> str | None:
        return self.groups.verdict() if self.groups else None

    def time(self, value: Any) -> str:
        """An end of a region."""
        assert self.groups is not None
        return describe_time(as_times([value])[0], self.groups.means.dated)


def pooled(model: CurveEstimator, X: Any) -> tuple[CurveEstimator, Any]:
    """The model of single curves that the rest of a page describes, and its curves."""
    if not isinstance(model, LevelsEstimator):
        return model, X
    X = model.adjusted(X) if isinstance(model, FunctionalMixedModel) else X
    count = max(len(model.levels.between.kept), len(model.levels.within.kept))
    return FPCA(count, **_shared_settings(model)).fit(X), X


def _shared_settings(model: CurveEstimator) -> dict[str, Any]:
    names = MultilevelFPCA().get_params().keys() & FPCA().get_params().keys()
    return {name: value for name, value in model.fitted.settings.items() if name in names}
