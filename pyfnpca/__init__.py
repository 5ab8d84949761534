"""Functional principal component analysis, linear and nonlinear."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._version import __version__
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

if TYPE_CHECKING:
    from .nonlinear import NFunNN, NonlinearFPCA

# These load torch or matplotlib, so they wait until they are used.
_LAZY = {"NFunNN": ".nonlinear", "NonlinearFPCA": ".nonlinear"}

__all__ = [
    "FPCA",
    "BSplineBasis",
    "Basis",
    "ConstantBasis",
    "Curves",
    "ExponentialBasis",
    "FourierBasis",
    "MonomialBasis",
    "NFunNN",
    "NonlinearFPCA",
    "Observations",
    "Operator",
    "PolygonalBasis",
    "PowerBasis",
    "Smoothed",
    "__version__",
    "brownian_bridge",
    "brownian_bridge_eigenpairs",
    "load",
    "read_curves",
    "rmse",
    "rrmse",
    "simulate_case",
    "smooth",
]


def __getattr__(name: str) -> Any:
    if name in _LAZY:
        return getattr(import_module(_LAZY[name], __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
