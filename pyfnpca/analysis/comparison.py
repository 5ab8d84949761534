"""Choosing the method and the number of components by cross-validation."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from html import escape
from itertools import product
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from ..basis.basis import Basis
from ..core.arrays import Array, Indices, whole_number
from ..core.errors import InputError, Term
from ..core.jobs import each, one_thread
from ..core.limits import MAX_NONLINEAR_COMPONENTS
from ..core.progress import track
from ..core.warning import quiet
from ..data.inputs import Data, as_data
from ..data.pieces import as_pieces
from ..estimator.misfit import hidden_errors
from ..inference.units import clusters, subject_groups
from ..linear.eigenproblem import RankError
from ..timing.aligner import require_dense
from ..timing.elastic import ElasticFPCA

METHODS = ("linear", "nonlinear", "elastic")
# A simpler model is preferred unless the best beats it by more than this share of the RMSE.
TOLERANCE = 0.05
_MAX_CURVES = 5_000

Folds = list[tuple[Indices, Indices]]


class _Table(pd.DataFrame):
    """A DataFrame that shows its note. What is taken from it is a plain one."""

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n{self.attrs.get('note', '')}".rstrip()

    def _repr_html_(self) -> str:
        return f"{self.to_html()}<p>{escape(self.attrs.get('note', ''))}</p>"


@one_thread()
def compare(
    data: Any,
    n_components: int | Iterable[int] = (1, 2, 3),
    cv: Any = 5,
    random_state: int | None = 0,
    *,
    basis: Basis | None = None,
    variable_weights: Any = None,
    elastic: bool = False,
    family: str = "auto",
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Cross-validate linear and nonlinear FPCA, and recommend one model.

    The error is on points of held-out curves that were hidden from the scoring, so fitting noise
    cannot favour more components or a bend. The recommendation is the simplest model (smaller K,
    then linear) within one standard error or 5% of the best.

    Args:
        data: Anything that `fit` takes. Of more than 5,000 curves, a sample is used.
        n_components: The values of K to try. Those above the data's rank are left out.
        cv: The number of folds, which keep a subject's curves and near copies together. Or a
            scikit-learn splitter, which gets all the curves, and their subjects as `groups`.
        random_state: The seed of the folds and of the networks.
        basis: The basis of the linear and the nonlinear method.
        variable_weights: As in `FPCA`.
        elastic: Whether to try `ElasticFPCA` too. A column `n_timing` then says how many of its K
            scores are timing: as many as fit the first fold's training curves best.
        family: That of the linear and the nonlinear method, as in `FPCA`. Errors are on the data's
            scale.
        n_jobs: The number of processes for the fits, as in scikit-learn. It changes no result.

    Returns:
        One row a model: `method`, `n_components`, `rmse`, its standard error `se`, and
        `recommended`. `attrs["recommendation"]` says it in a sentence. `attrs["stayed_linear"]`
        has, for each K, the number of folds in which the nonlinear model did not bend, and
        `attrs["note"]`, which is printed under the table, says so.

    Examples:
        >>> from pyfnpca import simulate_case
        >>> print(compare(simulate_case(1, 60).observations, (2, 3)).attrs["recommendation"])
        Use linear FPCA with 2 components.
    """
    from ..nonlinear import NonlinearFPCA

    counts = _counts(n_components)
    domain = basis.domain if basis else None
    bound = _MAX_CURVES if isinstance(cv, Real) else np.inf
    sample = as_pieces(data, lambda X: as_data(X, domain=domain)).draw(bound).data
    if elastic:
        require_dense(sample)
    groups = clusters(sample)
    folds = _folds(cv, sample, groups, random_state)

    model = NonlinearFPCA(
        counts[0],
        basis=basis,
        random_state=random_state,
        variable_weights=variable_weights,
        family=family,
    )
    jobs = list(product(counts, folds))
    found = each(partial(_fold_errors, model, sample), jobs, "Comparing", n_jobs)
    counts = counts[: found.index(None) // len(folds) if None in found else None]
    totals = np.zeros((len(counts), 2 + bool(elastic), len(sample)))
    stayed_linear, n_timing = dict.fromkeys(counts, 0), None
    for (count, (_, test)), result in zip(jobs, found, strict=True):
        if result and count in counts:
            totals[counts.index(count)][:2, test] += result[0]
            stayed_linear[count] += result[1]
    if elastic:
        with quiet():
            totals[:, 2], n_timing = _elastic_errors(sample, folds, counts, variable_weights)
    n_tests = np.bincount(np.concatenate([test for _, test in folds]), minlength=len(sample))
    errors = totals.reshape(-1, len(sample)) / np.where(n_tests, n_tests, np.nan)
    table = _table(counts, errors, groups, n_timing)
    table.attrs["stayed_linear"] = stayed_linear
    table.attrs["note"] = _note(table.attrs["stayed_linear"], len(folds))
    return table


def _fold_errors(
    model: Any, data: Data, job: tuple[int, tuple[Indices, Indices]]
) -> tuple[Array, bool] | None:
    """The linear and the nonlinear errors, and whether those are one. None if K passes the rank."""
    count, (train, test) = job
    try:
        fit = clone(model).set_params(n_components=count).fit(data[train])
    except RankError:
        if count == model.n_components:
            raise
        return None
    linear = fit.linear_.hidden_errors(data[test])
    bent = linear if fit.is_linear_ else fit.hidden_errors(data[test])
    return np.array([linear, bent]), bool(fit.is_linear_)


def _folds(cv: Any, data: Data, groups: Indices, random_state: int | None) -> Folds:
    from sklearn.model_selection import KFold, check_cv

    if isinstance(cv, Real | str):
        if whole_number(cv, "cv", 2) > (count := groups.max() + 1):
            what = "curves" if count == len(data) else "subjects or distinct curves"
            raise InputError(
                Term("cv", cv), f" needs at least {cv} {what}, not {count}. Use fewer folds."
            )
        splitter = KFold(cv, shuffle=True, random_state=random_state)
        tested = [np.isin(groups, test) for _, test in splitter.split(np.arange(count))]
        return [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in tested]
    rows = np.arange(len(data))
    groups = groups if data.subjects is None else subject_groups(data.labels)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The groups parameter is ignored")
        return [(rows[train], rows[test]) for train, test in check_cv(cv).split(rows, None, groups)]


def _elastic_errors(
    data: Data, folds: Folds, counts: list[int], variable_weights: Any
) -> tuple[Array, list[int]]:
    """Each curve's errors for each K, summed over folds, and how many of the K are timing."""
    totals, n_timing = np.zeros((len(counts), len(data))), list[int]()
    most = counts[-1]
    for train, test in track(folds, "Comparing elastic models", len(folds)):
        # Its components are nested, so one fit serves every K.
        fit: Any = (
            ElasticFPCA(most, most, variable_weights=variable_weights).fit(data[train]).fitted
        )

        def part(count: int, timing: int, fit: Any = fit) -> Any:
            return replace(fit.decomposition, n_amplitude=count - timing, n_timing=timing)

        for row, count in enumerate(counts):
            if row == len(n_timing):
                scores, explained = fit.scores[fit.sample.rows], []
                for timing in range(count + 1):
                    own = np.hstack([scores[:, : count - timing], scores[:, most : most + timing]])
                    explained.append(part(count, timing).variance_explained(fit.sample.data, own))
                n_timing.append(int(np.argmax(explained)))
            errors = partial(hidden_errors, part(count, n_timing[row]))
            totals[row, test] += fit.each_curve(data[test], errors)
    return totals, n_timing


def _note(stayed_linear: dict[int, int], n_folds: int) -> str:
    places = [
        f"in {'all' if count == n_folds else f'{count} of'} {n_folds} folds at K={k}"
        for k, count in stayed_linear.items()
        if count
    ]
    return f"The nonlinear model stayed linear {', '.join(places)}." if places else ""


def _counts(n_components: Any) -> list[int]:
    wanted = [n_components] if isinstance(n_components, Integral | float) else list(n_components)
    if not wanted:
        raise InputError(Term("n_components"), " is empty. Give the numbers of components to try.")
    return sorted({whole_number(k, "n_components", 1, MAX_NONLINEAR_COMPONENTS) for k in wanted})


def _table(
    counts: list[int], errors: Array, groups: Indices, n_timing: list[int] | None = None
) -> pd.DataFrame:
    """From each model's squared error on each curve, with the simplest model first."""
    tested = ~np.isnan(errors).any(axis=0)
    errors, groups = errors[:, tested], pd.factorize(groups[tested])[0]
    methods = METHODS[: len(errors) // len(counts)]
    table = pd.DataFrame(product(counts, methods), columns=["n_components", "method"]).iloc[:, ::-1]
    if n_timing is not None:
        table["n_timing"] = np.outer(n_timing, [0, 0, 1]).ravel()
    rmse = np.sqrt(errors.mean(axis=1))
    # The curves of a cluster err together, so it is clusters that count.
    sums = pd.DataFrame(errors.T - rmse**2).groupby(groups).sum()
    se = sums.std().to_numpy() * np.sqrt(len(sums)) / len(groups) / (2 * rmse.clip(1e-300))
    best = rmse.argmin()
    # A model's own standard error counts too, lest one far curve decide against it.
    slack = np.fmax(np.fmax(se, se[best]), TOLERANCE * rmse[best])
    choice = int(np.argmax(rmse <= rmse[best] + slack))
    table = _Table(table.assign(rmse=rmse, se=se, recommended=np.arange(len(table)) == choice))

    method, count = table.method[choice], table.n_components[choice]
    advice = f"Use {method} FPCA with {count} component{'s' * int(count > 1)}."
    if method == "elastic":
        timing = table.n_timing[choice]
        advice = f"{advice[:-1]}: {count - timing} for amplitude and {timing} for timing."
    if count == counts[-1] and len(counts) > 1:
        advice += " That is the most that was tried, so more may do better."
    table.attrs["recommendation"] = advice
    return table
