"""Sparse curves as complete ones that give each group its right mean and standard error.

A completed curve is drawn towards the mean of all, which would hide part of a difference. So each
group's mean is fitted to its points by generalised least squares, and each subject is replaced by
its jackknife pseudo-value (Tukey 1958).
"""

from dataclasses import replace

import numpy as np

from ..core.arrays import Array, Indices
from ..core.times import Domain
from ..data.curves import Curves
from ..data.observations import Observations
from ..model.evidence import curve_evidence
from ..model.latent import totals
from ..representation.interface import Representation
from ..smoothing.margins import widened
from ..smoothing.resolution import spline_basis

# With this share of the variance as extra noise, the fit does not chase what its splines cannot
# follow. A judgement, which benchmarks/levels.py checks.
_NUGGET = 0.05
_VAGUE = 30  # the prior's standard deviation of a spline's coefficient, in those of the curves
_EDGE_POINTS = 3  # a group has at least so many points beyond each end of the range compared


def shared_range(data: Observations, groups: Indices) -> Domain:
    """Where every group has points."""
    points = data.points()
    times = [np.sort(points.t[groups[points.curve] == g]) for g in range(groups.max() + 1)]
    start = max(t[:_EDGE_POINTS][-1] for t in times)
    end = min(t[-_EDGE_POINTS:][0] for t in times)
    if start >= end:
        raise ValueError("The groups were not measured over the same times, so cannot be compared.")
    return start, end


def pseudo_curves(
    representation: Representation, data: Observations, cells: Indices, groups: Indices
) -> Array:
    """Each cell's stacked coefficients. `cells` has each curve's, and `groups` each cell's."""
    process, points = representation.process, data.points()
    fewest = np.bincount(groups[cells][points.curve]).min()
    # The cube root lets the bias fall faster than the standard error.
    size = min(max(round(1.3 * np.cbrt(fewest)), 4), representation.basis.n_basis)
    times = np.unique(np.quantile(points.t, np.linspace(0, 1, 500), method="nearest"))
    splines, coefs = widened(spline_basis(times, (times[0], times[-1]), size), data.domain)
    coefs = Curves(splines, coefs.T).project(process.basis).coefs
    variances = np.sum(process.functions(times)[1] ** 2, axis=2).mean(axis=0)
    functions = np.kron(np.diag(_VAGUE * np.sqrt(variances + process.noise_variance)), coefs.T)
    working = replace(
        process,
        factor=np.hstack([functions, process.factor]),
        noise_variance=process.noise_variance + _NUGGET * variances,
    )
    evidence, counts = curve_evidence(working, data, functions.shape[1], 0), np.bincount(cells)
    quadratic = totals(evidence.quadratic, cells) / counts[:, None, None]
    linear = (totals(evidence.linear, cells) / counts[:, None])[..., None]
    precision = totals(quadratic, groups) + np.eye(functions.shape[1])
    means = np.linalg.solve(precision, totals(linear, groups))[groups]
    pulls = np.linalg.solve(precision[groups] - quadratic, linear - quadratic @ means)[..., 0]
    sizes = np.bincount(groups)[groups, None]
    pulls -= totals(pulls, groups)[groups] / sizes
    return process.mean + (means[..., 0] + (sizes - 1) * pulls) @ functions.T
