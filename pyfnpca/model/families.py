"""The law of a value about its curve. All but the Gaussian put the curves on a link's scale.

Arrays have a last axis for the variables, each of which has its own dispersion.
"""

from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np
from scipy import optimize, special

from ..core.arrays import Array, Mask
from ..core.errors import InputError, Term
from ..core.records import Recordable
from ..core.times import describe_time
from ..data.inputs import Data
from ..data.observations import Observations

_MAX_ETA = 300  # so that squares of means stay finite
_FADING = 4  # a power so steep that it leaves means under the greatest count alone


class Tallies(NamedTuple):
    """What the likelihood needs of values that share a place on a curve."""

    counts: Array
    zeros: Array
    sums: Array


@dataclass(frozen=True)
class Family(Recordable):
    """The Gaussian. As a step of a `Schema`, a family refuses values that it cannot take."""

    kind = "gaussian"
    takes: ClassVar[str] = "any number"
    bounds: ClassVar[tuple[float, float]] = -np.inf, np.inf

    @property
    def has_link(self) -> bool:
        return isinstance(self, Linked)

    def can_take(self, values: Array) -> Mask:
        return np.isfinite(values)

    def takes_all(self, data: Data) -> bool:
        if not isinstance(data, Observations):
            return False
        values = data.points().values if data.is_ragged else data.values
        return all((self.can_take(x) | np.isnan(x)).all() for x in (values[:1], values))

    def __call__(self, data: Data) -> Data:
        if self.takes_all(data):
            return data
        remedy = " Correct the data, or set ", Term("family", '"gaussian"'), "."
        if not isinstance(data, Observations):
            raise InputError(f"The {self.kind} family takes measured values, not Curves.", *remedy)
        curve, t, values = data.points()
        row, variable = np.argwhere(~self.can_take(values) & ~np.isnan(values))[0]
        raise InputError(
            f"Curve {data.labels.name(curve[row])} is {values[row, variable]:g} at time "
            f"{describe_time(t[row], data.dated)}, but the {self.kind} family takes {self.takes}.",
            *remedy,
        )

    def mean(self, eta: Array) -> Array:
        """The inverse of the link."""
        return eta


@dataclass(frozen=True)
class Linked(Family):
    """The families with a logarithm as their link, unless they say otherwise."""

    bounds = 0, np.inf
    scale: ClassVar[str] = "log"
    overdispersion: Array = field(default_factory=lambda: np.array([0.5]))
    extra_zeros: Array = field(default_factory=lambda: np.zeros(1))

    def link(self, mean: Array) -> Array:
        return np.log(mean)

    def mean(self, eta: Array) -> Array:
        return np.exp(np.clip(eta, -_MAX_ETA, _MAX_ETA))

    def description(self) -> str:
        return (
            f"The family is {self.kind}{self._dispersion()}. The mean, the harmonics and the "
            f"scores are on the {self.scale} scale."
        )

    def _dispersion(self) -> str:
        return ""

    def stabilised(self, values: Array) -> Array:
        """With noise of roughly one size."""
        return values

    def guess(self, tallies: Tallies, usual: Array) -> Array:
        """At the curves on the link's scale, from their own values and the usual mean."""
        raise NotImplementedError

    def variance(self, mean: Array) -> Array:
        raise NotImplementedError

    def slopes(self, tallies: Tallies, eta: Array) -> tuple[Array, Array]:
        """The log likelihood's slope, and minus its curvature."""
        raise NotImplementedError

    def distance(self, true: Array, eta: Array) -> Array:
        """Half the deviance of these true means about a curve, with no overdispersion."""
        raise NotImplementedError

    def distance_slopes(self, true: Array, eta: Array) -> tuple[Array, Array]:
        """Minus its slope in `eta`, and its curvature."""
        raise NotImplementedError

    def fitted(self, values: Array, etas: Array) -> Self:
        """With the dispersion of points x variables values, which have equally likely `etas`."""
        return self


@dataclass(frozen=True)
class Binomial(Linked):
    kind = "binomial"
    takes = "only 0 and 1"
    bounds = 0, 1
    scale = "logit"

    def can_take(self, values: Array) -> Mask:
        return (values == 0) | (values == 1)

    def link(self, mean: Array) -> Array:
        return special.logit(mean)

    def mean(self, eta: Array) -> Array:
        return 1 / (1 + super().mean(-eta))

    def guess(self, tallies: Tallies, usual: Array) -> Array:
        return self.link(((tallies.sums + usual) / (tallies.counts + 1)).clip(1e-9, 1 - 1e-9))

    def variance(self, mean: Array) -> Array:
        return mean * (1 - mean)

    def slopes(self, tallies: Tallies, eta: Array) -> tuple[Array, Array]:
        chances = self.mean(eta)
        expected = tallies.counts * chances
        return tallies.sums - expected, expected * (1 - chances)

    def distance(self, true: Array, eta: Array) -> Array:
        return np.logaddexp(0, eta) - true * eta - special.entr(true) - special.entr(1 - true)

    def distance_slopes(self, true: Array, eta: Array) -> tuple[Array, Array]:
        chances = self.mean(eta)
        return true - chances, self.variance(chances)


