"""The papers' tables and figures, written from the runs that exist."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from fantom_cli.comparison.markup import Document, Grid, Section
from fantom_cli.comparison.papers.layouts import SUMMARY, Metric, Panel
from fantom_cli.comparison.papers.results import NO_DATA, Table, cells, outcomes
from fantom_cli.comparison.papers.scales import SCALES
from fantom_cli.comparison.plot import draw_means, save_plot
from fantom_cli.comparison.scores import gaps_of, runs_text
from fantom_cli.store.csv_text import plain, write_csv

PAPER = "Paper's"
LEGEND = (
    "A cell is the mean ± the sample deviation over the finished runs. Partition is 'given' where "
    "the method was handed the true regimes, and 'found' where it had to find them. 'n/a' is a "
    "score that the method's output does not allow.",
    f"A column headed {PAPER} holds what the paper printed for the column to its left, measured by "
    "its authors with their own code and data. Its dash is a result that the paper does not "
    "report, and it is empty where the paper has no such entry.",
)
NO_NUMBERS = "The paper draws this as bars and prints no values, so there is no column for them."
STAND_IN = "The data are a simulated wind tunnel, not the real recording."
MERGING = (
    "The published model keeps one addition here, method.merge, which drops a regime that repeats "
    "another. docs/paper.md shows how its search fails without it."
)
OUTDATED = (
    "An outdated run was fitted by code that has changed since. A call whose scale holds it fits "
    "it again."
)


def write_tables(tables: Sequence[Table], scale: str, command: str, folder: Path) -> None:
    filled = {table.name: FilledTable(table) for table in tables}
    notes = (SCALES[scale].description, f"Written by: {command}", *LEGEND)
    sections = [table.section() for table in filled.values()]
    document = Document("The papers' tables", notes, sections, f"Scale: {scale}")
    document.write(folder / "tables.md")
    document.write(folder / "tables.tex")
    Document("Summary of the papers' tables", notes, _summary(filled)).write(folder / "summary.md")
    lines = pd.concat([table.cells for table in filled.values()], ignore_index=True)
    lines.insert(0, "scale", scale)
    write_csv(plain(lines.drop(columns=["finished", "printed"])), folder / "tables.csv")
    for name, table in filled.items():
        if table.layout.figure:
            save_plot(partial(table.plot, scale), folder / f"{name}.png")


def _summary(filled: dict[str, "FilledTable"]) -> list[Section]:
    """Table 1's F1 and accuracy, and the CIM simulation with its times."""
    first, scores, times = filled["table1"], filled["cim_figure6"], filled["cim_figure7"]
    panel = Panel("", scores.layout.panels[0].metrics + times.layout.panels[0].metrics)
    rows = tuple(row for row in scores.table.rows if row.case == ("simulated",))
    layout = replace(scores.layout, panels=(panel,))
    grid = FilledTable(replace(scores.table, layout=layout, rows=rows)).grid(panel)
    return [
        first.section()._replace(grids=[first.grid(SUMMARY)]),
        Section("CIM, Figures 6 and 7: the simulation", [grid], [NO_NUMBERS]),
    ]


