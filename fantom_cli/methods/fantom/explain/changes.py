"""Whose mechanism differs between two regimes, since when, and who only follows."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import pandas as pd

from fantom_cli.core.graph import Kind, RegimeGraphs
from fantom_cli.core.method import Table
from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.explain.impacts import Impacts, impacts
from fantom_cli.methods.fantom.graph.homogeneity import CLEAR, NOTABLE, Difference
from fantom_cli.methods.fantom.model.departures import Departures
from fantom_cli.methods.fantom.model.mechanism import Mechanism
from fantom_cli.methods.fantom.model.readings import Readings
from fantom_cli.methods.fantom.model.switching import SwitchingModel
from fantom_cli.methods.fantom.model.system import related
from fantom_cli.methods.fantom.stats.scaling import Scaling
from fantom_cli.methods.fantom.workers import side_by_side

Pair = tuple[int, int]  # the regime that is judged against, and the one that is judged

OTHER_ORIGINS = "(others)"
_ALL_PAIRS_UP_TO = 5  # regimes; of more, each is compared with the first and with its predecessor
_FAR = 4.0  # usual deviations, from which a row is none of the earlier mechanism's
_LATE = 0.9  # of a segment
_SHOWN_ROWS = (60, 500)  # on either side of a switch, for which `expected` has values
# A very steady gauge is thousands of deviations off after any restart. So beyond `_GROSS` of them,
# a deviation counts as at least this share of the variable's level.
_GROSS, _STEADIEST = 10.0, 0.01
# The weight, in a score, of the distance from the plain mean. It needs no graph, whose links within
# a row may point either way. At 1/2, one more of 37 incidents is ranked wrongly.
_PLAIN = 2 / 3

_PAIR = {"regime": "int64", "against": "int64"}
_VALUES = {"before": float, "after": float}
_COLUMNS: dict[str, dict[str, Any]] = {
    "changes": {**_PAIR, "rank": "int64", "variable": str, "kind": str, "cause": str, **_VALUES}
    | {"score": float, "onset_row": "int64"},
    "followers": {**_PAIR, "variable": str, "follows": str, "delay": "int64", "kind": str}
    | _VALUES,
    "expected": {**_PAIR, "variable": str, "row": "int64", "expected": float, "deviation": float},
    "impact": {**_PAIR, "origin": str, "variable": str}
    | dict.fromkeys(("mean_change", "low", "high", "total", "total_low", "total_high"), float),
    "mechanism_changes": {"regime_b": "int64", "regime_a": "int64", "variable": str}
    | {"evidence": float, "changed": bool},
}


def compared_pairs(labels: np.ndarray, fitted: Sequence[int]) -> list[Pair]:
    """Each regime is judged against an earlier one, unless that was too brief to be `fitted`."""
    known = labels[labels >= 0]
    order = pd.unique(known).tolist()
    pairs = list(combinations(order, 2))
    if len(order) > _ALL_PAIRS_UP_TO:
        preceding = {regime: known[np.argmax(known == regime) - 1] for regime in order[1:]}
        pairs = [(a, b) for a, b in pairs if a in (order[0], preceding[b])]
    return [(a, b) if a in fitted else (b, a) for a, b in pairs if a in fitted or b in fitted]


class Compared(NamedTuple):
    model: SwitchingModel
    graphs: RegimeGraphs  # by place among the model's regimes
    readings: Readings
    labels: np.ndarray  # (rows,) among the model's `regime_numbers`, or regimes too brief to fit
    untrusted: Collection[int]  # the variables that failed their backtest
    device: str


def change_tables(
    compared: Compared, series: Series, differences: Mapping[Pair, Mapping[int, list[Difference]]]
) -> dict[str, Table]:
    """`changes` and `impact`, and with several regimes the tables beside them."""
    lines: dict[str, list[tuple[Any, ...]]] = {name: [] for name in _COLUMNS}
    pairs = compared_pairs(compared.labels, compared.model.regime_numbers.tolist())
    for pair in pairs:
        found = differences.get(pair) or differences.get(pair[::-1], {})
        for name, *line in _lines(compared, pair, found):
            lines[name].append((*pair[::-1], *line))
    tables = {
        name: pd.DataFrame(lines[name], columns=list(types)).astype(types)
        for name, types in _COLUMNS.items()
    }
    numbers = np.arange(series.n_rows) if series.source_rows is None else series.source_rows
    time, onsets = numbers if series.time is None else series.time, tables["changes"]["onset_row"]
    tables["changes"] = tables["changes"].assign(onset_row=numbers[onsets], onset_time=time[onsets])
    tables["expected"]["row"] = numbers[tables["expected"]["row"]]
    tables["mechanism_changes"].insert(0, "regime_a", tables["mechanism_changes"].pop("regime_a"))
    kept = tables if pairs else ("changes", "impact")
    return {name: dict(tables[name].items()) for name in kept}


def _lines(
    compared: Compared, pair: Pair, differences: Mapping[int, list[Difference]]
) -> Iterator[tuple[Any, ...]]:
    """Each opens with the name of its table."""
    model, graphs, readings, labels, *_ = compared
    names, numbers = model.names, model.regime_numbers.tolist()
    old, new = (model.regime(numbers.index(own)) if own in numbers else {} for own in pair)
    changed: dict[int, tuple[float, int, dict, list[tuple]]] = {}
    moved: dict[int, tuple[float, str, float, float]] = {}
    links = nx.MultiDiGraph()
    links.add_nodes_from(range(len(names)))
    for own in (*old.values(), *new.values()):
        links.add_weighted_edges_from((cause, own.variable, lag) for cause, lag in own.links)
    kinds_of = [graphs.kinds[numbers.index(own)] for own in pair if own in numbers]

    def judged(variable: int) -> tuple[str, float, bool] | None:
        before, after = old[variable], new.get(variable)
        contrast = _Contrast(before, after, kinds_of, readings, labels, pair)
        if not contrast.judged.can_be_judged or variable in model.inputs:
            return None
        found = differences.get(variable, []) if variable in new else [contrast.level_alone()]
        clear = [own for own in found if own.evidence > CLEAR and before is not after]
        if clear:
            changed[variable] = contrast.summary(clear)
        elif movement := contrast.movement():
            moved[variable] = movement
        evidence = max((own.evidence for own in found), default=0.0)
        return names[variable], round(evidence, 2), bool(clear)

    yield from (("mechanism_changes", *line) for line in side_by_side(judged, [*old]) if line)
    # A change that shows only at the very end of the later regime's first segment did not begin it.
    later = _first_switch(*(np.flatnonzero(labels == regime) for regime in pair))[1]
    late = later[0] + _LATE * len(later)
    ranked, rank = sorted(changed, key=lambda v: (changed[v][1] > late, -changed[v][0], v)), 0
    if ranked:
        found = impacts(
            readings, np.flatnonzero(labels == pair[1]), old, new, ranked, compared.device
        )
        both = [*old.values(), *new.values()]
        failed = related(both, ranked, upstream=False) & {*compared.untrusted} - {*ranked}
        beyond = related(both, failed, upstream=False)
        yield from _impact_lines(found, names, beyond)
    for variable in ranked:
        score, onset, kinds, expected = changed[variable]
        if ("level", None) in kinds and [variable] in found.players:
            level = kinds["level", None][1]
            kinds["level", None] = (
                level - found.means[found.players.index([variable]), variable],
                level,
            )
        for (kind, cause), values in kinds.items():
            rank, named = rank + 1, "" if cause is None else names[cause]
            yield "changes", rank, names[variable], kind, named, *values, round(score, 3), onset
        if variable == ranked[0]:
            yield from (("expected", names[variable], *line) for line in expected)
    delays = {origin: nx.single_source_dijkstra_path_length(links, origin) for origin in ranked}
    for variable in sorted(moved, key=lambda own: (-moved[own][0], own)):
        if origins := [own for own in ranked if variable in delays[own]]:
            link = names[variable], names[origins[0]], delays[origins[0]][variable]
            yield "followers", *link, *moved[variable][1:]


def _impact_lines(
    found: Impacts, names: Sequence[str], untrusted: Collection[int]
) -> Iterator[tuple[Any, ...]]:
    """What reached a variable along a path that failed its backtest is left empty."""
    figures = np.array(found[1:])
    for variable in {*untrusted} - {origin for own in found.players for origin in own}:
        figures[:, figures[0, :, variable] != 0, variable] = np.nan
    for at, player in enumerate(found.players):
        origin = names[player[0]] if len(player) == 1 else OTHER_ORIGINS
        for variable, name in enumerate(names):
            yield "impact", origin, name, *figures[:, at, variable], *figures[:, -1, variable]


class _Contrast:
    """One variable in two regimes, whose edges are `kinds`. One too brief to fit has no `new`."""

    def __init__(
        self,
        old: Mechanism,
        new: Mechanism | None,
        kinds: Sequence[np.ndarray],
        readings: Readings,
        labels: np.ndarray,
        pair: Pair,
    ) -> None:
        self.old, self.new, self.kinds, self.readings = old, new, kinds, readings
        self.values, sides = readings.values[old.variable], [labels == regime for regime in pair]
        self.judged = Departures.of(old, readings, sides[0], sides[1])
        self.prediction, self.departures, self.before, self.after, _ = self.judged
        self.switch = _first_switch(*map(np.flatnonzero, sides))

    def level_alone(self) -> Difference:
        """All that can be judged of a few rows."""
        _, nats = self.judged.shift(self.departures)
        return Difference("level", None, nats, nats, nats)

    def movement(self) -> tuple[float, str, float, float] | None:
        """Of the plain mean or spread, whatever moved it: its size, kind and two values."""
        sides = self.values[self.before], self.values[self.after]
        size, nats = self.judged.shift(self.values)
        if nats > CLEAR and size > NOTABLE:
            return size, "level", sides[0].mean(), sides[1].mean()
        swings = self.values.copy()
        for rows, side in zip((self.before, self.after), sides, strict=True):
            swings[rows] = np.abs(side - side.mean())
        size, nats = self.judged.shift(swings)
        is_clear = nats > CLEAR and size > NOTABLE and self.new is not None
        return (size, "spread", sides[0].std(), sides[1].std()) if is_clear else None

    def summary(self, clear: list[Difference]) -> tuple[float, int, dict, list[tuple]]:
        """The score, the onset, the two values by kind and cause, and the lines of `expected`."""
        usual = self.judged.usual(self.departures)
        earlier, later = self.switch
        later = later[: _SHOWN_ROWS[1]]
        rows = np.concatenate([earlier[-max(_SHOWN_ROWS[0], len(later)) :], later])
        rows = rows[self.prediction.known[rows]]
        expected = self.values[rows] - self.departures[rows] + usual.mean
        return (
            self._score(),
            self._onset(),
            {own[:2]: self._values(own, usual.mean) for own in sorted(clear, key=self._place)},
            [(*line, usual.deviation) for line in zip(rows, expected, strict=True)],
        )

    def _place(self, difference: Difference) -> tuple[bool, float]:
        """The largest first, but a gain goes before the level that it explains."""
        if difference.cause is None:
            return True, -difference.ratio
        before, after = self._values(difference, 0.0)
        explained = (after - before) * self.readings.values[difference.cause, self.after].mean()
        shift = self.prediction.residual[self.after].mean()
        is_notable = abs(shift) > NOTABLE * self.prediction.scale[self.after].mean()
        return not (is_notable and 2 * explained * shift > shift**2), -difference.ratio

    def _values(self, difference: Difference, usual: float) -> tuple[float, ...]:
        if difference.kind == "level" or self.new is None:
            level = self.values[self.after].mean()
            return level - (self.departures[self.after].mean() - usual), level
        if difference.kind == "noise":
            later = self.new.predict_at(self.readings, self.after).residual
            sides = self.prediction.residual[self.before], later
            return tuple(
                float(Scaling.fit(side).deviation) if np.ptp(side) else 0.0 for side in sides
            )
        cause = self.old.variable if difference.cause is None else difference.cause
        both = zip((self.old, self.new), self.kinds, strict=True)
        return tuple(own.strength(cause, _lags(own, cause, kinds)) for own, kinds in both)

    def _score(self) -> float:
        """A geometric mean of how far the later rows lie from the earlier mean and mechanism.

        In an incident many mechanisms differ clearly, so size tells more than significance does.
        """
        level, sizes = self.values[self.before].mean(), []
        for series in (self.values, self.departures):
            usual = self.judged.usual(series)
            distance = np.abs(series[self.after] - usual.mean).mean()
            capped = _GROSS * np.tanh(distance / usual.deviation / _GROSS)
            sizes.append(max(capped, distance / np.hypot(usual.deviation, _STEADIEST * level)))
        return float(sizes[0] ** _PLAIN * sizes[1] ** (1 - _PLAIN))

    def _onset(self) -> int:
        """The switch, unless the likelihood ratio's running sum (Page, 1954) peaks elsewhere."""
        earlier, later = self.switch
        if self.new is None or not len(earlier):
            return int(later[0])
        earlier = earlier[-1 - len(earlier) // 4 :]  # the old mechanism was fitted to them
        rows = np.concatenate([earlier, later])
        ratio = self.new.log_prob(self.new.predict_at(self.readings, rows))
        ratio -= self.old.log_prob(self.prediction.at(rows))
        # On a far level, a smooth variable's steps look as they did before, and the new mechanism
        # is still misled by its memory of the old level.
        usual = self.judged.usual(self.departures)
        is_far = np.abs(self.departures[rows] - usual.mean) > _FAR * usual.deviation
        ratio[is_far] = np.fmax(ratio[is_far], 1)
        totals = np.nan_to_num(ratio)[::-1].cumsum()[::-1]
        totals[len(earlier)] += CLEAR * self.old.dependence
        return int(rows[totals.argmax()])


def _lags(mechanism: Mechanism, cause: int, kinds: np.ndarray) -> set[int]:
    """Those of a link that the graph lists. Of a memory or an open link, it lists only some."""
    effect = mechanism.variable
    listed = set(np.flatnonzero(kinds[:, cause, effect] == Kind.DIRECTED).tolist())
    terms = {lag for source, lag, span in mechanism.basis.terms if source == cause and span == 1}
    return listed | terms if cause == effect or not listed else listed


def _first_switch(before: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The two segments that meet at the first switch from the one set of rows to the other.

    Where they never meet, the first is empty and the second is the later regime's first segment.
    """
    earlier, later = (
        np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1) for rows in (before, after)
    )
    ending = {int(run[-1]) + 1: run for run in earlier}
    first = next((run for run in later if run[0] in ending), later[0])
    return ending.get(int(first[0]), first[:0]), first
