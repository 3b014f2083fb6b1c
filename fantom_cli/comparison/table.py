"""What a sweep's table shows: its rows, columns, metrics and plot."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fantom_cli.comparison.rows import Row, axes, gather, references
from fantom_cli.comparison.scores import best_rows, mean_ranks
from fantom_cli.comparison.trials import Trial, read_trials
from fantom_cli.core.errors import InputError

HEADLINES = (
    *("inst_f1", "lag_f1", "summary_auroc", "summary_auprc", "summary_f1", "skeleton_f1"),
    *("summary_recall", "regime_accuracy", "sensitivity", "fallout", "distance"),
    *("adjacency_precision", "n_scored_edges", "heldout_loglik", "fit_seconds"),
)
MAX_LINES = 24  # beyond this, a plot is drawn only if it is asked for


@dataclass(frozen=True)
class Wishes:
    """None leaves the choice to the table."""

    against: Mapping[str, str] | None = None
    metrics: Sequence[str] | None = None
    plot: str | None = None


@dataclass(frozen=True)
class SweepTable:
    rows: Sequence[Row]
    axes: Sequence[str]
    metrics: Sequence[str]  # all that any run has
    shown: Sequence[str]
    best: Mapping[str, set[Row]]  # by metric
    ranks: Mapping[str, Mapping[Row, float]]
    references: Mapping[Row, Row]
    plotted: str | None
    superseded: int  # runs for whose settings and seed there is a later one
    tuning: Sequence[Trial] = ()
    by_case: "SweepTable | None" = None  # where `rows` gather several cases

    @property
    def has_plot(self) -> bool:
        """Against the `plotted` number, or else of the rows side by side."""
        return bool(self.plotted or (self.shown and 1 < len(self.rows) <= MAX_LINES))


def tabulate(summaries: Sequence[Path], wishes: Wishes) -> SweepTable:
    trials, tuning = read_trials(summaries)
    if not trials:
        raise InputError(f"{summaries[0]} lists no fit, so there is nothing to tabulate.")
    pooled = [trial.in_suite() for trial in trials]
    if all(row.n_cases == 1 for row in gather(pooled)):
        return replace(_table(trials, wishes), tuning=tuning)
    return replace(_table(pooled, wishes), tuning=tuning, by_case=_table(trials, wishes))


def _table(trials: Sequence[Trial], wishes: Wishes) -> SweepTable:
    rows = gather(trials)
    kept = [trial for row in rows for trial in row.trials.values()]
    metrics = list(dict.fromkeys(name for trial in kept for name in trial.metrics))
    if unknown := [name for name in wishes.metrics or () if name not in metrics]:
        choices = ", ".join(metrics) or "none, as no run finished"
        raise InputError(f"No run has the metric {unknown[0]!r}: choose from {choices}.")
    objectives = [trial.objective for trial in kept]
    usual = [name for name in dict.fromkeys([*objectives, *HEADLINES]) if name and name in metrics]
    if "summary_f1" in metrics and "summary_recall" not in objectives:  # it stands in for the F1
        usual = [name for name in usual if name != "summary_recall"]
    keys, runs = axes(rows), {(*t.settings.values(), t.case, t.seed, t.started) for t in trials}
    return SweepTable(
        rows,
        keys,
        metrics,
        wishes.metrics or usual,
        {name: best_rows(rows, name, name in objectives) for name in metrics},
        {name: mean_ranks(rows, name, name in objectives) for name in metrics},
        references(rows, wishes.against),
        _plotted(rows, keys, wishes.plot) if metrics or wishes.plot else None,
        len(runs) - len(kept),
    )


def as_number(text: str) -> float | None:
    try:
        return float(text) if math.isfinite(float(text)) else None
    except ValueError:
        return None


def lines_along(rows: Sequence[Row], keys: Sequence[str], key: str) -> dict[str, list[Row]]:
    """The rows that differ in `key` alone, under the label of the rest."""
    lines: dict[str, list[Row]] = {}
    for row in rows:
        lines.setdefault(row.label([other for other in keys if other != key]), []).append(row)
    return lines


def _plotted(rows: Sequence[Row], keys: Sequence[str], wish: str | None) -> str | None:
    """By default, the swept number with the most values."""
    counts = {key: len({as_number(row.settings[key]) for row in rows} - {None}) for key in keys}
    numbers = sorted((key for key in keys if counts[key] > 1), key=lambda key: -counts[key])
    if wish is None:
        lines = {key: len(lines_along(rows, keys, key)) for key in numbers}
        return next((k for k in numbers if lines[k] <= min(MAX_LINES, len(rows) - 1)), None)
    if wish not in numbers:
        choices = f"choose from {', '.join(numbers)}" if numbers else "these sweeps have none"
        raise InputError(f"--plot is {wish!r}, which is no swept number: {choices}.")
    if not any(row.n_finished for row in rows):
        raise InputError("No run finished, so there is nothing to plot.")
    return wish
