"""Choosing and fitting the representation that suits some training curves."""

from dataclasses import replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from ..basis.basis import Basis
from ..basis.families import ConstantBasis
from ..basis.operators import Operator
from ..core.arrays import Array, Indices
from ..core.limits import check_magnitude
from ..data.curves import Curves
from ..data.observations import Observations
from ..data.pieces import Pieces, Sample
from ..data.schema import observed
from ..smoothing.noise import MIN_NOISE_TIMES, grid_noise, own_times_noise
from ..smoothing.pooling import PooledCurves
from ..smoothing.smooth import check_design_size
from .grid_fit import GridFit, check_stacked_size
from .interface import Representation
from .mixed_model import MixedModel
from .moments import Moments, stack_variables
from .own_times import OwnTimesSmoother
from .smoother import Smoother, process_of
from .support import profile_beyond, supported_range, within

# The most curves and values that the mixed model is fitted to. All curves enter the moments.
SPARSE_BOUNDS = 10_000, 1_000_000
# Half of the curves, if they hold this share of the values, may choose the smoothing for all.
_MOST_VALUES = 0.75
_MANY_CURVES = 20  # to measure the noise on
_MANY_POINTS = 30  # which a curve needs to be smoothed at times of its own
_AMPLE_POINTS = 80  # from which joining them at random times moves a share by under 0.01
_LONG_GAP = 10  # steps, which random times seldom leave
_NOISE_VALUES = 400_000  # measure the noise to half a percent


def represent(
    pieces: Pieces,
    sample: Sample,
    basis: Basis | None = None,
    lam: float | str = "auto",
    penalty: Operator | int | None = None,
) -> tuple[Representation, Moments]:
    """The representation that `sample` suggests, and the moments of all the pieces under it."""
    chosen = choose(pieces, sample, basis, lam, penalty)
    with np.errstate(over="ignore", invalid="ignore"):
        moments = reduce(add, pieces.map(chosen.moments))
    # A huge value may lie outside the sample.
    check_magnitude(
        max(np.sqrt(np.nan_to_num(moments.second(), nan=np.inf, posinf=np.inf).max()), 1)
    )
    return chosen.updated(moments), moments


def choose(
    pieces: Pieces, sample: Sample, basis: Basis | None, lam: float | str, penalty: Any
) -> Representation:
    """The representation before it is `updated`. For complete curves it has no process yet."""
    data = sample.data
    if isinstance(data, Curves):
        check_stacked_size(data.basis.n_basis, data.n_variables)
        unset: Any = None  # until `updated`
        return Smoother(GridFit(data.basis), np.zeros(data.n_variables), unset)
    check_stacked_size(basis.n_basis if basis else _fewest_splines(data), data.n_variables)
    if data.is_complete:
        return _grid_smoother(data, basis, lam, penalty, len(data) < sample.n_curves)
    support = data.domain if basis else supported_range(data.points())
    inside = within(data, support)
    counts, complete = np.bincount(inside.points().curve), inside.complete_curves()
    if _are_most(len(complete), len(complete) * counts.max(), counts):
        chosen: Any = _grid_smoother(complete, basis, lam, penalty, True)
    elif not (chosen := _own_times_smoother(inside, basis, lam, penalty)):
        if len(data) < sample.n_curves:
            inside = within(observed(pieces.draw(*SPARSE_BOUNDS).data), support)
        chosen = MixedModel.fit(inside, basis, 0 if isinstance(lam, str) else lam, penalty)
    profile = profile_beyond(chosen.process, chosen.supported_basis.domain, data)
    changes = {"noise_profile": profile} if isinstance(chosen, Smoother) else {}
    return replace(chosen, process=replace(chosen.process, noise_profile=profile), **changes)


def _are_most(n_curves: Any, n_points: Any, counts: Indices) -> bool:
    return bool(n_curves >= max(len(counts) / 2, 2) and n_points >= _MOST_VALUES * counts.sum())


def _fewest_splines(data: Observations) -> int:
    return 5 if data.is_ragged else min(len(data.t), 5)


