"""Draws a chart over time with matplotlib."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fantom_cli.report.lanes import Band, Lane, Stripes, TimeAxis, TimeChart
from fantom_cli.report.style import MUTED, drawing

WIDTH = 10.6  # inches
_LANE, _MARGINS = 1.35, 0.8  # inches
_STRIP, _NAME = 0.25, 0.33  # of a lane's height
_KEY: Any = {"frameon": False, "fontsize": 8.5, "handlelength": 1.2, "columnspacing": 1.2}


def draw_run(chart: TimeChart, new_figure: Callable[..., Figure] = Figure) -> Figure:
    """A figure with an `Axes` for each lane. Strips are left to the shading."""
    with drawing():
        size = WIDTH, _MARGINS + _LANE * max(1.5, len(chart.lanes))
        figure = new_figure(figsize=size, layout="constrained")
        panels = figure.subplots(len(chart.lanes), sharex=True, squeeze=False)[:, 0]
        x = _set_time_axis(panels[-1], chart.axis)
        for axes, lane in zip(panels, chart.lanes, strict=True):
            _draw_backdrop(axes, x, chart)
            _draw_lane(axes, x, lane)
            axes.set_title(lane.title, loc="left", size=9, color=lane.colour)
        keys = _keys(*panels)
        figure.legend(keys.values(), keys, loc="outside upper right", ncols=len(keys), **_KEY)
    return figure


def height_in_lanes(chart: TimeChart) -> float:
    return len(chart.strips) * (_NAME + _STRIP) + len(chart.lanes) * (_NAME + 1)


def draw_timeline(axes: Axes, chart: TimeChart) -> None:
    """Within one `Axes`, in which each lane is an inset."""
    x, height = _set_time_axis(axes, chart.axis), height_in_lanes(chart)
    axes.set_yticks([])
    axes.spines[["left", "right", "top"]].set_visible(False)
    name: Any = {"va": "bottom", "size": 8.5, "transform": axes.transAxes}
    top = 1.0
    for title, stripes in chart.strips.items():
        axes.text(0, top - _NAME / height, title, color=MUTED, **name)
        top -= (_NAME + _STRIP) / height
        _shade(axes, x, stripes, top, top + _STRIP / height, 1)
    _draw_backdrop(axes, x, chart, top)
    for lane in chart.lanes:
        axes.text(0, top - _NAME / height, lane.title, color=lane.colour, **name)
        top -= (_NAME + 1) / height
        inset = axes.inset_axes((0, top, 1, 1 / height), sharex=axes, facecolor="none")
        inset.xaxis.set_visible(False)
        inset.spines["bottom"].set_visible(False)
        _draw_lane(inset, x, lane)
    keys = _keys(axes)
    axes.legend(keys.values(), keys, loc="lower right", bbox_to_anchor=(1, 1), ncols=8, **_KEY)


def _set_time_axis(axes: Axes, axis: TimeAxis) -> np.ndarray:
    """The positions of `axis.x`."""
    x = dates.date2num(axis.x) if axis.x.dtype.kind == "M" else axis.x.astype(float)
    if axis.ticks:
        axes.set_xticks(list(axis.ticks), list(axis.ticks.values()), parse_math=False)
    elif axis.x.dtype.kind == "M":
        locator = dates.AutoDateLocator(minticks=4, maxticks=10)
        axes.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))
    else:
        axes.xaxis.set_major_locator(MaxNLocator(integer=axis.title == "row", steps=[1, 2, 5, 10]))
        axes.ticklabel_format(axis="x", useOffset=False, scilimits=(-5, 11))
    axes.set_xlim(x[0], x[-1])
    axes.set_xlabel(axis.title, color=MUTED, size=8.5)
    axes.tick_params(colors=MUTED, labelsize=8.5)
    return x


def _draw_lane(axes: Axes, x: np.ndarray, lane: Lane) -> None:
    for place, mark in enumerate(lane.marks):
        style: Any = {"color": mark.colour, "label": mark.label}
        if isinstance(mark, Band):
            look: Any = {"alpha": 0.6, "lw": 0.5} if mark.is_range else {"alpha": 0.18, "lw": 0}
            axes.fill_between(x[mark.rows], mark.low, mark.high, **style, **look)
        else:
            style |= {"ls": ":" if mark.is_rule else "-", "marker": "." if mark.has_dots else None}
            axes.plot(
                x[mark.rows], mark.values, linewidth=mark.width, ms=4, zorder=9 - place, **style
            )
    axes.locator_params(axis="y", nbins=3)
    axes.ticklabel_format(axis="y", useOffset=False, scilimits=(-4, 7))
    if lane.is_log:
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")
    axes.set_ylim(lane.limits or axes.get_ylim())
    axes.spines[["right", "top"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(MUTED)
    axes.tick_params(axis="y", colors=MUTED, labelsize=7.5)


def _draw_backdrop(axes: Axes, x: np.ndarray, chart: TimeChart, top: float = 1) -> None:
    _shade(axes, x, chart.shading, 0, top, 0.12)
    for rows, label, colour in chart.rules:
        look: Any = {"color": colour, "ls": ":", "lw": 1, "label": label}
        axes.vlines(x[rows], 0, top, transform=axes.get_xaxis_transform(), **look)


def _shade(
    axes: Axes, x: np.ndarray, stripes: list[Stripes], low: float, high: float, alpha: float
) -> None:
    for ends, colour, label in stripes:
        corners = np.empty((len(ends), 4, 2))
        corners[..., 0], corners[..., 1] = x[ends[:, [0, 1, 1, 0]]], (low, low, high, high)
        look: Any = {"color": colour, "alpha": alpha, "lw": 0, "label": label}
        shade = PolyCollection(list(corners), transform=axes.get_xaxis_transform(), **look)
        axes.add_collection(shade, autolim=False)


def _keys(*panels: Axes) -> dict[str, Any]:
    """By label, the first thing that was drawn with it."""
    keys: dict[str, Any] = {}
    for axes in panels:
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True):
            keys.setdefault(label, handle)
    return keys
