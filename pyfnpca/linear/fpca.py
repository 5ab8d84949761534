"""The linear estimator."""

from functools import reduce
from numbers import Integral, Real
from operator import add
from typing import Any, Self

import numpy as np

from ..smoothing.resampling import resample
from ..values.arrays import Array, finite_array, non_negative, whole_number
from ..values.basis import Basis
from ..values.curves import Curves
from ..values.inputs import Data
from ..values.limits import MAX_STACKED_SIZE
from ..values.observations import Observations
from ..values.operators import Operator
from ..values.pieces import Pieces, as_pieces, join
from .eigenproblem import RankError, gram, metric_root, numerical_rank, solve_eigenproblem
from .estimator import SAMPLE_BOUNDS, gather
from .harmonic_penalty import cross_validated_lambda
from .identification import quiet, unidentified, warn_unidentified
from .moments import Moments, stack_variables, unstack_variables
from .representation import SmoothingEstimator
from .rotation import VARIMAX_POINTS, varimax


class FPCA(SmoothingEstimator):
    """Linear functional principal components, with the conventions of fda's `pca.fd`.

    Args:
        n_components: A count, or the share of variance to reach, between 0 and 1.
        t: The times of data that carry none.
        basis: The basis for smoothing; splines that resolve the data unless given.
        lam: The weight of the smoothing penalty: a number, "gcv", or "auto", which smooths only as
            much as the mean and the components need.
        penalty: The roughness operator for smoothing; fda's default for the basis unless given.
        harmonic_basis: The basis of the harmonics; the data's unless given.
        harmonic_lam: The weight of the roughness penalty on the harmonics, or "cv" to choose it by
            cross-validation.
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
        harmonic_lam_: The harmonics' lambda.
        noise_variance_: The variance of a measurement about its curve, for each variable.
        variable_scores_: With several variables, the training curves' `variable_scores`.
        variable_shares_: K x p: how each harmonic's squared norm divides among the variables.
        rotation_: The K x K rotation applied to the harmonics.
        unidentified_: Components, from 0, whose eigenvalue is too close to a neighbour's for the
            single harmonic to mean anything. So are those past `sparse_rank_`. A fit warns of them.
        sparse_rank_: After a fit on sparse data, how many components they support.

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

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the model; `y` is ignored. A fit that fails or is interrupted changes nothing."""
        self._check_settings()
        super().fit(X)
        self.__dict__.pop("_waiting", None)
        has_pairs = self.smoother_ or self._observed(self._sample().data).points().ranks().any()
        warn_unidentified(self.unidentified_, self._unsupported(), bool(has_pairs))
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Add curves to the fit, in memory that does not grow with their total.

        `scores_` and `ids_` become those of X. Defaults are chosen afresh while `sample_` holds
        every curve so far, and then stay. The model is fitted once it has more curves than
        components.
        """
        self._check_settings()
        with self._draft() as draft, quiet():
            waiting = draft.__dict__.pop("_waiting", None)
            is_fitted = hasattr(draft, "moments_")
            pieces = as_pieces(X, draft._as_fitted if is_fitted else draft._training_data)
            data = pieces.draw(np.inf).data
            if is_fitted and draft.sample_ is None and draft.moments_:
                draft.n_curves_ += len(data)
                draft._update(draft.moments_ + draft._moments(data))
            elif is_fitted and draft.n_curves_ > len(draft._sample().data):
                draft._describe(draft._sample().extended(data).thinned(*SAMPLE_BOUNDS))
                draft._update(draft.moments_ + draft._moments(data))
            else:
                earlier = draft._sample().data if is_fitted else waiting
                so_far = data if earlier is None else join(earlier, data)
                if len(so_far) <= max(draft.n_components, 1):
                    draft._waiting = so_far
                    return self
                # The joined curves no longer show these.
                kept = {"columns_"} if getattr(so_far, "is_ragged", False) else {"columns_", "t_"}
                state = {name: part for name, part in draft._state().items() if name in kept}
                draft.fit(so_far).__dict__.update(state)
            draft._score(as_pieces(data, draft._as_fitted))
            draft.is_partial_ = True
        return self

    def _unsupported(self) -> range:
        """The components past those that sparse data gave any sign of."""
        rank = self.n_components_ if self.smoother_ else self.sparse_rank_ + (not self.center)
        return range(rank, self.n_components_)

    def variable_scores(self, X: Any) -> Array:
        """Each variable's part of the scores, n x K x p. Their sum over p is `transform(X)`."""
        return self._for_each_curve(X, self._variable_scores)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "harmonics_")

    def _check_settings(self) -> None:
        wanted = self.n_components
        if not isinstance(wanted, Real) or isinstance(wanted, Integral):
            whole_number(wanted, "n_components", 1, MAX_STACKED_SIZE)
        elif not 0 < wanted < 1:
            raise ValueError(
                f"n_components must be a whole number or a share between 0 and 1, not {wanted}."
            )
        if self.lam not in ("auto", "gcv"):
            non_negative(self.lam, "lam", '"auto", "gcv" or ')
        if self.harmonic_lam != "cv":
            non_negative(self.harmonic_lam, "harmonic_lam", '"cv" or ')
        if self.rotation not in (None, "varimax"):
            raise ValueError(f'rotation must be None or "varimax", not {self.rotation!r}.')
        if self.center not in (True, False):
            raise ValueError(f"center must be True or False, not {self.center!r}.")
        if not isinstance(self.harmonic_basis, Basis | None):
            raise TypeError(f"harmonic_basis must be a basis, not {self.harmonic_basis!r}.")

    def _fit(self, data: Data) -> None:
        self._fit_pieces(as_pieces(data, self._as_fitted))

    def _fit_pieces(self, pieces: Pieces) -> None:
        self._check_size(self.harmonic_basis)
        self._choose_smoothing(pieces)
        moments = reduce(add, pieces.map(self._moments))
        if self.smoother_ is None:
            self._solve(moments)
        else:
            self._update(moments)
        self._score(pieces)
        self.is_partial_ = False

    def _update(self, moments: Moments) -> None:
        self._solve(moments)
        if self.hat_ is None:
            self._model_curves(moments, self.smoother_)

    def _score(self, pieces: Pieces) -> None:
        self.ids_, by_variable = gather(pieces, self._variable_scores)
        self.scores_ = by_variable.sum(axis=2)
        if by_variable.shape[2] > 1:
            self.variable_scores_ = by_variable

    def _score_spread(self) -> tuple[Array, Array]:
        if not self.is_partial_:
            return super()._score_spread()
        loadings = stack_variables(self._loadings(self.basis_))
        variances = np.diag(loadings @ self.moments_.second() @ loadings.T)
        return loadings @ self.moments_.mean * (not self.center), np.sqrt(variances)

    def _solve(self, moments: Moments) -> None:
        """Everything that follows from the moments of the coefficients."""
        self.moments_, self.variable_weights_ = moments, self._weights(moments)
        if isinstance(self.harmonic_lam, str):
            self._solve_with(0.0)
            sample = self._smoothed(self._sample().data)
            lam = cross_validated_lambda(
                sample,
                self.harmonics_.basis,
                self.harmonic_penalty,
                self.variable_weights_,
                self.n_components_,
                self.center,
            )
            # The best lambda falls in proportion as curves are added.
            self._solve_with(lam * len(sample) / moments.count)
        else:
            self._solve_with(float(self.harmonic_lam))

    def _solve_with(self, harmonic_lam: float) -> None:
        moments, harmonic_basis = self.moments_, self.harmonic_basis or self.basis_
        self.harmonic_lam_, covariance = harmonic_lam, moments.second(self.center)
        self.eigenvalues_, harmonics = solve_eigenproblem(
            covariance,
            gram(harmonic_basis, self.basis_),
            metric_root(harmonic_basis, harmonic_lam, self.harmonic_penalty),
            self.variable_weights_,
        )
        data_gram = self._products(self.basis_, self.basis_)
        self.n_components_ = count = self._count(float(moments.mean @ data_gram @ moments.mean))
        self.rotation_ = self._rotation(harmonics[:count], harmonic_basis)
        harmonics = self.rotation_.T @ harmonics[:count]

        self.mean_ = self._curves(self.basis_, moments.mean[None], ["mean"])
        names = [f"PC{k + 1}" for k in range(count)]
        self.harmonics_ = self._curves(harmonic_basis, harmonics, names)
        variances = self.eigenvalues_[:count] @ self.rotation_**2
        self.explained_variance_ratio_ = variances / self.eigenvalues_.sum()
        self.unidentified_ = unidentified(self.eigenvalues_, count, moments.count)
        if self.rotation:
            # A rotation depends on the span alone, which only a tie at its edge leaves open.
            is_open = unidentified(self.eigenvalues_[count - 1 :], 1, moments.count)
            self.unidentified_ = tuple(range(count)) if is_open else ()
        self.unidentified_ = tuple(sorted({*self.unidentified_, *self._unsupported()}))

        norms = np.sum(np.atleast_3d(self.harmonics_.coefs) * self._loadings(harmonic_basis), 1)
        self.variable_shares_ = norms / norms.sum(axis=1, keepdims=True)
        loadings = stack_variables(self._loadings(self.basis_))
        captured = np.linalg.solve(self._harmonic_gram(), loadings @ covariance @ loadings.T)
        error = np.sum(covariance * data_gram) - np.trace(captured)
        total = np.sum(moments.second() * data_gram)
        self.variance_explained_ = float(1 - max(error, 0) / total) if total else 1.0

    def _weights(self, moments: Moments) -> Array:
        n_variables = int(np.prod(self.variable_shape_))
        if self.variable_weights is None:
            return np.ones(n_variables)
        if isinstance(self.variable_weights, str) and self.variable_weights == "variance":
            shape, products = 2 * (n_variables, self.basis_.n_basis), gram(self.basis_, self.basis_)
            variances, levels = (
                np.einsum("vivj,ij->v", moments.second(center).reshape(shape), products)
                for center in (True, False)
            )
            # A constant variable varies by rounding, or by the floor of a mixed model.
            varies = variances > 1e-24 * levels
            if self.smoother_ is None and self.sample_ is not None:
                values = self._observed(self.sample_).points().values
                varies &= np.fmax.reduce(values) != np.fmin.reduce(values)
            return 1 / np.where(varies, variances, 1)
        given = [] if isinstance(self.variable_weights, str) else self.variable_weights
        weights = finite_array(given, "variable_weights")
        if weights.shape != (n_variables,) or (weights <= 0).any():
            raise ValueError(
                f'variable_weights must be "variance" or {n_variables} positive number(s), '
                f"not {self.variable_weights!r}."
            )
        return weights.copy()

    def _count(self, squared_level: float) -> int:
        rank = numerical_rank(self.eigenvalues_, squared_level)
        rank = min(rank, self.moments_.count - bool(self.center))
        if rank == 0:
            raise ValueError("All curves are the same, so there is no variation to analyse.")
        wanted = self.n_components
        if wanted < 1:
            shares = np.cumsum(self.eigenvalues_) / self.eigenvalues_.sum()
            return min(int(np.searchsorted(shares, wanted)) + 1, rank)
        if wanted > rank:
            raise RankError(
                f"n_components={wanted} exceeds the rank of the data: the curves vary in only "
                f"{rank} direction(s). Ask for at most {rank}."
            )
        return int(wanted)

    def _rotation(self, harmonics: Array, basis: Basis) -> Array:
        if self.rotation is None:
            return np.eye(len(harmonics))
        design = basis(np.linspace(*basis.domain, VARIMAX_POINTS))
        return varimax(np.kron(np.diag(np.sqrt(self.variable_weights_)), design) @ harmonics.T)

    def _products(self, basis: Basis, other: Basis) -> Array:
        return np.asarray(np.kron(np.diag(self.variable_weights_), gram(basis, other)))

    def _harmonic_gram(self) -> Array:
        harmonics, basis = stack_variables(self.harmonics_.coefs), self.harmonics_.basis
        return harmonics @ self._products(basis, basis) @ harmonics.T

    def _curves(self, basis: Basis, rows: Array, ids: Any = None) -> Curves:
        return Curves(basis, unstack_variables(rows, self.variable_shape_), ids, self.variables_)

    def _loadings(self, basis: Basis) -> Array:
        """The harmonics' inner products with a basis, K x n_basis x p."""
        coefs = np.atleast_3d(self.harmonics_.coefs)
        return gram(basis, self.harmonics_.basis) @ coefs * self.variable_weights_

    def _variable_scores(self, data: Data) -> Array:
        if isinstance(data, Observations) and self.smoother_ and self.smoother_.takes(data):
            rows, loadings = data.values, self.smoother_.matrix.T @ self._loadings(self.basis_)
        else:
            curves = self._smoothed(data)
            rows, loadings = curves.coefs, self._loadings(curves.basis)
        mean = np.sum(np.atleast_3d(self.mean_.coefs) * self._loadings(self.mean_.basis), axis=1)
        pairs = zip(np.atleast_3d(rows).transpose(2, 0, 1), loadings.T, strict=True)
        return (
            np.stack([(weights.T @ part.T).T for part, weights in pairs], axis=2)
            - self.center * mean
        )

    def _transform(self, data: Data) -> Array:
        return self._variable_scores(data).sum(axis=2)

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
