"""An ancestral graph as the rows of a table."""

import numpy as np

from fantom_cli.core.graph import AncestralGraph, Mark
from fantom_cli.core.method import Table
from fantom_cli.methods.cim.inputs import wave_steps

_KINDS = {
    ("tail", "arrow"): "directed",
    ("tail", "circle"): "partial",
    ("circle", "arrow"): "partial",
    ("arrow", "arrow"): "bidirected",
    ("tail", "tail"): "undirected",
    ("circle", "circle"): "undirected",
}


def edge_rows(graph: AncestralGraph) -> Table:
    """One row an edge. `cause` is the end more likely to be the ancestor, or else the earlier."""
    cause, effect = _pairs(graph, graph.marks != Mark.NONE)
    ends = np.array([mark.name.lower() for mark in Mark])[graph.marks]
    at_cause, at_effect = ends[effect, cause], ends[cause, effect]
    kinds = [_KINDS[marks] for marks in zip(at_cause, at_effect, strict=True)]
    table = _rows(graph, cause, effect, kind=kinds)
    return table | {"cause_mark": at_cause, "effect_mark": at_effect}


def score_rows(graph: AncestralGraph) -> Table:
    """One row for each pair of variables, joined or not."""
    return _rows(graph, *_pairs(graph, np.ones(graph.marks.shape, dtype=bool)))


def mark_shares(graph: AncestralGraph, resampled: np.ndarray) -> Table:
    """For each pair that was ever joined, the share of resamples with the edge and each mark."""
    cause, effect = _pairs(graph, (graph.marks != Mark.NONE) | resampled.any(axis=0))
    names, joined = np.array(graph.panel_names), resampled[:, cause, effect] != Mark.NONE
    table = {"cause": names[cause], "effect": names[effect], "edge": joined.mean(axis=0)}
    for mark in (Mark.TAIL, Mark.ARROW):
        table[f"cause_{mark.name.lower()}"] = (resampled[:, effect, cause] == mark).mean(axis=0)
        table[f"effect_{mark.name.lower()}"] = (resampled[:, cause, effect] == mark).mean(axis=0)
    return table


def _pairs(graph: AncestralGraph, wanted: np.ndarray) -> np.ndarray:
    """(2, pairs) the causes and effects of the `wanted` pairs, in the order of their waves."""
    rank = {Mark.NONE: 0, Mark.TAIL: 0, Mark.CIRCLE: 1, Mark.ARROW: 2}  # the lower end is the cause
    marks, waves = graph.marks.tolist(), graph.waves
    pairs = [
        (i, j) if (rank[marks[j][i]], waves[i]) <= (rank[marks[i][j]], waves[j]) else (j, i)
        for i, j in np.argwhere(np.triu(wanted, 1)).tolist()
    ]
    pairs.sort(key=lambda pair: (waves[pair[0]], waves[pair[1]], pair))
    return np.array(pairs, dtype=int).reshape(-1, 2).T


def _rows(graph: AncestralGraph, cause: np.ndarray, effect: np.ndarray, **columns: list) -> Table:
    names, lags = np.array(graph.panel_names), wave_steps(graph.waves)[cause, effect]
    table = {"regime": np.zeros_like(lags), "cause": names[cause], "effect": names[effect]}
    return table | {"lag": lags, **columns, "score": graph.scores[cause, effect]}
