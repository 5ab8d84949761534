"""The bridge to R's fda, through rpy2. R starts at the first call that needs it."""

from .datasets import load_dataset
from .session import MissingRError, prefer_own_r

__all__ = ["MissingRError", "load_dataset"]

prefer_own_r()
