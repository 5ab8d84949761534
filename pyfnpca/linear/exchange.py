"""An `FPCA` as a neutral dictionary of its components, for programs that keep or change them."""

import copy
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..values.arrays import Array, finite_array
from ..values.curves import Curves
from ..values.labels import as_ids
from ..values.records import from_record, to_record
from .eigenproblem import tied_neighbours
from .fpca import FPCA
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
    values, varprop = (
        np.array(finite_array(record[name], name), ndmin=1) for name in ("values", "varprop")
    )
    count, p = len(harmonics), mean.n_variables
    by_variable = finite_array(record["scores"], "scores").reshape(-1, count, p).copy()
    scores = by_variable.sum(axis=2)
    weights = np.ones(p) if record["weights"] is None else np.array(record["weights"], ndmin=1)
    if center is None:
        center = record["center"]
    if center is None:
        uncentred = _products(mean, harmonics, weights)[0]
        average = scores.mean(axis=0)
        center = bool(
            np.linalg.norm(average) <= np.linalg.norm(average - uncentred) + 1e-9 * scores.std()
        )

    if source is None:
        model = _stand_in(harmonics, mean, weights, values, varprop)
        model.eigenvalues_ = values
        ties = tied_neighbours(values, count, len(scores)) if record["rotation"] is None else []
        model.unidentified_ = tuple(sorted({k for i in ties for k in (i, i + 1) if k < count}))
        # Only then do the shares of the spectrum measure what the harmonics reconstruct.
        plain = center and harmonics.basis == mean.basis
        plain = plain and np.allclose(
            _products(harmonics, harmonics, weights), np.eye(count), atol=1e-3
        )
        model.variance_explained_ = float(varprop.sum()) if plain else np.nan
    else:
        model = copy.copy(source)
    model.center, model.n_components, model.n_components_ = center, count, count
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
    coefs = np.atleast_3d(harmonics.coefs)
    norms = np.sum(coefs * (harmonics.basis.gram() @ coefs), axis=1) * weights
    model.variable_shares_ = norms / norms.sum(axis=1, keepdims=True)
    return model


def _products(curves: Curves, others: Curves, weights: Array) -> Array:
    gram = np.kron(np.diag(weights), curves.basis.gram(others.basis))
    return stack_variables(curves.coefs) @ gram @ stack_variables(others.coefs).T


def _stand_in(
    harmonics: Curves, mean: Curves, weights: Array, values: Array, varprop: Array
) -> FPCA:
    """A fit to made-up curves that have this mean and vary as the components say.

    Scoring a curve with gaps needs a whole covariance. The variance that the harmonics leave is
    spread over the basis, with more of it on the smoother functions.
    """
    basis, count = mean.basis, len(harmonics)
    root = basis.penalty_root(0)
    orthonormal = np.linalg.inv(root)
    roughness = basis.penalty_root() @ orthonormal
    smoothest_first = (orthonormal @ np.linalg.svd(roughness)[2][::-1].T).T
    shares = np.arange(1.0, basis.n_basis + 1) ** -2
    left = values[0] / varprop[0] * max(1 - varprop.sum(), 1e-6) / len(weights)
    rest = np.sqrt(left * shares / shares.sum())[:, None] * smoothest_first

    projection = harmonics.basis.gram(basis) @ orthonormal @ orthonormal.T
    leading = stack_variables(harmonics.coefs) @ np.kron(np.eye(len(weights)), projection)
    factors = np.vstack(
        [np.sqrt(values[:count].clip(0))[:, None] * leading, np.kron(np.diag(weights**-0.5), rest)]
    )
    rows = stack_variables(mean.coefs) + np.sqrt(len(factors)) * np.vstack([factors, -factors])
    model = FPCA(
        1,
        harmonic_basis=None if harmonics.basis == basis else harmonics.basis,
        variable_weights=None if (weights == 1).all() else weights,
    ).fit(Curves(basis, unstack_variables(rows, mean.variable_shape), None, mean.variables))
    model.rotation_ = np.eye(count)
    return model
