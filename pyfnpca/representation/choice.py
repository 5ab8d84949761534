"""Choosing and fitting the representation that suits some training curves."""

from dataclasses import replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from ..basis.basis import Basis
from ..basis.operators import Operator
from ..core.limits import check_magnitude
from ..data.curves import Curves
from ..data.observations import Observations
from ..data.pieces import Pieces, Sample
from ..data.schema import observed
from .dense import are_most, grid_smoother, own_times_smoother
from .grid_fit import GridFit, check_stacked_size
from .interface import Representation
from .mixed_model import MixedModel
from .moments import Moments
from .smoother import Smoother
from .support import profile_beyond, supported_range, within

# The most curves and values that the mixed model is fitted to. All curves enter the moments.
SPARSE_BOUNDS = 10_000, 1_000_000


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
        return grid_smoother(data, basis, lam, penalty, len(data) < sample.n_curves)
    support = data.domain if basis else supported_range(data.points())
    inside = within(data, support)
    counts, complete = np.bincount(inside.points().curve), inside.complete_curves()
    if are_most(len(complete), len(complete) * counts.max(), counts):
        chosen: Any = grid_smoother(complete, basis, lam, penalty, True)
    elif not (chosen := own_times_smoother(inside, basis, lam, penalty)):
        if len(data) < sample.n_curves:
            inside = within(observed(pieces.draw(*SPARSE_BOUNDS).data), support)
        chosen = MixedModel.fit(inside, basis, 0 if isinstance(lam, str) else lam, penalty)
    profile = profile_beyond(chosen.process, chosen.supported_basis.domain, data)
    changes = {"noise_profile": profile} if isinstance(chosen, Smoother) else {}
    return replace(chosen, process=replace(chosen.process, noise_profile=profile), **changes)


def _fewest_splines(data: Observations) -> int:
    return 5 if data.is_ragged else min(len(data.t), 5)
