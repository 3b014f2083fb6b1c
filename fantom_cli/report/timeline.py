"""Draws the series in the user's own time, shaded by regime, at a bounded cost for any length."""

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator

from fantom_cli.core.series import Series
from fantom_cli.report.style import FAINT, INK, MUTED, regime_colour, shorten
from fantom_cli.report.traces import (
    STRIP_HEIGHT,
    Timeline,
    positions,
    shown_range,
    stripes,
    thinned,
)

BINS = 450
MAX_LEGEND = 10


def draw_timeline(axes: Axes, timeline: Timeline) -> None:
    series = timeline.series
    x = set_time_axis(axes, series)
    edges = np.append(x, x[-1] + np.median(np.diff(x)) if len(x) > 1 else x[-1] + 1)
    axes.set(xlim=(edges[0], edges[-1]), ylim=(timeline.lanes, 0), yticks=[])
    axes.spines[["left", "right", "top"]].set_visible(False)
    axes.spines["bottom"].set_color(MUTED)
    axes.tick_params(colors=MUTED, labelsize=8.5)

    strips = timeline.strips
    for place, (name, labels) in enumerate(strips.items()):
        _shade(axes, edges, labels, (place + 0.08) * STRIP_HEIGHT, (place + 0.92) * STRIP_HEIGHT, 1)
        _name_lane(axes, name, (place + 0.5) * STRIP_HEIGHT, MUTED)
    top = len(strips) * STRIP_HEIGHT
    _shade(axes, edges, timeline.labels, top, timeline.lanes, 0.14)
    rows, lanes = thinned(timeline.values(), series.breaks, BINS)
    for lane, (name, values) in enumerate(zip(series.names, lanes.T, strict=True)):
        limits = shown_range(values)
        heights = np.interp(values, limits, [0.92, 0.08]) if limits else 0 * values + 0.5
        axes.add_artist(Line2D(x[rows], top + lane + heights, color=INK, linewidth=0.5))
        _name_lane(axes, shorten(name), top + lane + 0.5, INK)
    _draw_legend(axes, timeline.labels, _mark_breaks(axes, x, series.breaks, timeline.lanes))


def set_time_axis(axes: Axes, series: Series, ticks: tuple[int, int] = (4, 10)) -> np.ndarray:
    """(rows,) their positions."""
    x, labels = positions(series)
    if labels:
        shown = list(labels)[:: 1 if ticks[1] > len(labels) else 2]
        axes.set_xticks(shown, [labels[row] for row in shown], parse_math=False)
    elif x.dtype.kind == "M":
        locator = dates.AutoDateLocator(minticks=ticks[0], maxticks=ticks[1])
        axes.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))
        return dates.date2num(x)
    else:
        in_rows = series.time is None
        axes.xaxis.set_major_locator(MaxNLocator(ticks[1], integer=in_rows, steps=[1, 2, 5, 10]))
        axes.ticklabel_format(axis="x", useOffset=False, scilimits=(-5, 11))
        axes.set_xlabel("row" if in_rows else "time", color=MUTED, size=8.5)
    return x.astype(float)


def _shade(
    axes: Axes, edges: np.ndarray, labels: np.ndarray, top: float, bottom: float, alpha: float
) -> None:
    for regime, ends in stripes(labels).items():
        corners = np.empty((len(ends), 4, 2))
        corners[..., 0] = edges[ends[:, [0, 1, 1, 0]]]
        corners[..., 1] = top, top, bottom, bottom
        path = Path.make_compound_path_from_polys(corners)
        axes.add_artist(PathPatch(path, color=regime_colour(regime), alpha=alpha, linewidth=0))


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
