"""A regression's outcome and covariates, as numbers."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d

from ..core.arrays import Array, finite_array, whole_number
from ..core.errors import InputError, Term
from ..core.limits import MAX_COVARIATES
from ..core.records import Recordable

FAMILIES = "auto", "gaussian", "binomial"


def coded_outcome(table: pd.DataFrame, family: str) -> tuple[Array, Any]:
    """The outcome, and for a yes/no one its two values in order, else None."""
    y = column_or_1d(table.to_numpy().squeeze(axis=1) if table.shape[1] == 1 else table)
    y = pd.Series(y).infer_objects()
    if y.dtype.kind in "fc":
        finite_array(y, "y")
    classes, codes = np.unique(y.tolist(), return_inverse=True)
    if len(classes) < 2:
        raise InputError(Term("y"), " has one class or value only, so there is nothing to predict.")
    if len(classes) == 2 and family != "gaussian":
        return codes.astype(float), classes
    if family == "binomial" or y.dtype.kind not in "fiub":
        kind = "continuous" if y.dtype.kind == "f" else "multiclass"
        raise InputError(
            Term("y"),
            f" has {len(classes)} values ({kind}), such as {classes[:3].tolist()}. Only binary "
            "classification is supported. Give two values, or give numbers with ",
            Term("family", '"gaussian"'),
            ".",
        )
    return finite_array(y, "y"), None


@dataclass(frozen=True)
class Covariates(Recordable):
    """Numbers stay as they are. Other columns get an indicator for each level but the first."""

    kind = "covariates"
    columns: tuple[str, ...]
    levels: tuple[Any, ...]  # for each column a list of text, or None

    @classmethod
    def of(cls, table: pd.DataFrame) -> Self:
        table = table.infer_objects()
        if timed := [name for name, column in table.items() if column.dtype.kind in "mM"]:
            raise ValueError(f"Covariate {timed[0]!r} holds times. Give them as numbers of days.")
        levels = tuple(
            None
            if column.dtype.kind in "fiub"
            else list(map(str, pd.Categorical(column).remove_unused_categories().categories))
            for _, column in table.items()
        )
        result = cls(_columns(table), levels)
        whole_number(len(result.names), "The number of covariates and levels", 0, MAX_COVARIATES)
        return result

    @property
    def names(self) -> list[str]:
        return [
            name
            for column, levels in zip(self.columns, self.levels, strict=True)
            for name in ([column] if levels is None else [f"{column}={x}" for x in levels[1:]])
        ]

    def matrix(self, table: pd.DataFrame) -> Array:
        given = _columns(table)
        if isinstance(table.columns, pd.RangeIndex) and len(given) == len(self.columns):
            given = self.columns
        if not set(self.columns) <= set(given) or (given and not self.columns):
            raise InputError(
                f"The model has the covariates {list(self.columns)}, but ",
                Term("covariates"),
                f" has {list(given)}. Pass the same ones.",
            )
        parts = [np.empty((len(table), 0))]
        for name, levels in zip(self.columns, self.levels, strict=True):
            column = table.iloc[:, given.index(name)]
            if levels is None:
                parts.append(finite_array(column, f"Covariate {name!r}"))
            elif unknown := sorted(set(column.astype(str)) - set(levels)):
                raise ValueError(
                    f"Covariate {name!r} has the level {unknown[0]!r}, which the fit did not see. "
                    f"Use one of {list(levels)}."
                )
            else:
                parts += [column.astype(str).eq(level).to_numpy(float) for level in levels[1:]]
        return np.column_stack(parts)


def _columns(table: pd.DataFrame) -> tuple[str, ...]:
    return tuple(name if isinstance(name, str) else f"x{name}" for name in table.columns)
