"""Our objects as fda's, and fda's as ours."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pyfnpca import FPCA, Basis, Curves, Observations, Operator, Smoothed, load
from pyfnpca.core.files import replacing
from pyfnpca.core.records import from_record, to_record
from pyfnpca.estimator.base import CurveEstimator
from pyfnpca.linear.exchange import from_components, to_components

from .session import call, for_users, is_r_object, plain


def to_r(x: Any, data: Any = None) -> Any:
    """The `basisfd`, `Lfd`, `fd` or `pca.fd` for a basis, `Operator`, `Curves` or fitted `FPCA`.

    A dictionary of these, such as a network's `weight_functions()`, becomes a named list.

    Args:
        x: What to convert.
        data: For an `FPCA`, the curves whose scores it holds; the training curves unless given.
    """
    converted = call("from_records", _record(x, data))
    if isinstance(x, FPCA):
        # With the model file aboard, `from_r` recovers the way of smoothing raw values too.
        with TemporaryDirectory() as folder:
            path = os.path.join(folder, "model.npz")
            x.save(path)
            converted = call("attach_model_file", converted, path)
    return for_users(converted)


def _record(x: Any, data: Any = None) -> Any:
    if isinstance(x, FPCA):
        return to_components(x, data)
    if data is not None:
        raise TypeError(f"data gives the scores of an FPCA, but x is a {type(x).__name__}.")
    if isinstance(x, Basis | Operator | Curves):
        return to_record(x)
    if isinstance(x, dict):
        return {name: _record(item) for name, item in x.items()}
    if isinstance(x, CurveEstimator):
        remedy = "Pass its to_curves(scores), modes(k) or weight_functions()."
    elif isinstance(x, Observations | Smoothed):
        remedy = "Pass the .curves of a pyfnpca.smooth result."
    else:
        remedy = "Pass a basis, an Operator, Curves or a fitted FPCA."
    raise TypeError(f"fda has no counterpart of {type(x).__name__}. {remedy}")


def from_r(x: Any, center: bool | None = None) -> Any:
    """The basis, `Operator`, `Curves` or `FPCA` for a `basisfd`, `Lfd`, `fd` or `pca.fd`.

    Args:
        x: The R object, with its class: fetch it while rpy2's numpy converter is off.
        center: The `centerfns` of a `pca.fd`. fda does not record it, so unless it is given it is
            inferred from the scores.
    """
    if not is_r_object(x):
        raise TypeError(
            f"from_r needs an R object, not a Python {type(x).__name__}. rpy2's numpy and pandas "
            "converters strip R's classes: fetch it inside `with default_converter.context():`."
        )
    record = plain(call("as_record", x))
    if record is None:
        raise ValueError("R's NULL cannot be converted. These can: basisfd, Lfd, fd and pca.fd.")
    if record["kind"] != "components":
        return from_record(record)
    with TemporaryDirectory() as folder:
        path = os.path.join(folder, "model.npz")
        source: Any = load(path) if call("extract_model_file", x, path)[0] else None
    return from_components(record, source, center)


def save_rds(x: Any, path: str | os.PathLike[str], data: Any = None) -> None:
    """Write `to_r(x, data)` to a file that `readRDS` opens in any R, with no Python."""
    converted = x if is_r_object(x) else to_r(x, data)
    with replacing(path) as temporary:
        call("save_rds", converted, str(temporary))


def read_rds(path: str | os.PathLike[str], center: bool | None = None) -> Any:
    """`from_r` of the object in a file from `saveRDS`. Like R, trust the file's source."""
    return from_r(call("read_rds", str(Path(path).resolve(strict=True))), center)
