"""The changes that can be made to the graphs, and which of them are legal."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from fantom_cli.core.graph import leads_to
from fantom_cli.methods.fantom.fitting.fitter import Estimate
from fantom_cli.methods.fantom.fitting.node import Node
from fantom_cli.methods.fantom.recording.excerpt import Parent
from fantom_cli.methods.fantom.structure.rules import Rules, without_parents

OPEN = 1.5  # log-odds for a direction, under which it is left open
_MOST_DETOURS = 1


class Step(NamedTuple):
    node: Node
    lost: frozenset[Parent] = frozenset()
    gained: Parent | None = None

    def parents(self) -> tuple[Parent, ...]:
        return parents_after((self,))[self.node]


Move = tuple[Step, ...]  # one step, or those that turn an edge round


def parents_after(steps: Move) -> dict[Node, tuple[Parent, ...]]:
    """Of each node that the steps touch, which may be more than once."""
    after: dict[Node, tuple[Parent, ...]] = {}
    for node, lost, gained in steps:
        parents = dict.fromkeys([*after.get(node, node.parents), *filter(None, [gained])])
        after[node] = without_parents(list(parents), lost)
    return after


def links(parents: Sequence[Parent]) -> list[list[Parent]]:
    """Each edge at lag 0 alone, and each cause's later lags together."""
    links = defaultdict(list)
    for parent in parents:
        if not parent.noise:
            links[parent.cause, parent.lag > 0].append(parent)
    return list(links.values())


def _with_links(
    present: np.ndarray,
    nodes: Sequence[Node],
    regimes: frozenset[int],
    after: Mapping[Node, Sequence[Parent]],
) -> np.ndarray:
    for node in nodes:
        if not regimes.isdisjoint(node.regimes):
            parents = after.get(node, node.parents)
            present[[p.cause for p in parents if not p.lag], node.variable] = True
    return present


