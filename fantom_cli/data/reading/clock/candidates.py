"""The columns that might be a table's clock, alone or together."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from fantom_cli.data.reading.cells import as_text
from fantom_cli.data.reading.clock import steps
from fantom_cli.data.reading.clock.spellings import HOUR, SAMPLE_CELLS
from fantom_cli.data.reading.clock.stamps import Stamps, at_time, parse_stamps, stamp_kind
from fantom_cli.data.reading.columns import COUNTER_NAME

_UNIT = r"(?:[ _](?:s|sec|ms|us|ns|min|h|utc)| ?[(\[/].*)?"
_ONLY_TIME = (
    r"(?:(?:unix|epoch|elapsed)[ _]?)?(?:time[ _]?(?:stamp|step)?|date[ _]?(?:time)?|year)|unix"
    r"|(?:uhr)?zeit|datum|temps|tiempo|fecha|tijd|czas|время|时间|時間"
)
_SURE_TIME_NAME = re.compile(rf"(?i)(?:{_ONLY_TIME}){_UNIT}")
# The further names may also be those of a measurement. A capital T is a temperature.
_TIME_NAME = re.compile(
    rf"(?i)(?:{_ONLY_TIME}|(?:(?:unix|epoch|elapsed)[ _]?)?"
    rf"(?:(?-i:t)|ts|epoch|elapsed|step|seconds?|day|millis|micros)){_UNIT}"
)


class Kind(IntEnum):
    """From the weakest claim to be time to the strongest."""

    COUNTER = 0  # numbers that tick steadily
    NAMED = 1  # numbers under a name like `time`
    TIME_OF_DAY = 2
    DATE = 3


@dataclass(frozen=True, eq=False)
class Clock:
    """Columns read as time. Those that are chosen get `sorts` and `others`."""

    names: tuple[str, ...]
    kind: Kind
    stamps: Stamps
    groups: np.ndarray  # (rows,) numbers the recordings
    sorts: bool = False  # whether it may change the order of the rows
    others: tuple[str, ...] = ()  # further columns that tell the time, and so are no variables

    @cached_property
    def ticks(self) -> np.ndarray:
        return steps.as_ticks(self.stamps.values)

    @cached_property
    def increments(self) -> np.ndarray:
        return steps.steps_within(self.ticks, self.groups)

    @cached_property
    def trend(self) -> steps.Trend:
        return steps.Trend.of(self.increments)

    @cached_property
    def even_once_sorted(self) -> bool:
        spacing = steps.steps_within(self.ticks, self.groups, sort=True)
        return steps.is_even(spacing[spacing > 0] if self.trend.falls else spacing)

    @property
    def has_time_name(self) -> bool:
        """Whether its name can mean nothing but time."""
        return bool(_SURE_TIME_NAME.fullmatch(self.names[0].strip()))

    @property
    def is_plain_number(self) -> bool:
        """Whether it may as well be a measurement or a row number."""
        return self.kind <= Kind.NAMED and not self.has_time_name


def find_candidates(frame: pd.DataFrame, groups: np.ndarray, day_first: bool | None) -> list[Clock]:
    kinds = {name: stamp_kind(frame[name]) for name in frame}
    times = [name for name in frame if kinds[name] == "time"]
    found = []
    for name in (name for name in frame if kinds[name] == "date"):
        date = Clock((name,), Kind.DATE, parse_stamps(frame[name], groups, day_first), groups)
        if date.stamps.values.dtype.kind == "M":
            found.append(_with_time_of_day(date, frame, times, day_first))
    for name, column in frame.drop(columns=[n for date in found for n in date.names]).items():
        if name in times:
            kind = Kind.TIME_OF_DAY
        elif column.dtype.kind not in "iuf":
            continue
        elif calendar := _from_calendar_columns(frame, name, groups):
            found.append(calendar)
            continue
        elif _TIME_NAME.fullmatch(name.strip()):
            kind = Kind.NAMED
        elif _counts_time(column, groups):
            kind = Kind.COUNTER
        else:
            continue
        found.append(Clock((name,), kind, parse_stamps(column, groups), groups))
    return found


def candidates_in_format(frame: pd.DataFrame, groups: np.ndarray, time_format: str) -> list[Clock]:
    """The columns that are written in the format, or else the neighbours that are so together."""

    def read(rows: pd.DataFrame, names: Sequence[str]) -> Stamps:
        return parse_stamps(_join(rows, names), groups[: len(rows)], time_format=time_format)

    def fitting(options: Iterator[tuple[str, ...]]) -> Iterator[Clock]:
        for names in options:
            if read(sample, names).values.count() > sample[names[0]].count() / 2:
                yield Clock(names, Kind.DATE, read(frame, names), groups)

    sample = frame.head(SAMPLE_CELLS)
    usable = [name for name in frame if frame[name].dtype.kind not in "Mmb"]
    return list(fitting((name,) for name in usable)) or list(fitting(pairwise(usable)))


def _counts_time(column: pd.Series, groups: np.ndarray) -> bool:
    """A row number runs through the file, while a sample number restarts in each recording."""
    if COUNTER_NAME.fullmatch(str(column.name)) and (not groups.any() or column.is_unique):
        return False
    return steps.is_counter(column.to_numpy(dtype=float), groups)


def _join(frame: pd.DataFrame, names: Sequence[str]) -> pd.Series:
    if len(names) == 1:
        return frame[names[0]]
    first, *rest = (as_text(frame[name]).str.removeprefix("0 days ") for name in names)
    return first.str.replace(r"[ T]0?0:00(?::00)?$|\.0$", "", regex=True).str.cat(rest, sep=" ")


def _with_time_of_day(
    date: Clock, frame: pd.DataFrame, times: list[str], day_first: bool | None
) -> Clock:
    """Joins a date to the nearest of the columns `times` that gives its hour, if one does."""
    days, place = date.stamps.values.dropna(), frame.columns.get_loc(date.names[0])
    if (days != days.dt.normalize()).any():
        return date
    joined = []
    for time in sorted(times, key=lambda name: abs(frame.columns.get_loc(name) - place - 0.1)):
        names = (*date.names, time)
        stamps = parse_stamps(_join(frame, names), date.groups, day_first)
        joined.append(replace(date, names=names, stamps=stamps))
    if fitting := [both for both in joined if _refines(both, date)]:
        return min(fitting, key=lambda both: both.stamps.fault is not None)
    return _with_hours(date, frame.iloc[:, place + 1 :]) or date


def _refines(both: Clock, date: Clock) -> bool:
    """A duration beside a date would put the rows of each day out of order, or space them oddly."""
    allowed = date.trend.disorder + 0.1 * (date.increments == 0).sum()
    if (date.trend.advances or date.trend.falls) and both.trend.disorder <= allowed:
        return True
    repeats = (steps.steps_within(date.ticks, date.groups, sort=True) == 0).any()
    return bool(repeats) and (both.even_once_sorted or not date.trend.advances)


def _from_calendar_columns(frame: pd.DataFrame, year: str, groups: np.ndarray) -> Clock | None:
    """A column of years, followed by the month, the month and day, or the day of the year."""
    if not _is_whole(frame[year], 1800, 2100):
        return None
    frame = frame.loc[:, year:]
    for time_format, largest in {"%Y %m": [12], "%Y %m %d": [12, 31], "%Y %j": [366]}.items():
        names = tuple(frame.columns[: len(largest) + 1])
        limits = zip(names[1:], largest, strict=False)
        if sum(_is_whole(frame[name], 1, high) for name, high in limits) < len(largest):
            continue
        text = _join(frame[list(names)].astype(int), names)
        date = Clock(names, Kind.DATE, parse_stamps(text, groups, None, time_format), groups)
        if _tells_rows_apart(date):
            return date
        if time_format != "%Y %m" and (finer := _with_hours(date, frame.iloc[:, len(names) :])):
            return finer
    return None


def _with_hours(date: Clock, after: pd.DataFrame) -> Clock | None:
    """Dates that repeat, with the next columns as the hour (14 or 1430), minute and second."""
    if not (date.increments == 0).any():
        return None
    for name, unit in zip(after, (HOUR, 60, 1), strict=False):
        if not _is_whole(after[name], 0, 2400 if unit == HOUR else 59):
            return None
        part = after[name].to_numpy(dtype=int)
        has_minutes = unit == HOUR and part.max() > 24
        seconds = part // 100 * HOUR + part % 100 * 60 if has_minutes else part * unit
        stamps = date.stamps._replace(values=at_time(date.stamps.values.to_numpy(), seconds))
        if _tells_rows_apart(date := replace(date, names=(*date.names, name), stamps=stamps)):
            return date
    return None


def _is_whole(column: pd.Series, low: int, high: int) -> bool:
    return column.dtype.kind in "iuf" and column.between(low, high).all() and not (column % 1).any()


def _tells_rows_apart(clock: Clock) -> bool:
    runs = max(clock.trend.forward, clock.trend.back) > 0.95 * clock.trend.total
    return runs and not clock.stamps.values.hasnans and clock.even_once_sorted
