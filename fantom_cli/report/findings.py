"""What the sentences, the figures and the page all show of a result, worked out once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from fantom_cli.core.dataset import Dataset, Truth
from fantom_cli.core.errors import InputError
from fantom_cli.core.result import Result
from fantom_cli.core.series import Series, standardised
from fantom_cli.data.preparation.model import Preparation
from fantom_cli.data.preparation.readings import ticks
from fantom_cli.evaluation import edge_sets
from fantom_cli.evaluation.changes import edge_changes, successions
from fantom_cli.evaluation.edge_sets import Block, Edge
from fantom_cli.evaluation.matching import match_regimes
from fantom_cli.methods.fantom.model.packing import unpack
from fantom_cli.methods.fantom.model.trust import Failure
from fantom_cli.report.clock import Clock, row_namer

if TYPE_CHECKING:
    from fantom_cli.methods.fantom.model.switching import SwitchingModel

MAX_REGIMES, MAX_PAIRS = 8, 6  # regimes with a graph, and pairs of regimes that are compared
MAX_LANES, LANES_OF_MANY = 16, 12  # variables in a chart; of more than the first, the second
CLOSE_SECOND = 0.75  # of the largest change, from which the runner-up is a fair reading too


class Switch(NamedTuple):
    """Two regimes that meet in time, and whose mechanisms differ."""

    against: int
    regime: int
    changes: pd.DataFrame  # their lines of `changes.csv`
    segment: int  # the first in which `regime` follows `against`, or else the first of `regime`

    def lines_of(self, table: pd.DataFrame) -> pd.DataFrame:
        return table[(table["against"] == self.against) & (table["regime"] == self.regime)]


class Comparison(NamedTuple):
    """The edges of two graphs, in groups such as "appeared" or "missed"."""

    title: str
    groups: dict[str, list[Edge]]


@dataclass
class Findings:
    """A result with its data. A place is a position in time order; a row is one in the input."""

    result: Result
    series: Series  # without variables when only the result is at hand
    truth: Truth

    @classmethod
    def of(cls, result: Result, dataset: Dataset | None) -> "Findings":
        if dataset is not None and isinstance(dataset.data, Series):
            return cls(result, dataset.data, dataset.truth)
        keys = [name for name in ("recording", "time") if name in result.regimes]
        ordered = result.regimes.sort_values(keys, kind="stable")
        time, rows = ordered["time"].to_numpy(), ordered["row"].to_numpy()
        stamps = None if np.array_equal(time, rows) else time
        return cls(result, Series(np.empty((len(rows), 0)), (), stamps, source_rows=rows), Truth())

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

    @cached_property
    def moment(self) -> Callable[[int], str]:
        """Names a row by its stamp."""
        return row_namer(self.result.regimes)

    def length(self, start: int, stop: int) -> str:
        """The rows between two places, and the time that their stamps span over no break."""
        rows, step = self.series.between(start, stop), self.clock.step
        if rows.time is None or step is None:
            return self.clock.span(rows.n_rows)
        steps = np.diff(ticks(rows.time), prepend=0) / step
        steps[[0, *rows.breaks]] = 1
        return self.clock.span(rows.n_rows, steps.clip(0).sum())

    def places(self, rows: pd.Series | list[int]) -> np.ndarray:
        return pd.Index(self.rows["row"]).get_indexer(rows)

    @cached_property
    def rows(self) -> pd.DataFrame:
        """`regimes.csv` in time order."""
        order, regimes = self.series.source_rows, self.result.regimes
        return regimes if order is None else regimes.iloc[order].reset_index(drop=True)

    @cached_property
    def labels(self) -> np.ndarray:
        """(rows,) in time order, with -1 for a row without a regime."""
        return self.rows["regime"].fillna(-1).to_numpy(int)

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
    def switches(self) -> list[Switch]:
        """The largest first, or an earlier one nearly as large, as a fault precedes its repair."""
        if (table := self.result.tables.get("changes")) is None:
            return []
        order, found = self.result.segments["regime"].tolist(), []
        steps = list(pairwise(order))
        for pair, lines in table.groupby(["against", "regime"], sort=False):
            if pair in steps or pair[::-1] in steps:
                segment = steps.index(pair) + 1 if pair in steps else order.index(pair[1])
                found.append(Switch(int(pair[0]), int(pair[1]), lines, segment))
        found.sort(key=lambda switch: -switch.changes["score"].iloc[0])
        scores = [switch.changes["score"].iloc[0] for switch in found]
        large = found[: sum(score > CLOSE_SECOND * scores[0] for score in scores)]
        first = min(large, key=lambda switch: max(switch.against, switch.regime), default=None)
        return sorted(found, key=lambda switch: switch is not first)

    def interval_of(self, switch: Switch) -> list[int]:
        """The earliest and the latest row at which it may lie, if the method says."""
        if (table := self.result.tables.get("boundaries")) is None:
            return []
        is_its = table["switch_row"] == self.result.segments["start_row"].iloc[switch.segment]
        return table.loc[is_its, ["earliest_row", "latest_row"]].to_numpy().ravel().tolist()

    @cached_property
    def graphs(self) -> dict[int, set[Edge]]:
        """Every regime's edges; nothing from a method without a graph."""
        has_graph = self.result.run.get("has_graph", True)
        return dict(sorted(edge_sets.found_edges(self.result).items())) if has_graph else {}

    @cached_property
    def regimes_drawn(self) -> list[int]:
        """The longest."""
        longest = sorted(self.graphs, key=lambda regime: -np.count_nonzero(self.labels == regime))
        return sorted(longest[:MAX_REGIMES])

    @cached_property
    def edge_changes(self) -> dict[tuple[int, int], Comparison]:
        """For the first pairs of drawn regimes that meet in time."""
        pairs = [pair for pair in successions(self.labels) if {*pair} <= {*self.regimes_drawn}]
        found = {}
        for before, after in pairs[:MAX_PAIRS]:
            groups = edge_changes(self.graphs[before], self.graphs[after])._asdict()
            title = f"From regime {before} to regime {after}"
            found[before, after] = self._compared(title, {"in both": groups.pop("kept")} | groups)
        return found

    @cached_property
    def against_truth(self) -> list[Comparison]:
        """One for each regime, or only one where the found or the true graph lacks lags."""
        if self.truth.edges is None or not self.graphs:
            return []
        if self.truth.complete and edge_sets.has_lags(self.result, self.truth):
            blocks = edge_sets.align(self.result, self.truth, self.series)
        else:
            true_graphs = edge_sets.true_edges(self.truth, self.result.variables)
            sides = (edge_sets.summarise(graphs.values()) for graphs in (self.graphs, true_graphs))
            blocks = [Block(None, None, *sides)]
        comparisons = []
        for regime, true_regime, found, true in blocks:
            groups = {"correct": found & true, "missed": true - found}
            groups["not in the truth"] = found - true
            comparisons.append(self._compared(_truth_title(regime, true_regime), groups))
        return comparisons

    @cached_property
    def lanes(self) -> list[str]:
        """The variables for the timeline: of many, those that differ most between regimes."""
        names = list(self.series.names)
        if len(names) <= MAX_LANES:
            return names
        stride = max(1, self.series.n_rows // 2_000)
        sample = pd.DataFrame(standardised(self.series.values[::stride]))
        by_regime = sample.groupby(self.labels[::stride])
        shift = (by_regime.mean().std() + by_regime.std().std()).fillna(0)
        return [names[column] for column in sorted(shift.nlargest(LANES_OF_MANY).index)]

    def _compared(self, title: str, groups: dict[str, set[Edge]]) -> Comparison:
        place = {name: at for at, name in enumerate(self.result.variables)}

        def order(edge: Edge) -> tuple[int, ...]:
            return edge.lag or 0, place[edge.cause], place[edge.effect], *edge[3:]

        return Comparison(title, {name: sorted(edges, key=order) for name, edges in groups.items()})


def chosen_names(variables: Sequence[str], known: Sequence[str]) -> list[str]:
    """The variables that a user asked to have drawn."""
    names = [variables] if isinstance(variables, str) else list(dict.fromkeys(map(str, variables)))
    if not names or not {*names} <= {*known}:
        raise InputError(f"variables is {names}: choose from {', '.join(known)}.")
    return names


def _truth_title(regime: int | None, true_regime: int | None) -> str:
    if regime is None and true_regime is None:
        return "Summary graph against the truth"
    if regime is None:
        return f"True regime {true_regime}, which was not found"
    if true_regime is None:
        return f"Regime {regime}, which matches no true regime"
    return f"Regime {regime} against the truth"
