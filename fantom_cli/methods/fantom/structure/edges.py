"""From the mechanisms that the search ended on to edges with kinds, scores and strengths."""

import math

import numpy as np
from scipy.special import expit

from fantom_cli.core.graph import EdgeStrengths, Kind, RegimeGraphs
from fantom_cli.methods.fantom.fitting.evidence import PARAMETER_COST
from fantom_cli.methods.fantom.fitting.node import Node
from fantom_cli.methods.fantom.fitting.strength import Strength
from fantom_cli.methods.fantom.recording.delays import NEAR_LAGS
from fantom_cli.methods.fantom.recording.excerpt import Parent
from fantom_cli.methods.fantom.structure.directions import Edge
from fantom_cli.methods.fantom.structure.leaks import Odds, roughness
from fantom_cli.methods.fantom.structure.moves import OPEN, Step
from fantom_cli.methods.fantom.structure.penalties import Penalties
from fantom_cli.methods.fantom.structure.search import WORTH_TRYING, GraphSearch

_Z_95 = 1.96


def presence_odds(
    search: GraphSearch, penalties: Penalties, node: Node, strengths: dict[Parent, Strength]
) -> Odds:
    """The log-odds of each parent against its absence, and of each lag of the memory."""
    odds = dict.fromkeys(node.parents, math.inf)
    removals = search.removals(node)
    losses = {}
    for move in removals:
        if move not in search.measured:
            search.measure(move)
        losses[move[0].lost] = -search.worth(move, penalties)
    odds |= {parent: loss for lost, loss in losses.items() if len(lost) == 1 for parent in lost}
    for lost, loss in sorted(losses.items(), key=lambda item: len(item[0])):
        if len(lost) > 1:  # a link's lags stand in for each other, so the clearest speaks for all
            clearest = max(sorted(lost), key=odds.__getitem__)
            odds |= {parent: min(odds[parent], loss) for parent in lost} | {clearest: loss}
    for lag in range(1, node.fitter.background.memory + 1):
        own = Parent(node.variable, lag)
        linear = (strengths[own].slope / max(strengths[own].error, 1e-12)) ** 2 / 2
        odds[own] = max(
            odds.get(own, -math.inf), linear - PARAMETER_COST - penalties.of(node, [own])
        )
    return odds


def regime_graphs(
    search: GraphSearch,
    odds: dict[Node, Odds],
    strengths: dict[Node, dict[Parent, Strength]],
    directions: dict[Edge, float],
    max_lag: int,
    threshold: float,
) -> RegimeGraphs:
    shape = (search.n_regimes, max_lag + 1, search.n_variables, search.n_variables)
    kinds, scores = np.zeros(shape, dtype=int), np.full(shape, np.nan)
    sizes = EdgeStrengths(*np.full((4, *shape), np.nan))
    allowed, penalties = search.rules.constraints.allowed[: max_lag + 1], search.penalties()
    scores[:, : len(allowed)] = np.where(allowed, 0.0, np.nan)
    for node in search.nodes:
        for (cause, lag, _), value in _absence_odds(search, node, penalties).items():
            if lag <= max_lag:
                scores[list(node.regimes), lag, cause, node.variable] = expit(value)
    rough = roughness(search.nodes)
    for node in search.nodes:
        for parent, value in odds[node].items():
            cause, lag, noise = parent
            if lag > max_lag or (noise and lag) or not search.rules.allows(parent, node.variable):
                continue
            regimes, score = list(node.regimes), float(expit(value))
            direction = directions.get((node, parent), math.inf)
            at = (regimes, lag, cause, node.variable)
            is_blurred = rough or (cause, node.variable) in search.copies
            is_tail = is_blurred and 0 < lag <= NEAR_LAGS and value < math.inf
            if is_tail and odds[node].get(within := Parent(cause, 0), 0) > 0:
                # Turned round, the edge at lag 0 would take the link's next lags with it.
                direction = directions[node, within]
                if direction < OPEN:
                    continue
            if noise or direction < OPEN:
                kind = Kind.BIDIRECTED if noise else Kind.UNDIRECTED
                scores[regimes, 0, node.variable, cause] = scores[at] = score
                at = (regimes, 0, min(cause, node.variable), max(cause, node.variable))
            else:
                kind, scores[at] = Kind.DIRECTED, score * expit(direction)
                if not lag and allowed[0, node.variable, cause]:
                    scores[regimes, 0, node.variable, cause] = score * expit(-direction)
            if scores[at][0] > threshold or value == math.inf:
                kinds[at] = kind
            slope, error, share = strengths[node][parent]
            if at[2] != cause:
                slope, error = _seen_from_the_effect(node, parent, slope, error)
            values = (slope, slope - _Z_95 * error, slope + _Z_95 * error, share)
            for table, number in zip(sizes, values, strict=True):
                table[at] = number
    return RegimeGraphs(kinds, scores, threshold, strengths=sizes)


def _absence_odds(search: GraphSearch, node: Node, penalties: Penalties) -> Odds:
    """A parent that was never fitted has its score test, less what its parameters would cost."""
    odds, paid = {}, penalties.of(node, node.parents)
    for parent, promise in node.promises.items():
        if not parent.noise:
            move = (Step(node, gained=parent),)
            guess = min(promise, WORTH_TRYING) - 2 * WORTH_TRYING
            gain = search.measured[move].gain if move in search.measured else guess
            penalty = penalties.of(node, [*node.parents, parent]) - paid
            # What the search did not take, such as an edge that closes a cycle, is not likely.
            odds[parent] = min(gain - penalty, -0.1)
    return odds


def _seen_from_the_effect(
    node: Node, parent: Parent, slope: float, error: float
) -> tuple[float, float]:
    """An edge without a direction may be listed against the way it was fitted."""
    news = [node.fitter.sample.unit(Parent(v, 0, True)) for v in (parent.cause, node.variable)]
    factor = (news[0] / news[1]) ** 2
    return slope * factor, error * factor
