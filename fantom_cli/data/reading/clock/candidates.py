"""The columns that might be a table's clock, alone or together."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from fantom_cli.data.reading.cells import as_text
from fantom_cli.data.reading.clock.dates import to_days
from fantom_cli.data.reading.clock.dials import DAY, HOUR
from fantom_cli.data.reading.clock.stamps import (
    SAMPLE_CELLS,
    Spelt,
    Stamps,
    at_time,
    holds_clock_times,
    holds_dates,
    parse_stamps,
)
from fantom_cli.data.reading.clock.steps import (
    Trend,
    as_ticks,
    is_even,
    steps_within,
    ticks_steadily,
)
from fantom_cli.data.reading.columns import COUNTER_NAME

_UNIT = r"(?:[ _](?:s|sec|ms|us|ns|min|h|utc)| ?[(\[/].*)?"
_ONLY_TIME = (
    r"(?:(?:unix|epoch|elapsed)[ _]?)?(?:time[ _]?(?:stamp|step)?|date[ _]?(?:time)?|year)|unix"
    r"|(?:uhr)?zeit|datum|temps|tiempo|fecha|tijd|czas|время|时间|時間"
)
# These mean nothing but time. The others, among them no capital T, may also be a measurement.
SURE_TIME_NAME = re.compile(rf"(?i)(?:{_ONLY_TIME}){_UNIT}")
_TIME_NAME = re.compile(
    rf"(?i)(?:{_ONLY_TIME}|(?:(?:unix|epoch|elapsed)[ _]?)?"
    rf"(?:(?-i:t)|ts|epoch|elapsed|step|seconds?|day|millis|micros)){_UNIT}"
)


class Kind(IntEnum):
    """From the weakest claim to be time to the strongest."""

    COUNTER = 0  # bare numbers that tick steadily
    NAMED = 1  # numbers under a name like `time`
    CLOCK = 2
    DATE = 3


@dataclass(frozen=True)
class Candidate:
    names: tuple[str, ...]
    kind: Kind
    stamps: Stamps
    groups: np.ndarray  # (rows,) numbers the recordings

    @cached_property
    def ticks(self) -> np.ndarray:
        return as_ticks(self.stamps.values)

    @cached_property
    def steps(self) -> np.ndarray:
        return steps_within(self.ticks, self.groups)

    @cached_property
    def trend(self) -> Trend:
        return Trend.of(self.steps)

    @cached_property
    def even_once_sorted(self) -> bool:
        spacing = steps_within(self.ticks, self.groups, sort=True)
        return is_even(spacing[spacing > 0] if self.trend.falls else spacing)


def find_candidates(frame: pd.DataFrame, groups: np.ndarray, spelt: Spelt) -> list[Candidate]:
    if spelt.time_format:
        return list(_in_format(frame, groups, spelt))
    dates = [name for name in frame if holds_dates(frame[name])]
    clocks = [name for name in frame if holds_clock_times(frame[name])]
    found, joined = [], set()
    for name in dates:
        alone = Candidate((name,), Kind.DATE, parse_stamps(frame[name], spelt, groups), groups)
        if frame[name].dtype.kind in "iuf" and alone.stamps.values.dtype.kind != "M":
            continue
        found.append(_with_time_of_day(alone, frame, clocks, spelt))
        joined |= set(found[-1].names)
    for name in (name for name in frame if name not in joined):
        column = frame[name]
        if name in clocks:
            found.append(
                Candidate((name,), Kind.CLOCK, parse_stamps(column, spelt, groups), groups)
            )
        elif column.dtype.kind not in "iuf":
            continue
        elif calendar := _from_calendar_columns(frame, name, groups):
            found.append(calendar)
        elif _TIME_NAME.fullmatch(name.strip()):
            found.append(Candidate((name,), Kind.NAMED, parse_stamps(column), groups))
        elif is_counter(column, groups) and not _numbers_rows(column, groups):
            found.append(Candidate((name,), Kind.COUNTER, parse_stamps(column), groups))
    return found


def _numbers_rows(column: pd.Series, groups: np.ndarray) -> bool:
    """A row's number runs through the file, while a sample's starts again in each recording."""
    return bool(COUNTER_NAME.fullmatch(str(column.name))) and (not groups.any() or column.is_unique)


def is_counter(column: pd.Series | np.ndarray, groups: np.ndarray, may_wander: bool = True) -> bool:
    """Numbers that only count rows or time. The opening rows settle it for most columns."""
    values = column if isinstance(column, np.ndarray) else column.to_numpy(float, na_value=np.nan)
    opening = steps_within(values[: 10 * SAMPLE_CELLS], groups[: 10 * SAMPLE_CELLS])
    if Trend.of(opening).disorder > len(opening) / 4:
        return False
    return ticks_steadily(steps_within(values, groups), may_wander)


def _in_format(frame: pd.DataFrame, groups: np.ndarray, spelt: Spelt) -> Iterator[Candidate]:
    """The columns in the user's format, or else the neighbours that are in it together."""
    names = [name for name in frame if frame[name].dtype.kind not in "Mmb"]
    sample = frame.head(SAMPLE_CELLS)
    for options in ([(name,) for name in names], pairwise(names)):
        fitting = [
            own
            for own in options
            if parse_stamps(_join(sample, own), spelt).values.count() * 2 > sample[own[0]].count()
        ]
        for own in fitting:
            yield Candidate(own, Kind.DATE, parse_stamps(_join(frame, own), spelt, groups), groups)
        if fitting:
            return


