"""Large steps, which replace the mechanisms of a whole cluster of variables at once."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from fantom_cli.methods.fantom.fitting.evidence import Change, compare
from fantom_cli.methods.fantom.fitting.fitter import FORMS
from fantom_cli.methods.fantom.fitting.node import Node
from fantom_cli.methods.fantom.structure.search import GraphSearch

MOST_VARIABLES = 16
_MOST_PARENTS = 160  # in a cluster. On an EEG with more, proposals took two thirds of the time.


class Proposal(NamedTuple):
    old: list[Node]
    new: list[Node]  # for the same variables, in the same order
    penalty: float = 0.0  # nats, for what was fitted outside the new mechanisms

    def is_better(self, search: GraphSearch) -> bool:
        """Under the full mechanisms, since a proposal comes from a linear model."""
        pairs = list(zip(self.old, self.new, strict=True))
        changes = [Change(new.fitter, old.current, new.current, old.fitter) for old, new in pairs]
        evidence = compare(changes, self.old[0].blocks, "flow" not in search.rules.without)
        penalties = search.penalties(self.new)
        paid = [sum(penalties.of(u, u.parents) for u in nodes) for nodes in self[:2]]
        return evidence.gain + paid[0] - paid[1] > self.penalty


def clusters(search: GraphSearch, lagged: bool) -> Iterator[list[Node]]:
    """Nodes of the same regimes that are joined within a row.

    With `lagged`, their neighbours at other lags join them if that leaves few enough.
    """
    for regimes in dict.fromkeys(node.regimes for node in search.nodes):
        nodes = [node for node in search.nodes if node.regimes == regimes]
        linked = np.zeros((2, search.n_variables, search.n_variables), dtype=bool)
        for node in nodes:
            for cause, lag, _ in node.parents:
                linked[min(lag, 1), cause, node.variable] = True
        taken: set[Node] = set()
        for graph in [linked.any(0), linked[0]] if lagged else [linked[0]]:
            parts = connected_components(graph, directed=False)[1]
            for part in np.unique(parts):
                members = [u for u in nodes if parts[u.variable] == part and u not in taken]
                is_tied = any(not parent.lag for node in members for parent in node.parents)
                if is_tied and 2 <= len(members) <= MOST_VARIABLES:
                    taken.update(members)
                    is_sparse = sum(len(node.parents) for node in members) <= _MOST_PARENTS
                    if is_sparse and _is_nearly_linear(members):
                        yield members


def _is_nearly_linear(nodes: list[Node]) -> bool:
    """Whether a linear model stands a chance: it has none where most mechanisms are far from it."""
    return 2 * sum(node.current.form in FORMS[:2] for node in nodes) >= len(nodes)
