"""Do groups of curves differ, and where?"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ..core.arrays import Array, Indices, Mask, share, whole_number
from ..core.errors import InputError, Term
from ..core.limits import MAX_GROUPS, MAX_RESAMPLES
from ..core.times import as_dates
from ..core.warning import DataWarning, quiet, warn
from ..data.curves import Curves
from ..data.matching import aligned, has_ids, require_filled
from ..data.observations import Observations
from ..data.schema import Schema
from ..estimator.base import CurveEstimator
from ..estimator.contract import empty_sentences
from ..inference.intervals import Interval
from ..inference.testing import ROUNDING
from ..inference.units import Units, is_sequence, originals, subject_groups
from ..linear.fpca import FPCA
from ..model.latent import totals
from ..model.moments import unstack_variables
from .contrasts import MIN_UNITS, Contrasts, contrasts, pairs
from .pseudo_curves import pseudo_curves, shared_range

# Completing this share of a group's curves hides at most as much of a difference.
_FEW_PARTIAL = 0.05
_MAX_DEFAULT_TIMES = 500


@dataclass(frozen=True)
class GroupComparison:
    """The result of `compare_groups`. A difference is the second group's mean minus the first's.

    With two groups, arrays are len(t) (x p). With more, they have a first axis for the `pairs`.

    Attributes:
        p_value: For the hypothesis that all groups have the same mean curve.
        least_p_value: The least that so many subjects and permutations could give.
        means: Each group's mean, as `Curves` with the groups as ids.
        sizes: Each group's number of subjects.
        design: Whether the groups vary "between" subjects, "within" them, or are "mixed".
        pairs: The (first, second) groups of each difference.
        t: The times.
        level: The confidence level.
        difference: Its `estimate`, and the `lower` and `upper` edges of the pointwise band.
        difference_simultaneous: The band that holds all the differences at all times together.
        statistic: The difference over its standard error: Welch's t, or the paired t.
        p_values: For each time, allowing for all the others.
        regions: The stretches of time over which the groups differ, with the largest difference
            in each. There are some just if the test rejects at this level.
        is_in_region: Whether each time lies in one of those.
        scores: Given a model, a table like `table()` for its components, counted from 1.
    """

    p_value: float
    least_p_value: float = field(repr=False)
    means: Curves = field(repr=False)
    sizes: dict[Any, int]
    design: str
    pairs: list[tuple[Any, Any]] = field(repr=False)
    t: Array = field(repr=False)
    level: float
    difference: Interval = field(repr=False)
    difference_simultaneous: Interval = field(repr=False)
    statistic: Array = field(repr=False)
    p_values: Array = field(repr=False)
    regions: pd.DataFrame = field(repr=False)
    is_in_region: Mask = field(repr=False)
    scores: pd.DataFrame | None = field(repr=False)

    def table(self) -> pd.DataFrame:
        """One row for each pair, variable and time, with the difference, its bands and its test."""
        arrays = *self.difference, *self.difference_simultaneous[1:], self.statistic, self.p_values
        shape = len(self.pairs), len(self.t), -1
        return _table(self.pairs, _keys(self.means, self.t), [x.reshape(shape) for x in arrays])


def compare_groups(
    data: Any,
    groups: Any,
    model: CurveEstimator | None = None,
    *,
    t: Any = None,
    level: float = 0.95,
    n_permutations: int = 999,
    screen: bool = True,
    random_state: Any = 0,
) -> GroupComparison:
    """Compare the mean curves of two or more groups, with a test that moves whole subjects.

    A subject counts once in a group, however many curves it has there. If subjects are in several
    groups, such as before and after, they are compared with themselves. The test looks at single
    times and at runs of them, so it finds both narrow and broad differences.

    Args:
        data: The curves, complete or sparse. Give them `subjects` if some subjects have several.
        groups: Each curve's group. A Series is matched by its index, if that holds the ids or the
            subjects. Groups are sorted, unless they are categorical.
        model: A fitted model, to compare its scores as well.
        t: The times at which to compare; those of the data unless given. Sparse curves are
            compared only where every group has points.
        level: The confidence level.
        n_permutations: The number of permutations. A design with few enough gets all of them.
        screen: Whether to set aside gross values, as in `FPCA`.
        random_state: A seed or a numpy `Generator`.

    Examples:
        >>> t, groups = np.linspace(0, 1, 21), np.repeat(["control", "treated"], 20)
        >>> values = np.random.default_rng(0).normal(size=(40, 1)) * np.sin(3 * t)
        >>> result = compare_groups(values + np.outer(groups == "treated", t**4), groups)
        >>> result.p_value, result.pairs
        (0.001, [('control', 'treated')])
    """
    level, rng = share(level, "level"), np.random.default_rng(random_state)
    fewest = int(np.ceil(1 / (1 - level) - 1 - 1e-9))
    whole_number(n_permutations, "n_permutations", fewest, MAX_RESAMPLES)
    if not isinstance(model, CurveEstimator | None):
        raise TypeError(f"model must be a fitted model such as FPCA, not {model!r}.")
    with quiet():
        linear = FPCA(1, t=getattr(model, "t_", None), screen=screen).fit(data)
    schema, representation = linear.fitted.schema, linear.components.representation
    with quiet():
        curves = schema.whole(data)
    labels = aligned(groups, curves.labels, "groups", has_ids(data))
    require_filled(labels, curves.labels, "groups")
    is_empty, set_aside = np.isnan(linear.scores_[:, 0]), linear.fitted.set_aside
    for note in (
        *(set_aside.sentences() if set_aside else ()),
        *empty_sentences(curves.labels[is_empty]),
    ):
        warn(DataWarning(note))
    measured = np.flatnonzero(~is_empty)
    curves, (codes, names) = curves[measured], _coded(labels.iloc[measured])
    whose = np.arange(len(curves)) if is_sequence(curves.labels) else subject_groups(curves.labels)
    (subjects, cell_groups), firsts, cells = np.unique(
        [whose, codes], axis=1, return_index=True, return_inverse=True
    )
    sizes = dict(zip(names, np.bincount(cell_groups).tolist(), strict=True))
    _require_enough(subjects, cell_groups, names, "subject(s)")

    def cell_means(rows: Array) -> Array:
        return totals(rows, cells) / np.bincount(cells)[:, None]

    def compared(values: Array) -> Contrasts:
        return contrasts(values, subjects, cell_groups, units, level, n_permutations, rng)

    times = _times(schema, t)
    if isinstance(curves, Observations) and _are_sparse(representation.is_partial(curves), codes):
        start, end = shared_range(curves, codes)
        times = times[(start <= times) & (times <= end)]
        if not len(times):
            raise InputError(Term("t"), f" must lie where every group has points: {start, end}.")
        coefs = pseudo_curves(representation, curves, cells, cell_groups)
    else:
        coefs = cell_means(representation.coefficients(curves))

    def as_curves(rows: Array, ids: Any = None) -> Curves:
        stacked = unstack_variables(rows, schema.variable_shape)
        return schema.labelled(Curves(representation.basis, stacked), ids)

    values, counts = np.atleast_3d(as_curves(coefs)(times)), np.bincount(cell_groups)
    residuals = values - (totals(values, cell_groups) / counts[:, None, None])[cell_groups]
    residuals = (residuals / (residuals.std(axis=(0, 1)) + 1e-300)).reshape(len(values), -1)
    fewest_blocks = -(-MIN_UNITS * len(values) // int(counts.min()))
    units = Units.of(curves.labels, originals(curves), residuals, len(names), fewest_blocks)
    units = units._replace(codes=units.codes[firsts])
    _require_enough(units.codes, cell_groups, names, "subject(s) that are no copies")
    found = compared(values)
    if found.least_p_value > 1 - level + ROUNDING:
        warn(DataWarning(too_few(found.least_p_value, level)))
    means = as_curves(found.weights @ coefs, names)
    named_pairs = [(names[a], names[b]) for a, b in pairs(len(names))]
    shape = (-1,) * (len(names) > 2) + (len(times), *schema.variable_shape)
    estimate, lower, upper, *wide, statistic, p_values = (x.reshape(shape) for x in _columns(found))
    scores = None
    if model is not None:
        of_scores = compared(cell_means(np.asarray(model.transform(data))[measured])[:, None])
        components = {"component": range(1, model.n_components_ + 1)}
        scores = _table(named_pairs, components, _columns(of_scores))
    kinds = set(np.bincount(subjects))
    return GroupComparison(
        float(found.region_p_values.min()),
        found.least_p_value,
        means,
        sizes,
        "between" if kinds == {1} else "within" if kinds == {len(names)} else "mixed",
        named_pairs,
        times,
        level,
        Interval(estimate, lower, upper),
        Interval(estimate, *wide),
        statistic,
        p_values,
        _regions(found, _table(named_pairs, _keys(means, times), _columns(found))),
        found.is_in_region.reshape(shape),
        scores,
    )


def too_few(least_p_value: float, level: float) -> str:
    return (
        f"With so few subjects, no difference can reach p = {1 - level:.3g}: the least p-value "
        f"is {least_p_value:.3g}. At 0.05, it takes 6 pairs, or two groups of 4."
    )


def _require_enough(units: Indices, groups: Indices, names: list[Any], what: str) -> None:
    counts = np.bincount(np.unique([units, groups], axis=1)[1])
    if counts.min() < MIN_UNITS:
        raise ValueError(
            f"Group {names[counts.argmin()]!r} has {counts.min()} {what}, and a comparison needs "
            f"{MIN_UNITS}. Leave it out, or join it to another."
        )


def _keys(means: Curves, t: Array) -> dict[str, Any]:
    keys = {"t": as_dates(t) if means.dated else t}
    if means.variable_shape:
        return {"variable": means.variables or range(means.n_variables), **keys}
    return keys


def _regions(found: Contrasts, table: pd.DataFrame) -> pd.DataFrame:
    p_value, is_in = (x.swapaxes(1, 2).ravel() for x in (found.region_p_values, found.is_in_region))
    side = np.sign(table["difference"]) * is_in
    runs = (side.diff().ne(0) | (table.index % found.difference.shape[1] == 0)).cumsum()
    inside = table.assign(p_value=p_value)[side != 0].groupby(runs)
    regions = inside[list(table.columns[: table.columns.get_loc("t")])].first()
    return regions.assign(
        start=inside["t"].min(),
        end=inside["t"].max(),
        difference=inside["difference"].agg(lambda values: max(values, key=abs)),
        p_value=inside["p_value"].min(),
    ).reset_index(drop=True)


def _coded(labels: pd.DataFrame) -> tuple[Indices, list[Any]]:
    if labels.shape[1] != 1:
        raise InputError(Term("groups"), f" must be one column, not {labels.shape[1]}.")
    groups = pd.Categorical(labels.iloc[:, 0]).remove_unused_categories()
    if not 2 <= len(groups.categories) <= MAX_GROUPS:
        raise InputError(
            Term("groups"),
            f" has {len(groups.categories)} different value(s), but must have 2 to {MAX_GROUPS}. "
            "To relate curves to a measurement, use ",
            Term("FunctionalRegression"),
            ".",
        )
    return groups.codes.astype(np.intp), groups.categories.tolist()


def _are_sparse(is_partial: Mask, groups: Indices) -> bool:
    return bool((np.bincount(groups, is_partial) > _FEW_PARTIAL * np.bincount(groups)).any())


def _times(schema: Schema, t: Any) -> Array:
    times = np.unique(schema.times(t))
    return times if t is not None else times[:: -(-len(times) // _MAX_DEFAULT_TIMES)]


def _columns(found: Contrasts) -> list[Array]:
    estimate, error = found.difference, found.error
    multiples = -found.pointwise, found.pointwise, -found.simultaneous, found.simultaneous
    edges = [estimate + multiple * error for multiple in multiples]
    return [estimate, *edges, estimate / error, found.p_values]


def _table(named_pairs: list[Any], keys: dict[str, Any], columns: list[Array]) -> pd.DataFrame:
    """From `_columns`, with time running fastest."""
    names = "difference", "lower", "upper", "lower_simultaneous", "upper_simultaneous"
    numbers = zip((*names, "statistic", "p_value"), columns, strict=True)
    rows = pd.MultiIndex.from_product(keys.values(), names=list(keys)).to_frame(index=False)
    table = pd.DataFrame(named_pairs, columns=["first", "second"]).merge(rows, how="cross")
    return table.assign(**{name: values.swapaxes(1, 2).ravel() for name, values in numbers})
