"""A column of time stamps as numbers or datetime64, in the reading under which it runs steadily."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pandas as pd

from fantom_cli.core.errors import InputError
from fantom_cli.data.reading.cells import MISSING, as_text, is_number, parse_numbers
from fantom_cli.data.reading.clock import dials
from fantom_cli.data.reading.clock.dates import NO_YEAR, date_readings, to_days
from fantom_cli.data.reading.clock.steps import Trend, as_ticks, count_uneven, steps_within

SAMPLE_CELLS = 100
TYPOS = 2  # a reading that leaves this many more cells unread than another may still be right
_ISO = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?Z?"
_BY_DAY = {"day-month", "month-day"}  # the orders that `day_first` settles
_OVERRIDE = "dataset.time_format overrides that"


@dataclass(frozen=True)
class Spelt:
    """What the user says of the stamps."""

    day_first: bool | None = None
    time_format: str | None = None


@dataclass(frozen=True)
class Stamps:
    values: pd.Series  # floats, integers or naive datetimes; missing where the cell is empty
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    fault: str | None = None  # why the column cannot serve as time, should it be chosen


def holds_dates(column: pd.Series) -> bool:
    if column.dtype.kind in "iuf":
        return _from_digits(column.dropna().head(SAMPLE_CELLS)) is not None
    return column.dtype.kind == "M" or _shares(_sample(column))[0] > 0.5


def holds_clock_times(column: pd.Series) -> bool:
    return column.dtype.kind == "m" or _shares(_sample(column))[1] > 0.5


def _sample(column: pd.Series) -> tuple[str, ...]:
    if column.dtype.kind != "O":
        return ()
    opening = column.head(100 * SAMPLE_CELLS).dropna().head(SAMPLE_CELLS).tolist()
    return tuple(text for cell in opening if (text := str(cell).strip()) not in MISSING)


@lru_cache(maxsize=64)
def _shares(cells: tuple[str, ...]) -> tuple[float, float]:
    """Of the cells that hold a date, and of those that hold only a time."""
    if 2 * sum(not is_number(cell) and bool(re.search("[0-9]", cell)) for cell in cells) <= len(
        cells
    ):
        return 0.0, 0.0
    dates = dials.split_stamps(pd.Series(cells, dtype="string")).dates
    readings = date_readings(dates, None).values()
    return max(float((~np.isnat(days)).mean()) for days in readings), float((dates == "").mean())


def _text(column: pd.Series) -> pd.Series:
    text = as_text(column)
    return text.mask(text.isin(MISSING), "")


def parse_stamps(
    column: pd.Series, spelt: Spelt | None = None, groups: np.ndarray | None = None
) -> Stamps:
    """`groups` (rows,) numbers the recordings, in each of which time runs on its own."""
    spelt = spelt or Spelt()
    groups = np.zeros(len(column), dtype=int) if groups is None else groups
    if column.dtype.kind == "M":
        return _without_zone(column)
    if column.dtype.kind == "m":
        return Stamps(column.dt.total_seconds())
    if column.dtype.kind in "iuf" and not spelt.time_format:
        return Stamps(_from_numbers(column))
    text = _text(_digits(column) if column.dtype.kind in "iuf" else column)
    if spelt.time_format:
        stamps = _from_format(text, spelt.time_format, groups)
    elif holds_clock_times(column):
        stamps = _from_clock(text, groups)
    elif holds_dates(column):
        stamps = _from_iso(text) or _from_dates(text, spelt.day_first, groups)
    else:
        stamps = Stamps(_from_numbers(parse_numbers(column)[0]))
    unread = np.flatnonzero(stamps.values.isna().to_numpy() & (text != "").to_numpy(dtype=bool))
    if not len(unread):
        return stamps
    fault = (
        f"The time column {column.name!r} holds {text.iloc[unread[0]]!r} in data row "
        f"{unread[0] + 1}, which is not a time: correct it, give its spelling in "
        "dataset.time_format, or set dataset.time_column=none."
    )
    return replace(stamps, fault=fault)


def _from_numbers(column: pd.Series) -> pd.Series:
    numbers = column.astype(float) if column.hasnans else pd.Series(column.to_numpy())
    dates = _from_digits(numbers.dropna())
    if dates is not None:
        return dates.reindex(numbers.index)
    return numbers.replace([np.inf, -np.inf], np.nan)


def _from_digits(numbers: pd.Series) -> pd.Series | None:
    """202401, 20240131 and so on to seconds. As numbers they would leave gaps at each turn."""
    if numbers.empty or not 190_001 <= numbers.min() <= numbers.max() < 1e14 or (numbers % 1).any():
        return None
    width = len(str(int(numbers.max())))
    digits = numbers.to_numpy(dtype=np.int64) * 10 ** (14 - width)
    month, day, hour, minute, second = (digits // 10**place % 100 for place in (8, 6, 4, 2, 0))
    year = digits // 10**10
    if (
        width % 2
        or ((year < 1900) | (year > 2100) | (hour > 24) | (minute > 59) | (second > 59)).any()
    ):
        return None
    days = to_days(year, month, day + (width == 6))
    seconds = dials.HOUR * hour + 60 * minute + second
    return None if np.isnat(days).any() else at_time(days, seconds).set_axis(numbers.index)


def at_time(days: np.ndarray, seconds: np.ndarray) -> pd.Series:
    micros = np.round(np.nan_to_num(seconds) * 1e6).astype("timedelta64[us]")
    return pd.Series(days.astype("datetime64[us]") + micros)


def _digits(numbers: pd.Series) -> pd.Series:
    """With the leading zeros that were lost when the cells were read as numbers."""
    text = numbers.astype("string").str.removesuffix(".0")
    return text.str.zfill(int(text.str.len().max())) if text.notna().any() else text


def _from_iso(text: pd.Series) -> Stamps | None:
    """The commonest spelling, at the library's speed."""
    if not text.head(SAMPLE_CELLS).str.fullmatch(_ISO).all():
        return None
    with suppress(ValueError):
        stamps = _without_zone(pd.to_datetime(text, format="ISO8601"))
        if stamps.values.is_monotonic_increasing or stamps.values.dt.hour.max() > 12:
            return stamps
    return None


