"""The linear estimator."""

from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from typing import Any, Self, cast

import numpy as np

from ..basis.basis import Basis, gram
from ..basis.operators import Operator
from ..core.arrays import Array, non_negative, share, whole_number
from ..core.errors import InputError, Term
from ..core.jobs import one_thread
from ..core.limits import MAX_STACKED_SIZE
from ..core.warning import DataWarning, warn
from ..data.curves import Curves
from ..data.inputs import Data
from ..data.labels import Labels
from ..data.pieces import Pieces, as_pieces
from ..data.schema import observed
from ..estimator.bands import Bands
from ..estimator.base import CurveEstimator, fitted
from ..estimator.contract import SAMPLE_BOUNDS, Fit, Training, is_empty
from ..estimator.preparation import split_off
from ..estimator.screening import SetAside
from ..representation.choice import Smoothing, represent
from ..representation.grid_fit import check_stacked_size
from .components import Components
from .identification import warn_unidentified
from .solving import solve
from .uncertainty import covariance_surface, curve_band, score_covariance


class FPCA(CurveEstimator):
    """Linear functional principal components, with the conventions of fda's `pca.fd`.

    Args:
        n_components: A count, or the share of variance to reach, between 0 and 1.
        t: The times of data that carry none.
        basis: The basis for smoothing; splines that resolve the data unless given.
        lam: "auto" leaves the smoothing to the model. A number or "gcv" is the weight of a penalty
            that smooths further, or, with a `basis`, as fda does.
        penalty: That penalty's roughness operator; fda's default for the basis unless given.
        harmonic_basis: The basis of the harmonics; the data's unless given.
        harmonic_lam: The weight of the roughness penalty on the harmonics, or "cv" to choose it by
            cross-validation.
        harmonic_penalty: Its operator.
        center: Whether to analyse deviations from the mean or the curves themselves.
        variable_weights: Each variable's weight in the inner product, or "variance" to scale each
            by its integrated variance.
        rotation: None or "varimax".
        deriv: Analyse this derivative of the curves, under smoothing that suits it.
        screen: Whether to set aside gross values, which nothing else in the data supports.
        family: "gaussian", "binomial" for yes or no, "poisson" for counts, or "gamma" for positive
            values. "auto" takes curves of only 0 and 1 as binomial, and others as Gaussian.

    Attributes:
        eigenvalues_: The whole spectrum, with divisor n. Under default smoothing, that of the
            curves without their noise.
        support_: The interval on which the data support the components.
        explained_variance_ratio_: Each component's share of the spectrum (fda's `varprop`).
        harmonics_: The K harmonics, as `Curves`.
        mean_: The mean, as `Curves`.
        basis_: The basis of the smoothed curves.
        lam_: The given lambda, or one that would smooth about as much as the model does.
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
    components = fitted("decomposition")
    eigenvalues_ = fitted("decomposition.eigenvalues")
    explained_variance_ratio_ = fitted("decomposition.explained_variance_ratio")
    harmonic_lam_ = fitted("decomposition.harmonic_lam")
    variable_weights_ = fitted("decomposition.variable_weights")
    variable_shares_ = fitted("decomposition.variable_shares")
    unidentified_ = fitted("decomposition.unidentified")
    basis_ = fitted("decomposition.representation.basis")
    lam_ = fitted("decomposition.representation.lam")
    noise_variance_ = fitted("decomposition.representation.noise_variance")
    support_ = fitted("decomposition.support")
    sparse_rank_ = fitted("decomposition.representation.sparse_rank")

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
        deriv: int = 0,
        screen: bool = True,
        family: str = "auto",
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
        self.deriv = deriv
        self.screen = screen
        self.family = family

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the model; `y` is ignored. A fit that fails or is interrupted changes nothing."""
        components = super().fit(X).components
        self.__dict__.pop("_waiting", None)
        beyond = range(components.n_supported, self.n_components_)
        has_pairs = self.sparse_rank_ is None or observed(self.sample_).points().ranks().any()
        warn_unidentified(self.unidentified_, beyond, bool(has_pairs))
        return self

    @property
    def mean_(self) -> Curves:
        return self.fitted.schema.labelled(self.components.mean, ["mean"])

    @property
    def harmonics_(self) -> Curves:
        names = [f"PC{k + 1}" for k in range(self.n_components_)]
        return self.fitted.schema.labelled(self.components.harmonics, names)

    @property
    def variable_scores_(self) -> Array:
        parts = np.full((*self.scores_.shape, len(self.variable_weights_)), np.nan)
        stored = self.components.variable_scores
        rows = ~np.isnan(self.scores_[:, 0])
        parts[rows] = self.scores_[rows, :, None] if stored is None else stored
        return parts

    @property
    def rotation_(self) -> Array:
        rotation = self.components.rotation
        return np.eye(self.n_components_) if rotation is None else rotation

    @one_thread()
    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Add curves to the fit, in memory that does not grow with their total.

        `scores_` and `ids_` become those of X. Each call fits the defaults afresh, to `sample_`.
        The model is fitted once it has more curves than components.
        """
        self._check_settings()
        fit = self.fitted if self.__sklearn_is_fitted__() else None
        state: Any = (fit.schema, None) if fit else getattr(self, "_waiting", (None, None))
        training, earlier = self._training(X, state[0]), state[1]
        schema, given = training.schema, training.pieces.draw(np.inf).data
        data, set_aside = split_off(schema, given)
        before = fit.set_aside if fit and fit.set_aside else SetAside.none(data.labels)
        if fit and not (fit.sample and len(fit.sample.data) == fit.n_curves):
            fit = self._extended(fit, data)
        else:
            earlier = fit.sample.data if fit and fit.sample else earlier
            so_far = data if earlier is None else earlier.followed_by(data)
            if len(so_far) <= max(self.n_components, 1):
                self._waiting = schema, so_far
                return self
            if getattr(so_far, "is_ragged", False):
                schema = replace(schema, grid=None)
            fit = self._fit_prepared(self._training(so_far, schema))
            set_aside = SetAside.joined([set_aside, fit.set_aside or set_aside.none(data.labels)])
        fit = replace(fit, set_aside=SetAside.joined([before, set_aside]))
        self._record = _with_scores_of(fit, given)
        self.__dict__.pop("_waiting", None)
        for sentence in set_aside.sentences():
            warn(DataWarning(sentence))
        return self

    def _extended(self, fit: Fit, given: Data) -> Fit:
        """The fit with more curves in its moments. Its model follows the sample of them all."""
        if self.components.moments is None:
            raise ValueError("This model came without its curves, so it cannot go on. Fit anew.")
        representation = self.components.representation
        data, moments = given[~is_empty(given)], self.components.moments
        sample = fit.sample and fit.sample.extended(data).thinned(*SAMPLE_BOUNDS)
        if sample and representation.rank is not None:
            before = representation.basis
            representation = Smoothing.of(fit.settings).fit(sample.data)
            after = representation.basis
            if after != before:
                moments = moments.mapped(np.linalg.solve(gram(after, after), gram(after, before)))
        moments = moments + representation.moments(data) if len(data) else moments
        components = solve(
            self,
            representation.updated(moments),
            moments,
            self.variable_shape_,
            sample.data if sample else None,
        )
        return replace(
            fit,
            settings=self._settings() | {"family": fit.family.kind},
            decomposition=components,
            n_curves=fit.n_curves + len(given),
            sample=sample,
            variance_explained=components.explained,
        )

    def variable_scores(self, X: Any) -> Array:
        """Each variable's part of the scores, n x K x p. Their sum over p is `transform(X)`."""
        return self.fitted.each_curve(X, self.components.scores_by_variable)

    @one_thread()
    def covariance(self, t: Any = None) -> Array:
        """The curves' covariance surface, len(t) x len(t) (x p x p), from the whole spectrum."""
        return covariance_surface(self.components, self.fitted.schema.times(t))

    def score_covariance(self, X: Any) -> Array:
        """n x K x K: the covariance of each curve's true scores, given its points."""
        return self.fitted.each_curve(X, partial(score_covariance, self.components))

    def curve_bands(self, X: Any, t: Any = None, level: float = 0.9) -> Bands:
        """Pointwise bands about `reconstruct(X, t)` for the curve itself, without its noise.

        Unlike `prediction_bands`, no measurement can calibrate them. They rest on a Gaussian model.
        """
        fit, level = self.fitted, share(level, "level")
        times, data = fit.schema.times(t), as_pieces(X, fit.schema.checked).draw(np.inf).data
        edges = fit.each_curve(data, partial(curve_band, self.components, t=times, level=level))
        return Bands(times, data.ids, level, *edges.swapaxes(0, 1))

    def _check_settings(self) -> None:
        wanted = self.n_components
        if not isinstance(wanted, Real) or isinstance(wanted, Integral):
            whole_number(wanted, "n_components", 1, MAX_STACKED_SIZE)
        elif not 0 < wanted < 1:
            raise InputError(
                Term("n_components"),
                f" must be a whole number or a share between 0 and 1, not {wanted}.",
            )
        if self.lam not in ("auto", "gcv"):
            non_negative(self.lam, "lam", '"auto", "gcv" or ')
        if self.harmonic_lam != "cv":
            non_negative(self.harmonic_lam, "harmonic_lam", '"cv" or ')
        if self.rotation not in (None, "varimax"):
            raise InputError(
                "rotation must be ", Term("None"), f' or "varimax", not {self.rotation!r}.'
            )
        if self.center not in (True, False):
            raise InputError(
                Term("center"), " must be ", Term("True or False"), f", not {self.center!r}."
            )
        if not isinstance(self.harmonic_basis, Basis | None):
            raise TypeError(f"harmonic_basis must be a basis, not {self.harmonic_basis!r}.")

    def _fit(self, training: Training) -> Fit:
        pieces, sample = training.pieces, training.sample
        check_stacked_size(getattr(self.harmonic_basis, "n_basis", 0), sample.data.n_variables)
        representation, moments = represent(pieces, sample, training.smoothing)
        components = solve(self, representation, moments, sample.data.variable_shape, sample.data)
        return training.finish(*_scored(components, pieces))


