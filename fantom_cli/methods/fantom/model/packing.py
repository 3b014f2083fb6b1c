"""Records whose arrays differ in size, as the few plain arrays that a stored model holds."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar, get_type_hints

import numpy as np

Record = TypeVar("Record")
_SHAPES = "_shapes"


def pack(prefix: str, records: Sequence[Any]) -> dict[str, np.ndarray]:
    """Each field's values end to end, and their shapes. The records are named tuples, nested."""
    arrays: dict[str, np.ndarray] = {}
    for name in records[0]._fields if records else ():
        key, values = f"{prefix}_{name}", [getattr(record, name) for record in records]
        if isinstance(values[0], tuple):
            arrays |= pack(key, values)
        else:
            arrays[key] = np.concatenate([np.ravel(value) for value in values])
            arrays[key + _SHAPES] = np.array(list(map(np.shape, values)), dtype=np.int64)
    return arrays


def unpack(prefix: str, arrays: Mapping[str, np.ndarray], kind: type[Record]) -> list[Record]:
    """The inverse of `pack`. A field that was not stored takes its default."""
    columns = {}
    for name, hint in get_type_hints(kind).items():
        key, is_nested = f"{prefix}_{name}", hasattr(hint, "_fields")
        columns[name] = unpack(key, arrays, hint) if is_nested else field(key, arrays)
    names = [name for name in columns if columns[name]]
    rows = zip(*(columns[name] for name in names), strict=True)
    return [kind(**dict(zip(names, row, strict=True))) for row in rows]


def field(key: str, arrays: Mapping[str, np.ndarray]) -> list[Any]:
    """Each record's value. A single number comes back as one."""
    if (shapes := arrays.get(key + _SHAPES)) is None:
        return []
    parts = zip(np.split(arrays[key], shapes.prod(1).cumsum()[:-1]), shapes, strict=True)
    return [part.reshape(shape) if len(shape) else part.item() for part, shape in parts]
