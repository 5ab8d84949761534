"""How large the measurement noise is, and how that varies along the curve.

Noise is the part of the values that does not persist from one time to the next: the nugget of the
variogram. Rough but continuous variation, such as a Brownian path's, belongs to the curves.
"""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from ..core.arrays import Array, Indices, Mask
from ..data.points import Points

WINDOW = 5  # points in a contrast that cancels cubics
MIN_NOISE_TIMES = 12  # for contrasts at two lags
_EDGE_MARGIN = 1.2  # keeps out noise that passes the Marchenko-Pastur edge by chance
_MEDIAN_VALUES = 64
_MAX_KNOTS = 64
_MAX_PROFILE_VALUES = 100_000  # give each of the most knots its root to 2%
_VALUES_A_KNOT = 4


class Profile(NamedTuple):
    """A variance as a function of time, whose root is piecewise linear."""

    knots: Array
    roots: Array

    def __call__(self, t: Array) -> Array:
        """Beyond the knots it goes on straight, to between a quarter and twice its last root."""
        roots = np.interp(t, self.knots, self.roots)
        if len(self.knots) > 1:
            first, last = (np.diff(self.roots) / np.diff(self.knots))[[0, -1]]
            beyond = t - t.clip(self.knots[0], self.knots[-1])
            roots = (roots + beyond * np.where(beyond < 0, first, last)).clip(roots / 4, 2 * roots)
        return roots**2


def _binned(t: Array, squares: Array, count: int) -> Profile:
    """From `count` runs of the increasing times."""
    runs = np.arange(len(t)) * count // len(t)
    # A run starts only at a new time, so that ties stay together.
    starts = np.flatnonzero(np.diff(t, prepend=-np.inf))
    starts = starts[np.diff(runs[starts], prepend=-1) > 0]
    sizes = np.diff(starts, append=len(t))
    knots, roots = (np.add.reduceat(x, starts) / sizes for x in (t, np.sqrt(squares)))
    roots += 1e-3 * roots.mean() + 1e-150
    return Profile(knots, roots * np.sqrt(np.mean(squares / Profile(knots, roots)(t)) or 1))


