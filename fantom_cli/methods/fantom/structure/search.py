"""Hill climbing over all regimes' graphs: add, remove and turn edges while the evidence gains."""

import math
from collections.abc import Iterator, Sequence

from fantom_cli.core.graph import leads_to
from fantom_cli.methods.fantom.fitting.evidence import Change, Evidence, compare
from fantom_cli.methods.fantom.fitting.node import Node
from fantom_cli.methods.fantom.fitting.screening import Columns, promises
from fantom_cli.methods.fantom.recording.excerpt import Parent
from fantom_cli.methods.fantom.recording.sample import Sample
from fantom_cli.methods.fantom.structure.moves import Graphs, Move, Step, links, parents_after
from fantom_cli.methods.fantom.structure.penalties import HINT, Penalties
from fantom_cli.methods.fantom.structure.rules import Rules
from fantom_cli.methods.fantom.workers import side_by_side

ROUNDS = 25
MAX_PARENTS = 40
WORTH_TRYING = 4.0  # nats that the score test must promise
SETTLED = 25.0  # nats: a move that loses this much is not looked at more closely
_NEAR_MISS = 3.0  # nats: a move that lost less is tried again as soon as its mechanism changes
_WORK_PER_NODE = 1e11  # multiplications; a sparse graph needs a small part of it
_ADDITIONS = 3  # tried for a mechanism in one round


