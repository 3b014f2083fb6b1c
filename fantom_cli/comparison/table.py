"""A sweep's table: which runs make a row, which rows are compared, and what is shown."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from fantom_cli.comparison import scores
from fantom_cli.comparison.trials import Trial, read_trials
from fantom_cli.core.errors import InputError
from fantom_cli.pipeline.options import OPTION_NAMES

HEADLINES = (
    *("inst_f1", "lag_f1", "summary_auroc", "summary_auprc", "summary_f1", "skeleton_f1"),
    *("summary_recall", "regime_accuracy", "sensitivity", "fallout", "distance"),
    *("adjacency_precision", "n_scored_edges", "heldout_loglik", "fit_seconds"),
)
MAX_LINES = 24  # beyond this, a plot is drawn only if it is asked for


def is_of_the_fit(key: str) -> bool:
    """Any other setting may change the data."""
    return key.partition(".")[0] in ("method", *OPTION_NAMES)


class SweepTable:
    """For `against`, `shown` and `plot`, None leaves the choice to the table.

    Attributes:
        runs: As `scores.py` takes them. Rows on the same `data` stand together.
        settings: By row, as text.
        axes: The settings that tell rows apart.
        references: For a row, the one that it is set against.
        cells: By row and metric, the columns of `scores.summarise`, with `best` and `rank`.
        differences: The same for each row minus its reference.
        plotted: The swept number to plot against, if any.
        superseded: How many runs gave way to a later one with the same settings and seed.
    """

    def __init__(
        self,
        trials: Sequence[Trial],
        against: Mapping[str, str] | None = None,
        shown: Sequence[str] | None = None,
        plot: str | None = None,
    ) -> None:
        self.tuning: Sequence[Trial] = ()  # the runs that chose the settings
        self.by_case: SweepTable | None = None  # where the rows gather several cases
        runs = _in_rows(trials)
        self.runs = runs.sort_values("started", kind="stable")
        self.runs = self.runs.drop_duplicates(["row", "case", "seed"], keep="last").sort_index()
        self.superseded = len(runs.groupby(["row", "case", "seed", "started"])) - len(self.runs)
        firsts = self.runs.groupby("row").first()
        self.settings, self.data = pd.DataFrame(list(firsts["settings"])), firsts["data"]
        self.axes = _axes(self.settings)

        metrics = list(dict.fromkeys(name for found in self.runs["metrics"] for name in found))
        objectives = list(self.runs["objective"].unique())
        if unknown := [name for name in shown or () if name not in metrics]:
            choices = ", ".join(metrics) or "none, as no run finished"
            raise InputError(f"No run has the metric {unknown[0]!r}: choose from {choices}.")
        self.shown = list(shown or _usual_metrics(metrics, objectives))
        self.references = self._references(against)
        self.plotted = self._plotted(plot, bool(metrics))

        values = scores.scores_of(self.runs, metrics or [""])
        rivals = scores.rivals(values, objectives)
        self.cells = scores.summarise(values).assign(rank=scores.mean_ranks(rivals))
        self.cells["best"] = scores.best_cells(rivals).reindex(self.cells.index, fill_value=False)
        self.differences = scores.differences(values, self.references)

    @property
    def has_plot(self) -> bool:
        """Against the `plotted` number, or else of the rows side by side."""
        return bool(self.plotted or (self.shown and 1 < len(self.settings) <= MAX_LINES))

    def labels(self, keys: Iterable[str] | None = None) -> pd.Series:
        """By row, these settings or else the axes, as typed. The method has its name alone."""
        keys = list(self.axes if keys is None else keys)
        words = [
            [row[key] if key == "method" else f"{key}={row[key]}" for key in keys if row[key]]
            for row in self.settings.to_dict("records")
        ]
        return pd.Series(map(" ".join, words))

    def reference_labels(self) -> pd.Series:
        """By row; empty where it has no reference."""
        labels = self.labels(filter(is_of_the_fit, self.axes))
        return pd.Series(labels.get(self.references.get(row, -1), "") for row in labels.index)

    def numbers(self, key: str) -> pd.Series:
        """By row, a setting as a number, or NaN."""
        return pd.to_numeric(self.settings[key], errors="coerce").where(np.isfinite)

    def lines_along(self, key: str) -> pd.Series:
        """By row, a label that it shares with the rows that differ in `key` alone."""
        return self.labels(other for other in self.axes if other != key)

    def shown_means(self) -> dict[tuple[str, str], float]:
        """By metric and the row's label."""
        labels, means = self.labels(), self.cells["mean"].dropna().items()
        return {(name, labels[row]): mean for (row, name), mean in means if name in self.shown}

    def spreadsheet(self) -> pd.DataFrame:
        """A line for each row and metric."""
        cells, paired = self.cells, self.differences
        rows = cells.index.get_level_values("row")
        lines = cells[["mean", "deviation", "low", "high", "runs", "cases"]].assign(
            failed_runs=cells["planned"] - cells["finished"],
            best=cells["best"],
            rank=cells["rank"],
            against=self.reference_labels()[rows].to_numpy(),
            difference=paired["mean"],
            difference_low=paired["low"],
            difference_high=paired["high"],
            p_value=paired["p_value"],
            pairs=paired["count"],
        )
        return self.settings.join(lines.reset_index("metric"))

    def _references(self, against: Mapping[str, str] | None) -> dict[int, int]:
        """For each other row, the one on its data that matches `against` and is most like it.

        By default that is the first method, or with one method its first settings.
        """
        settings = self.settings
        if against is None:
            has_rivals = settings["method"].nunique() > 1
            keys = ["method"] if has_rivals else list(filter(is_of_the_fit, settings))
            against = dict(settings.loc[0, keys])
        matches = settings.reindex(columns=list(against)).eq(list(against.values())).all(axis=1)
        if not matches.any():
            labels = self.labels(filter(is_of_the_fit, self.axes)).unique()
            raise InputError(f"No run matches --against: choose from {', '.join(labels)}.")
        return {
            row: (peers == settings.loc[row]).sum(axis=1).idxmax()
            for row in settings.index[~matches]
            if len(peers := settings[matches & (self.data == self.data[row])])
        }

    def _plotted(self, wish: str | None, has_results: bool) -> str | None:
        """By default, the swept number with the most values."""
        counts = {key: self.numbers(key).nunique() for key in self.axes}
        swept = sorted((key for key in counts if counts[key] > 1), key=lambda key: -counts[key])
        if wish is None:
            most = min(MAX_LINES, len(self.settings) - 1) if has_results else 0
            return next((key for key in swept if self.lines_along(key).nunique() <= most), None)
        if wish not in swept:
            choices = f"choose from {', '.join(swept)}" if swept else "these sweeps have none"
            raise InputError(f"--plot is {wish!r}, which is no swept number: {choices}.")
        if not has_results:
            raise InputError("No run finished, so there is nothing to plot.")
        return wish


