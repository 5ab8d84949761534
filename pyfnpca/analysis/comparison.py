"""Choosing the method and the number of components by cross-validation."""

from collections.abc import Iterable
from itertools import product
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

from ..basis.basis import Basis
from ..core.arrays import Array, whole_number
from ..core.errors import InputError, Term
from ..core.limits import MAX_NONLINEAR_COMPONENTS
from ..core.progress import track
from ..core.warning import quiet
from ..data.inputs import as_data
from ..data.pieces import as_pieces
from ..linear.eigenproblem import RankError

METHODS = ("linear", "nonlinear")
# A simpler model is preferred unless the best beats it by more than this share of the RMSE.
TOLERANCE = 0.05
_MAX_CURVES = 5_000


def compare(
    data: Any,
    n_components: int | Iterable[int] = (1, 2, 3),
    cv: int = 5,
    random_state: int | None = 0,
    *,
    basis: Basis | None = None,
    variable_weights: Any = None,
) -> pd.DataFrame:
    """Cross-validate linear and nonlinear FPCA, and recommend one model.

    The error is on points of held-out curves that were hidden from the scoring, so fitting noise
    cannot favour more components or a bend. The recommendation is the simplest model (smaller K,
    then linear) within one standard error or 5% of the best.

    Args:
        data: Anything that `fit` takes. Of more than 5,000 curves, a sample is used.
        n_components: The values of K to try. Those above the data's rank are left out.
        cv: The number of folds.
        random_state: The seed of the folds and of the networks.
        basis: The basis of both methods.
        variable_weights: As in `FPCA`.

    Returns:
        One row a model: `method`, `n_components`, `rmse`, its standard error `se`, and
        `recommended`. `attrs["recommendation"]` says it in a sentence.

    Examples:
        >>> from pyfnpca import simulate_case
        >>> print(compare(simulate_case(1, 60).observations, (2, 3)).attrs["recommendation"])
        Use linear FPCA with 2 components.
    """
    from ..nonlinear import NonlinearFPCA

    counts = _counts(n_components)
    domain = basis.domain if basis else None
    sample = as_pieces(data, lambda X: as_data(X, domain=domain)).draw(_MAX_CURVES).data
    if whole_number(cv, "cv", 2) > len(sample):
        raise InputError(
            Term("cv", cv), f" needs at least {cv} curves, not {len(sample)}. Use fewer folds."
        )
    folds = KFold(cv, shuffle=True, random_state=random_state).split(np.arange(len(sample)))

    errors = np.empty((len(counts), len(METHODS), len(sample)))
    jobs, n_fitted = product(enumerate(counts), folds), len(counts)
    for (row, count), (train, test) in track(jobs, "Comparing", cv * len(counts)):
        model = NonlinearFPCA(
            count, basis=basis, random_state=random_state, variable_weights=variable_weights
        )
        try:
            with quiet():
                model.fit(sample[train])
        except RankError:
            if not row:
                raise
            n_fitted = row
            break
        errors[row, :, test] = model.linear_.hidden_errors(sample[test])[:, None]
        if not model.is_linear_:
            errors[row, 1, test] = model.hidden_errors(sample[test])
    return _table(counts[:n_fitted], errors[:n_fitted].reshape(-1, len(sample)))


def _counts(n_components: Any) -> list[int]:
    wanted = [n_components] if isinstance(n_components, Integral | float) else list(n_components)
    if not wanted:
        raise InputError(Term("n_components"), " is empty. Give the numbers of components to try.")
    return sorted({whole_number(k, "n_components", 1, MAX_NONLINEAR_COMPONENTS) for k in wanted})


def _table(counts: list[int], errors: Array) -> pd.DataFrame:
    """From each model's squared error on each curve, with the simplest model first."""
    errors = errors[:, ~np.isnan(errors).any(axis=0)]
    table = pd.DataFrame(product(counts, METHODS), columns=["n_components", "method"]).iloc[:, ::-1]
    rmse = np.sqrt(errors.mean(axis=1))
    se = errors.std(axis=1, ddof=1) / np.sqrt(errors.shape[1]) / (2 * rmse.clip(1e-300))
    best = rmse.argmin()
    choice = int(np.argmax(rmse <= rmse[best] + max(se[best], TOLERANCE * rmse[best])))
    table = table.assign(rmse=rmse, se=se, recommended=np.arange(len(table)) == choice)

    method, count = table.method[choice], table.n_components[choice]
    advice = f"Use {method} FPCA with {count} component{'s' * int(count > 1)}."
    if count == counts[-1] and len(counts) > 1:
        advice += " That is the most that was tried, so more may do better."
    table.attrs["recommendation"] = advice
    return table
