"""CSV files in which text stays text: in a spreadsheet, and when read back.

A cell that a spreadsheet would run as a formula gets a leading apostrophe. So does a cell that
already has apostrophes before such a sign, which makes the step reversible.
"""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

import pandas as pd
from pandas.api import types

FORMULA = re.compile(r"'*[=+\-@\t\r\n]")
TEXT = "text"


def escape(text: str) -> str:
    return f"'{text}" if FORMULA.match(text) else text


def unescape(text: str) -> str:
    return text.removeprefix("'") if FORMULA.match(text) else text


def plain(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with only those column types that a CSV file gives back exactly."""
    columns = {str(name): _plain_column(column) for name, column in frame.items()}
    return pd.DataFrame(columns).reset_index(drop=True)


def _plain_column(column: pd.Series) -> pd.Series:
    column = column.infer_objects()
    if types.is_bool_dtype(column) or types.is_datetime64_any_dtype(column):
        return column
    if types.is_integer_dtype(column):
        return column.astype("Int64" if column.hasnans else "int64")
    if types.is_float_dtype(column):
        return column.astype("float64")
    return column.astype("string").fillna("").astype(str)


def column_types(frame: pd.DataFrame) -> dict[str, str]:
    return {
        str(name): TEXT if types.is_string_dtype(column.dtype) else str(column.dtype)
        for name, column in frame.items()
    }


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    frame = _map_text(frame, column_types(frame), escape).rename(columns=escape)
    # The writer quotes only the line ends that it uses itself, and a bare "\r" would split a row.
    texts = [frame[name].unique() for name, kind in column_types(frame).items() if kind == TEXT]
    returns = any("\r" in text for column in (frame.columns, *texts) for text in column)
    frame.to_csv(path, index=False, lineterminator="\r\n" if returns else "\n")


def read_csv(path: Path, kinds: Mapping[str, str]) -> pd.DataFrame:
    """`kinds` is what `column_types` gave for the frame that was written."""
    if not kinds:
        return pd.DataFrame()
    exact = {name: kind for name, kind in kinds.items() if kind.lower().startswith(("int", "bool"))}
    frame = pd.read_csv(
        path,
        header=0,
        names=list(kinds),
        dtype=dict.fromkeys(kinds, str) | exact,
        keep_default_na=False,
        na_values={name: [""] for name, kind in kinds.items() if kind != TEXT},
    )
    for name, kind in kinds.items():
        if kind.startswith("datetime"):
            frame[name] = pd.to_datetime(frame[name], format="ISO8601", utc="," in kind).astype(
                kind
            )
        elif kind == "float64":  # the parser of pandas 2 can be off in the last digit
            frame[name] = frame[name].to_numpy(object, na_value=float("nan")).astype(float)
    return _map_text(frame, kinds, unescape)


def _map_text(
    frame: pd.DataFrame, kinds: Mapping[str, str], change: Callable[[str], str]
) -> pd.DataFrame:
    frame = frame.copy(deep=False)
    for name in (name for name, kind in kinds.items() if kind == TEXT):
        changed = {text: change(text) for text in frame[name].unique()}
        if any(old != new for old, new in changed.items()):
            frame[name] = frame[name].map(changed)
    return frame
