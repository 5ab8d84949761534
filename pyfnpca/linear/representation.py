"""The first half of linear FPCA: from any data to curves in one basis, and their moments."""

import math
from typing import Any

import numpy as np

from ..smoothing.smooth import check_design_size
from ..values.arrays import Array, whole_number
from ..values.basis import Basis
from ..values.curves import Curves, combine
from ..values.inputs import Data
from ..values.limits import MAX_STACKED_SIZE
from ..values.observations import Observations
from ..values.operators import Operator
from ..values.pieces import Pieces, Sample
from .estimator import CurveEstimator
from .mixed_model import MixedModel
from .moments import Moments, stack_variables
from .smoother import Smoother
from .sparse import SparseFit, sparse_basis

# The most curves and values that the mixed model is fitted to. All curves enter the moments.
_SPARSE_BOUNDS = 10_000, 1_000_000
# With this share of the curves complete, those set the smoothing and complete the others.
_MOSTLY_COMPLETE = 0.9


class SmoothingEstimator(CurveEstimator):
    """Smooths complete curves one by one, and predicts the others from a mixed model."""

    basis: Basis | None
    lam: float | str
    penalty: Operator | int | None

    def _choose_smoothing(self, pieces: Pieces) -> None:
        """Set `smoother_`, or None for sparse data, and a mixed model for any curves with gaps."""
        sample = self._sample().data
        own_basis = sample.basis if isinstance(sample, Curves) else self.basis
        self._check_size(own_basis)
        self.smoother_: Smoother | None = None
        # The mixed model describes the curves as measured. If `lam` smooths away more than noise,
        # this matrix does the same to its predictions.
        self.hat_: Array | None = None
        if isinstance(sample, Curves):
            self.smoother_ = light = Smoother(sample.basis)
            curves, self.noise_variance_ = sample, np.zeros(sample.n_variables)
        elif len(complete := sample.complete_curves()) >= _MOSTLY_COMPLETE * len(sample):
            if self.basis:
                check_design_size(complete, self.basis)
            chosen = Smoother.choose(complete, self.basis, self.lam, self.penalty)
            self.smoother_, light, self.noise_variance_ = chosen
            curves, self.hat_ = light(complete), None if light is chosen[0] else chosen[0].hat
        else:
            self._fit_sparse(pieces)
            return
        self.basis_, self.lam_ = self.smoother_.basis, self.smoother_.lam
        may_have_gaps = len(sample) < self.n_curves_ or not getattr(sample, "is_complete", True)
        if may_have_gaps or self.hat_ is not None:
            self._model_curves(Moments.of(stack_variables(curves.coefs)), light)

    def _check_size(self, basis: Basis | None) -> None:
        size = basis.n_basis * math.prod(self.variable_shape_) if basis else 0
        whole_number(size, "n_basis times the number of variables", 0, MAX_STACKED_SIZE)

    def _fit_sparse(self, pieces: Pieces) -> None:
        data = self._sample().data
        if len(data) < self.n_curves_:
            data = pieces.draw(*_SPARSE_BOUNDS).data
        assert isinstance(data, Observations)
        values = data.points().values
        if (np.fmin.reduce(values) == np.fmax.reduce(values)).all():
            raise ValueError("All values are the same, so there is no variation to analyse.")
        self.sparse_basis_ = self.basis or sparse_basis(data, self.penalty)
        self.lam_ = 0.0 if isinstance(self.lam, str) else float(self.lam)
        fit = SparseFit(data, self.sparse_basis_, self.penalty)
        self.mixed_model_, self.sparse_rank_ = fit.model(), fit.rank
        if self.lam_:
            self.hat_ = Smoother.typical(data, self.sparse_basis_, self.lam_, self.penalty).hat
        self.basis_, self.noise_variance_ = (
            self.mixed_model_.basis,
            self.mixed_model_.noise_variance,
        )

    def _sample(self) -> Sample:
        if self.sample_ is None:
            raise ValueError("This model came without its curves, so it cannot go on. Fit anew.")
        return Sample(self.sample_, self.sample_.ids, self.n_curves_)

    def _moments(self, data: Data) -> Moments:
        if isinstance(data, Observations):
            if self.smoother_ is None:
                return self.mixed_model_.expected_moments(data).mapped(self.hat_)
            if self.smoother_.takes(data):
                return self.smoother_.moments(data)
        return Moments.of(stack_variables(self._in_own_basis(data).coefs))

    def _in_own_basis(self, data: Data) -> Curves:
        curves = self._smoothed(data)
        if curves.basis != self.basis_:
            raise ValueError(f"The curves are in {curves.basis!r}. Smooth them in `basis_`.")
        return curves

    def _model_curves(self, moments: Moments, smoother: Smoother | None) -> None:
        noise = self.noise_variance_
        error: Any = None
        if smoother and smoother.t is not None:
            error = -np.kron(np.diag(noise), smoother.matrix @ smoother.matrix.T)
        self.mixed_model_ = MixedModel.from_moments(self.basis_, moments, noise, error)

    def _smoothed(self, data: Data) -> Curves:
        """Curves as in training where the times allow it, else their conditional expectations."""
        if isinstance(data, Curves):
            return data
        if self.smoother_ and self.smoother_.takes(data):
            return self.smoother_(data)
        curves = self.mixed_model_.predict(data)
        if self.smoother_:
            return self.smoother_.restore(curves, data, self.hat_)
        coefs = curves.coefs if self.hat_ is None else combine(curves.coefs, self.hat_)
        return Curves(self.basis_, coefs, data.ids, data.variables)