def _from_clock(text: pd.Series, groups: np.ndarray) -> Stamps:
    dial = dials.split_stamps(text)
    dial = replace(dial, seconds=np.where(dial.dates == "", dial.seconds, np.nan))
    readings = {name: pd.Series(own) for name, own in dials.clock_readings(dial, groups).items()}
    name = _steadiest(readings, groups)[0]
    note = f"Times such as {_example(text)!r} were read as {name}; {_OVERRIDE}."
    return Stamps(readings[name], notes=(note,) * bool(name))


def _from_dates(text: pd.Series, day_first: bool | None, groups: np.ndarray) -> Stamps:
    dial = dials.split_stamps(text)
    clocks = {"": np.where(dial.seconds > dials.DAY, np.inf, dial.seconds)}
    if dial.twelve_hours:
        clocks["a 12-hour clock"] = dials.with_afternoons(dial.seconds, dial.dates, groups)
    readings, orders = {}, {}
    for order, days in date_readings(dial.dates, day_first).items():
        for clock, seconds in clocks.items():
            name = " with ".join(filter(None, (order, clock)))
            on_clock = np.where(np.isinf(seconds), np.datetime64("NaT"), days)
            readings[name] = at_time(on_clock, np.nan_to_num(seconds, posinf=0) - dial.shift)
            orders[name] = order
    best = _steadiest(readings, groups)
    if len({orders[name][:9] for name in best} & _BY_DAY) < 2:  # Jan-01 to Jan-31 are no years
        best.sort(key=lambda name: readings[name].max() - readings[name].min())
    name, *tied = best
    values, example = readings[name], _example(text)
    others = [
        other
        for other, own in readings.items()
        if orders[other] != orders[name] and own.count() >= values.count()
        if not own.equals(values) and other == orders[other]
    ]
    by_day = {orders[other][:9] for other in (name, *others)} >= _BY_DAY
    advice = "set dataset.day_first=true or false" if by_day else "set dataset.time_format"
    if rivals := [o for o in tied if o in others and not readings[o].rank().equals(values.rank())]:
        fault = f"Dates such as {example!r} may be {name} or {rivals[0]}: {advice}."
        return Stamps(values, fault=fault)
    if by_day or set(tied) & set(others):
        warning = (
            f"Dates such as {example!r} are ambiguous, and were read as {name}: {advice} to say "
            "which is right."
        )
        return Stamps(values, (*dial.warnings, warning))
    note = f"Dates such as {example!r} were read as {name}; {_OVERRIDE}."
    return Stamps(values, dial.warnings, (note,) * bool(name))


