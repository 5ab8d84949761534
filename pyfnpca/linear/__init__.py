"""Linear FPCA."""

from ..core.warning import quiet

__all__ = ["quiet"]
