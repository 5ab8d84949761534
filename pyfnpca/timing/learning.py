"""Learning the template, and how much curves differ in height and in timing, by EM."""

from dataclasses import replace

import numpy as np
from scipy import fft, linalg, signal

from ..basis.families import BSplineBasis, FourierBasis
from ..core.arrays import Array, Indices
from .clocks import Shifts, Splines
from .series import Series, cells_of, interpolate
from .template import Heights, Shape, State, Template

TABLE_SIZE = 1025
_MAX_TEMPLATE_SIZE = 150
_ROUNDS = 10
# A peak or trough has a height of its own if it stands out by this share of the template's range.
_PROMINENCE = 0.04
_MAX_TURNS = 24
# It must also pass the range of the template's own noise, lest the curves' noise be aligned to it.
_STANDARD_ERRORS = 7
# GCV counts each degree of freedom twice, since the warps have been fitted to the same noise.
_DF_COST = 2
_CLOCK_SIZES = 16, 32
_FIRST_NOISE = 0.05
# Curves differ in timing if what their heights leave unexplained is this share of what the clocks
# move, plus this many times what noise alone would give. Directions of a negligible share of the
# variance explain nothing. These are judgements, which benchmarks/registration.py checks.
_OWN_SHARE, _NOISE_MARGIN, _NEGLIGIBLE = 0.1, 2, 1e-3
# Exact curves count as having this noise variance, relative to their own.
_MIN_NOISE = 1e-5
# A covariance is learnt as if this many further curves had shown its default shape.
_PRIOR_CURVES = 4


class _Smoother:
    """Penalised regression of values on the template's times, with lambda chosen by GCV."""

    def __init__(self, series: Series, periodic: bool) -> None:
        size = int(np.clip(1 / np.median(series.spacing), 8, _MAX_TEMPLATE_SIZE))
        t = series.t[series.seen.any(axis=0)]
        # Knots lie halfway between equal steps and the quantiles of the times.
        levels = np.linspace(0, 1, size - 2)
        breaks = np.r_[0, (np.quantile(t, levels) + levels)[1:-1] / 2, 1]
        basis = FourierBasis((0, 1), size) if periodic else BSplineBasis((0, 1), breaks=breaks)
        self.table, self.periodic = basis(np.linspace(0, 1, TABLE_SIZE)), periodic
        self.penalty = basis.penalty(2) / size**4

    def __call__(
        self, times: Array, values: Array, weights: Array, alike: float
    ) -> tuple[Array, float]:
        """The table, and its usual standard error. `alike` points have the say of one."""
        cells = np.rint((times % 1 if self.periodic else times) * (TABLE_SIZE - 1)).astype(int)
        counts, sums = (
            np.bincount(cells.ravel(), x.ravel(), TABLE_SIZE) for x in (weights, weights * values)
        )
        total = counts.sum() + 1e-12
        normal = (self.table.T * (counts / total + 1e-12)) @ self.table
        shares, axes = linalg.eigh(normal, normal + self.penalty, check_finite=False)
        products, shares = sums @ self.table @ axes / total, shares.clip(1e-12, 1)
        gains = 1 / (shares + np.logspace(-4, 6, 31)[:, None] * (1 - shares))
        errors = np.sum(weights * values**2) / total - (gains * (2 - gains * shares)) @ products**2
        errors, spent = errors.clip(1e-12), alike * gains @ shares / total
        best = np.argmin(errors / (1 - _DF_COST * spent).clip(1e-3) ** 2)
        return self.table @ (axes @ (gains[best] * products)), np.sqrt(errors[best] * spent[best])


