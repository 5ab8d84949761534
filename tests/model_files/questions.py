"""What a saved model is asked, both when its file is made and in every later release.

No question refits the model, since a later release may fit differently.
"""

from operator import attrgetter

import numpy as np
import pandas as pd

import pyfnpca as fn

INPUTS = ("values", "t", "subjects", "visits", "covariates")


class Case:
    """New curves, from the plain lists that JSON holds. They share `t`, or have a row each."""

    def __init__(self, values, t, subjects=None, visits=None, covariates=None):
        values, t = np.array(values), np.array(t)
        self.t = np.atleast_2d(t)[0]
        self.covariates = covariates and pd.DataFrame(covariates)
        if t.ndim == 1:
            self.data = fn.Observations(values, t, subjects=subjects, visits=visits)
            return
        table = pd.DataFrame(values.reshape(t.size, -1)).rename(columns="abc".__getitem__)
        names, ids = list(table.columns), np.arange(len(t)) if subjects is None else subjects
        table = table.assign(t=t.ravel(), id=np.repeat(ids, t.shape[1]))
        if visits is not None:
            table["visit"] = np.repeat(visits, t.shape[1])
        self.data = fn.Observations.from_long(table, value=names, repeat=visits and "visit")


def plain(answer, t):
    """The answer as one array, with functions evaluated at t."""
    if isinstance(answer, fn.Curves):
        return answer(t)
    if isinstance(answer, dict):
        return np.concatenate([plain(answer[name], t)[:2].ravel() for name in sorted(answer)])
    if hasattr(answer, "lower") and hasattr(answer, "estimate"):
        return np.array([answer.lower, answer.estimate, answer.upper])
    return np.asarray(answer)


def texts(values):
    return None if values is None else [str(value) for value in values]


def _shown(path):
    return lambda model, case: attrgetter(path)(model)


ATTRIBUTES = """
    scores_ n_curves_ n_components_ domain_ t_ dated_ mean_ harmonics_ eigenvalues_
    explained_variance_ratio_ noise_variance_ noise_share_ support_ variable_weights_
    variable_scores_ rotation_ center_ is_linear_ linear_.harmonics_ linear_.eigenvalues_
    between_share_ between_.harmonics_ between_.eigenvalues_ between_.scores_ within_.harmonics_
    within_.eigenvalues_ visit_means_ template_ timing_share_ amplitude_.harmonics_
    timing_.harmonics_ coef_ intercept_ covariate_coef_ cv_errors_ fpca_.mean_
""".split()  # noqa: SIM905

ABOUT_THE_MODEL = {name: _shown(name) for name in ATTRIBUTES} | {
    "modes": lambda model, case: model.modes(1),
    "explained": _shown("variance_explained_"),
    "ids": lambda model, case: texts(model.ids_),
    "variables": lambda model, case: texts(model.variables_),
    "classes": lambda model, case: texts(model.classes_),
    "set_aside": lambda model, case: model.set_aside_[["t", "value"]],
    "kept_ids": lambda model, case: texts(model.sample_.ids),
    "kept_residuals": lambda model, case: model.sample_ and model.residuals(model.sample_),
    "covariance": lambda model, case: model.covariance(case.t[::8]),
    "weight_functions": lambda model, case: model.weight_functions(),
    "share_interval": lambda model, case: model.between_share_interval(),
    "coef_band": lambda model, case: model.coef_band(case.t[::4]),
    "covariate_table": lambda model, case: model.covariate_table(),
    "scores_of_functions": lambda model, case: model.transform(
        fn.Curves(fn.PolygonalBasis(case.t), case.data.values).with_labels(case.data.labels)
    ),
}

ABOUT_NEW_CURVES = {
    "scores": lambda model, case: model.transform(case.data),
    "curves": lambda model, case: model.inverse_transform(model.transform(case.data), case.t),
    "reconstructions": lambda model, case: model.reconstruct(case.data, case.t[::4]),
    "residuals": lambda model, case: model.residuals(case.data),
    "score_covariance": lambda model, case: model.score_covariance(case.data),
    "curve_bands": lambda model, case: model.curve_bands(case.data, case.t[::8]),
    "encoded": lambda model, case: model.encode(case.data),
    "warps": lambda model, case: model.register(case.data).warps,
    "predictions": lambda model, case: model.predict(case.data, case.covariates),
    "probabilities": lambda model, case: model.predict_proba(case.data, case.covariates),
}


def answer(name, model, case):
    return plain((ABOUT_THE_MODEL | ABOUT_NEW_CURVES)[name](model, case), case.t)