class Graphs:
    """Every regime's graph, as the parents of the nodes."""

    def __init__(self, rules: Rules, n_regimes: int) -> None:
        self.rules, self.n_regimes, self.n_variables = rules, n_regimes, len(rules.beyond)
        self.nodes, self._is_unchanging = [], False
        self.leads: dict[tuple[int, int], float] = {}  # log-odds that a cause precedes an effect
        self.copies: set[tuple[int, int]] = set()  # near copies, either way round
        self.echoes: set[tuple[int, int]] = set()  # a copy, and the cause that it may not drive
        self._present: dict[frozenset[int], tuple[list[Estimate], np.ndarray]] = {}

    @property
    def nodes(self) -> Sequence[Node]:
        return self._nodes

    @nodes.setter
    def nodes(self, nodes: Sequence[Node]) -> None:
        self._nodes = tuple(nodes)
        self._of_variable: list[list[Node]] = [[] for _ in range(self.n_variables)]
        for node in nodes:
            self._of_variable[node.variable].append(node)

    @contextmanager
    def unchanging(self) -> Iterator[None]:
        """While no node changes, `present` need not look whether one has."""
        self._present, self._is_unchanging = {}, True
        try:
            yield
        finally:
            self._is_unchanging = False

    def present(
        self, regimes: Sequence[int], after: Mapping[Node, Sequence[Parent]] | None = None
    ) -> np.ndarray:
        """(cause, effect) the links within a row, if some nodes had the parents in `after`."""
        key = frozenset(regimes)
        now = [] if self._is_unchanging else [node.current for node in self.nodes]
        # Every move that is weighed asks, and few are made.
        if key not in self._present or self._present[key][0] != now:
            blank = np.zeros((self.n_variables, self.n_variables), dtype=bool)
            self._present[key] = now, _with_links(blank, self.nodes, key, {})
        present = self._present[key][1].copy()
        if not after:
            return present
        present[:, list(effects := {node.variable for node in after})] = False
        return _with_links(present, [u for v in effects for u in self._of_variable[v]], key, after)

    def nodes_of(self, variable: int, regimes: Sequence[int]) -> list[Node]:
        return [u for u in self._of_variable[variable] if not {*u.regimes}.isdisjoint(regimes)]

    def reversal(self, node: Node, parent: Parent) -> Move | None:
        """The lag-0 edge turned round, in every regime that a shared mechanism ties to these."""
        turned, regimes = Parent(node.variable, 0), set(node.regimes)
        while True:
            causes = self.nodes_of(parent.cause, list(regimes))
            tied = {regime for cause in causes for regime in cause.regimes}
            effects = [u for u in self.nodes_of(node.variable, list(tied)) if parent in u.parents]
            if (wider := {regime for effect in effects for regime in effect.regimes}) == regimes:
                break
            regimes = wider
        fixed = any(self.rules.is_required(parent, u.variable, u.parents) for u in effects)
        if fixed or not causes or not self.rules.allows(turned, parent.cause):
            return None
        lost = frozenset([parent])
        return (*(Step(u, lost) for u in effects), *(Step(u, gained=turned) for u in causes))

    def removals(self, node: Node) -> list[Move]:
        """Of each parent, and of all the lags of one cause at once."""
        parents = node.parents
        free = [p for p in parents if not self.rules.is_required(p, node.variable, parents)]
        spare = [p for p in parents if not (p.noise or self.rules.needs(p.cause, node.variable))]
        causes = [[p for p in spare if p.cause == link[0].cause] for link in links(spare)]
        groups = [*([parent] for parent in free), *links(spare), *causes]
        return [(Step(node, group),) for group in dict.fromkeys(map(frozenset, groups))]

    def is_against_time(self, parent: Parent, effect: int) -> bool:
        """Where one of a pair clearly leads, their link within a row is an edge from that one."""
        if parent.lag and (parent.cause, effect) in self.echoes:
            return True
        lead = 0.0 if parent.lag else self.leads.get((parent.cause, effect), 0.0)
        return lead < -OPEN or (parent.noise and lead > OPEN)

    def closes_a_cycle(self, move: Move) -> bool:
        adds_one = any(step.gained and not step.gained.lag for step in move)
        return adds_one and not self.is_acyclic(parents_after(move))

    def is_acyclic(self, after: Mapping[Node, Sequence[Parent]]) -> bool:
        for regime in {regime for node in after for regime in node.regimes}:
            present = self.present([regime], after)
            effects = {node.variable for node in after if regime in node.regimes}
            if any(leads_to(present, effect, effect) for effect in effects):
                return False
        return True

    def rivals(self, node: Node, parent: Parent) -> list[Move]:
        """The other readings of a link within a row: turned round, or as noise that is shared."""
        turned = self._turned_with_its_detours(node, parent)
        moves = [move for move in (turned, self._turned_with_its_parents(node, parent)) if move]
        other = parent._replace(noise=not parent.noise)
        free = {p for p in node.parents if not self.rules.needs(p.cause, node.variable)}
        if parent in free and self.rules.allows(other, node.variable):
            moves.append((Step(node, frozenset([parent]), other),))
            # An edge mimics shared noise by also taking the parents of its cause.
            causes = self.nodes_of(parent.cause, node.regimes)
            behind = {p for cause in causes for p in cause.parents if p.lag} & free
            behind = {p for p in behind if p.cause != node.variable}
            if other.noise and behind:
                moves.append((Step(node, frozenset([parent, *behind]), other),))
        return moves

    def is_legal(self, move: Move) -> bool:
        after = parents_after(move)
        for node, lost, gained in move:
            if not lost <= set(node.parents) or gained in node.parents:
                return False
            if gained and (
                gained not in after[node] or self.is_against_time(gained, node.variable)
            ):
                return False
            if any(self.rules.is_required(p, node.variable, node.parents) for p in lost):
                return False
        for node, parents in after.items():
            present = [parent.cause for parent in parents if not parent.lag]
            # Discounted gains can lead in a circle.
            if node.visited.count(frozenset(parents)) > 1 or len(present) > len(set(present)):
                return False
        return not self.closes_a_cycle(move)

    def _turned_with_its_parents(self, node: Node, parent: Parent) -> Move | None:
        """An edge that runs the wrong way leaves its true cause's parents on both of its ends.

        So it is also turned with all of them handed to that cause, as in Chickering's (2002)
        reversal of a covered edge.
        """
        turn = self.reversal(node, parent)
        if parent.noise or turn is None:
            return None
        takers, steps = [step.node for step in turn if step.lost], [s for s in turn if s.lost]
        gains: list[Step] = []
        for step in (step for step in turn if step.gained):
            other = step.node
            handed = [p for p in other.parents if p.cause != other.variable or p in node.parents]
            if not {p.cause for p in handed} & {p.cause for p in node.parents}:
                return None
            taken = [p for p in handed if not p.noise]
            taken += [
                Parent(node.variable, p.lag) for p in other.parents if p.cause == other.variable
            ]
            steps.append(step._replace(lost=frozenset(handed)))
            gains += [
                Step(taker, gained=p)
                for taker in takers
                if {*taker.regimes} & {*other.regimes}
                for p in taken
                if p not in taker.parents and self.rules.allows(p, node.variable)
            ]
        return *steps, *dict.fromkeys(gains)

    def _turned_with_its_detours(self, node: Node, parent: Parent) -> Move | None:
        """An edge with another path beside it can turn only with that path's first edge."""
        present = self.present(node.regimes)
        children = np.flatnonzero(present[parent.cause]).tolist()
        detours = [child for child in children if leads_to(present, child, node.variable)]
        turns = [self.reversal(node, parent)]
        if len(detours) > _MOST_DETOURS:
            return None
        for other in (u for child in detours for u in self.nodes_of(child, node.regimes)):
            first = [p for p in other.parents if p.cause == parent.cause and not p.lag]
            turns += [self.reversal(other, edge) for edge in first]
        steps = dict.fromkeys(step for turn in turns for step in turn or ())
        return tuple(steps) if all(turns) else None
