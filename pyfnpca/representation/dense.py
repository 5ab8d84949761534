"""Fitting a `Smoother` to curves that mostly can be smoothed alone."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..basis.basis import Basis
from ..basis.families import ConstantBasis
from ..core.arrays import Array, Indices, Mask
from ..data.observations import Observations
from ..data.points import Points
from ..smoothing.noise import MIN_NOISE_TIMES, grid_noise, own_times_noise
from ..smoothing.pooling import PooledCurves
from ..smoothing.smooth import check_design_size
from .grid_fit import GridFit
from .moments import Moments, stack_variables
from .own_times import OwnTimesSmoother
from .smoother import Smoother, process_of

# Half of the curves, if they hold this share of the values, may choose the smoothing for all.
_MOST_VALUES = 0.75
_MANY_CURVES = 20  # to measure the noise on
_MANY_POINTS = 30  # which a curve needs to be smoothed at times of its own
_AMPLE_POINTS = 80  # from which joining them at random times moves a share by under 0.01
_LONG_GAP = 10  # steps, which random times seldom leave
_NOISE_VALUES = 400_000  # measure the noise to half a percent


def are_most(n_curves: Any, n_points: Any, counts: Indices) -> bool:
    """Whether so many curves and points stand for all, which have these `counts` of points."""
    return bool(n_curves >= max(len(counts) / 2, 2) and n_points >= _MOST_VALUES * counts.sum())


def _is_exact(basis: Basis | None, lam: Any) -> bool:
    """A given basis and lambda keep fda's conventions, in which leftover noise is variance."""
    return basis is not None and lam not in ("auto", "reml")


def grid_smoother(
    complete: Observations, basis: Basis | None, lam: Any, penalty: Any, may_have_gaps: bool
) -> Smoother:
    if basis:
        check_design_size(complete, basis)
    fits, t = GridFit.choose(complete, basis, lam, penalty), complete.t
    is_exact = _is_exact(basis, lam)
    some = complete[:: 1 + complete.size * (16 if is_exact else 1) // _NOISE_VALUES]
    some = some if len(some) >= _MANY_CURVES else complete
    values = np.atleast_3d(some.values)
    if len(t) < MIN_NOISE_TIMES or len(some) < 4:
        noise = np.tile(PooledCurves.of(values, t).noise_variance, (len(t), 1))
    else:
        noise = np.column_stack([grid_noise(y.T, t) for y in values.T])
    left = np.mean((values - np.atleast_3d(fits[1](some)(t))) ** 2, axis=(0, 1))
    return _smoother(Smoother, complete, fits, noise, left, is_exact, may_have_gaps)


def _steps(points: Points, t: Array) -> tuple[Array, Array]:
    """In steps of the times t: the gap before each point, and after each curve's last."""
    places = np.interp(points.t, t, np.arange(len(t)))
    is_last = np.diff(points.curve, append=-1) != 0
    before = np.where(points.ranks(), np.diff(places, prepend=0), places)
    return before, (len(t) - 1 - places) * is_last


def _dense_curves(data: Observations) -> tuple[Array, Mask] | None:
    """A typical curve's times, and the curves with many points and no long gap, if most are."""
    points = data.points()
    counts, t = np.bincount(points.curve, minlength=len(data)), np.unique(points.t)
    typical = int(np.median(counts[points.curve]))
    if typical < _MANY_POINTS:
        return None
    if len(t) > 2 * typical:
        t = np.unique(np.quantile(points.t, np.linspace(0, 1, typical)))
    long_gaps = np.bincount(points.curve, np.maximum(*_steps(points, t)) > _LONG_GAP, len(data))
    incomplete = np.bincount(points.curve, np.isnan(points.values).any(axis=1), len(data))
    is_dense = (counts >= typical / 2) & (long_gaps == 0) & (incomplete <= counts / 2)
    if not are_most(is_dense.sum(), counts[is_dense].sum(), counts):
        return None
    # Partial curves are completed from the joined ones, whose errors then pass for variance.
    is_partial = GridFit(ConstantBasis(data.domain), t).is_partial(data)
    return None if typical < _AMPLE_POINTS and is_partial.mean() > 0.5 else (t, is_dense)


def own_times_smoother(
    data: Observations, basis: Basis | None, lam: Any, penalty: Any
) -> Smoother | None:
    """Chosen on the dense curves, joined at a typical curve's times. None if they are too few."""
    if lam == 0 or not (dense := _dense_curves(data)):
        return None
    t, is_dense = dense
    points, n_dense = data[is_dense].points(), int(is_dense.sum())
    joined = Observations(points.joined(n_dense, t), t, domain=data.domain)
    if basis:
        check_design_size(joined, basis)
    seen = (points._replace(values=y).where(~np.isnan(y)) for y in points.values.T)
    pairs = zip(seen, np.atleast_3d(joined.values).T, strict=True)
    noise = np.column_stack([own_times_noise(own, y.T, t) for own, y in pairs])
    # Joined points count by the time that they span, so uneven ones leave more noise.
    spans = np.convolve(_steps(points, t)[0][points.ranks() > 0], [0.5, 0.5])
    unevenness = np.mean(spans**2) / np.mean(spans) ** 2
    chosen, denoising = GridFit.choose(joined, basis, lam, penalty, unevenness * noise.mean(axis=0))
    # Smoothing over a third of a step keeps times that nearly coincide from amplifying the noise.
    step, order = np.median(np.diff(t)), chosen.basis.checked_operator(penalty).order
    least = max(denoising.lam, (step / 3) ** (2 * order) / step)
    if isinstance(lam, str) and chosen.lam <= least:
        chosen = denoising = replace(chosen, lam=least)
    is_exact = _is_exact(basis, lam)
    smoother = _smoother(OwnTimesSmoother, joined, (chosen, denoising), noise, 0, is_exact, False)
    variance = smoother.noise_variance
    moments = Moments.of(stack_variables(denoising(joined).coefs))
    process = process_of(denoising, moments, unevenness * variance, smoother.noise_profile)
    noise = process.noise_variance - (unevenness - 1) * variance
    return replace(smoother, process=replace(process, noise_variance=noise))


def _smoother(
    kind: type[Smoother],
    data: Observations,
    fits: tuple[GridFit, GridFit],
    noise: Array,
    left: Any,
    is_exact: bool,
    may_have_gaps: bool,
) -> Smoother:
    """`noise` is times x variables, and `left` the mean square that smoothing `data` removes."""
    (chosen, denoising), white = fits, noise.mean(axis=0)
    # What smoothing removes beyond white noise is noise too, but none of it is left in the curves.
    variance = np.maximum(np.maximum(white, left), 1e-300)
    profile = np.column_stack([data.t, (1 + (noise - white) / variance).clip(1e-3)])
    hat = None if denoising is chosen else chosen.hat
    process: Any = None  # until `updated`, unless the pieces need one
    if may_have_gaps or hat is not None:
        moments = Moments.of(stack_variables(denoising(data).coefs))
        process = process_of(denoising, moments, variance, profile)
    return kind(
        chosen, variance, process, hat, None if is_exact else chosen.noise_left(noise), profile
    )
