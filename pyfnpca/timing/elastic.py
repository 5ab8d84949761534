"""Principal components of the aligned curves and of their warps, as one model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..basis.basis import Basis
from ..core.arrays import Array, whole_number
from ..core.errors import InputError, Term
from ..core.warning import quiet
from ..data.curves import Curves
from ..data.inputs import Data
from ..estimator.base import CurveEstimator, fitted
from ..estimator.contract import Decomposition, Fit, Training
from ..linear.eigenproblem import RankError
from ..linear.fpca import FPCA
from ..representation.choice import represent
from ..representation.interface import Representation
from .aligner import TemplateAligner, is_periodic, require_dense
from .registration import Method, Registration, on_timing
from .warps import WARP_TIMES, as_warps, composed, composition_basis, increasing, timing_share

MAX_COMPONENTS = 50  # of either kind


@dataclass(frozen=True)
class Elastic(Decomposition):
    """A curve is its amplitude components, read on the clock that its timing components give."""

    kind = "elastic"
    representation: Representation
    aligner: TemplateAligner
    amplitude: FPCA  # of the aligned curves
    timing: FPCA | None  # of the warps, with as many components as they have, if any
    n_amplitude: int
    n_timing: int
    timing_share: float

    @property
    def weights(self) -> Array:
        return self.amplitude.variable_weights_

    @property
    def _basis(self) -> Basis:
        return self.amplitude.basis_

    def score_name(self, component: int) -> str:
        if component < self.n_amplitude:
            return f"Amplitude {component + 1}"
        return f"Timing {component - self.n_amplitude + 1}"

    def scores(self, data: Data) -> Array:
        parameters, curves = self.aligner.locate(data)
        warps = self.aligner.warps(parameters)
        return self.scores_of(composed(curves, warps, self._basis, self.aligner.periodic), warps)

    def scores_of(self, aligned: Curves, warps: Curves) -> Array:
        timing = self.timing.components.scores(warps) if self.timing else np.zeros((len(warps), 0))
        amplitude = self.amplitude.components.scores(aligned)
        return np.hstack([_columns(amplitude, self.n_amplitude), _columns(timing, self.n_timing)])

    def warps(self, scores: Array) -> Curves:
        """Those with these scores."""
        if self.timing is None:
            return as_warps(np.tile(WARP_TIMES, (len(scores), 1)), self._basis.domain)
        own = _columns(scores[:, self.n_amplitude :], self.timing.n_components_)
        warps = self.timing.components.curves(own)
        return warps if self.aligner.periodic else increasing(warps)

    def curves(self, scores: Array) -> Curves:
        own = _columns(scores[:, : self.n_amplitude], self.amplitude.n_components_)
        aligned, periodic = self.amplitude.components.curves(own), self.aligner.periodic
        return composed(aligned, self.warps(scores), self._basis, periodic, undo=True)


def _columns(scores: Array, count: int) -> Array:
    """The first `count`, with zeros for any that are lacking."""
    return np.pad(scores[:, :count], ((0, 0), (0, max(count - scores.shape[1], 0))))


class ElasticFPCA(CurveEstimator):
    """Amplitude scores and timing scores: `register`, then FPCA of the curves and of the warps.

    Amplitude scores come first. A timing score is 0 for every curve if the warps do not vary in so
    many ways, as when the data show no timing at all.

    Args:
        n_amplitude: The number of components of the aligned curves.
        n_timing: The number of components of the warps.
        t: The times of data that carry none.
        periodic: As in `register`.
        variable_weights: As in `FPCA`, for the amplitude. The warps do not depend on units.
        deriv: As in `FPCA`: the model is then one of that derivative.
        screen: As in `FPCA`.

    Attributes:
        amplitude_: The `FPCA` of the aligned curves, with their harmonics and shares.
        timing_: The `FPCA` of the warps, or None if there is no timing.
        template_: The mean of the aligned curves.
        timing_share_: The share of the variance that is timing, as in `register`.

    Examples:
        >>> t, peaks = np.linspace(0, 1, 51), np.linspace(0.4, 0.6, 9)
        >>> heights = 1 + np.cos(range(9))[:, None] / 4
        >>> model = ElasticFPCA(1, 1).fit(heights * np.exp(-100 * (t - peaks[:, None]) ** 2))
        >>> print(np.corrcoef(model.scores_[:, 1], peaks)[0, 1].round(2))
        1.0
    """

    kind = "ElasticFPCA"
    amplitude_, timing_ = fitted("decomposition.amplitude"), fitted("decomposition.timing")
    timing_share_ = fitted("decomposition.timing_share")
    _elastic = fitted("decomposition")

    def __init__(
        self,
        n_amplitude: int = 2,
        n_timing: int = 2,
        *,
        t: Any = None,
        periodic: bool | None = None,
        variable_weights: Any = None,
        deriv: int = 0,
        screen: bool = True,
    ) -> None:
        self.n_amplitude = n_amplitude
        self.n_timing = n_timing
        self.t = t
        self.periodic = periodic
        self.variable_weights = variable_weights
        self.deriv = deriv
        self.screen = screen

    @property
    def template_(self) -> Curves:
        return self.fitted.schema.labelled(self.amplitude_.mean_, ["template"])

    def _findings(self) -> list[str]:
        return [on_timing(self.timing_ is not None, self.timing_share_)]

    def register(self, X: Any) -> Registration:
        """The curves aligned to this model's template, with their full warps."""
        return Method(self.fitted.schema, self._elastic.aligner).apply(X, None, self.template_)

    def to_warps(self, scores: Any) -> Curves:
        """The warps with these scores, of which only the timing ones count."""
        warps = self._elastic.warps(self._checked_scores(scores))
        return warps.with_labels(replace(warps.labels, dated=self.dated_))

    def _check_settings(self) -> None:
        counts = (
            whole_number(getattr(self, n), n, 0, MAX_COMPONENTS)
            for n in ("n_amplitude", "n_timing")
        )
        if not sum(counts):
            raise InputError(
                Term("n_amplitude"), " and ", Term("n_timing"), " are both 0. Raise one."
            )

    def _fit_prepared(self, raw: Training) -> Fit:
        require_dense(raw.sample.data)  # before a derivative hides how few the points are
        return super()._fit_prepared(raw)

    def _fit(self, training: Training) -> Fit:
        data = training.sample.data
        aligner = TemplateAligner.fit(data, is_periodic(self.periodic, data))
        parameters, curves = aligner.locate(data)
        aligner = aligner.centred(parameters)
        warps, basis = aligner.warps(parameters), composition_basis(curves.basis, aligner.periodic)
        aligned = composed(curves, warps, basis, aligner.periodic)
        rank = np.linalg.matrix_rank(warps.coefs - warps.coefs[0], 1e-6 * np.ptp(warps.domain))
        with quiet():
            amplitude = self._amplitude(aligned)
            timing = FPCA(int(min(max(self.n_timing, 1), rank))).fit(warps) if rank else None
        share = timing_share(curves, aligned, warps) if rank else 0.0
        representation = represent(training.pieces, training.sample)[0]
        model = Elastic(
            representation, aligner, amplitude, timing, self.n_amplitude, self.n_timing, share
        )
        if len(data) < training.sample.n_curves:
            return training.finish(model)
        return training.finish(model, (data.labels, model.scores_of(aligned, warps)))

    def _amplitude(self, aligned: Curves) -> FPCA:
        try:
            return FPCA(max(self.n_amplitude, 1), variable_weights=self.variable_weights).fit(
                aligned
            )
        except RankError:
            raise RankError(
                Term("n_amplitude", self.n_amplitude),
                f" exceeds the rank of the {len(aligned)} aligned curves. Ask for fewer.",
            ) from None
