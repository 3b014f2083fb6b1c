"""What a reader must be told about any method's graphs: an empty one, or a cycle at lag 0."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fantom_cli.core.graph import reachable
from fantom_cli.core.result import Result


def graph_warnings(result: Result) -> list[str]:
    if not result.run["has_graph"]:
        return []
    warnings, names = [], np.array(result.variables)
    for regime in sorted(result.regimes["regime"].unique()):
        edges = result.edges[result.edges["regime"] == regime]
        if edges.empty:
            warnings.append(_no_edges(result, regime))
        if result.has_waves:  # a wave method reports its cycles itself
            continue
        if cycle := [*names[reachable(instantaneous_matrix(edges, result.variables)).diagonal()]]:
            warnings.append(
                f"The lag-0 edges of regime {regime} form a cycle through {', '.join(cycle)}, so "
                "not all of their directions can be right."
            )
    return warnings


def _no_edges(result: Result, regime: int) -> str:
    opening = "The graph has no edges" if result.has_waves else f"Regime {regime} has no edges"
    scores = result.scores[result.scores["regime"] == regime]
    if scores.empty:
        return f"{opening}."
    best, threshold = scores.loc[scores["score"].idxmax()], result.run["threshold"]
    lag = "" if pd.isna(best["lag"]) else f" at lag {best['lag']}"
    against = "" if threshold is None else f", against a threshold of {threshold:g}"
    return (
        f"{opening}: the largest score left out is {best['score']:.3g} "
        f"({best['cause']} to {best['effect']}{lag}){against}."
    )


def instantaneous_matrix(edges: pd.DataFrame, variables: Sequence[str]) -> np.ndarray:
    """(cause, effect) booleans of one regime's directed edges at lag 0."""
    chosen = edges[(edges["lag"].fillna(-1) == 0) & (edges["kind"] == "directed")]
    place = pd.Index(variables).get_indexer
    matrix = np.zeros((len(variables), len(variables)), dtype=bool)
    matrix[place(chosen["cause"]), place(chosen["effect"])] = True
    return matrix
