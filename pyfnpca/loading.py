"""Opening saved models."""

import os
from importlib import import_module

import numpy as np

from .linear.estimator import CurveEstimator
from .values.archive import ModelFileError, read_archive
from .values.records import from_record


def load(path: str | os.PathLike[str]) -> CurveEstimator:
    """Open a model written by `save`. The file holds no code, so none is run.

    Raises:
        ValueError: If the file is damaged, oversized, not a model, or from a newer release.
    """
    record = read_archive(path)
    if record.get("kind") in ("NonlinearFPCA", "NFunNN"):
        import_module(".nonlinear", __package__)
    elif record.get("kind") != "FPCA":
        raise ModelFileError.foreign(path)
    try:
        model: CurveEstimator = from_record(record)
        # Checksums find damaged bytes; decoding a curve finds parts that do not belong together.
        model.inverse_transform(np.zeros(model.n_components_), model.domain_)
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise ModelFileError.damaged(path, error) from None
    return model
