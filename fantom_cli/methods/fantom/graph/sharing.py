"""The searches of all regimes. A variable has one mechanism wherever it has not changed."""

from collections.abc import Iterable, Sequence

import networkx as nx
import numpy as np

from fantom_cli.core.graph import descendants
from fantom_cli.core.method import Task
from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.graph.bank import Bank, Offer
from fantom_cli.methods.fantom.graph.batches import Node, Request, batches
from fantom_cli.methods.fantom.graph.excerpt import NEAR_LAGS, Excerpt, eventful, horizon, thinned
from fantom_cli.methods.fantom.graph.fits import fit
from fantom_cli.methods.fantom.graph.homogeneity import Difference, Linearised
from fantom_cli.methods.fantom.graph.search import ROUNDS, Search
from fantom_cli.methods.fantom.settings import EngineSettings
from fantom_cli.methods.fantom.stats.fourier import spectral_lines
from fantom_cli.methods.fantom.workers import side_by_side

_POOLED = 1.5  # regimes that share a mechanism have this many times `max_rows` together
_POLL = 6  # variables tested first: if all of these have changed, no other is shared
_GLANCE = 2  # rounds of the first search, which only has to show what the regimes share
_UNSETTLED = "The graphs were still changing when their search ended, so they may lack edges."

Group = tuple[int, ...]  # regimes
Rows = Sequence[np.ndarray]  # each regime's


