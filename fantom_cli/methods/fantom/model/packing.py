"""Records whose arrays differ in size, as the few plain arrays that a stored model holds."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

_SHAPES = "_shapes"


def pack(prefix: str, records: Sequence[Mapping[str, Any]]) -> dict[str, np.ndarray]:
    """Each field's values end to end, and their shapes. All records have the same fields."""
    arrays = {}
    for name in records[0] if records else ():
        values = [np.asarray(record[name]) for record in records]
        arrays[f"{prefix}_{name}"] = np.concatenate([value.ravel() for value in values])
        shapes = [value.shape for value in values]
        arrays[f"{prefix}_{name}{_SHAPES}"] = np.array(shapes, dtype=np.int64)
    return arrays


def unpack(prefix: str, arrays: Mapping[str, np.ndarray]) -> list[dict[str, Any]]:
    """What `pack` was given. A single number comes back as one."""
    columns = {}
    for key, shapes in arrays.items():
        if key.startswith(f"{prefix}_") and key.endswith(_SHAPES):
            name = key.removesuffix(_SHAPES)
            parts = np.split(arrays[name], shapes.prod(1).cumsum()[:-1])
            columns[name.removeprefix(f"{prefix}_")] = [
                part.reshape(shape) if len(shape) else part.item()
                for part, shape in zip(parts, shapes, strict=True)
            ]
    return [dict(zip(columns, own, strict=True)) for own in zip(*columns.values(), strict=True)]
