"""Hill climbing over all regimes' graphs: add, remove and turn edges while the evidence gains."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fantom_cli.core.graph import leads_to
from fantom_cli.methods.fantom.graphs.rules import Place, Prices, Rules, without_parents
from fantom_cli.methods.fantom.mechanisms.evidence import Change, Evidence, compare
from fantom_cli.methods.fantom.mechanisms.screening import Columns, promises
from fantom_cli.methods.fantom.mechanisms.unit import Unit
from fantom_cli.methods.fantom.recording.excerpt import Parent
from fantom_cli.methods.fantom.recording.sample import Sample

ROUNDS = 25
OPEN = 1.5  # log-odds for a direction, under which it is left open
MAX_PARENTS = 40
WORTH_TRYING = 4.0  # nats that the score test must promise
SETTLED = 25.0  # nats: a move that loses this much is not looked at more closely
_WORK_PER_UNIT = 1e11  # multiplications; a sparse graph needs a small part of it
_ADDITIONS = 3  # tried for a mechanism in one round


class Step(NamedTuple):
    unit: Unit
    lost: frozenset[Parent] = frozenset()
    gained: Parent | None = None

    def parents(self) -> tuple[Parent, ...]:
        return parents_after((self,))[self.unit]

    def is_open(self) -> bool:
        return self.lost <= set(self.unit.parents) and self.gained not in self.unit.parents


Move = tuple[Step, ...]  # one step, or those that turn an edge round


def parents_after(steps: Move) -> dict[Unit, tuple[Parent, ...]]:
    """Of each unit that the steps touch, which may be more than once."""
    after: dict[Unit, tuple[Parent, ...]] = {}
    for unit, lost, gained in steps:
        parents = dict.fromkeys([*after.get(unit, unit.parents), *filter(None, [gained])])
        after[unit] = without_parents(list(parents), lost)
    return after


def _links(parents: Sequence[Parent]) -> list[list[Parent]]:
    """Each edge at lag 0 alone, and each cause's later lags together."""
    links = defaultdict(list)
    for parent in parents:
        if not parent.noise:
            links[parent.cause, parent.lag > 0].append(parent)
    return list(links.values())


