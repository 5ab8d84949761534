"""The published method, as published."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from ..linear import quiet
from ..linear.estimator import CurveEstimator
from ..linear.fpca import FPCA
from ..smoothing.resampling import resample
from ..values.arrays import Array, non_negative, whole_number
from ..values.bases import BSplineBasis
from ..values.basis import Basis
from ..values.curves import Curves
from ..values.inputs import Data
from ..values.limits import MAX_BASIS_SIZE, MAX_NONLINEAR_COMPONENTS, MAX_WEIGHTS
from ..values.observations import Points
from ..values.operators import Operator
from ..values.progress import track
from ..values.records import Recordable
from .activations import check_activation
from .adam import Adam, batches
from .network import Decoder, Encoder, array, passes, tensor
from .settings import random_generator, torch_device
from .weight_functions import decoder_functions, numbered

# Bounds the hidden layer of one batch: curves x loss points x decoder units.
_MAX_BATCH_VALUES = 200_000_000


@dataclass(frozen=True)
class PublishedWeights(Recordable):
    """The paper's parameters, by its names."""

    kind = "published_weights"
    splines: BSplineBasis
    activation: str
    b_and_d: Array  # J x (1 + L)
    w: Array  # K x J
    alpha_and_v: Array  # L x R x (1 + K)
    u: Array  # R

    def encoder(self) -> Encoder:
        return Encoder(tensor(self.b_and_d), tensor(self.w), None, self.activation)

    def decoder(self, t: Array) -> Decoder:
        weights = (self.splines(t), self.alpha_and_v, self.u)
        return _decoder(*map(tensor, weights), activation=self.activation)


def _decoder(design: Tensor, alpha_and_v: Tensor, u: Tensor, *, activation: str) -> Decoder:
    inner = torch.tensordot(design, alpha_and_v, 1)
    return Decoder(inner, u.expand(len(design), -1), None, activation)


