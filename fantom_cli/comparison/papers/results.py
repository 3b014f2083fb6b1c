"""The runs behind each row of the papers' tables, and what they gave beside what was published."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from fantom_cli import registry
from fantom_cli.comparison.papers.layouts import Job, Layout
from fantom_cli.comparison.scores import gaps_of, scores_of, summarise
from fantom_cli.store import index
from fantom_cli.store.code import Code, run_code
from fantom_cli.store.identity import settings_key

NO_DATA, NOT_RUN = "no data", "not run"


@dataclass(frozen=True)
class Run:
    job: Job
    config: dict[str, Any]  # as run.json will hold it
    lacks_data: bool
    selected: bool

    @cached_property
    def key(self) -> str:
        return settings_key(self.config)

    @property
    def code(self) -> Code:
        return _code(self.job["method"])

    @property
    def overrides(self) -> list[str]:
        return [f"{key}={value}" for key, value in self.job.items()]

    def attempt(self) -> index.StoredRun | None:
        """One of today's code if there is one, though it failed where older code did not."""
        attempts = index.attempts(self.config)
        return max(attempts, key=lambda run: run.record.get("code") == self.code, default=None)


@dataclass(frozen=True)
class Row:
    case: tuple[str, ...]  # one text for each axis
    method: str
    partition: str  # "given" to the method, "found" by it, or empty for waves
    runs: tuple[Run, ...]

    @property
    def settings(self) -> str:
        """Those that the grid or the user gave the method, as they would be typed."""
        lines = (line for line in self.runs[0].overrides if line.startswith("method."))
        return " ".join(lines).replace("=True", "=true").replace("=False", "=false")


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    layout: Layout
    rows: tuple[Row, ...]


@cache
def _code(method: str) -> Code:
    return run_code(registry.read_conf("method", f"{method}.yaml")["module"])


@cache
def published() -> dict[tuple[str, ...], dict[str, str]]:
    """The FANTOM paper's figures, by table, case, method and partition, and then by metric.

    They are as printed: "34.3±3.7", "42" or "-".
    """
    rows = {}
    text = Path(__file__).with_name("published.csv").read_text("utf-8")
    for line in csv.DictReader(text.splitlines()):
        key = tuple(line.pop(name) for name in ("table", "case", "method", "partition"))
        rows[key] = {metric: printed for metric, printed in line.items() if printed}
    return rows


def outcomes(table: Table) -> pd.DataFrame:
    """What became of its runs, as `scores.py` takes them."""
    return pd.DataFrame(
        {"row": number, "case": "", "seed": run.key, "given": row.partition == "given"}
        | _outcome(run)
        for number, row in enumerate(table.rows)
        for run in row.runs
    )


def _outcome(run: Run) -> dict[str, Any]:
    attempt = run.attempt()
    if attempt is None or (run.lacks_data and attempt.status == "refused"):
        status = NO_DATA if run.lacks_data else NOT_RUN
        return {"status": status, "reason": "", "metrics": {}, "outdated": False}
    ending = {"status": attempt.status, "reason": attempt.reason, "metrics": attempt.metrics}
    is_outdated = attempt.status == "finished" and attempt.record.get("code") != run.code
    return ending | {"outdated": is_outdated}


def cells(table: Table, runs: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """The lines of `tables.csv`, in the printed units, with `finished` and `printed` too."""
    layout = table.layout
    metrics = [metric for panel in layout.panels for metric in panel.metrics]
    names = [metric.key + end for metric in metrics for end in ("", "_low", "_high")]
    found = summarise(scores_of(runs, names)).to_dict("index")
    for number, row_runs in runs.groupby("row"):
        row, gaps = table.rows[number], ", ".join(gaps_of(row_runs["status"]))
        paper = published().get((table.name, " ".join(row.case), row.method, row.partition), {})
        for metric in metrics:
            cell, printed = found[number, metric.key], paper.get(metric.key, "")
            status = gaps or "finished"
            if cell["finished"] and not cell["runs"]:
                status = "given" if cell["given"] else "n/a"
            if cell["runs"] == 1:  # a single run has the interval of its bootstraps, if any
                cell |= {e: found[number, f"{metric.key}_{e}"]["mean"] for e in ("low", "high")}
            mean, _, deviation = printed.strip("-").partition("±")
            note = "not reported" if printed == "-" else "bars only" if layout.figure else ""
            yield {
                "table": table.name,
                "dataset": row.runs[0].job["dataset"],
                "case": " ".join(map("=".join, zip(layout.axes, row.case, strict=True))),
                "method": row.method,
                "partition": row.partition,
                "metric": metric.key,
                "unit": "%" if metric.factor == 100 else "",
                **{key: cell[key] * metric.factor for key in ("mean", "deviation", "low", "high")},
                "runs": cell["runs"] or cell["finished"],
                "planned_runs": len(row.runs),
                "status": status,
                "paper_mean": float(mean or "nan"),
                "paper_deviation": float(deviation or "nan"),
                "paper_note": note,
                "settings": row.settings,
                "outdated_runs": row_runs["outdated"].sum(),
                "finished": cell["finished"],
                "printed": printed.replace("±", " ± "),
            }
