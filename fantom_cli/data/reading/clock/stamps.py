"""Reads a column of time stamps in the way under which it runs most steadily."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from fantom_cli.core.errors import InputError
from fantom_cli.data.reading.cells import MISSING, as_text, first_row, is_text, parse_numbers
from fantom_cli.data.reading.clock import spellings
from fantom_cli.data.reading.clock.spellings import DAY, HOUR, SAMPLE_CELLS, split_stamps, to_days
from fantom_cli.data.reading.clock.steps import Trend, as_ticks, count_uneven, steps_within

TYPOS = 2  # a reading that leaves this many more cells unread than another may still be right
_ISO = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?Z?"
_OVERRIDE = "dataset.time_format overrides that"


class Stamps(NamedTuple):
    values: pd.Series  # numbers or naive datetimes; missing where the cell is empty
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    fault: str | None = None  # the error to raise if the column is chosen as time


def stamp_kind(column: pd.Series) -> Literal["date", "time"] | None:
    """What most opening cells hold: a date, a time without a date, or neither."""
    if column.dtype.kind in "Mm":
        return "date" if column.dtype.kind == "M" else "time"
    opening = column.head(100 * SAMPLE_CELLS).dropna().head(SAMPLE_CELLS)
    if column.dtype.kind in "iuf":
        return None if _from_digits(opening) is None else "date"
    return _kind_of_text(tuple(t for cell in opening if (t := str(cell).strip()) not in MISSING))


@lru_cache(maxsize=64)  # a column is asked about once for each reading of the table
def _kind_of_text(cells: tuple[str, ...]) -> Literal["date", "time"] | None:
    if 2 * sum(is_text(cell) and bool(re.search("[0-9]", cell)) for cell in cells) <= len(cells):
        return None
    dates = split_stamps(pd.Series(cells, dtype="string")).dates
    if (dates == "").mean() > 0.5:
        return "time"
    readings = spellings.date_readings(dates).values()
    return "date" if any(np.isnat(days).mean() < 0.5 for days in readings) else None


def parse_stamps(
    column: pd.Series,
    groups: np.ndarray,
    day_first: bool | None = None,
    time_format: str | None = None,
) -> Stamps:
    """`groups` (rows,) numbers the recordings. Time may start again in each."""
    if column.dtype.kind == "M":
        return _without_zone(column)
    if column.dtype.kind == "m":
        return Stamps(column.dt.total_seconds())
    if column.dtype.kind in "iuf":
        if not time_format:
            return _from_numbers(column)
        digits = column.astype("string").str.removesuffix(".0")
        column = digits.str.zfill(digits.str.len().fillna(0).max())  # numbers lose leading zeros
    text = as_text(column)
    text = text.mask(text.isin(MISSING), "")
    if time_format:
        stamps = _from_format(text, time_format, groups)
    elif (kind := stamp_kind(column)) == "time":
        stamps = _from_times(text, groups)
    elif kind == "date":
        stamps = _from_iso(text) or _from_dates(text, day_first, groups)
    else:
        stamps = _from_numbers(parse_numbers(column)[0])
    if not (unread := stamps.values.isna() & (text != "")).any():
        return stamps
    return stamps._replace(
        fault=f"The time column {column.name!r} holds {text[unread].iloc[0]!r} in data row "
        f"{first_row(unread)}, which is not a time: correct it, give its spelling in "
        "dataset.time_format, or set dataset.time_column=none."
    )


def at_time(days: np.ndarray, seconds: np.ndarray) -> pd.Series:
    """Each day plus its seconds. NaN seconds count as 0."""
    micros = np.round(np.nan_to_num(seconds) * 1e6).astype("timedelta64[us]")
    return pd.Series(days.astype("datetime64[us]") + micros)


def _without_zone(dates: pd.Series) -> Stamps:
    if dates.dt.tz is None:
        return Stamps(dates)
    local, utc = dates.dt.tz_localize(None), dates.dt.tz_convert(None)
    return Stamps(local) if (local - utc).nunique() <= 1 else Stamps(utc, (spellings.IN_UTC,))


def _from_numbers(numbers: pd.Series) -> Stamps:
    if (dates := _from_digits(numbers.dropna())) is not None:
        return Stamps(dates.reindex(numbers.index))
    return Stamps(numbers.replace([np.inf, -np.inf], np.nan))


def _from_digits(numbers: pd.Series) -> pd.Series | None:
    """Dates written as 202401, 20240131 and so on down to seconds; None for other numbers."""
    if numbers.empty or not 190_001 <= numbers.min() <= numbers.max() < 1e14 or (numbers % 1).any():
        return None
    width = len(str(int(numbers.max())))
    digits = numbers.to_numpy(dtype=np.int64) * 10 ** (14 - width)
    month, day, hour, minute, second = (digits // 10**place % 100 for place in (8, 6, 4, 2, 0))
    year = digits // 10**10
    days = to_days(year, month, day + 1 if width == 6 else day)
    wrong = np.isnat(days) | (year < 1900) | (year > 2100) | (hour > 24) | (minute > 59)
    if width % 2 or wrong.any() or second.max() > 59:
        return None
    return at_time(days, HOUR * hour + 60 * minute + second).set_axis(numbers.index)


def _from_iso(text: pd.Series) -> Stamps | None:
    """The commonest spelling, at pandas' speed; None if it may come from a 12-hour clock."""
    if text.head(SAMPLE_CELLS).str.fullmatch(_ISO).all():
        with suppress(ValueError):
            stamps = _without_zone(pd.to_datetime(text, format="ISO8601"))
            if stamps.values.is_monotonic_increasing or stamps.values.dt.hour.max() > 12:
                return stamps
    return None


