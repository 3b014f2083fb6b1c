"""Finds columns by name, and recognises those that hold time or a row number."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from fantom_cli.core.errors import InputError
from fantom_cli.data.reading.stamps import holds_clock_times, holds_dates

_TIME_NAME = re.compile(
    r"(?i)(?:(?:unix|epoch|elapsed)[ _]?)?"
    r"(?:t|ts|time[ _]?(?:stamp|step)?|date[ _]?(?:time)?|epoch|elapsed|step|seconds?|year|day)"
    r"(?:[ _](?:s|sec|ms|us|ns|min|h|utc)| ?[(\[/].*)?"
)
_COUNTER_NAME = re.compile(r"(?i)Unnamed: \d+|index|idx|row|sample|id|no\.?|nr\.?|n|#")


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


def find_time_columns(frame: pd.DataFrame, recordings: np.ndarray) -> list[str]:
    """No name, one, or those of a date and of its time of day."""
    dates = [name for name in frame if holds_dates(frame[name])]
    clocks = [name for name in frame if holds_clock_times(frame[name])]
    if dates:
        date = max(dates, key=lambda name: frame[name].nunique()) if len(dates) > 1 else dates[0]
        has_clock = ":" in frame[date].head(100).astype(str).str.replace("00:00:00", "").str.cat()
        return [date] if has_clock else [date, *clocks[:1]]
    numbers = (
        name
        for name in frame
        if _TIME_NAME.fullmatch(name.strip()) and _ticks_like_a_clock(frame[name], recordings)
    )
    return clocks[:1] or list(numbers)[:1]


def _ticks_like_a_clock(column: pd.Series, recordings: np.ndarray) -> bool:
    """T may be a temperature, and time a reaction time: the values must agree with the name."""
    if column.dtype.kind not in "iuf":
        return False
    steps = column.astype(float).groupby(recordings).diff().dropna()
    if (steps > 0).mean() > 0.95 or (steps < 0).mean() > 0.95:
        return True
    if len(str(column.name)) > 1 and (steps >= 0).all() and steps.any():
        return True
    first = column[recordings == recordings[0]].dropna().to_numpy(dtype=float)
    distinct = np.diff(np.unique(first))
    if len(distinct) < max(0.1 * len(first), 5):
        return False
    even = (np.abs(distinct / np.median(distinct) - 1) < 0.25).mean() > 0.9
    return bool(even and (len(distinct) > 0.9 * len(first) or (steps >= 0).mean() > 0.99))


def is_row_number(column: pd.Series) -> bool:
    if not _COUNTER_NAME.fullmatch(str(column.name)) or column.dtype.kind not in "iuf":
        return False
    numbers = column.to_numpy(dtype=float)
    if not np.isfinite(numbers).all() or (numbers % 1).any():
        return False
    steps = np.diff(numbers)
    return bool((steps > 0).all() or (steps == 1).mean() > 0.9 or _is_shuffled_count(numbers))


def _is_shuffled_count(numbers: np.ndarray) -> bool:
    return bool((np.diff(np.sort(numbers)) == 1).mean() > 0.9)
