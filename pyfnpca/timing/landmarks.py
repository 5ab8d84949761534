"""Warps that take marked times to their means."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.interpolate import PchipInterpolator

from ..basis.families import BSplineBasis
from ..core.arrays import Array
from ..core.errors import InputError, Term
from ..core.times import as_times, describe_time
from ..data.curves import Curves
from ..data.inputs import Data
from .warps import WARP_TIMES, as_warps, centring


def _through(targets: Array, landmarks: Array, s: Array) -> Array:
    """At times s, monotone cubics (Fritsch and Butland 1984) from `targets` to each row."""

    def mirrored(x: Array) -> Array:
        # A point beyond each end gives the warp its mean slope there, which is never 0.
        ends = np.zeros_like(x[..., :1])
        return np.concatenate([-x[..., :1], ends, x, ends + 1, 2 - x[..., -1:]], axis=-1)

    return PchipInterpolator(mirrored(targets), mirrored(landmarks), axis=1)(s)


@dataclass(frozen=True)
class LandmarkAligner:
    """Takes each landmark to its mean time. All its times are on the unit interval."""

    targets: Array
    centring: Array
    periodic: bool

    @classmethod
    def fit(cls, landmarks: Array, periodic: bool) -> Self:
        if periodic:
            angles = np.angle(np.exp(2j * np.pi * landmarks).sum(axis=0)) / (2 * np.pi)
            return cls(angles + _nearest_turn(landmarks - angles).mean(axis=0), WARP_TIMES, True)
        targets = landmarks.mean(axis=0)
        return cls(targets, centring(lambda s: _through(targets, landmarks, s)), False)

    def warps(self, landmarks: Array, domain: tuple[float, float]) -> Curves:
        if landmarks.shape[1] != len(self.targets):
            raise InputError(
                Term("landmarks"),
                f" must have {len(self.targets)} column(s), as at first, not {landmarks.shape[1]}.",
            )
        if self.periodic:
            shifts = _nearest_turn(landmarks - self.targets).mean(axis=1, keepdims=True)
            return as_warps(WARP_TIMES + shifts, domain)
        rows = _through(self.targets, landmarks, self.centring)
        # The least change that makes the spline exact at the landmarks, if warps still increase.
        design = BSplineBasis((0, 1), len(WARP_TIMES))(self.targets)
        exact = rows.copy()
        exact[:, 1:-1] += (landmarks - rows @ design.T) @ np.linalg.pinv(design[:, 1:-1]).T
        return as_warps(np.where((np.diff(exact) > 0).all(axis=1)[:, None], exact, rows), domain)


def _nearest_turn(differences: Array) -> Array:
    return differences - differences.round()


def unit_landmarks(landmarks: Any, data: Data, periodic: bool) -> Array:
    """A user's landmarks, checked, as n x L times on the unit interval."""
    if isinstance(landmarks, pd.Series | pd.DataFrame):
        names, ids = landmarks.index, data.labels.index
        if names.is_unique and not isinstance(names, pd.RangeIndex) and ids.isin(names).all():
            landmarks = landmarks.loc[ids]
    table = np.asarray(landmarks, dtype=object)
    if table.ndim not in (1, 2) or len(table) != len(data) or not table.size:
        raise InputError(
            Term("landmarks"),
            f" has shape {table.shape}, but needs a row for each of the {len(data)} curves.",
        )
    frame = pd.DataFrame(landmarks if isinstance(landmarks, np.ndarray) else table).infer_objects()
    if (missing := frame.isna().any(axis=1).to_numpy()).any():
        raise InputError(
            f"Curve {data.labels.name(int(missing.argmax()))} lacks one of its ",
            Term("landmarks"),
            ". Fill it in, or leave the curve out.",
        )
    times = np.column_stack([as_times(frame[column], "landmarks") for column in frame])
    unit = (times - data.domain[0]) / np.ptp(data.domain)
    steps = np.diff(unit, prepend=0, append=1)
    is_bad = ((unit < 0) | (unit > 1) if periodic else steps <= 0).any(axis=1)
    if is_bad.any():
        start, end = (describe_time(end, data.dated) for end in data.domain)
        name = data.labels.name(int(is_bad.argmax()))
        shown = ", ".join(describe_time(t, data.dated) for t in times[is_bad.argmax()])
        raise InputError(
            "The ",
            Term("landmarks"),
            f" of curve {name} are {shown}, but must increase "
            f"and lie between {start} and {end}. Leave out the ends, which stay in place.",
        )
    return unit
