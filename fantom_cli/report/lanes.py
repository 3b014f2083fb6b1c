"""The description of a chart over time, which the page and matplotlib both draw.

It has a bounded size for any length. Rows are places on its `TimeAxis`.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fantom_cli.core.series import Series
from fantom_cli.report.clock import as_dates, stamp_texts
from fantom_cli.report.style import BLUE, INK, regime_colour, shorten

MAX_STRIPES, MAX_NAMED_REGIMES, MAX_BREAKS = 1_500, 10, 100
SHORT_GAP = 10  # rows
_FEW_ROWS = 80  # up to which each reading gets a dot


class TimeAxis(NamedTuple):
    series: Series  # without variables
    x: np.ndarray  # (rows + 1,) dates or numbers: where each row starts, and where the last ends
    title: str
    ticks: dict[int, str]  # the only ones, where rows stand in for the stamps

    @classmethod
    def of(cls, series: Series) -> "TimeAxis":
        """Along the stamps, unless they restart or gaps would take most of the width."""
        series, time, rows = series.select([]), series.time, np.arange(series.n_rows + 1)
        if time is None:
            first = 0 if series.source_rows is None else series.source_rows.min()
            return cls(series, rows + first, "row", {})
        steps = np.diff(time).astype(float)
        if len(steps) and (steps >= 0).all() and 0 < steps.sum() < 2 * len(time) * np.median(steps):
            dates = as_dates(time)
            x = time if dates is None else dates
            title = "time" if dates is None else "UTC" * (dates is not time)
            return cls(series, np.append(x, x[-1] + np.median(np.diff(x))), title, {})
        axis, labelled = cls(series, rows, "", {}), np.linspace(0, 0.92 * rows[-2], 6).astype(int)
        return axis._replace(
            ticks=dict(zip(labelled.tolist(), axis.moments(labelled), strict=True))
        )

    def moments(self, rows: np.ndarray) -> np.ndarray:
        """Each row's stamp as text. Further lines give the date of a count, and the recording."""
        time, recording = self.series.time, self.series.recording
        if time is None:
            return np.char.add("row ", stamp_texts(self.x[rows]))
        texts = stamp_texts(time[rows])
        if time.dtype.kind != "M" and (dates := as_dates(time)) is not None:
            texts = texts + "\n" + stamp_texts(dates[rows]) + " UTC"
        if recording is not None:
            texts = texts + "\n" + np.array([shorten(str(name)) for name in recording[rows]])
        return texts


class Line(NamedTuple):
    rows: np.ndarray
    values: np.ndarray  # NaN where it is broken
    label: str = ""  # in the legend
    colour: str = INK
    is_rule: bool = False  # a limit, and no reading

    @property
    def width(self) -> float:
        return 0.7 if self.colour == INK else 1.4

    @property
    def has_dots(self) -> bool:
        return not self.is_rule and len(self.rows) <= (_FEW_ROWS if self.colour == INK else 1)


class Band(NamedTuple):
    rows: np.ndarray
    low: np.ndarray
    high: np.ndarray
    label: str = ""
    colour: str = BLUE
    is_range: bool = False  # of the readings from each of its rows to the next


class Lane(NamedTuple):
    title: str
    marks: list[Line | Band]  # the first line is on top
    limits: tuple[float, float] | None = None
    colour: str = INK  # of the title
    is_log: bool = False


class Stripes(NamedTuple):
    """Stretches of time in one colour."""

    ends: np.ndarray  # (stripes, 2) the first row and the one after the last
    colour: str
    label: str = ""


class Rule(NamedTuple):
    """Upright lines through all lanes."""

    rows: list[int]
    label: str
    colour: str = INK


@dataclass(frozen=True)
class TimeChart:
    axis: TimeAxis
    lanes: list[Lane]
    strips: dict[str, list[Stripes]] = field(default_factory=dict)  # by name, above the lanes
    shading: list[Stripes] = field(default_factory=list)  # behind the lanes
    rules: list[Rule] = field(default_factory=list)


def readings(
    series: Series, name: str, most: int, label: str = "", exact: np.ndarray | None = None
) -> Line | Band:
    """A line through each reading if there are at most `most`, and else their range as a band.

    The band has a quarter as many bins, and keeps each of the `exact` rows apart.
    """
    column = series.select([name])
    values, rows = column.values[:, 0], np.arange(series.n_rows)
    # A line runs on through a short gap, or a rarely read sensor would have none.
    is_long_gap = np.isnan(column.bridged(max(SHORT_GAP, len(rows) // 100)).values[:, 0])
    is_drawn = np.isfinite(values) | is_long_gap
    rows = rows[is_drawn]
    cuts = np.array(series.breaks if len(series.breaks) <= most // 4 else (), dtype=int)
    if len(rows) <= most:
        at = np.searchsorted(rows, cuts)
        return Line(np.insert(rows, at, cuts), np.insert(values[rows], at, np.nan), label)
    starts = np.union1d(rows[np.linspace(0, len(rows) - 1, most // 4).astype(int)], cuts)
    if exact is not None:
        starts = np.union1d(starts, exact[is_drawn[exact]])
    at = np.searchsorted(starts, cuts)
    low, high = (np.insert(way.reduceat(values, starts), at, np.nan) for way in (np.fmin, np.fmax))
    return Band(np.insert(starts, at, cuts), low, high, label, INK, is_range=True)


def stripes(labels: np.ndarray) -> dict[int, np.ndarray]:
    """For each label, (stripes, 2) the first row and the one after the last."""
    starts = np.flatnonzero(np.diff(labels, prepend=-2))
    if len(starts) > MAX_STRIPES:  # thinner than a pixel: an even sample looks the same
        starts = np.unique(np.linspace(0, len(labels) - 1, MAX_STRIPES).astype(int))
        starts = starts[np.diff(labels[starts], prepend=-2) != 0]
    ends = np.column_stack([starts, np.append(starts[1:], len(labels))])
    return {label: ends[labels[starts] == label] for label in np.unique(labels[starts]).tolist()}


def regime_stripes(labels: np.ndarray, is_named: bool = True) -> list[Stripes]:
    found = []
    for regime, ends in stripes(labels).items():
        label = f"regime {regime}" if regime >= 0 else "no answer"
        has_label = is_named and regime < MAX_NAMED_REGIMES
        found.append(Stripes(ends, regime_colour(regime), label if has_label else ""))
    return found


def gaps(series: Series) -> list[Rule]:
    is_drawn = 0 < len(series.breaks) <= MAX_BREAKS
    return [Rule(list(series.breaks), "gap or new recording")] if is_drawn else []


def usual_range(values: np.ndarray) -> tuple[float, float] | None:
    """Without a few wild values, where they would flatten the others. None for a flat line."""
    known = values[np.isfinite(values)]
    if not len(known) or not np.ptp(known):
        return None
    low, high = np.quantile(known, [0.001, 0.999])
    if high > low:
        known = known.clip(1.5 * low - high / 2, 1.5 * high - low / 2)
    margin = 0.04 * np.ptp(known)
    return float(known.min() - margin), float(known.max() + margin)
