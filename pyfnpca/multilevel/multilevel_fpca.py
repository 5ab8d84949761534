"""The estimator for curves that come several to a subject."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..basis.basis import Basis
from ..core.arrays import Array, non_negative, share, whole_number
from ..core.errors import InputError, Term, option
from ..core.limits import MAX_LEVEL_COMPONENTS
from ..core.warning import DataWarning, warn
from ..data.curves import Curves
from ..data.inputs import Data
from ..data.pieces import Sample
from ..data.schema import observed
from ..estimator.base import CurveEstimator, fitted
from ..estimator.contract import Fit, Training, empty_sentences, is_empty
from ..inference.units import subject_groups
from ..linear.components import Components
from ..linear.fpca import FPCA
from ..linear.identification import UnidentifiedWarning, unidentified
from ..model.moments import Moments
from .estimation import MIN_SUBJECTS, estimate, has_both_levels, whole_subjects
from .levels import TwoLevels
from .scoring import KnownSubjects
from .visits import VisitEffects, visit_design

_ONE_MEAN = None, np.zeros(1, np.intp), np.ones((1, 1))  # in place of a `visit_design`


@dataclass(frozen=True)
class LevelComponents(Components):
    """One level's components, which cannot score a curve without the other's."""

    kind = "level_components"

    def scores_by_variable(self, data: Data) -> Array:
        raise ValueError(
            "One level cannot score curves. Use the MultilevelFPCA that it is part of."
        )


class MultilevelFPCA(CurveEstimator):
    """Components between subjects and within them (Di, Crainiceanu, Caffo and Punjabi 2009).

    A curve is the mean, plus its subject's deviation, plus its own. The data need `subjects`. A
    curve's scores are the `n_between` of its subject, and then its own `n_within`.

    Args:
        n_between: The number of components between subjects.
        n_within: The number within them.
        visit_means: Whether each kind of visit, from the data's `visits`, has a mean of its own.
        t: The times of data that carry none.
        basis: The basis for smoothing, as in `FPCA`.
        lam: The weight of the penalty that smooths complete curves, as in `FPCA`.
        variable_weights: Each variable's weight in the inner product, as in `FPCA`.
        deriv: Use this derivative in place of the curves, as in `FPCA`.
        screen: Whether to set aside gross values, as in `FPCA`.

    Attributes:
        between_: The level of subjects, as an `FPCA`: `harmonics_`, `eigenvalues_`,
            `explained_variance_ratio_` (of that level), and `scores_` and `ids_` for each subject.
        within_: The level of curves, with `scores_` and `ids_` for each curve.
        between_share_: The share of the variance, without noise, that lies between subjects.
        mean_: The mean, as `Curves`.
        visit_means_: With `visit_means`, the mean of each kind, as `Curves` with the kinds as ids.
        noise_share_: The share of the measurements' variance that is noise.
        noise_variance_: The variance of a measurement about its curve, for each variable.

    Examples:
        >>> from pyfnpca import Observations
        >>> rng, t = np.random.default_rng(0), np.linspace(0, 1, 21)
        >>> subjects = np.repeat(range(100), 3)
        >>> values = rng.normal(0, 3, (100, 1))[subjects] * np.sin(2 * np.pi * t)
        >>> values += rng.normal(0, 1, (300, 1)) * np.cos(2 * np.pi * t)
        >>> model = MultilevelFPCA(1, 1).fit(Observations(values, t, subjects=subjects))
        >>> round(model.between_share_, 1), model.between_.scores_.shape, model.scores_.shape
        (0.9, (100, 1), (300, 2))
    """

    kind = "MultilevelFPCA"
    levels = fitted("decomposition")
    between_share_ = fitted("decomposition.between_share")
    noise_variance_ = fitted("decomposition.process.noise_variance")
    support_ = fitted("decomposition.support")

    def __init__(
        self,
        n_between: int = 2,
        n_within: int = 2,
        *,
        visit_means: bool = False,
        t: Any = None,
        basis: Basis | None = None,
        lam: float | str = "auto",
        variable_weights: Any = None,
        deriv: int = 0,
        screen: bool = True,
    ) -> None:
        self.n_between = n_between
        self.n_within = n_within
        self.visit_means = visit_means
        self.t = t
        self.basis = basis
        self.lam = lam
        self.variable_weights = variable_weights
        self.deriv = deriv
        self.screen = screen

    def _check_settings(self) -> None:
        whole_number(self.n_between, "n_between", 1, MAX_LEVEL_COMPONENTS)
        whole_number(self.n_within, "n_within", 1, MAX_LEVEL_COMPONENTS)
        if self.lam not in ("auto", "gcv"):
            non_negative(self.lam, "lam", '"auto", "gcv" or ')
        if not isinstance(self.visit_means, bool | np.bool_):
            raise InputError(Term("visit_means"), " must be ", Term("True or False"), ".")

    def _fit(self, training: Training) -> Fit:
        data, schema = training.pieces.draw(np.inf).data, training.schema
        subjects = subject_groups(data.labels)
        if not has_both_levels(subjects):
            raise InputError(
                f"Two levels need {MIN_SUBJECTS} subjects, of whom two have several curves. Say "
                "whose each curve is with ",
                option("subjects"),
                ", or read a long table with ",
                option("repeat"),
                ".",
            )
        kinds, codes, contrasts = visit_design(data.labels) if self.visit_means else _ONE_MEAN
        design = contrasts[np.broadcast_to(codes, len(data))]
        representation, whitening, weights, found = estimate(
            data, design, training.smoothing, self.variable_weights
        )
        counts = self.n_between, self.n_within
        levels = TwoLevels.of(representation, whitening, weights, found, counts)
        if self.visit_means:
            effects = schema.labelled(levels.as_curves(contrasts[:, 1:] @ found.effects[1:]), kinds)
            visits = VisitEffects(effects)
            levels, data = replace(levels, visits=visits), visits(data)

        evidence = levels.evidence(data)
        known = KnownSubjects.of(observed(data), evidence, subjects)
        scores = levels.scores_given(evidence, subjects, (known.quadratic, known.linear))
        rows = whole_subjects(subjects, len(training.sample.rows))
        training = replace(training, sample=Sample(data[rows], rows, len(data)))
        return training.finish(replace(levels, known=known), (data.labels, scores))

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the model; `y` is ignored. A fit that fails or is interrupted changes nothing."""
        levels = super().fit(X).levels
        for name, spectrum in ("between", levels.between), ("within", levels.within):
            if not spectrum.kept.all():
                warn(
                    UnidentifiedWarning(
                        f"These data show only {np.count_nonzero(spectrum.kept)} component(s) "
                        f"{name} subjects. Later harmonics are arbitrary, and their scores are 0."
                    )
                )
        return self

    def refitted(self, X: Any) -> Self:
        # The means of the visits are already off the curves of `sample_`.
        model = type(self)(**self.fitted.settings)
        model.visit_means &= getattr(X, "visits", None) is not None
        return model.fit(X)

    @property
    def mean_(self) -> Curves:
        return self.to_curves(np.zeros(self.n_components_)).with_ids(["mean"])

    @property
    def noise_share_(self) -> float:
        values = np.append(self.levels.between.eigenvalues, self.levels.within.eigenvalues)
        return replace(self.within_.components, eigenvalues=values).noise_share

    @property
    def visit_means_(self) -> Curves:
        if self.levels.visits is None:
            raise AttributeError("This model has one mean. Fit it with visit_means=True.")
        return self.levels.visits.effects + self.mean_

    def between_share_interval(self, level: float = 0.95) -> tuple[float, float]:
        """A confidence interval for `between_share_`, which takes subjects as independent."""
        interval: tuple[float, float]
        interval = self.levels.share_error.interval(self.between_share_, share(level, "level"))
        return interval

    @property
    def between_(self) -> FPCA:
        first = np.unique(self.levels.known.subjects, return_index=True)[1]
        labels = self.fitted.labels.for_ids(self.levels.known.names)
        scores = self.fitted.overview[1][first, : len(self.levels.between.kept)]
        return self._level(self.levels.between, labels, scores)

    @property
    def within_(self) -> FPCA:
        scores = self.scores_[:, len(self.levels.between.kept) :]
        return self._level(self.levels.within, self.fitted.labels, scores)

    def _level(self, spectrum: Any, labels: Any, scores: Array) -> FPCA:
        levels, schema, count = self.levels, self.fitted.schema, len(spectrum.kept)
        shares = spectrum.kept / (spectrum.eigenvalues.sum() or 1)
        n_supported = int(np.count_nonzero(spectrum.kept))
        tied = unidentified(spectrum.eigenvalues, count, len(scores))
        components = LevelComponents(
            levels.representation,
            moments=Moments(1, levels.process.mean, spectrum.factor @ spectrum.factor.T),
            mean=self.mean_,
            harmonics=schema.labelled(levels.as_curves(spectrum.harmonics)),
            support=levels.support,
            center=True,
            variable_weights=levels.weights,
            eigenvalues=spectrum.eigenvalues,
            explained_variance_ratio=shares,
            explained=float(shares.sum()),
            harmonic_lam=0.0,
            rotation=None,
            unidentified=tuple(sorted({*tied, *range(n_supported, count)})),
            n_supported=n_supported,
        )
        spread = np.array([np.zeros(count), np.sqrt(spectrum.kept)])
        known = labels, scores, len(scores), None, components.explained, spread
        return FPCA.from_fit(Fit(FPCA(count).get_params(), schema, components, *known))

    def transform(self, X: Any, known_subjects: bool | None = None) -> Array:
        """Each curve's scores: those of its subject, from all its curves, and then its own.

        Args:
            X: Curves at any times in the domain. Without `subjects`, each is a new subject's.
            known_subjects: Whether a subject with a training subject's label is that subject, whose
                training curves then count too. Unless given, it is, if the curves bear that out.
        """
        data, levels = self.fitted.schema.whole(X), self.levels
        if data.subjects is None or known_subjects is False:
            scores = levels.scores(data)
        else:
            evidence, subjects = levels.evidence(data), subject_groups(data.labels)
            terms = levels.known.terms(observed(data), evidence, subjects, bool(known_subjects))
            scores = levels.scores_given(evidence, subjects, terms)
        for sentence in empty_sentences(data.labels[empty := is_empty(data)]):
            warn(DataWarning(sentence))
        return self._output(X, np.where(empty[:, None], np.nan, scores))
