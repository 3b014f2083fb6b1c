"""Hill climbing over all regimes' graphs: add, remove and turn edges while the evidence gains."""

import math
from collections.abc import Iterator, Sequence

from fantom_cli.core.graph import leads_to
from fantom_cli.methods.fantom.graphs.moves import Graphs, Move, Step, links, parents_after
from fantom_cli.methods.fantom.graphs.prices import HINT, Prices
from fantom_cli.methods.fantom.graphs.rules import Rules
from fantom_cli.methods.fantom.mechanisms.evidence import Change, Evidence, compare
from fantom_cli.methods.fantom.mechanisms.screening import Columns, promises
from fantom_cli.methods.fantom.mechanisms.unit import Unit
from fantom_cli.methods.fantom.mechanisms.workers import Workers
from fantom_cli.methods.fantom.recording.excerpt import Parent
from fantom_cli.methods.fantom.recording.sample import Sample

ROUNDS = 25
MAX_PARENTS = 40
WORTH_TRYING = 4.0  # nats that the score test must promise
SETTLED = 25.0  # nats: a move that loses this much is not looked at more closely
_NEAR_MISS = 3.0  # nats: a move that lost less is tried again as soon as its mechanism changes
_WORK_PER_UNIT = 1e11  # multiplications; a sparse graph needs a small part of it
_ADDITIONS = 3  # tried for a mechanism in one round


