"""What a fit says about the curves, as coefficients in the data's units."""

import numpy as np
from scipy import linalg

from ..core.arrays import Array
from .linked_process import LinkedProcess
from .linked_state import LinkedState
from .posterior import scale_prior
from .process import GaussianProcess
from .state import State

_PROFILE_TIMES = 1_000
_VISIBLE = 1e-3  # of the noise in a curve's own coefficient: less variance only costs time


def functions_of(fit: State) -> Array:
    """The stacked coefficients of each coordinate's function, as columns."""
    functions = np.vstack([v.data.to_basis @ v.functions for v in fit.variables])
    functions[:, 0] += np.concatenate([v.data.origin for v in fit.variables])
    return functions


def process_of(fit: State) -> GaussianProcess:
    """The law of a new subject's curve. The errors of the fitted functions join its remainder."""
    functions, n_known = functions_of(fit), fit.layout.design.shape[1]
    t, scale = fit.variables[0].data.t, fit.scales.mean
    t = t if len(t) <= _PROFILE_TIMES else np.quantile(t, np.linspace(0, 1, _PROFILE_TIMES))
    rests, errors, noises = [], [np.zeros(functions.shape[1] - n_known)], []
    for v in fit.variables:
        error = v.variances.sum(axis=1)
        is_kept = (v.remainder + error) * v.information[:, 0] > _VISIBLE * len(fit.copies)
        rests.append((v.data.to_basis * np.sqrt(v.remainder + error))[:, is_kept])
        # A derivative magnifies frequencies that only the remainder's prior speaks for.
        errors.append(np.maximum(error / (v.remainder + error), fit.deriv > 0)[is_kept])
        noises.append(v.noise * v.data.scale**2 * scale * v.data.profile_at(t))
    noise = np.mean(noises, axis=1)
    process = GaussianProcess(
        fit.basis,
        functions[:, 0],
        np.hstack([functions[:, n_known:], linalg.block_diag(*rests)]),
        noise,
        np.column_stack([t, np.transpose(noises) / noise]),
        scale_prior(fit.scales.spread),
        fit.scales.dispersion,
        np.concatenate(errors),
    )
    if not isinstance(fit, LinkedState):
        return process
    return LinkedProcess(
        **vars(process), family=fit.family, nodes=fit.nodes, curvatures=fit.curvatures
    )


def supported_rank(fit: State) -> int:
    """The components, and the frequencies at which the curves show their remainder."""
    n_curves, count = len(fit.copies), len(fit.variables[0].functions.T) - len(fit.layout.design.T)
    for v in fit.variables:
        learnt = v.remainder * v.information[:, 0] / n_curves
        count += int(np.sum(learnt > np.sqrt(8 / n_curves)))  # two standard errors of a variance
    return count


def determined_waves(fit: State) -> float:
    """The degrees of freedom of the mean or the first component, whichever has more."""
    leading = [0, fit.layout.design.shape[1]]
    return max((1 - v.variances / v.priors)[:, leading].sum(axis=0).max() for v in fit.variables)
