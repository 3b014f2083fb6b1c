"""The scores of a table, in a panel for each metric."""

import math
from collections.abc import Sequence
from itertools import cycle, product
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from fantom_cli.comparison.rows import Row
from fantom_cli.comparison.scores import Estimate, mean_of
from fantom_cli.comparison.table import SweepTable, as_number, lines_along
from fantom_cli.report import style

PANELS_ACROSS = 3
LOG_SPAN = 50  # the ratio of the largest value to the smallest, from which the axis is logarithmic


def side_by_side(table: SweepTable) -> Figure:
    across = min(len(table.shown), PANELS_ACROSS)
    down = math.ceil(len(table.shown) / across)
    labels = [style.shorten(row.label(table.axes), 50) for row in table.rows]
    size = (2.8 * across + 0.08 * max(map(len, labels)), down * (0.8 + 0.25 * len(labels)) + 0.4)
    figure = Figure(figsize=size, layout="constrained")
    figure.suptitle("Means, with 95% intervals")
    for place, metric in enumerate(table.shown):
        axes = figure.add_subplot(down, across, place + 1, xlabel=metric)
        shown = labels if place % across == 0 else [""] * len(labels)
        draw_means(axes, shown, [mean_of(row, metric) for row in table.rows])
    return figure


def draw_means(axes: Axes, labels: Sequence[str], means: Sequence[Estimate | None]) -> None:
    for place, found in enumerate(means):
        if found:
            axes.plot(found.interval or (), [place] * 2 * bool(found.interval), color=style.INK)
            axes.plot(found.mean, place, "o", color=style.BLUE)
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.spines[["top", "right"]].set_visible(False)


def plot(table: SweepTable, key: str) -> Figure:
    """Against a swept number, with a line for each other setting."""
    lines = lines_along(table.rows, table.axes, key)
    across = min(len(table.shown), PANELS_ACROSS)
    down = math.ceil(len(table.shown) / across)
    size = (max(3.4 * across, 6), 2.5 * down + 0.6 + 0.1 * len(lines))
    figure = Figure(figsize=size, layout="constrained")
    figure.suptitle("Mean ± deviation")
    choices = cycle(product("os^D", style.REGIME_COLOURS))
    looks: list[Any] = [dict(zip(("marker", "color"), next(choices), strict=True)) for _ in lines]
    numbers = sorted({x for r in table.rows if (x := as_number(r.settings[key])) is not None})
    for place, metric in enumerate(table.shown, start=1):
        axes = figure.add_subplot(down, across, place, xlabel=key, ylabel=metric)
        for rows, look in zip(lines.values(), looks, strict=True):
            _draw_line(axes, rows, key, metric, look)
        if numbers[0] > 0 and numbers[-1] >= LOG_SPAN * numbers[0]:
            axes.set_xscale("log")
        if len(numbers) <= 8 or axes.get_xscale() == "log":  # its own labels would be formulas
            ticks = numbers[:: math.ceil(len(numbers) / 8)]
            axes.set_xticks(ticks, [f"{number:g}" for number in ticks])
            axes.minorticks_off()
        axes.spines[["top", "right"]].set_visible(False)
    handles = [Line2D([], [], **look) for look in looks]
    labels = [style.shorten(label, 70) for label in lines]
    figure.legend(handles, labels, loc="outside lower center", ncols=2, frameon=False)
    return figure


def _draw_line(axes: Axes, rows: Sequence[Row], key: str, metric: str, look: Any) -> None:
    """A row without the number, such as a rival that lacks the setting, is a dashed level."""
    points = []
    for row in rows:
        found, number = mean_of(row, metric), as_number(row.settings[key])
        if found and number is None:
            axes.axhline(found.mean, color=look["color"], linestyle="--", linewidth=1)
        elif found and number is not None:
            points.append((number, found.mean, found.deviation or 0))
    if points:
        x, means, deviations = zip(*sorted(points), strict=True)
        axes.errorbar(x, means, deviations, capsize=2, markersize=4, **look)
