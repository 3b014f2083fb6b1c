"""The prior odds against each parent, from how common weak links are.

Strong links need no prior. Where all others are strong, a weak one is probably chance.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from fantom_cli.methods.fantom.fitting.node import Node
from fantom_cli.methods.fantom.recording.excerpt import Parent
from fantom_cli.methods.fantom.structure.rules import Place, Rules

HINT, _HINT_CHANCE = 2.0, 0.046  # nats, and how often one idle weight gains as much
_CAUTION = 0.75  # nats on every edge: without it, doubtful ones are true less often than scored
_HIDDEN_CAUSE_PENALTY = 3.0  # nats more than an edge, which wins where the two explain alike
_FURTHER_TERM_PENALTY = 4.0  # nats for another lag of a link, or its noise: neither claims a link
_PRIOR_LINKS = 0.25  # weak links that each place is taken to have before any is seen
_HUB = 4.0  # standard deviations by which a variable's hints outnumber those of chance


class Penalties:
    """`weak` has each node's weak links with the nats that they gain.

    `driven` names the variables that have a hidden driver.
    """

    def __init__(
        self,
        rules: Rules,
        weak: Mapping[Node, Mapping[Parent, float]],
        n_regimes: int,
        driven: Collection[int],
    ) -> None:
        self.rules, self.driven, places = rules, driven, rules.places()
        counts: dict[Place, float] = defaultdict(float)
        self._of_hubs: dict[tuple[int, tuple[int, ...]], float] = {}
        for node, gains in weak.items():
            for parent in gains:
                counts[rules.place(parent, node.variable)] += len(node.regimes) / n_regimes
            hints = [*node.hints, *(parent for parent, gain in gains.items() if gain > HINT)]
            seen = sum(not parent.lag for parent in hints)
            chance = _HINT_CHANCE * (room := places["present"][node.variable])
            if seen > chance + _HUB * math.sqrt(chance + 1):
                self._of_hubs[node.variable, node.regimes] = _penalty(seen - chance, room)
        self.by_place = {
            place: _penalty(counts[place], room.sum()) for place, room in places.items()
        }

    def is_hub(self, node: Node) -> bool:
        """Whether so many causes within a row show a weak sign that most of the signs are true."""
        return (node.variable, node.regimes) in self._of_hubs

    def of(self, node: Node, parents: Iterable[Parent]) -> float:
        """In nats."""
        by_place, total, linked = self.by_place, 0.0, set()
        if self.is_hub(node):
            own = self._of_hubs[node.variable, node.regimes]
            by_place = by_place | {"present": min(own, by_place["present"])}
        for parent in sorted(parents):
            cause, lag, noise = parent
            if lag and (noise or cause in linked):
                total += _FURTHER_TERM_PENALTY
            elif not noise:
                total += by_place[self.rules.place(parent, node.variable)]
            elif not (cause in self.driven and node.variable in self.driven):
                total += self.by_place["present"] + _HIDDEN_CAUSE_PENALTY
            if lag and not noise:
                linked.add(cause)
        return total


def _penalty(n_links: float, room: int) -> float:
    return math.log(max(math.e, (room - n_links + 1) / (n_links + _PRIOR_LINKS))) + _CAUTION
