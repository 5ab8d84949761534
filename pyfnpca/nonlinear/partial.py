"""What the surface expects of a curve with gaps or few points, from those points alone.

A few points can fit several places on the surface, and the best fit is then often the wrong one.
So the places are averaged over their posterior. The prior is a Gaussian kernel about each
anchor; a sample of the plausible anchors is refined on the points and weighted by evidence.
"""

import numpy as np
import torch
from scipy import sparse

from ..core.arrays import Array, Indices
from ..data.observations import Observations
from .network import PASS_SIZE, array, tensor
from .projection import ScoreCriterion, project
from .surface import Surface

# The surface's own errors are smooth in time: a curve has about this many independent ones.
_MISFIT_DIMENSIONS = 4
_FEW_POINTS = 32


def expected_curves(surface: Surface, data: Observations) -> tuple[Array, Array]:
    """The M x n posterior mean curves at the nodes, and each one's likeliest K latent scores."""
    points, noise, misfit = data.points(), surface.noise, surface.misfit
    row, variable = np.nonzero(~np.isnan(points.values))
    curve, t, values = points.curve[row], points.t[row], points.values[row, variable]
    counts = np.bincount(curve, minlength=len(data))
    own = np.bincount(curve * len(noise) + variable)[curve * len(noise) + variable]
    weights = 1 / (noise[variable] + misfit[variable] * np.maximum(own / _MISFIT_DIMENSIONS, 1))
    starts = np.cumsum(counts) - counts

    # A curve with no points keeps the mean.
    curves, latent = (
        np.zeros((len(a), len(data))) for a in (surface.frame.weights, surface.anchors)
    )
    for group, n_candidates in _groups(counts, surface.node_decoder.values_a_node):
        # Curves are padded to the group's longest with points of no weight.
        rank = np.arange(counts[group].max())
        place = starts[group, None] + np.minimum(rank, counts[group, None] - 1)
        padded = np.where(rank < counts[group, None], weights[place], 0)
        curves[:, group], latent[:, group] = _expect(
            surface, t[place], variable[place], values[place], padded, n_candidates
        )
    return curves, latent


def _groups(counts: Indices, values_a_point: int) -> list[tuple[Indices, int]]:
    """Curves with like numbers of points, and how many anchors to try for each."""
    sizes = np.where(counts > 0, 2 ** np.ceil(np.log2(counts.clip(1))), 0).astype(int)
    groups = []
    for size in np.unique(sizes[sizes > 0]):
        curves, n_candidates = np.flatnonzero(sizes == size), 24 if size <= _FEW_POINTS else 6
        n_passes = min(
            1 + len(curves) * size * values_a_point * n_candidates // PASS_SIZE, len(curves)
        )
        groups += [(part, n_candidates) for part in np.array_split(curves, n_passes)]
    return groups


def _expect(
    surface: Surface, t: Array, variable: Indices, values: Array, weights: Array, n_candidates: int
) -> tuple[Array, Array]:
    """All arrays are curves x points."""
    frame = surface.frame
    times, node = np.unique(t, return_inverse=True)
    node, design = node.reshape(t.shape) + variable * len(times), frame.basis(times)
    mean = frame.each_variable(design, frame.mean[:, None])[:, 0]
    values = (values - mean[node]) / frame.scales[variable]

    decoded = frame.each_variable(design, surface.anchor_coefs)
    place = np.repeat(np.arange(len(t)), t.shape[1]), node.ravel()

    def sum_over_points(factors: Array, at_nodes: Array) -> Array:
        return sparse.csr_array((factors.ravel(), place), (len(t), len(at_nodes))) @ at_nodes

    costs = sum_over_points(weights, decoded**2) - 2 * sum_over_points(weights * values, decoded)
    costs += np.sum(weights * values**2, axis=1, keepdims=True)
    chosen, log_chance = _sample_anchors(costs, n_candidates)

    centres = tensor(surface.anchors[:, chosen].swapaxes(0, 1))  # curves x K x candidates
    problem = ScoreCriterion(
        tensor(values[..., None]), tensor(weights[..., None]), surface.kernel**-2, centres
    )
    fits = project(surface.decoder_at(times).at(torch.from_numpy(node)), problem, centres, 4)
    evidence = -(fits.cost + torch.logdet(fits.curvature)) / 2
    shares = torch.softmax(evidence - tensor(log_chance), dim=1)

    candidates = fits.scores.transpose(0, 1)  # K x curves x candidates
    curves = surface.node_decoder(candidates.flatten(1)).unflatten(1, shares.shape)
    likeliest = candidates[:, torch.arange(len(t)), shares.argmax(1)]
    return array((curves * shares).sum(2)), array(likeliest)


def _sample_anchors(costs: Array, count: int) -> tuple[Indices, Array]:
    """Priority sampling: the anchors drawn for each curve, and the log chance of drawing each."""
    count = min(count, costs.shape[1] - 1)
    # Anchors lie apart, so even the right one misses. Temper until a good number are in reach.
    near = np.partition(costs, [0, count // 2], axis=1)
    log_weight = -(costs - near[:, :1]) / np.maximum(near[:, [count // 2]] - near[:, :1], 2)
    # The same draws for every curve, so that none depends on which others are scored with it.
    priority = log_weight - np.log(np.random.default_rng(0).uniform(size=costs.shape[1]))
    order = np.argpartition(-priority, count, axis=1)
    threshold = np.take_along_axis(priority, order[:, [count]], axis=1)
    chosen = order[:, :count]
    return chosen, np.minimum(np.take_along_axis(log_weight, chosen, axis=1) - threshold, 0)
