"""The neural methods. Only this package imports torch."""

from .nfunnn import NFunNN
from .nonlinear_fpca import NonlinearFPCA

__all__ = ["NFunNN", "NonlinearFPCA"]