def _example(text: pd.Series) -> str:
    return text.iloc[int((text != "").to_numpy(dtype=bool).argmax())]


def _steadiest(readings: dict[str, pd.Series], groups: np.ndarray) -> list[str]:
    """The readings that run one way in the file most nearly, and of those the most even."""
    most = max(values.count() for values in readings.values())
    complete = {name: own for name, own in readings.items() if own.count() >= most - TYPOS}
    if len(complete) == 1:
        return list(complete)
    faults = {}
    for name, values in complete.items():
        ticks = as_ticks(values)
        disorder = Trend.of(steps_within(ticks, groups)).disorder
        spacing = steps_within(ticks, groups, sort=True)
        # Twice, since an unread cell also takes a step out of the count.
        faults[name] = (disorder + 2 * (most - values.count()), count_uneven(spacing[spacing > 0]))
    return [name for name in faults if faults[name] == min(faults.values())]


def _from_format(text: pd.Series, spelling: str, groups: np.ndarray) -> Stamps:
    codes = set(re.findall(r"%(.)", spelling))
    if not codes:
        raise InputError(f"dataset.time_format is {spelling!r}: write it like '%d.%m.%Y %H:%M'.")
    yearless = not codes & set("YyGcx")
    if yearless:  # in a leap year, every day exists
        text, spelling = "1904 " + text, "%Y " + spelling
    try:
        dates = pd.to_datetime(text, format=spelling, errors="coerce", utc=True).dt.tz_localize(
            None
        )
    except (ValueError, re.error) as error:
        raise InputError(f"dataset.time_format cannot be used: {error}.") from None
    seconds = (dates - dates.dt.normalize()).dt.total_seconds().to_numpy()
    if yearless and not codes & set("dmbBj"):
        half_day = "I" in codes and "p" not in codes
        period = dials.DAY / 2 if half_day else dials.DAY if codes & set("HI") else dials.HOUR
        readings = {"": seconds, "unwound": dials.unwound(seconds, period, groups)}
        columns = {name: pd.Series(own) for name, own in readings.items()}
        return Stamps(columns[_steadiest(columns, groups)[0]])
    years, months, days = (
        part.fillna(0).to_numpy(dtype=int) for part in (dates.dt.year, dates.dt.month, dates.dt.day)
    )
    years = np.full_like(years, NO_YEAR) if yearless else years % 100 if "y" in codes else years
    note = ("Times are given in UTC.",) * bool(codes & set("zZ"))
    return Stamps(at_time(to_days(years, months, days), seconds), notes=note)


def _without_zone(dates: pd.Series) -> Stamps:
    if dates.dt.tz is None:
        return Stamps(dates)
    local, utc = dates.dt.tz_localize(None), dates.dt.tz_convert(None)
    return Stamps(local) if (local - utc).nunique() <= 1 else Stamps(utc, (dials.IN_UTC,))
