"""The components of both levels, and the scores and curves that they give."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..core.arrays import Array, Indices
from ..core.errors import Term
from ..core.records import Recordable
from ..core.times import Domain
from ..data.curves import Curves
from ..data.inputs import Data
from ..data.schema import observed
from ..estimator.contract import Decomposition
from ..inference.units import subject_groups
from ..linear.eigenproblem import RankError, Whitening, eigenpairs, without_negatives
from ..model.evidence import Evidence, curve_evidence
from ..model.latent import totals
from ..model.moments import unstack_variables
from ..model.process import GaussianProcess
from ..representation.interface import Representation
from .estimation import Estimate, ShareError
from .scoring import KnownSubjects, latent_means
from .visits import VisitEffects

# Scoring pools this many components over a subject's curves, and allows for this many more in each
# curve. The rest counts as noise. Both bound the cost, and are far past what is interpreted.
_SHARED_RANK, _OWN_RANK = 20, 60
_ROUNDING = 1e-9  # of the total variance
_UNRESOLVED = 1e-7  # of the same: far under the least noise that a fit of two levels allows


@dataclass(frozen=True)
class Spectrum(Recordable):
    """One level's eigenvalues, and the stacked coefficients of its K harmonics as rows."""

    kind = "level_spectrum"
    eigenvalues: Array
    harmonics: Array
    factor: Array  # of the level's covariance

    @property
    def kept(self) -> Array:
        return self.eigenvalues[: len(self.harmonics)]


@dataclass(frozen=True)
class TwoLevels(Decomposition):
    """A curve's scores are those of its subject, and then its own."""

    kind = "two_levels"
    representation: Representation
    process: GaussianProcess  # whose first `n_shared` columns a subject's curves share
    n_shared: int
    between: Spectrum
    within: Spectrum
    share_error: ShareError
    support: Domain
    variable_weights: Array
    known: KnownSubjects | None = None
    visits: VisitEffects | None = None

    @classmethod
    def of(
        cls,
        representation: Representation,
        whitening: Whitening,
        weights: Array,
        found: Estimate,
        counts: tuple[int, int],
    ) -> Self:
        total, spectra, roots = np.trace(found.between + found.within), [], []
        if total <= 0:
            raise ValueError("The curves differ only by noise, so there is nothing to analyse.")
        for name, count, covariance in zip(
            ("n_between", "n_within"), counts, found[1:3], strict=True
        ):
            if count > len(covariance):
                limit = f" exceeds the size of the basis. Ask for at most {len(covariance)}."
                raise RankError(Term(name, count), limit)
            values, vectors = eigenpairs(covariance)
            values, vectors = without_negatives(values), whitening.steady(values, vectors, weights)
            values[values < _UNRESOLVED * total] = 0
            roots.append((vectors * np.sqrt(values))[:, : max(count, int(np.sum(values > 0)))])
            harmonics = (whitening.back @ vectors[:, :count]).T
            spectra.append(Spectrum(values, harmonics, whitening.back @ roots[-1]))
        shared, spare = np.split(roots[0], [max(counts[0], _SHARED_RANK)], axis=1)
        own, rest = np.split(roots[1], [counts[1]], axis=1)
        axes, sizes, _ = np.linalg.svd(np.hstack([spare, rest]), full_matrices=False)
        rest, dropped = np.split(axes * sizes, [_OWN_RANK], axis=1)
        unit = 1 / (weights * np.ptp(whitening.support))  # from L2 to a variance at one time
        dropped = np.sum(dropped.reshape(len(weights), -1) ** 2, axis=1)
        process = GaussianProcess(
            representation.basis,
            found.effects[0],
            whitening.back @ np.hstack([shared, own, rest]),
            np.maximum(found.noise_variance, (dropped + _ROUNDING * total) * unit),
            found.noise_profile,
        )
        representation = replace(representation, process=process)  # type: ignore[type-var]
        between, within = spectra
        settings = found.share_error, whitening.support, weights
        return cls(representation, process, shared.shape[1], between, within, *settings)

    def score_name(self, component: int) -> str:
        own = component - len(self.between.kept)
        return f"Between {component + 1}" if own < 0 else f"Within {own + 1}"

    @property
    def is_linear(self) -> bool:
        return True

    @property
    def effects(self) -> VisitEffects | None:
        return self.visits

    @property
    def weights(self) -> Array:
        return self.variable_weights

    @property
    def total_variance(self) -> float:
        return float(self.between.eigenvalues.sum() + self.within.eigenvalues.sum())

    @property
    def between_share(self) -> float:
        return float(self.between.eigenvalues.sum() / self.total_variance)

    def variance_explained(self, data: Data, scores: Array) -> float:
        return float((self.between.kept.sum() + self.within.kept.sum()) / self.total_variance)

    def evidence(self, data: Data) -> Evidence:
        return curve_evidence(self.process, observed(data), self.n_shared, len(self.within.kept))

    def scores_given(
        self, evidence: Evidence, subjects: Indices, terms: tuple[Array, Array]
    ) -> Array:
        """`terms` are each subject's in z."""
        latent = latent_means(evidence, subjects, *terms)
        latent = np.delete(latent, np.s_[len(self.between.kept) : self.n_shared], axis=1)
        return latent * np.sqrt(np.append(self.between.kept, self.within.kept))

    def scores(self, data: Data) -> Array:
        """From these curves alone."""
        evidence, subjects = self.evidence(data), subject_groups(data.labels)
        terms = totals(evidence.quadratic, subjects), totals(evidence.linear, subjects)
        return self.scores_given(evidence, subjects, terms)

    def curves(self, scores: Array) -> Curves:
        harmonics = np.vstack([self.between.harmonics, self.within.harmonics])
        return self.as_curves(self.process.mean + scores @ harmonics)

    def as_curves(self, rows: Array) -> Curves:
        return Curves(self.process.basis, unstack_variables(rows, self.variable_weights.shape))
