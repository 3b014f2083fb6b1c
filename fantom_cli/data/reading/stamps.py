"""Time stamps as people spell them, turned into numbers or datetime64."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fantom_cli.core.errors import InputError
from fantom_cli.data.reading.cells import MISSING, as_text, parse_numbers

_CLOCK = r"\d{1,3}:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s?[AaPp][Mm])?"
_DAY_AND_MONTH = r"^(\d{1,2})[./-] ?(\d{1,2})[./-] ?(\d{4}|\d\d)\b,?"
_MONTH_NAME = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = (
    rf"(?i)^\d{{4}}[./-]\d\d?\b|^\d{{4}}-?Q\d|^\d{{8}}[T ]\d|^\d\d?/\d{{4}}$|{_DAY_AND_MONTH}"
    rf"|\b{_MONTH_NAME}[ ./-]+\d|\d{_MONTH_NAME}\d"
)
_OFFSET = r"(:\d\d(?:\.\d+)?) ?(Z|UTC|[-+]\d\d(?::?\d\d)?)$"
_DAY_SECONDS = 86_400


@dataclass(frozen=True)
class Stamps:
    values: pd.Series  # floats, integers or naive datetimes; missing where the cell is empty
    warnings: tuple[str, ...] = ()


def holds_dates(column: pd.Series) -> bool:
    return column.dtype.kind == "M" or _mostly_match(column, _DATE)


def holds_clock_times(column: pd.Series) -> bool:
    return column.dtype.kind == "m" or _mostly_match(column, rf"^(?:\d+ days? )?{_CLOCK}$")


def _mostly_match(column: pd.Series, pattern: str) -> bool:
    if column.dtype.kind != "O":
        return False
    opening = column.dropna().head(100)
    opening = as_text(opening[~opening.map(lambda cell: isinstance(cell, float)).astype(bool)])
    return len(opening) > 0 and (opening.str.count(pattern) > 0).mean() > 0.5


def parse_stamps(column: pd.Series, day_first: bool | None = None) -> Stamps:
    if column.dtype.kind == "M":
        return _without_zone(column)
    if column.dtype.kind == "m":
        return Stamps(column.dt.total_seconds())
    if column.dtype.kind in "iuf":
        return Stamps(_from_numbers(column))
    text = as_text(column)
    text = text.mask(text.isin(MISSING | {"NaT"}), "")
    if holds_clock_times(column):
        stamps = Stamps(_seconds(text))
    elif holds_dates(column):
        stamps = _from_dates(text, day_first)
    else:
        stamps = Stamps(parse_numbers(column)[0])
    unread = np.flatnonzero(stamps.values.isna().to_numpy() & (text != "").to_numpy(dtype=bool))
    if len(unread):
        raise InputError(
            f"The time column {column.name!r} holds {text.iloc[unread[0]]!r} in data row "
            f"{unread[0] + 1}, which is not a time: correct it, or set dataset.time_column=none."
        )
    return stamps


def _from_numbers(column: pd.Series) -> pd.Series:
    """20240131 is a date, where taken as a number it would leave a gap at each month's end."""
    numbers = column.astype(float) if column.hasnans else pd.Series(column.to_numpy())
    if numbers.between(19000101, 21001231).all() and (numbers % 1 == 0).all():
        dates = pd.to_datetime(numbers.astype(int).astype(str), format="%Y%m%d", errors="coerce")
        if not dates.hasnans:
            return dates
    return numbers.replace([np.inf, -np.inf], np.nan)


def _seconds(text: pd.Series) -> pd.Series:
    """Seconds on a clock, which runs on past midnight."""
    parts = text.str.lower().str.extract(
        r"^(?:(\d+) days? )?(\d+):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s?([ap]m)?$"
    )
    days, hours, minutes, seconds = (parts[i].str.replace(",", ".").astype(float) for i in range(4))
    afternoon = parts[4].fillna("").eq("pm").astype(float)
    hours = hours.mask(parts[4].notna(), hours % 12 + 12 * afternoon)
    total = _DAY_SECONDS * days.fillna(0) + 3600 * hours + 60 * minutes + seconds.fillna(0)
    steps = total.ffill().diff()
    if hours.max() < 24 and (steps < 0).mean() < 0.1:
        total += _DAY_SECONDS * (steps < -_DAY_SECONDS / 2).cumsum()
    return total


def _from_dates(text: pd.Series, day_first: bool | None) -> Stamps:
    text = text.str.replace(r"(:\d\d),(\d)", r"\1.\2", regex=True)
    numeric = text[text.str.count(_DAY_AND_MONTH) > 0]
    if numeric.empty:
        return _to_datetime(text)
    could_be_month = [
        numeric.str.replace(_DAY_AND_MONTH + ".*", field, regex=True).astype(int).max() <= 12
        for field in (r"\1", r"\2")
    ]
    if day_first is None and not all(could_be_month):
        day_first = not could_be_month[0]
    if day_first is not None:
        return _to_datetime(_year_first(text, day_first))
    return _likelier_reading(text, numeric.iloc[0])


def _year_first(text: pd.Series, day_first: bool) -> pd.Series:
    text = text.str.replace(_DAY_AND_MONTH, r"\3-\2-\1" if day_first else r"\3-\1-\2", regex=True)
    text = text.str.replace(r"^([0-6]\d-)", r"20\1", regex=True)
    text = text.str.replace(r"^(\d\d-)", r"19\1", regex=True)
    return text.str.replace(r"^\d{4}-(?:1[3-9]|[2-9]\d)-.*", "no date", regex=True)


def _likelier_reading(text: pd.Series, example: str) -> Stamps:
    """Dates that read both ways: the reading with steadier steps, which a warning names."""
    readings = {first: _to_datetime(_year_first(text, first)) for first in (True, False)}
    by_day, by_month = (reading.values for reading in readings.values())
    if by_day.equals(by_month):
        return readings[True]
    excess = _uneven_steps(by_day) - _uneven_steps(by_month)
    advice = "set dataset.day_first=true or false"
    if excess == 0 and not by_day.rank().equals(by_month.rank()):
        raise InputError(f"Dates such as {example!r} may have the day or month first: {advice}.")
    chosen = readings[excess <= 0]
    warning = (
        f"Dates such as {example!r} are ambiguous, and were read with the "
        f"{'day' if excess <= 0 else 'month'} first: {advice} to say which is right."
    )
    return Stamps(chosen.values, (*chosen.warnings, warning))


def _uneven_steps(dates: pd.Series) -> int:
    steps = dates.drop_duplicates().sort_values().diff().dropna()
    return int((steps > 5 * steps.median()).sum())


def _to_datetime(text: pd.Series) -> Stamps:
    local = text.str.replace(_OFFSET, r"\1", regex=True)
    offsets = text[local != text].str.replace(".*" + _OFFSET, r"\2", regex=True)
    if offsets.nunique() <= 1:
        text = local
    dates = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
    other = dates.isna() & (text != "")
    if other.any():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about zone names, which are left out
            dates = pd.to_datetime(text, format="mixed", errors="coerce", utc=True)
    return Stamps(dates.dt.tz_localize(None), (_IN_UTC,) * (offsets.nunique() > 1))


_IN_UTC = "The time stamps change their offset from UTC, so times are given in UTC."


def _without_zone(dates: pd.Series) -> Stamps:
    if dates.dt.tz is None:
        return Stamps(dates)
    local, utc = dates.dt.tz_localize(None), dates.dt.tz_convert(None)
    return Stamps(local) if (local - utc).nunique() <= 1 else Stamps(utc, (_IN_UTC,))
