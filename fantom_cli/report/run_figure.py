"""Draws a free run: each variable's readings, and the model's path with its band."""

from collections.abc import Callable

from matplotlib.figure import Figure

from fantom_cli.report.free_runs import FreeRun
from fantom_cli.report.style import BLUE, INK, MUTED, RED, drawing, shorten
from fantom_cli.report.timeline import set_time_axis

_WIDTH, _LANE, _MARGINS = 10.6, 1.35, 0.8  # inches


def draw_run(run: FreeRun, new_figure: Callable[..., Figure] = Figure) -> Figure:
    with drawing():
        size = _WIDTH, _MARGINS + _LANE * len(run.lanes)
        figure = new_figure(figsize=size, layout="constrained")
        panels = figure.subplots(len(run.lanes), sharex=True, squeeze=False)[:, 0]
        x, legend = set_time_axis(panels[-1], run.axis), {}
        marker = "." if len(x) - run.start == 1 else None
        for axes, lane in zip(panels, run.lanes, strict=True):
            (legend["as read"],) = axes.plot(x, lane.readings, color=INK, linewidth=0.8)
            if lane.path is not None:
                later, (mean, low, high) = x[run.start :], lane.path
                (legend[run.label],) = axes.plot(later, mean, color=BLUE, marker=marker)
                legend["95% band"] = axes.fill_between(later, low, high, color=BLUE, alpha=0.18)
            title = shorten(lane.name, 40) + f" ({shorten(lane.remark, 80)})" * bool(lane.remark)
            axes.set_title(title, loc="left", size=9, color=RED if lane.has_failed else INK)
            axes.spines[["right", "top"]].set_visible(False)
            axes.spines[["left", "bottom"]].set_color(MUTED)
            axes.tick_params(colors=MUTED, labelsize=8.5)
            axes.ticklabel_format(axis="y", useOffset=False, scilimits=(-4, 7))
            axes.margins(x=0.005)
        figure.legend(legend.values(), legend, loc="outside upper right", ncols=3, frameon=False)
    return figure
