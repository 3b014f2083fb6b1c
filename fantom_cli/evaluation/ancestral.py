"""Sensitivity, fallout and distance: how well the tails of a wave method mark true ancestors."""

from collections.abc import Sequence

import numpy as np

from fantom_cli.core.dataset import TrueEdge, Truth
from fantom_cli.core.graph import AncestralGraph, Mark, reachable
from fantom_cli.methods.cim.inputs import column_of, wave_steps


def score_ancestral(graph: AncestralGraph, truth: Truth) -> dict[str, float]:
    """With bootstraps, each figure is the mean over them, with `_low` and `_high` around it.

    True edges count when both ends lie in the same wave, after the first. A tail at the cause is
    a hit. A tail at the effect is a false alarm, unless the effect is an ancestor too. When the
    truth lists only some relations, false alarms are counted on the merged waves instead.
    """
    fits = graph.marks[None] if graph.resampled_marks is None else graph.resampled_marks
    figures, counts = {}, {}
    if graph.merged_marks is not None:
        figures["merged_fallout"] = _backward_tails(graph.merged_marks, graph.waves)
    if truth.edges is not None:
        edges, ancestors = _true_relations(graph, truth.edges)
        waves = np.array(graph.waves)
        within_later_waves = (waves == waves[:, None]) & (waves > waves.min())
        scored, tails = edges & within_later_waves, fits == Mark.TAIL
        sensitivity, fallout = _share(tails, scored.T), _share(tails, scored & ~ancestors.T)
        if not truth.complete:
            fallout = figures.get("merged_fallout", fallout)
        distance = np.hypot(1 - sensitivity, fallout)
        figures |= {"sensitivity": sensitivity, "fallout": fallout, "distance": distance}
        joined = np.triu((fits != Mark.NONE) & within_later_waves)
        counts = {"n_scored_edges": int(scored.sum()), "n_adjacencies": joined.sum() / len(fits)}
        if truth.complete and joined.any():
            counts["adjacency_precision"] = (joined & (edges | edges.T)).sum() / joined.sum()

    metrics = {name: float(values.mean()) for name, values in figures.items()}
    if len(fits) > 1:
        for name, values in figures.items():
            low, high = confidence_interval(values)
            ceiling = np.sqrt(2) if name == "distance" else 1.0
            metrics |= {f"{name}_low": max(low, 0.0), f"{name}_high": float(min(high, ceiling))}
    return metrics | counts


def confidence_interval(values: np.ndarray) -> tuple[float, float]:
    """Student's 95% interval for the mean of two values or more."""
    from scipy.special import stdtrit

    margin = stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / np.sqrt(len(values))
    return float(values.mean() - margin), float(values.mean() + margin)


def _share(hits: np.ndarray, among: np.ndarray) -> np.ndarray:
    """For each fit, the share of `among` that is hit; 0 when there is nothing to hit."""
    return (hits & among).sum(axis=(-2, -1)) / np.maximum(among.sum(axis=(-2, -1)), 1)


def _backward_tails(merged: np.ndarray, waves: Sequence[int]) -> np.ndarray:
    """The share of edges between the two merged waves that have a tail at the later end."""
    earlier, later = (np.equal(waves, wave) for wave in np.unique(waves)[-2:])
    return _share(merged == Mark.TAIL, (merged != Mark.NONE) & np.outer(earlier, later))


def _true_relations(
    graph: AncestralGraph, edges: Sequence[TrueEdge]
) -> tuple[np.ndarray, np.ndarray]:
    """(cause, effect) booleans over the graph's columns: the direct edges, and ancestry.

    A plain column name stands for every wave. Any other name is a hidden variable.
    """
    size = len(graph.panel_names)
    places: dict[str, list[int]] = {}
    for index, name in enumerate(graph.panel_names):
        for key in {name, column_of(name)}:
            places.setdefault(key, []).append(index)
    hidden = sorted({end for edge in edges for end in (edge.cause, edge.effect)} - set(places))
    places |= {name: [size + index] for index, name in enumerate(hidden)}

    steps = np.pad(wave_steps(graph.waves), (0, len(hidden)))
    adjacency = np.zeros(steps.shape, dtype=bool)
    for edge in edges:
        block = np.ix_(places[edge.cause], places[edge.effect])
        adjacency[block] |= steps[block] == (edge.lag or 0)
    np.fill_diagonal(adjacency, False)
    return adjacency[:size, :size], reachable(adjacency)[:size, :size]
