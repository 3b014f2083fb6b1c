"""Scores of the links between different variables, over all regimes and lags."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

Pair = tuple[str, str]


def linked_pairs(edges: pd.DataFrame, kind: str | None = None) -> set[Pair]:
    own = edges if kind is None else edges[edges["kind"] == kind]
    return {(a, b) for a, b in zip(own["cause"], own["effect"], strict=True) if a != b}


def link_f1(edges: pd.DataFrame, truth: Mapping[str, Any]) -> float:
    """In percent. A link without a direction counts half for each, in the truth too.

    `truth` has the pairs in `edges`, and may have unscored ones in `unknown`. If it lists those
    that are `confounded`, a bidirected edge on any other is half a false link.
    """
    pairs = {key: {(a, b) for a, b in truth.get(key, ())} for key in ("edges", "unknown")}
    true = _halves(pairs["edges"]) if truth.get("undirected") else dict.fromkeys(pairs["edges"], 1)
    claims = _halves(linked_pairs(edges, "undirected"))
    claims |= dict.fromkeys(linked_pairs(edges, "directed"), 1)
    scored = claims.keys() - pairs["unknown"]
    hits = sum(min(claims[pair], true.get(pair, 0)) for pair in scored)
    hedged = set(map(frozenset, linked_pairs(edges, "bidirected")))
    idle = hedged - set(map(frozenset, truth.get("confounded", hedged)))
    return 200 * hits / (sum(claims[pair] for pair in scored) + len(idle) / 2 + sum(true.values()))


def _halves(pairs: Iterable[Pair]) -> dict[Pair, float]:
    return {pair: 0.5 for a, b in pairs for pair in ((a, b), (b, a))}
