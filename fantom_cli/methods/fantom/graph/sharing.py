"""The searches of all regimes. A variable has one mechanism wherever it has not changed."""

from collections.abc import Iterable, Sequence

import networkx as nx
import numpy as np

from fantom_cli.core.graph import descendants
from fantom_cli.core.method import Task
from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.graph.bank import Bank, Offer
from fantom_cli.methods.fantom.graph.excerpt import NEAR_LAGS, Excerpt, eventful, horizon, thinned
from fantom_cli.methods.fantom.graph.fits import fit
from fantom_cli.methods.fantom.graph.homogeneity import CLEAR, Difference, Linearised
from fantom_cli.methods.fantom.graph.search import ROUNDS, Node, Request, Search, batches, request
from fantom_cli.methods.fantom.settings import EngineSettings
from fantom_cli.methods.fantom.stats.fourier import spectral_lines
from fantom_cli.methods.fantom.workers import side_by_side

_POOLED = 1.5  # times `max_rows`, that regimes which share a mechanism have together
_POLL = 6  # variables: if half of all have changed, the whole poll has once in 64 times
_GLANCE = 2  # rounds of the first search, which only has to show what the regimes share
_UNSETTLED = "The graphs were still changing when their search ended, so they may lack edges."

Group = tuple[int, ...]  # regimes
Rows = Sequence[np.ndarray]  # each regime's


class RegimeSearches:
    """`nodes[regime][variable]` is where each mechanism is fitted, by `searches[regime]`."""

    def __init__(self, series: Series, rows: Rows, task: Task, settings: EngineSettings) -> None:
        self.task, self.settings, self.variables = task, settings, range(series.n_variables)
        without = settings.without
        named = [rule.lag or 0 for rule in task.knowledge.forbid + task.knowledge.require]
        longest = max(
            task.max_lag, *named, NEAR_LAGS, horizon(series.n_rows) * ("delays" not in without)
        )
        self.known = task.knowledge.constraints(series.names, longest)
        cycles = np.empty(0) if "cycles" in without else spectral_lines(series).every
        self.offer = Offer(self.known.allowed, cycles, without, task.seed, task.device)
        kept = [eventful(series, np.sort(own), settings.max_rows) for own in rows]
        self.excerpt = Excerpt.of(series, kept, longest + 1)
        self.rows = [self.excerpt.rows_of(regime) for regime in range(len(rows))]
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
        nodes = [own for search in dict.fromkeys(self.searches) for own in search.best.items()]
        lags = [bank.lags[fit.terms][bank.sources[fit.terms] == v] for (bank, v), fit in nodes]
        return float(np.mean([np.isin((2, 3), own) for own in lags]))

    def terms(self, bank: Bank, variable: int, regimes: Iterable[int]) -> list[int]:
        """In this bank, those that the variable has in any of the `regimes`."""
        found: list[tuple[int, int]] = []
        for regime in regimes:
            node = self.nodes[regime][variable]
            own = self.searches[regime].best[node].terms
            found += enumerate(own if node[0] is bank else bank.adopted(node[0], own))
        return [*dict.fromkeys(term for _, term in sorted(found, key=lambda own: own[0]))]

    def linearised(
        self, variables: Sequence[int], rows: np.ndarray, inputs: tuple[int, ...] = ()
    ) -> dict[int, Linearised]:
        """For each that moves, one mechanism for all these rows, with its parents in any of them.

        The `inputs` may explain it too, though they have no edge to it.
        """
        regimes, asked = np.unique(self.excerpt.regime[rows]).tolist(), {}
        for variable in variables:
            banks = {self.nodes[regime][variable][0] for regime in regimes}
            bank = banks.pop() if len(banks) == 1 else self.bank((*range(len(self.rows)),))
            if bank.live[variable]:
                terms = self.terms(bank, variable, regimes)
                asked[variable] = request((bank, variable), terms), inputs
        for listed, batch in batches(
            own[0] for own in asked.values() if own not in self._linearised
        ):
            fits = fit(bank := listed[0][0][0], batch)
            for at, own in enumerate(listed):
                drift = self.drifts.get(own[0][1])
                self._linearised[own, inputs] = Linearised(bank, batch, fits, at, inputs, drift)
        return {variable: self._linearised[key] for variable, key in asked.items()}

    def differences(
        self, before: np.ndarray, after: np.ndarray, variables: Sequence[int] | None = None
    ) -> dict[int, list[Difference]]:
        asked = self.variables if variables is None else variables
        joint = self.linearised(asked, np.concatenate([before, after]))

        def compared(variable: int) -> list[Difference]:
            return joint[variable].differences(before, after) if variable in joint else []

        found = side_by_side(compared, asked, self.task.monitor, "comparing mechanisms")
        return dict(zip(asked, found, strict=True))

    def _climb(
        self, groups: list[list[Group]], shuffled: bool = False, is_glance: bool = False
    ) -> None:
        """With each variable's `groups`. Regimes that share nothing are searched apart."""
        sharing = nx.Graph(
            (group[0], regime) for own in groups for group in own for regime in group
        )
        if is_glance:  # a link that faced two ways would pass for two changes
            nx.add_path(sharing, range(len(self.rows)))
        worlds = [sorted(own) for own in nx.connected_components(sharing)]
        for _ in side_by_side(self.bank, sorted({group for own in groups for group in own})):
            pass
        needed = self.known.required[0]

        def climbed(world: list[int]) -> Search:
            start: dict[Node, list[int]] = {}
            present = needed.copy()
            for variable, group in (
                (v, g) for v in self.variables for g in groups[v] if g[0] in world
            ):
                node = (bank := self.bank(group)), variable
                terms = self.terms(bank, variable, group) if self.nodes else []
                terms += bank.shuffled_start[variable] if shuffled else []
                later = {*np.flatnonzero(descendants(present, variable)).tolist()}
                start[node] = bank.without(terms, later)
                present[bank.causes_now(start[node]), variable] = True
            search = Search(start, needed)
            rounds = _GLANCE if is_glance else ROUNDS
            for done in search.climb(rounds):
                self.task.monitor.progress("searching for graphs", done, rounds)
                if done + 1 == rounds and not is_glance:
                    self.task.monitor.warn(_UNSETTLED)
            return search

        found = zip(worlds, side_by_side(climbed, worlds), strict=True)
        searches = {regime: search for world, search in found for regime in world}
        self.searches = [searches[regime] for regime in range(len(self.rows))]
        self.nodes = [
            [
                (self.bank(group), v)
                for v in self.variables
                for group in groups[v]
                if regime in group
            ]
            for regime in range(len(self.rows))
        ]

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
        return [[tuple(sorted(group)) for group in own.values()] for own in groups]

    def _alike(self, variables: list[int], one: int, other: int) -> list[int]:
        """Where most mechanisms have clearly changed, the rest probably have too.

        Another level or noise counts half: that of all variables may change while their links stay.
        """
        alike: list[int] = []
        changes = 2 * (len(self.variables) - len(variables))
        polled = sorted(variables, key=self.nodes[one][0][0].fingerprints.__getitem__)
        for asked in (polled[:_POLL], polled[_POLL:]):
            compared = self.differences(self.rows[one], self.rows[other], asked)
            for variable, found in compared.items():
                is_alike = all(own.kind in ("level", "noise") for own in found)
                alike += [variable] * is_alike
                changes += any(own.evidence > CLEAR for own in found) if is_alike else 2
            if not alike:
                break
        return alike if changes <= len(self.variables) else []