def _grid_smoother(
    complete: Observations, basis: Basis | None, lam: Any, penalty: Any, may_have_gaps: bool
) -> Smoother:
    if basis:
        check_design_size(complete, basis)
    fits, t = GridFit.choose(complete, basis, lam, penalty), complete.t
    # A given basis and lambda keep fda's conventions, in which the noise that is left is variance.
    is_exact = basis is not None and lam not in ("auto", "reml")
    some = complete[:: 1 + complete.size * (8 if is_exact else 1) // _NOISE_VALUES]
    some = some if len(some) >= _MANY_CURVES else complete
    values = np.atleast_3d(some.values)
    if len(t) < MIN_NOISE_TIMES or len(some) < 4:
        noise = np.tile(PooledCurves.of(values, t).noise_variance, (len(t), 1))
    else:
        noise = np.column_stack([grid_noise(y.T, t) for y in values.T])
    left = np.mean((values - np.atleast_3d(fits[1](some)(t))) ** 2, axis=(0, 1))
    return _smoother(Smoother, complete, fits, noise, left, is_exact, may_have_gaps)


def _own_times_smoother(
    data: Observations, basis: Basis | None, lam: Any, penalty: Any
) -> Smoother | None:
    """None unless curves with many points, and no long gap, hold most of the values."""
    points = data.points()
    counts, t = np.bincount(points.curve, minlength=len(data)), np.unique(points.t)
    typical = int(np.median(counts[points.curve]))
    if typical < _MANY_POINTS or lam == 0:
        return None
    if len(t) > 2 * typical:
        t = np.unique(np.quantile(points.t, np.linspace(0, 1, typical)))
    # Gaps are counted in typical steps, and those at the ends too.
    places = np.interp(points.t, t, np.arange(len(t)))
    gaps = np.where(points.ranks(), np.diff(places, prepend=0), places)
    gaps = np.maximum(gaps, (len(t) - 1 - places) * (np.diff(points.curve, append=-1) != 0))
    is_dense = (counts >= typical / 2) & ~np.bincount(
        points.curve, gaps > _LONG_GAP, len(data)
    ).astype(bool)
    is_dense &= (
        np.bincount(points.curve, np.isnan(points.values).any(axis=1), len(data)) <= counts / 2
    )
    if not _are_most(is_dense.sum(), counts[is_dense].sum(), counts):
        return None
    # Partial curves are completed from the joined ones, whose errors then pass for variance.
    is_partial = GridFit(ConstantBasis(data.domain), t).is_partial(data)
    if typical < _AMPLE_POINTS and is_partial.mean() > 0.5:
        return None
    points, n_dense = data[is_dense].points(), int(is_dense.sum())
    joined = Observations(points.joined(n_dense, t), t, domain=data.domain)
    if basis:
        check_design_size(joined, basis)
    seen = (points._replace(values=y).where(~np.isnan(y)) for y in points.values.T)
    noise = np.column_stack(
        [
            own_times_noise(own, y.T, t)
            for own, y in zip(seen, np.atleast_3d(joined.values).T, strict=True)
        ]
    )
    # Joined points count by the time that they span, so uneven ones leave more noise.
    spans = np.convolve(
        np.diff(np.interp(points.t, t, np.arange(len(t))))[points.ranks()[1:] > 0], [0.5, 0.5]
    )
    unevenness = np.mean(spans**2) / np.mean(spans) ** 2
    chosen, denoising = GridFit.choose(joined, basis, lam, penalty, unevenness * noise.mean(axis=0))
    # Smoothing over a third of a step keeps times that nearly coincide from amplifying the noise.
    step, order = np.median(np.diff(t)), chosen.basis.checked_operator(penalty).order
    least = max(denoising.lam, (step / 3) ** (2 * order) / step)
    if isinstance(lam, str) and chosen.lam <= least:
        chosen = denoising = replace(chosen, lam=least)
    is_exact = basis is not None and lam not in ("auto", "reml")
    smoother = _smoother(OwnTimesSmoother, joined, (chosen, denoising), noise, 0, is_exact, False)
    variance, moments = (
        smoother.noise_variance,
        Moments.of(stack_variables(denoising(joined).coefs)),
    )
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
