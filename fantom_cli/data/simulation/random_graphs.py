"""Random graphs as (max_lag + 1, cause, effect) booleans, acyclic at lag 0 in index order."""

from typing import Literal

import numpy as np

GraphModel = Literal["ba", "er"]


def barabasi_albert(n: int, degree: int, distinct: bool, rng: np.random.Generator) -> np.ndarray:
    """(n, n), upper triangular: each node draws `degree` earlier ones, preferring the linked."""
    graph = np.zeros((n, n), dtype=bool)
    weight = np.ones(n)
    for node in range(1, n):
        chance = weight[:node] / weight[:node].sum()
        size = min(degree, node) if distinct else degree
        drawn = rng.choice(node, size, replace=not distinct, p=chance)
        graph[drawn, node] = True
        np.add.at(weight, drawn, 1)
        weight[node] += size * distinct
    return graph


def instantaneous_graph(
    model: GraphModel, n: int, degree: int, distinct: bool, rng: np.random.Generator
) -> np.ndarray:
    """(n, n), upper triangular, with about `degree` edges a node.

    In the paper's graphs, hubs are effects and draws may repeat. With `distinct`, hubs are causes.
    """
    if model == "ba":
        graph = barabasi_albert(n, degree, distinct, rng)
        return graph if distinct else graph.T[::-1, ::-1]
    return np.triu(rng.random((n, n)) < 2 * degree / (n - 1), k=1)


def lagged_graph(
    model: GraphModel, n: int, max_lag: int, degree: int, rng: np.random.Generator
) -> np.ndarray:
    """(max_lag, n, n), with about `degree` edges a node over all lags together."""
    if model == "er":
        return rng.random((max_lag, n, n)) < degree / (n * max_lag)
    shuffled = rng.permutation(n)
    causes, effects = np.nonzero(barabasi_albert(n, degree, True, rng))
    graph = np.zeros((max_lag, n, n), dtype=bool)
    graph[rng.integers(max_lag, size=len(causes)), shuffled[causes], shuffled[effects]] = True
    return graph


def with_new_parents(
    graph: np.ndarray, donor: np.ndarray, node: int, rng: np.random.Generator
) -> np.ndarray:
    """Gives `node` its parents in `donor`. Edges are flipped until they are new and not empty."""
    changed = graph.copy()
    changed[:, :, node] = donor[:, :, node]
    while not changed[:, :, node].any() or np.array_equal(changed, graph):
        lag, cause = rng.integers(1, len(graph)), rng.integers(graph.shape[1])
        changed[lag, cause, node] ^= True
    return changed
