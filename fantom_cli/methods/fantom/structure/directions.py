"""How sure the direction of each lag-0 edge is."""

import math
from collections.abc import Mapping

from fantom_cli.methods.fantom.fitting.evidence import compare
from fantom_cli.methods.fantom.fitting.node import Node
from fantom_cli.methods.fantom.recording.excerpt import Parent
from fantom_cli.methods.fantom.structure.leaks import Odds, roughness
from fantom_cli.methods.fantom.structure.moves import OPEN, Move, parents_after
from fantom_cli.methods.fantom.structure.precedence import CLEAR_LEAD, lead
from fantom_cli.methods.fantom.structure.search import SETTLED, GraphSearch

Edge = tuple[Node, Parent]
_QUIETER_CAUSE = 2.0  # log-odds that of two near copies the less noisy is the cause


def direction_odds(
    search: GraphSearch, presence: Mapping[Node, Odds], is_confounded: bool
) -> dict[Edge, float]:
    """The log-odds of each edge against its best reversal.

    In a chain of linear Gaussian links only the first can turn alone at no loss. Turning it frees
    the next, so an edge is also tried together with the open edges that lead up to it. Time decides
    between near copies, whose noise's shape may be a sensor's.
    The shape tells a direction only if the noises are independent, so never under a shared driver.
    """
    odds: dict[Edge, float] = {}
    turns: dict[Edge, Move] = {}
    for node in search.nodes:
        for parent in node.parents:
            if not parent.lag and not parent.noise:
                odds[node, parent] = math.inf
                if move := search.reversal(node, parent):
                    if (pair := (parent.cause, node.variable)) in search.leads:
                        odds[node, parent] = search.leads[pair]
                    else:
                        turns[node, parent] = move
    asks_time = roughness(search.nodes) and "precedence" not in search.rules.without
    if asks_time and is_confounded:
        leads = {(node, parent): lead(node, parent.cause) for node, parent in turns}
        return odds | {edge: own if own > CLEAR_LEAD else 0.0 for edge, own in leads.items()}
    waiting: list[tuple[Edge, Move]] = [(edge, ()) for edge in turns]
    while waiting:
        edge, before = waiting.pop(0)
        move = before + turns[edge]
        if odds[edge] < OPEN or search.closes_a_cycle(move):
            continue
        known = search.measured.get(move)
        if known is None or known.log_odds > -SETTLED:
            known = compare(
                search.changes(move), edge[0].blocks, "flow" not in search.rules.without
            )
        odds[edge] = min(odds[edge], -known.log_odds)
        if odds[edge] < OPEN:
            touched = {step.node.variable for step in move}
            waiting += [(other, move) for other in turns if other[1].cause in touched]
    for (node, parent), turn in turns.items():
        if (parent.cause, node.variable) in search.copies:
            odds[node, parent] = min(odds[node, parent], lead(node, parent.cause), _QUIETER_CAUSE)
        elif (
            asks_time and odds[node, parent] == math.inf and not _is_forced(search, presence, turn)
        ):
            odds[node, parent] = lead(node, parent.cause)
    return odds


def _is_forced(search: GraphSearch, presence: Mapping[Node, Odds], turn: Move) -> bool:
    """Whether this reversal closes a cycle of clear edges. A doubtful path decides nothing."""
    parents = {node: node.parents for node in presence} | dict(parents_after(turn))
    clear = {u: [p for p in own if presence[u].get(p, 0) > OPEN] for u, own in parents.items()}
    for node, _, gained in turn:
        clear[node] += [gained] if gained else []
    return not search.is_acyclic(clear)
