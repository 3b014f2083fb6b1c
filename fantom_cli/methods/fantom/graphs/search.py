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
from fantom_cli.methods.fantom.recording.excerpt import Parent
from fantom_cli.methods.fantom.recording.sample import Sample

ROUNDS = 25
MAX_PARENTS = 40
WORTH_TRYING = 4.0  # nats that the score test must promise
SETTLED = 25.0  # nats: a move that loses this much is not looked at more closely
_WORK_PER_UNIT = 1e11  # multiplications; a sparse graph needs a small part of it
_ADDITIONS = 3  # tried for a mechanism in one round


class GraphSearch(Graphs):
    def __init__(self, rules: Rules, n_regimes: int) -> None:
        super().__init__(rules, n_regimes)
        self.measured: dict[Move, Evidence] = {}  # as last measured, before the edges' prices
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
            wanted = [move for move in wanted if self.is_legal(move)]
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
        is_swap = len(move) > 1 or bool(move[0].lost and move[0].gained)
        slack = math.inf if len(move) > 1 else 4 * SETTLED if is_swap or move[0].lost else SETTLED
        return [unit.change(parents, slack) for unit, parents in parents_after(move).items()]

    def measure(self, move: Move) -> Evidence:
        flow = len(move) > 1 and "flow" not in self.rules.without
        self.measured[move] = compare(self.changes(move), move[0].unit.blocks, flow)
        return self.measured[move]

    def worth(self, move: Move, prices: Prices) -> float:
        saved = sum(
            prices.of(unit, unit.parents) - prices.of(unit, parents)
            for unit, parents in parents_after(move).items()
        )
        return self.measured[move].gain + saved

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

    def _moves(self) -> list[Move]:
        moves: list[Move] = []
        paid: dict[Unit, list[Move]] = {unit: [] for unit in self.units}
        for move, evidence in self.measured.items():
            if evidence.gain > 0 and move[0].unit in paid and not move[0].lost:
                paid[move[0].unit].append(move)
        prices = self.prices()
        for unit in self.units:
            moves += self.removals(unit)
            for parent in unit.parents:
                if not parent.lag:
                    moves += self.rivals(unit, parent)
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
