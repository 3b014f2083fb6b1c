"""The papers' figures: a row of panels for each case, and a column for each metric."""

from pathlib import Path

from matplotlib.figure import Figure

from fantom_cli.comparison.papers.cells import FilledTable
from fantom_cli.comparison.plot import draw_means
from fantom_cli.report import style


def save_plot(filled: FilledTable, scale: str, folder: Path) -> None:
    with style.drawing():
        figure = plot(filled, scale)
        figure.savefig(folder / f"{filled.table.name}.png", dpi=120)
        figure.savefig(folder / f"{filled.table.name}.pdf", metadata={"CreationDate": None})


def plot(filled: FilledTable, scale: str) -> Figure:
    layout = filled.table.layout
    metrics = layout.panels[0].metrics
    cases = list(dict.fromkeys(row.row.case for row in filled.rows))
    size = (max(4.4 * len(metrics), 6), 2.3 * len(cases) + 0.8)
    figure = Figure(figsize=size, layout="constrained")
    figure.suptitle(
        f"{layout.label}, from this package's runs at the {scale} scale\n"
        "Means, with 95% confidence intervals"
    )
    panels = figure.subplots(len(cases), len(metrics), squeeze=False)
    for case, line in zip(cases, panels, strict=True):
        rows = [row for row in filled.rows if row.row.case == case]
        for metric, axes in zip(metrics, line, strict=True):
            cells = {row: row.cell(metric) for row in rows}
            labels = [
                f"{row.row.method} ({f'n={cell.count}' if cell else row.lack(metric)})"
                for row, cell in cells.items()
            ]
            draw_means(axes, labels, [*cells.values()])
            axes.set_title(": ".join([*case, metric.heading]))
    return figure