def _turns(values: Array, error: float, periodic: bool) -> Indices:
    """The places of the most prominent peaks and troughs."""
    size = len(values) - 1
    extended, start = (np.tile(values[:-1], 3), size) if periodic else (values, 0)
    least = max(_PROMINENCE * np.ptp(values), _STANDARD_ERRORS * error)
    found = [signal.find_peaks(sign * extended, prominence=least) for sign in (1, -1)]
    places = np.concatenate([peaks for peaks, _ in found]) - start
    prominences = np.concatenate([facts["prominences"] for _, facts in found])
    inside = (places >= 0) & (places < size)
    return np.sort(places[inside][np.argsort(-prominences[inside])[:_MAX_TURNS]])


def _shape(
    table: tuple[Array, float], noise: float, memory: float, periodic: bool, covariance: Array
) -> Shape:
    shape = Shape(table[0], _turns(*table, periodic), covariance, noise, memory, periodic)
    size = shape.functions.shape[1]
    return shape if size == len(covariance) else replace(shape, covariance=np.eye(size) / 4)


def _shrunk(second: Array, count: int, default: Array) -> Array:
    scaled = default * max(np.trace(second) / np.trace(default), 1e-10)
    return (count * second + _PRIOR_CURVES * scaled) / (count + _PRIOR_CURVES)


def _points_alike(residuals: Array) -> float:
    """The sum of the residuals' autocorrelations, over the lags until they first vanish."""
    size = residuals.shape[1]
    products = fft.irfft(np.sum(np.abs(fft.rfft(residuals, 2 * size)) ** 2, axis=0))[:size]
    return float(1 + 2 * np.sum(products[1 : np.argmax(products <= 0)]) / (products[0] + 1e-300))


def _warp_df(template: Template, state: State) -> Array:
    """How many of its degrees of freedom each curve spends on its clock."""
    spent = np.linalg.solve(state.information + template.precision, state.information)
    return np.trace(spent, axis1=1, axis2=2)


def _next_shape(
    shape: Shape,
    fit: Heights,
    series: Series,
    seen: Array,
    times: Array,
    df: Array,
    smoother: _Smoother,
) -> Shape:
    level, weights = fit.mean.mean(axis=0), seen * fit.trust.clip(0, 1)[:, None]
    alike = _points_alike(fit.residuals * np.sqrt(weights))
    cells, within = cells_of(shape.wrapped(times), TABLE_SIZE)
    # The smoother takes each point at the nearest time of the table.
    values = smoother(
        times, shape.tables(level)[cells + (within > 0.5)] + fit.residuals, weights, alike
    )

    counts = seen.sum(axis=1)
    df = df + len(level) - np.einsum("nij,ji->n", fit.covariance, np.linalg.inv(shape.covariance))
    free = np.maximum(counts - alike * df, counts / 4)
    variances = (np.sum(seen * fit.residuals**2, axis=1) / free.clip(1e-9))[counts > 0]
    noise = max(float(np.median(variances)) if len(variances) else 0, _MIN_NOISE)
    offsets = fit.mean - level
    second = offsets.T @ offsets / len(offsets) + fit.covariance.mean(axis=0)
    covariance = _shrunk(second, len(offsets), np.eye(len(level)))
    memory = (alike - 1) * float(np.median(series.spacing))
    return _shape(values, noise, memory, shape.periodic, covariance)


def _next_clocks(template: Template, state: State, parameters: Array) -> Template:
    """A few EM steps for the clocks' distribution, on the likelihood's quadratic expansion."""
    mean, covariance, default = template.mean, template.covariance, template.clocks.covariance()
    for _ in range(3):
        precision = np.linalg.inv(covariance)
        doubts = np.linalg.inv(state.information + precision)
        pull = state.descent - (parameters - mean) @ precision
        expected = parameters + (doubts @ pull[..., None])[..., 0].clip(-1, 1)
        mean = expected.mean(axis=0)
        second = (expected - mean).T @ (expected - mean) / len(expected) + doubts.mean(axis=0)
        covariance = _shrunk(second, len(expected), default)
    return replace(template, mean=mean, covariance=covariance)


