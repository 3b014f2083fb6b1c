"""Where the model is only roughly right, a strong link leaks into weak false ones beside it.

A noisy sensor, or a mechanism that is a little off, leaves part of a cause unexplained. Any
neighbour that carries the same news then gains evidence, which repeats over time like a link's.
"""

import math
from collections.abc import Collection

import numpy as np

from fantom_cli.methods.fantom.fitting.node import Node
from fantom_cli.methods.fantom.recording.excerpt import Parent

_LEAK = 0.15  # of the strongest other link at the quieter end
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
    sizes: dict[tuple[int, int], dict[tuple[int, int], float]] = {}  # nats a row, by regime and end
    for node, own in links.items():
        for (cause, _), value in own.items():
            for at in ((regime, end) for regime in node.regimes for end in (cause, node.variable)):
                known, pair = sizes.setdefault(at, {}), (cause, node.variable)
                size = value / len(node.fitter.rows) if value < math.inf else 0.0
                known[pair] = max(known.get(pair, 0.0), size)

    def strongest_beside(node: Node, cause: int, end: int) -> float:
        near = (item for regime in node.regimes for item in sizes[regime, end].items())
        return max((size for pair, size in near if pair != (cause, node.variable)), default=0.0)

    lowered = {node: dict(own) for node, own in odds.items()}
    for node, terms in lowered.items():
        for parent in terms:
            if (link := (parent.cause, parent.noise)) in links[node]:
                beside = min(
                    strongest_beside(node, link[0], end) for end in (link[0], node.variable)
                )
                leak = rough * _LEAK * beside * len(node.fitter.rows)
                terms[parent] = min(terms[parent], links[node][link] - leak) - rough * _DOUBT
    return lowered


def _link_odds(node: Node, odds: Odds) -> dict[tuple[int, bool], float]:
    """By cause, and by whether the link is shared noise. Its clearest lag speaks for a link."""
    links: dict[tuple[int, bool], float] = {}
    for (cause, lag, noise), value in odds.items():
        if cause != node.variable and not (noise and lag):
            links[cause, noise] = max(links.get((cause, noise), -math.inf), value)
    return links
