"""Functional principal component analysis, linear and nonlinear."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .core import interrupts as _interrupts  # noqa: F401 (it must precede the slow imports)

# isort: split
from . import datasets
from ._version import __version__
from .analysis.bootstrap import Bootstrap, bootstrap
from .analysis.comparison import compare
from .analysis.groups import GroupComparison, compare_groups
from .analysis.metrics import rmse, rrmse
from .analysis.refitting import ModeBootstrap
from .analysis.regression import FunctionalRegression
from .basis.basis import Basis
from .basis.families import (
    BSplineBasis,
    ConstantBasis,
    ExponentialBasis,
    FourierBasis,
    MonomialBasis,
    PolygonalBasis,
    PowerBasis,
)
from .basis.operators import Operator
from .basis.penalty_matrix import PenaltyMatrix
from .core.errors import InputError
from .core.summary import Summary
from .core.warning import DataWarning
from .data.curves import Curves
from .data.observations import Observations
from .data.pieces import Pieces
from .estimator.bands import Bands
from .estimator.base import CurveEstimator
from .inference.difference import Difference
from .io.loading import load
from .io.reading import read_curves
from .linear.fpca import FPCA
from .linear.identification import UnidentifiedWarning
from .multilevel.mixed_model import FunctionalMixedModel
from .multilevel.multilevel_fpca import MultilevelFPCA
from .simulate import brownian_bridge, brownian_bridge_eigenpairs, simulate_case
from .smoothing.smooth import Smoothed, smooth
from .timing.elastic import ElasticFPCA
from .timing.registration import Registration, register

if TYPE_CHECKING:
    from . import plots
    from .nonlinear import NFunNN, NonlinearFPCA
    from .report import write_report

# These load torch or matplotlib, so they wait until they are used.
_LAZY = {"NFunNN": ".nonlinear", "NonlinearFPCA": ".nonlinear", "write_report": ".report"}

__all__ = [
    "FPCA",
    "BSplineBasis",
    "Bands",
    "Basis",
    "Bootstrap",
    "ConstantBasis",
    "CurveEstimator",
    "Curves",
    "DataWarning",
    "Difference",
    "ElasticFPCA",
    "ExponentialBasis",
    "FourierBasis",
    "FunctionalMixedModel",
    "FunctionalRegression",
    "GroupComparison",
    "InputError",
    "ModeBootstrap",
    "MonomialBasis",
    "MultilevelFPCA",
    "NFunNN",
    "NonlinearFPCA",
    "Observations",
    "Operator",
    "PenaltyMatrix",
    "Pieces",
    "PolygonalBasis",
    "PowerBasis",
    "Registration",
    "Smoothed",
    "Summary",
    "UnidentifiedWarning",
    "__version__",
    "bootstrap",
    "brownian_bridge",
    "brownian_bridge_eigenpairs",
    "compare",
    "compare_groups",
    "datasets",
    "load",
    "plots",
    "read_curves",
    "register",
    "rmse",
    "rrmse",
    "simulate_case",
    "smooth",
    "write_report",
]


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module(".plots", __name__)
    if name in _LAZY:
        return getattr(import_module(_LAZY[name], __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