def _from_times(text: pd.Series, groups: np.ndarray) -> Stamps:
    """Seconds, for clock times or durations without a date."""
    parts = split_stamps(text)
    seconds = pd.Series(parts.seconds).where(parts.dates == "")
    readings = {}
    if parts.has_seconds or not parts.has_fraction:
        readings["" if parts.has_seconds else "hours:minutes"] = seconds
        if seconds.max() <= DAY:
            readings["a 24-hour clock"] = _unwrapped(seconds, DAY, groups)
        if parts.twelve_hours:
            readings["a 12-hour clock"] = _unwrapped(seconds, DAY / 2, groups)
    if not parts.has_seconds and (parts.has_fraction or seconds.max() < 60 * HOUR):
        readings["minutes:seconds"] = shorter = seconds // 60 + seconds % 60
        readings["minutes:seconds, turning each hour"] = _unwrapped(shorter, HOUR, groups)
    name = _steadiest(readings, groups)[0]
    note = f"Times such as {text[text != ''].iloc[0]!r} were read as {name}; {_OVERRIDE}."
    return Stamps(readings[name], notes=(note,) if name else ())


def _unwrapped(seconds: pd.Series, period: float, groups: np.ndarray) -> pd.Series:
    """A clock's readings, continued past each turn in the direction that most steps take."""
    trend = Trend.of(steps_within(seconds.to_numpy(), groups))
    direction = 1 if trend.forward >= trend.back else -1
    steps = seconds.groupby(groups).ffill().groupby(groups).diff()
    turns = direction * (direction * steps <= -period / 2).groupby(groups).cumsum()
    return seconds + period * (turns - turns.min())