class GraphSearch(Graphs):
    def __init__(self, rules: Rules, n_regimes: int) -> None:
        super().__init__(rules, n_regimes)
        self.measured: dict[Move, Evidence] = {}  # as last measured, before the edges' penalties
        self.cut_short = False
        self._stale: set[Move] = set()  # measured before a mechanism of theirs changed
        self._columns: dict[Sample, Columns] = {}

    def climb(self, new: Sequence[Node]) -> Iterator[int]:
        """Improve the graphs, of which the nodes in `new` are untried. Yields between fits."""
        changed = unsettled = list(new)
        for round_number in range(ROUNDS):
            for step, nodes in ((Node.choose_form, unsettled), (Node.polish, changed)):
                yield from (round_number for _ in side_by_side(step, nodes))
            self._outdate(changed, unsettled)
            for sample in {node.fitter.sample for node in changed} - {*self._columns}:
                self._columns[sample] = Columns(sample, self.rules.near_parents)
            yield from (round_number for _ in side_by_side(self._screen, changed))
            penalties = self.penalties()
            with self.unchanging():
                moves = self._moves(penalties)
            due = [m for m in moves if m not in self.measured or self._is_near_miss(m, penalties)]
            yield from (round_number for _ in self._measure_all(due))
            wanted, penalties = self._wanted(moves)
            if not wanted:
                due = [m for m in moves if m in self._stale and self.measured[m].gain > -SETTLED]
                yield from (round_number for _ in self._measure_all(due))
                wanted, penalties = self._wanted(moves)
            work = sum(node.fitter.work for node in self.nodes)
            out_of_time = round_number == ROUNDS - 1 or work > _WORK_PER_NODE * len(self.nodes)
            self.cut_short = bool(wanted) and out_of_time
            if self.cut_short:
                return
            changed, unsettled = self._apply(wanted, penalties)
            if not changed:
                return

    def is_legal(self, move: Move) -> bool:
        gaining = (step for step in move if step.gained and step.gained.lag)
        return super().is_legal(move) and not any(
            step.node.fitter.redundant(step.parents()) for step in gaining
        )

    def penalties(self, proposed: Sequence[Node] = ()) -> Penalties:
        """A link that is not yet measured counts as weak."""
        weak: dict[Node, dict[Parent, float]] = {}
        for node in self.nodes:
            weak[node] = {}
            for link in links(node.parents):
                loss = self.measured.get((Step(node, frozenset(link)),))
                if loss is None or loss.gain > -SETTLED:
                    weak[node][min(link)] = -loss.raw if loss else 0.0
        driven = {node.variable for node in proposed or self.nodes if len(node.fitter.drivers)}
        return Penalties(self.rules, weak, self.n_regimes, driven)

    def changes(self, move: Move) -> list[Change]:
        return [node.change(parents, _slack(move)) for node, parents in parents_after(move).items()]

    def measure(self, move: Move) -> Evidence:
        flow = len(move) > 1 and "flow" not in self.rules.without
        self.measured[move] = compare(self.changes(move), move[0].node.blocks, flow)
        self._stale.discard(move)
        return self.measured[move]

    def worth(self, move: Move, penalties: Penalties) -> float:
        saved = sum(
            penalties.of(node, node.parents) - penalties.of(node, parents)
            for node, parents in parents_after(move).items()
        )
        return self.measured[move].gain + saved

    def _outdate(self, changed: Sequence[Node], unsettled: Sequence[Node]) -> None:
        """A large change can explain other parents away, so its node's moves start afresh."""
        touched, lost = set(changed), set(unsettled)
        kept = (move for move in self.measured if lost.isdisjoint(step.node for step in move))
        self.measured = {move: self.measured[move] for move in kept}
        self._stale |= {m for m in self.measured if any(step.node in touched for step in m)}

    def _is_near_miss(self, move: Move, penalties: Penalties) -> bool:
        return move in self._stale and self.worth(move, penalties) > -_NEAR_MISS

    def _measure_all(self, moves: list[Move]) -> Iterator[None]:
        fits: dict[Node, list[tuple[tuple[Parent, ...], float]]] = {}
        for move in moves:
            for node, parents in parents_after(move).items():
                fits.setdefault(node, []).append((parents, _slack(move)))

        def fit(node: Node) -> None:
            for parents, slack in fits[node]:
                change = node.change(parents, slack)
                for estimate in (change.old, change.new) if slack == math.inf else ():
                    node.fitter.losses_by_shape(estimate)  # which the comparison will ask for

        yield from side_by_side(fit, sorted(fits, key=lambda node: -len(fits[node])))
        for move in moves:
            self.measure(move)

    def _wanted(self, moves: list[Move]) -> tuple[list[Move], Penalties]:
        """Those that pay and are legal, the best first."""
        penalties = self.penalties()
        moves = [move for move in moves if self.measured[move].gain > -_most_saved(move)]
        worths = {move: self.worth(move, penalties) for move in moves}
        paying = sorted((move for move in moves if worths[move] > 0), key=lambda m: -worths[m])
        with self.unchanging():
            return [move for move in paying if self.is_legal(move)], penalties

    def _screen(self, node: Node) -> None:
        sample, columns = node.fitter.sample, self._columns[node.fitter.sample]
        node.promises, node.hints = {}, []
        if sample.flat[node.variable]:
            return
        near = columns.shortlist(node.fitter, node.current)
        listed = self.rules.candidates(node.variable, node.parents, near)
        if listed := [parent for parent in listed if not sample.flat[parent.cause]]:
            values = columns.of(listed, node.variable)
            guesses, straight = promises(node.fitter, node.current, values)
            node.promises = dict(zip(listed, guesses.tolist(), strict=True))
            present = self.present(node.regimes)
            node.hints = [
                parent
                for parent, gain in zip(listed, straight, strict=True)
                if gain > HINT and not parent.noise
                if parent.lag or not leads_to(present, node.variable, parent.cause)
            ]

    def _moves(self, penalties: Penalties) -> list[Move]:
        moves: list[Move] = []
        paid: dict[Node, list[Move]] = {node: [] for node in self.nodes}
        for move, evidence in self.measured.items():
            if evidence.gain > 0 and move[0].node in paid and not move[0].lost:
                paid[move[0].node].append(move)
        for node in self.nodes:
            moves += self.removals(node)
            for parent in node.parents:
                if not parent.lag:
                    rivals = (m for m in self.rivals(node, parent) if _has_a_chance(m, penalties))
                    moves += [m for m in rivals if m in self.measured or self.is_legal(m)]
            if len(node.parents) < MAX_PARENTS:
                moves += self._additions(node)
                if penalties.is_hub(node):
                    room = MAX_PARENTS - len(node.parents)
                    moves += [(Step(node, gained=parent),) for parent in node.hints[:room]]
                moves += [move for move in paid[node] if move[0].gained in node.promises]
        return list(dict.fromkeys(moves))

    def _additions(self, node: Node) -> list[Move]:
        moves: list[Move] = []
        for parent in sorted(node.promises, key=lambda parent: -node.promises[parent]):
            if len(moves) == _ADDITIONS or node.promises[parent] < WORTH_TRYING:
                break
            # A cause's value and its noise look alike to the score test, so the value goes first.
            value = parent._replace(noise=False)
            if (
                not parent.lag
                and node.promises.get(value, 0) > node.promises[parent] - WORTH_TRYING
            ):
                parent = value
            move = (Step(node, gained=parent),)
            if move not in moves and self.is_legal(move):
                moves.append(move)
        return moves

    def _apply(self, moves: list[Move], penalties: Penalties) -> tuple[list[Node], list[Node]]:
        """Make the moves that still pay in their turn. Returns who changed, and who greatly."""
        changed: dict[Node, float] = {}
        for move in moves:
            if any(changed.get(step.node, 0) > SETTLED and step.gained for step in move):
                continue
            if not self.is_legal(move):
                continue
            self.measure(move)
            if self.worth(move, penalties) <= 0:
                continue
            for node, change in zip(parents_after(move), self.changes(move), strict=True):
                changed[node] = max(changed.get(node, 0), abs(compare([change]).gain))
                node.accept(change.new)
        return list(changed), [node for node, size in changed.items() if size > SETTLED]


def _slack(move: Move) -> float:
    """Nats: a fit that is sure to lose more stops early."""
    return math.inf if len(move) > 1 else 4 * SETTLED if move[0].lost else SETTLED


def _most_saved(move: Move) -> float:
    """Nats: a bound on the penalties that it saves, with the noise terms that leave too."""
    return 2 * SETTLED * sum(len(step.lost) for step in move)


def _has_a_chance(move: Move, penalties: Penalties) -> bool:
    """Shared noise in an edge's place gains no more than its score test promises beside it."""
    node, _, gained = step = move[0]
    if len(move) > 1 or not gained or not gained.noise:
        return True
    saved = penalties.of(node, node.parents) - penalties.of(node, step.parents())
    return saved >= 0 or node.promises.get(gained, math.inf) > WORTH_TRYING
