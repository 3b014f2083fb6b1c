"""The order of the variables within a row, which turning one edge at a time may not reach."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache

import numpy as np

from fantom_cli.core.graph import leads_to
from fantom_cli.methods.fantom.fitting.density import flow_knots, flow_losses, normal_losses
from fantom_cli.methods.fantom.fitting.node import Node
from fantom_cli.methods.fantom.recording.excerpt import Parent
from fantom_cli.methods.fantom.stats.regression import Regression
from fantom_cli.methods.fantom.structure.proposals import Proposal, clusters
from fantom_cli.methods.fantom.structure.search import MAX_PARENTS, GraphSearch

_TERM_PENALTY = 7.0  # nats, about what the search asks of a link
_ROWS_PER_TERM = 10
_EFFORT = 30  # variables in all the shuffled starts together

Cost = Callable[[frozenset[int]], float]  # of a variable, given those before it


def propose_orders(search: GraphSearch) -> Iterator[Proposal]:
    """For each cluster, the sparse linear mechanisms of the order that explains it best."""
    rules = search.rules
    for nodes in clusters(search, lagged=False):
        if len(nodes) < 3 or any(
            rules.needs(p.cause, u.variable) for u in nodes for p in u.parents
        ):
            continue
        members = {node.variable for node in nodes}
        # In a wrong order, a variable takes on the parents of its neighbours.
        offered = {p._replace(noise=False) for node in nodes for p in node.parents if p.lag}
        offered |= {Parent(variable, lag) for variable in members for lag in (0, 1)}
        options = {}
        for node in nodes:
            own = offered | {p for p in node.parents if p.cause not in members and not p.lag}
            options[node.variable] = [p for p in sorted(own) if rules.allows(p, node.variable)]
        if any(len(u.fitter.rows) < _ROWS_PER_TERM * len(options[u.variable]) for u in nodes):
            continue
        equations = {u.variable: _Equation(u, options[u.variable], members) for u in nodes}
        rng, start = (
            np.random.default_rng(nodes[0].fitter.sample.seed),
            _current_order(search, nodes),
        )
        starts = [start, *(rng.permutation(start).tolist() for _ in range(_EFFORT // len(nodes)))]
        order = best_order(starts, {v: own.cost for v, own in equations.items()})
        parents = {v: equations[v].best(frozenset(order[:at]))[1] for at, v in enumerate(order)}
        after = {node: parents[node.variable][:MAX_PARENTS] for node in nodes}
        is_new = any(set(after[node]) != set(node.parents) for node in nodes)
        if is_new and search.is_acyclic(after):
            yield Proposal(nodes, [Node(u.fitter, after[u], u.blocks) for u in nodes])


def best_order(starts: list[list[int]], costs: Mapping[int, Cost]) -> list[int]:
    """From each start, move each variable to its best place until none gains."""

    def total(order: list[int]) -> float:
        return sum(costs[variable](frozenset(order[:at])) for at, variable in enumerate(order))

    def settled(start: list[int]) -> list[int]:
        order = start
        for variable in start:
            rest = [other for other in order if other != variable]
            best = min(([*rest[:at], variable, *rest[at:]] for at in range(len(order))), key=total)
            if total(best) < total(order) - 1e-6:
                order = best
        return order if order == start else settled(order)

    return min(map(settled, starts), key=total)


def _current_order(search: GraphSearch, nodes: list[Node]) -> list[int]:
    present = search.present(nodes[0].regimes)
    members = [node.variable for node in nodes]
    return sorted(members, key=lambda v: sum(leads_to(present, u, v) for u in members if u != v))


class _Equation:
    """One variable's linear regression, on its background and on any of the `options`."""

    def __init__(self, node: Node, options: list[Parent], members: set[int]) -> None:
        problem = node.fitter.problem(options)
        self.options, self.members, self.target = options, members, problem.target
        self.design = np.vstack([problem.inputs[1:], problem.inputs[:1], problem.backgrounds[0]])
        self.base = list(range(len(options), len(self.design)))
        self.fit = Regression(self.design, self.target, reweightings=0)
        self.best, self._cost = cache(self._best), cache(self._misfit)

    def cost(self, before: frozenset[int]) -> float:
        return self.best(before)[0]

    def _best(self, before: frozenset[int]) -> tuple[float, tuple[Parent, ...]]:
        """The cost and the parents, with the members in `before` as its only ones at lag 0."""
        later = self.members - before
        free = [at for at, p in enumerate(self.options) if p.lag or p.cause not in later]
        kept = tuple(self.fit.eliminate(self.base, free, 2 * _TERM_PENALTY))
        return self._cost(kept) + _TERM_PENALTY * len(kept), tuple(self.options[at] for at in kept)

    def _misfit(self, kept: tuple[int, ...]) -> float:
        terms = [*kept, *self.base]
        residual = self.target - self.fit.coefficients(terms) @ self.design[terms]
        return min(
            normal_losses(residual).sum(), flow_losses(residual).sum() + flow_knots(len(residual))
        )
