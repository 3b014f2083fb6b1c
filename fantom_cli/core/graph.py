"""Estimated graphs: per regime for a series, with end marks for a panel."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np


class Kind(IntEnum):
    NONE = 0
    DIRECTED = 1
    UNDIRECTED = 2
    BIDIRECTED = 3
    CONFLICT = 4
    PARTIAL = 5


class Mark(IntEnum):
    NONE = 0
    CIRCLE = 1
    ARROW = 2
    TAIL = 3


class EdgeStrengths(NamedTuple):
    """Each is shaped like the scores, and NaN where an edge has none."""

    strength: np.ndarray  # the effect's mean change for one unit of the cause, in the data's units
    strength_low: np.ndarray  # its 95% interval
    strength_high: np.ndarray
    share: np.ndarray  # of the effect's variance


@dataclass(frozen=True)
class RegimeGraphs:
    """Arrays are (regimes, max_lag + 1, cause, effect); a summary graph has one lag slot.

    An edge without a direction is stored once, with cause < effect.
    """

    kinds: np.ndarray  # Kind values
    scores: np.ndarray  # larger is stronger; NaN where the edge was no candidate
    threshold: float | None = None  # the score under which edges were left out
    summary: bool = False
    stability: np.ndarray | None = None  # share of restarts or resamples that found the edge
    strengths: EdgeStrengths | None = None


@dataclass(frozen=True)
class AncestralGraph:
    """`marks[i, j]` is the mark at j on the edge between columns i and j."""

    panel_names: tuple[str, ...]
    waves: tuple[int, ...]
    marks: np.ndarray  # (columns, columns) Mark values
    scores: np.ndarray  # (columns, columns)
    resampled_marks: np.ndarray | None = None  # (bootstraps, columns, columns)
    merged_marks: np.ndarray | None = None  # (fits, columns, columns), last two waves merged


def reachable(adjacency: np.ndarray) -> np.ndarray:
    """(d, d) booleans: [i, j] is true when a path of one edge or more leads from i to j."""
    reach = adjacency.astype(bool)
    for via in range(len(reach)):
        reach = reach | (reach[:, via, None] & reach[via])
    return reach


def leads_to(adjacency: np.ndarray, source: int, target: int) -> bool:
    """Whether a path of one edge or more does, without the cost of `reachable`."""
    seen = frontier = adjacency[source]
    while frontier.any() and not seen[target]:
        frontier = adjacency[frontier].any(0) & ~seen
        seen = seen | frontier
    return bool(seen[target])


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
