"""The bridge to R's fda, through rpy2. R starts at the first call that needs it."""

from .convert import from_r, read_rds, save_rds, to_r
from .datasets import load_dataset
from .fda_calls import check_parity, pca_fd, smooth_basis
from .session import MissingRError, prefer_own_r

__all__ = [
    "MissingRError",
    "check_parity",
    "from_r",
    "load_dataset",
    "pca_fd",
    "read_rds",
    "save_rds",
    "smooth_basis",
    "to_r",
]

prefer_own_r()