def variance_profile(t: Array, squares: Array, is_odd: Mask, caution: float = 1) -> Profile:
    """The mean of squared errors along time, as detailed as two independent halves agree on.

    It has the fewest knots within `caution` standard errors of the best cross-validated likelihood.
    """
    some = np.arange(len(t))
    if len(t) > _MAX_PROFILE_VALUES:
        some = np.random.default_rng(0).choice(len(t), _MAX_PROFILE_VALUES, replace=False)
    order = some[np.argsort(t[some], kind="stable")]
    t, squares, is_odd = t[order], squares[order], is_odd[order]
    most = min(int(min(is_odd.sum(), (~is_odd).sum())) // _VALUES_A_KNOT, _MAX_KNOTS)
    if most < 2:
        return _binned(t, squares, 1)
    counts = 2 ** np.arange(int(np.log2(most)) + 1)
    losses = np.empty((len(counts), len(t)))
    for loss, count in zip(losses, counts.tolist(), strict=True):
        for half in is_odd, ~is_odd:
            variances = _binned(t[~half], squares[~half], count)(t[half])
            loss[half] = squares[half] / variances + np.log(variances)
    excess = losses - losses[losses.mean(axis=1).argmin()]
    is_enough = excess.mean(axis=1) <= caution * excess.std(axis=1) / np.sqrt(len(t))
    return _binned(t, squares, int(counts[is_enough.argmax()]))


def contrasts(t: Array, lag: int = 1) -> tuple[Indices, Array]:
    """For each window of times `lag` apart: its places, and unit weights that cancel cubics."""
    width = min(WINDOW, len(t))
    places = np.arange(len(t) - lag * (width - 1))[:, None] + lag * np.arange(width)
    return places, _contrast_weights(t[places])


def _contrast_weights(windows: Array) -> Array:
    gaps = (windows[:, :, None] - windows[:, None, :]) / np.ptp(windows, axis=1)[:, None, None]
    # Replicates at one time count as very close, and so are contrasted with each other.
    size = windows.shape[1]
    gaps += 1e-9 * np.subtract.outer(np.arange(size), np.arange(size)) + np.eye(size)
    weights = 1 / np.prod(gaps, axis=2)
    return weights / np.linalg.norm(weights, axis=1, keepdims=True)


def apply_contrasts(values: Array, places: Indices, weights: Array) -> Array:
    return sum(
        values[..., place] * weight for place, weight in zip(places.T, weights.T, strict=True)
    )


def marchenko_pastur_variance(energy: Array, shape: tuple[int, ...]) -> float:
    """The white noise whose matrix of this shape has the same median squared singular value."""
    short, long = sorted(shape)
    angles = (np.arange(400) + 0.5) * np.pi / 400
    x = 1 + short / long - 2 * np.sqrt(short / long) * np.cos(angles)
    mass = np.cumsum(np.sin(angles) ** 2 / x)
    return float(np.median(np.sort(energy)[-short:]) / long / np.interp(mass[-1] / 2, mass, x))


def principal_axes(centred: Array) -> tuple[Array, Array]:
    """Rising squared singular values, and their axes as rows of that squared length."""
    if len(centred) > centred.shape[1]:
        energy, vectors = np.linalg.eigh(centred.T @ centred)
        return energy, (vectors * np.sqrt(energy.clip(0))).T
    energy, vectors = np.linalg.eigh(centred @ centred.T)
    return energy, vectors.T @ centred


def curve_weights(squares: Array) -> Array:
    """n x 1 factors that bring curves down to twice the usual mean of their squared contrasts."""
    levels = squares.mean(axis=1, keepdims=True)
    usual = 2 * np.median(levels) or np.inf
    return np.sqrt(1 / np.maximum(levels / usual, 1))


def _capped(squares: Array) -> Array:
    """No more than 100 medians of the curve or the time, or 6.7 sd: a lone spike is not noise."""
    by_time = np.median(squares[:: 1 + len(squares) // _MEDIAN_VALUES], axis=0)
    by_curve = np.median(squares[:, :: 1 + squares.shape[1] // _MEDIAN_VALUES], 1, keepdims=True)
    medians = np.maximum(by_time, by_curve)
    return np.minimum(squares, 100 * medians)


def _nugget_share(near: float, far: float, n_values: int) -> float:
    """The share of the variance at lag 1 that is left at lag 0, given that at lag 2.

    White noise gives the same at both, to about 2 / sqrt(n_values), and then keeps it all.
    """
    return float(np.clip(2 - far / near + 4 / np.sqrt(n_values), 0, 1)) if near > 0 else 0.0


def _halves_profile(squares: Array, t: Array) -> Profile:
    """From n x len(t) squared errors."""
    means = np.concatenate([squares[start::2].mean(axis=0) for start in (0, 1)])
    return variance_profile(np.tile(t, 2), means, np.arange(len(means)) >= len(t))


def signal_axes(centred: Array, t: Array) -> tuple[Array, Array]:
    """Each time's roughness, and rising unit axes of what stands above the noise in those units.

    Every time and every curve first gets the same noise, lest the noisiest pass for components.
    """
    rough = _capped(apply_contrasts(centred, *contrasts(t)) ** 2)
    scales = np.sqrt(_halves_profile(rough, t[2:-2])(t))
    if scales.max() < 1e-12 * np.abs(centred).max() + 1e-100:
        scales = np.ones(len(t))
    energy, axes = principal_axes(centred / scales * curve_weights(rough / scales[2:-2] ** 2))
    shape = len(centred) - 1, len(t)
    edge = marchenko_pastur_variance(energy, shape) * np.sqrt(shape).sum() ** 2
    is_signal = energy > max(_EDGE_MARGIN * edge, 1e-12 * energy[-1])
    return scales, axes[is_signal] / np.sqrt(energy[is_signal])[:, None]


def grid_noise(values: Array, t: Array) -> Array:
    """The noise variance at each of the increasing times, from n x len(t) values of a variable.

    The components that stand above the noise are taken out first, however rough they are.
    """
    n, centred = len(values), values - values.mean(axis=0)
    near, far, middles = contrasts(t), contrasts(t, 2), t[2:-2]
    scales, axes = signal_axes(centred, t)
    rank = min(len(axes), min(n - 1, len(t)) // 4)
    axes = axes[len(axes) - rank :]
    left = centred - (centred / scales) @ axes.T @ axes * scales

    def squares(contrast: tuple[Indices, Array]) -> Array:
        """Corrected for what taking out the mean and the axes does to white noise."""
        whole = np.sum((scales[contrast[0]] * contrast[1]) ** 2, axis=1)
        kept = 1 - np.sum(apply_contrasts(axes * scales, *contrast) ** 2, axis=0) / whole
        return _capped(apply_contrasts(left, *contrast) ** 2) / kept.clip(0.1) * n / (n - 1 - rank)

    at_near, at_far = squares(near), squares(far)
    share = _nugget_share(at_near[:, 2:-2].mean(), at_far.mean(), at_far.size)
    profile = _halves_profile(at_near, middles)
    return share * profile(t) * at_near.mean() / profile(middles).mean()


def own_times_noise(points: Points, joined: Array, t: Array) -> Array:
    """The noise variance at the times t, from one variable of curves with many times each.

    `joined` holds their points joined at those times. Its clear components are taken out first.
    """

    def squares(values: Array, lag: int) -> tuple[Indices, Array]:
        places = np.arange(len(points.t) - lag * (WINDOW - 1))[:, None] + lag * np.arange(WINDOW)
        first, last = places[:, 0], places[:, -1]
        is_inside = (points.curve[first] == points.curve[last]) & (points.t[last] > points.t[first])
        places = places[is_inside]
        weights = _contrast_weights(points.t[places])
        return places[:, WINDOW // 2], apply_contrasts(values, places, weights) ** 2

    mean = joined.mean(axis=0)
    energy, axes = principal_axes(joined - mean)
    # Joining can double the noise at low frequencies, and chance can add to that.
    edge = 3 * squares(points.values, 1)[1].mean() * np.sqrt(joined.shape).sum() ** 2
    rank = min(int(np.sum(energy > edge)), min(joined.shape) // 4)
    axes = axes[len(axes) - rank :] / np.sqrt(energy[len(axes) - rank :, None])
    weights = np.column_stack([np.ones(len(joined)), (joined - mean) @ axes.T])
    shapes = CubicSpline(t, np.vstack([mean, axes]).T)(points.t.clip(t[0], t[-1]))
    left = points.values - np.sum(weights[points.curve] * shapes, axis=1)
    left *= np.sqrt(len(joined) / (len(joined) - 1 - rank))
    (middles, near), (_, far) = squares(left, 1), squares(left, 2)
    profile = variance_profile(points.t[middles], near, points.curve[middles] % 2 == 1)
    share = _nugget_share(near.mean(), far.mean(), len(far))
    return share * profile(t) * near.mean() / profile(points.t[middles]).mean()
