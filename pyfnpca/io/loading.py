"""Opening saved models."""

import os
from importlib import import_module
from typing import Any

import numpy as np

from ..core.archive import ModelFileError, read_archive
from ..core.records import UnknownKindError, from_record
from ..estimator.base import CurveEstimator
from . import version1, version2


def load(path: str | os.PathLike[str]) -> Any:
    """Open a model written by `save`. The file holds no code, so none is run.

    Raises:
        ValueError: If the file is damaged, oversized, not a model, or from a newer release.
    """
    version, record = read_archive(path)
    if "settings" not in record:
        raise ModelFileError.foreign(path)
    if record.get("kind") in ("NonlinearFPCA", "NFunNN"):
        import_module("..nonlinear", __package__)
    try:
        for upgrade in (version1.upgrade, version2.upgrade)[version - 1 :]:
            record = upgrade(record)
        model = from_record(record)
        # Checksums find damaged bytes; decoding a curve finds parts that do not belong together.
        curves: CurveEstimator = getattr(model, "fpca_", model)  # a regression holds its FPCA
        curves.inverse_transform(np.zeros(curves.n_components_), curves.domain_)
    except UnknownKindError as error:
        raise ModelFileError(
            f"{path} holds a {error}, which is not a pyfnpca model. If that class is yours, "
            "import it before loading."
        ) from None
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise ModelFileError.damaged(path, error) from None
    return model