class GraphSearch(Graphs):
    def __init__(self, rules: Rules, n_regimes: int) -> None:
        super().__init__(rules, n_regimes)
        self.measured: dict[Move, Evidence] = {}  # as last measured, before the edges' prices
        self.cut_short, self.workers = False, Workers()
        self._stale: set[Move] = set()  # measured before a mechanism of theirs changed
        self._columns: dict[Sample, Columns] = {}

    def climb(self, new: Sequence[Unit]) -> Iterator[int]:
        """Improve the graphs, of which the units in `new` are untried. Yields between fits."""
        changed = unsettled = list(new)
        for round_number in range(ROUNDS):
            for _ in self.workers.each(Unit.choose_form, unsettled):
                yield round_number
            self._outdate(changed, unsettled)
            for unit in changed:
                self._screen(unit)
                yield round_number
            prices = self.prices()
            moves = self._moves(prices)
            due = [m for m in moves if m not in self.measured or self._is_near_miss(m, prices)]
            yield from (round_number for _ in self._measure_all(due))
            wanted, prices = self._wanted(moves)
            if not wanted:
                due = [m for m in moves if m in self._stale and self.measured[m].gain > -SETTLED]
                yield from (round_number for _ in self._measure_all(due))
                wanted, prices = self._wanted(moves)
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
        weak: dict[Unit, dict[Parent, float]] = {}
        for unit in self.units:
            weak[unit] = {}
            for link in links(unit.parents):
                loss = self.measured.get((Step(unit, frozenset(link)),))
                if loss is None or loss.gain > -SETTLED:
                    weak[unit][min(link)] = -loss.raw if loss else 0.0
        driven = {unit.variable for unit in proposed or self.units if len(unit.fitter.drivers)}
        return Prices(self.rules, weak, self.n_regimes, driven)

    def changes(self, move: Move) -> list[Change]:
        return [unit.change(parents, _slack(move)) for unit, parents in parents_after(move).items()]

    def measure(self, move: Move) -> Evidence:
        flow = len(move) > 1 and "flow" not in self.rules.without
        self.measured[move] = compare(self.changes(move), move[0].unit.blocks, flow)
        self._stale.discard(move)
        return self.measured[move]

    def worth(self, move: Move, prices: Prices) -> float:
        saved = sum(
            prices.of(unit, unit.parents) - prices.of(unit, parents)
            for unit, parents in parents_after(move).items()
        )
        return self.measured[move].gain + saved

    def _outdate(self, changed: Sequence[Unit], unsettled: Sequence[Unit]) -> None:
        """A large change can explain other parents away, so its unit's moves start afresh."""
        touched, lost = set(changed), set(unsettled)
        kept = (move for move in self.measured if lost.isdisjoint(step.unit for step in move))
        self.measured = {move: self.measured[move] for move in kept}
        self._stale |= {m for m in self.measured if any(step.unit in touched for step in m)}

    def _is_near_miss(self, move: Move, prices: Prices) -> bool:
        return move in self._stale and self.worth(move, prices) > -_NEAR_MISS

    def _measure_all(self, moves: list[Move]) -> Iterator[None]:
        fits: dict[Unit, list[tuple[tuple[Parent, ...], float]]] = {}
        for move in moves:
            for unit, parents in parents_after(move).items():
                fits.setdefault(unit, []).append((parents, _slack(move)))

        def fit(unit: Unit) -> None:
            for parents, slack in fits[unit]:
                unit.change(parents, slack)

        yield from self.workers.each(fit, sorted(fits, key=lambda unit: -len(fits[unit])))
        for move in moves:
            self.measure(move)

    def _wanted(self, moves: list[Move]) -> tuple[list[Move], Prices]:
        """Those that pay and are legal, the best first."""
        prices = self.prices()
        worths = {move: self.worth(move, prices) for move in moves}
        paying = sorted((move for move in moves if worths[move] > 0), key=lambda m: -worths[m])
        return [move for move in paying if self.is_legal(move)], prices

    def _screen(self, unit: Unit) -> None:
        sample = unit.fitter.sample
        listed = self.rules.candidates(unit.variable, unit.parents)
        listed = [parent for parent in listed if not sample.flat[parent.cause]]
        unit.promises, unit.hints = {}, []
        if listed and not sample.flat[unit.variable]:
            columns = self._columns.setdefault(sample, Columns(sample))
            guesses, straight = promises(
                unit.fitter, unit.current, columns.of(listed, unit.fitter.rows)
            )
            unit.promises = dict(zip(listed, guesses.tolist(), strict=True))
            present = self.present(unit.regimes)
            unit.hints = [
                parent
                for parent, gain in zip(listed, straight, strict=True)
                if gain > HINT and not parent.noise
                if parent.lag or not leads_to(present, unit.variable, parent.cause)
            ]

    def _moves(self, prices: Prices) -> list[Move]:
        moves: list[Move] = []
        paid: dict[Unit, list[Move]] = {unit: [] for unit in self.units}
        for move, evidence in self.measured.items():
            if evidence.gain > 0 and move[0].unit in paid and not move[0].lost:
                paid[move[0].unit].append(move)
        for unit in self.units:
            moves += self.removals(unit)
            for parent in unit.parents:
                if not parent.lag:
                    moves += [m for m in self.rivals(unit, parent) if _has_a_chance(m, prices)]
            if len(unit.parents) < MAX_PARENTS:
                moves += self._additions(unit)
                if prices.is_hub(unit):
                    room = MAX_PARENTS - len(unit.parents)
                    moves += [(Step(unit, gained=parent),) for parent in unit.hints[:room]]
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
            if move not in moves and self.is_legal(move):
                moves.append(move)
        return moves

    def _apply(self, moves: list[Move], prices: Prices) -> tuple[list[Unit], list[Unit]]:
        """Make the moves that still pay in their turn. Returns who changed, and who greatly."""
        changed: dict[Unit, float] = {}
        for move in moves:
            if any(changed.get(step.unit, 0) > SETTLED and step.gained for step in move):
                continue
            if not self.is_legal(move):
                continue
            self.measure(move)
            if self.worth(move, prices) <= 0:
                continue
            for unit, change in zip(parents_after(move), self.changes(move), strict=True):
                changed[unit] = max(changed.get(unit, 0), abs(compare([change]).gain))
                unit.accept(change.new)
        return list(changed), [unit for unit, size in changed.items() if size > SETTLED]


def _slack(move: Move) -> float:
    """Nats: a fit that is sure to lose more stops early."""
    return math.inf if len(move) > 1 else 4 * SETTLED if move[0].lost else SETTLED


def _has_a_chance(move: Move, prices: Prices) -> bool:
    """Shared noise in an edge's place gains no more than its score test promises beside it."""
    unit, _, gained = step = move[0]
    if len(move) > 1 or not gained or not gained.noise:
        return True
    saved = prices.of(unit, unit.parents) - prices.of(unit, step.parents())
    return saved >= 0 or unit.promises.get(gained, math.inf) > WORTH_TRYING
