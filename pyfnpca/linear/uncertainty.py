"""The covariance of the curves, and what a curve's own points leave unknown about it.

These take the fitted mean and covariance as known, as Yao, Müller and Wang (2005) do.
"""

import numpy as np
from scipy import special

from ..core.arrays import Array
from ..core.errors import InputError, Term
from ..data.curves import Curves
from ..data.inputs import Data
from ..data.observations import Observations
from ..data.schema import observed
from ..model.moments import stack_variables, unstack_variables
from .components import Components
from .eigenproblem import Whitening, eigenpairs, without_negatives


def covariance_surface(model: Components, t: Array) -> Array:
    """len(t) x len(t) (x p x p), from all the components and not only those that were kept."""
    representation, shape = model.representation, model.mean.variable_shape
    covariance = (model.moments or representation.process.moments(1)).second()
    forward, back, basis, _ = Whitening.of(representation, None, 0, None, model.weights)
    values, vectors = eigenpairs(forward @ covariance @ forward.T)
    rows = (back @ vectors * np.sqrt(without_negatives(values).clip(0))).T
    functions = np.atleast_3d(Curves(basis, unstack_variables(rows, shape))(t))
    surface = np.tensordot(functions, functions, (0, 0)).swapaxes(1, 2)
    return surface.reshape(len(t), len(t), *shape, *shape)


def score_covariance(model: Components, data: Data) -> Array:
    """n x K x K."""
    process, points = model.representation.process, _measured(data)
    loadings = stack_variables(model.loadings(process.basis)) @ process.factor
    result = np.empty((len(data), len(loadings), len(loadings)))
    for posterior in process.posteriors(points):
        result[posterior.rows] = posterior.covariances(loadings)
    return result


def curve_band(model: Components, data: Data, t: Array, level: float) -> Array:
    """n x 3 x len(t) (x p): the reconstruction, and the lower and upper edges about it."""
    process, points = model.representation.process, _measured(data)
    estimate = np.atleast_3d(model.values(model.scores(data), t))
    # What the components leave out of the expected curve is an error of the reconstruction too.
    bias = estimate - np.atleast_3d(process.predict(points)(t))
    variance = bias**2 + process.variance(points, t, with_noise=False)
    width = special.ndtri((1 + level) / 2) * np.sqrt(variance)
    edges = np.stack([estimate, estimate - width, estimate + width], axis=1)
    if process.family.has_link:
        offsets = data.labels.effects
        edges = process.family.mean(
            edges + (0 if offsets is None else np.atleast_3d(offsets(t))[:, None])
        )
        edges[:, 0] = model.means(model.scores(data), t, offsets)
        edges[:, 1], edges[:, 2] = edges.min(axis=1), edges.max(axis=1)
    return edges.reshape(len(data), 3, len(t), *model.mean.variable_shape)


def _measured(data: Data) -> Observations:
    if data.labels.deriv:
        raise InputError(
            "This uncertainty is known only for the measured curves. Fit with ",
            Term("deriv", 0),
            ".",
        )
    return observed(data)
