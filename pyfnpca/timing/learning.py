"""Learning the template, and how much curves differ in height and in timing, by EM."""

from dataclasses import replace

import numpy as np
from scipy import fft, linalg

from ..basis.families import BSplineBasis, FourierBasis
from ..core.arrays import Array, Indices
from .clocks import Shifts, Splines
from .noise import Noise, NoisePrecision, cosines
from .series import Series, cells_of, interpolate
from .template import ANY_HEIGHT, Alignment, ClockLikelihood, Heights, Shape, Template

TABLE_SIZE = 1025
_MAX_TEMPLATE_SIZE = 150
_ROUNDS = 7
# A peak or trough has a height of its own if it stands out by this share of the template's range.
_PROMINENCE = 0.04
_MAX_TURNS = 24
# It must also pass the range of the template's own noise, lest the curves' noise be aligned to it.
_STANDARD_ERRORS = 7
# GCV counts each degree of freedom twice, since the warps have been fitted to the same noise.
_DF_COST = 2
CLOCK_SIZES = 16, 32
_HELD = 1e-12
# A covariance is learnt as if this many further curves had shown its default shape.
_PRIOR_CURVES = 4


class _TemplateSmoother:
    """Penalised regression of values on the template's times, with lambda chosen by GCV."""

    def __init__(self, series: Series, periodic: bool) -> None:
        size = int(np.clip(np.median(series.seen.max(axis=0).sum(axis=1)), 8, _MAX_TEMPLATE_SIZE))
        t = series.t[series.seen.any(axis=0)]
        # Knots lie halfway between equal steps and the quantiles of the times.
        levels = np.linspace(0, 1, size - 2)
        breaks = np.r_[0, (np.quantile(t, levels) + levels)[1:-1] / 2, 1]
        basis = FourierBasis((0, 1), size) if periodic else BSplineBasis((0, 1), breaks=breaks)
        self.table, self.periodic = basis(np.linspace(0, 1, TABLE_SIZE)), periodic
        self.penalty = basis.penalty(2) / size**4

    def __call__(
        self, times: Array, values: Array, weights: Array, n_related: float
    ) -> tuple[Array, float]:
        """The table, and its usual standard error, where `n_related` points count as one."""
        values, weights, _ = np.broadcast_arrays(values, weights, times)
        cells = np.rint(
            (times % 1 if self.periodic else times.clip(0, 1)) * (TABLE_SIZE - 1)
        ).astype(int)
        counts, sums = (
            np.bincount(cells.ravel(), x.ravel(), TABLE_SIZE) for x in (weights, weights * values)
        )
        total = counts.sum() + 1e-12
        normal = (self.table.T * (counts / total + 1e-12)) @ self.table
        shares, axes = linalg.eigh(normal, normal + self.penalty, check_finite=False)
        products, shares = sums @ self.table @ axes / total, shares.clip(1e-12, 1)
        gains = 1 / (shares + np.logspace(-4, 6, 31)[:, None] * (1 - shares))
        errors = np.sum(weights * values**2) / total - (gains * (2 - gains * shares)) @ products**2
        errors, spent = errors.clip(1e-12), n_related * gains @ shares / total
        best = np.argmin(errors / (1 - _DF_COST * spent).clip(1e-3) ** 2)
        return self.table @ (axes @ (gains[best] * products)), np.sqrt(errors[best] * spent[best])


def _turns(values: Array, error: float, periodic: bool) -> Indices:
    """The places of the most prominent peaks and troughs."""
    size = len(values) - 1
    extended, start = (np.tile(values[:-1], 3), size) if periodic else (values, 0)
    least = max(_PROMINENCE * np.ptp(values), _STANDARD_ERRORS * error)
    from scipy import signal  # which is slow to import

    found = [signal.find_peaks(sign * extended, prominence=least) for sign in (1, -1)]
    places = np.concatenate([peaks for peaks, _ in found]) - start
    prominences = np.concatenate([facts["prominences"] for _, facts in found])
    inside = (places >= 0) & (places < size)
    return np.sort(places[inside][np.argsort(-prominences[inside])[:_MAX_TURNS]])