def _improved(
    template: Template, series: Series, design: Array, parameters: Array, smoother: _Smoother
) -> Template:
    state, heights = template.examine(series, design, parameters)
    times = template.clocks.times(parameters, design)
    df = _warp_df(template, state) / len(heights)
    shapes = tuple(
        _next_shape(shape, fit, series, seen, times, df, smoother)
        for shape, fit, seen in zip(template.shapes, heights, series.seen, strict=True)
    )
    return replace(_next_clocks(template, state, parameters), shapes=shapes)


def _first_template(series: Series, paths: Array, smoother: _Smoother) -> tuple[Template, Array]:
    times, periodic = interpolate(paths, series.t), smoother.periodic
    shapes = tuple(
        _shape(smoother(times, values, seen, 1), _FIRST_NOISE, 0, periodic, np.eye(0))
        for values, seen in zip(series.values, series.seen, strict=True)
    )
    n_turns = max(len(shape.turns) for shape in shapes)
    clocks = Shifts() if periodic else Splines(int(np.clip(8 + 2 * n_turns, *_CLOCK_SIZES)))
    parameters = clocks.nearest(paths)
    covariance = (parameters.var(axis=0).mean() + 1e-3) * clocks.covariance()
    return Template(shapes, clocks, parameters.mean(axis=0), covariance), parameters


def learn(series: Series, paths: Array, periodic: bool) -> tuple[Template, bool, Array]:
    """From a first alignment: the template, whether there is any timing, and better paths."""
    smoother = _Smoother(series, periodic)
    template, parameters = _first_template(series, paths, smoother)
    design = template.clocks.design(series.t)
    for _ in range(_ROUNDS):
        parameters = template.refine(series, design, parameters, 2)[0]
        template = _improved(template, series, design, parameters, smoother)
    edges = template.clocks.design(np.linspace(0, 1, paths.shape[1])[None])
    paths = template.clocks.times(parameters, edges)
    if _shows_timing(template, series, design, parameters):
        return template, True, paths
    parameters = np.zeros(parameters.shape)
    for _ in range(_ROUNDS // 2):
        template = replace(
            template, mean=parameters[0], covariance=1e-12 * template.clocks.covariance()
        )
        template = _improved(template, series, design, parameters, smoother)
    return replace(template, mean=parameters[0]), False, paths


def _shows_timing(template: Template, series: Series, design: Array, parameters: Array) -> bool:
    """Whether the clocks do more than follow noise, or the heights.

    Where two peaks overlap, raising one moves the trough between them. That is not timing, and it
    is known by this: the fitted curves are then a linear function of their heights.
    """
    state, heights = template.examine(series, design, parameters)
    grid = template.clocks.design(np.linspace(0, 1, 101)[None])
    both = np.stack([parameters, np.broadcast_to(parameters.mean(axis=0), parameters.shape)])
    clocks = [template.clocks.times(x, grid) for x in both]
    parts = []
    for shape, fit, seen in zip(template.shapes, heights, series.seen, strict=True):
        # In these units, noise adds 1 to a squared distance for each degree of freedom.
        unit = np.sqrt(shape.weights(seen, series.spacing).sum(axis=1).mean() / grid.shape[1])
        parts.append([interpolate(unit * shape.tables(fit.mean), shape.wrapped(s)) for s in clocks])
    warped, unwarped = (x - x.mean(axis=0) for x in np.concatenate(parts, axis=2))
    scores, sizes, _ = np.linalg.svd(unwarped, full_matrices=False)
    n, rank = len(warped), np.sum(sizes**2 > _NEGLIGIBLE * np.sum(warped**2))
    scores = scores[:, : min(rank, n // 3)]
    left = np.sum((warped - scores @ (scores.T @ warped)) ** 2) / (n - 1 - scores.shape[1])
    moved = np.sum((warped - unwarped) ** 2) / (n - 1)
    return bool(left > _OWN_SHARE * moved + _NOISE_MARGIN * _warp_df(template, state).mean())