class GraphSearch:
    def __init__(self, units: Sequence[Unit], rules: Rules, n_regimes: int) -> None:
        self.units, self.rules, self.n_regimes = list(units), rules, n_regimes
        self.n_variables = len(rules.beyond)
        self.measured: dict[Move, Evidence] = {}  # as last measured, before the edges' prices
        self.leads: dict[tuple[int, int], float] = {}  # log-odds that a cause precedes an effect
        self.cut_short = False
        self._columns: dict[Sample, Columns] = {}

    def climb(self, new: Sequence[Unit]) -> Iterator[int]:
        """Improve the graphs, of which the units in `new` are untried. Yields between fits."""
        changed = unsettled = list(new)
        for round_number in range(ROUNDS):
            for unit in changed:
                if unit in unsettled:
                    unit.choose_form()
                    self._forget(unit)
                self._screen(unit)
                yield round_number
            moves = self._moves()
            for move in moves:
                is_stale = move not in self.measured or any(s.unit in changed for s in move)
                if is_stale and (move not in self.measured or self.measured[move].gain > -SETTLED):
                    self.measure(move)
                    yield round_number
            prices = self.prices()
            worths = {move: self.worth(move, prices) for move in moves}
            wanted = sorted((m for m in worths if worths[m] > 0), key=lambda m: -worths[m])
            wanted = [move for move in wanted if self._is_legal(move)]
            work = sum(unit.fitter.work for unit in self.units)
            out_of_time = round_number == ROUNDS - 1 or work > _WORK_PER_UNIT * len(self.units)
            self.cut_short = bool(wanted) and out_of_time
            if self.cut_short:
                return
            changed, unsettled = self._apply(wanted, prices)
            if not changed:
                return

    def prices(self, proposed: Sequence[Unit] = ()) -> Prices:
        """A link that is not yet measured counts as weak."""
        weak: dict[Place, float] = defaultdict(float)
        for unit in self.units:
            for link in _links(unit.parents):
                loss = self.measured.get((Step(unit, frozenset(link)),))
                if loss is None or loss.gain > -SETTLED:
                    place = self.rules.place(min(link), unit.variable)
                    weak[place] += len(unit.regimes) / self.n_regimes
        driven = {unit.variable for unit in proposed or self.units if len(unit.fitter.drivers)}
        return self.rules.prices(weak, driven)

    def changes(self, move: Move) -> list[Change]:
        is_swap = len(move) > 1 or bool(move[0].lost and move[0].gained)
        slack = math.inf if len(move) > 1 else 4 * SETTLED if is_swap or move[0].lost else SETTLED
        return [step.unit.change(step.parents(), slack) for step in move]

    def measure(self, move: Move) -> Evidence:
        flow = len(move) > 1 and "flow" not in self.rules.without
        self.measured[move] = compare(self.changes(move), move[0].unit.blocks, flow)
        return self.measured[move]

    def worth(self, move: Move, prices: Prices) -> float:
        saved = sum(
            prices.of(unit.parents, unit.variable) - prices.of(parents, unit.variable)
            for unit, parents in parents_after(move).items()
        )
        return self.measured[move].gain + saved

    def units_of(self, variable: int, regimes: Sequence[int]) -> list[Unit]:
        return [u for u in self.units if u.variable == variable and set(u.regimes) & set(regimes)]

    def reversal(self, unit: Unit, parent: Parent) -> Move | None:
        """The lag-0 edge turned round, in every regime that a shared mechanism ties to these."""
        turned, regimes = Parent(unit.variable, 0), set(unit.regimes)
        while True:
            causes = self.units_of(parent.cause, list(regimes))
            tied = {regime for cause in causes for regime in cause.regimes}
            effects = [u for u in self.units_of(unit.variable, list(tied)) if parent in u.parents]
            if (wider := {regime for effect in effects for regime in effect.regimes}) == regimes:
                break
            regimes = wider
        fixed = any(self.rules.is_required(parent, u.variable, u.parents) for u in effects)
        if fixed or not causes or not self.rules.allows(turned, parent.cause):
            return None
        lost = frozenset([parent])
        return (*(Step(u, lost) for u in effects), *(Step(u, gained=turned) for u in causes))

    def removals(self, unit: Unit) -> list[Move]:
        """Of each parent, and of all the lags of one cause at once."""
        parents = unit.parents
        free = [p for p in parents if not self.rules.is_required(p, unit.variable, parents)]
        spare = [p for p in parents if not (p.noise or self.rules.needs(p.cause, unit.variable))]
        causes = [[p for p in spare if p.cause == link[0].cause] for link in _links(spare)]
        groups = [*([parent] for parent in free), *_links(spare), *causes]
        return [(Step(unit, group),) for group in dict.fromkeys(map(frozenset, groups))]

    def is_against_time(self, parent: Parent, effect: int) -> bool:
        """Where one of a pair clearly leads, their link within a row is an edge from that one."""
        lead = 0.0 if parent.lag else self.leads.get((parent.cause, effect), 0.0)
        return lead < -OPEN or (parent.noise and lead > OPEN)

    def closes_a_cycle(self, move: Move) -> bool:
        adds_one = any(step.gained and not step.gained.lag for step in move)
        return adds_one and not self.is_acyclic(parents_after(move))

    def is_acyclic(self, after: Mapping[Unit, Sequence[Parent]]) -> bool:
        """Within a row and in every regime, if some units had the parents in `after`."""
        for regime in {regime for unit in after for regime in unit.regimes}:
            present = np.zeros((self.n_variables, self.n_variables), dtype=bool)
            for unit in self.units:
                if regime in unit.regimes:
                    causes = [p.cause for p in after.get(unit, unit.parents) if not p.lag]
                    present[causes, unit.variable] = True
            for unit, parents in after.items():
                gained = [p.cause for p in parents if not p.lag and p not in unit.parents]
                is_here = regime in unit.regimes
                if is_here and any(leads_to(present, unit.variable, cause) for cause in gained):
                    return False
        return True

    def _forget(self, unit: Unit) -> None:
        """A large change can explain other parents away."""
        self.measured = {
            move: old
            for move, old in self.measured.items()
            if all(s.unit is not unit for s in move)
        }

    def _screen(self, unit: Unit) -> None:
        sample = unit.fitter.sample
        listed = self.rules.candidates(unit.variable, unit.parents)
        listed = [parent for parent in listed if not sample.flat[parent.cause]]
        unit.promises = {}
        if listed and not sample.flat[unit.variable]:
            columns = self._columns.setdefault(sample, Columns(sample))
            guesses = promises(unit.fitter, unit.current, columns.of(listed, unit.fitter.rows))
            unit.promises = dict(zip(listed, guesses.tolist(), strict=True))

    def _moves(self) -> list[Move]:
        moves: list[Move] = []
        paid: dict[Unit, list[Move]] = {unit: [] for unit in self.units}
        for move, evidence in self.measured.items():
            if evidence.gain > 0 and move[0].unit in paid and not move[0].lost:
                paid[move[0].unit].append(move)
        for unit in self.units:
            moves += self.removals(unit)
            for parent in unit.parents:
                if not parent.lag:
                    moves += self._rivals(unit, parent)
            if len(unit.parents) < MAX_PARENTS:
                moves += self._additions(unit)
                moves += [move for move in paid[unit] if move[0].gained in unit.promises]
        return list(dict.fromkeys(moves))

    def _additions(self, unit: Unit) -> list[Move]:
        moves: list[Move] = []
        for parent in sorted(unit.promises, key=lambda parent: -unit.promises[parent]):
            if len(moves) == _ADDITIONS or unit.promises[parent] < WORTH_TRYING:
                break
            # A cause's value and its noise look alike to the score test, so the value goes first.
            value = parent._replace(noise=False)
            if (
                not parent.lag
                and unit.promises.get(value, 0) > unit.promises[parent] - WORTH_TRYING
            ):
                parent = value
            move = (Step(unit, gained=parent),)
            if move not in moves and self._is_legal(move):
                moves.append(move)
        return moves

    def _rivals(self, unit: Unit, parent: Parent) -> list[Move]:
        """The other readings of a link within a row: turned round, or as noise that is shared."""
        turned = self.reversal(unit, parent)
        moves = [turned] if turned else []
        other = parent._replace(noise=not parent.noise)
        free = {p for p in unit.parents if not self.rules.needs(p.cause, unit.variable)}
        if parent in free and self.rules.allows(other, unit.variable):
            moves.append((Step(unit, frozenset([parent]), other),))
            # An edge mimics shared noise by also taking the parents of its cause.
            causes = self.units_of(parent.cause, unit.regimes)
            behind = {p for cause in causes for p in cause.parents if p.lag} & free
            behind = {p for p in behind if p.cause != unit.variable}
            if other.noise and behind:
                moves.append((Step(unit, frozenset([parent, *behind]), other),))
        return moves

    def _is_legal(self, move: Move) -> bool:
        for step in move:
            unit, parents = step.unit, step.parents()
            if not step.is_open() or (step.gained and step.gained not in parents):
                return False
            if step.gained and self.is_against_time(step.gained, unit.variable):
                return False
            # Discounted gains can lead in a circle.
            if unit.visited.count(frozenset(parents)) > 1:
                return False
            if any(self.rules.is_required(p, unit.variable, unit.parents) for p in step.lost):
                return False
            present = [parent.cause for parent in parents if not parent.lag]
            if len(present) > len(set(present)):
                return False
        return not self.closes_a_cycle(move)

    def _apply(self, moves: list[Move], prices: Prices) -> tuple[list[Unit], list[Unit]]:
        """Make the moves that still pay in their turn. Returns who changed, and who greatly."""
        changed: dict[Unit, float] = {}
        for move in moves:
            if any(changed.get(step.unit, 0) > SETTLED and step.gained for step in move):
                continue
            if not self._is_legal(move):
                continue
            self.measure(move)
            if self.worth(move, prices) <= 0:
                continue
            for step, (_, old, new, _) in zip(move, self.changes(move), strict=True):
                size = abs(compare([Change(step.unit.fitter, old, new)]).gain)
                changed[step.unit] = max(changed.get(step.unit, 0), size)
                step.unit.accept(new)
        return list(changed), [unit for unit, size in changed.items() if size > SETTLED]
