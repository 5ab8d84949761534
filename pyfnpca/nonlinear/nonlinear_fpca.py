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
from .evidence import bends, is_only_noise_left, noise_edge, predicts_better
from .fitting import Fitting
from .frame import Frame
from .gauge import Gauge
from .network import Layout
from .scoring import latent_scores
from .settings import random_generator, torch_device
from .surface import Surface
from .weight_functions import surface_functions

# Below this many dense curves, a held-out fifth is too few to judge by.
_MIN_CURVES_TO_VALIDATE = 100
_MAX_HELD_OUT = 120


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
        curves = self.to_curves(np.zeros((1, self.n_components_)))
        return Curves(curves.basis, curves.coefs, ["center"], curves.variables)

    def encode(self, X: Any) -> Array:
        """The encoder's own n x K scores: quicker than `transform`, and less exact."""
        return self._for_each_curve(X, self._encode)

    def beyond_range(self, X: Any) -> Mask:
        """Whether each curve's scores lie where the model has seen no curve, and so extrapolates.

        That is outside the range of a training score, or in a gap wider than any between a
        training curve and its nearest neighbour.
        """
        scores, seen = self.transform(X), self.scores_
        low, high, slack = seen.min(axis=0), seen.max(axis=0), 1e-4 * seen.std(axis=0)
        outside = ((scores < low - slack) | (scores > high + slack)).any(axis=1)
        tree, units = KDTree(seen / seen.std(axis=0)), seen.std(axis=0)
        widest = tree.query(seen / units, k=2)[0].max()
        return outside | (tree.query(scores / units)[0][:, 0] > widest + 1e-4)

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
        linear = FPCA(self.n_components_, basis=self.basis, variable_weights=self.variable_weights)
        with quiet():
            self.linear_ = linear.fit(data)
        self.loss_history_ = np.empty(0)
        self.surface_, self.verdict_ = self._train(data, rng, device)
        # The identity until `_fit_pieces` has every curve's latent scores.
        self.gauge_ = Gauge(np.zeros(self.n_components_), np.eye(self.n_components_))
        self.scores_, self.variance_explained_ = self._transform(data), linear.variance_explained_
        if self.surface_ is not None:
            self.variance_explained_ = min(self.variance_explained_ + self._gain(data), 1.0)

    def _fit_pieces(self, pieces: Pieces) -> None:
        super()._fit_pieces(pieces)
        if self.surface_ is not None:
            frame, latent = self.surface_.frame, self.scores_.T
            units = np.sqrt(frame.weights * self.linear_.eigenvalues_.sum())
            harmonics = frame.deviations_at_nodes(self.linear_.harmonics_) * units
            self.gauge_ = Gauge.of(
                latent, self.surface_.tangents(latent) * units[..., None], harmonics
            )
            self.scores_ = self.gauge_.scores(latent)

    def _train(
        self, data: Data, rng: np.random.Generator, device: torch.device
    ) -> tuple[Surface | None, str]:
        linear, observed = self.linear_, self._observed(data)
        edge = noise_edge(linear, observed)
        if is_only_noise_left(linear, edge):
            return None, "It stayed linear: the linear components leave nothing but noise."
        curves = linear._smoothed(data)
        frame = Frame.of(linear, curves, self.n_splines, edge)
        # In this order the fit does not depend on that of the rows, and strides are stratified.
        rows = np.argsort(frame.inputs(curves)[0], kind="stable")
        if not bends(frame.at_nodes(curves[rows]) * np.sqrt(frame.weights), self.n_components_):
            return None, "It stayed linear: what the linear scores leave is unrelated to them."

        layout = Layout(self.hidden_units, self.n_components_, self.activation)
        fitting = Fitting(linear, observed, curves, frame, layout, self.weight_decay, rng, device)
        rows = rows[:: 1 + (len(rows) - 1) // fitting.max_curves]
        held_out = np.zeros(len(rows), bool)
        if len(rows) >= _MIN_CURVES_TO_VALIDATE or linear.smoother_ is None:
            stride = max(5, len(rows) // _MAX_HELD_OUT)
            held_out[stride // 2 :: stride] = True
        fitting.start(rows[~held_out])
        verdict = "It is nonlinear: what the linear scores leave depends on them."
        if held_out.any():
            surface = fitting.surface()
            if not predicts_better(surface, linear, observed[rows[held_out]]):
                return None, "It stayed linear: a bend predicted held-out curves no better."
            fitting.add(rows[held_out], latent_scores(surface, linear, data[rows[held_out]]))
            verdict = "It is nonlinear: the bend predicted held-out curves better."
        fitting.retrain_encoder()
        self.loss_history_ = fitting.errors
        return fitting.surface(), verdict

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
