"""Latent scores of any curves: by projection where they are dense, else from their points."""

import numpy as np

from ..core.arrays import Array
from ..data.curves import Curves
from ..data.inputs import Data
from ..data.schema import observed
from ..linear.fpca import FPCA
from ..model.moments import unstack_variables
from .partial import expected_curves
from .surface import Surface

# Misfit is measured on the training curves, and is smooth, so it counts for more than its size.
_MISFIT_INFLATION = 4


def measured_curves(linear: FPCA, data: Data) -> Curves:
    """The curves whose projections the linear scores are. Dense ones keep their noise."""
    if isinstance(data, Curves):
        return data
    representation = linear.components.representation
    coefs = unstack_variables(representation.coefficients(data), (data.n_variables,))
    return Curves(representation.basis, coefs)


def latent_scores(surface: Surface, linear: FPCA, data: Data) -> Array:
    """K x n."""
    representation = linear.components.representation
    curves = measured_curves(linear, data)
    is_direct = isinstance(data, Curves) or representation.family.has_link
    values, centres = surface.frame.at_nodes(curves), surface.encode(curves)
    guesses = centres.copy()
    if not is_direct and (partial := representation.is_partial(observed(data))).any():
        expected, guesses[:, partial] = expected_curves(surface, points := observed(data)[partial])
        # Two guesses at the whole curve, each weighted by its precision: the surface's is better
        # when the curves lie close to it, the linear one when few shapes are left open.
        variance = representation.variance(points, surface.frame.nodes).mean(axis=1)
        linear_error = np.sum(variance / surface.frame.scales**2, axis=1)
        linear_weight = linear_error / (linear_error + _MISFIT_INFLATION * surface.misfit.sum())
        values[:, partial] += linear_weight * (expected - values[:, partial])
        centres[:, partial] += linear_weight * (guesses - centres)[:, partial]
    return surface.project(values, centres, guesses)
