"""Found and true graphs as sets of edges, laid side by side regime by regime."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from fantom_cli.core.dataset import Truth
from fantom_cli.core.result import Result
from fantom_cli.core.series import Series
from fantom_cli.evaluation.matching import best_pairs, labels_in_time_order, match_regimes


class Edge(NamedTuple):
    """`lag` is None in a summary graph. An edge that is not `directed` equals no true edge."""

    cause: str
    effect: str
    lag: int | None
    directed: bool = True
    bidirected: bool = False

    @property
    def link(self) -> Hashable:
        """What the edge joins, whatever its kind. Without a lag, both directions are one link."""
        return self[:3] if self.lag else frozenset(self[:2])


class Block(NamedTuple):
    """A found regime beside its true one. An extra or a missed regime has None on one side."""

    found_regime: int | None
    true_regime: int | None
    found: set[Edge]
    true: set[Edge]


def found_edges(result: Result) -> dict[int, set[Edge]]:
    """The edges of every found regime, the empty ones included."""
    regimes = result.regimes["regime"].dropna().unique()
    graphs: dict[int, set[Edge]] = {int(regime): set() for regime in regimes if regime >= 0}
    columns = (result.edges[name].tolist() for name in ("regime", "cause", "effect", "lag", "kind"))
    for regime, cause, effect, lag, kind in zip(*columns, strict=True):
        lag = None if pd.isna(lag) else int(lag)
        edge = Edge(cause, effect, lag, kind == "directed", kind == "bidirected")
        graphs.setdefault(int(regime), set()).add(edge)
    return graphs


def true_edges(truth: Truth, variables: Iterable[str]) -> dict[int | None, set[Edge]]:
    """True edges among `variables`, by regime. Those under None hold in every regime."""
    names = set(variables)
    graphs: dict[int | None, set[Edge]] = defaultdict(set)
    for regime, cause, effect, lag in truth.edges or ():
        if cause in names and effect in names:
            graphs[regime].add(Edge(cause, effect, lag))
    return dict(graphs)


def summarise(graphs: Iterable[set[Edge]]) -> set[Edge]:
    """The union over regimes and lags, without self-lags.

    An edge without a direction stays, once, only if no regime or lag orients its pair.
    """
    edges = [edge for graph in graphs for edge in graph if edge.cause != edge.effect]
    directed = {Edge(edge.cause, edge.effect, None) for edge in edges if edge.directed}
    open_pairs = {frozenset(edge[:2]) for edge in edges} - {edge.link for edge in directed}
    return directed | {Edge(min(pair), max(pair), None, False) for pair in open_pairs}


def has_lags(result: Result, truth: Truth) -> bool:
    """Whether both sides say at which lag an edge acts. If not, only summaries compare."""
    summary_method = result.run.get("summary") or result.edges["lag"].isna().any()
    return not summary_method and all(edge.lag is not None for edge in truth.edges or ())


def align(result: Result, truth: Truth, series: Series) -> list[Block]:
    """One block for every matched pair of regimes, and one for every regime left over."""
    found, true = found_edges(result), true_edges(truth, result.variables)
    everywhere = true.get(None, set())
    true_regimes = {regime for regime in true if regime is not None}
    if truth.regimes is not None and (truth.regimes >= 0).any():
        pairs, _ = match_regimes(labels_in_time_order(result, series), truth.regimes)
        true_regimes |= set(np.unique(truth.regimes[truth.regimes >= 0]).tolist())
    elif true_regimes:
        # The truth has a graph for each regime and no labels, so shared edges decide.
        rows, columns = sorted(found), sorted(true_regimes)
        shared = np.array([[len(found[row] & true[column]) for column in columns] for row in rows])
        pairs = {rows[i]: columns[j] for i, j in best_pairs(shared.reshape(-1, len(columns)))}
    else:
        pairs, true_regimes = {regime: regime for regime in found}, set(found)
    wanted = {regime: true.get(regime, set()) | everywhere for regime in sorted(true_regimes)}
    blocks = [
        Block(regime, pairs.get(regime), edges, wanted[pairs[regime]] if regime in pairs else set())
        for regime, edges in sorted(found.items())
    ]
    missed = [regime for regime in wanted if regime not in pairs.values()]
    return blocks + [Block(None, regime, set(), wanted[regime]) for regime in missed]
