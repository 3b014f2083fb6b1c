"""The papers' tables as one data frame."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from fantom_cli.comparison.papers.cells import FilledTable, partition
from fantom_cli.comparison.papers.document import has_partition


def frame(tables: Sequence[FilledTable], scale: str) -> pd.DataFrame:
    """One line a cell, in the units of the printed tables."""
    return pd.DataFrame({"scale": scale} | line for filled in tables for line in _lines(filled))


def _lines(filled: FilledTable) -> Iterator[dict[str, Any]]:
    layout = filled.table.layout
    for row in filled.rows:
        for metric in (metric for panel in layout.panels for metric in panel.metrics):
            cell, printed = row.cell(metric), row.published.get(metric.key, "")
            mean, _, deviation = printed.strip("-").partition("±")
            low, high = cell.interval if cell and cell.interval else (None, None)
            yield {
                "table": filled.table.name,
                "dataset": row.row.runs[0].job["dataset"],
                "case": " ".join(map("=".join, zip(layout.axes, row.row.case, strict=True))),
                "method": row.row.method,
                "partition": partition(row.row) if has_partition(filled) else "",
                "metric": metric.key,
                "unit": "%" if metric.factor == 100 else "",
                "mean": cell and cell.mean,
                "deviation": cell and cell.deviation,
                "low": low,
                "high": high,
                "runs": cell.count if cell else row.found.n_finished,
                "planned_runs": len(row.row.runs),
                "status": (", ".join(row.found.gaps) or "finished") if cell else row.lack(metric),
                "paper_mean": float(mean) if mean else None,
                "paper_deviation": float(deviation) if deviation else None,
                "paper_note": "not reported" * (printed == "-") or "bars only" * layout.figure,
                "settings": row.row.settings,
                "outdated_runs": row.n_outdated,
            }
