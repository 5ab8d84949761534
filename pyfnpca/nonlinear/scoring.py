"""Latent scores of any curves: by projection where they are dense, else from their points."""

import numpy as np

from ..linear.fpca import FPCA
from ..smoothing.smooth import series_groups
from ..values.arrays import Array, Mask
from ..values.curves import Curves
from ..values.inputs import Data
from ..values.observations import Observations
from .partial import expected_curves
from .surface import Surface

# Misfit is measured on the training curves, and is smooth, so it counts for more than its size.
_CAUTION = 4


def latent_scores(surface: Surface, linear: FPCA, data: Data) -> Array:
    """K x n."""
    if isinstance(data, Curves):
        return surface.project(surface.frame.at_nodes(data), surface.encode(data))
    curves = linear._smoothed(data)
    values, starts = surface.frame.at_nodes(curves), surface.encode(curves)
    partial = _is_partial(linear, data)
    if partial.any():
        expected, starts[:, partial] = expected_curves(surface, data[partial])
        # Two guesses at the whole curve, each weighted by its precision: the surface's is better
        # when the curves lie close to it, the linear one when few shapes are left open.
        variance = linear.mixed_model_.variance(data[partial], surface.frame.nodes).mean(axis=1)
        doubt = np.sum(variance / surface.frame.scales**2, axis=1)
        trust = doubt / (doubt + _CAUTION * surface.misfit.sum())
        values[:, partial] += trust * (expected - values[:, partial])
    return surface.project(values, starts)


def _is_partial(linear: FPCA, data: Observations) -> Mask:
    if linear.smoother_ is None:
        return np.ones(len(data), bool)
    partial = np.zeros(len(data) * data.n_variables, bool)
    if not linear.smoother_.takes(data):
        for series, t, *_ in series_groups(data):
            partial[series] = not linear.smoother_.is_dense(t)
    return partial.reshape(len(data), -1).any(axis=1)
