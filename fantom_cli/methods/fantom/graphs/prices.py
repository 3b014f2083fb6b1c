"""The prior odds against each parent, from how common weak links are.

Strong links need no prior. Where all others are strong, a weak one is probably chance.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from fantom_cli.methods.fantom.graphs.rules import Place, Rules
from fantom_cli.methods.fantom.mechanisms.unit import Unit
from fantom_cli.methods.fantom.recording.excerpt import Parent

HINT, _HINT_CHANCE = 2.0, 0.046  # nats, and how often one idle weight gains as much
_CAUTION = 0.75  # nats on every edge: without it, doubtful ones are true less often than scored
_HIDDEN_CAUSE_PRICE = 3.0  # nats more than an edge, which wins where the two explain alike
_FURTHER_TERM_PRICE = 4.0  # nats for another lag of a link, or its noise: neither claims a link
_PRIOR_LINKS = 0.25  # weak links that each place is taken to have before any is seen
_HUB = 4.0  # standard deviations by which a variable's hints outnumber those of chance


class Prices:
    """`weak` has each unit's weak links with the nats that they gain.

    `driven` names the variables that have a hidden driver.
    """

    def __init__(
        self,
        rules: Rules,
        weak: Mapping[Unit, Mapping[Parent, float]],
        n_regimes: int,
        driven: Collection[int],
    ) -> None:
        self.rules, self.driven, places = rules, driven, rules.places()
        counts: dict[Place, float] = defaultdict(float)
        self._of_hubs: dict[tuple[int, tuple[int, ...]], float] = {}
        for unit, gains in weak.items():
            for parent in gains:
                counts[rules.place(parent, unit.variable)] += len(unit.regimes) / n_regimes
            hints = [*unit.hints, *(parent for parent, gain in gains.items() if gain > HINT)]
            seen = sum(not parent.lag for parent in hints)
            chance = _HINT_CHANCE * (room := places["present"][unit.variable])
            if seen > chance + _HUB * math.sqrt(chance + 1):
                self._of_hubs[unit.variable, unit.regimes] = _price(seen - chance, room)
        self.by_place = {place: _price(counts[place], room.sum()) for place, room in places.items()}

    def is_hub(self, unit: Unit) -> bool:
        """Whether so many causes within a row show a weak sign that most of the signs are true."""
        return (unit.variable, unit.regimes) in self._of_hubs

    def of(self, unit: Unit, parents: Iterable[Parent]) -> float:
        """In nats."""
        by_place, total, linked = self.by_place, 0.0, set()
        if self.is_hub(unit):
            own = self._of_hubs[unit.variable, unit.regimes]
            by_place = by_place | {"present": min(own, by_place["present"])}
        for parent in sorted(parents):
            cause, lag, noise = parent
            if lag and (noise or cause in linked):
                total += _FURTHER_TERM_PRICE
            elif not noise:
                total += by_place[self.rules.place(parent, unit.variable)]
            elif not (cause in self.driven and unit.variable in self.driven):
                total += self.by_place["present"] + _HIDDEN_CAUSE_PRICE
            if lag and not noise:
                linked.add(cause)
        return total


def _price(n_links: float, room: int) -> float:
    return math.log(max(math.e, (room - n_links + 1) / (n_links + _PRIOR_LINKS))) + _CAUTION
