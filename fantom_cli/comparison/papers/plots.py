"""The papers' figures as bars: a row of panels for each case, and a column for each metric."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fantom_cli.report import style
from fantom_cli.tables.cells import FilledRow, FilledTable
from fantom_cli.tables.layouts import Metric


def save_plot(filled: FilledTable, scale: str, folder: Path) -> None:
    with style.drawing():
        figure = plot(filled, scale)
        figure.savefig(folder / f"{filled.table.name}.png", dpi=120)
        figure.savefig(folder / f"{filled.table.name}.pdf", metadata={"CreationDate": None})


def plot(filled: FilledTable, scale: str) -> Figure:
    layout = filled.table.layout
    metrics = layout.panels[0].metrics
    cases = list(dict.fromkeys(row.row.case for row in filled.rows))
    size = (max(3.6 * len(metrics), 6), 2.3 * len(cases) + 0.8)
    figure = Figure(figsize=size, layout="constrained")
    figure.suptitle(
        f"{layout.label}, from this package's runs at the {scale} scale\n"
        "Means, with 95% confidence intervals"
    )
    panels = figure.subplots(len(cases), len(metrics), squeeze=False)
    for case, line in zip(cases, panels, strict=True):
        rows = [row for row in filled.rows if row.row.case == case]
        for metric, axes in zip(metrics, line, strict=True):
            _draw_bars(axes, rows, metric)
            axes.set_title(": ".join([*case, metric.heading]))
    return figure


def _draw_bars(axes: Axes, rows: Sequence[FilledRow], metric: Metric) -> None:
    cells = [row.cell(metric) for row in rows]
    for place, cell in enumerate(cells):
        if cell.mean is None:
            upright = {"rotation": 90, "ha": "center", "va": "bottom", "color": style.MUTED}
            axes.text(place, 0.03, cell.state, upright, transform=axes.get_xaxis_transform())
            continue
        axes.bar(place, cell.mean, 0.7, color=style.BLUE)
        if cell.interval:
            axes.vlines(place, *cell.interval, color=style.INK)
    names = [f"{row.row.method}\nn={cell.runs}" for row, cell in zip(rows, cells, strict=True)]
    axes.set_xticks(range(len(rows)), names)
    axes.set_xlim(-0.6, len(rows) - 0.4)
    axes.set_ylim(0, 100 if metric.factor == 100 else None)
    axes.spines[["top", "right"]].set_visible(False)
    if all(cell.mean is None for cell in cells):
        axes.set_yticks([])
