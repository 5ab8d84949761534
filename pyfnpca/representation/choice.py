"""Fitting the model to training curves, or fda's least squares where the user asks for that."""

from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from ..basis.basis import Basis
from ..core.arrays import Array, whole_number
from ..core.limits import MAX_SPARSE_BASIS_SIZE, check_magnitude
from ..data.curves import Curves
from ..data.inputs import Data
from ..data.observations import Observations
from ..data.pieces import Pieces, Sample, spread_rows
from ..data.schema import observed
from ..inference.units import without_copies
from ..model.families import FAMILIES, GAUSSIAN, Family, Linked
from ..model.fit import fit_model
from ..model.layout import Layout
from ..model.moments import Moments
from ..model.state import State
from ..smoothing.resolution import default_basis
from ..smoothing.smooth import check_design_size, derivative_penalty, smooth
from .grid_fit import GridFit, check_stacked_size
from .interface import Representation
from .latent_model import LatentModel
from .linked_model import LinkedModel
from .own_times import OwnTimesSmoother
from .smoother import Smoother
from .support import supported_range, within

# The most curves and values that the model is fitted to. All curves enter the moments.
FIT_BOUNDS = 10_000, 1_000_000
# Curves with gaps have equations of their own, and a fit takes curves with about so many entries
# in those. It takes 200 curves in any case, if their functions' values fit in the larger bound.
MAX_EQUATIONS, _MAX_DESIGN = 4_000_000, 50_000_000
_MAX_LINKED_SIZE = 100  # each such curve costs the cube of its splines


@dataclass(frozen=True)
class Smoothing:
    """An estimator's settings for getting from measurements to curves."""

    basis: Basis | None = None
    lam: float | str = "auto"
    penalty: Any = None
    deriv: int = 0
    unseen: Array | None = None  # of `Curves` that are predictions, as in `Smoother`
    family: Family = GAUSSIAN

    @classmethod
    def of(
        cls, settings: dict[str, Any], deriv: int = 0, unseen: Array | None = None
    ) -> "Smoothing":
        basis = settings.get("basis")
        penalty = derivative_penalty(deriv, basis, settings.get("penalty"))
        return cls(
            basis,
            settings.get("lam", "auto"),
            penalty,
            deriv,
            unseen,
            FAMILIES.get(settings.get("family", ""), GAUSSIAN),
        )

    def basis_for(self, data: Observations) -> Basis:
        check_stacked_size(getattr(self.basis, "n_basis", 5), data.n_variables)
        if self.basis is None:
            support = data.domain if data.is_complete else supported_range(data.points())
            if isinstance(self.family, Linked):
                steady = data.with_values(self.family.stabilised(data.points().values))
                return default_basis(within(steady, support), None, _MAX_LINKED_SIZE)
            return default_basis(within(data, support), self.penalty)
        check_design_size(data, self.basis)
        if not data.is_complete or self.family.has_link:
            whole_number(
                self.basis.n_basis,
                "n_basis for curves with gaps or a family",
                1,
                MAX_SPARSE_BASIS_SIZE,
            )
        return self.basis

    def lam_for(self, data: Observations, basis: Basis) -> float | None:
        """None leaves the smoothing to the model. So does "gcv" where curves cannot stand alone."""
        if not isinstance(self.lam, str):
            return float(self.lam)
        complete = data.complete_curves()
        if self.lam == "auto" or 2 * len(complete) < len(data):
            return None
        inside = complete.at_times(complete.t == complete.t.clip(*basis.domain))
        return smooth(inside, basis, self.lam, self.penalty).lam

    def fit(self, data: Data) -> Representation:
        """Before it is `updated`. For complete curves, a `Smoother` has no process yet."""
        if isinstance(data, Curves):
            check_stacked_size(data.basis.n_basis, data.n_variables)
            return Smoother.of_curves(data, self.unseen)
        basis = self.basis_for(data)
        lam = self.lam_for(data, basis)
        is_exact = self.basis is not None
        if is_exact and data.is_complete and lam is not None:
            return Smoother.of_complete(data, GridFit(basis, data.t, lam, self.penalty))
        require_variation(data)
        data = without_copies(data)  # noise that recurs would be taken for components
        if len(data) > (most := self.affordable(data, basis)):
            data = data[spread_rows(len(data), most)]
        model = self.model(data, basis, lam)[1]
        if not is_exact or model.is_sparse or lam is None:
            return model
        kind = OwnTimesSmoother if data.is_ragged and lam else Smoother
        grid_fit = GridFit.typical(data, basis, lam, self.penalty)
        return kind(grid_fit, model.noise_variance, model.process, model.hat)

    def model(
        self, data: Observations, basis: Basis, lam: float | None, layout: Layout | None = None
    ) -> tuple[State, LatentModel]:
        fit = fit_model(within(data, basis.domain), basis, self.deriv, layout, self.family)
        kind = LinkedModel if self.family.has_link else LatentModel
        return fit, kind.of(fit, data, lam, self.penalty)

    def affordable(self, data: Observations, basis: Basis) -> float:
        """How many curves like these a fit can take."""
        size = basis.n_basis * data.n_variables
        if self.family.has_link:
            return max(MAX_EQUATIONS / basis.n_basis / size, 200)
        if data.is_complete:
            return np.inf
        seen = np.bincount(data.points().curve, minlength=len(data)) * data.n_variables
        widths = seen if data.is_ragged else np.minimum(seen, 2 * (data.values[0].size - seen))
        fewest = np.clip(_MAX_DESIGN / basis.n_basis / (np.mean(widths) + 1), 20, 200)
        return max(MAX_EQUATIONS / basis.n_basis / (np.mean(np.minimum(widths, size)) + 1), fewest)


def require_variation(data: Observations) -> None:
    if data.is_complete:
        is_same = np.ptp(data.values, axis=0).max() <= 1e-13 * np.abs(data.values[0]).max()
    else:
        values = data.points().values
        is_same = (np.fmin.reduce(values) == np.fmax.reduce(values)).all()
    if is_same:
        raise ValueError("All curves are the same, so there is no variation to analyse.")


def represent(
    pieces: Pieces, sample: Sample, smoothing: Smoothing | None = None
) -> tuple[Representation, Moments]:
    """The representation that `sample` suggests, and the moments of all the pieces under it."""
    data = sample.data
    if len(data) < sample.n_curves and not isinstance(data, Curves) and not data.is_complete:
        data = observed(pieces.draw(*FIT_BOUNDS).data)  # curves with gaps say less each
    chosen = (smoothing or Smoothing()).fit(data)
    with np.errstate(over="ignore", invalid="ignore"):
        moments = reduce(add, pieces.map(chosen.moments))
    # A huge value may lie outside the sample.
    check_magnitude(
        max(np.sqrt(np.nan_to_num(moments.second(), nan=np.inf, posinf=np.inf).max()), 1)
    )
    return chosen.updated(moments), moments
