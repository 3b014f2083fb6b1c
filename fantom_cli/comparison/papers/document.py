"""The tables as plain text in a grid, which Markdown and LaTeX then only mark up."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from fantom_cli.comparison.markup import Document, Grid, Section
from fantom_cli.comparison.papers.cells import NO_DATA, FilledRow, FilledTable, partition
from fantom_cli.comparison.papers.layouts import (
    ACCURACY,
    INST_F1,
    LAG_F1,
    SUMMARY_F1,
    Metric,
    Panel,
)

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
WAVES = "cim_"  # these tables' methods know no partition


def full_document(tables: Sequence[FilledTable], about: tuple[str, ...]) -> Document:
    sections = (_section(filled, filled.table.layout.panels) for filled in tables)
    return Document("The papers' tables", (*about, *LEGEND), tuple(sections))


def summary_document(tables: Sequence[FilledTable], about: tuple[str, ...]) -> Document:
    """Table 1's F1 and accuracy, and the CIM simulation with its times."""
    named = {filled.table.name: filled for filled in tables}
    first = _section(named["table1"], [Panel("", (INST_F1, LAG_F1, SUMMARY_F1, ACCURACY))])
    scores, times = named["cim_figure6"], named["cim_figure7"]
    simulated = replace(scores, rows=tuple(r for r in scores.rows if r.row.case == ("simulated",)))
    metrics = scores.table.layout.panels[0].metrics + times.table.layout.panels[0].metrics
    grid = _grid(simulated, Panel("", metrics))
    second = Section("CIM, Figures 6 and 7: the simulation", (NO_NUMBERS,), (grid,), None)
    return Document("Summary of the papers' tables", (*about, *LEGEND), (first, second))


def _section(filled: FilledTable, panels: Sequence[Panel]) -> Section:
    table = filled.table
    return Section(
        f"{table.layout.label}: {table.title.removesuffix('.')}",
        tuple(dict.fromkeys(filter(None, _notes(filled)))),
        tuple(_grid(filled, panel) for panel in panels),
        table.name if table.layout.figure else None,
    )


def _notes(filled: FilledTable) -> Iterator[str]:
    layout = filled.table.layout
    yield from (layout.note, NO_NUMBERS * layout.figure)
    yield from _settings_notes(filled)
    for row in filled.rows:
        if row.row.method.startswith("fantom_paper") and not row.row.given:
            yield MERGING * row.row.runs[0].config["method"]["merge"]
        yield OUTDATED * bool(row.n_outdated)
        for run, outcome in zip(row.row.runs, row.found.trials.values(), strict=True):
            dataset = run.job["dataset"]
            if dataset == "windtunnel_sim":
                yield STAND_IN
            elif "dataset.path" in run.job:
                yield f"The {dataset} data are read from {run.config['dataset']['path']}."
            if outcome.status == NO_DATA:
                yield f"No data: give your copy of {dataset} with --{dataset} PATH."
            elif outcome.reason:
                yield f"{row.row.method}, {outcome.status.replace('_', ' ')}: {outcome.reason}"


def _settings_notes(filled: FilledTable) -> Iterator[str]:
    """Which test, model or tuned value each method had; by case, where the cases differ in it."""
    by_method: dict[str, dict[str, list[str]]] = {}
    for row in (row.row for row in filled.rows):
        cases = by_method.setdefault(row.method, {}).setdefault(row.settings, [])
        cases.append(" ".join(row.case))
    for method, used in by_method.items():
        for settings, cases in used.items():
            where = f" ({', '.join(dict.fromkeys(cases))})" * (len(used) > 1)
            yield f"{method}{where}: {settings}" * bool(settings)


def has_partition(filled: FilledTable) -> bool:
    return not filled.table.name.startswith(WAVES)


def _grid(filled: FilledTable, panel: Panel) -> Grid:
    labels = (*filled.table.layout.axes, "Method", *["Partition"] * has_partition(filled))
    printed = {metric for row in filled.rows for metric in row.published}
    header = [*labels, "Runs"]
    for metric in panel.metrics:
        header += [metric.heading, *[PAPER] * (metric.key in printed)]
    lines = []
    for row in filled.rows:
        line = [*row.row.case, row.row.method, *[partition(row.row)] * has_partition(filled)]
        line.append(row.runs_text())
        for metric in panel.metrics:
            line.append(cell_text(row, metric))
            if metric.key in printed:
                line.append(row.published.get(metric.key, "").replace("±", " ± "))
        lines.append(tuple(line))
    return Grid(panel.heading, tuple(header), tuple(lines), len(labels))


def cell_text(row: FilledRow, metric: Metric) -> str:
    if (cell := row.cell(metric)) is None:
        return row.lack(metric)
    numbers = (number for number in (cell.mean, cell.deviation) if number is not None)
    text = " ± ".join(f"{number:.{metric.digits}f}" for number in numbers)
    return text if cell.count == row.found.n_finished else f"{text} (n={cell.count})"
