"""Where the model is only roughly right, a strong link leaks into weak false ones beside it.

A noisy sensor, or a mechanism that is a little off, leaves part of a cause unexplained. Any
neighbour that carries the same news then gains evidence, which repeats over time like a link's.
"""

import math
from collections import defaultdict
from collections.abc import Collection

import networkx as nx
import numpy as np

from fantom_cli.methods.fantom.fitting.node import Node
from fantom_cli.methods.fantom.recording.excerpt import Parent

_LEAK = 0.15  # of the weakest link on the strongest detour
_DOUBT = 7.0  # nats on every term; at 4, unrelated recordings give a faint link half the time

Odds = dict[Parent, float]


def roughness(nodes: Collection[Node]) -> float:
    """From 0, while at most a third of the mechanisms need a background, to 1 at two thirds."""
    needy = sum(node.has_background for node in nodes)
    return float(np.clip(3 * needy / max(1, len(nodes)) - 1, 0, 1))


def less_leaks(odds: dict[Node, Odds]) -> dict[Node, Odds]:
    """The log-odds of each parent, less what a leak could have given its link."""
    rough = roughness(odds)
    links = {node: _link_odds(node, own) for node, own in odds.items()}
    sizes: dict[int, nx.MultiGraph] = defaultdict(nx.MultiGraph)  # nats a row, by regime
    for node, own in links.items():
        for (cause, noise), value in own.items():
            size = value / len(node.fitter.rows) if 0 < value < math.inf else 0.0
            for regime in node.regimes:
                sizes[regime].add_edge(cause, node.variable, (cause, noise), weight=size)

    lowered = {node: dict(own) for node, own in odds.items()}
    for node, terms in lowered.items() if rough else ():
        beside = {
            cause: max(widest_detour(sizes[k], cause, node.variable) for k in node.regimes)
            for cause, _ in links[node]
        }
        for parent in terms:
            if (link := (parent.cause, parent.noise)) in links[node]:
                leak = rough * _LEAK * beside[parent.cause] * len(node.fitter.rows)
                # Steps that were applied on purpose meet no other recording's drift by chance.
                doubt = rough * _DOUBT * (parent.cause not in node.fitter.sample.excerpt.scheduled)
                terms[parent] = min(terms[parent], links[node][link] - leak) - doubt
    return lowered


def widest_detour(links: nx.MultiGraph, cause: int, effect: int) -> float:
    """The weakest link on the strongest other path between two variables, in either direction."""
    parts = nx.utils.UnionFind()
    for one, other, key, size in sorted(links.edges(keys=True, data="weight"), key=lambda e: -e[3]):
        if {one, other} != {cause, effect} or key[0] != cause:
            parts.union(one, other)
            if parts[cause] == parts[effect]:
                return size
    return 0.0


def _link_odds(node: Node, odds: Odds) -> dict[tuple[int, bool], float]:
    """By cause, and by whether the link is shared noise. Its clearest lag speaks for a link."""
    links: dict[tuple[int, bool], float] = {}
    for (cause, lag, noise), value in odds.items():
        if cause != node.variable and not (noise and lag):
            links[cause, noise] = max(links.get((cause, noise), -math.inf), value)
    return links
