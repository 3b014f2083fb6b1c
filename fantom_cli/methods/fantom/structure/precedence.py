"""The direction of a lag-0 edge where the shapes of the noises cannot be trusted with it.

A ceiling or a switch shows it. Otherwise, if the noises stay tied, time decides: a cause's past
predicts its effect far better than the other way round.
"""

import math

import numpy as np

from fantom_cli.methods.fantom.fitting.node import Node
from fantom_cli.methods.fantom.recording.delays import NEAR_LAGS
from fantom_cli.methods.fantom.recording.excerpt import Parent
from fantom_cli.methods.fantom.stats.regression import Regression
from fantom_cli.methods.fantom.stats.scaling import ranks
from fantom_cli.methods.fantom.structure.copies import Pair
from fantom_cli.methods.fantom.structure.echoes import silence_echoes
from fantom_cli.methods.fantom.structure.leaks import roughness
from fantom_cli.methods.fantom.structure.moves import Step
from fantom_cli.methods.fantom.structure.search import GraphSearch

_TIED = 3.5  # standard errors of the rank correlation between two noises' sizes
_OWN_LAGS = 8
_IDLE_GAIN = 10.0  # nats added to both sides, so that two small gains decide nothing
CLEAR_LEAD = 3.0  # log-odds, from which time gives a direction under a shared driver
_FEWEST_ROWS = 100


def reorient(search: GraphSearch, is_confounded: bool) -> list[Node]:
    """Record in `search.leads` what a curve or time says of each pair, and make the edges agree.

    Returns the nodes that changed.
    """
    changed = []
    driven = search.penalties().driven  # their ties are explained
    for node in search.nodes if roughness(search.nodes) else ():
        for parent in node.parents:
            cause, effect = parent.cause, node.variable
            if parent.lag or search.rules.needs(cause, effect):
                continue
            _record_lead(search, node, cause, {cause, effect} <= set(driven))
            is_open = is_confounded and (cause, effect) not in search.leads
            if is_open and abs(odds := lead(node, cause)) > CLEAR_LEAD:
                search.leads |= {(cause, effect): odds, (effect, cause): -odds}
            if parent in node.parents and search.is_against_time(parent, effect):
                changed += _replace(search, node, parent)
    return list(dict.fromkeys([*changed, *silence_echoes(search)]))


def _record_lead(search: GraphSearch, node: Node, cause: int, is_driven: bool) -> None:
    """Nothing, where the shape of the noise may be asked."""
    pair, ends = Pair(node, cause), (cause, node.variable)
    if pair.is_near_copy:
        search.copies |= {ends, ends[::-1]}
    odds = pair.orientation()
    if not (odds or is_driven or ends in search.leads) and _stay_tied(search, node, cause):
        odds = lead(node, cause)
    if odds:
        search.leads |= {ends: odds, ends[::-1]: -odds}


def _replace(search: GraphSearch, node: Node, parent: Parent) -> list[Node]:
    """By an edge from the variable that leads, where that closes no cycle."""
    first, followers = parent.cause, [node]
    if search.leads[parent.cause, node.variable] < 0:
        first, followers = node.variable, search.nodes_of(parent.cause, node.regimes)
    edge = Parent(first, 0)
    if not search.rules.allows(edge, followers[0].variable):
        del search.leads[parent.cause, node.variable], search.leads[node.variable, parent.cause]
        return []
    for step in (Step(node, frozenset([parent])), *(Step(u, gained=edge) for u in followers)):
        if not search.closes_a_cycle((step,)):
            step.node.accept(step.node.change(step.parents()).new)
    return [node, *followers]


def _stay_tied(search: GraphSearch, node: Node, cause: int) -> bool:
    for other in search.nodes_of(cause, node.regimes):
        rows, *places = np.intersect1d(node.fitter.rows, other.fitter.rows, return_indices=True)
        if len(rows) >= _FEWEST_ROWS:
            noises = (u.point().residuals[at] for u, at in zip((node, other), places, strict=True))
            sizes = [ranks(np.abs(noise - np.median(noise))) for noise in noises]
            if np.corrcoef(sizes)[0, 1] * math.sqrt(len(rows)) > _TIED:
                return True
    return False


def lead(node: Node, cause: int) -> float:
    """Log-odds that `cause` comes first, from the ratio of what the two pasts add."""
    sample, gains = node.fitter.sample, []
    scores = sample.excerpt.scores
    for first, second in ((cause, node.variable), (node.variable, cause)):
        rows = sample.seen_rows(second)
        past = [Parent(second, lag + 1) for lag in range(_OWN_LAGS)]
        past += [Parent(first, lag + 1) for lag in range(NEAR_LAGS)]
        earlier = [scores[p.cause, sample.excerpt.earlier(rows, p.lag)] for p in past]
        design = np.vstack([np.ones(len(rows)), *earlier])
        terms = list(range(len(design)))
        fit = Regression(design, scores[second, rows])
        gains.append(fit.gains(terms[:-NEAR_LAGS], terms[-NEAR_LAGS:])[-1] + _IDLE_GAIN)
    return 2 * math.log(gains[0] / gains[1])
