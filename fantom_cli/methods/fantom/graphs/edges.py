"""From the mechanisms that the search ended on to edges with kinds, scores and strengths."""

import math

import numpy as np
from scipy.special import expit

from fantom_cli.core.graph import EdgeStrengths, Kind, RegimeGraphs
from fantom_cli.methods.fantom.graphs.directions import direction_odds
from fantom_cli.methods.fantom.graphs.leaks import Odds
from fantom_cli.methods.fantom.graphs.moves import OPEN, Step
from fantom_cli.methods.fantom.graphs.prices import Prices
from fantom_cli.methods.fantom.graphs.search import WORTH_TRYING, GraphSearch
from fantom_cli.methods.fantom.mechanisms.evidence import PARAMETER_COST
from fantom_cli.methods.fantom.mechanisms.strength import Strength
from fantom_cli.methods.fantom.mechanisms.unit import Unit
from fantom_cli.methods.fantom.recording.excerpt import Parent

_Z_95 = 1.96


def presence_odds(
    search: GraphSearch, prices: Prices, unit: Unit, strengths: dict[Parent, Strength]
) -> Odds:
    """The log-odds of each parent against its absence, and of each lag of the memory."""
    odds = dict.fromkeys(unit.parents, math.inf)
    removals = search.removals(unit)
    losses = {}
    for move in removals:
        if move not in search.measured:
            search.measure(move)
        losses[move[0].lost] = -search.worth(move, prices)
    odds |= {parent: loss for lost, loss in losses.items() if len(lost) == 1 for parent in lost}
    for lost, loss in sorted(losses.items(), key=lambda item: len(item[0])):
        if len(lost) > 1:  # a link's lags stand in for each other, so the clearest speaks for all
            clearest = max(sorted(lost), key=odds.__getitem__)
            odds |= {parent: min(odds[parent], loss) for parent in lost} | {clearest: loss}
    for lag in range(1, unit.fitter.background.memory + 1):
        own = Parent(unit.variable, lag)
        linear = (strengths[own].slope / max(strengths[own].error, 1e-12)) ** 2 / 2
        odds[own] = max(odds.get(own, -math.inf), linear - PARAMETER_COST - prices.of(unit, [own]))
    return odds


def regime_graphs(
    search: GraphSearch,
    odds: dict[Unit, Odds],
    strengths: dict[Unit, dict[Parent, Strength]],
    max_lag: int,
    threshold: float,
) -> RegimeGraphs:
    shape = (search.n_regimes, max_lag + 1, search.n_variables, search.n_variables)
    kinds, scores = np.zeros(shape, dtype=int), np.full(shape, np.nan)
    sizes = EdgeStrengths(*np.full((4, *shape), np.nan))
    allowed, prices = search.rules.constraints.allowed[: max_lag + 1], search.prices()
    scores[:, : len(allowed)] = np.where(allowed, 0.0, np.nan)
    for unit in search.units:
        for (cause, lag, _), value in _absence_odds(search, unit, prices).items():
            if lag <= max_lag:
                scores[list(unit.regimes), lag, cause, unit.variable] = expit(value)
    directions = direction_odds(search)
    for unit in search.units:
        for parent, value in odds[unit].items():
            cause, lag, noise = parent
            if lag > max_lag or (noise and lag) or not search.rules.allows(parent, unit.variable):
                continue
            regimes, score = list(unit.regimes), float(expit(value))
            direction = directions.get((unit, parent), math.inf)
            at = (regimes, lag, cause, unit.variable)
            if noise or direction < OPEN:
                kind = Kind.BIDIRECTED if noise else Kind.UNDIRECTED
                scores[regimes, 0, unit.variable, cause] = scores[at] = score
                at = (regimes, 0, min(cause, unit.variable), max(cause, unit.variable))
            else:
                kind, scores[at] = Kind.DIRECTED, score * expit(direction)
                if not lag and allowed[0, unit.variable, cause]:
                    scores[regimes, 0, unit.variable, cause] = score * expit(-direction)
            if scores[at][0] > threshold or value == math.inf:
                kinds[at] = kind
            slope, error, share = strengths[unit][parent]
            if at[2] != cause:
                slope, error = _seen_from_the_effect(unit, parent, slope, error)
            values = (slope, slope - _Z_95 * error, slope + _Z_95 * error, share)
            for table, number in zip(sizes, values, strict=True):
                table[at] = number
    return RegimeGraphs(kinds, scores, threshold, strengths=sizes)


def _absence_odds(search: GraphSearch, unit: Unit, prices: Prices) -> Odds:
    """A parent that was never fitted has its score test, less what its parameters would cost."""
    odds, paid = {}, prices.of(unit, unit.parents)
    for parent, promise in unit.promises.items():
        if not parent.noise:
            move = (Step(unit, gained=parent),)
            guess = min(promise, WORTH_TRYING) - 2 * WORTH_TRYING
            gain = search.measured[move].gain if move in search.measured else guess
            price = prices.of(unit, [*unit.parents, parent]) - paid
            # What the search did not take, such as an edge that closes a cycle, is not likely.
            odds[parent] = min(gain - price, -0.1)
    return odds


def _seen_from_the_effect(
    unit: Unit, parent: Parent, slope: float, error: float
) -> tuple[float, float]:
    """An edge without a direction may be listed against the way it was fitted."""
    news = [unit.fitter.sample.unit(Parent(v, 0, True)) for v in (parent.cause, unit.variable)]
    factor = (news[0] / news[1]) ** 2
    return slope * factor, error * factor
