"""What the recorded runs say about each row, beside what the paper printed."""

import csv
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib import resources

import numpy as np

from fantom_cli.evaluation.ancestral import confidence_interval
from fantom_cli.store import index
from fantom_cli.tables.layouts import ACCURACY, COUNT, Metric
from fantom_cli.tables.plan import Row, Run, Table

FINISHED, NO_DATA, NOT_RUN = "finished", "no data", "not run"


@dataclass(frozen=True)
class Outcome:
    state: str
    metrics: Mapping[str, float]
    reason: str = ""
    outdated: bool = False  # a result of other code than today's


@dataclass(frozen=True)
class Cell:
    state: str = ""  # why there is no mean
    runs: int = 0
    mean: float | None = None
    deviation: float | None = None  # the sample's, from two runs on
    interval: tuple[float, float] | None = None  # 95%, of the mean


@dataclass(frozen=True)
class FilledRow:
    row: Row
    outcomes: tuple[Outcome, ...]
    published: Mapping[str, str]  # by metric, as printed: "34.3±3.7", "42" or "-"

    @property
    def finished(self) -> list[Mapping[str, float]]:
        return [outcome.metrics for outcome in self.outcomes if outcome.state == FINISHED]

    @property
    def gaps(self) -> Counter[str]:
        return Counter(outcome.state for outcome in self.outcomes if outcome.state != FINISHED)

    @property
    def n_outdated(self) -> int:
        return sum(outcome.outdated for outcome in self.outcomes)

    def runs_text(self) -> str:
        return self._count_text() + f", {self.n_outdated} outdated" * bool(self.n_outdated)

    def _count_text(self) -> str:
        if not self.gaps:
            return str(len(self.finished))
        gaps = ", ".join(f"{count} {state}" for state, count in self.gaps.items())
        explained = not self.finished and len(self.gaps) == 1  # by the cells themselves
        return f"{len(self.finished)} of {len(self.outcomes)}" + ("" if explained else f" ({gaps})")

    def cell(self, metric: Metric) -> Cell:
        if not self.finished:
            return Cell(", ".join(self.gaps))
        if self.row.given and metric in (ACCURACY, COUNT):
            return Cell("given")
        scored = [metrics for metrics in self.finished if metric.key in metrics]
        values = np.array([metrics[metric.key] for metrics in scored]) * metric.factor
        if not scored:
            return Cell("n/a")
        mean = float(values.mean())
        if len(scored) > 1:
            deviation = float(values.std(ddof=1))
            return Cell("", len(scored), mean, deviation, confidence_interval(values))
        low, high = (scored[0].get(f"{metric.key}_{end}") for end in ("low", "high"))
        if low is None or high is None:
            return Cell("", 1, mean)
        return Cell("", 1, mean, interval=(low * metric.factor, high * metric.factor))


@dataclass(frozen=True)
class FilledTable:
    table: Table
    rows: tuple[FilledRow, ...]


def fill(table: Table) -> FilledTable:
    rows = []
    for row in table.rows:
        printed = published().get((table.name, " ".join(row.case), row.method, partition(row)), {})
        rows.append(FilledRow(row, tuple(map(_outcome, row.runs)), printed))
    return FilledTable(table, tuple(rows))


def partition(row: Row) -> str:
    return "given" if row.given else "found"


def best_attempt(run: Run) -> index.StoredRun | None:
    """One of today's code if there is one, though it failed where older code did not."""
    attempts = index.attempts(run.config)
    return max(attempts, key=lambda attempt: attempt.record.get("code") == run.code, default=None)


def _outcome(run: Run) -> Outcome:
    attempt = best_attempt(run)
    if attempt is None or (run.lacks_data and attempt.status == "refused"):
        return Outcome(NO_DATA if run.lacks_data else NOT_RUN, {})
    outdated = attempt.status == FINISHED and attempt.record.get("code") != run.code
    return Outcome(attempt.status.replace("_", " "), attempt.metrics, attempt.reason, outdated)


@cache
def published() -> dict[tuple[str, ...], dict[str, str]]:
    """The FANTOM paper's figures, by table, case, method and partition."""
    text = resources.files("fantom_cli.tables").joinpath("published.csv").read_text("utf-8")
    rows = {}
    for line in csv.DictReader(text.splitlines()):
        key = tuple(line.pop(name) for name in ("table", "case", "method", "partition"))
        rows[key] = {metric: printed for metric, printed in line.items() if printed}
    return rows
