"""Large steps, which replace the mechanisms of a whole cluster of variables at once."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from fantom_cli.methods.fantom.graphs.search import GraphSearch
from fantom_cli.methods.fantom.mechanisms.evidence import Change, compare
from fantom_cli.methods.fantom.mechanisms.fitter import FORMS
from fantom_cli.methods.fantom.mechanisms.unit import Unit

MOST_VARIABLES = 16


class Proposal(NamedTuple):
    old: list[Unit]
    new: list[Unit]  # for the same variables, in the same order
    price: float = 0.0  # nats, for what was fitted outside the new mechanisms

    def is_better(self, search: GraphSearch) -> bool:
        """Under the full mechanisms, since a proposal comes from a linear model."""
        pairs = list(zip(self.old, self.new, strict=True))
        changes = [Change(new.fitter, old.current, new.current, old.fitter) for old, new in pairs]
        evidence = compare(changes, self.old[0].blocks, "flow" not in search.rules.without)
        prices = search.prices(self.new)
        paid = [sum(prices.of(u, u.parents) for u in units) for units in self[:2]]
        return evidence.gain + paid[0] - paid[1] > self.price


def clusters(search: GraphSearch, lagged: bool) -> Iterator[list[Unit]]:
    """Units of the same regimes that are joined within a row.

    With `lagged`, their neighbours at other lags join them if that leaves few enough.
    """
    for regimes in dict.fromkeys(unit.regimes for unit in search.units):
        units = [unit for unit in search.units if unit.regimes == regimes]
        linked = np.zeros((2, search.n_variables, search.n_variables), dtype=bool)
        for unit in units:
            for cause, lag, _ in unit.parents:
                linked[min(lag, 1), cause, unit.variable] = True
        taken: set[Unit] = set()
        for graph in [linked.any(0), linked[0]] if lagged else [linked[0]]:
            parts = connected_components(graph, directed=False)[1]
            for part in np.unique(parts):
                members = [u for u in units if parts[u.variable] == part and u not in taken]
                is_tied = any(not parent.lag for unit in members for parent in unit.parents)
                if is_tied and 2 <= len(members) <= MOST_VARIABLES:
                    taken.update(members)
                    if _is_nearly_linear(members):
                        yield members


def _is_nearly_linear(units: list[Unit]) -> bool:
    """Whether a linear model stands a chance: it has none where most mechanisms are far from it."""
    return 2 * sum(unit.current.form in FORMS[:2] for unit in units) >= len(units)
