"""Which edges appear, vanish or turn between two regimes."""

from typing import NamedTuple

import numpy as np

from fantom_cli.evaluation.edge_sets import Edge


class Changes(NamedTuple):
    appeared: set[Edge]
    vanished: set[Edge]
    turned: set[Edge]  # linked in both regimes with another direction; given as in the second
    kept: set[Edge]


def edge_changes(before: set[Edge], after: set[Edge]) -> Changes:
    gone, new = before - after, after - before
    both = {edge.link for edge in gone} & {edge.link for edge in new if not edge.lag}
    turned = {edge for edge in new if edge.link in both}
    vanished = {edge for edge in gone if edge.link not in both}
    return Changes(new - turned, vanished, turned, before & after)


def successions(labels: np.ndarray) -> list[tuple[int, int]]:
    """Each pair of regimes that meet in time, once, in the order of their first meeting."""
    labels = labels[labels >= 0]
    switches = np.flatnonzero(np.diff(labels))
    pairs: dict[frozenset[int], tuple[int, int]] = {}
    for pair in zip(labels[switches].tolist(), labels[switches + 1].tolist(), strict=True):
        pairs.setdefault(frozenset(pair), pair)
    return list(pairs.values())