def _from_dates(text: pd.Series, day_first: bool | None, groups: np.ndarray) -> Stamps:
    parts = split_stamps(text)
    shift, warnings = spellings.zone_shift(parts.zones)
    clocks = {"": parts.seconds}
    if parts.twelve_hours:
        clocks["a 12-hour clock"] = _with_afternoons(parts.seconds, parts.dates, groups)
    readings, described = {}, {}
    for order, days in spellings.date_readings(parts.dates, day_first).items():
        options = {
            clock: at_time(days, np.nan_to_num(seconds) - shift).mask(seconds > DAY)
            for clock, seconds in clocks.items()
        }
        clock = _steadiest(options, groups)[0]
        readings[order] = options[clock]
        described[order] = " with ".join(filter(None, (order, clock)))
    best = _steadiest(readings, groups)
    if not spellings.differ_in_day_first(best):  # the shorter span: Jan-01 to Jan-31 are days
        best.sort(key=lambda order: readings[order].max() - readings[order].min())
    values, name = readings[best[0]], described[best[0]]
    possible = [
        order
        for order, other in readings.items()
        if other.count() >= values.count() and not other.equals(values)
    ]
    tied = [order for order in best if order in possible]
    by_day = spellings.differ_in_day_first([best[0], *possible])
    advice = "set dataset.day_first=true or false" if by_day else "set dataset.time_format"
    dates = f"Dates such as {text[text != ''].iloc[0]!r}"
    if rivals := [order for order in tied if not readings[order].rank().equals(values.rank())]:
        return Stamps(values, fault=f"{dates} may be {name} or {rivals[0]}: {advice}.")
    if by_day or tied:
        doubt = f"{dates} are ambiguous, and were read as {name}: {advice} to say which is right."
        return Stamps(values, (*warnings, doubt))
    return Stamps(values, warnings, (f"{dates} were read as {name}; {_OVERRIDE}.",) if name else ())


def _with_afternoons(seconds: np.ndarray, dates: pd.Series, groups: np.ndarray) -> np.ndarray:
    """For a 12-hour clock beside dates. The afternoon starts where it goes back within a day."""
    on_dial, day = pd.Series(seconds % (DAY / 2)), pd.factorize(dates)[0]
    afternoon = (on_dial.groupby([groups, day]).diff() < 0).groupby([groups, day]).cummax()
    if afternoon.any() and not afternoon[day == 0].any():  # the first day began after noon
        afternoon[day == 0] = True
    return (on_dial + afternoon * DAY / 2).to_numpy()


def _from_format(text: pd.Series, time_format: str, groups: np.ndarray) -> Stamps:
    if not (codes := set(re.findall(r"%(.)", time_format))):
        raise InputError(f"dataset.time_format is {time_format!r}: write it like '%d.%m.%Y %H:%M'.")
    if yearless := codes.isdisjoint("YyGcx"):  # in a leap year, every day exists
        text, time_format = "1904 " + text, "%Y " + time_format
    try:
        dates = pd.to_datetime(text, format=time_format, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise InputError(f"dataset.time_format cannot be used: {error}.") from None
    seconds = (dates - dates.dt.normalize()).dt.total_seconds()
    if yearless and codes.isdisjoint("dmbBj"):
        half_day = "I" in codes and "p" not in codes
        period = DAY / 2 if half_day else DAY if codes & set("HI") else HOUR
        readings = {"as written": seconds, "unwrapped": _unwrapped(seconds, period, groups)}
        return Stamps(readings[_steadiest(readings, groups)[0]])
    years, months, days = np.nan_to_num([dates.dt.year, dates.dt.month, dates.dt.day]).astype(int)
    if yearless or "y" in codes:
        years = np.full_like(years, spellings.NO_YEAR) if yearless else years % 100
    notes = ("Times are given in UTC.",) if codes & set("zZ") else ()
    return Stamps(at_time(to_days(years, months, days), seconds.to_numpy()), notes=notes)


def _steadiest(readings: dict[str, pd.Series], groups: np.ndarray) -> list[str]:
    """The readings with the fewest steps against their direction, and of those the most even."""
    most = max(values.count() for values in readings.values())
    names = [name for name, values in readings.items() if values.count() >= most - TYPOS]
    if len(names) == 1:
        return names
    faults = {}
    for name in names:
        ticks, unread = as_ticks(readings[name]), most - readings[name].count()
        disorder = Trend.of(steps_within(ticks, groups)).disorder
        spacing = steps_within(ticks, groups, sort=True)
        # An unread cell counts twice, since it also takes a step out of the disorder.
        faults[name] = (disorder + 2 * unread, count_uneven(spacing[spacing > 0]))
    return [name for name in names if faults[name] == min(faults.values())]
