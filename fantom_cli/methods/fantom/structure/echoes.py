"""Echoes: links on which an effect's past merely repeats its cause's own.

Where a cause's sensor is noisy, an effect within the row is a second reading, and so predicts it.
"""

import numpy as np

from fantom_cli.methods.fantom.fitting.node import Node
from fantom_cli.methods.fantom.fitting.strength import strengths
from fantom_cli.methods.fantom.recording.excerpt import Parent
from fantom_cli.methods.fantom.stats.regression import partialled
from fantom_cli.methods.fantom.structure.copies import Pair
from fantom_cli.methods.fantom.structure.moves import Step
from fantom_cli.methods.fantom.structure.search import GraphSearch

_OWN_LAGS = 5
_NOISY = 4.0  # nats that a second lag gains: simulated echoes show from 5, and faint true loops 2
_SLOW = 0.4  # slope on the last row. Under 0.25 the instruments are weak, and true loops are lost
_MISFIT = 7.0  # nats: simulated echoes leave about 2, and most true loops tens
_STRAIGHT = 1 / 3  # of a link's gain. An echo is mostly a straight line, and the test sees no other


def silence_echoes(search: GraphSearch) -> list[Node]:
    """Removes them, and takes their ends for near copies. Returns the nodes that changed."""
    changed = []
    for effect in search.nodes:
        for cause in [p.cause for p in effect.parents if not p.lag]:
            for node in search.nodes_of(cause, effect.regimes):
                ends = effect.variable, cause
                removal = Step(node, frozenset(p for p in node.parents if p.cause == ends[0]))
                if not search.rules.needs(*ends) and _is_echo(search, removal):
                    search.echoes.add(ends)
                    search.copies |= {ends, ends[::-1]}
                    node.accept(node.change(removal.parents()).new)
                    changed.append(node)
    return changed


def _is_echo(search: GraphSearch, removal: Step) -> bool:
    node, link = removal.node, sorted(p for p in removal.lost if not p.noise)
    if not link:
        return False
    if (link[0].cause, node.variable) in search.copies:
        # A controller pushes its cause the other way, and keeps its link.
        sizes, (one, other) = strengths(node), Pair(node, link[0].cause).values
        return bool(one @ other * sum(sizes[p].slope for p in link) > 0)
    gain = _explained_by_sensor_noise(node, link)
    return gain > 0 and gain > -_STRAIGHT * search.measure((removal,)).raw


def _explained_by_sensor_noise(node: Node, link: list[Parent]) -> float:
    """The nats of the link as a straight line, if noise on the node's sensor explains them; or 0.

    Such noise shows as a second lag, and only understates the slope on the first. The link and the
    earlier lags restore that as instruments, and must then add nothing (Sargan, 1958).
    """
    fitter, own = node.fitter, [Parent(node.variable, lag) for lag in range(_OWN_LAGS + 1)]
    others = [p for p in node.parents if p.cause not in (node.variable, link[0].cause)]
    background = fitter.backgrounds[0][fitter.background.memory :]
    known = np.vstack([fitter.problem(others).inputs, background])
    columns = partialled(fitter.sample.columns([*own, *link], fitter.rows), known)
    (now, last), instruments = columns[:2], columns[2:]

    def nats(target: np.ndarray, given: np.ndarray, terms: np.ndarray) -> float:
        without, beside = (partialled(target, each).var() + 1e-12 for each in (given, terms))
        return len(target) / 2 * float(np.log(without / beside))

    if nats(now, columns[1:2], columns[1:3]) < _NOISY or last @ now < _SLOW * (last @ last):
        return 0.0
    restored = last - partialled(last, instruments)
    plain, slope = (each @ now / (each @ last) for each in (last, restored))
    if nats(now - min(max(slope, plain), 1) * last, columns[:0], instruments) > _MISFIT:
        return 0.0
    return nats(now, columns[1 : len(own)], columns[1:])
