"""Linear FPCA, and the estimator contract that the nonlinear methods share with it."""

from .identification import UnidentifiedWarning, quiet

__all__ = ["UnidentifiedWarning", "quiet"]
