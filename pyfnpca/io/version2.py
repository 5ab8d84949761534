"""Records of format version 2 as today's records."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ..core.records import from_record, to_record
from ..data.curves import Curves
from ..data.formula import Formula
from ..model.moments import stack_variables
from ..multilevel.effects import Effects
from ..timing.template import ANY_HEIGHT

Record = dict[str, Any]


def upgrade(record: Any) -> Any:
    """Each part is converted after the parts that it holds."""
    if isinstance(record, list):
        return [upgrade(item) for item in record]
    if not isinstance(record, dict):
        return record
    convert = _CONVERSIONS.get(record.get("kind", ""), lambda new, old: new)
    return convert({name: upgrade(item) for name, item in record.items()}, record)


def _process(new: Record, old: Record) -> Record:
    """Every model had this prior on a curve's size, and on its noise for that size."""
    sizes, ratios = 6.0 ** np.array([(s, r) for s in range(4) for r in range(-s, 14)]).T
    logs = -1.3 * np.log(sizes) - 5.0 * (ratios != 1) - 0.1 * np.abs(np.log(ratios))
    return new | {"scales": np.column_stack([sizes, sizes * ratios, logs])}


def _smoother(new: Record, old: Record) -> Record:
    """It held the covariance of the noise that it left in the curves."""
    noise, _ = new.pop("noise", None), new.pop("noise_profile", None)
    return new | {"unseen": None if noise is None else -noise}


def _components(new: Record, old: Record) -> Record:
    """Their moments held that noise, and the shrinkage of smoothing."""
    smoother, moments = old["representation"], new["moments"]
    if moments is None or smoother.get("noise") is None:
        return new
    scatter = moments["scatter"] - moments["count"] * smoother["noise"]
    if smoother["hat"] is None and smoother["grid_fit"]["lam"]:
        hat = from_record(smoother["grid_fit"]).hat
        twicing = np.kron(np.eye(len(scatter) // len(hat)), 2 * np.eye(len(hat)) - hat)
        scatter = twicing @ scatter @ twicing.T
    return new | {"moments": moments | {"scatter": scatter}}


def _level(new: Record, old: Record) -> Record:
    """One level, saved alone, held no covariance of its own beyond that of its harmonics."""
    rows = stack_variables(new["harmonics"]["coefs"])
    scatter = rows.T * new["eigenvalues"][: len(rows)] @ rows
    mean = stack_variables(new["mean"]["coefs"])[0]
    return new | {"moments": {"kind": "moments", "count": 1, "mean": mean, "scatter": scatter}}


def _two_levels(new: Record, old: Record) -> Record:
    between, within = np.split(new["process"]["factor"], [new["n_shared"]], axis=1)
    factors = {"between": between, "within": within}
    spectra = {name: new[name] | {"factor": factor} for name, factor in factors.items()}
    design = new.pop("visits")
    return new | spectra | {"design": design}


def _visit_effects(new: Record, old: Record) -> Record:
    """It held each kind of visit's effect, whose mean over the curves was 0."""
    curves = from_record(new["effects"])
    visits = pd.DataFrame({"visit": curves.ids})
    formula = Formula.of("C(visit)" if len(curves) > 1 else "1", pd.concat([visits, visits]))
    coefs = np.tensordot(np.linalg.inv(formula.matrix(visits)), curves.coefs, 1)
    functions = Curves(curves.basis, coefs).with_labels(curves.labels)
    return to_record(Effects(formula, functions, curves.ids))


def _nonlinear(new: Record, old: Record) -> Record:
    """Its scores were linear in the decoder's inputs, and no gain was measured."""
    count = len(new["coordinates"]["offset"])
    none = {
        "kind": "straightening",
        "inner": np.empty((0, 1 + count)),
        "outer": np.empty((count, 0)),
    }
    coordinates = new["coordinates"] | {"straightening": none}
    ruler = coordinates | {"offset": np.zeros(count), "axes": np.eye(count)}
    surface = new["surface"] and new["surface"] | {"ruler": ruler}
    return new | {"coordinates": coordinates, "surface": surface, "gain": None}


def _aligner(new: Record, old: Record) -> Record:
    """Its warps were all or nothing, and it held a curve level beyond its points."""
    usual = np.zeros((len(new["centre"]), 2))
    return {"strength": float(new.pop("has_timing")), "usual": usual, **new}


def _regression(new: Record, old: Record) -> Record:
    """Its coefficients went with centred scores. It had no test, and no errors for intervals."""
    fpca, coefs, draws = from_record(new["fpca"]), new.pop("coefs"), new.pop("draws")
    size, n_known = max(len(coefs), draws.shape[1]), 1 + len(from_record(new["covariates"]).names)
    rows = np.vstack([np.pad(x, [(0, 0), (0, size - x.shape[1])]) for x in (coefs[None], draws)])
    known, slopes = np.hsplit(rows, [n_known])
    known[:, 0] += slopes @ fpca.components.scores(0 * fpca.mean_)[0, : size - n_known]
    harmonics = np.atleast_3d(fpca.harmonics_.coefs[: size - n_known]) * fpca.variable_weights_
    basis, functions = fpca.harmonics_.basis, np.tensordot(slopes, harmonics, 1)
    coefficients = {
        "kind": "coefficients",
        "known": known,
        "functions": to_record(Curves(basis, functions)),
        "known_predictors": known[0],
        "predictors": to_record(Curves(basis, [0 * functions[0], functions[0]])),
        "n_components": len(coefs) - n_known,
        "cv_errors": new.pop("cv_errors"),
        "validation": None,
    }
    return new | {"coefficients": coefficients}


def _fit(new: Record, old: Record) -> Record:
    """There was one family, so a refit must not choose another."""
    fit, family = new["fit"], {"family": "gaussian"}
    fit = fit | {"settings": fit["settings"] | family}
    return new | {"settings": new["settings"] | family, "fit": fit}


_CONVERSIONS: dict[str, Callable[[Record, Record], Record]] = {
    "template": lambda new, old: new | {"least_height": ANY_HEIGHT},
    **dict.fromkeys(("FPCA", "NonlinearFPCA", "MultilevelFPCA"), _fit),
    "screen": lambda new, old: new | {"limits": np.tile(new["limits"], (len(new["t"]), 1))},
    "regression": _regression,
    "template_aligner": _aligner,
    "nonlinear_components": _nonlinear,
    "gaussian_process": _process,
    "smoother": _smoother,
    "own_times_smoother": _smoother,
    "differentiation": _smoother,
    # Its scores were conditional expectations, however dense the curve.
    "mixed_model": lambda new, old: new | {"kind": "latent_model", "reach": 0.0},
    "components": _components,
    "level_components": _level,
    "visit_effects": _visit_effects,
    "two_levels": _two_levels,
}
