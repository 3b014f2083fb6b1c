"""What a figure over time shows, at a bounded cost for any length. Nothing here draws."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fantom_cli.core.result import Result
from fantom_cli.core.series import Series
from fantom_cli.report.story import lines_of, main_pairs
from fantom_cli.report.style import shorten

MAX_STRIPES = 1_500
SHORT_GAP = 10  # rows
STRIP_HEIGHT = 0.55  # a variable's lane is 1 high


class Timeline(NamedTuple):
    """Everything is in time order."""

    series: Series  # only the variables to draw, which may be none
    labels: np.ndarray
    true_labels: np.ndarray | None = None  # numbered as the found regimes that they match

    @property
    def strips(self) -> dict[str, np.ndarray]:
        if self.true_labels is None:
            return {"regime": self.labels}
        return {"true regime": self.true_labels, "found regime": self.labels}

    @property
    def lanes(self) -> float:
        return self.series.n_variables + STRIP_HEIGHT * len(self.strips)

    def values(self) -> np.ndarray:
        """(rows, variables) with short gaps bridged, or a rarely read sensor has no line."""
        return self.series.bridged(max(SHORT_GAP, self.series.n_rows // 100)).values


class Departure(NamedTuple):
    """The variable that changed most, round the switch. Arrays are (rows,)."""

    series: Series  # that variable alone
    rows: np.ndarray  # in `series`
    expected: np.ndarray  # by the earlier mechanism
    band: np.ndarray  # twice the usual error
    against: int
    onset: int | None  # in `series`


def departure(result: Result, series: Series) -> Departure | None:
    pairs = main_pairs(result) if "expected" in result.tables and series.n_variables else []
    if not pairs or (expected := lines_of(result.tables["expected"], *pairs[0])).empty:
        return None
    top = lines_of(result.tables["changes"], *pairs[0]).iloc[0]
    rows = series_places(series, expected["row"])
    shown = series.select([top["variable"]]).between(rows[0], rows[-1] + 1)
    onset = series_places(series, [top["onset_row"]])[0] - rows[0]
    values = expected["expected"].to_numpy(), 2 * expected["deviation"].to_numpy()
    onset = onset if 0 <= onset < shown.n_rows else None
    return Departure(shown, rows - rows[0], *values, top["against"], onset)


def series_places(series: Series, rows: pd.Series | list[int]) -> np.ndarray:
    """Of rows that are numbered as in the input, each one's place in time order."""
    numbers = np.arange(series.n_rows) if series.source_rows is None else series.source_rows
    return pd.Index(numbers).get_indexer(rows)


def positions(series: Series) -> tuple[np.ndarray, dict[int, str] | None]:
    """(rows,) along the axis: the stamps, unless they restart or gaps would take most of the width.

    Where rows stand in for such stamps, a few of them come with labels.
    """
    time, rows = series.time, np.arange(series.n_rows)
    if time is None:
        return rows + (0 if series.source_rows is None else series.source_rows.min()), None
    steps = np.diff(time).astype(float)
    if len(steps) and (steps >= 0).all() and 0 < steps.sum() < 2 * len(time) * np.median(steps):
        return time, None
    labelled = np.linspace(0, 0.92 * rows[-1], 6).astype(int).tolist()
    return rows, {row: _stamp(series, time[row], row) for row in labelled}


def _stamp(series: Series, stamp: np.generic, row: int) -> str:
    is_date = stamp.dtype.kind == "M"
    text = f"{pd.Timestamp(stamp):%Y-%m-%d %H:%M:%S}" if is_date else f"{stamp:.10g}"
    text = text.removesuffix(" 00:00:00")
    return text if series.recording is None else f"{text}\n{shorten(str(series.recording[row]))}"


def stripes(labels: np.ndarray) -> dict[int, np.ndarray]:
    """For each regime, (stripes, 2) the first row and the one after the last."""
    starts = np.flatnonzero(np.diff(labels, prepend=-2))
    if len(starts) > MAX_STRIPES:  # thinner than a pixel: an even sample looks the same
        starts = np.unique(np.linspace(0, len(labels) - 1, MAX_STRIPES).astype(int))
        starts = starts[np.diff(labels[starts], prepend=-2) != 0]
    ends = np.column_stack([starts, np.append(starts[1:], len(labels))])
    return {regime: ends[labels[starts] == regime] for regime in np.unique(labels[starts]).tolist()}


def thinned(
    values: np.ndarray, breaks: tuple[int, ...], bins: int, exact: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """(points,) rows and (points, variables) values of lines that stop at breaks.

    Long ones keep the extremes of each bin, and each of the `exact` rows.
    """
    rows, cuts = np.arange(len(values)), np.array(breaks if len(breaks) <= bins else (), dtype=int)
    if len(rows) > 2 * bins:
        starts = np.union1d(np.linspace(0, len(rows), bins, endpoint=False).astype(int), cuts)
        starts = starts if exact is None else np.union1d(starts, exact)
        extremes = [way.reduceat(values, starts) for way in (np.fmin, np.fmax)]
        rows, cuts = np.repeat(starts, 2), 2 * np.searchsorted(starts, cuts)
        values = np.stack(extremes, axis=1).reshape(len(rows), values.shape[1])
    return np.insert(rows, cuts, rows[cuts]), np.insert(values, cuts, np.nan, axis=0)


def shown_range(values: np.ndarray) -> tuple[float, float] | None:
    """Without a few wild values, where they would flatten the others. None for a flat line."""
    known = values[np.isfinite(values)]
    if not len(known) or not np.ptp(known):
        return None
    low, high = np.quantile(known, [0.005, 0.995])
    if high > low:
        known = known.clip(1.5 * low - high / 2, 1.5 * high - low / 2)
    return float(known.min()), float(known.max())
