"""What a case's truth lets one ask of a method, and how the answer is scored."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fantom_cli.core.errors import InputError
from fantom_cli.core.method import Method
from fantom_cli.result import Result

Truth = dict[str, Any]

# What `Method` does not say of itself.
NO_GRAPH, MUST_BE_TOLD = ("hmm", "kcp"), ("rpcmci",)
RANKINGS = {"fantom": ("changes", "rank"), "cdnod": ("changing_variables", "p_value")}
FALSE_LINKS = "False links"  # the one figure where lower is better


def links(result: Result) -> list[tuple[str, str, str]]:
    """(cause, effect, kind) between different variables, over all regimes, lags and waves."""
    if not result.run["has_graph"]:
        raise InputError("The method finds no graph.")
    edges = result.edges[["cause", "effect", "kind"]]
    if result.has_waves:
        edges = edges.replace(r"@\d+$", "", regex=True)
    return [tuple(edge) for edge in edges.to_numpy() if edge[0] != edge[1]]


def graph_f1(found: Sequence[tuple[str, str, str]], truth: Truth) -> float:
    """A link without a direction claims half of each. A wrong hidden cause is half a false link.

    One with a single end settled claims that direction, and one whose tests conflict claims none.
    """
    true = {(a, b): 1.0 for a, b in truth["edges"]}
    if truth.get("undirected"):
        true = {pair: 0.5 for a, b in true for pair in ((a, b), (b, a))}
    unoriented = [(a, b) for a, b, kind in found if kind == "undirected"]
    claims = {pair: 0.5 for a, b in unoriented for pair in ((a, b), (b, a))}
    claims |= {(a, b): 1.0 for a, b, kind in found if kind in ("directed", "partial")}
    for cause, effect in truth.get("unknown", ()):
        claims.pop((cause, effect), None)
    claimed = sum(claims.values())
    if "confounded" in truth:
        hidden = {frozenset((a, b)) for a, b, kind in found if kind == "bidirected"}
        claimed += len(hidden - set(map(frozenset, truth["confounded"]))) / 2
    right = sum(min(weight, true.get(pair, 0)) for pair, weight in claims.items())
    return 200 * right / (claimed + sum(true.values()))


def ask_graph(fit: Callable[..., Result], frame: pd.DataFrame, truth: Truth) -> list[float]:
    return [graph_f1(links(fit(frame)), truth)]


def ask_unrelated(fit: Callable[..., Result], frame: pd.DataFrame, truth: Truth) -> list[float]:
    return [len({link[:2] for link in links(fit(frame))})]


def ask_regimes(
    fit: Callable[..., Result], frame: pd.DataFrame, truth: Truth, **told: int
) -> list[float]:
    from sklearn.metrics import adjusted_rand_score

    rows = np.concatenate([np.arange(start, stop) for start, stop, _ in truth["segments"]])
    labels = np.concatenate([[label] * (stop - start) for start, stop, label in truth["segments"]])
    found = fit(frame, **told).regimes["regime"].to_numpy()
    return [100 * adjusted_rand_score(labels[labels >= 0], found[rows[labels >= 0]])]


def ask_regimes_told(fit: Callable[..., Result], frame: pd.DataFrame, truth: Truth) -> list[float]:
    count = len({label for *_, label in truth["segments"] if label >= 0})
    return ask_regimes(fit, frame, truth, n_regimes=count)


def ask_origin(fit: Callable[..., Result], frame: pd.DataFrame, truth: Truth) -> list[float]:
    """The incident's first row is given. Variables that tie share their places."""
    marked = frame.assign(incident=(np.arange(len(frame)) >= truth["change_row"]).astype(int))
    result = fit(marked, label_column="incident", known_regimes=True)
    table, column = RANKINGS[result.run["method"]]
    ranks = result.tables[table].groupby("variable")[column].min()
    return [100 * chance_among(ranks, truth["causes"], places) for places in (1, 3)]


def chance_among(ranks: pd.Series, causes: Sequence[str], places: int) -> float:
    """That a cause is in the first `places`, were ties broken at random."""
    is_cause = ranks.index.isin(causes)
    if not is_cause.any():
        return 0.0
    best = ranks[is_cause].min()
    free, tied = max(0, places - (ranks < best).sum()), (ranks == best).sum()
    others = tied - (ranks[is_cause] == best).sum()
    return 1 - math.comb(others, min(free, tied)) / math.comb(tied, min(free, tied))


@dataclass(frozen=True)
class Question:
    name: str
    figures: tuple[str, ...]
    ask: Callable[[Callable[..., Result], pd.DataFrame, Truth], list[float]]

    def suits(self, name: str, method: Method) -> bool:
        if self.name == "origin":
            return name in RANKINGS
        if "series" not in method.takes or (name in MUST_BE_TOLD and self.name != "regimes_told"):
            return False
        return name not in NO_GRAPH if self.name == "graph" else "n_regimes" in method.honours


def questions_of(truth: Truth) -> Iterator[Question]:
    if truth.get("edges"):
        yield Question("graph", ("F1",), ask_graph)
    elif "edges" in truth:
        yield Question("graph", (FALSE_LINKS,), ask_unrelated)
    if truth.get("segments"):
        yield Question("regimes", ("ARI",), ask_regimes)
        yield Question("regimes_told", ("ARI, count given",), ask_regimes_told)
    if truth.get("causes"):
        yield Question("origin", ("Origin first", "Origin in three"), ask_origin)
