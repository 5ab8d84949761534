"""Records of format version 1, which stored an estimator's attributes, as those of version 2."""

from typing import Any

import numpy as np

from ..core.records import from_record
from . import version2

Record = dict[str, Any]


def upgrade(model: Record) -> Record:
    state, settings = model["state"], model["settings"] | {"screen": False}
    labels = {"kind": "labels", "variables": state["variables_"], "dated": state["dated_"]}
    sample, scores = state["sample_"], state["scores_"]
    if sample is not None:
        rows = sample["ids"]
        ids = state["ids_"][rows] if len(scores) == state["n_curves_"] else rows
        data = sample | {"ids": ids, "dated": state["dated_"]}
        sample = {"kind": "sample", "data": data, "rows": rows, "n_curves": state["n_curves_"]}
    schema = {
        "kind": "schema",
        "domain": state["domain_"],
        "labels": labels | {"ids": state["ids_"][:0]},
        "variable_shape": state["variable_shape_"],
        "grid": state["t_"] if "n_features_in_" in state else None,
        "columns": state.get("columns_", []),
    }
    fit = {
        "kind": "fit",
        "settings": settings,
        "schema": schema,
        "decomposition": _DECOMPOSITIONS[model["kind"]](state, settings),
        "labels": labels | {"ids": state["ids_"]},
        "scores": scores,
        "sample": sample,
        "spread": np.array([scores.mean(axis=0), scores.std(axis=0)]),
        **_taken(state, "n_curves", "variance_explained"),
    }
    if state.get("is_partial_"):
        fit["spread"] = from_record(version2.upgrade(fit["decomposition"])).spread()
    return {"kind": model["kind"], "settings": settings, "fit": fit}


def _taken(state: Record, *names: str) -> Record:
    return {name: state[f"{name}_"] for name in names}


def _representation(state: Record, settings: Record) -> Record:
    shared = {"process": state["mixed_model_"] | {"kind": "gaussian_process"}, "hat": state["hat_"]}
    if state["smoother_"] is not None:
        grid_fit = state["smoother_"] | {"kind": "grid_fit"}
        return {
            "kind": "smoother",
            "grid_fit": grid_fit,
            **_taken(state, "noise_variance"),
        } | shared
    return shared | {
        "kind": "mixed_model",
        "n_supported": state["sparse_rank_"],
        "fitted_basis": state["sparse_basis_"],
        "penalty": settings["penalty"],
        "lam": state["lam_"],
    }


def _components(state: Record, settings: Record) -> Record:
    count: Any = state["n_components_"]
    return {
        "n_supported": min(state.get("sparse_rank_", count) + (not settings["center"]), count),
        "kind": "components",
        "representation": _representation(state, settings),
        "support": state["domain_"],
        "center": settings["center"],
        "explained": state["variance_explained_"],
        "rotation": state["rotation_"] if settings["rotation"] else None,
        "variable_scores": state.get("variable_scores_"),
        **_taken(state, "moments", "mean", "harmonics", "variable_weights", "eigenvalues"),
        **_taken(state, "explained_variance_ratio", "harmonic_lam", "unidentified"),
    }


def _nonlinear(state: Record, settings: Record) -> Record:
    return {
        "kind": "nonlinear_components",
        "linear": upgrade(state["linear_"]),
        "coordinates": state["gauge_"] | {"kind": "coordinates"},
        "surface": state["surface_"] and _surface(dict(state["surface_"])),
        **_taken(state, "verdict", "loss_history", "largest_residual"),
    }


def _surface(surface: Record) -> Record:
    """Its units were free, and nothing tethered its scores."""
    coefs, n_units, width = surface.pop("coefs"), surface.pop("n_units"), len(surface["detail"].T)
    count, n_anchors = surface["anchors"].shape
    inner, outer, bypass = np.hsplit(coefs, [n_units * width, n_units * (width + 1)])
    return surface | {
        "decoder": [inner.reshape(len(coefs), n_units, width), outer, bypass],
        "encoder_activation": "tanh",
        "tether": 0.0,
        "kernel": n_anchors ** (-1 / (count + 4)),
        "starts": surface["anchors"],
    }


def _published(state: Record, settings: Record) -> Record:
    parts = {"kind": "published_network", "linear": upgrade(state["linear_"])}
    return state["weights_"] | parts | _taken(state, "loss_history")


_DECOMPOSITIONS = {"FPCA": _components, "NonlinearFPCA": _nonlinear, "NFunNN": _published}
