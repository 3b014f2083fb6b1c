"""Estimated graphs: per regime for a series, with end marks for a panel."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np


class Kind(IntEnum):
    """What an edge of a series is. `edges.csv` has the name in lower case."""

    NONE = 0
    DIRECTED = 1
    UNDIRECTED = 2
    BIDIRECTED = 3
    CONFLICT = 4
    PARTIAL = 5


class Mark(IntEnum):
    """The end of an edge between waves: a tail marks an ancestor, an arrow a non-ancestor."""

    NONE = 0
    CIRCLE = 1
    ARROW = 2
    TAIL = 3


class EdgeStrengths(NamedTuple):
    """Each is shaped like the scores, and NaN where an edge has none.

    Attributes:
        strength: The effect's mean change for one unit of the cause, in the data's units.
        strength_low: The lower end of its 95% interval.
        strength_high: The upper end.
        share: The part of the effect's variance that the edge explains.
    """

    strength: np.ndarray
    strength_low: np.ndarray
    strength_high: np.ndarray
    share: np.ndarray


@dataclass(frozen=True)
class RegimeGraphs:
    """A graph for each regime. Arrays are (regimes, max_lag + 1, cause, effect).

    An edge without a direction is stored once, with cause < effect.

    Attributes:
        kinds: `Kind` values.
        scores: Larger is stronger; NaN where the edge was no candidate.
        threshold: The score under which edges were left out.
        summary: The graph has no lags, and its arrays one slot for them.
        stability: The share of restarts or resamples that found the edge.
        strengths: In the data's units.
        edge_scores: What `edges.csv` lists in place of `scores`. A method gives it if an edge
            without a direction has a score that differs from those of its two directions.
    """

    kinds: np.ndarray
    scores: np.ndarray
    threshold: float | None = None
    summary: bool = False
    stability: np.ndarray | None = None
    strengths: EdgeStrengths | None = None
    edge_scores: np.ndarray | None = None


@dataclass(frozen=True)
class AncestralGraph:
    """What a method for waves finds.

    Attributes:
        panel_names: The columns.
        waves: Each column's wave.
        marks: (columns, columns) `Mark` values; at row i and column j, the mark at j's end.
        scores: (columns, columns).
        resampled_marks: (bootstraps, columns, columns).
        merged_marks: (fits, columns, columns), with the last two waves merged.
    """

    panel_names: tuple[str, ...]
    waves: tuple[int, ...]
    marks: np.ndarray
    scores: np.ndarray
    resampled_marks: np.ndarray | None = None
    merged_marks: np.ndarray | None = None


def reachable(adjacency: np.ndarray) -> np.ndarray:
    """(d, d) booleans: [i, j] is true when a path of one edge or more leads from i to j."""
    reach = adjacency.astype(bool)
    for via in range(len(reach)):
        reach = reach | (reach[:, via, None] & reach[via])
    return reach


def descendants(adjacency: np.ndarray, source: int) -> np.ndarray:
    """(d,) booleans: one row of `reachable`, without its cost."""
    seen = frontier = adjacency[source]
    while frontier.any():
        frontier = adjacency[frontier].any(0) & ~seen
        seen = seen | frontier
    return seen


def leads_to(adjacency: np.ndarray, source: int, target: int) -> bool:
    return bool(descendants(adjacency, source)[target])


def is_acyclic(adjacency: np.ndarray) -> bool:
    return not reachable(adjacency).diagonal().any()


def strongest_acyclic(scores: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Add the `wanted` (d, d) edges by falling score, skipping any that closes a cycle."""
    kept = np.zeros(wanted.shape, dtype=bool)
    reach = np.eye(len(wanted), dtype=bool)
    for cause, effect in np.argwhere(wanted)[np.argsort(-scores[wanted], kind="stable")]:
        if not reach[effect, cause]:
            kept[cause, effect] = True
            reach |= reach[:, cause, None] & reach[effect]
    return kept
