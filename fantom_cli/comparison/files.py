"""Writing a sweep's table as Markdown, LaTeX, CSV and a plot."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from fantom_cli.comparison import markup
from fantom_cli.comparison.page import document
from fantom_cli.comparison.rows import is_of_the_fit
from fantom_cli.comparison.scores import Estimate, by_run, difference, mean_of
from fantom_cli.comparison.table import SweepTable
from fantom_cli.store.csv_text import plain, write_csv
from fantom_cli.store.record import replacing

TABLE = "sweep_table"
SUFFIXES = (".md", ".tex", ".csv", ".png", ".pdf")


def table_files(folder: Path, stem: str = TABLE) -> list[Path]:
    """The plot has a name of its own, since pdflatex writes the table's PDF."""
    plot = stem.replace("_table", "_plot")
    return [folder / f"{plot if end in ('.png', '.pdf') else stem}{end}" for end in SUFFIXES]


def write_table(
    table: SweepTable, folder: Path, stem: str = TABLE, notes: tuple[str, ...] = ()
) -> list[Path]:
    """The files written, the Markdown first."""
    folder.mkdir(parents=True, exist_ok=True)
    markdown, latex, csv, png, pdf = files = table_files(folder, stem)
    page = document(table, png.stem, notes)
    for path, text in {markdown: markup.markdown(page), latex: markup.latex(page)}.items():
        with replacing(path) as draft:
            draft.write_text(text, "utf-8", errors="backslashreplace")
    with replacing(csv) as draft:
        lines = (line for own in (table.by_case, table) if own for line in _lines(own))
        write_csv(plain(pd.DataFrame(lines)), draft)
    if not table.has_plot:
        png.unlink(missing_ok=True)
        pdf.unlink(missing_ok=True)
        return files[:3]
    from fantom_cli.comparison.plot import plot, side_by_side
    from fantom_cli.report import style

    with style.drawing():
        figure = plot(table, table.plotted) if table.plotted else side_by_side(table)
        figure.savefig(png, dpi=120)
        figure.savefig(pdf, metadata={"CreationDate": None})
    return files


def shown_means(table: SweepTable) -> dict[tuple[str, str], float]:
    """By metric and the row's label."""
    return {
        (metric, row.label(table.axes)): found.mean
        for row in table.rows
        for metric in table.shown
        if (found := mean_of(row, metric))
    }


def _lines(table: SweepTable) -> Iterator[dict[str, Any]]:
    """One for each row and metric."""
    of_fit = list(filter(is_of_the_fit, table.axes))
    for row in table.rows:
        other = table.references.get(row)
        for metric in table.metrics or [""]:
            found = mean_of(row, metric)
            paired = difference(row, other, metric) if other else None
            yield {
                **row.settings,
                "metric": metric,
                "mean": found and found.mean,
                "deviation": found and found.deviation,
                **_ends(found, ""),
                "runs": len(by_run(row, metric)),
                "cases": row.n_cases,
                "failed_runs": row.gaps.total(),
                "best": row in table.best.get(metric, ()),
                "rank": table.ranks.get(metric, {}).get(row),
                "against": other.label(of_fit) if other else "",
                "difference": paired and paired.mean,
                **_ends(paired, "difference_"),
                "p_value": paired and paired.p_value,
                "pairs": paired.count if paired else 0,
            }


def _ends(found: Estimate | None, prefix: str) -> dict[str, float | None]:
    low, high = found.interval if found and found.interval else (None, None)
    return {f"{prefix}low": low, f"{prefix}high": high}
