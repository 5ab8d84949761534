"""Choosing and fitting the representation that suits some training curves."""

from functools import reduce
from operator import add
from typing import Any

import numpy as np

from ..basis.basis import Basis
from ..basis.operators import Operator
from ..core.arrays import whole_number
from ..core.limits import MAX_STACKED_SIZE
from ..data.curves import Curves
from ..data.pieces import Pieces, Sample
from ..data.schema import observed
from ..smoothing.smooth import check_design_size
from .grid_fit import GridFit
from .interface import Representation
from .mixed_model import MixedModel
from .moments import Moments, stack_variables
from .smoother import Smoother, process_of

# The most curves and values that the mixed model is fitted to. All curves enter the moments.
_SPARSE_BOUNDS = 10_000, 1_000_000
# Leaving out a tenth of the curves costs the choice of smoothing little.
_MOSTLY_COMPLETE = 0.9


def check_stacked_size(basis: Basis | None, n_variables: int) -> None:
    size = basis.n_basis * n_variables if basis else 0
    whole_number(size, "n_basis times the number of variables", 0, MAX_STACKED_SIZE)


def represent(
    pieces: Pieces,
    sample: Sample,
    basis: Basis | None = None,
    lam: float | str = "auto",
    penalty: Operator | int | None = None,
) -> tuple[Representation, Moments]:
    """The representation that `sample` suggests, and the moments of all the pieces under it."""
    chosen = _choose(pieces, sample, basis, lam, penalty)
    moments = reduce(add, pieces.map(chosen.moments))
    return chosen.updated(moments), moments


def _choose(
    pieces: Pieces, sample: Sample, basis: Basis | None, lam: float | str, penalty: Any
) -> Representation:
    data = sample.data
    check_stacked_size(data.basis if isinstance(data, Curves) else basis, data.n_variables)
    if isinstance(data, Curves):
        chosen = denoising = GridFit(data.basis)
        curves, noise = data, np.zeros(data.n_variables)
    elif len(complete := data.complete_curves()) >= _MOSTLY_COMPLETE * len(data):
        if basis:
            check_design_size(complete, basis)
        chosen, denoising, noise = GridFit.choose(complete, basis, lam, penalty)
        curves = denoising(complete)
    else:
        data = pieces.draw(*_SPARSE_BOUNDS).data if len(data) < sample.n_curves else data
        return MixedModel.fit(observed(data), basis, 0 if isinstance(lam, str) else lam, penalty)
    hat = None if denoising is chosen else chosen.hat
    may_have_gaps = len(data) < sample.n_curves or not getattr(data, "is_complete", True)
    process: Any = None  # until `updated`, unless the pieces need one
    if may_have_gaps or hat is not None:
        process = process_of(denoising, Moments.of(stack_variables(curves.coefs)), noise)
    return Smoother(chosen, noise, process, hat)
