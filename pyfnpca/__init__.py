"""Functional principal component analysis, linear and nonlinear."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._version import __version__
from .comparison import compare
from .linear import UnidentifiedWarning
from .linear.bands import Bands
from .linear.bootstrap import Bootstrap, bootstrap
from .linear.fpca import FPCA
from .loading import load
from .simulate import brownian_bridge, brownian_bridge_eigenpairs, simulate_case
from .smoothing import Smoothed, smooth
from .tables.reading import read_curves
from .values.bases import (
    BSplineBasis,
    ConstantBasis,
    ExponentialBasis,
    FourierBasis,
    MonomialBasis,
    PolygonalBasis,
    PowerBasis,
)
from .values.basis import Basis
from .values.curves import Curves
from .values.metrics import rmse, rrmse
from .values.observations import Observations
from .values.operators import Operator
from .values.pieces import Pieces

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
    "Curves",
    "ExponentialBasis",
    "FourierBasis",
    "MonomialBasis",
    "NFunNN",
    "NonlinearFPCA",
    "Observations",
    "Operator",
    "Pieces",
    "PolygonalBasis",
    "PowerBasis",
    "Smoothed",
    "UnidentifiedWarning",
    "__version__",
    "bootstrap",
    "brownian_bridge",
    "brownian_bridge_eigenpairs",
    "compare",
    "load",
    "plots",
    "read_curves",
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
