"""The fitted nonlinear model: a surface with its coordinates, or else the linear plane."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ..core.arrays import Array
from ..data.curves import Curves
from ..data.inputs import Data
from ..inference.gain import Gain
from ..linear.fpca import FPCA
from ..model.deviance import Calibration
from ..representation.linked_model import LinkedModel
from .baseline import Network
from .coordinates import Coordinates
from .network import array, tensor
from .scoring import latent_scores, measured_curves
from .settings import torch_defaults
from .shares import score_shares
from .surface import Surface


@dataclass(frozen=True)
class NonlinearComponents(Network):
    kind = "nonlinear_components"
    surface: Surface | None
    coordinates: Coordinates
    gain: Gain | None
    verdict: str
    largest_residual: float
    calibration: Calibration | None = None
    explained: float | None = None  # the share of the deviance, under a link

    @classmethod
    def of(cls, linear: FPCA, surface: Surface | None) -> Self:
        """In the latent scores, with nothing measured yet."""
        identity = Coordinates.identity(linear.n_components_)
        return cls(linear, np.empty(0), surface, identity, None, "", np.inf)

    @property
    def is_linear(self) -> bool:
        return self.surface is None

    @torch_defaults()
    def scores(self, data: Data) -> Array:
        if self.surface is None:
            return self.linear.components.scores(data)
        return self.coordinates.scores(latent_scores(self.surface, self.linear, data))

    @torch_defaults()
    def encode(self, data: Data) -> Array:
        if self.surface is None:
            return self.scores(data)
        return self.coordinates.scores(self.surface.encode(measured_curves(self.linear, data)))

    @torch_defaults()
    def curves(self, scores: Array) -> Curves:
        if self.surface is None:
            return self.linear.components.curves(scores)
        return self.surface.curves(self.coordinates.latent(scores))

    def shares(self, scores: Array) -> Array:
        return self._shares

    @cached_property
    @torch_defaults()
    def _shares(self) -> Array:
        if self.surface is None:
            return (
                self.linear.explained_variance_ratio_ / self.linear.explained_variance_ratio_.sum()
            )
        surface, roots = self.surface, np.sqrt(self.surface.frame.weights)
        values = roots * array(surface.node_decoder(tensor(surface.anchors)))
        return score_shares(self.coordinates.scores(surface.anchors).T, values)

    def calibrated(self, data: Data, scores: Array) -> Self | None:
        """For the data's scale, from training curves. None if the plane is nearer there."""
        model, linear = self.representation, self.linear.components
        assert isinstance(model, LinkedModel)
        fits = self.curves(scores)
        target, nodes = model.target(data, self.weights), model.process.nodes
        calibration = Calibration.of(target, model.at_nodes(fits), nodes)
        bent = calibration(np.atleast_3d(fits(nodes)), nodes).reshape(len(data), -1)
        plane = model.at_nodes(linear.curves(linear.scores(data)))
        level = target.functions(scores[:, :0], target.eta.mean(axis=0)[None])
        target = target.with_residuals(getattr(linear, "residual_weight", 0))
        bent_left, left, total = map(target.distance, (bent, plane, level))
        gain = linear.explained * (left - bent_left) / (total - left)
        explained = min(linear.explained + gain, 1)
        return replace(self, calibration=calibration, explained=explained) if gain > 0 else None

    def variance_explained(self, data: Data, scores: Array) -> float:
        """The linear share, which allows for what points leave unseen, plus the surface's gain."""
        linear = self.linear
        if self.surface is None:
            return linear.variance_explained_
        if self.explained is not None:
            return self.explained
        # With their noise, which adds alike to both errors.
        coefs = np.atleast_3d(measured_curves(linear, data).coefs)
        products = self.representation.basis.gram()

        def error(fitted: Curves) -> float:
            left = coefs - np.atleast_3d(fitted.coefs)
            return float(np.sum(left * (products @ left) * self.weights) / len(left))

        gain = error(linear.components.curves(linear.components.scores(data))) - error(
            self.curves(scores)
        )
        return float(min(linear.variance_explained_ + gain / linear.eigenvalues_.sum(), 1))
