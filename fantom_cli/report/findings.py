"""Works out, once, what both the figures and the page show of a result."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fantom_cli.core.dataset import Dataset, Truth
from fantom_cli.core.errors import InputError
from fantom_cli.core.result import Result
from fantom_cli.core.series import Series, standardised
from fantom_cli.data.preparation.model import Preparation
from fantom_cli.data.preparation.readings import ticks
from fantom_cli.evaluation import edge_sets
from fantom_cli.evaluation.changes import Changes, edge_changes, successions
from fantom_cli.evaluation.edge_sets import Block, Edge
from fantom_cli.evaluation.matching import labels_in_time_order, match_regimes
from fantom_cli.methods.fantom.model.packing import unpack
from fantom_cli.methods.fantom.model.trust import Failure
from fantom_cli.report.clock import Clock

if TYPE_CHECKING:
    from fantom_cli.methods.fantom.model.switching import SwitchingModel

MAX_REGIMES_DRAWN, MAX_CHANGES_DRAWN = 8, 6
MAX_LANES, LANES_OF_MANY = 16, 12


@dataclass
class Findings:
    result: Result
    series: Series  # without variables when only the result is at hand
    truth: Truth

    @classmethod
    def of(cls, result: Result, dataset: Dataset | None) -> "Findings":
        if dataset is not None and isinstance(dataset.data, Series):
            return cls(result, dataset.data, dataset.truth)
        return cls(result, _stamps_only(result.regimes), Truth())

    @cached_property
    def model(self) -> "SwitchingModel | None":
        """The stored mechanisms, which only the default method leaves."""
        if "places" not in (arrays := self.result.model or {}):
            return None
        from fantom_cli.methods.fantom.model import switching  # late, as PyTorch is slow to load

        return switching.SwitchingModel.from_arrays(arrays)

    @cached_property
    def failures(self) -> dict[str, Failure]:
        """By name, the variables that failed their backtest."""
        arrays = self.result.model or {}
        return {str(arrays["names"][f.variable]): f for f in unpack("failure", arrays, Failure)}

    @cached_property
    def preparation(self) -> Preparation:
        return Preparation.from_arrays(self.result.model)

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.preparation.inputs

    @cached_property
    def clock(self) -> Clock:
        return Clock.of(self.series.time, self.preparation.grid)

    def length(self, start: int, stop: int) -> str:
        """Of the rows between two places in time order, by their stamps, but over no break."""
        rows, step = self.series.between(start, stop), self.clock.step
        if rows.time is None or step is None:
            return self.clock.span(rows.n_rows)
        steps = np.diff(ticks(rows.time), prepend=0) / step
        steps[[0, *rows.breaks]] = 1
        return self.clock.span(rows.n_rows, steps.clip(0).sum())

    def places(self, rows: pd.Series | list[int]) -> np.ndarray:
        """Of rows that are numbered as in the input, each one's place in time order."""
        numbers = self.series.source_rows
        return np.asarray(rows, int) if numbers is None else pd.Index(numbers).get_indexer(rows)

    @cached_property
    def labels(self) -> np.ndarray:
        return labels_in_time_order(self.result, self.series)

    @cached_property
    def true_labels(self) -> np.ndarray | None:
        """Renumbered so that a true regime has the colour of its match."""
        true = self.truth.regimes
        if true is None or not (true >= 0).any() or self.result.run.get("known_regimes"):
            return None
        numbers = {theirs: ours for ours, theirs in match_regimes(self.labels, true)[0].items()}
        regimes, index = np.unique(true, return_inverse=True)
        unused = iter(range(self.labels.max() + 1, self.labels.max() + 1 + len(regimes)))
        new = [-1 if k < 0 else numbers[k] if k in numbers else next(unused) for k in regimes]
        return np.array(new)[index]

    @cached_property
    def graphs(self) -> dict[int, set[Edge]]:
        """Every regime's edges; nothing from a method without a graph."""
        has_graph = self.result.run.get("has_graph", True)
        return dict(sorted(edge_sets.found_edges(self.result).items())) if has_graph else {}

    @cached_property
    def regimes_drawn(self) -> list[int]:
        longest = sorted(self.graphs, key=lambda regime: -np.count_nonzero(self.labels == regime))
        return sorted(longest[:MAX_REGIMES_DRAWN])

    @cached_property
    def changes(self) -> dict[tuple[int, int], Changes]:
        pairs = [pair for pair in successions(self.labels) if set(pair) <= {*self.regimes_drawn}]
        return {
            (before, after): edge_changes(self.graphs[before], self.graphs[after])
            for before, after in pairs[:MAX_CHANGES_DRAWN]
        }

    @cached_property
    def against_truth(self) -> list[Block]:
        """A block for each regime, or one with no regime where only summaries compare."""
        if self.truth.edges is None or not self.graphs:
            return []
        if self.truth.complete and edge_sets.has_lags(self.result, self.truth):
            return edge_sets.align(self.result, self.truth, self.series)[:MAX_REGIMES_DRAWN]
        true = edge_sets.true_edges(self.truth, self.result.variables)
        sides = (edge_sets.summarise(graphs.values()) for graphs in (self.graphs, true))
        return [Block(None, None, *sides)]

    @cached_property
    def lanes(self) -> Series:
        """The variables for the timeline: of many, those that differ most between regimes."""
        if self.series.n_variables <= MAX_LANES:
            return self.series
        every = max(1, self.series.n_rows // 2_000)
        sample = pd.DataFrame(standardised(self.series.values[::every]))
        by_regime = sample.groupby(self.labels[::every])
        shift = (by_regime.mean().std() + by_regime.std().std()).fillna(0).to_numpy()
        columns = np.sort(np.argsort(-shift, kind="stable")[:LANES_OF_MANY])
        return self.series.select([self.series.names[column] for column in columns])


def chosen_names(variables: Sequence[str], known: Sequence[str]) -> list[str]:
    """The variables that a user asked to have drawn."""
    names = [variables] if isinstance(variables, str) else list(dict.fromkeys(map(str, variables)))
    if not names or not {*names} <= {*known}:
        raise InputError(f"variables is {names}: choose from {', '.join(known)}.")
    return names


def _stamps_only(regimes: pd.DataFrame) -> Series:
    """The rows of a result in time order, as a series without variables."""
    keys = [name for name in ("recording", "time") if name in regimes]
    ordered = regimes.sort_values(keys, kind="stable")
    time, rows = ordered["time"].to_numpy(), ordered["row"].to_numpy()
    stamps = None if np.array_equal(time, rows) else time
    return Series(np.empty((len(ordered), 0)), (), stamps, source_rows=rows)
