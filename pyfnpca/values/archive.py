"""The model file's container: a record's arrays in an npz, and the rest in one JSON entry."""

import json
import os
from typing import Any

import numpy as np

FORMAT_VERSION = 1


def write_archive(path: str | os.PathLike[str], record: dict[str, Any]) -> None:
    arrays: dict[str, Any] = {}

    def set_aside(array: Any) -> dict[str, str]:
        name = f"array{len(arrays)}"
        arrays[name] = np.asarray(array)
        return {"array": name}

    header = {"format": "pyfnpca", "version": FORMAT_VERSION, "model": record}
    text = json.dumps(header, default=set_aside)
    with open(path, "wb") as file:
        np.savez(file, header=np.frombuffer(text.encode(), np.uint8), **arrays)


def read_archive(path: str | os.PathLike[str]) -> dict[str, Any]:
    with np.load(path) as arrays:
        header = json.loads(
            arrays["header"].tobytes(),
            object_hook=lambda item: arrays[item["array"]] if set(item) == {"array"} else item,
        )
    return header["model"]
