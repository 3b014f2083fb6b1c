"""A result's charts as matplotlib figures: for `result.plot`, and as PNG and PDF files."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fantom_cli.core.dataset import Dataset
from fantom_cli.core.errors import InputError
from fantom_cli.core.result import Result
from fantom_cli.core.series import Series
from fantom_cli.report import links
from fantom_cli.report.charts import graph, over_time
from fantom_cli.report.charts.for_matplotlib import draw_graph, draw_marks, draw_over_time
from fantom_cli.report.charts.marks import Chart
from fantom_cli.report.charts.waves import ancestral_graph
from fantom_cli.report.findings import MAX_REGIMES, Findings, chosen_names
from fantom_cli.report.style import drawing

WIDTH, _BELOW, _ABOVE = 10.6, 0.55, 0.35  # inches: a figure, and the margins of a chart over time
GRAPH_SIDE = WIDTH / 2
_PIXELS_AN_INCH, _PNG_DPI = 120, 130


def plot_series(
    findings: Findings,
    regime: int | None = None,
    variables: Sequence[str] | None = None,
    time_range: tuple[Any, Any] | None = None,
    axes: Axes | Sequence[Axes] | None = None,
) -> Figure:
    """The timeline and the graphs. The arguments are those of `Result.plot`."""
    names, lanes = list(findings.result.variables), findings.lanes
    if variables is not None:
        names = chosen_names(variables, names)
        lanes = [name for name in names if name in findings.series.names]
    if regime is not None and regime not in findings.graphs:
        raise InputError(f"Regime {regime!r} has no graph: choose from {list(findings.graphs)}.")
    views = sorted(links.views(findings, names, regime).items())
    graphs = [graph.whole(view, names, findings.inputs) for _, view in views]
    timeline = over_time.timeline(findings, lanes, _rows(findings.series, time_range))
    if axes is None:
        return figure_of(timeline, graphs, is_managed=True)
    given = list(np.ravel(np.asarray(axes, dtype=object)))
    n_axes = 1 + len(graphs)
    if not all(isinstance(panel, Axes) for panel in given) or len(given) not in (1, n_axes):
        raise InputError(
            f"axes must be one matplotlib Axes, or {n_axes}: the timeline's and each graph's."
        )
    has_timeline = len(given) > 1 or regime is None
    if not has_timeline and time_range is not None:
        raise InputError("One Axes with a regime takes its graph, which has no time_range.")
    with drawing():
        if has_timeline:
            draw_over_time(given[0], timeline)
        for panel, chart in zip(given[1:] if has_timeline else given, graphs, strict=False):
            panel.set_box_aspect(1)
            draw_graph(panel, chart)
    return given[0].get_figure(root=True)


def figure_of(chart: Chart, graphs: Sequence[Chart] = (), is_managed: bool = False) -> Figure:
    """A chart over time, above the `graphs`. pyplot shows a figure that it manages."""
    new_figure: Callable[..., Figure] = Figure
    if is_managed:
        from matplotlib import pyplot  # late, since it chooses a backend

        new_figure = pyplot.figure
    below, inches = GRAPH_SIDE * math.ceil(len(graphs) / 2), chart.height / _PIXELS_AN_INCH
    height = below + _BELOW + inches + _ABOVE
    with drawing():
        figure = new_figure(figsize=(WIDTH, height))
        axes = figure.add_axes((0.07, (below + _BELOW) / height, 0.91, inches / height))
        draw_over_time(axes, chart)
        for place, shown in enumerate(graphs):
            left, bottom = place % 2 / 2, below - GRAPH_SIDE * (place // 2 + 1)
            draw_graph(figure.add_axes((left, bottom / height, 0.5, GRAPH_SIDE / height)), shown)
    return figure


def plot_waves(result: Result) -> Figure:
    """The ancestral graph of a wave method."""
    chart = ancestral_graph(result)
    across, down = np.array([chart.x.limits, chart.panels[0].y.limits])
    with drawing():
        figure = Figure(figsize=(np.ptp(across), np.ptp(down)))
        axes = figure.add_axes((0, 0, 1, 1), xlim=across, ylim=down)
        axes.set_axis_off()
        draw_marks(axes, chart.panels[0].marks)
    return figure


def build_figures(findings: Findings) -> dict[str, Figure]:
    """By name: the charts over time, `regime_<k>`, `change_<a>_<b>` and `truth_<n>`."""
    figures = {name: figure_of(chart) for name, chart in over_time.charts_of(findings).items()}
    names = findings.result.variables
    views = {f"regime_{regime}": view for regime, view in links.views(findings).items()}
    for (before, after), comparison in findings.edge_changes.items():
        views[f"change_{before}_{after}"] = links.compared(comparison, names)
    for number, comparison in enumerate(findings.against_truth[:MAX_REGIMES]):
        views[f"truth_{number}"] = links.compared(comparison, names)
    with drawing():
        for name, view in views.items():
            figures[name] = Figure((GRAPH_SIDE, GRAPH_SIDE))
            chart = graph.whole(view, names, findings.inputs)
            draw_graph(figures[name].add_axes((0, 0, 1, 1)), chart)
    return figures


def save_figures(result: Result, dataset: Dataset | None, folder: Path) -> dict[str, Figure]:
    """Write every figure as PNG and PDF."""
    if result.has_waves:
        figures = {"waves": plot_waves(result)}
    else:
        figures = build_figures(Findings.of(result, dataset))
    folder.mkdir(parents=True, exist_ok=True)
    with drawing():
        for name, figure in figures.items():
            figure.savefig(folder / f"{name}.png", dpi=_PNG_DPI, pil_kwargs={"compress_level": 2})
            figure.savefig(folder / f"{name}.pdf", metadata={"CreationDate": None})
    return figures


def save_forecast(result: Result, path: Path) -> None:
    """Write the forecast that a run of the command made, if it made one."""
    if chart := over_time.stored_forecast(Findings.of(result, result.dataset)):
        with drawing():
            figure_of(chart).savefig(path, dpi=_PNG_DPI)


def _rows(series: Series, time_range: tuple[Any, Any] | None) -> slice:
    if time_range is None:
        return slice(None)
    time = pd.Series(np.arange(series.n_rows) if series.time is None else series.time)
    try:
        start, end = time_range
        start, end = time.min() if start is None else start, time.max() if end is None else end
        rows = np.flatnonzero(time.between(start, end)).tolist()
    except (TypeError, ValueError):
        rows = []
    if not rows:
        raise InputError(
            f"time_range is {time_range!r}, which holds no row: give a start and an end between "
            f"{time.min()} and {time.max()}."
        )
    return slice(rows[0], rows[-1] + 1)
