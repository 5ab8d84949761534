"""All that variational EM knows of some curves, and its steps (docs/model.md)."""

import copy
from functools import reduce
from operator import add
from typing import Self

import numpy as np

from ..basis.basis import Basis
from ..core.arrays import Array, Mask
from ..data.observations import Observations
from .batches import batches
from .families import GAUSSIAN
from .latent import Latent, LatentBlocks, Terms
from .layout import Layout
from .measurements import Measurements
from .noise import Residuals, Scales, scales_between
from .variable import Block, Part, Variable

# Exact data count as having this much noise, relative to their variance.
MIN_NOISE = 1e-10
# With two levels, less would let detail of no size decide which level the large variation is in.
_MIN_NOISE_OF_LEVELS = 1e-4


class State:
    """At first it has no components.

    Attributes:
        copies: How often each curve counts.
        density: The points of a curve as a share of the basis's functions, up to 1.
        longest: The most values of one curve.
    """

    family = GAUSSIAN

    def __init__(self, data: Observations, basis: Basis, deriv: int, layout: Layout) -> None:
        self.basis, self.deriv, self.layout = basis, deriv, layout
        self.coordinates = LatentBlocks(layout)
        self.batches = list(batches(data, basis.n_basis * data.n_variables))
        t = np.unique(np.concatenate([each.t[each.seen.any(axis=2)] for each in self.batches]))
        counts = sum(np.sum(~np.isnan(batch.values), axis=(0, 1)) for batch in self.batches)
        if not np.all(counts):
            name = repr(data.variables[np.argmin(counts)]) if data.variables else np.argmin(counts)
            raise ValueError(f"Variable {name} has no values. Leave it out.")
        self.density = min(float(np.mean(counts)) / len(data) / basis.n_basis, 1)
        self.longest = max(batch.seen[0].size for batch in self.batches)
        order = min(2 + deriv, getattr(basis, "order", 3 + deriv) - 1)
        least = _MIN_NOISE_OF_LEVELS if layout.has_repeats else MIN_NOISE
        self.variables = []
        for v in range(data.n_variables):
            own = [b._replace(seen=b.seen[..., v], values=b.values[..., v]) for b in self.batches]
            measurements = Measurements.of(own, basis, order, t)
            self.variables.append(Variable(measurements, deriv, layout.design.shape[1], least))
        self.copies = np.ones(len(data))
        self.scales = Scales(self.copies, 0, 1, self.copies)

    def with_copies(self, copies: Array) -> Self:
        """A state that goes on from this one."""
        other = copy.copy(self)
        other.copies, other.variables = copies, [copy.copy(each) for each in self.variables]
        return other

    def integrate(self) -> None:
        """Integrate the remainders and the noise out, as they now stand."""
        scales, self._blocks = self.scales.rounded, []
        for index, batch in enumerate(self.batches):
            for scale in np.unique(scales[batch.rows]):
                members = np.flatnonzero(scales[batch.rows] == scale)
                self._blocks.append(Block(index, members, batch.rows[members], scale))
        for variable in self.variables:
            variable.integrate(self._blocks)

    def _posterior(self) -> Latent:
        terms = []
        for index, block in enumerate(self._blocks):
            parts = zip(*(variable.terms(index) for variable in self.variables), strict=True)
            terms.append(Terms(block.rows, *(reduce(add, each) for each in parts)))
        return self.coordinates.posterior(terms)

    def parts(self) -> tuple[Latent, list[list[Part]]]:
        """The posterior of x, and each variable's blocks under it."""
        latent = self._posterior()
        return latent, [variable.parts(latent) for variable in self.variables]

    def step(self, adapt: bool = False, prune: bool = False) -> None:
        """One step of EM for the functions. Then x is made white, which speeds it up.

        To `adapt` is to choose the priors anew, and to turn the components to principal axes. To
        `prune` as well drops those whose scores add nothing to the bound on the likelihood.
        """
        latent, coordinates = self._posterior(), self.coordinates
        seconds = latent.seconds(self.copies)
        for variable in self.variables:
            variable.update_functions(latent.mean * self.copies[:, None], seconds)
            if adapt:
                variable.update_priors()
        matrix = coordinates.whitening(latent, seconds, self.copies)
        if adapt:
            (known, *levels), q = coordinates.blocks, self.layout.random.shape[1]
            shared, own = (
                self._turned(matrix[:, each].reshape(len(matrix), n, -1), (gains > 0) | (not prune))
                for each, n, gains in zip(levels, (q, 1), coordinates.gains(latent), strict=True)
            )
            matrix = np.hstack([matrix[:, known], shared, own])
            self.coordinates = LatentBlocks(self.layout, shared.shape[1] // q)
            for variable in self.variables:
                variable.priors = variable.priors @ matrix**2
        for variable in self.variables:
            variable.change_coordinates(matrix)

    def _turned(self, columns: Array, is_kept: Mask) -> Array:
        """Orthogonal combinations of the kept scores, down to one standard error. One stays.

        `columns` has an axis for the functions that each score goes with, and then one for scores.
        """
        columns = columns[..., is_kept | (np.arange(len(is_kept)) == 0)]
        scaled = np.vstack([v.functions * np.sqrt(v.information[:, :1]) for v in self.variables])
        stacked = np.concatenate(scaled @ columns.swapaxes(0, 1))
        _, sizes, turn = np.linalg.svd(stacked, full_matrices=False)
        return (columns @ turn[: max(int(np.sum(sizes > 1)), 1)].T).reshape(len(columns), -1)

    def renew(self, parts: list[list[Part]]) -> None:
        """Bring any working values up to date with this posterior."""

    def adapt_noise(self, parts: list[list[Part]]) -> list[bool]:
        """Update the curves' scales and the variables' profiles. Says which of those changed."""
        before = [variable.data for variable in self.variables]
        found = [v.update_profile(p) for v, p in zip(self.variables, parts, strict=True)]
        rows = np.tile(np.concatenate([block.rows for block in self._blocks]), len(found))
        self.scales = scales_between(Residuals.joined(found).by(rows))
        return [v.data is not old for v, old in zip(self.variables, before, strict=True)]
