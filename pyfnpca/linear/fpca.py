"""The linear estimator."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from ..smoothing.least_squares import smoother_matrix
from ..smoothing.pooling import PooledCurves, choose_basis, choose_lambda
from ..smoothing.resampling import resample
from ..smoothing.smooth import smooth
from ..values.arrays import Array, finite_array, non_negative, whole_number
from ..values.basis import Basis
from ..values.curves import Curves, combine
from ..values.inputs import Data
from ..values.observations import Observations
from ..values.operators import Operator
from .eigenproblem import metric_root, numerical_rank, solve_eigenproblem, tied_neighbours
from .estimator import CurveEstimator
from .mixed_model import MixedModel
from .moments import Moments, stack_variables, unstack_variables
from .rotation import VARIMAX_POINTS, varimax
from .sparse import fit_mixed_model, sparse_basis


class FPCA(CurveEstimator):
    """Linear functional principal components, with the conventions of fda's `pca.fd`.

    Args:
        n_components: A count, or the share of variance to reach, between 0 and 1.
        t: The times of data that carry none.
        basis: The basis for smoothing; splines that resolve the data unless given.
        lam: The weight of the smoothing penalty: a number, "gcv", or "auto", which smooths only as
            much as the mean and the components need.
        penalty: The roughness operator for smoothing; fda's default for the basis unless given.
        harmonic_basis: The basis of the harmonics; the data's unless given.
        harmonic_lam: The weight of the roughness penalty on the harmonics.
        harmonic_penalty: Its operator.
        center: Whether to analyse deviations from the mean or the curves themselves.
        variable_weights: Each variable's weight in the inner product, or "variance" to scale each
            by its integrated variance.
        rotation: None or "varimax".

    Attributes:
        eigenvalues_: The whole spectrum, with divisor n.
        explained_variance_ratio_: Each component's share of the spectrum (fda's `varprop`).
        harmonics_: The K harmonics, as `Curves`.
        mean_: The mean, as `Curves`.
        basis_: The basis of the smoothed curves.
        lam_: The lambda that smoothed them.
        variable_shares_: K x p: how each harmonic's squared norm divides among the variables.
        rotation_: The K x K rotation applied to the harmonics.
        unidentified_: Components, from 0, whose eigenvalue is too close to a neighbour's for the
            single harmonic to mean anything. Their span is still well defined.

    Examples:
        >>> from pyfnpca import simulate_case
        >>> model = FPCA(0.99).fit(simulate_case(1, 200).observations)
        >>> model.scores_.shape
        (200, 2)
    """

    kind = "FPCA"

    def __init__(
        self,
        n_components: int | float = 2,
        *,
        t: Any = None,
        basis: Basis | None = None,
        lam: float | str = "auto",
        penalty: Operator | int | None = None,
        harmonic_basis: Basis | None = None,
        harmonic_lam: float | str = 0,
        harmonic_penalty: Operator | int | None = None,
        center: bool = True,
        variable_weights: Any = None,
        rotation: str | None = None,
    ) -> None:
        self.n_components = n_components
        self.t = t
        self.basis = basis
        self.lam = lam
        self.penalty = penalty
        self.harmonic_basis = harmonic_basis
        self.harmonic_lam = harmonic_lam
        self.harmonic_penalty = harmonic_penalty
        self.center = center
        self.variable_weights = variable_weights
        self.rotation = rotation

    def _fit(self, data: Data) -> None:
        if isinstance(data, Observations) and not data.is_complete:
            self.mixed_model_ = fit_mixed_model(data, self.basis or sparse_basis(data))
            curves = self.mixed_model_.predict(data)
            self.basis_, self.lam_, self.smoothing_t_ = curves.basis, 0.0, None
            moments = self.mixed_model_.expected_moments(data)
        else:
            curves, noise_variance = self._smooth_training_curves(data)
            moments = Moments.of(stack_variables(curves.coefs))
            self.mixed_model_ = MixedModel.from_moments(self.basis_, moments, noise_variance)
        self._solve(moments)
        self.scores_ = self._transform(curves)

    def _smooth_training_curves(self, data: Data) -> tuple[Curves, Array]:
        if isinstance(data, Curves):
            self.basis_, self.lam_, self.smoothing_t_ = data.basis, 0.0, None
            return data, np.zeros(data.n_variables)
        pooled = PooledCurves.of(data.values, data.t)
        self.basis_ = self.basis or choose_basis(pooled, data.domain)
        if self.lam == "auto":
            root = self.basis_.penalty_root(self.penalty)
            self.lam_ = choose_lambda(pooled, self.basis_(data.t), root)
        elif self.lam == "gcv":
            self.lam_ = smooth(data, self.basis_, "gcv", self.penalty).lam
        else:
            self.lam_ = non_negative(self.lam, "lam", '"auto", "gcv" or ')
        self.smoothing_t_ = data.t
        return self._smoothed(data), pooled.noise_variance

    def _smoothed(self, data: Data) -> Curves:
        """Curves as in training where the times allow it, else their conditional expectations."""
        if isinstance(data, Curves):
            return data
        if not (data.is_complete and np.array_equal(data.t, self.smoothing_t_)):
            return self.mixed_model_.predict(data)
        root = self.basis_.penalty_root(self.penalty) if self.lam_ else None
        smoother = smoother_matrix(self.basis_(data.t), root, self.lam_)
        return Curves(self.basis_, combine(data.values, smoother), data.ids, data.variables)

    def _solve(self, moments: Moments) -> None:
        """Everything that follows from the moments of the coefficients."""
        harmonic_basis = self.harmonic_basis or self.basis_
        self.harmonic_lam_ = non_negative(self.harmonic_lam, "harmonic_lam")
        self.variable_weights_ = self._weights(moments)
        covariance = moments.second(self.center)
        self.eigenvalues_, harmonics = solve_eigenproblem(
            covariance,
            harmonic_basis.gram(self.basis_),
            metric_root(harmonic_basis, self.harmonic_lam_, self.harmonic_penalty),
            self.variable_weights_,
        )
        data_gram = self._products(self.basis_, self.basis_)
        self.n_components_ = self._count(moments.mean @ data_gram @ moments.mean)
        harmonics = harmonics[: self.n_components_]
        self.rotation_ = self._rotation(harmonics, harmonic_basis)
        harmonics = self.rotation_.T @ harmonics

        self.mean_ = self._curves(self.basis_, moments.mean[None], ["mean"])
        names = [f"PC{k + 1}" for k in range(self.n_components_)]
        self.harmonics_ = self._curves(harmonic_basis, harmonics, names)
        variances = self.eigenvalues_[: self.n_components_] @ self.rotation_**2
        self.explained_variance_ratio_ = variances / self.eigenvalues_.sum()
        ties = tied_neighbours(self.eigenvalues_, self.n_components_, moments.count)
        tied = {k for first in ties for k in (first, first + 1) if k < self.n_components_}
        self.unidentified_ = tuple(sorted(tied))

        coefs = np.atleast_3d(self.harmonics_.coefs)
        norms = np.sum(coefs * (harmonic_basis.gram() @ coefs), axis=1) * self.variable_weights_
        self.variable_shares_ = norms / norms.sum(axis=1, keepdims=True)
        loadings = harmonics @ self._products(harmonic_basis, self.basis_)
        captured = np.linalg.solve(self._harmonic_gram(), loadings @ covariance @ loadings.T)
        error = np.sum(covariance * data_gram) - np.trace(captured)
        total = np.sum(moments.second() * data_gram)
        self.variance_explained_ = float(1 - max(error, 0) / total) if total else 1.0

    def _weights(self, moments: Moments) -> Array:
        n_variables = int(np.prod(self.variable_shape_))
        if self.variable_weights is None:
            return np.ones(n_variables)
        if isinstance(self.variable_weights, str) and self.variable_weights == "variance":
            blocks = moments.second().reshape(2 * (n_variables, self.basis_.n_basis))
            variances = np.einsum("vivj,ij->v", blocks, self.basis_.gram())
            return 1 / np.where(variances > 0, variances, 1)
        weights = finite_array(self.variable_weights, "variable_weights")
        if weights.shape != (n_variables,) or (weights <= 0).any():
            raise ValueError(
                f'variable_weights must be "variance" or {n_variables} positive number(s), '
                f"not {self.variable_weights!r}."
            )
        return weights.copy()

    def _count(self, squared_level: float) -> int:
        rank = numerical_rank(self.eigenvalues_, squared_level)
        if rank == 0:
            raise ValueError("All curves are the same, so there is no variation to analyse.")
        wanted = self.n_components
        if isinstance(wanted, Real) and not isinstance(wanted, Integral):
            if not 0 < wanted < 1:
                raise ValueError(
                    f"n_components must be a whole number or a share between 0 and 1, not {wanted}."
                )
            shares = np.cumsum(self.eigenvalues_) / self.eigenvalues_.sum()
            return min(int(np.searchsorted(shares, wanted)) + 1, rank)
        if whole_number(wanted, "n_components") > rank:
            raise ValueError(
                f"n_components={wanted} exceeds the rank of the data: the curves vary in only "
                f"{rank} direction(s). Ask for at most {rank}."
            )
        return int(wanted)

    def _rotation(self, harmonics: Array, basis: Basis) -> Array:
        if self.rotation is None:
            return np.eye(len(harmonics))
        if self.rotation != "varimax":
            raise ValueError(f'rotation must be None or "varimax", not {self.rotation!r}.')
        design = basis(np.linspace(*basis.domain, VARIMAX_POINTS))
        return varimax(np.kron(np.diag(np.sqrt(self.variable_weights_)), design) @ harmonics.T)

    def _products(self, basis: Basis, other: Basis) -> Array:
        return np.kron(np.diag(self.variable_weights_), basis.gram(other))

    def _harmonic_gram(self) -> Array:
        harmonics, basis = stack_variables(self.harmonics_.coefs), self.harmonics_.basis
        return harmonics @ self._products(basis, basis) @ harmonics.T

    def _curves(self, basis: Basis, rows: Array, ids: Any = None) -> Curves:
        return Curves(basis, unstack_variables(rows, self.variable_shape_), ids, self.variables_)

    def _loadings(self, basis: Basis) -> Array:
        return stack_variables(self.harmonics_.coefs) @ self._products(self.harmonics_.basis, basis)

    def _transform(self, data: Data) -> Array:
        curves = self._smoothed(data)
        rows, mean = stack_variables(curves.coefs), stack_variables(self.mean_.coefs) * self.center
        if curves.basis == self.mean_.basis:
            return (rows - mean) @ self._loadings(curves.basis).T
        return rows @ self._loadings(curves.basis).T - mean @ self._loadings(self.mean_.basis).T

    def _deviations(self, scores: Array) -> Curves:
        # Penalised harmonics are not orthonormal in L2, so the projection needs a solve.
        weights = np.linalg.solve(self._harmonic_gram(), scores.T).T
        return self._curves(self.harmonics_.basis, weights @ stack_variables(self.harmonics_.coefs))

    def _decode(self, scores: Array, t: Array, deriv: int | Operator) -> Array:
        return self._deviations(scores)(t, deriv) + self.center * self.mean_(t, deriv)

    def _to_curves(self, scores: Array) -> Curves:
        deviations = self._deviations(scores)
        if deviations.basis != self.mean_.basis and self.center:
            spread = np.sqrt(
                self.eigenvalues_.sum() / np.ptp(self.domain_) / self.variable_weights_
            )
            bases = [self.mean_.basis, deviations.basis]
            return resample(
                lambda t: self._decode(scores, t, 0), bases, 1e-7 * spread, self.variables_
            )
        coefs = deviations.coefs + (self.mean_.coefs if self.center else 0)
        return Curves(deviations.basis, coefs, None, self.variables_)
