"""The tables of whose mechanism differs between two regimes, who only follows, and the impact."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import pandas as pd

from fantom_cli.core.graph import RegimeGraphs
from fantom_cli.core.method import Table
from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.explain.contrast import Change, Contrast, Movement
from fantom_cli.methods.fantom.explain.impacts import Impacts, impacts
from fantom_cli.methods.fantom.graph.homogeneity import Difference
from fantom_cli.methods.fantom.model.mechanism import Mechanism
from fantom_cli.methods.fantom.model.readings import Readings
from fantom_cli.methods.fantom.model.switching import SwitchingModel
from fantom_cli.methods.fantom.model.system import related
from fantom_cli.methods.fantom.workers import side_by_side

Pair = tuple[int, int]  # the regime that is judged against, and the one that is judged
Line = tuple[Any, ...]  # a table's name, and then the values that follow its pair of regimes

_ALL_PAIRS_UP_TO = 5  # regimes; of more, each is compared with the first and with its predecessor
_LATE = 0.9  # of the later regime's first segment: a change that shows only then did not begin it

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
    lines: dict[str, list[Line]] = {name: [] for name in _COLUMNS}
    pairs = compared_pairs(compared.labels, compared.model.regime_numbers.tolist())
    for against, regime in pairs:
        found = differences.get((against, regime)) or differences.get((regime, against), {})
        for name, *line in _lines(compared, (against, regime), found):
            lines[name].append((regime, against, *line))
    tables = {
        name: pd.DataFrame(lines[name], columns=list(types)).astype(types)
        for name, types in _COLUMNS.items()
    }
    rows, onsets = series.input_rows, tables["changes"]["onset_row"]
    time = rows if series.time is None else series.time
    tables["changes"] = tables["changes"].assign(onset_row=rows[onsets], onset_time=time[onsets])
    tables["expected"]["row"] = rows[tables["expected"]["row"]]
    tables["mechanism_changes"].insert(0, "regime_a", tables["mechanism_changes"].pop("regime_a"))
    return {
        name: dict(tables[name].items()) for name in (tables if pairs else ("changes", "impact"))
    }


def _lines(
    compared: Compared, pair: Pair, differences: Mapping[int, list[Difference]]
) -> Iterator[Line]:
    model, graphs, readings, labels, untrusted, device = compared
    names, numbers = model.names, model.regime_numbers.tolist()
    places = [numbers.index(regime) for regime in pair if regime in numbers]
    old, new = model.regime(places[0]), model.regime(places[1]) if len(places) > 1 else {}
    sides, kinds = [labels == regime for regime in pair], list(graphs.kinds[places])
    earlier, later = _first_switch(*map(np.flatnonzero, sides))
    changed: dict[int, Change] = {}
    moved: dict[int, Movement] = {}

    def judged(variable: int) -> Line | None:
        before, after = old[variable], new.get(variable)
        contrast = Contrast(before, after, kinds, readings, sides)
        if not contrast.judged.can_be_judged:
            return None
        found = [contrast.level_alone()] if after is None else differences.get(variable, [])
        clear = [d for d in found if d.is_clear and before is not after]
        if clear:
            changed[variable] = contrast.change(clear, earlier, later)
        elif movement := contrast.movement():
            moved[variable] = movement
        evidence = max((d.evidence for d in found), default=0.0)
        return "mechanism_changes", names[variable], round(evidence, 2), bool(clear)

    yield from filter(None, side_by_side(judged, [v for v in old if v not in model.inputs]))
    if not changed:
        return
    late = later[0] + _LATE * len(later)
    origins = sorted(changed, key=lambda v: (changed[v].onset > late, -changed[v].score, v))
    both = [*old.values(), *new.values()]
    impact = impacts(readings, np.flatnonzero(sides[1]), old, new, origins, device)
    failed = related(both, origins, upstream=False) & set(untrusted) - set(origins)
    yield from _impact_lines(impact, names, related(both, failed, upstream=False) - set(origins))
    yield from _change_lines({v: changed[v] for v in origins}, impact, names)
    yield from (("expected", names[origins[0]], *line) for line in changed[origins[0]].expected)
    yield from _follower_lines(moved, origins, both, names)


def _impact_lines(impact: Impacts, names: list[str], untrusted: Collection[int]) -> Iterator[Line]:
    """What reached a variable along a path that failed its backtest is left empty."""
    figures = np.array([impact.means, impact.low, impact.high])
    for variable in untrusted:
        figures[:, impact.means[:, variable] != 0, variable] = np.nan
    for at, player in enumerate(impact.players):
        origin = names[player[0]] if len(player) == 1 else "(others)"
        for variable, name in enumerate(names):
            yield "impact", origin, name, *figures[:, at, variable], *figures[:, -1, variable]


def _change_lines(ranked: dict[int, Change], impact: Impacts, names: list[str]) -> Iterator[Line]:
    rank = 0
    for variable, change in ranked.items():
        for (kind, cause), (before, after) in change.values.items():
            if kind == "level" and [variable] in impact.players:  # so that the two tables agree
                before = after - impact.means[impact.players.index([variable]), variable]
            rank += 1
            what = names[variable], kind, "" if cause is None else names[cause]
            yield "changes", rank, *what, before, after, round(change.score, 3), change.onset


def _follower_lines(
    moved: dict[int, Movement], origins: list[int], mechanisms: list[Mechanism], names: list[str]
) -> Iterator[Line]:
    """Each variable that `moved` follows the first of the `origins` with a path to it."""
    links = nx.MultiDiGraph()
    links.add_nodes_from(origins)
    links.add_weighted_edges_from((v, m.variable, lag) for m in mechanisms for v, lag in m.links)
    delays = {origin: nx.single_source_dijkstra_path_length(links, origin) for origin in origins}
    for variable in sorted(moved, key=lambda v: (-moved[v].size, v)):
        origin = next((origin for origin in origins if variable in delays[origin]), None)
        if origin is not None:
            path = names[variable], names[origin], delays[origin][variable]
            yield "followers", *path, *moved[variable][1:]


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
