"""The cells of a table, drawn in a panel for each metric."""

import math
from collections.abc import Callable, Sequence
from itertools import cycle, product
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from fantom_cli.comparison.table import SweepTable
from fantom_cli.report import style

PANELS_ACROSS = 3
MAX_TICKS = 8
LOG_SPAN = 50  # the ratio of the largest value to the smallest, from which the axis is logarithmic


def save_plot(draw: Callable[[], Figure], png: Path) -> None:
    """As PNG, and as PDF beside it."""
    with style.drawing():
        figure = draw()
        figure.savefig(png, dpi=120)
        figure.savefig(png.with_suffix(".pdf"), metadata={"CreationDate": None})


def draw_means(axes: Axes, labels: Sequence[str], cells: pd.DataFrame) -> None:
    """One beneath the other, each with its interval."""
    for place, cell in enumerate(cells.itertuples()):
        if cell.runs:
            axes.plot([cell.low, cell.high], [place, place], color=style.INK)
            axes.plot(cell.mean, place, "o", color=style.BLUE)
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.spines[["top", "right"]].set_visible(False)


def sweep_plot(table: SweepTable) -> Figure:
    across = min(len(table.shown), PANELS_ACROSS)
    down = math.ceil(len(table.shown) / across)
    if table.plotted:
        return _against_a_number(table, table.plotted, down, across)
    labels = [style.shorten(label, 50) for label in table.labels()]
    size = (2.8 * across + 0.08 * max(map(len, labels)), down * (0.8 + 0.25 * len(labels)) + 0.4)
    figure = Figure(figsize=size, layout="constrained")
    figure.suptitle("Means, with 95% intervals")
    for place, metric in enumerate(table.shown):
        axes = figure.add_subplot(down, across, place + 1, xlabel=metric)
        shown = labels if place % across == 0 else [""] * len(labels)
        draw_means(axes, shown, table.cells.xs(metric, level="metric"))
    return figure


def _against_a_number(table: SweepTable, key: str, down: int, across: int) -> Figure:
    """A line for each other setting. A row that lacks the number is a dashed level."""
    lines, numbers = table.lines_along(key), table.numbers(key)
    looks = dict(zip(lines.unique(), cycle(product("os^D", style.REGIME_COLOURS))))
    size = (max(3.4 * across, 6), 2.5 * down + 0.6 + 0.1 * len(looks))
    figure = Figure(figsize=size, layout="constrained")
    figure.suptitle("Mean ± deviation")
    swept = sorted(numbers.dropna().unique())
    for place, metric in enumerate(table.shown, start=1):
        axes = figure.add_subplot(down, across, place, xlabel=key, ylabel=metric)
        cells = table.cells.xs(metric, level="metric").assign(x=numbers).dropna(subset="mean")
        for label, line in cells.sort_values("x").groupby(lines):
            marker, colour = looks[label]
            for level in line["mean"][line["x"].isna()]:
                axes.axhline(level, color=colour, linestyle="--", linewidth=1)
            if len(points := line.dropna(subset="x").fillna({"deviation": 0})):
                bars = points[["x", "mean", "deviation"]].to_numpy().T
                axes.errorbar(*bars, capsize=2, markersize=4, marker=marker, color=colour)
        if swept[0] > 0 and swept[-1] >= LOG_SPAN * swept[0]:
            axes.set_xscale("log")
        if len(swept) <= MAX_TICKS or axes.get_xscale() == "log":  # whose labels would be formulas
            ticks = swept[:: math.ceil(len(swept) / MAX_TICKS)]
            axes.set_xticks(ticks, [f"{number:g}" for number in ticks])
            axes.minorticks_off()
        axes.spines[["top", "right"]].set_visible(False)
    handles = [Line2D([], [], marker=marker, color=colour) for marker, colour in looks.values()]
    labels = [style.shorten(label, 70) for label in looks]
    figure.legend(handles, labels, loc="outside lower center", ncols=2, frameon=False)
    return figure
