"""Draws a chart into matplotlib's axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch, Rectangle
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator

from fantom_cli.report.charts.marks import Axis, Band, Chart, Line, Mark, Panel, Text
from fantom_cli.report.style import FAINT, MUTED

_POINTS = 0.7  # for each of the page's pixels
_LEAST_SIDE = 5  # of a graph, in variables across and layers down: a small one is not blown up
_GRAPH_SHARE = 0.84  # of its axes' height; the title and the legend take the rest
_MARKERS = {"circle": "o", "square": "s"}
_CENTRED: Any = {"ha": "center", "va": "center"}


def draw_over_time(axes: Axes, chart: Chart) -> None:
    """Several panels are insets of `axes`, which holds their time axis."""
    _set_time_axis(axes, chart.x)
    panels = [axes]
    if len(chart.panels) > 1:
        bounds = [(0, bottom, 1, top - bottom) for bottom, top in chart.domains]
        panels = [axes.inset_axes(box, sharex=axes, facecolor="none") for box in bounds]
        axes.set_yticks([])
    axes.spines[["left", "right", "top"]].set_visible(False)
    top = chart.backdrop_top if len(panels) > 1 else 1
    for mark in chart.backdrop:
        scaled = mark._replace(y=mark.y * top) if isinstance(mark, Line) else mark
        scaled = mark._replace(high=mark.high * top) if isinstance(mark, Band) else scaled
        _draw(axes, scaled, transform=axes.get_xaxis_transform())
    for lane, panel in zip(panels, chart.panels, strict=True):
        _draw_lane(lane, panel)
        if lane is not axes:
            lane.xaxis.set_visible(False)
            lane.spines[["right", "top", "bottom"]].set_visible(False)
    _add_legend([axes, *panels], loc="lower right", bbox_to_anchor=(1, 1), ncols=8)


def draw_graph(axes: Axes, chart: Chart) -> None:
    """Fill square `axes` with a graph in layers or as a matrix, its title and its legend."""
    (panel,) = chart.panels
    assert chart.x.limits is not None and panel.y.limits is not None
    axes.set_axis_off()
    axes.text(0.01, 0.99, chart.title, size=11, weight="bold", va="top", transform=axes.transAxes)
    if chart.kind == "graph":
        inner = axes
        width, depth = (max(_LEAST_SIDE, np.ptp(ends)) for ends in (chart.x.limits, panel.y.limits))
        axes.set_xlim(chart.x.limits.mean() + np.array([-0.5, 0.5]) * width)
        axes.set_ylim(panel.y.limits.mean() + np.array([0.5, -0.5]) * depth / _GRAPH_SHARE)
        axes.apply_aspect()
    else:
        inner = axes.inset_axes((0.3, 0.1, 0.6, 0.6), xlim=chart.x.limits, ylim=panel.y.limits)
        inner.set(xlabel=chart.x.title, ylabel=panel.y.title, axisbelow=True)
        inner.xaxis.set(ticks_position="top", label_position="top")
        inner.grid(color=FAINT, linewidth=0.5)
        ticks = chart.x.ticks or {}
        font: Any = {"size": min(8.5, 200 / len(ticks)), "parse_math": False}
        inner.set_xticks(list(ticks), ticks.values(), rotation=90, **font)
        inner.set_yticks(list(ticks), ticks.values(), **font)
    draw_marks(inner, panel.marks)
    _add_legend([axes, inner], loc="lower center", ncols=3)


def draw_marks(axes: Axes, marks: Sequence[Mark]) -> None:
    """The limits of `axes` must be set first if the marks have text in boxes."""
    for layer, mark in enumerate(marks):
        _draw(axes, mark, zorder=2 + layer / len(marks))


def _draw(axes: Axes, mark: Mark, **style: Any) -> None:
    if isinstance(mark, Text):
        _draw_text(axes, mark, **style)
        return
    style |= {"color": mark.colour, "alpha": mark.opacity}
    if isinstance(mark, Band):
        axes.fill_between(mark.x, mark.low, mark.high, lw=mark.outline, label=mark.label, **style)
        return
    style["linewidth"] = _POINTS * mark.width
    shape, _, is_open = mark.marker.partition("-")
    marker: Any = {"marker": _MARKERS.get(shape), "ms": _POINTS * mark.marker_size, "mew": 0.7}
    marker["mfc"] = "white" if is_open else mark.colour
    dash = mark.dash if mark.width else "none"
    axes.plot(mark.x, mark.y, linestyle=dash, label=mark.label, **marker, **style)
    for end in mark.heads:  # each is a patch, which no dash breaks up
        step = Path(np.column_stack([mark.x, mark.y])[[-2, -1] if end else [1, 0]])
        axes.add_artist(FancyArrowPatch(path=step, arrowstyle="-|>", mutation_scale=11, **style))


def _draw_text(axes: Axes, text: Text, **style: Any) -> None:
    if text.size is None:
        paper = {"facecolor": text.fill, "linewidth": 0, "pad": 0.6}
        axes.text(text.x, text.y, text.words, bbox=paper, size=7.5, **_CENTRED, **style)
        return
    corner, lines = (text.x - text.size[0] / 2, text.y - text.size[1] / 2), text.words.split("\n")
    look: Any = {"fc": text.fill, "ec": text.border, "lw": _POINTS * text.border_width}
    axes.add_artist(Rectangle(corner, text.size[0], text.size[1], **look, **style))
    pixels = np.ptp(axes.transData.transform([(0, 0), text.size]), axis=0)
    width, height = pixels * 72 / axes.figure.dpi  # points
    font = min(9, 1.45 * width / max(1, *map(len, lines)), 0.8 * height / len(lines))
    axes.text(text.x, text.y, text.words, size=font, **_CENTRED, **style)


def _draw_lane(axes: Axes, panel: Panel) -> None:
    draw_marks(axes, panel.marks)
    axes.set_title(panel.title, loc="left", size=8.5, color=panel.colour, y=1, pad=3)
    axes.locator_params(axis="y", nbins=3)
    axes.ticklabel_format(axis="y", useOffset=False, scilimits=(-4, 7))
    if panel.y.is_log:
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")
    axes.set_ylim(*(axes.get_ylim() if panel.y.limits is None else panel.y.limits))
    axes.yaxis.set_visible(not panel.y.is_hidden)
    axes.spines["left"].set(color=MUTED, visible=not panel.y.is_hidden)
    axes.tick_params(axis="y", colors=MUTED, labelsize=7.5)


def _set_time_axis(axes: Axes, axis: Axis) -> None:
    assert axis.limits is not None
    axes.set_xlim(*axis.limits)
    if axis.ticks:
        axes.set_xticks(list(axis.ticks), axis.ticks.values(), parse_math=False)
    elif axis.limits.dtype.kind == "M":
        locator = dates.AutoDateLocator(minticks=4, maxticks=10)
        axes.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))
    else:
        axes.xaxis.set_major_locator(MaxNLocator(integer=axis.title == "row", steps=[1, 2, 5, 10]))
        axes.ticklabel_format(axis="x", useOffset=False, scilimits=(-5, 11))
    axes.set_xlabel(axis.title, color=MUTED, size=8.5)
    axes.tick_params(colors=MUTED, labelsize=8.5)


def _add_legend(panels: Sequence[Axes], **place: Any) -> None:
    """To the first of the `panels`, with one key for each label in any of them."""
    keys: dict[str, Any] = {}
    for axes in panels:
        handles, labels = axes.get_legend_handles_labels()
        keys |= dict(zip(labels, handles, strict=True))
    look: Any = {"frameon": False, "fontsize": 8, "handlelength": 1.6, "borderpad": 0}
    panels[0].legend(keys.values(), keys, **look, **place)
