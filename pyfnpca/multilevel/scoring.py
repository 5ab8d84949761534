"""Scores at both levels: best linear unbiased predictions, given all of a subject's curves."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from ..core.arrays import Array, Indices, Mask, totals
from ..core.records import Recordable
from ..core.warning import warn
from ..data.observations import Observations
from ..model.evidence import Evidence

_MANY_SUBJECTS = 5  # fewer may all have changed


def shared_means(quadratic: Array, linear: Array) -> Array:
    """Each subject's z, from its terms."""
    return np.linalg.solve(quadratic + np.eye(linear.shape[1]), linear[..., None])[..., 0]


def _log_likelihood(quadratic: Array, linear: Array) -> Array:
    """Of each subject's curves, up to terms that each curve has alone."""
    volumes = np.linalg.slogdet(quadratic + np.eye(linear.shape[1]))[1]
    return (np.vecdot(linear, shared_means(quadratic, linear)) - volumes) / 2


def _checksums(data: Observations) -> Array:
    """Equal for two curves only if their points are, to ten digits."""
    variables = np.sqrt(np.arange(1, data.n_variables + 1))

    def weights(t: Array) -> Array:
        return np.sqrt(1 + (t - data.domain[0]) / np.ptp(data.domain))

    if data.is_complete:
        sums = weights(data.t) @ np.atleast_3d(data.values) @ variables
    else:
        curve, t, values = data.points()
        sums = np.bincount(curve, np.nan_to_num(values) @ variables * weights(t), len(data))
    digits, exponents = np.frexp(sums)
    return np.ldexp(digits.round(10), exponents)


@dataclass(frozen=True)
class KnownSubjects(Recordable):
    """What the training curves said about each subject's z."""

    kind = "known_subjects"
    names: Any
    quadratic: Array
    linear: Array
    # Of the training curves, so that one which is scored again does not count twice.
    subjects: Indices
    checksums: Array

    @classmethod
    def of(cls, data: Observations, evidence: Evidence, subjects: Indices) -> Self:
        assert data.subjects is not None
        names = data.subjects[np.unique(subjects, return_index=True)[1]]
        terms = totals(evidence.quadratic, subjects), totals(evidence.linear, subjects)
        return cls(names, *terms, subjects, _checksums(data))

    def terms(
        self, data: Observations, evidence: Evidence, subjects: Indices, is_sure: bool
    ) -> tuple[Array, Array]:
        """Each subject's terms, from these curves and any that it had in training."""
        rows = pd.Index(self.names).get_indexer(data.subjects)
        is_new = ~np.isin(rows + 1j * _checksums(data), self.subjects + 1j * self.checksums)
        rows = rows[np.unique(subjects, return_index=True)[1]]
        new = [totals(_only(is_new, x), subjects) for x in evidence[:2]]
        old = [_only(rows >= 0, x[rows]) for x in (self.quadratic, self.linear)]
        both = new[0] + old[0], new[1] + old[1]
        is_tested = (rows >= 0) & (np.bincount(subjects, is_new) > 0)
        if not is_sure and is_tested.sum() >= _MANY_SUBJECTS and is_new.all():
            odds = _log_likelihood(*both) - _log_likelihood(*old) - _log_likelihood(*new)
            if np.median(odds[is_tested]) < 0:
                warn(
                    UserWarning(
                        "These subjects have the labels of training subjects but not their curves, "
                        "so they are scored as new. Set known_subjects to say which they are."
                    )
                )
                return new[0], new[1]
        return both


def _only(rows: Mask, values: Array) -> Array:
    return (values.T * rows).T
