"""Labels such as timestamps, periods or tuples, as numbers and text that can be stored."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray


def as_index(labels: NDArray[Any]) -> pd.Index:
    return pd.Index(labels.tolist() if labels.dtype == object else labels)


def packed(labels: NDArray[Any]) -> dict[str, Any]:
    """Labels of no one type that pandas knows become text."""
    index = as_index(labels)
    if index.nlevels > 1:
        levels = (index.get_level_values(level) for level in range(index.nlevels))
        return {"type": "tuple", "values": [packed(level.to_numpy(object)) for level in levels]}
    if isinstance(index, pd.DatetimeIndex) and index.tz is not None:
        zone = "UTC"
        with suppress(LookupError, ValueError):  # not every zone has a name
            zone = str(index.tz_convert(str(index.tz)).tz)
        return {"type": "zoned", "values": index.tz_convert(None).to_numpy(), "zone": zone}
    if isinstance(index.dtype, np.dtype) and index.dtype != object:
        return {"type": "plain", "values": index.to_numpy()}
    text = np.array(list(map(str, index)), dtype=str)
    if isinstance(index, pd.PeriodIndex):
        return {"type": "period", "values": text, "freq": index.freqstr}
    return {"type": "date" if index.inferred_type == "date" else "plain", "values": text}


def unpacked(record: dict[str, Any]) -> NDArray[Any]:
    values = record["values"]
    match record["type"]:
        case "tuple":
            values = pd.MultiIndex.from_arrays(list(map(unpacked, values)))
        case "zoned":
            values = pd.DatetimeIndex(values, tz="UTC").tz_convert(record["zone"])
        case "period":
            values = pd.PeriodIndex(values, freq=record["freq"])
        case "date":
            values = pd.DatetimeIndex(values).date
    return pd.Index(values).to_numpy(object)


def packed_column(column: pd.Series) -> dict[str, Any]:
    """Numbers as they are. Others are positions among their levels, with -1 where missing."""
    if isinstance(column.dtype, np.dtype) and column.dtype != object:
        return {"values": column.to_numpy()}
    is_category = isinstance(column.dtype, pd.CategoricalDtype)
    codes, levels = (column.cat.codes, column.cat.categories) if is_category else column.factorize()
    record = {"values": np.asarray(codes), "levels": packed(levels.to_numpy(object))}
    return record | ({"ordered": bool(column.cat.ordered)} if is_category else {})


def unpacked_column(record: dict[str, Any]) -> Any:
    if "levels" not in record:
        return record["values"]
    levels = as_index(unpacked(record["levels"]))
    column = pd.Categorical.from_codes(record["values"], levels, record.get("ordered"))
    return column if "ordered" in record else pd.Series(column.astype(object)).infer_objects()
