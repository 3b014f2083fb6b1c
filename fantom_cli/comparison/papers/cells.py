"""What the recorded runs say about each row, beside what the paper printed."""

import csv
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from importlib import resources

from fantom_cli.comparison import rows
from fantom_cli.comparison.papers.layouts import Metric
from fantom_cli.comparison.papers.runs import Row, Run, Table
from fantom_cli.comparison.scores import OF_THE_PARTITION, Estimate, by_run, estimate, metric_range
from fantom_cli.comparison.trials import Trial, as_label
from fantom_cli.store import index

NO_DATA, NOT_RUN = "no data", "not run"


@dataclass(frozen=True, eq=False)
class FilledRow:
    row: Row
    found: rows.Row  # a trial for each of the row's runs
    published: Mapping[str, str]  # by metric, as printed: "34.3±3.7", "42" or "-"

    @property
    def n_outdated(self) -> int:
        """The results of other code than today's."""
        pairs = zip(self.row.runs, self.found.trials.values(), strict=True)
        return sum(t.status == "finished" and t.record.get("code") != run.code for run, t in pairs)

    def runs_text(self) -> str:
        text = self.found.runs_text()
        if not self.found.n_finished and len(self.found.gaps) == 1:  # the cells say why
            text = text.partition(" (")[0]
        return text + f", {self.n_outdated} outdated" * bool(self.n_outdated)

    def cell(self, metric: Metric) -> Estimate | None:
        """In the printed units. A single run has the interval of its own bootstraps, if any."""
        values = [value * metric.factor for value in by_run(self.found, metric.key).values()]
        ends = [by_run(self.found, f"{metric.key}_{end}").values() for end in ("low", "high")]
        if len(values) == 1 and all(ends):
            (low,), (high,) = ends
            return Estimate(1, values[0], interval=(low * metric.factor, high * metric.factor))
        return estimate(values, *(end * metric.factor for end in metric_range(metric.key)))

    def lack(self, metric: Metric) -> str:
        """Why a cell has no mean."""
        if not self.found.n_finished:
            return ", ".join(self.found.gaps)
        return "given" if self.row.given and metric.key in OF_THE_PARTITION else "n/a"


@dataclass(frozen=True)
class FilledTable:
    table: Table
    rows: tuple[FilledRow, ...]


def fill(table: Table) -> FilledTable:
    filled = []
    for row in table.rows:
        printed = published().get((table.name, " ".join(row.case), row.method, partition(row)), {})
        trials = {("", run.key): _trial(run) for run in row.runs}
        filled.append(FilledRow(row, rows.Row({}, trials), printed))
    return FilledTable(table, tuple(filled))


def partition(row: Row) -> str:
    return "given" if row.given else "found"


def best_attempt(run: Run) -> index.StoredRun | None:
    """One of today's code if there is one, though it failed where older code did not."""
    attempts = index.attempts(run.config)
    return max(attempts, key=lambda attempt: attempt.record.get("code") == run.code, default=None)


def _trial(run: Run) -> Trial:
    blank = Trial({"known_regimes": as_label(run.config["known_regimes"])}, "", "", "", {}, {})
    attempt = best_attempt(run)
    if attempt is None or (run.lacks_data and attempt.status == "refused"):
        return replace(blank, status=NO_DATA if run.lacks_data else NOT_RUN)
    status, reason, record = attempt.status, attempt.reason, attempt.record
    return replace(blank, status=status, reason=reason, metrics=attempt.metrics, record=record)


@cache
def published() -> dict[tuple[str, ...], dict[str, str]]:
    """The FANTOM paper's figures, by table, case, method and partition."""
    text = resources.files(__package__).joinpath("published.csv").read_text("utf-8")
    rows = {}
    for line in csv.DictReader(text.splitlines()):
        key = tuple(line.pop(name) for name in ("table", "case", "method", "partition"))
        rows[key] = {metric: printed for metric, printed in line.items() if printed}
    return rows