def _join(frame: pd.DataFrame, names: tuple[str, ...]) -> pd.Series:
    if len(names) == 1:
        return frame[names[0]]
    day = as_text(frame[names[0]]).str.replace(r"[ T]0?0:00(?::00)?$|\.0$", "", regex=True)
    clock = as_text(frame[names[1]]).str.removeprefix("0 days ")
    return (day + " " + clock).rename(names[0])


def _with_time_of_day(
    date: Candidate, frame: pd.DataFrame, clocks: list[str], spelt: Spelt
) -> Candidate:
    """A date with the column that gives its hour. One date a row needs none, but may have it."""
    days, (name,) = date.stamps.values, date.names
    if days.dtype.kind != "M" or (days.dropna() != days.dropna().dt.normalize()).any():
        return date
    place = list(frame).index(name)
    joined = []
    for clock in sorted(clocks, key=lambda other: abs(list(frame).index(other) - place - 0.1)):
        stamps = parse_stamps(_join(frame, (name, clock)), spelt, date.groups)
        joined.append(Candidate((name, clock), Kind.DATE, stamps, date.groups))
    if fitting := [both for both in joined if _refines(both, date)]:
        return min(fitting, key=lambda both: both.stamps.fault is not None)
    return _with_hours(date, frame.iloc[:, place + 1 : place + 4]) or date


def _refines(both: Candidate, date: Candidate) -> bool:
    """A duration beside a date would put the rows of each day out of order, or space them oddly."""
    runs = date.trend.advances or date.trend.falls
    if runs and both.trend.disorder <= date.trend.disorder + 0.1 * (date.steps == 0).sum():
        return True
    repeats = (steps_within(date.ticks, date.groups, sort=True) == 0).any()
    return bool(repeats) and (both.even_once_sorted or not date.trend.advances)


def _from_calendar_columns(frame: pd.DataFrame, year: str, groups: np.ndarray) -> Candidate | None:
    """Neighbouring columns of year and month, or day of the year, and perhaps of finer parts."""
    if not _is_whole(frame[year], 1800, 2100):
        return None
    after = frame.iloc[:, list(frame).index(year) + 1 :]
    for largest in ((12,), (12, 31), (366,)):
        parts = [after[name] for name in after.columns[: len(largest)]]
        if len(parts) < len(largest) or not all(map(_is_whole, parts, (1, 1), largest)):
            continue
        years, first, *day = (part.to_numpy(dtype=int) for part in (frame[year], *parts))
        ones = np.ones_like(years)
        if largest == (366,):
            days = to_days(years, ones, ones) + (first - 1).astype("timedelta64[D]")
        else:
            days = to_days(years, first, day[0] if day else ones)
        names = (year, *after.columns[: len(parts)])
        date = Candidate(names, Kind.DATE, Stamps(at_time(days, 0 * ones)), groups)
        if _tells_rows_apart(date):
            return date
        if largest != (12,) and (finer := _with_hours(date, after.iloc[:, len(parts) :])):
            return finer
    return None


def _with_hours(date: Candidate, after: pd.DataFrame) -> Candidate | None:
    """Dates that repeat, with the next columns as hour (or 1430), minute and second."""
    if not (date.steps == 0).any():
        return None
    seconds = np.zeros(len(after))
    for count, (name, unit) in enumerate(zip(after, (HOUR, 60, 1), strict=False), start=1):
        if not _is_whole(after[name], 0, 2400 if count == 1 else 59):
            return None
        part = after[name].to_numpy(dtype=int)
        in_one = count == 1 and part.max() > DAY / HOUR
        seconds += part // 100 * HOUR + part % 100 * 60 if in_one else part * unit
        values = at_time(date.stamps.values.to_numpy(), seconds)
        stamps = Stamps(values, date.stamps.warnings, date.stamps.notes, date.stamps.fault)
        both = Candidate((*date.names, *after.columns[:count]), Kind.DATE, stamps, date.groups)
        if _tells_rows_apart(both):
            return both
    return None


def _is_whole(column: pd.Series, low: int, high: int) -> bool:
    return column.dtype.kind in "iuf" and all(
        not part.hasnans and part.between(low, high).all() and not (part % 1).any()
        for part in (column.head(1), column)
    )


def _tells_rows_apart(candidate: Candidate) -> bool:
    trend = candidate.trend
    runs = max(trend.forward, trend.back) > 0.95 * trend.total
    return runs and not candidate.stamps.values.hasnans and candidate.even_once_sorted