def _shape(table: tuple[Array, float], noise: Noise, periodic: bool, covariance: Array) -> Shape:
    shape = Shape(table[0], _turns(*table, periodic), covariance, noise, periodic)
    size = shape.functions.shape[1]
    return shape if size == len(covariance) else replace(shape, covariance=np.eye(size) / 4)


def _shrunk(second: Array, count: int, default: Array) -> Array:
    scaled = default * max(np.trace(second) / np.trace(default), 1e-10)
    return (count * second + _PRIOR_CURVES * scaled) / (count + _PRIOR_CURVES)


def autocorrelation_time(residuals: Array) -> float:
    """The sum of the residuals' autocorrelations, over the lags until they first vanish."""
    size = residuals.shape[1]
    products = fft.irfft(np.sum(np.abs(fft.rfft(residuals, 2 * size)) ** 2, axis=0))[:size]
    return float(1 + 2 * np.sum(products[1 : np.argmax(products <= 0)]) / (products[0] + 1e-300))


def _next_noise(
    noise: Noise, precision: NoisePrecision, t: Array, fit: Heights, covariances: Array
) -> Noise:
    """`covariances` are the posterior covariances of the clocks."""
    distinct = precision.take(np.arange(len(precision.factor)))  # one, if curves share their times
    waves = (
        cosines(t[: len(distinct.factor)], len(noise.smooth)) * (distinct.weights > 0)[..., None]
    )

    def squares(columns: Array, covariance: Array) -> Array:
        """The variance of `columns` times a random vector, in all and along each cosine."""
        products = waves.mT @ columns
        white = np.sum(columns.mT @ columns * covariance)
        return np.append(white, np.sum(products @ covariance * products, axis=(0, 2)))

    student_weight = fit.student_weight[:, None, None]
    found = squares(precision(fit.residuals[..., None]), student_weight / np.median(student_weight))
    along = distinct.quadratic(waves).diagonal(0, 1, 2)
    whole = len(t) * np.append(distinct.trace().mean(), along.mean(axis=0))
    followed = fit.by_heights @ (fit.covariance @ (fit.by_heights.mT @ fit.moves))
    expected = (
        whole
        - squares(fit.by_heights, fit.covariance)
        - squares(precision(fit.moves) - followed, student_weight * covariances)
    )
    return noise.updated(found, expected, len(t), np.count_nonzero(precision.weights) / len(t))


def _next_shape(
    shape: Shape,
    fit: Heights,
    seen: Array,
    times: Array,
    errors: Array,
    noise: Noise,
    smoother: _TemplateSmoother,
) -> Shape:
    level = fit.mean.mean(axis=0)
    weights = seen * (fit.student_weight / np.median(fit.student_weight)).clip(0, 1)[:, None]
    cells, within = cells_of(shape.wrapped(times), TABLE_SIZE)
    table = shape.tables(level)
    values = table[cells] + within * np.diff(table)[cells] + fit.residuals
    n_related = autocorrelation_time(fit.residuals * np.sqrt(weights))
    # Each point counts a standard error early and late. At its best time alone, noise that had been
    # aligned to a wiggle of the template would deepen that wiggle.
    both = np.array([times - errors, times + errors])
    smoothed = smoother(both, values, weights / 2, n_related)
    return _shape(smoothed, noise, shape.periodic, _spread(fit, fit.mean - level))


def _spread(fit: Heights, offsets: Array) -> Array:
    """The covariance of heights with these offsets from the template's."""
    second = offsets.T @ offsets / len(offsets) + fit.covariance.mean(axis=0)
    return _shrunk(second, len(offsets), np.eye(len(second)))