def _scored(components: Components, pieces: Pieces) -> tuple[Components, tuple[Labels, Array]]:
    labels, parts = pieces.gather(components.scores_by_variable)
    if components.center and components.representation.rank is not None:
        # The model's mean is smoothed. Along the harmonics it is made that of the scores.
        mean = components.curves(parts.sum(axis=2).mean(axis=0)[None]).project(
            components.mean.basis
        )
        parts = parts - components.scores_by_variable(mean)
        components = replace(components, mean=mean)
    kept = parts if parts.shape[2] > 1 else None
    return replace(components, variable_scores=kept), (labels, parts.sum(axis=2))


def _with_scores_of(fit: Fit, piece: Data) -> Fit:
    data, components = split_off(fit.schema, piece)[0], cast(Components, fit.decomposition)
    parts, empty = components.scores_by_variable(data), is_empty(piece) | is_empty(data)
    components = replace(components, variable_scores=parts[~empty] if parts.shape[2] > 1 else None)
    scores = np.where(empty[:, None], np.nan, parts.sum(axis=2))
    spread = (
        fit.spread if fit.sample and len(fit.sample.data) == fit.n_curves else components.spread()
    )
    return replace(fit, decomposition=components, labels=data.labels, scores=scores, spread=spread)


def linear_part(model: CurveEstimator) -> FPCA:
    """The model if it is an `FPCA`, else the one that it builds on."""
    linear = model if isinstance(model, FPCA) else model.fitted.decomposition.baseline
    if linear is None:
        raise TypeError(f"A {type(model).__name__} has no harmonics. Pass a fitted FPCA.")
    return linear
