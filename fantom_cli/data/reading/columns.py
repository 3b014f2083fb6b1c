"""Finds a table's columns by name, and hands each out for one role."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fantom_cli.core.errors import InputError
from fantom_cli.data.reading.cells import as_text, first_row

COUNTER_NAME = re.compile(r"(?i)Unnamed: \d+|index|idx|row|sample|id|no\.?|nr\.?|n|#")


def listing(names: Sequence[object], most: int = 20) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + more


def as_names(given: Any) -> list[str]:
    """A list of names from one name or several. The command line turns a name 7 into a number."""
    return [str(name) for name in (given if pd.api.types.is_list_like(given) else [given])]


def unique_names(names: Sequence[str]) -> list[str]:
    """A repeated name gains ' (2)', ' (3)' and so on."""
    given, unique = set(names), dict[str, None]()
    for name in names:
        new, count = name, 1
        while new in unique or (count > 1 and new in given):
            count += 1
            new = f"{name} ({count})"
        unique[new] = None
    return list(unique)


def find_column(names: Sequence[str], wanted: object, setting: str) -> str:
    """The name as the data spell it. Letter case matters only where it tells two apart."""
    if str(wanted) in names:
        return str(wanted)
    alike = [name for name in names if name.strip().casefold() == str(wanted).strip().casefold()]
    if len(alike) != 1:
        raise InputError(f"{setting} names {wanted!r}, which is not among: {listing(names, 40)}.")
    return alike[0]


def is_row_number(column: pd.Series) -> bool:
    """Whole numbers under a name like `index` that rise, or that count rows in any order."""
    if not COUNTER_NAME.fullmatch(str(column.name)) or column.dtype.kind not in "iuf":
        return False
    if not (column % 1 == 0).all():
        return False
    steps, spacing = np.diff(column.astype(float)), np.diff(column.sort_values())
    return bool((steps > 0).all() or (steps == 1).mean() > 0.9 or (spacing == 1).mean() > 0.9)


class Columns:
    """A table that is being read, with a record of each column's role and of each guess."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self.set_frame(frame)

    def set_frame(self, frame: pd.DataFrame) -> None:
        if frame.empty:
            raise InputError("The table has no rows of data.")
        named = any(name is not None and name not in frame.columns for name in frame.index.names)
        timed = isinstance(frame.index, pd.DatetimeIndex | pd.TimedeltaIndex | pd.PeriodIndex)
        if named or (timed and frame.index.name is None):
            frame = frame.reset_index(allow_duplicates=True)
        given = as_names(frame.columns)
        self.names = unique_names(given)
        self.taken: dict[str, str] = {}  # the setting for which each column was taken
        self.frame = frame.set_axis(self.names, axis=1).reset_index(drop=True)
        for name, dtype in self.frame.dtypes.items():
            if not isinstance(dtype, np.dtype):
                self.frame[name] = _in_numpy_type(self.frame[name])
        if renamed := [new for new, old in zip(self.names, given, strict=True) if new != old]:
            self.warnings.append(f"Repeated column names were numbered: {listing(renamed)}.")

    def has(self, wanted: object) -> bool:
        return str(wanted).strip().casefold() in (name.strip().casefold() for name in self.names)

    def find_all(self, wanted: Sequence[str], setting: str) -> list[str]:
        return list(dict.fromkeys(find_column(self.names, name, setting) for name in wanted))

    def free(self, passed_over: Collection[str] = ()) -> pd.DataFrame:
        return self.frame.drop(columns=[*self.taken, *passed_over])

    def take(self, wanted: object, setting: str) -> pd.Series:
        name = find_column(self.names, wanted, setting)
        if name in self.taken:
            raise InputError(f"{name!r} cannot be both {self.taken[name]} and {setting}.")
        self.taken[name] = setting
        return self.frame[name]

    def take_key(self, wanted: object, setting: str) -> pd.Series:
        """As text, for a column that every row must fill."""
        text = as_text(self.take(wanted, setting))
        if (empty := text == "").any():
            raise InputError(
                f"In {setting}, {text.name!r} is empty in data row {first_row(empty)}."
            )
        return text


def stray_text(column: pd.Series, is_text: pd.Series) -> InputError:
    """The error for text in a column of numbers."""
    return InputError(
        f"Column {column.name!r} holds the text {str(column[is_text].iloc[0])[:60]!r} in data row "
        f"{first_row(is_text)}, where a number is needed: correct the cell, list it in "
        "dataset.missing, or exclude the column."
        + (" If the data start lower, set dataset.header_row." if is_text.iloc[0] else "")
    )


def _in_numpy_type(column: pd.Series) -> pd.Series:
    """Arrow's numbers lack some arithmetic. A period becomes its start."""
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.start_time
    if column.dtype.kind in "iuf":
        return column.astype(float if column.hasnans or column.dtype.kind == "f" else np.int64)
    return column.astype("string") if column.dtype.kind == "U" else column
