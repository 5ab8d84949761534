"""The model file's container: a record's arrays in an npz, and the rest in one JSON entry.

docs/model-file.md describes the format.
"""

import json
import math
import os
import tokenize
import zipfile
import zlib
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from .._version import __version__
from .files import replacing

FORMAT_VERSION = 3
MAX_ARCHIVE_BYTES = 2**31
MAX_HEADER_BYTES = 2**24

# What zipfile, numpy and json raise for bytes that they cannot make sense of.
_UNREADABLE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(LookupError, SyntaxError, tokenize.TokenError, TypeError, ValueError),
)


class ModelFileError(ValueError):
    """A file that `load` refuses."""

    @classmethod
    def damaged(cls, path: str | os.PathLike[str], cause: object) -> "ModelFileError":
        return cls(f"{path} is damaged ({cause}). Restore it from a copy, or save the model again.")

    @classmethod
    def foreign(cls, path: str | os.PathLike[str]) -> "ModelFileError":
        return cls(f"{path} is not a pyfnpca model file. Pass a file that `save` wrote.")


def write_archive(path: str | os.PathLike[str], record: dict[str, Any]) -> None:
    """Replace `path` with the whole archive, or leave it as it was."""
    arrays: dict[str, Any] = {}
    names: dict[int, str] = {}  # an array that occurs twice is stored once

    def set_aside(value: Any) -> dict[str, str]:
        name = names.setdefault(id(value), f"array{len(names)}")
        arrays[name] = np.asarray(value)
        if arrays[name].dtype.hasobject:
            raise ValueError(
                f"A model file holds only numbers and text, not a {type(value).__name__}. "
                "Change that setting with set_params, and save again."
            )
        return {"array": name}

    header = {"format": "pyfnpca", "version": FORMAT_VERSION, "written_by": __version__}
    text = json.dumps({**header, "model": record}, default=set_aside).encode()
    with replacing(path) as temporary:
        with temporary.open("wb") as file:
            np.savez(file, header=np.frombuffer(text, np.uint8), **arrays)
        with zipfile.ZipFile(temporary) as archive:
            _check_size(path, archive)


def read_archive(path: str | os.PathLike[str]) -> tuple[int, dict[str, Any]]:
    """The format version and the record that `write_archive` stored."""
    with Path(path).expanduser().open("rb") as file:
        if file.read(2) != b"PK":
            raise ModelFileError.foreign(path)
        try:
            with zipfile.ZipFile(file) as archive:
                return _read_record(path, archive)
        except ModelFileError:
            raise
        except _UNREADABLE as error:
            raise ModelFileError.damaged(path, error) from None


def _check_size(path: str | os.PathLike[str], archive: zipfile.ZipFile) -> None:
    size = sum(entry.file_size for entry in archive.infolist())
    if size > MAX_ARCHIVE_BYTES or archive.getinfo("header.npy").file_size > MAX_HEADER_BYTES:
        raise ModelFileError(
            f"{path} holds {size:,} bytes, past a model file's limit of {MAX_ARCHIVE_BYTES:,} "
            f"({MAX_HEADER_BYTES:,} for its header). Fit fewer curves, or use partial_fit."
        )


def _read_record(
    path: str | os.PathLike[str], archive: zipfile.ZipFile
) -> tuple[int, dict[str, Any]]:
    if "header.npy" not in archive.namelist():
        raise ModelFileError.foreign(path)
    _check_size(path, archive)
    array = cache(lambda name: _read_array(archive, name))
    text = array("header").tobytes()
    header = json.loads(text) if text.startswith(b"{") else {}
    if header.get("format") != "pyfnpca":
        raise ModelFileError.foreign(path)
    if header["version"] > FORMAT_VERSION:
        raise ModelFileError(
            f"{path} has format version {header['version']}, and pyfnpca {__version__} reads up "
            f"to {FORMAT_VERSION}. Upgrade pyfnpca to open it."
        )

    def put_back(item: dict[str, Any]) -> Any:
        return array(item["array"]) if set(item) == {"array"} else item

    return header["version"], dict(json.loads(text, object_hook=put_back)["model"])


def _read_array(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    entry = archive.getinfo(f"{name}.npy")
    with archive.open(entry) as file:
        # numpy allocates whatever shape the entry claims, so hold the claim against its size.
        npy.read_magic(file)
        shape, _, dtype = npy.read_array_header_1_0(file)
        if math.prod(shape) * max(dtype.itemsize, 1) != entry.file_size - file.tell():
            raise ValueError(f"{name} does not have the size of its shape")
        file.seek(0)
        return npy.read_array(file, allow_pickle=False)
