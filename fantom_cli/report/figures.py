"""The figures of a run as PNG and PDF files."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fantom_cli.core.dataset import Dataset
from fantom_cli.core.result import Result
from fantom_cli.report import free_runs
from fantom_cli.report.draw_graph import draw_graph, fits_layers
from fantom_cli.report.evidence import evidence_figures
from fantom_cli.report.findings import Findings
from fantom_cli.report.pictures import change_picture, regime_picture, truth_picture
from fantom_cli.report.run_figure import draw_run
from fantom_cli.report.style import drawing, shorten
from fantom_cli.report.timeline import draw_timeline
from fantom_cli.report.traces import Timeline
from fantom_cli.report.wave_figure import plot_waves

WIDTH, GRAPH_SIDE = 10.6, 5.3  # inches
PNG_DPI = 130


def build_figures(findings: Findings) -> dict[str, Figure]:
    """By name: `timeline`, `evidence`, `surprise`, `free_run`, `forecast`, `regime_<k>`,
    `change_<a>_<b>` and `truth_<n>`.
    """
    pictures = {
        f"regime_{k}": regime_picture(k, findings.graphs[k], findings.result.edges)
        for k in findings.regimes_drawn
    }
    for (before, after), changes in findings.changes.items():
        pictures[f"change_{before}_{after}"] = change_picture(before, after, changes)
    for number, block in enumerate(findings.against_truth):
        pictures[f"truth_{number}"] = truth_picture(block)
    timeline = Timeline(findings.lanes, findings.labels, findings.true_labels)
    variables, as_matrix = findings.result.variables, needs_matrix(findings)
    with drawing():
        figures = {"timeline": Figure((WIDTH, timeline_height(timeline)))}
        draw_timeline(place_timeline(figures["timeline"], timeline), timeline)
        figures |= evidence_figures(findings)
        figures |= {name: draw_run(run) for name, run in free_runs.of(findings).items()}
        for name, picture in pictures.items():
            figures[name] = Figure((GRAPH_SIDE, GRAPH_SIDE))
            draw_graph(figures[name].add_axes((0, 0, 1, 1)), picture, variables, as_matrix)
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


def needs_matrix(findings: Findings, variables: Sequence[str] | None = None) -> bool:
    """One answer for all figures of a run, so that they compare at a glance."""
    names = set(variables or findings.result.variables)
    arrows = (
        {(e.cause, e.effect, not e.lag) for e in edges if e.cause in names and e.effect in names}
        for edges in findings.graphs.values()
    )
    return not fits_layers(len(names), max(map(len, arrows), default=0))


def timeline_height(timeline: Timeline) -> float:
    return 0.85 + timeline.lanes * (0.5 if timeline.series.n_variables <= 6 else 0.34)


def place_timeline(figure: Figure, timeline: Timeline) -> Axes:
    """At the top of the figure, with margins in inches for the names, the legend and the dates."""
    longest = max([12, *(len(shorten(name)) for name in timeline.series.names)])
    full, own = figure.get_figheight(), timeline_height(timeline)
    left = (0.15 + 0.074 * longest) / WIDTH
    return figure.add_axes((left, (full - own + 0.52) / full, 0.98 - left, (own - 0.85) / full))
