"""fda's own `smooth.basis` and `pca.fd` on our types, and how far we are from them."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from pyfnpca import FPCA, Basis, Curves, Observations, Operator, Smoothed
from pyfnpca.core.arrays import non_negative, whole_number
from pyfnpca.core.records import to_record
from pyfnpca.data.inputs import as_data
from pyfnpca.linear.exchange import from_components

from .convert import to_r
from .session import call, plain


def fd_par(basis: Basis, lam: float, penalty: Operator | int | None) -> Any:
    """An `fdPar`; with no penalty, fda picks its own default."""
    operator = None if penalty is None else Operator(penalty)
    return call("fd_par", to_record(basis), to_record(operator), lam)


def _require_curves(curves: Any) -> None:
    if not isinstance(curves, Curves):
        raise TypeError(
            f"pca.fd works on Curves, not {type(curves).__name__}. "
            "Pass pyfnpca.smooth(data).curves."
        )


def smooth_basis(
    data: Any,
    basis: Basis,
    lam: float = 0,
    penalty: Operator | int | None = None,
    *,
    weights: Any = None,
    exact: bool = False,
) -> Smoothed:
    """fda's `smooth.basis`, with the arguments and result of `pyfnpca.smooth`.

    With `exact`, fda computes its penalty matrix from exact integrals.
    """
    data, lam = as_data(data, domain=basis.domain), non_negative(lam, "lam")
    if not (isinstance(data, Observations) and data.is_complete):
        raise ValueError(
            "smooth.basis needs a value for every curve at every time of one grid. "
            "pyfnpca.smooth takes gaps and irregular times."
        )
    values = data.values if data.n_variables > 1 else data.values.reshape(len(data), -1)
    weights = None if weights is None else np.asarray(weights, dtype=float)
    fit = plain(call("smooth_basis", data.t, values, fd_par(basis, lam, penalty), weights, exact))
    coefs = fit["coefs"].reshape(len(data), -1, *data.variable_shape)
    shape = (len(data), *data.variable_shape)
    gcv = np.full(shape, np.nan) if fit["gcv"] is None else fit["gcv"].reshape(shape)
    return Smoothed(Curves(basis, coefs).with_labels(data.labels), lam, fit["df"], gcv, fit["sse"])


def pca_fd(
    curves: Curves,
    n_components: int = 2,
    *,
    harmonic_basis: Basis | None = None,
    harmonic_lam: float = 0,
    harmonic_penalty: Operator | int | None = None,
    center: bool = True,
    exact: bool = False,
) -> FPCA:
    """fda's `pca.fd`, as an `FPCA` that holds fda's numbers.

    With `exact`, Gauss-Legendre quadrature takes the place of fda's `inprod`.
    """
    _require_curves(curves)
    count = whole_number(n_components, "n_components")
    lam = non_negative(harmonic_lam, "harmonic_lam")
    par = fd_par(harmonic_basis or curves.basis, lam, harmonic_penalty)
    record = plain(call("pca_fd", to_r(curves), count, par, bool(center), exact))
    penalty = {"harmonic_lam": lam, "harmonic_penalty": harmonic_penalty}
    return from_components(record | {"ids": curves.ids}, None, center, **penalty)


def check_parity(curves: Curves, model: FPCA | None = None) -> pd.DataFrame:
    """Fit `curves` here and with `pca.fd`, and tabulate the largest relative differences.

    Args:
        curves: Smooth curves.
        model: An `FPCA`, fitted or not, whose settings both sides use. It is left as it is, and
            the comparison comes before any rotation.

    Returns:
        A row each for values, varprop, harmonics, scores and mean. `stock` is the difference from
        fda as it is, and `exact` from fda with exact integrals, which `agrees` holds against
        `tolerance`. `.attrs["agrees"]` covers all rows, and `.attrs["verdict"]` is a sentence.
    """
    _require_curves(curves)
    if not isinstance(model, FPCA | None):
        raise TypeError(f"pca.fd is linear, so model must be an FPCA, not {type(model).__name__}.")
    fitted = (FPCA() if model is None else clone(model)).set_params(rotation=None).fit(curves)
    par = fd_par(fitted.harmonics_.basis, fitted.harmonic_lam_, fitted.harmonic_penalty)
    result = plain(call("parity_record", to_r(fitted), to_r(curves), par))
    table = pd.DataFrame(result["columns"])
    table.attrs.update(verdict=result["verdict"], agrees=bool(table["agrees"].all()))
    return table