def _next_clocks(
    template: Template, state: ClockLikelihood, parameters: Array, centre: bool
) -> Template:
    """A few EM steps for the clocks' distribution, on the likelihood's quadratic expansion."""
    mean, covariance, default = template.mean, template.covariance, template.clocks.covariance()
    for _ in range(3):
        precision = np.linalg.inv(covariance)
        covariances = np.linalg.inv(state.information + precision)
        gradient = state.descent - (parameters - mean) @ precision
        expected = parameters + (covariances @ gradient[..., None])[..., 0].clip(-1, 1)
        mean = expected.mean(axis=0) * centre
        second = (expected - mean).T @ (expected - mean) / len(expected) + covariances.mean(axis=0)
        covariance = _shrunk(second, len(expected), default)
    return replace(template, mean=mean, covariance=covariance)


class Learner:
    """Fits templates to one set of curves."""

    def __init__(self, series: Series, paths: Array, periodic: bool, given: Array | None) -> None:
        """`paths` are a first alignment. A `given` template, one table a variable, stays."""
        self.series = series
        self._smoother = _TemplateSmoother(series, periodic)
        self._given = given
        shapes = self._first_shapes(interpolate(paths, series.t))
        size = 8 + 2 * max(len(shape.turns) for shape in shapes)
        clocks = Shifts() if periodic else Splines(int(np.clip(size, *CLOCK_SIZES)))
        self._design, parameters = clocks.design(series.t), clocks.nearest(paths)
        mean = parameters.mean(axis=0) * (given is None)
        covariance = (np.mean((parameters - mean) ** 2) + 1e-3) * clocks.covariance()
        self.start = Template(shapes, clocks, mean, covariance), parameters

    def _first_shapes(self, times: Array) -> tuple[Shape, ...]:
        smoother, noise = self._smoother, Noise.first(self.series.seen.sum(axis=2).mean())
        if self._given is None:
            pairs = zip(self.series.values, self.series.seen, strict=True)
            tables = [smoother(times, values, seen, 1) for values, seen in pairs]
        else:
            tables = [(table, 0.0) for table in self._given]
        return tuple(_shape(table, noise, smoother.periodic, np.eye(0)) for table in tables)

    def problem(self, template: Template) -> Alignment:
        return template.problem(self.series, self._design)

    def without_timing(self) -> tuple[Template, Array]:
        """A start whose clocks are held at the identity."""
        template, parameters = self.start
        shapes, clocks = self._first_shapes(self.series.t), template.clocks
        held = Template(shapes, clocks, 0 * template.mean, _HELD * template.covariance, ANY_HEIGHT)
        return held, 0 * parameters

    def improved(
        self, template: Template, parameters: Array, n_rounds: int = _ROUNDS
    ) -> tuple[Template, Array]:
        """Each round moves the clocks, unless they are all 0, and then the rest."""
        series, clocks, is_held = self.series, template.clocks, not parameters.any()
        for turn in range(n_rounds):
            problem = self.problem(template)
            if not is_held:
                parameters = template.refine(problem, parameters, 1 if turn > 1 else 2)[0]
            state, heights = template.examine(problem, parameters)
            covariances = np.linalg.inv(state.information + template.precision)
            times = clocks.times(parameters, problem.design)
            jacobian = clocks.jacobian(parameters, problem.design, times)
            errors = np.sqrt(np.sum(jacobian @ covariances * jacobian, axis=2).clip(0))
            shapes = []
            for shape, fit, seen, precision in zip(
                template.shapes, heights, series.seen, problem.precisions, strict=True
            ):
                noise = _next_noise(shape.noise, precision, series.t, fit, covariances)
                if self._given is None:
                    shape = _next_shape(shape, fit, seen, times, errors, noise, self._smoother)
                else:
                    shape = replace(shape, noise=noise, covariance=_spread(fit, fit.mean))
                shapes.append(shape)
            if not is_held:
                template = _next_clocks(template, state, parameters, self._given is None)
            template = replace(template, shapes=tuple(shapes))
        return template, parameters
