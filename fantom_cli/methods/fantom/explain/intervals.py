"""Intervals that cover the doubt about the weights, and about the edges that were nearly found."""

from collections.abc import Collection, Sequence
from typing import TypeVar

import networkx as nx
import numpy as np

from fantom_cli.methods.fantom.model.mechanism import Mechanism
from fantom_cli.methods.fantom.model.system import within_a_row

Figure = TypeVar("Figure", float, np.ndarray)


def interval(value: Figure, wider: Figure, below: Figure, above: Figure) -> tuple[Figure, Figure]:
    """The ends round both the fitted graph's `value` and the `wider` graph's, with near misses.

    Near misses are picked for their size, so an interval round the second alone would undercover.
    """
    return np.minimum(value, wider) - below, np.maximum(value, wider) + above


def with_near_misses(
    mechanisms: Sequence[Mechanism], moved: Collection[int]
) -> list[tuple[Mechanism, np.ndarray]]:
    """Each with its near misses from the `moved` variables; and its fitted weights, padded alike.

    A near miss within a row is left out where it would close a cycle.
    """
    graph, widened = within_a_row(mechanisms), []
    graph.add_nodes_from(moved)
    for mechanism in mechanisms:
        wanted = []
        for cause, lag, _ in mechanism.near_misses.lines.terms:
            is_wanted = cause in moved and (
                lag or not nx.has_path(graph, mechanism.variable, cause)
            )
            if is_wanted and not lag:
                graph.add_edge(cause, mechanism.variable)
            wanted.append(is_wanted)
        widened.append(mechanism.widened(np.array(wanted, dtype=bool)))
    return widened
