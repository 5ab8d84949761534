"""An `FPCA` as a neutral dictionary of its components, for programs that keep or change them."""

import copy
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..values.arrays import Array, finite_array
from ..values.curves import Curves
from ..values.labels import as_ids
from ..values.records import from_record, to_record
from .eigenproblem import gram
from .fpca import FPCA
from .frequencies import Frequencies
from .identification import quiet, unidentified
from .moments import stack_variables, unstack_variables


def to_components(model: FPCA, X: Any = None) -> dict[str, Any]:
    """The components, with the scores of `X` or of the training curves.

    With several variables the scores are n x K x p, and sum over the last axis to `transform`'s.
    """
    check_is_fitted(model)
    several = model.mean_.n_variables > 1
    if X is None:
        ids, scores = model.ids_, model.variable_scores_ if several else model.scores_
    else:
        data = model._new_data(X)
        ids, scores = data.ids, model.variable_scores(data) if several else model.transform(data)
    return {
        "kind": "components",
        "harmonics": to_record(model.harmonics_),
        "mean": to_record(model.mean_),
        "values": model.eigenvalues_,
        "varprop": model.explained_variance_ratio_,
        "scores": scores,
        "ids": ids,
        "center": bool(model.center),
        "weights": model.variable_weights_,
        "rotation": None if model.rotation is None else model.rotation_,
    }


def from_components(
    record: dict[str, Any], source: FPCA | None = None, center: bool | None = None
) -> FPCA:
    """A fitted model with these components.

    Args:
        record: As from `to_components`; "ids", "center", "weights" and "rotation" may be None.
        source: The model that they came from, if known. It lends its way of smoothing.
        center: Whether the scores are of centred curves. Unless the record says, they show it.
    """
    harmonics, mean = from_record(record["harmonics"]), from_record(record["mean"])
    values, varprop = (_vector(record[name], name) for name in ("values", "varprop"))
    count, p = len(harmonics), mean.n_variables
    weights = np.ones(p) if record["weights"] is None else _vector(record["weights"], "weights")
    by_variable = finite_array(record["scores"], "scores").reshape(-1, count, p).copy()
    scores = by_variable.sum(axis=2)
    center = record["center"] if center is None else center
    if center is None:
        center = _look_centred(scores, _products(mean, harmonics, weights)[0])

    if source is None:
        model = _stand_in(harmonics, mean, weights, values, varprop)
        model.eigenvalues_, model.n_curves_, model.rotation_ = values, len(scores), np.eye(count)
        if record["rotation"] is None:
            model.unidentified_ = unidentified(values, count, len(scores))
        # With a penalty or another basis, the shares are not those of the curves' own variance.
        is_orthonormal = np.allclose(
            _products(harmonics, harmonics, weights), np.eye(count), 0, 1e-3
        )
        is_plain = center and is_orthonormal and harmonics.basis == mean.basis
        model.variance_explained_ = float(varprop.sum()) if is_plain else np.nan
    else:
        model = copy.copy(source)
    model.center, model.n_components_ = center, count
    model.harmonics_ = Curves(harmonics.basis, harmonics.coefs, harmonics.ids, model.variables_)
    model.mean_ = Curves(mean.basis, mean.coefs, ["mean"], model.variables_)
    model.explained_variance_ratio_ = varprop
    model.scores_, model.ids_ = scores, as_ids(record["ids"], len(scores))
    if p > 1:
        model.variable_scores_ = by_variable
    if record["rotation"] is not None:
        turn = np.atleast_2d(record["rotation"])
        model.rotation, model.rotation_ = "varimax", np.eye(count)
        model.rotation_[: len(turn), : len(turn)] = turn
    norms = np.sum(np.atleast_3d(harmonics.coefs) * model._loadings(harmonics.basis), axis=1)
    model.variable_shares_ = norms / norms.sum(axis=1, keepdims=True)
    return model


def _vector(values: Any, name: str) -> Array:
    return np.array(finite_array(values, name), ndmin=1)


def _products(curves: Curves, others: Curves, weights: Array) -> Array:
    products = np.kron(np.diag(weights), gram(curves.basis, others.basis))
    return stack_variables(curves.coefs) @ products @ stack_variables(others.coefs).T


def _look_centred(scores: Array, scores_of_mean: Array) -> bool:
    """Centred scores average zero, and others the mean's own scores. A tie counts as centred."""
    average = scores.mean(axis=0)
    from_zero, from_mean = np.linalg.norm([average, average - scores_of_mean], axis=1)
    return bool(from_zero <= from_mean + 1e-9 * scores.std())


def _stand_in(
    harmonics: Curves, mean: Curves, weights: Array, values: Array, varprop: Array
) -> FPCA:
    """A fit to made-up curves that have this mean and vary as the components say.

    Scoring a curve with gaps needs a whole covariance. The variance that the harmonics leave is
    spread over the basis, with more of it on the smoother functions.
    """
    basis, count, p = mean.basis, len(harmonics), len(weights)
    smoothest_first = Frequencies.of(basis).to_basis.T / np.sqrt(np.ptp(basis.domain))
    shares = np.arange(1.0, len(smoothest_first) + 1) ** -2
    left = values[0] / varprop[0] * max(1 - varprop.sum(), 1e-6) / p
    rest = np.sqrt(left * shares / shares.sum())[:, None] * smoothest_first

    projection = gram(harmonics.basis, basis) @ smoothest_first.T @ smoothest_first
    leading = stack_variables(harmonics.coefs) @ np.kron(np.eye(p), projection)
    factors = np.vstack(
        [np.sqrt(values[:count].clip(0))[:, None] * leading, np.kron(np.diag(weights**-0.5), rest)]
    )
    rows = stack_variables(mean.coefs) + np.sqrt(len(factors)) * np.vstack([factors, -factors])
    model = FPCA(
        1,
        harmonic_basis=None if harmonics.basis == basis else harmonics.basis,
        variable_weights=None if (weights == 1).all() else weights,
    )
    with quiet():
        model.fit(Curves(basis, unstack_variables(rows, mean.variable_shape), None, mean.variables))
    model.n_components, model.sample_, model.unidentified_ = count, None, ()
    model.__dict__["moments_"] = None  # those of made-up curves must not merge with real ones
    return model
