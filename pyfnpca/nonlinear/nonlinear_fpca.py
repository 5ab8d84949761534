"""The nonlinear estimator to use."""

from typing import Any

import numpy as np
import torch
from sklearn.neighbors import KDTree
from sklearn.utils.validation import check_is_fitted

from ..linear import quiet
from ..linear.estimator import CurveEstimator
from ..linear.fpca import FPCA
from ..values.arrays import Array, Mask, non_negative, whole_number
from ..values.basis import Basis
from ..values.curves import Curves
from ..values.inputs import Data
from ..values.limits import MAX_BASIS_SIZE, MAX_NONLINEAR_COMPONENTS
from ..values.pieces import Pieces
from .activations import check_activation
from .fitting import Settings
from .gauge import Gauge
from .network import Layout
from .scoring import latent_scores
from .selection import choose
from .settings import random_generator, torch_device
from .weight_functions import surface_functions


class NonlinearFPCA(CurveEstimator):
    """Nonlinear functional principal components, with no tuning needed.

    A network bends the plane of linear FPCA into a surface, as far as the data support, and a
    curve's scores mark its nearest point on that surface. They are centred, uncorrelated, ordered
    by variance and in the curves' L2 units. Where no bend is supported, the model is linear FPCA.

    Args:
        n_components: K. Unlike linear fits, those for different K are not nested.
        t: The times of data that carry none.
        basis: The basis of the smoothed and of the reconstructed curves; splines that resolve the
            data unless given. A Fourier basis makes them periodic.
        random_state: The seed of the first weights and of the batches.
        device: Where torch trains, such as "cuda". The fitted model lives on the CPU.
        hidden_units: R, the decoder's width, an even number.
        n_splines: L, the number of cubic splines in each weight function; from the data unless
            given.
        activation: The decoder's: "sine+tanh" (half of the units each), "sine", "tanh", "sigmoid"
            or "relu".
        weight_decay: The penalty's weight beside the share of variance left unexplained; from the
            data unless given.
        variable_weights: As in `FPCA`. Use "variance" for variables in different units.

    Attributes:
        is_linear_: Whether the model stayed linear.
        verdict_: Why it did or did not, as a sentence.
        linear_: The linear `FPCA` with the same K.
        center_: The curve at zero scores, as `Curves`.
        largest_residual_: The largest of the training curves' `residuals`.
        loss_history_: The share of variance left unexplained at each step of training.

    Examples:
        >>> from pyfnpca import simulate_case
        >>> model = NonlinearFPCA(2).fit(simulate_case(4, 300).observations)
        >>> model.is_linear_, model.variance_explained_ > 0.99
        (False, True)
    """

    kind = "NonlinearFPCA"
    _max_training_curves = 10_000

    def __init__(
        self,
        n_components: int = 2,
        *,
        t: Any = None,
        basis: Basis | None = None,
        random_state: int | None = 0,
        device: str = "cpu",
        hidden_units: int = 16,
        n_splines: int | None = None,
        activation: str = "sine+tanh",
        weight_decay: float | None = None,
        variable_weights: Any = None,
    ) -> None:
        self.n_components = n_components
        self.t = t
        self.basis = basis
        self.random_state = random_state
        self.device = device
        self.hidden_units = hidden_units
        self.n_splines = n_splines
        self.activation = activation
        self.weight_decay = weight_decay
        self.variable_weights = variable_weights

    @property
    def is_linear_(self) -> bool:
        return self.surface_ is None

    @property
    def center_(self) -> Curves:
        check_is_fitted(self)
        curves = self.to_curves(np.zeros((1, self.n_components_)))
        return Curves(curves.basis, curves.coefs, ["center"], curves.variables)

    def encode(self, X: Any) -> Array:
        """The encoder's own n x K scores: quicker than `transform`, and less exact."""
        return self._for_each_curve(X, self._encode)

    def beyond_range(self, X: Any) -> Mask:
        """Whether each curve lies where the model has seen none, so that it extrapolates.

        That is outside the range of a training score, in a gap wider than any between a training
        curve and its nearest neighbour, or farther from the surface than any training curve.
        """
        check_is_fitted(self)
        units = self.scores_.std(axis=0)
        seen, slack = self.scores_ / units, 1e-4
        tree = KDTree(seen)
        widest = tree.query(seen, k=2)[0].max()

        def flags(data: Data) -> Any:
            scores = self._transform(data)
            is_off = self._residuals(data, scores) > (1 + slack) * self.largest_residual_
            scores = scores / units
            outside = (scores < seen.min(axis=0) - slack) | (scores > seen.max(axis=0) + slack)
            return is_off | outside.any(axis=1) | (tree.query(scores)[0][:, 0] > widest + slack)

        return self._for_each_curve(X, flags).astype(bool)

    def weight_functions(self) -> dict[str, Curves]:
        """The paper's `beta`, `a` and `gamma`, and the output weights `u`, which vary in time here.

        `beta` multiplies the centred curve, and `gamma` the scores. A linear model has none.
        """
        check_is_fitted(self)
        if self.surface_ is None:
            raise ValueError(
                "This model stayed linear, so it has no network. Its weight functions are "
                "`linear_.harmonics_`."
            )
        return surface_functions(self.surface_, self.gauge_, self.variable_shape_)

    def _check_settings(self) -> None:
        limit = MAX_NONLINEAR_COMPONENTS
        self.n_components_ = whole_number(self.n_components, "n_components", 1, limit)
        if whole_number(self.hidden_units, "hidden_units", 2, 1_000) % 2:
            raise ValueError(f"hidden_units must be an even number, not {self.hidden_units}.")
        if self.n_splines is not None:
            whole_number(self.n_splines, "n_splines", 4, MAX_BASIS_SIZE // 4)
        if self.weight_decay is not None:
            non_negative(self.weight_decay, "weight_decay", "None or ")
        check_activation(self.activation)

    @torch.inference_mode(False)
    def _fit(self, data: Data) -> None:
        self._check_settings()
        rng, device = random_generator(self.random_state), torch_device(self.device)
        layout = Layout(self.hidden_units, self.n_components_, self.activation)
        settings = Settings(layout, self.n_splines, self.weight_decay, rng, device)
        linear = FPCA(self.n_components_, basis=self.basis, variable_weights=self.variable_weights)
        with quiet():
            self.linear_ = linear.fit(data)
            choice = choose(linear, data, self._observed(data), settings)
        self.verdict_, self.surface_, self.loss_history_ = choice
        # The identity until `_fit_pieces` has every curve's latent scores.
        self.gauge_ = Gauge(np.zeros(self.n_components_), np.eye(self.n_components_))
        self.scores_, self.variance_explained_ = self._transform(data), linear.variance_explained_
        # The floor keeps rounding from flagging exact curves.
        floor = 1e-7 * np.sqrt(linear.eigenvalues_.sum() / np.ptp(self.domain_))
        self.largest_residual_ = max(np.nanmax(self._residuals(data, self.scores_)), floor)
        if self.surface_ is not None:
            self.variance_explained_ = min(self.variance_explained_ + self._gain(data), 1.0)

    def _fit_pieces(self, pieces: Pieces) -> None:
        super()._fit_pieces(pieces)
        surface, linear, latent = self.surface_, self.linear_, self.scores_.T
        if surface is None:
            return
        share = np.ptp(surface.frame.splines.domain) / np.ptp(self.domain_)
        units = np.sqrt(surface.frame.weights * share * linear.eigenvalues_.sum())
        flat = linear._transform(surface.frame.curves(surface.anchor_coefs))
        agreement = ((flat - flat.mean(axis=0)) / flat.std(axis=0)).T @ surface.anchors.T
        self.gauge_ = Gauge.of(latent, surface.tangents(latent) * units[..., None], agreement)
        self.scores_ = self.gauge_.scores(latent)

    def _gain(self, data: Data) -> float:
        """How much more of the curves' variance the surface explains than linear FPCA."""
        linear, curves = self.linear_, self.linear_._smoothed(data)
        products = curves.basis.gram()

        def error(fitted: Curves) -> float:
            left = np.atleast_3d(curves.coefs) - np.atleast_3d(fitted.coefs)
            return float(np.sum(left * (products @ left) * linear.variable_weights_) / len(left))

        gain = error(linear._to_curves(linear.scores_)) - error(self._to_curves(self.scores_))
        return float(gain / linear.eigenvalues_.sum())

    def _transform(self, data: Data) -> Array:
        if self.surface_ is None:
            return self.linear_._transform(data)
        return self.gauge_.scores(latent_scores(self.surface_, self.linear_, data))

    def _encode(self, data: Data) -> Array:
        if self.surface_ is None:
            return self.linear_._transform(data)
        return self.gauge_.scores(self.surface_.encode(self.linear_._smoothed(data)))

    def _to_curves(self, scores: Array) -> Curves:
        if self.surface_ is None:
            return self.linear_._to_curves(scores)
        curves = self.surface_.curves(self.gauge_.latent(scores))
        shape = (len(scores), curves.basis.n_basis, *self.variable_shape_)
        return Curves(curves.basis, curves.coefs.reshape(shape), None, self.variables_)