class RegimeSearches:
    """`nodes[regime][variable]` is where each mechanism is fitted, by `searches[regime]`."""

    def __init__(self, series: Series, rows: Rows, task: Task, settings: EngineSettings) -> None:
        self.task, self.settings, self.variables = task, settings, range(series.n_variables)
        without, rules = settings.without, task.knowledge.forbid + task.knowledge.require
        searched = NEAR_LAGS if "delays" in without else horizon(series.n_rows)
        longest = max(task.max_lag, searched, *(rule.lag or 0 for rule in rules))
        self.known = task.knowledge.constraints(series.names, longest)
        cycles = np.empty(0) if "cycles" in without else spectral_lines(series).every
        self.offer = Offer(self.known.allowed, cycles, without, task.seed, task.device)
        kept = [eventful(series, np.sort(members), settings.max_rows) for members in rows]
        self.excerpt = Excerpt.of(series, kept, longest + 1)
        self.rows = [np.searchsorted(self.excerpt.time, members) for members in kept]
        self.drifts: dict[int, np.ndarray] = {}  # (series' rows,) that were taken off the readings
        self.banks: dict[Group, Bank] = {}
        self.nodes: list[list[Node]] = []
        self.searches: list[Search] = []
        self._linearised: dict[tuple[Request, tuple[int, ...]], Linearised] = {}

    def run(self, shuffled: bool = False) -> "RegimeSearches":
        """A `shuffled` search starts from a random order of the variables."""
        may_share = len(self.rows) > 1 and "sharing" not in self.settings.without
        # Apart at first: over all regimes, a link that flips would cancel, and any variable whose
        # level jumps would pass for the cause of the others' changes.
        apart: list[Group] = [(regime,) for regime in range(len(self.rows))]
        self._climb([apart] * len(self.variables), shuffled, is_glance=may_share)
        if not may_share:
            return self
        # A first look may hold false parents and lack true ones, so sharing is judged twice.
        self._climb(groups := self._groups())
        if (again := self._groups()) != groups:
            self._climb(again)
        return self

    def bank(self, group: Group) -> Bank:
        if group not in self.banks:
            most = int(self.settings.max_rows * _POOLED / len(group))
            rows = np.sort(np.concatenate([thinned(self.rows[regime], most) for regime in group]))
            self.banks[group] = Bank(self.excerpt, rows, self.offer)
        return self.banks[group]

    def long_memories(self) -> float:
        """The share of the mechanisms that need their own second and third lag, as a gait's do.

        Few rows cannot pay for both, so one of them counts half.
        """
        best = {node: found for search in self.searches for node, found in search.best.items()}
        lags = [bank.lags[f.terms][bank.sources[f.terms] == v] for (bank, v), f in best.items()]
        return float(np.mean([np.isin((2, 3), own_lags) for own_lags in lags]))

    def terms(self, node: Node, regimes: Iterable[int]) -> list[int]:
        """The terms of its variable in any of the `regimes`, in its bank and the clearest first."""
        ranked: list[tuple[int, int]] = []
        for regime in regimes:
            other = self.nodes[regime][node.variable]
            terms = self.searches[regime].best[other].terms
            ranked += enumerate(terms if other == node else node.bank.adopted(other.bank, terms))
        return [*dict.fromkeys(term for _, term in sorted(ranked, key=lambda pair: pair[0]))]

    def linearised(
        self, variables: Sequence[int], rows: np.ndarray, inputs: tuple[int, ...] = ()
    ) -> dict[int, Linearised]:
        """Fits each live variable to all these rows, with the parents that it has in any of them.

        The `inputs` may explain it too, though they have no edge to it.
        """
        regimes, asked = np.unique(self.excerpt.regime[rows]).tolist(), {}
        for variable in variables:
            banks = {self.nodes[regime][variable].bank for regime in regimes}
            bank = banks.pop() if len(banks) == 1 else self.bank(tuple(range(len(self.rows))))
            if (node := Node(bank, variable)).is_live:
                asked[variable] = node.request(self.terms(node, regimes))
        for batch in batches(r for r in asked.values() if (r, inputs) not in self._linearised):
            fits = fit(batch)
            for at, request in enumerate(batch.requests):
                drift = self.drifts.get(request.node.variable)
                self._linearised[request, inputs] = Linearised(batch, fits, at, inputs, drift)
        return {variable: self._linearised[request, inputs] for variable, request in asked.items()}

    def differences(
        self, before: np.ndarray, after: np.ndarray, variables: Sequence[int] | None = None
    ) -> dict[int, list[Difference]]:
        """By variable, how its mechanism differs between two sets of the excerpt's rows."""
        asked = self.variables if variables is None else variables
        joint = self.linearised(asked, np.concatenate([before, after]))

        def compared(variable: int) -> list[Difference]:
            return joint[variable].differences(before, after) if variable in joint else []

        found = side_by_side(compared, asked, self.task.monitor, "comparing mechanisms")
        return dict(zip(asked, found, strict=True))

    def _climb(
        self, groups: list[list[Group]], shuffled: bool = False, is_glance: bool = False
    ) -> None:
        """Searches with each variable's `groups`. Regimes that share nothing are searched apart."""
        distinct, regimes = sorted({g for listed in groups for g in listed}), range(len(self.rows))
        sharing = nx.Graph((group[0], regime) for group in distinct for regime in group)
        if is_glance:  # a link that faced two ways would pass for two changes
            nx.add_path(sharing, regimes)
        components = sorted(nx.connected_components(sharing), key=min)
        banks = dict(zip(distinct, side_by_side(self.bank, distinct), strict=True))
        drawn = {group: bank.shuffled_start() for group, bank in banks.items() if shuffled}
        nodes = {Node(banks[group], v): group for v in self.variables for group in groups[v]}

        def climbed(component: set[int]) -> Search:
            start, present = {}, self.known.required[0].copy()
            for node, group in nodes.items():
                if group[0] in component:
                    terms = self.terms(node, group) if self.nodes else []
                    terms += drawn[group][node.variable] if shuffled else []
                    later = {*np.flatnonzero(descendants(present, node.variable)).tolist()}
                    start[node] = node.bank.without(terms, later)
                    present[node.bank.causes_now(start[node]), node.variable] = True
            search, rounds = Search(start, self.known.required[0]), _GLANCE if is_glance else ROUNDS
            for done in search.climb(rounds):
                self.task.monitor.progress("searching for graphs", done, rounds)
                if done + 1 == rounds and not is_glance:
                    self.task.monitor.warn(_UNSETTLED)
            return search

        found = list(zip(components, side_by_side(climbed, components), strict=True))
        self.searches = [search for regime in regimes for some, search in found if regime in some]
        self.nodes = [[node for node in nodes if regime in nodes[node]] for regime in regimes]

    def _groups(self) -> list[list[Group]]:
        """For each variable, the regimes that share its links. The longest stands for a group."""
        order = sorted(range(len(self.rows)), key=lambda regime: -len(self.rows[regime]))
        groups: list[dict[int, Group]] = [{} for _ in self.variables]
        for place, regime in enumerate(order):
            waiting = set(self.variables)
            for leader in order[:place]:
                asked = [variable for variable in sorted(waiting) if leader in groups[variable]]
                for variable in self._alike(asked, leader, regime):
                    groups[variable][leader] += (regime,)
                    waiting.remove(variable)
            for variable in waiting:
                groups[variable][regime] = (regime,)
        return [[tuple(sorted(group)) for group in led.values()] for led in groups]

    def _alike(self, variables: list[int], one: int, other: int) -> list[int]:
        """Those whose links are the same in both regimes; none if most mechanisms have changed.

        Another level or noise counts half: that of all variables may change while their links stay.
        """
        alike: list[int] = []
        changed: float = len(self.variables) - len(variables)
        polled = sorted(variables, key=self.nodes[one][0].bank.fingerprints.__getitem__)
        for asked in (polled[:_POLL], polled[_POLL:]):
            compared = self.differences(self.rows[one], self.rows[other], asked)
            for variable, found in compared.items():
                if any(difference.is_of_a_slope for difference in found):
                    changed += 1
                else:
                    alike.append(variable)
                    changed += 1 / 2 if any(difference.is_clear for difference in found) else 0
            if not alike:
                break
        return alike if changed <= len(self.variables) / 2 else []
