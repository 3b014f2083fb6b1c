"""The figures of a run as PNG and PDF files."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from fantom_cli.core.dataset import Dataset
from fantom_cli.core.result import Result
from fantom_cli.report import diagram, free_runs, links, time_charts
from fantom_cli.report.draw_graph import draw_graph
from fantom_cli.report.findings import Findings
from fantom_cli.report.lanes import TimeChart
from fantom_cli.report.run_figure import WIDTH, draw_run, draw_timeline, height_in_lanes
from fantom_cli.report.style import drawing
from fantom_cli.report.wave_figure import plot_waves

GRAPH_SIDE, _LANE, _BELOW, _ABOVE = WIDTH / 2, 0.48, 0.55, 0.35  # inches
PNG_DPI = 130


def build_figures(findings: Findings) -> dict[str, Figure]:
    """By name: those of `time_charts.of`, `regime_<k>`, `change_<a>_<b>` and `truth_<n>`."""
    variables = findings.result.variables
    diagrams = {
        f"regime_{view.regime}": whole_diagram(findings, view, variables)
        for view in links.views(findings)
    }
    for (before, after), changes in findings.changes.items():
        diagrams[f"change_{before}_{after}"] = diagram.of_change(before, after, changes, variables)
    for number, block in enumerate(findings.against_truth):
        diagrams[f"truth_{number}"] = diagram.of_truth(block, variables)
    charts = time_charts.of(findings)
    with drawing():
        timeline = charts.pop("timeline")
        (axes,) = new_panels(timeline, 0)
        draw_timeline(axes, timeline)
        figures = {"timeline": axes.get_figure(root=True)}
        figures |= {name: draw_run(chart) for name, chart in charts.items()}
        for name, shown in diagrams.items():
            figures[name] = Figure((GRAPH_SIDE, GRAPH_SIDE))
            draw_graph(figures[name].add_axes((0, 0, 1, 1)), shown)
    return figures


def save_figures(result: Result, dataset: Dataset | None, folder: Path) -> dict[str, Figure]:
    """Write every figure as PNG and PDF."""
    if result.has_waves:
        figures, dpi = {"waves": plot_waves(result)}, None
    else:
        figures, dpi = build_figures(Findings.of(result, dataset)), PNG_DPI
    Path(folder).mkdir(parents=True, exist_ok=True)
    with drawing():
        for name, figure in figures.items():
            path = Path(folder) / name
            figure.savefig(path.with_suffix(".png"), dpi=dpi, pil_kwargs={"compress_level": 2})
            figure.savefig(path.with_suffix(".pdf"), metadata={"CreationDate": None})
    return figures


def save_forecast(result: Result, path: Path) -> None:
    if run := free_runs.stored_forecast(Findings.of(result, result.dataset)):
        with drawing():
            draw_run(run).savefig(path, dpi=PNG_DPI)


def whole_diagram(findings: Findings, view: links.View, names: Sequence[str]) -> diagram.Diagram:
    """The page's drawing, or its matrix where the drawing leaves links out."""
    return diagram.of_view(view, findings.inputs, names if view.is_cropped else None)


def new_panels(
    timeline: TimeChart, n_graphs: int, new_figure: Callable[..., Figure] = Figure
) -> list[Any]:
    """The `Axes` of the timeline, and under it those of the graphs, two abreast."""
    graphs, lanes = GRAPH_SIDE * math.ceil(n_graphs / 2), _LANE * height_in_lanes(timeline)
    height = graphs + _BELOW + lanes + _ABOVE
    figure = new_figure(figsize=(WIDTH, height))
    panels = [figure.add_axes((0.07, (graphs + _BELOW) / height, 0.91, lanes / height))]
    for place in range(n_graphs):
        bottom = graphs - GRAPH_SIDE * (place // 2 + 1)
        panels.append(figure.add_axes((place % 2 / 2, bottom / height, 0.5, GRAPH_SIDE / height)))
    return panels
