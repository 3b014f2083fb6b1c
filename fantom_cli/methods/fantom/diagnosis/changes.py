"""Whose mechanism differs between two regimes, who only follows, and which is the origin."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from fantom_cli.core.method import Table
from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.diagnosis.contrast import Contrast, Difference
from fantom_cli.methods.fantom.diagnosis.equation import Equation
from fantom_cli.methods.fantom.diagnosis.onset import onset, switch_rows
from fantom_cli.methods.fantom.diagnosis.readings import Readings
from fantom_cli.methods.fantom.recording.excerpt import Parent

_CLEAR = 9.0  # nats of surprise: 1 in 8,000, as a pair of regimes asks dozens of such questions
_NOTABLE = 0.2  # usual deviations: in a long recording, slighter differences are clear too
_ALL_PAIRS_UP_TO = 5  # regimes; of more, each is compared with the first and with its predecessor
_LATE = 0.9  # of a stay: a change that shows only after this did not begin it
_SHOWN_ROWS = 500  # at most, on either side of a switch, for which `expected` has values

_PAIR = {"regime": "int64", "against": "int64"}
_VALUES = {"before": float, "after": float}
_COLUMNS: dict[str, dict[str, Any]] = {
    "changes": {**_PAIR, "rank": "int64", "variable": str, "kind": str, "cause": str, **_VALUES}
    | {"score": float, "onset_row": "int64"},
    "followers": {**_PAIR, "variable": str, "follows": str, "delay": "int64", "kind": str}
    | _VALUES,
    "expected": {**_PAIR, "variable": str, "row": "int64", "expected": float, "deviation": float},
}


@dataclass(frozen=True)
class Structure:
    """What the graph stage found. Lists are [regime][variable]."""

    parents: Sequence[Sequence[Sequence[Parent]]]
    cycles: Sequence[Sequence[Sequence[float]]]
    fitted: Sequence[bool]  # for each regime; one that is too brief borrows its structure
    # Of a variable and two regimes: whether one curved mechanism serves both.
    only_curves: Callable[[int, int, int], bool]


def change_tables(series: Series, labels: np.ndarray, structure: Structure) -> dict[str, Table]:
    """`changes`, and with several regimes `followers` and `expected`. `labels` is (rows,)."""
    lines: dict[str, list[tuple[Any, ...]]] = {name: [] for name in _COLUMNS}
    pairs = _pairs(labels, structure.fitted)
    readings = Readings.of(series) if pairs else None
    for against, regime in pairs:
        assert readings is not None
        for name, *line in _Pair(
            series.names, readings, labels, structure, against, regime
        ).lines():
            lines[name].append((regime, against, *line))
    tables = {
        name: dict(pd.DataFrame(lines[name], columns=list(types)).astype(types).items())
        for name, types in _COLUMNS.items()
    }
    numbers = np.arange(series.n_rows) if series.source_rows is None else series.source_rows
    time, onsets = numbers if series.time is None else series.time, tables["changes"]["onset_row"]
    tables["changes"] |= {"onset_row": numbers[onsets], "onset_time": time[onsets]}
    tables["expected"]["row"] = numbers[tables["expected"]["row"]]
    return tables if pairs else {"changes": tables["changes"]}


def _pairs(labels: np.ndarray, fitted: Sequence[bool]) -> list[tuple[int, int]]:
    """Each regime after the one that it is judged against: the earlier, unless it is too brief."""
    known = labels[labels >= 0]
    order = pd.unique(known).tolist()
    pairs = list(combinations(order, 2))
    if len(order) > _ALL_PAIRS_UP_TO:
        preceding = {regime: known[np.argmax(known == regime) - 1] for regime in order[1:]}
        pairs = [(a, b) for a, b in pairs if a in (order[0], preceding[b])]
    return [(a, b) if fitted[a] else (b, a) for a, b in pairs if fitted[a] or fitted[b]]


def _clear(differences: Iterator[Difference] | list[Difference]) -> list[Difference]:
    """The largest first."""
    found = [own for own in differences if own.surprise > _CLEAR and own.size > _NOTABLE]
    return sorted(found, key=lambda own: -own.size)


class _Pair:
    def __init__(
        self,
        names: tuple[str, ...],
        readings: Readings,
        labels: np.ndarray,
        structure: Structure,
        *regimes: int,
    ) -> None:
        self.names, self.readings = names, readings
        before, after = (np.flatnonzero(labels == regime) for regime in regimes)
        self.links, self.contrasts = nx.MultiDiGraph(), {}
        self.links.add_nodes_from(range(len(names)))
        for variable in range(len(names)):
            parents = {p for regime in regimes for p in structure.parents[regime][variable]}
            cycles = structure.cycles[regimes[0]][variable]
            old = Equation.fit(readings, variable, before, parents, cycles)
            links = zip(old.causes.tolist(), old.lags.tolist(), strict=True)
            self.links.add_weighted_edges_from(
                (c, variable, lag) for c, lag in links if c != variable
            )
            if (contrast := Contrast(readings, old, before, after)).can_be_judged:
                self.contrasts[variable] = contrast
        self.moved = {v: own for v, c in self.contrasts.items() if (own := _clear(c.movements()))}
        self.changed = {
            v: own for v, c in self.contrasts.items() if (own := _clear(c.differences()))
        }
        for variable in sorted(self.changed):
            # A straight line through a curve changes when the causes move along that curve.
            upstream = nx.ancestors(self.links, variable) & {*self.changed}
            if upstream and structure.only_curves(variable, *regimes):
                del self.changed[variable]
        self.scores = {v: self.contrasts[v].score() for v in self.changed}
        self.onsets = {v: onset(self.contrasts[v]) for v in self.changed}
        self.ranked = sorted(self.scores, key=lambda v: (self._is_late(v), -self.scores[v]))

    def _is_late(self, variable: int) -> bool:
        _, later = switch_rows(self.contrasts[variable])
        return bool(self.onsets[variable] - later[0] > _LATE * len(later))

    def lines(self) -> Iterator[tuple[Any, ...]]:
        """Each opens with the name of its table."""
        rank = 0
        for variable in self.ranked:
            began, score = self.onsets[variable], round(self.scores[variable], 3)
            for kind, cause, before, after, *_ in self.changed[variable]:
                rank, named = rank + 1, "" if cause is None else self.names[cause]
                yield (
                    "changes",
                    rank,
                    self.names[variable],
                    kind,
                    named,
                    before,
                    after,
                    score,
                    began,
                )
        yield from self._followers()
        if self.ranked:
            yield from self._expected(self.ranked[0])

    def _followers(self) -> Iterator[tuple[Any, ...]]:
        delays = {v: nx.single_source_dijkstra_path_length(self.links, v) for v in self.ranked}
        for variable in sorted(
            {*self.moved} - {*self.changed}, key=lambda v: -self.moved[v][0].size
        ):
            origin = next((own for own in self.ranked if variable in delays[own]), None)
            if origin is not None:
                kind, _, before, after, *_ = self.moved[variable][0]
                names, kind_name = self.names, "spread" if kind == "noise" else kind
                link = names[variable], names[origin], delays[origin][variable]
                yield "followers", *link, kind_name, before, after

    def _expected(self, variable: int) -> Iterator[tuple[Any, ...]]:
        """What the earlier regime's equation makes of the variable's causes, round the switch."""
        contrast, readings = self.contrasts[variable], self.readings
        earlier, later = switch_rows(contrast)
        later = later[:_SHOWN_ROWS]
        rows = contrast.read(np.concatenate([earlier[-max(60, len(later)) :], later]))
        expected = readings.values[variable, rows] - contrast.departures[rows] + contrast.usual.mean
        expected = readings.centre[variable] + readings.unit[variable] * expected
        deviation = readings.unit[variable] * contrast.usual.deviation
        for row, value in zip(rows.tolist(), expected.tolist(), strict=True):
            yield "expected", self.names[variable], row, value, deviation
