"""Opening saved models."""

import os
from importlib import import_module

from .linear.estimator import CurveEstimator
from .values.archive import read_archive
from .values.records import from_record


def load(path: str | os.PathLike[str]) -> CurveEstimator:
    """Open a model written by `save`."""
    record = read_archive(path)
    if record["kind"] != "FPCA":
        import_module(".nonlinear", __package__)
    return from_record(record)
