"""What a curve's own points say about its Gaussian coordinates, for many curves at once.

A new curve may be noisier or larger than the training curves were. Taking its noise as theirs would
make a prediction follow that noise to wild values, so each curve's noise and size are averaged over
a grid, by their likelihood and a prior that favours the training values.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array, Indices
from ..data.observations import Observations

_BATCH_VALUES = 2**21
# Curves that share their times with this many others are solved as one system.
_MIN_SHARED = 8

_STEPS = [(size, ratio) for size in range(4) for ratio in range(-size, 14)]
_SIZE, _RATIO = 6.0 ** np.array(_STEPS).T
_NOISE = _SIZE * _RATIO
# Curves often differ in overall scale, which leaves the prediction alone. Other changes are rare.
_LOG_PRIOR = -1.3 * np.log(_SIZE) - 5.0 * (_RATIO != 1) - 0.1 * np.abs(np.log(_RATIO))


class Posterior(NamedTuple):
    """Of g groups of c curves with r coordinates. The curves of a group share their times."""

    rows: Indices  # g x c
    mean: Array  # g x c x r
    # The covariance is size * I - axes @ diag(learnt) @ axes.T.
    size: Array  # g x c
    axes: Array  # g x r x q, orthonormal
    learnt: Array  # g x c x q
    noise: Array  # g x c, as a multiple of the model's noise variance


def _batches(data: Observations, rank: int) -> Iterator[tuple[Indices, Array, Array]]:
    """Rows (g x c), times (g x m) and values (g x c x m x p), padded with NaN."""
    alone = np.arange(len(data))
    if not data.is_ragged:
        values = np.atleast_3d(data.values)
        shared = [rows for rows in data.patterns() if len(rows) >= _MIN_SHARED]
        for rows in shared:
            seen = ~np.isnan(values[rows[0]]).all(axis=1)
            step = max(_BATCH_VALUES // max(values[0].size, rank), rank)
            for start in range(0, len(rows), step):
                part = rows[start : start + step]
                block = values if len(part) == len(values) else values[part]
                block = block if seen.all() else block[:, seen]
                yield part[None], data.t[None, seen], block[None]
        alone = np.setdiff1d(alone, np.concatenate([alone[:0], *shared]))
    if not len(alone):
        return
    points = (data if len(alone) == len(data) else data[alone]).points()
    counts = np.bincount(points.curve, minlength=len(alone))
    starts, order = np.cumsum(counts) - counts, np.argsort(-counts, kind="stable")
    # One more row, of NaN, is what the padding points at.
    t = np.append(points.t, data.domain[0])
    values = np.vstack([points.values, np.full(data.n_variables, np.nan)])
    while len(order):
        width = counts[order[0]]
        step = 1 + _BATCH_VALUES // (rank * max(width * data.n_variables, rank, len(_NOISE)))
        part, order = order[:step], order[step:]
        steps = np.arange(width)
        places = np.where(steps < counts[part, None], starts[part, None] + steps, -1)
        yield alone[part, None], t[places], values[places][:, None]


def standardised(
    data: Observations,
    functions: Callable[[Array], tuple[Array, Array]],
    noise_at: Callable[[Array], Array],
    rank: int,
) -> Iterator[tuple[Indices, Array, Array, Indices]]:
    """Batches of rows, loadings, residuals and numbers of points, as `_solve` takes them.

    `functions(t)` gives the mean (len(t) x p) and the loadings (len(t) x p x rank).

    `noise_at(t)` gives the noise variance, len(t) x p.
    """
    for rows, t, values in _batches(data, rank):
        distinct, place = np.unique(t, return_inverse=True)
        mean, loadings = functions(distinct)
        seen, noise = ~np.isnan(values[:, 0]), noise_at(distinct)[place]
        residuals = values - mean[place][:, None]
        residuals *= noise[:, None] ** -0.5
        if not seen.all():
            residuals = np.where(seen[:, None], residuals, 0)
        loadings = loadings[place] * (seen / np.sqrt(noise))[..., None]
        yield (
            rows,
            loadings.reshape(len(rows), -1, rank),
            residuals.reshape(*rows.shape, -1),
            seen.sum(axis=(1, 2)),
        )


def posteriors(
    data: Observations,
    functions: Callable[[Array], tuple[Array, Array]],
    noise_at: Callable[[Array], Array],
    rank: int,
) -> Iterator[Posterior]:
    return (_solve(*batch) for batch in standardised(data, functions, noise_at, rank))


def _solve(rows: Indices, loadings: Array, residuals: Array, counts: Indices) -> Posterior:
    """Loadings (g x m x r) and residuals (g x c x m) are in units of the noise."""
    span = None
    if 0 < 1.5 * loadings.shape[1] < loadings.shape[2]:  # few points tell of few directions
        span, triangle = np.linalg.qr(loadings.mT)
        loadings = triangle.mT
    information, axes = np.linalg.eigh(loadings.mT @ loadings)
    is_seen = information > 1e-14 * information[:, -1:]
    information = information * is_seen
    evidence = residuals @ (loadings @ axes) * is_seen[:, None]
    gains = 1 / (information[:, None] + _RATIO[:, None])  # g x grid x r
    total = np.einsum("gcm,gcm->gc", residuals, residuals)[..., None]
    misfit = (total - evidence**2 @ gains.mT).clip(0) / _NOISE
    volume = counts[:, None] * np.log(_NOISE) - np.log(gains * _RATIO[:, None]).sum(2)
    log_weights = _LOG_PRIOR - (misfit + volume[:, None]) / 2
    weights = np.exp((log_weights - log_weights.max(axis=2, keepdims=True)).clip(-200))
    weights /= weights.sum(axis=2, keepdims=True)
    axes = axes if span is None else span @ axes
    mean = (evidence * (weights @ gains)) @ axes.mT
    # Geometric means, lest a remote chance of huge noise swamp the likely value.
    noise, size = np.exp(weights @ np.log(_NOISE)), np.exp(weights @ np.log(_SIZE))
    variances = 1 / (information[:, None] / noise[..., None] + 1 / size[..., None])
    return Posterior(rows, mean, size, axes, size[..., None] - variances, noise)
