"""From measured values to curves, by penalised least squares."""

from .smooth import Smoothed, smooth

__all__ = ["Smoothed", "smooth"]
