"""The embedded R: finding and starting it, and calling our R functions with plain values."""

import os
import sys
import warnings
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

_HERE = Path(__file__).parent
_SHARED = ("records.R", "exact.R", "parity.R")
R_SOURCES = (*(_HERE / "fnpca" / "R" / name for name in _SHARED), _HERE / "calls.R")


class MissingRError(ImportError):
    """R, its package fda, or rpy2 is not installed."""


def prefer_own_r() -> None:
    """Point rpy2 at the R beside this Python, as activating a conda environment would."""
    home = Path(sys.base_prefix, "lib", "R")
    if home.is_dir() and Path(os.environ.setdefault("R_HOME", str(home))) == home:
        # conda's rpy2 has no compiled interface, and says so noisily unless told.
        os.environ.setdefault("RPY2_CFFI_MODE", "ABI")


@cache
def r_functions() -> Any:
    """A private R environment that holds our functions. The first call starts R."""
    if find_spec("rpy2") is None:
        raise MissingRError(
            'The bridge needs rpy2, which is not installed. Run `pip install "rpy2>=3.6"` or '
            "`conda install -c conda-forge rpy2 r-fda`."
        )
    from rpy2.situation import get_r_home

    home = get_r_home()
    if not home or not Path(home, "library", "base").is_dir():
        raise MissingRError(
            f"The bridge needs R, which was not found{f' in {home}' if home else ''}. Run `conda "
            "install -c conda-forge r-base r-fda`, or install R and set R_HOME to what `R RHOME` "
            "prints."
        )
    from rpy2 import rinterface

    rinterface.initr()
    base = rinterface.baseenv
    if not base["requireNamespace"]("fda", quietly=True)[0]:
        raise MissingRError(
            f"The bridge needs the R package fda, which the R in {home} lacks. Run `install."
            'packages("fda")` in that R, or `conda install -c conda-forge r-fda`.'
        )
    functions = base["new.env"](parent=base)
    for path in R_SOURCES:
        base["sys.source"](str(path), envir=functions)
    return functions


def call(name: str, *arguments: Any) -> Any:
    """The R object that one of our R functions returns. R's errors and warnings become Python's."""
    functions = r_functions()
    from rpy2.rinterface_lib.openrlib import rlock

    with rlock:
        value, error, messages = functions["guarded"](functions[name], to_sexp(list(arguments)))
    for message in messages:
        warnings.warn(f"R: {message}", stacklevel=3)
    if len(error):
        raise ValueError(error[0])
    return value


def to_sexp(value: Any) -> Any:
    """Dictionaries and lists become R lists, and all numbers doubles."""
    from rpy2 import rinterface as r

    if isinstance(value, r.Sexp):
        return value
    if value is None:
        return r.NULL
    if isinstance(value, dict):
        result = to_sexp(list(value.values()))
        result.names = r.StrSexpVector([str(name) for name in value])
        return result
    if isinstance(value, list | tuple):
        return r.ListSexpVector([to_sexp(item) for item in value])
    array = np.asarray(value)
    flat = array.ravel(order="F")
    if array.dtype.kind in "iuf":
        result = r.FloatSexpVector.from_memoryview(memoryview(flat.astype(float)))
    else:
        result = (r.BoolSexpVector if array.dtype == bool else r.StrSexpVector)(flat.tolist())
    if array.ndim > 1:
        result.do_slot_assign("dim", r.IntSexpVector(array.shape))
    return result


def plain(value: Any) -> Any:
    """A copy of an R list in Python's types, by the same rules as reticulate's."""
    from rpy2 import rinterface as r

    if value is r.NULL:
        return None
    attributes = value.list_attrs()
    if value.typeof == r.RTYPES.VECSXP:
        items = [plain(item) for item in value]
        return dict(zip(value.names, items, strict=True)) if "names" in attributes else items
    if "dim" in attributes:
        numeric = value.typeof == r.RTYPES.REALSXP
        flat = np.array(value.memoryview()) if numeric else np.array(list(value))
        return flat.reshape(tuple(value.do_slot("dim")), order="F")
    return value[0] if len(value) == 1 else list(value)


def for_users(value: Any) -> Any:
    """The object as `rpy2.robjects` shows it, whatever converter is active."""
    from rpy2.robjects import default_converter

    with default_converter.context():
        return default_converter.rpy2py(value)


def is_r_object(value: Any) -> bool:
    r_functions()
    from rpy2.rinterface import Sexp

    return isinstance(value, Sexp)
