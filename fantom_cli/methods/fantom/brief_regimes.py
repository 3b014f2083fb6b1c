"""Given regimes that are too brief to fit, such as an incident of four rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fantom_cli.core.graph import EdgeStrengths, RegimeGraphs
from fantom_cli.core.method import Fit, Task
from fantom_cli.core.series import Series
from fantom_cli.methods.regime_rows import MIN_ROWS


class StandIns(NamedTuple):
    """Only the regimes that are long enough are fitted, and they are numbered among themselves."""

    fitted: np.ndarray  # (fitted,) each one's number among all regimes
    source: np.ndarray  # (regimes,) the fitted regime whose graph each one takes

    @classmethod
    def of(cls, series: Series, task: Task) -> "StandIns | None":
        """None unless some given regimes are too brief and others are not."""
        if (partition := task.partition) is None:
            return None
        rows = series.without_gaps().usable_rows(task.max_lag, partition)
        sizes = np.bincount(partition[rows] + 1, minlength=partition.max() + 2)[1:]
        fitted = np.flatnonzero(sizes >= MIN_ROWS)
        if len(fitted) in (0, len(sizes)):
            return None
        others = np.flatnonzero(np.isin(partition, fitted))
        firsts = [np.argmax(partition == regime) for regime in range(len(sizes))]
        before = partition[others[(np.searchsorted(others, firsts) - 1).clip(0)]]
        source = np.where(sizes >= MIN_ROWS, np.arange(len(sizes)), before)
        return cls(fitted, np.searchsorted(fitted, source))

    @classmethod
    def none(cls, n_regimes: int) -> "StandIns":
        return cls(np.arange(n_regimes), np.arange(n_regimes))

    def task(self, task: Task) -> Task:
        assert task.partition is not None
        return replace(task, partition=self.among_fitted(task.partition))

    def among_fitted(self, labels: np.ndarray) -> np.ndarray:
        return np.where(np.isin(labels, self.fitted), np.searchsorted(self.fitted, labels), -1)

    def fit(self, fit: Fit, partition: np.ndarray) -> Fit:
        """That of the fitted regimes, with the others put back."""
        assert isinstance(fit.graph, RegimeGraphs) and fit.model is not None
        tables = dict(fit.tables)
        for name in {"background", "mechanism_changes"} & {*tables}:
            columns = {"regime", "regime_a", "regime_b"} & {*tables[name]}
            tables[name] = tables[name] | {own: self.fitted[tables[name][own]] for own in columns}
        model = fit.model | {"regime_numbers": self.fitted[fit.model["regime_numbers"]]}
        note = (
            f"A given regime of under {MIN_ROWS} usable rows is too brief to fit. It is judged "
            "under the mechanisms of the regime before it, and shown with that one's graph."
        )
        graphs, notes = self._graphs(fit.graph), (*fit.notes, note)
        return replace(fit, graph=graphs, labels=partition, tables=tables, model=model, notes=notes)

    def _graphs(self, graphs: RegimeGraphs) -> RegimeGraphs:
        at, sizes = self.source, graphs.strengths
        return replace(
            graphs,
            kinds=graphs.kinds[at],
            scores=graphs.scores[at],
            stability=None if graphs.stability is None else graphs.stability[at],
            strengths=sizes and EdgeStrengths(*(own[at] for own in sizes)),
        )