class NFunNN(CurveEstimator):
    """The nFunNN method of Zhong, Zhang and Zhang, as published: the baseline for `NonlinearFPCA`.

    It trains equations 5 to 9 by Adam on the right-hand Riemann loss. As in the paper, the curves
    are neither centred nor scaled, so it suits values of about unit size, and scores are the
    encoder's output, in no fixed units.

    Args:
        n_components: K, the width of the bottleneck.
        t: The times of data that carry none.
        random_state: The seed of the first weights and of the batches.
        n_splines: L, the number of cubic splines in each weight function.
        encoder_units: J.
        decoder_units: R.
        basis: The basis for smoothing; splines that resolve the data unless given.
        n_loss_points: M, the number of equally spaced times in the loss.
        activation: "relu", "sigmoid", "tanh", "sine" or "sine+tanh".
        learning_rate: Adam's rate.
        batch_size: The curves in one step.
        epochs: The passes over the curves.
        device: Where torch trains, such as "cuda". The fitted model lives on the CPU.

    Attributes:
        n_weights_: The number of trained weights: J(KL + K + 2L + 2) when J = R.
        loss_history_: The mean loss of each epoch.
        center_: The curve at the mean scores, as `Curves`.
        linear_: The linear `FPCA` with the same K, which also smooths the curves.

    Examples:
        >>> from pyfnpca import simulate_case
        >>> NFunNN(epochs=5).fit(simulate_case(4, 100).observations).n_weights_
        880
    """

    kind = "NFunNN"
    _max_training_curves = 100_000

    def __init__(
        self,
        n_components: int = 2,
        *,
        t: Any = None,
        random_state: int | None = 0,
        n_splines: int = 10,
        encoder_units: int = 20,
        decoder_units: int = 20,
        basis: Basis | None = None,
        n_loss_points: int = 101,
        activation: str = "relu",
        learning_rate: float = 0.001,
        batch_size: int = 100,
        epochs: int = 1500,
        device: str = "cpu",
    ) -> None:
        self.n_components = n_components
        self.t = t
        self.random_state = random_state
        self.n_splines = n_splines
        self.encoder_units = encoder_units
        self.decoder_units = decoder_units
        self.basis = basis
        self.n_loss_points = n_loss_points
        self.activation = activation
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.epochs = epochs
        self.device = device

    def weight_functions(self) -> dict[str, Curves]:
        """The paper's `beta` (J curves), `a` (R) and `gamma` (K x R, with r running fastest).

        `beta` multiplies the curve under an integral over the data's own time.
        """
        check_is_fitted(self)
        splines, decoder = self.weights_.splines, self.weights_.alpha_and_v
        beta = np.linalg.solve(splines.gram(), self.weights_.b_and_d[:, 1:].T).T
        return {"beta": numbered("beta", splines, beta), **decoder_functions(splines, decoder)}

    def _check_settings(self, n_curves: int) -> None:
        k = whole_number(self.n_components, "n_components", 1, MAX_NONLINEAR_COMPONENTS)
        size = whole_number(self.n_splines, "n_splines", 4, MAX_BASIS_SIZE)
        j, r = (
            whole_number(getattr(self, name), name) for name in ("encoder_units", "decoder_units")
        )
        self.n_components_, self.n_weights_ = k, j * (size + 1 + k) + r * (size * (k + 1) + 1)
        whole_number(self.n_weights_, "The number of weights", 1, MAX_WEIGHTS)
        n_points = whole_number(self.n_loss_points, "n_loss_points", 2, 10 * MAX_BASIS_SIZE)
        batch = min(whole_number(self.batch_size, "batch_size"), n_curves)
        name = "batch_size x n_loss_points x decoder_units"
        whole_number(batch * n_points * r, name, 1, _MAX_BATCH_VALUES)
        whole_number(self.epochs, "epochs")
        non_negative(self.learning_rate, "learning_rate")
        check_activation(self.activation)

    def _fit(self, data: Data) -> None:
        self._check_settings(len(data))
        if data.n_variables > 1:
            raise ValueError("NFunNN takes one variable a curve. Use NonlinearFPCA for several.")
        with quiet():
            self.linear_ = FPCA(self.n_components_, basis=self.basis).fit(data)
        curves = self.linear_._smoothed(data)
        self._train(curves)
        self.scores_ = self._transform(curves)
        t, weights = curves.basis.quadrature(self.weights_.splines)
        values = curves(t).reshape(len(data), -1)
        errors = values - self._decode(self.scores_, t, 0).reshape(values.shape)
        total = values.var(axis=0) @ weights
        self.variance_explained_ = float(1 - np.mean(errors**2 @ weights) / total)

    @property
    def center_(self) -> Curves:
        check_is_fitted(self)
        return self._to_curves(self.scores_.mean(axis=0, keepdims=True))

    @torch.inference_mode(False)
    def _train(self, curves: Curves) -> None:
        rng, device = random_generator(self.random_state), torch_device(self.device)
        splines = BSplineBasis(self.domain_, self.n_splines)
        t = np.linspace(*self.domain_, self.n_loss_points)[1:]
        design = tensor(splines(t)).to(device, torch.float32)
        inputs = tensor(_inputs(curves, splines), design)
        targets = tensor(curves(t).reshape(len(curves), -1).T, design)

        def uniform(fan_in: int, *shape: int) -> Tensor:
            return tensor(rng.uniform(-1, 1, shape) / np.sqrt(fan_in), design)

        k, size, j, r = self.n_components_, self.n_splines, self.encoder_units, self.decoder_units
        weights = [
            uniform(size, j, 1 + size),
            uniform(j, k, j),
            uniform(k, size, r, 1 + k),
            uniform(r, r),
        ]
        encoder, adam = Encoder(weights[0], weights[1], None, self.activation), Adam(weights)

        def loss(batch: Tensor) -> Tensor:
            decoder = _decoder(design, weights[2], weights[3], activation=self.activation)
            decoded = decoder(encoder(inputs.index_select(1, batch)))
            return torch.nn.functional.mse_loss(decoded, targets.index_select(1, batch))

        history = []
        for _ in track(range(self.epochs), "Training", self.epochs):
            epoch = batches(inputs, self.batch_size, rng)
            total = sum(adam.step(loss, batch, self.learning_rate) * len(batch) for batch in epoch)
            history.append(float(total) / len(curves))
            if not np.isfinite(history[-1]):
                raise ValueError(
                    "Training diverged. Lower learning_rate, scale the values to about unit size, "
                    "or use NonlinearFPCA, which scales them itself."
                )
        self.loss_history_ = np.array(history)
        self.weights_ = PublishedWeights(splines, self.activation, *map(array, weights))

    def _transform(self, data: Data) -> Array:
        inputs = _inputs(self.linear_._smoothed(data), self.weights_.splines)
        return array(self.weights_.encoder()(tensor(inputs))).T

    def _decode(self, scores: Array, t: Array, deriv: int | Operator) -> Array:
        if Operator(deriv).order:
            return self._to_curves(scores)(t, deriv)
        decoder = self.weights_.decoder(t)
        parts = [decoder(tensor(scores[part].T)) for part in passes(len(scores), decoder)]
        return array(torch.cat(parts, dim=1)).T.reshape(len(scores), len(t), *self.variable_shape_)

    def _decode_points(self, scores: Array, points: Points) -> Array:
        # Each point is a group of its own, with one node and one curve.
        parts = []
        for rows in np.array_split(np.arange(len(points.t)), 1 + len(points.t) // 10_000):
            decoder = self.weights_.decoder(points.t[rows]).at(torch.arange(len(rows))[:, None])
            parts.append(decoder(tensor(scores[points.curve[rows], None, :, None])))
        return array(torch.cat(parts)).reshape(-1, 1)

    def _to_curves(self, scores: Array) -> Curves:
        spread = np.sqrt(self.linear_.eigenvalues_.sum() / np.ptp(self.domain_))
        bases: list[Basis] = [self.weights_.splines]
        return resample(lambda t: self._decode(scores, t, 0), bases, 1e-4 * spread, self.variables_)


def _inputs(curves: Curves, splines: BSplineBasis) -> Array:
    """L x n: the paper's x_h."""
    return curves.project(splines).coefs.reshape(len(curves), -1).T
