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

    def task(self, task: Task) -> Task:
        assert task.partition is not None
        is_fitted = np.isin(task.partition, self.fitted)
        places = np.searchsorted(self.fitted, task.partition)
        return replace(task, partition=np.where(is_fitted, places, -1))

    def fit(self, fit: Fit) -> Fit:
        """That of the fitted regimes, with the others' graphs put back."""
        assert isinstance(fit.graph, RegimeGraphs)
        background = fit.tables["background"]
        tables = fit.tables | {
            "background": background | {"regime": self.fitted[background["regime"]]}
        }
        note = (
            f"A given regime of under {MIN_ROWS} usable rows is too brief to fit. It is judged "
            "under the mechanisms of the regime before it, and shown with that one's graph."
        )
        graphs, notes = self._graphs(fit.graph), (*fit.notes, note)
        return replace(fit, graph=graphs, tables=tables, notes=notes)

    def _graphs(self, graphs: RegimeGraphs) -> RegimeGraphs:
        at, sizes = self.source, graphs.strengths
        return replace(
            graphs,
            kinds=graphs.kinds[at],
            scores=graphs.scores[at],
            edge_scores=None if graphs.edge_scores is None else graphs.edge_scores[at],
            stability=None if graphs.stability is None else graphs.stability[at],
            strengths=sizes and EdgeStrengths(*(own[at] for own in sizes)),
        )
