"""A recording's time as its reader knows it: dates for stamps, and lengths of time for rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from fantom_cli.data.preparation.grid import Grid
from fantom_cli.data.preparation.readings import ticks
from fantom_cli.report.words import counted, rounded

_EPOCH = (1e9, 4e9)  # seconds since 1970, from 2001 to 2096
_TICKS_A_SECOND = (1.0, 1e3, 1e6, 1e9)
_UNITS = (("days", 86_400), ("h", 3_600), ("min", 60), ("s", 1), ("ms", 1e-3))


class Clock(NamedTuple):
    """The length of a row. The default is for a recording without stamps."""

    step: float | None = None  # in the stamps' unit, which is seconds for dates
    ticks_a_second: float | None = None  # None where the stamps' unit is unknown

    @classmethod
    def of(cls, time: np.ndarray | None, grid: Grid | None) -> "Clock":
        if time is None or len(time) < 2:
            return cls()
        step = grid.step if grid else float(np.median(np.diff(ticks(time))))
        unit = 1.0 if time.dtype.kind == "M" else _epoch_ticks(time)
        return cls(step, unit) if step > 0 and (unit or step != 1) else cls()

    def duration(self, rows: float) -> str:
        """Such as "20 min", or else in rows."""
        if self.step is None or self.ticks_a_second is None:
            return f"{rows:,.6g} row{'' if rows == 1 else 's'}"
        seconds = rows * self.step / self.ticks_a_second
        unit, size = next((unit for unit in _UNITS if seconds >= 2 * unit[1]), _UNITS[-1])
        if seconds in (1, 60, 3_600):
            unit, size = next(unit for unit in _UNITS if unit[1] == seconds)
        return f"{round(seconds / size, 1 if seconds > 0.01 else 4):,g} {unit}" if rows else "0 s"

    def span(self, rows: float, steps: float | None = None) -> str:
        """Such as "20 rows (20 min)". Where rows were lost, they last for more `steps`."""
        in_rows = counted(rows, "row") if rows == int(rows) else f"{rows:,.6g} rows"
        if self.step is None or not rows:
            return in_rows
        if self.ticks_a_second is None:
            return f"{in_rows} ({rounded((steps or rows) * self.step)} in time)"
        return f"{in_rows} ({self.duration(steps or rows)})"


def as_dates(time: np.ndarray) -> np.ndarray | None:
    """The stamps as dates, if they are dates or counts since 1970. The latter are in UTC."""
    if time.dtype.kind == "M":
        return time
    unit = _epoch_ticks(time)
    return None if unit is None else (time * (1e6 / unit)).round().astype("datetime64[us]")


def row_namer(regimes: pd.DataFrame) -> Callable[[int], str]:
    """Names a row of `regimes.csv` by its stamp, without a date or an hour that all rows share."""
    time, part = regimes["time"], slice(None)
    dates, is_numbered = as_dates(time.to_numpy()), time.equals(regimes["row"])
    if time.dtype.kind == "M" and time.min().date() == time.max().date():
        part = slice(len("2024-03-01 "), None)
    elif time.dtype.kind == "M" and time.equals(time.dt.normalize()):
        part = slice(len("2024-03-01"))

    def name(row: int) -> str:
        stamp = time.iloc[row]
        if time.dtype.kind == "M":
            text = stamp.isoformat(" ", "milliseconds" if stamp.microsecond else "seconds")[part]
        elif dates is not None:
            text = f"{stamp_texts(dates[[row]])[0]} UTC"
        else:
            text = f"row {row:,}" if is_numbered else f"time {stamp:.15g}"
        return f"{text} of {regimes['recording'].iloc[row]}" if "recording" in regimes else text

    return name


def first_date(time: np.ndarray | None) -> str:
    """The day on which the stamps begin, if they are dates."""
    dates = None if time is None else as_dates(time)
    return "" if dates is None else str(dates.min().astype("datetime64[D]"))


def stamp_texts(time: np.ndarray) -> np.ndarray:
    """Each stamp as it was written, with no digit lost."""
    if time.dtype.kind != "M":
        return np.char.mod("%d" if time.dtype.kind in "iu" else "%.15g", time)
    units = ("D", "s", "ms", "us")
    unit = next((u for u in units if (time == time.astype(f"datetime64[{u}]")).all()), "us")
    return np.char.replace(time.astype(f"datetime64[{unit}]").astype(str), "T", " ")


def _epoch_ticks(time: np.ndarray) -> float | None:
    """The stamps' ticks in a second, if they seem to be counted since 1970."""
    first, last = time.min() / _EPOCH[0], time.max() / _EPOCH[1]
    return next((n for n in _TICKS_A_SECOND if last < n <= first), None)