@dataclass(frozen=True)
class Poisson(Linked):
    """Negative binomial counts, of which a share are 0 whatever the curve. `eta` is of the mean."""

    kind = "poisson"
    takes = "only whole numbers from 0"
    greatest: Array | float = np.inf  # of each variable's training counts

    def can_take(self, values: Array) -> Mask:
        return (values >= 0) & (values == np.floor(values))

    def stabilised(self, values: Array) -> Array:
        return np.log1p(values)

    def _dispersion(self) -> str:
        sizes, zeros = _spelt(self.overdispersion, ".2g"), _spelt(self.extra_zeros, ".0%")
        return f", with an overdispersion of {sizes} and {zeros} extra zeros"

    def guess(self, tallies: Tallies, usual: Array) -> Array:
        return np.log((tallies.sums + 0.5) / (tallies.counts + 0.5 / (usual + 1e-300)))

    def variance(self, mean: Array) -> Array:
        return mean + mean**2 * (self.overdispersion + self.extra_zeros) / (1 - self.extra_zeros)

    def slopes(self, tallies: Tallies, eta: Array) -> tuple[Array, Array]:
        mean, counts = self.mean(eta) / (1 - self.extra_zeros), tallies.counts
        spread = 1 + self.overdispersion * mean
        if self.extra_zeros.any():
            chance = (1 - self.extra_zeros) * spread ** (-1 / self.overdispersion)
            counts = counts - tallies.zeros * self.extra_zeros / (
                self.extra_zeros + chance + 1e-300
            )
        expected = (counts + self.overdispersion * tallies.sums) * mean / spread
        # An extra zero costs the same under any mean, so a run of them could hide a vast one.
        # Its chance therefore fades once the mean passes every count that was seen.
        own = (tallies.sums / tallies.counts.clip(1)).max(axis=1, keepdims=True)
        excess = tallies.zeros * (mean / np.maximum(own, self.greatest)).clip(max=1e6) ** _FADING
        return tallies.sums - expected - excess, expected / spread + _FADING * excess

    def distance(self, true: Array, eta: Array) -> Array:
        return self.mean(eta) - true * (eta + 1) - special.entr(true)

    def distance_slopes(self, true: Array, eta: Array) -> tuple[Array, Array]:
        mean = self.mean(eta)
        return true - mean, mean

    def fitted(self, values: Array, etas: Array) -> Self:
        starts = np.broadcast_arrays(np.log(self.overdispersion), self.extra_zeros, values[0])[:2]
        # The other counts keep their means. Large ones would else pin the share where it is.
        means = (self.mean(etas) / (1 - self.extra_zeros)).transpose(2, 0, 1)
        pairs = zip(values.T, means, np.transpose(starts), strict=True)
        greatest = np.nanmax(values, axis=0, initial=1)
        logs, zeros = np.transpose([_count_dispersion(*each) for each in pairs])
        return replace(self, overdispersion=np.exp(logs), extra_zeros=zeros, greatest=greatest)


def _count_dispersion(y: Array, means: Array, start: Array) -> Array:
    """The log of the overdispersion, and the share of extra zeros."""
    at_zero, elsewhere, y = means[:, y == 0], means[:, y > 0], y[y > 0]
    levels, copies = np.unique(y, return_counts=True)
    constant = np.sum(special.gammaln(y + 1) - y * np.log(elsewhere).mean(axis=0))

    def cost(point: Array) -> float:
        shape, kept = np.exp(-point[0]), 1 - point[1]
        chances = point[1] + kept * np.exp(-shape * np.log1p(at_zero / shape))
        total = np.log(chances + 1e-300).sum() - np.sum((y + shape) * np.log1p(elsewhere / shape))
        total /= len(means)
        total += copies @ special.gammaln(levels + shape) - len(y) * special.gammaln(shape)
        total += len(y) * np.log(kept) - y.sum() * np.log(shape)
        return float((constant - total) / (len(y) + at_zero.shape[1]))

    options = {"maxiter": 8, "ftol": 1e-6, "eps": 1e-5}
    bounds = (np.log(1e-5), np.log(100)), (0, 0.95)
    return optimize.minimize(cost, start, method="L-BFGS-B", bounds=bounds, options=options).x


@dataclass(frozen=True)
class Gamma(Linked):
    """`overdispersion` is the squared coefficient of variation."""

    kind = "gamma"
    takes = "only positive numbers"

    def can_take(self, values: Array) -> Mask:
        return values > 0

    def stabilised(self, values: Array) -> Array:
        return np.log(values)

    def _dispersion(self) -> str:
        return f", with a coefficient of variation of {_spelt(np.sqrt(self.overdispersion), '.2g')}"

    def guess(self, tallies: Tallies, usual: Array) -> Array:
        return np.log((tallies.sums + 1e-3 * usual) / (tallies.counts + 1e-3))

    def variance(self, mean: Array) -> Array:
        return self.overdispersion * mean**2

    def slopes(self, tallies: Tallies, eta: Array) -> tuple[Array, Array]:
        ratios = tallies.sums * self.mean(-eta) / self.overdispersion
        return ratios - tallies.counts / self.overdispersion, ratios

    def distance(self, true: Array, eta: Array) -> Array:
        return true * self.mean(-eta) - 1 + eta - np.log(true)

    def distance_slopes(self, true: Array, eta: Array) -> tuple[Array, Array]:
        ratios = true * self.mean(-eta)
        return ratios - 1, ratios

    def fitted(self, values: Array, etas: Array) -> Self:
        logs = np.log(values) - etas
        gap = np.nanmean(np.expm1(logs) - logs, axis=(0, 1)).clip(1e-6)
        # Minka's (2002) closed form for the shape, which is within 1.5% of the likeliest.
        return replace(
            self, overdispersion=12 * gap / (3 - gap + np.sqrt((gap - 3) ** 2 + 24 * gap))
        )


def _spelt(numbers: Array, style: str) -> str:
    return ", ".join(format(each, style) for each in numbers.round(3))


GAUSSIAN = Family()
FAMILIES = {each.kind: each for each in (GAUSSIAN, Binomial(), Poisson(), Gamma())}
