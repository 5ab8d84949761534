"""The components of both levels, and the scores and curves that they give."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..core.arrays import Array, Mask, totals
from ..core.errors import Term
from ..core.records import Recordable
from ..core.times import Domain
from ..data.curves import Curves
from ..data.inputs import Data
from ..data.labels import Labels
from ..data.schema import observed
from ..estimator.contract import Decomposition
from ..inference.units import subject_groups
from ..linear.eigenproblem import RankError, Whitening, eigenpairs, without_negatives
from ..model.batches import times
from ..model.deviance import Calibration
from ..model.evidence import Evidence, curve_evidence
from ..model.moments import unstack_variables
from ..model.posterior import scale_prior
from ..model.process import GaussianProcess
from ..representation.interface import Representation
from .effects import Effects, Slopes
from .estimation import Estimate
from .scoring import KnownSubjects, shared_means
from .share import ShareError

# Scoring pools this many components over a subject's curves, and allows for this many more in each
# curve. The rest counts as noise. Both bound the cost, and are far past what is interpreted.
_SHARED_RANK, _OWN_RANK = 20, 60
_ROUNDING = 1e-9  # of the total variance
_UNRESOLVED = 1e-6  # of the same: the least noise of a fit of two levels, over a hundred points


@dataclass(frozen=True)
class LevelSpectrum(Recordable):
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
    """A curve's scores are its subject's, those of its slopes times its covariates, and its own."""

    kind = "two_levels"
    linked_measure = "variance on the link's scale"
    representation: Representation
    process: GaussianProcess  # whose first `n_shared` columns a subject's curves share
    n_shared: int
    between: LevelSpectrum
    within: LevelSpectrum
    share_error: ShareError | None  # None if no subject has several curves
    support: Domain
    variable_weights: Array
    known: KnownSubjects | None = None
    design: Effects | None = None
    random: Slopes | None = None
    slopes: tuple[
        LevelSpectrum, ...
    ] = ()  # whose kept components are the last of the shared columns
    slope_variance: float = 0.0  # what those add to a curve's
    calibration: Calibration | None = None

    @classmethod
    def of(
        cls,
        representation: Representation,
        whitening: Whitening,
        weights: Array,
        found: Estimate,
        counts: tuple[int, int],
    ) -> Self:
        total = found.shared_variance + np.trace(found.within)
        if total <= 0:
            raise ValueError("The curves differ only by noise, so there is nothing to analyse.")
        for name, count in zip(("n_between", "n_within"), counts, strict=True):
            if count > len(found.within):
                limit = f" exceeds the size of the basis. Ask for at most {len(found.within)}."
                raise RankError(Term(name, count), limit)

        def components(covariance: Array, count: int, pooled: int = 0) -> tuple[Any, ...]:
            """The spectrum, the root of its first components, and that of the others."""
            values, vectors = eigenpairs(covariance)
            values, vectors = without_negatives(values), whitening.steady(values, vectors, weights)
            values[values < _UNRESOLVED * total] = 0
            root = (vectors * np.sqrt(values))[:, : max(count, int(np.sum(values > 0)))]
            spectrum = LevelSpectrum(
                values, (whitening.back @ vectors[:, :count]).T, whitening.back @ root
            )
            return spectrum, *np.split(root, [max(count, pooled)], axis=1)

        (between, *slopes, within), (*shared, own), others = zip(
            components(found.between[0], counts[0], _SHARED_RANK),
            *(components(each, counts[0]) for each in found.between[1:]),
            components(found.within, counts[1]),
            strict=True,
        )
        axes, sizes, _ = np.linalg.svd(np.hstack(others), full_matrices=False)
        rest, dropped = np.split(axes * sizes, [_OWN_RANK], axis=1)
        unit = 1 / (weights * np.ptp(whitening.support))  # from L2 to a variance at one time
        dropped = np.sum(dropped.reshape(len(weights), -1) ** 2, axis=1)
        process = replace(
            found.process,
            mean=found.effects[0],
            factor=whitening.back @ np.hstack([*shared, own, rest]),
            noise_variance=np.maximum(found.noise_variance, (dropped + _ROUNDING * total) * unit),
            scales=scale_prior(),
            dispersion=1.0,
            error_shares=None,
        )
        representation = replace(representation, process=process)  # type: ignore[type-var]
        settings = (found.share_error, whitening.support, weights)
        n_shared = np.hstack(shared).shape[1]
        levels = cls(representation, process, n_shared, between, within, *settings)
        added = found.shared_variance - np.trace(found.between[0])
        return replace(levels, slopes=tuple(slopes), slope_variance=max(added, 0) * bool(slopes))

    @property
    def _spectra(self) -> tuple[LevelSpectrum, ...]:
        return self.between, *self.slopes, self.within

    def score_name(self, component: int) -> str:
        slopes = [f"Slope {name}" for name in self.random.names] if self.random else []
        pairs = zip(["Between", *slopes, "Within"], self._spectra, strict=True)
        return [f"{name} {k + 1}" for name, each in pairs for k in range(len(each.kept))][component]

    @property
    def is_linear(self) -> bool:
        return True

    @property
    def effects(self) -> Effects | None:
        return self.design

    @property
    def weights(self) -> Array:
        return self.variable_weights

    @property
    def total_variance(self) -> float:
        return float(
            self.between.eigenvalues.sum() + self.slope_variance + self.within.eigenvalues.sum()
        )

    @property
    def between_share(self) -> float:
        return float(1 - self.within.eigenvalues.sum() / self.total_variance)

    @property
    def _variances(self) -> Array:
        """What each score adds to a curve's."""
        whole = sum(each.eigenvalues.sum() for each in self.slopes)
        slopes = (self.slope_variance * each.kept / (whole or 1) for each in self.slopes)
        return np.concatenate([self.between.kept, *slopes, self.within.kept])

    def variance_explained(self, data: Data, scores: Array) -> float:
        return float(self._variances.sum() / self.total_variance)

    def shares(self, scores: Array) -> Array:
        return self._variances / self._variances.sum()

    @property
    def noise_share(self) -> float:
        noise = self.representation.noise_variance @ self.weights * np.ptp(self.support)
        return float(noise / (noise + self.total_variance))

    def multipliers(self, labels: Labels) -> Array:
        """What each shared column counts in each curve."""
        count, ones = len(self.between.kept), np.ones((len(labels.ids), 1))
        random = ones if self.random is None else self.random.matrix(labels)
        widths = [self.n_shared - count * len(self.slopes), *[count] * len(self.slopes)]
        return random.repeat(widths, axis=1)

    def evidence(self, data: Data) -> Evidence:
        found = curve_evidence(self.process, observed(data), self.n_shared, len(self.within.kept))
        return found.scaled(self.multipliers(data.labels)) if self.slopes else found

    def subject_scores(self, terms: tuple[Array, Array]) -> Array:
        """From each subject's terms in z: its scores, and then those of its slopes."""
        return shared_means(*terms)[:, self._is_kept] * self._deviations[: self._is_kept.sum()]

    def scores_given(self, labels: Labels, evidence: Evidence, terms: tuple[Array, Array]) -> Array:
        shared = shared_means(*terms)[subject_groups(labels)]
        own = evidence.mean - times(shared, evidence.gain.mT)
        shared = (shared * self.multipliers(labels))[:, self._is_kept]
        return np.hstack([shared, own]) * self._deviations

    @property
    def _is_kept(self) -> Mask:
        places, count = np.arange(self.n_shared), len(self.between.kept)
        return (places < count) | (places >= self.n_shared - count * len(self.slopes))

    @property
    def _deviations(self) -> Array:
        return np.sqrt(np.concatenate([each.kept for each in self._spectra]))

    def scores(self, data: Data) -> Array:
        """From these curves alone."""
        evidence, subjects = self.evidence(data), subject_groups(data.labels)
        terms = totals(evidence.quadratic, subjects), totals(evidence.linear, subjects)
        return self.scores_given(data.labels, evidence, terms)

    def curves(self, scores: Array) -> Curves:
        harmonics = np.vstack([each.harmonics for each in self._spectra])
        return self.as_curves(self.process.mean + scores @ harmonics)

    def as_curves(self, rows: Array) -> Curves:
        return Curves(self.process.basis, unstack_variables(rows, self.variable_weights.shape))
