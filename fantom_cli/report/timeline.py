"""Draws the series in the user's own time, shaded by regime, at a bounded cost for any length."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator

from fantom_cli.core.series import Series
from fantom_cli.report.style import FAINT, INK, MUTED, regime_colour, shorten

BINS = 450
MAX_STRIPES = 1_500
MAX_LEGEND = 10
SHORT_GAP = 10  # rows
STRIP_HEIGHT = 0.55  # a variable's lane is 1 high


class Timeline(NamedTuple):
    """Everything is in time order."""

    series: Series  # only the variables to draw, which may be none
    labels: np.ndarray
    true_labels: np.ndarray | None = None  # numbered as the found regimes that they match

    @property
    def lanes(self) -> float:
        return self.series.n_variables + STRIP_HEIGHT * (1 + (self.true_labels is not None))


def draw_timeline(axes: Axes, timeline: Timeline) -> None:
    series = timeline.series
    x = set_time_axis(axes, series)
    edges = np.append(x, x[-1] + np.median(np.diff(x)) if len(x) > 1 else x[-1] + 1)
    axes.set(xlim=(edges[0], edges[-1]), ylim=(timeline.lanes, 0), yticks=[])
    axes.spines[["left", "right", "top"]].set_visible(False)
    axes.spines["bottom"].set_color(MUTED)
    axes.tick_params(colors=MUTED, labelsize=8.5)

    strips = {"regime": timeline.labels}
    if timeline.true_labels is not None:
        strips = {"true regime": timeline.true_labels, "found regime": timeline.labels}
    for place, (name, labels) in enumerate(strips.items()):
        _shade(axes, edges, labels, (place + 0.08) * STRIP_HEIGHT, (place + 0.92) * STRIP_HEIGHT, 1)
        _name_lane(axes, name, (place + 0.5) * STRIP_HEIGHT, MUTED)
    top = len(strips) * STRIP_HEIGHT
    _shade(axes, edges, timeline.labels, top, timeline.lanes, 0.14)
    # A line needs two readings in a row, so a sensor that reports now and then would not show.
    series = series.bridged(max(SHORT_GAP, series.n_rows // 100))
    for lane, name in enumerate(series.names):
        at, values = _trace(x, series.values[:, lane], series.breaks)
        axes.add_artist(Line2D(at, top + lane + 0.92 - 0.84 * values, color=INK, linewidth=0.5))
        _name_lane(axes, shorten(name), top + lane + 0.5, INK)
    _draw_legend(axes, timeline.labels, _mark_breaks(axes, x, series.breaks, timeline.lanes))


def set_time_axis(axes: Axes, series: Series, ticks: tuple[int, int] = (4, 10)) -> np.ndarray:
    """(rows,) positions: the stamps, unless they restart or gaps would take most of the width."""
    time = series.time
    if time is not None and len(time) > 1:
        is_date = time.dtype.kind == "M"
        x = dates.date2num(time) if is_date else time.astype(float)
        steps = np.diff(x)
        if (steps >= 0).all() and 0 < x[-1] - x[0] < 2 * len(x) * np.median(steps):
            if is_date:
                locator = dates.AutoDateLocator(minticks=ticks[0], maxticks=ticks[1])
                axes.xaxis.set_major_locator(locator)
                axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
            else:
                axes.ticklabel_format(axis="x", useOffset=False, scilimits=(-5, 11))
                axes.set_xlabel("time", color=MUTED, size=8.5)
            return x
    if time is None:
        axes.xaxis.set_major_locator(MaxNLocator(ticks[1], integer=True, steps=[1, 2, 5, 10]))
        axes.ticklabel_format(axis="x", style="plain")
        axes.set_xlabel("row", color=MUTED, size=8.5)
        first = 0 if series.source_rows is None else series.source_rows.min()
        return first + np.arange(series.n_rows, dtype=float)
    rows = np.linspace(0, 0.92 * (series.n_rows - 1), ticks[1] * 3 // 5).astype(int)
    axes.set_xticks(rows, [_stamp(series, time, row) for row in rows], parse_math=False)
    return np.arange(series.n_rows, dtype=float)


def _stamp(series: Series, time: np.ndarray, row: int) -> str:
    stamp = time[row]
    text = f"{pd.Timestamp(stamp):%Y-%m-%d %H:%M:%S}" if time.dtype.kind == "M" else f"{stamp:.10g}"
    text = text.removesuffix(" 00:00:00")
    return text if series.recording is None else f"{text}\n{shorten(str(series.recording[row]))}"


def _shade(
    axes: Axes, edges: np.ndarray, labels: np.ndarray, top: float, bottom: float, alpha: float
) -> None:
    starts = np.flatnonzero(np.diff(labels, prepend=-2))
    if len(starts) > MAX_STRIPES:  # thinner than a pixel: an even sample looks the same
        starts = np.unique(np.linspace(0, len(labels) - 1, MAX_STRIPES).astype(int))
        starts = starts[np.diff(labels[starts], prepend=-2) != 0]
    lefts, rights = edges[starts], edges[np.append(starts[1:], len(labels))]
    for regime in np.unique(labels[starts]):
        own = labels[starts] == regime
        corners = np.empty((own.sum(), 4, 2))
        corners[..., 0] = np.column_stack([lefts[own], rights[own], rights[own], lefts[own]])
        corners[..., 1] = top, top, bottom, bottom
        path = Path.make_compound_path_from_polys(corners)
        axes.add_artist(PathPatch(path, color=regime_colour(regime), alpha=alpha, linewidth=0))


def _trace(x: np.ndarray, values: np.ndarray, breaks: tuple[int, ...]) -> tuple[np.ndarray, ...]:
    """A line from 0 to 1 that stops at breaks. A long one keeps the extremes of each bin."""
    cuts = np.array(breaks if len(breaks) <= BINS else (), dtype=int)
    if len(x) > 2 * BINS:
        starts = np.union1d(np.linspace(0, len(x), BINS, endpoint=False).astype(int), cuts)
        low, high = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
        x, values = np.repeat(x[starts], 2), np.column_stack([low, high]).ravel()
        cuts = 2 * np.searchsorted(starts, cuts)
    known = values[np.isfinite(values)]
    if len(known) and np.ptp(known) > 0:
        # A few wild values are cut off, where they would flatten all the others.
        low, high = np.quantile(known, [0.005, 0.995])
        if high > low:
            values = np.clip(values, 1.5 * low - high / 2, 1.5 * high - low / 2)
        values = (values - np.nanmin(values)) / (np.nanmax(values) - np.nanmin(values))
    else:
        values = np.where(np.isfinite(values), 0.5, np.nan)
    return np.insert(x, cuts, np.nan), np.insert(values, cuts, np.nan)


def _name_lane(axes: Axes, name: str, y: float, colour: str) -> None:
    beside = axes.get_yaxis_transform()
    axes.text(-0.008, y, name, ha="right", va="center", size=8.5, color=colour, transform=beside)


def _mark_breaks(axes: Axes, x: np.ndarray, breaks: tuple[int, ...], height: float) -> list[Line2D]:
    if not 0 < len(breaks) <= 100:
        return []
    ends = np.tile([0, height, np.nan], len(breaks))
    line = Line2D(np.repeat(x[list(breaks)], 3), ends, color=INK, linewidth=0.8, linestyle=":")
    line.set_label("gap or new recording")
    axes.add_artist(line)
    return [line]


def _draw_legend(axes: Axes, labels: np.ndarray, others: list[Line2D]) -> None:
    regimes = np.flatnonzero(np.bincount(labels[labels >= 0]))[:MAX_LEGEND]
    handles = [Patch(color=regime_colour(regime), label=f"regime {regime}") for regime in regimes]
    if (labels < 0).any():
        handles.append(Patch(color=FAINT, label="no answer"))
    axes.legend(
        handles=[*handles, *others],
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=MAX_LEGEND + 2,
        frameon=False,
        fontsize=8.5 if len(handles) < 8 else 7,
        borderaxespad=0.1,
        handlelength=1,
        handletextpad=0.5,
        columnspacing=1.2,
    )
