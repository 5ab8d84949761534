"""An `FPCA` as a neutral dictionary of its components, for programs that keep or change them."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..basis.basis import gram
from ..basis.demmler_reinsch import DemmlerReinsch
from ..core.arrays import Array, finite_array, real_array
from ..core.records import from_record, to_record
from ..data.curves import Curves
from ..data.labels import as_ids
from ..data.schema import Schema
from ..estimator.contract import Fit
from ..model.moments import Moments, stack_variables
from ..representation.grid_fit import GridFit
from ..representation.smoother import Smoother, process_of
from .components import Components, products
from .fpca import FPCA
from .identification import unidentified


def to_components(model: FPCA, X: Any = None) -> dict[str, Any]:
    """The components, with the scores of `X` or of the training curves.

    With several variables the scores are n x K x p, and sum over the last axis to `transform`'s.
    """
    several = model.mean_.n_variables > 1
    if X is None:
        ids, scores = model.ids_, model.variable_scores_ if several else model.scores_
    else:
        data = model.fitted.schema.whole(X)
        ids, scores = data.ids, model.variable_scores(data) if several else model.transform(data)
    return {
        "kind": "components",
        "harmonics": to_record(model.harmonics_),
        "mean": to_record(model.mean_),
        "values": model.eigenvalues_,
        "varprop": model.explained_variance_ratio_,
        "scores": scores,
        "ids": ids,
        "center": model.components.center,
        "weights": model.variable_weights_,
        "rotation": model.components.rotation,
    }


def from_components(
    record: dict[str, Any], source: FPCA | None = None, center: bool | None = None, **settings: Any
) -> FPCA:
    """A fitted model with these components.

    Args:
        record: As from `to_components`; "ids", "center", "weights" and "rotation" may be None.
        source: The model that they came from, if known. It lends its way of smoothing.
        center: Whether the scores are of centred curves. Unless the record says, they show it.
        settings: Those of `FPCA` that gave the components, where they are known.
    """
    harmonics, mean = from_record(record["harmonics"]), from_record(record["mean"])
    values, varprop = (_vector(record[name], name) for name in ("values", "varprop"))
    count, p = len(harmonics), mean.n_variables
    weights = np.ones(p) if record["weights"] is None else _vector(record["weights"], "weights")
    by_variable = real_array(record["scores"], "scores").reshape(-1, count, p).copy()
    scores = by_variable.sum(axis=2)
    is_measured = ~np.isnan(scores[:, 0])
    center = record["center"] if center is None else center
    if center is None:
        center = _look_centred(scores[is_measured], products(mean, harmonics, weights)[0])

    labels = (source.fitted.labels if source else mean.labels).for_ids(
        as_ids(record["ids"], len(scores))
    )
    if source is None:
        smoother = _smoother(harmonics, mean, weights, values, varprop, len(scores))
        # With a penalty or another basis, the shares are not those of the curves' own variance.
        is_orthonormal = np.allclose(
            products(harmonics, harmonics, weights), np.eye(count), 0, 1e-3
        )
        is_plain = center and is_orthonormal and harmonics.basis == mean.basis
        explained = float(varprop.sum()) if is_plain else np.nan
        tied = unidentified(values, count, len(scores)) if record["rotation"] is None else ()
        lam = settings.get("harmonic_lam", 0.0)
        known = mean.domain, center, weights, values, varprop, explained, lam, None, tied, count
        components = Components(smoother, None, mean, harmonics, *known)
        model = FPCA(
            count,
            harmonic_basis=None if harmonics.basis == mean.basis else harmonics.basis,
            variable_weights=None if (weights == 1).all() else weights,
        )
        curves = labels, scores, len(scores), None, explained, np.empty(0)
        fit = Fit(model.get_params(), Schema.of(mean)[0], components, *curves)
    else:
        fit, components = source.fitted, source.components
    rotation, settings = components.rotation, fit.settings | settings | {"center": center}
    if record["rotation"] is not None:
        turn = np.atleast_2d(record["rotation"])
        rotation = np.eye(count)
        settings["rotation"] = "varimax"
        rotation[: len(turn), : len(turn)] = turn
    components = replace(
        components,
        mean=mean,
        harmonics=harmonics,
        center=center,
        explained_variance_ratio=varprop,
        rotation=rotation,
        variable_scores=by_variable[is_measured] if p > 1 else None,
    )
    is_partial = source is not None and len(source.scores_) < source.n_curves_
    spread = (
        components.spread()
        if is_partial
        else np.array([np.nanmean(scores, 0), np.nanstd(scores, 0)])
    )
    changes: Any = {"labels": labels, "scores": scores, "spread": spread}
    return FPCA.from_fit(replace(fit, settings=settings, decomposition=components, **changes))


def _vector(values: Any, name: str) -> Array:
    return np.array(finite_array(values, name), ndmin=1)


def _look_centred(scores: Array, scores_of_mean: Array) -> bool:
    """Centred scores average zero, and others the mean's own scores. A tie counts as centred."""
    average = scores.mean(axis=0)
    from_zero, from_mean = np.linalg.norm([average, average - scores_of_mean], axis=1)
    return bool(from_zero <= from_mean + 1e-9 * scores.std())


def _smoother(
    harmonics: Curves, mean: Curves, weights: Array, values: Array, varprop: Array, n_curves: int
) -> Smoother:
    """For curves that have this mean and vary as the components say.

    Scoring a curve with gaps needs a whole covariance. The variance that the harmonics leave is
    spread over the basis, with more of it on the smoother functions.
    """
    basis, count, p = mean.basis, len(harmonics), len(weights)
    smoothest_first = DemmlerReinsch.of(basis).to_basis.T / np.sqrt(np.ptp(basis.domain))
    shares = np.arange(1.0, len(smoothest_first) + 1) ** -2
    left = values[0] / varprop[0] * max(1 - varprop.sum(), 1e-6) / p
    rest = np.sqrt(left * shares / shares.sum())[:, None] * smoothest_first

    projection = gram(harmonics.basis, basis) @ smoothest_first.T @ smoothest_first
    leading = stack_variables(harmonics.coefs) @ np.kron(np.eye(p), projection)
    factors = np.vstack(
        [np.sqrt(values[:count].clip(0))[:, None] * leading, np.kron(np.diag(weights**-0.5), rest)]
    )
    moments = Moments(n_curves, stack_variables(mean.coefs)[0], n_curves * factors.T @ factors)
    return Smoother(GridFit(basis), np.zeros(p), process_of(GridFit(basis), moments, np.zeros(p)))