class FilledTable:
    def __init__(self, table: Table) -> None:
        self.table, self.layout, self.runs = table, table.layout, outcomes(table)
        self.cells = pd.DataFrame(cells(table, self.runs))

    def column(self, metric: Metric) -> pd.DataFrame:
        """A line for each row."""
        return self.cells[self.cells["metric"] == metric.key].reset_index(drop=True)

    def section(self) -> Section:
        return Section(
            f"{self.layout.label}: {self.table.title.removesuffix('.')}",
            [self.grid(panel) for panel in self.layout.panels],
            list(dict.fromkeys(filter(None, self._notes()))),
            self.table.name if self.layout.figure else "",
        )

    def grid(self, panel: Panel) -> Grid:
        rows = self.table.rows
        labels = pd.DataFrame(
            [(*row.case, row.method, row.partition) for row in rows],
            columns=[*self.layout.axes, "Method", "Partition"],
        )
        if not rows[0].partition:
            del labels["Partition"]
        columns = [pd.Series([_runs_text(r) for _, r in self.runs.groupby("row")], name="Runs")]
        for metric in panel.metrics:
            column = self.column(metric)
            texts = [_cell_text(cell, metric.digits) for cell in column.itertuples()]
            columns.append(pd.Series(texts, name=metric.heading))
            if (column["printed"] != "").any():
                columns.append(column["printed"].rename(PAPER))
        return Grid(labels, pd.concat(columns, axis=1), panel.heading)

    def _notes(self) -> Iterator[str]:
        yield self.layout.note
        if self.layout.figure:
            yield NO_NUMBERS
        yield from self._settings_notes()
        runs = ((row, run) for row in self.table.rows for run in row.runs)
        for (row, run), outcome in zip(runs, self.runs.itertuples(), strict=True):
            is_published = row.method.startswith("fantom_paper") and row.partition == "found"
            if is_published and run.config["method"]["merge"]:
                yield MERGING
            if outcome.outdated:
                yield OUTDATED
            if (dataset := run.job["dataset"]) == "windtunnel_sim":
                yield STAND_IN
            elif "dataset.path" in run.job:
                yield f"The {dataset} data are read from {run.config['dataset']['path']}."
            if outcome.status == NO_DATA:
                yield f"No data: give your copy of {dataset} with --{dataset} PATH."
            elif outcome.reason:
                yield f"{row.method}, {outcome.status.replace('_', ' ')}: {outcome.reason}"

    def _settings_notes(self) -> Iterator[str]:
        """Which test, model or tuned value each method had; by case, where the cases differ."""
        cases: dict[str, dict[str, list[str]]] = {}  # by method, and then by its settings
        for row in self.table.rows:
            cases.setdefault(row.method, {}).setdefault(row.settings, []).append(" ".join(row.case))
        for method, used in cases.items():
            for settings in filter(None, used):
                where = f" ({', '.join(dict.fromkeys(used[settings]))})" if len(used) > 1 else ""
                yield f"{method}{where}: {settings}"

    def plot(self, scale: str) -> Figure:
        """A row of panels for each case, and a column for each metric."""
        metrics = self.layout.panels[0].metrics
        cases = list(dict.fromkeys(row.case for row in self.table.rows))
        size = (max(4.4 * len(metrics), 6), 2.3 * len(cases) + 0.8)
        figure = Figure(figsize=size, layout="constrained")
        figure.suptitle(
            f"{self.layout.label}, from this package's runs at the {scale} scale\n"
            "Means, with 95% confidence intervals"
        )
        panels = figure.subplots(len(cases), len(metrics), squeeze=False)
        for case, line in zip(cases, panels, strict=True):
            for metric, axes in zip(metrics, line, strict=True):
                column = self.column(metric)[[row.case == case for row in self.table.rows]]
                labels = [
                    f"{cell.method} ({cell.status if pd.isna(cell.mean) else f'n={cell.runs}'})"
                    for cell in column.itertuples()
                ]
                draw_means(axes, labels, column)
                axes.set_title(": ".join([*case, metric.heading]))
        return figure


def _runs_text(runs: pd.DataFrame) -> str:
    text = runs_text(runs["status"])
    if len(runs) in gaps_of(runs["status"]).values():  # all ended alike, as the cells say
        text = f"0 of {len(runs)}"
    return f"{text}, {runs['outdated'].sum()} outdated" if runs["outdated"].any() else text


def _cell_text(cell: Any, digits: int) -> str:
    if pd.isna(cell.mean):
        return cell.status
    text = " ± ".join(f"{x:.{digits}f}" for x in (cell.mean, cell.deviation) if pd.notna(x))
    return text if cell.runs == cell.finished else f"{text} (n={cell.runs})"
