"""Neutral dictionaries of arrays: what the model file stores and what R exchanges with us."""

import inspect
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from .keys import packed, packed_column, unpacked, unpacked_column


class UnknownKindError(LookupError):
    """No class that has been imported has this kind."""


class Recordable:
    """A value that a dictionary describes. By default that holds its constructor's arguments."""

    kind: ClassVar[str]
    _classes: ClassVar[dict[str, type["Recordable"]]] = {}

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "kind" in vars(cls):
            Recordable._classes[cls.kind] = cls

    def _fields(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Self:
        return cls(**{k: tuple(v) if isinstance(v, list) else v for k, v in fields.items()})


def to_record(value: Any, leave_out: Any = ()) -> Any:
    """Nested dictionaries and lists of arrays, numbers and text; None for a type to leave out."""
    if isinstance(value, leave_out):
        return None
    if isinstance(value, Recordable):
        return {"kind": value.kind, **to_record(value._fields(), leave_out)}
    if isinstance(value, np.ndarray) and value.dtype == object and value.ndim == 1:
        return {"kind": "keys", **packed(value)}
    if isinstance(value, pd.DataFrame):
        columns = [packed_column(column) for _, column in value.items()]
        return {"kind": "table", "names": list(value.columns), "columns": columns}
    if isinstance(value, dict):
        return {name: to_record(item, leave_out) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_record(item, leave_out) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def from_record(record: Any) -> Any:
    """The inverse of `to_record`."""
    if isinstance(record, list):
        return [from_record(item) for item in record]
    if not isinstance(record, dict):
        return record
    fields = {name: from_record(item) for name, item in record.items() if name != "kind"}
    if "kind" not in record:
        return fields
    if record["kind"] == "keys":
        return unpacked(fields)
    if record["kind"] == "table":
        columns = map(unpacked_column, fields["columns"])
        return pd.DataFrame(dict(zip(fields["names"], columns, strict=True)))
    if record["kind"] not in Recordable._classes:
        raise UnknownKindError(record["kind"])
    return Recordable._classes[record["kind"]]._from_fields(fields)
