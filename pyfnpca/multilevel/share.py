"""The interval for the share of the variance that lies between subjects."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from ..core.arrays import Array, totals
from ..core.records import Recordable
from ..inference.intervals import reliability
from ..model.layout import Layout


@dataclass(frozen=True)
class ShareError(Recordable):
    """The standard error of Fisher's z: the log of the ratio of the two mean squares."""

    kind = "share_error"
    error: float
    freedom: int
    size: float  # a subject's curves, on average

    @classmethod
    def of(
        cls, layout: Layout, curves: Array, between: Array, within: Array, unassigned: float
    ) -> Self:
        """From completed curves and both covariances, all in plain coordinates.

        Each subject's part in a mean square counts for more, the more gaps or noise blur it. Few
        subjects may hide even a normal's kurtosis, so that is the least. The variance
        `unassigned` may be noise, or lie within subjects.
        """
        sizes, left = layout.sizes, layout.within(curves)
        size, (n_between, n_within) = float(sizes.mean()), layout.n_fitted
        squares = (curves - left) ** 2 / sizes[layout.subjects, None], left**2
        counts = np.ones(len(sizes)), sizes - layout.ranks
        freedom = np.array([len(sizes) - n_between, counts[1].sum() - n_within])
        covariances, parts, least = (between + within * np.mean(1 / sizes), within), [], 0.0
        for own, count, df, covariance in zip(squares, counts, freedom, covariances, strict=True):
            own, whole = totals(own.sum(axis=1), layout.subjects), np.trace(covariance) + 1e-300
            seen = own.sum() / count.sum()
            shown = reliability(min(seen, whole), max(seen, whole))
            parts.append((own / (own.sum() + 1e-300) - count / count.sum()) / shown)
            least += 2 * np.sum((covariance / whole) ** 2) / max(df, 1)
        variance = max(np.sum((parts[0] - parts[1]) ** 2) * len(sizes) / max(freedom[0], 1), least)
        plain, shifted = (
            _fisher(np.trace(between), np.trace(within) + x, size) for x in (0, unassigned)
        )
        error = float(np.sqrt(variance + (plain - shifted) ** 2))
        return cls(error, max(min(int(freedom[0]), int(np.sum(counts[1] > 0))), 1), size)

    def interval(self, share: float, level: float) -> tuple[float, float]:
        width = special.stdtrit(self.freedom, (1 + level) / 2) * self.error
        ends = _fisher(share, 1 - share, self.size) + width * np.array([-1, 1])
        ratios = np.exp(ends.clip(max=50))
        lower, upper = ((ratios - 1) / (ratios - 1 + self.size)).clip(0)
        return float(lower), float(upper)


def _fisher(between: float, within: float, size: float) -> float:
    floor = 1e-12 * abs(between + within) + 1e-300
    return float(np.log(max(size * between + within, floor) / max(within, floor)))