def tabulate(
    summaries: Sequence[Path],
    against: Mapping[str, str] | None = None,
    shown: Sequence[str] | None = None,
    plot: str | None = None,
) -> SweepTable:
    trials, tuning = read_trials(summaries)
    if not trials:
        raise InputError(f"{summaries[0]} lists no fit, so there is nothing to tabulate.")
    table = SweepTable(trials, against, shown, plot)
    pooled = [trial.in_suite() for trial in trials]
    if _in_rows(pooled).groupby("row")["case"].nunique().max() > 1:
        by_case, table = table, SweepTable(pooled, against, shown, plot)
        table.by_case = by_case
    table.tuning = tuning
    return table


def _in_rows(trials: Sequence[Trial]) -> pd.DataFrame:
    """Data and rows are numbered by their first appearance."""
    runs = pd.DataFrame(trials)
    runs["data_hash"] = [trial.record.get("data_hash", "") for trial in trials]
    runs["given"] = [
        bool(trial.record.get("known_regimes")) or trial.settings.get("known_regimes") == "true"
        for trial in trials
    ]
    data = runs["settings"].map(lambda row: str([row[k] for k in row if not is_of_the_fit(k)]))
    runs = runs.assign(data=data.factorize()[0]).sort_values("data", kind="stable")
    return runs.assign(row=runs["settings"].map(str).factorize()[0]).reset_index(drop=True)


def _axes(settings: pd.DataFrame) -> list[str]:
    """A method's setting is an axis only if it varies within one method on the same data."""
    varied = [key for key in settings if settings[key].nunique() > 1]
    places = [*(key for key in varied if not is_of_the_fit(key)), "method"]
    within = settings.groupby(places)
    of_method = [k for k in varied if k.startswith("method.") and within[k].nunique().max() > 1]
    return [*places, *(key for key in varied if key in OPTION_NAMES), *of_method]


def _usual_metrics(metrics: Sequence[str], objectives: Sequence[str]) -> list[str]:
    usual = [name for name in dict.fromkeys([*objectives, *HEADLINES]) if name in metrics]
    if "summary_f1" in metrics and "summary_recall" not in objectives:  # it stands in for the F1
        return [name for name in usual if name != "summary_recall"]
    return usual
