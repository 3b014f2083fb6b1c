"""Finds columns by name, and recognises a row number."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from fantom_cli.core.errors import InputError

COUNTER_NAME = re.compile(r"(?i)Unnamed: \d+|index|idx|row|sample|id|no\.?|nr\.?|n|#")


def listing(names: Sequence[object], most: int = 20) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + more


def unique_names(names: Sequence[str]) -> list[str]:
    """A repeated name gains ' (2)', ' (3)' and so on."""
    taken, seen, result = set(names), set(), []
    for name in names:
        unique, count = name, 1
        while name in seen and unique in taken:
            count += 1
            unique = f"{name} ({count})"
        seen.add(name)
        taken.add(unique)
        result.append(unique)
    return result


def find_column(names: Sequence[str], wanted: object, setting: str) -> str:
    """The name as the data spell it. Letter case matters only where it tells two apart."""
    if str(wanted) in names:
        return str(wanted)
    alike = [name for name in names if name.strip().casefold() == str(wanted).strip().casefold()]
    if len(alike) != 1:
        raise InputError(f"{setting} names {wanted!r}, which is not among: {listing(names, 40)}.")
    return alike[0]


def is_row_number(column: pd.Series) -> bool:
    if not COUNTER_NAME.fullmatch(str(column.name)) or column.dtype.kind not in "iuf":
        return False
    numbers = column.to_numpy(dtype=float)
    if not np.isfinite(numbers).all() or (numbers % 1).any():
        return False
    steps = np.diff(numbers)
    return bool((steps > 0).all() or (steps == 1).mean() > 0.9 or _is_shuffled_count(numbers))


def _is_shuffled_count(numbers: np.ndarray) -> bool:
    return bool((np.diff(np.sort(numbers)) == 1).mean() > 0.9)
