"""The search: each variable's terms by their evidence, with no cycle within a row.

A round proposes moves for all variables, fits what is new in a few batches, and takes the best
moves that leave each other alone. A move offers terms, and the fit drops those that do not pay.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch

from fantom_cli.core.graph import leads_to, reachable
from fantom_cli.methods.fantom.graph.bank import PER_SOURCE, Bank
from fantom_cli.methods.fantom.graph.fits import BLOCKS, Batch, fit, screened
from fantom_cli.methods.fantom.workers import side_by_side

ROUNDS = 20  # at most
_HINTS, _PROMISE = 4, 0.85  # terms offered at a time, and the share of its price that each promises
_CROWD, _FAINT = 16, 1.2  # lines offered at once, and the nats that each promises
_CORE = 4.0  # standard errors
_SETTLED = 2.0  # nats, under which a move is not worth another round
_HOPELESS = (
    30.0  # nats lost by a reversal that is not tried again, which spares a fifth of all fits
)
_BATCH_CELLS = {"cpu": 1_200_000}  # terms times rows at a time, which its cache can hold
_ACCELERATED_CELLS = 100_000_000

Node = tuple[Bank, int]  # a variable in the rows of some regimes
Request = tuple[Node, frozenset[int]]  # with the places in the bank of what it is offered
Move = list[Request]
Turn = tuple[tuple[int, ...], tuple[int, ...]]  # causes and effects that swap their roles


class Found(NamedTuple):
    terms: list[int]  # the clearest first
    evidence: float
    blocks: np.ndarray  # (BLOCKS,) of the log-likelihood
    core: list[int]  # the terms that its mean has beyond doubt


class Reversal(NamedTuple):
    """What turning a link round gained when it was last tried."""

    gain: float
    blocks: np.ndarray
    before: float  # the evidence that it was held against


class Search:
    """A variable may have a node in several banks, and all their links together form no cycle."""

    def __init__(self, start: Mapping[Node, Iterable[int]], fixed: np.ndarray) -> None:
        """`fixed` (cause, effect) are links within a row that the user requires."""
        self.fixed = fixed
        self.nodes: list[list[Node]] = [[] for _ in fixed]
        for node in start:
            self.nodes[node[1]].append(node)
        self.known: dict[Request, Found] = {}
        self.scores: dict[Request, torch.Tensor] = {}
        self.hints: dict[Node, tuple[list[int], list[int]]] = {}
        self.reversals: dict[Turn, Reversal] = {}
        requests = [request(node, terms) for node, terms in start.items()]
        self._fit(requests)
        self._screen(requests)
        self.best = {own[0]: self.known[own] for own in requests}

    def climb(self, rounds: int = ROUNDS) -> Iterator[int]:
        """Yields after each round."""
        for done in range(rounds):
            reach = reachable(present := self.present())
            known, self.reversals = self.reversals, {}
            turns = {}
            for turn in self._turns(present, reach):
                last = known.get(turn)
                if last and last.gain + self._evidence(turn) - last.before < -_HOPELESS:
                    self.reversals[turn] = last
                else:
                    turns[turn] = self._turned(*turn)
            # Terms can prop each other up in the tests of a fit, and fail together by evidence.
            drops = ([request(node, found.core)] for node, found in self.best.items())
            moves = self._fitted([*self._additions(reach), *drops, *turns.values()])
            for turn, move in turns.items():
                parts = (self.known[own].blocks - self.best[own[0]].blocks for own in move)
                blocks = sum(parts, np.zeros(BLOCKS))
                self.reversals[turn] = Reversal(self._gain(move), blocks, self._evidence(turn))
            if not self._take(moves + self._fitted(self._gatherings(present, reach)), present):
                return
            yield done

    def present(self) -> np.ndarray:
        """(cause, effect) the links within a row."""
        present = self.fixed.copy()
        for (bank, variable), found in self.best.items():
            present[bank.causes_now(found.terms), variable] = True
        return present

    def _additions(self, reach: np.ndarray) -> Iterator[Move]:
        for node, (terms, *_) in self.best.items():
            bank, later = node[0], {*np.flatnonzero(reach[node[1]]).tolist()}
            hints, crowd = (bank.without(own, later) for own in self.hints[node])
            if hints:
                yield [request(node, terms + hints[:_HINTS])]
                yield [request(node, terms + hints[:1])]
            if len(crowd) > _HINTS:
                yield [request(node, bank.lines_of(terms) + crowd)]

    def _gatherings(self, present: np.ndarray, reach: np.ndarray) -> Iterator[Move]:
        """Many weak links may pay only together, as the causes of one variable.

        So it is offered its crowd, with those of its children that are most easily turned.
        """
        doubtful: dict[int, dict[int, None]] = {}
        for (causes, effects), last in sorted(self.reversals.items(), key=lambda own: -own[1].gain):
            if last.gain > -_HOPELESS:
                doubtful.setdefault(causes[0], {})[effects[0]] = None
        for variable, ranked in doubtful.items():
            rest = present[variable].copy()
            for child in ranked:
                rest[child] = False
                later = rest | reach[rest].any(0)
                if turned := np.flatnonzero(present[variable] & ~later).tolist():
                    yield self._gathered(variable, turned, {*np.flatnonzero(later).tolist()})

    def _gathered(self, variable: int, children: list[int], later: set[int]) -> Move:
        readings = [child * PER_SOURCE for child in children]
        move = [
            request(node, node[0].without(self.best[node].terms, {variable}))
            for node in self._nodes_of(children)
        ]
        for node in self.nodes[variable]:
            crowd = node[0].without(self.hints[node][1], later)
            move.append(request(node, node[0].lines_of(self.best[node].terms) + readings + crowd))
        return move

    def _turns(self, present: np.ndarray, reach: np.ndarray) -> list[Turn]:
        """Each link, with one other at either end if turning it alone would close a cycle."""
        turns: list[Turn] = []
        for cause, effect in np.argwhere(present & ~self.fixed).tolist():
            between = reach[cause] & reach[:, effect]
            parents = np.flatnonzero(between & present[:, effect]).tolist()
            children = np.flatnonzero(between & present[cause]).tolist()
            turns += [((cause, *parents), (effect,)), ((cause,), (effect, *children))]
        return [turn for turn in dict.fromkeys(turns) if sum(map(len, turn)) <= 3]

    def _evidence(self, turn: Turn) -> float:
        return sum(self.best[node].evidence for node in self._nodes_of(turn[0] + turn[1]))

    def _turned(self, causes: Sequence[int], effects: Sequence[int]) -> Move:
        """Each side is offered the other's lines, which a regression turned round would need."""

        def handed(variables: Sequence[int], bank: Bank) -> list[int]:
            nodes = self._nodes_of(variables)
            lines = [
                t for n in nodes for t in bank.adopted(n[0], n[0].lines_of(self.best[n].terms))
            ]
            return bank.without(lines, {*causes, *effects})

        readings = [effect * PER_SOURCE for effect in effects]
        return [
            request(node, readings + self.best[node].terms + handed(effects, node[0]))
            for node in self._nodes_of(causes)
        ] + [
            request(node, node[0].without(self.best[node].terms, causes) + handed(causes, node[0]))
            for node in self._nodes_of(effects)
        ]

    def _nodes_of(self, variables: Iterable[int]) -> list[Node]:
        return [node for variable in variables for node in self.nodes[variable]]

    def _fitted(self, moves: Iterable[Move]) -> list[Move]:
        listed = list(moves)
        self._fit(own for move in listed for own in move)
        return listed

    def _gain(self, move: Move) -> float:
        return sum(self.known[own].evidence - self.best[own[0]].evidence for own in move)

    def _take(self, moves: list[Move], present: np.ndarray) -> bool:
        taken: dict[Node, Request] = {}
        gaining = [move for move in moves if self._gain(move) > _SETTLED]
        for move in sorted(gaining, key=self._gain, reverse=True):
            if any(node in taken for node, _ in move):
                continue
            found, changed = {own[0]: self.known[own] for own in move}, present.copy()
            variables = [variable for _, variable in found]
            changed[:, variables] = self.fixed[:, variables]
            for node in self._nodes_of(variables):
                changed[node[0].causes_now(found.get(node, self.best[node]).terms), node[1]] = True
            if not any(leads_to(changed, variable, variable) for variable in variables):
                present = changed
                self.best |= found
                taken |= {own[0]: own for own in move}
        self._screen([*taken.values()])
        return bool(taken)

    def _fit(self, requests: Iterable[Request], again: bool = False) -> None:
        for own, found, scores in fitted(own for own in requests if again or own not in self.known):
            self.known.setdefault(own, found)
            self.scores[own] = scores

    def _screen(self, requests: list[Request]) -> None:
        """Gives each node the terms that promise most, and the lines that promise anything."""
        self._fit([own for own in requests if own not in self.scores], again=True)
        scores = {own[0]: self.scores[own] for own in requests}
        self.scores.clear()  # of a wide recording, they would fill the memory
        for listed, batch in batches(
            (own[0], frozenset(self.known[own].terms)) for own in requests
        ):
            bank, nodes = listed[0][0][0], [node for node, _ in listed]
            t = screened(bank, torch.stack([scores[node] for node in nodes]), batch.terms).square()
            more, less = torch.maximum(t[:, :2] * bank.lines, t[:, 2:]).sort(1, True)[0].unbind(1)
            promise = ((more + (less - 2).clamp(min=0)) / 2).scatter_(1, batch.terms, -1)
            prices = bank.prices[batch.variables]
            faint = promise * bank.lines * prices.isfinite() - _FAINT - bank.tensor(bank.lags > 1)
            for node, hints, crowd in zip(
                nodes, _positive(promise - _PROMISE * prices), _positive(faint), strict=True
            ):
                # One term of each reading, or its shapes would crowd out all other causes.
                firsts = {bank.reading[term]: term for term in reversed(hints)}.values()
                self.hints[node] = [term for term in hints if term in firsts], crowd[:_CROWD]


def request(node: Node, terms: Iterable[int]) -> Request:
    """The first of the `terms` that the variable may take, as many as its rows can bear."""
    bank, variable = node
    allowed = [term for term in bank.with_lines(terms) if bank.is_open[variable, term]]
    return node, frozenset(allowed[: bank.most_terms])


def fitted(requests: Iterable[Request]) -> Iterator[tuple[Request, Found, torch.Tensor]]:
    """Each once, with its scores."""
    for outcomes in side_by_side(_outcomes, [*batches(dict.fromkeys(requests))]):
        yield from outcomes


def batches(requests: Iterable[Request]) -> Iterator[tuple[list[Request], Batch]]:
    """Each is of one bank, and of like sizes."""
    by_bank: dict[Bank, list[Request]] = {}
    for own in sorted(requests, key=_place):
        by_bank.setdefault(own[0][0], []).append(own)
    for bank, waiting in by_bank.items():
        cells = _BATCH_CELLS.get(bank.offer.device, _ACCELERATED_CELLS)
        while waiting:
            count = max(1, cells // ((len(waiting[0][1]) + 8) * bank.n_rows))
            listed, waiting = waiting[:count], waiting[count:]
            lines = [bank.lines_of(sorted(terms, key=bank.rank)) for _, terms in listed]
            others = [
                sorted(own[1].difference(its), key=bank.rank)
                for own, its in zip(listed, lines, strict=True)
            ]
            first, second = (_padded(own, bank.empty) for own in (lines, others))
            variables = bank.places([node[1] for node, _ in listed])
            yield listed, Batch(variables, bank.places(np.hstack([first, second])), len(first[0]))


@torch.inference_mode()
def _outcomes(work: tuple[list[Request], Batch]) -> list[tuple[Request, Found, torch.Tensor]]:
    listed, batch = work
    fits = fit(bank := listed[0][0][0], batch)
    clarity, order = (fits.mean.terms.t.abs() + fits.spread.terms.t.abs()).sort(1, True)
    kept = batch.terms.gather(1, order).where(clarity > 0, -1).tolist()
    terms = (bank.with_lines(term for term in own if term >= 0) for own in kept)
    cores = batch.terms.where(fits.mean.terms.t.abs() > _CORE, -1).tolist()
    cores = [[term for term in own if term >= 0] for own in cores]
    found = map(Found, terms, fits.evidence.tolist(), fits.blocks.cpu().numpy(), cores)
    return [*zip(listed, found, fits.scores, strict=True)]


def _place(own: Request) -> tuple[int, int, list[int]]:
    (bank, variable), terms = own
    return -len(terms), bank.fingerprints[variable], sorted(map(bank.rank, terms))


def _padded(lists: list[list[int]], filler: int) -> list[list[int]]:
    width = max(1, *map(len, lists))
    return [own + [filler] * (width - len(own)) for own in lists]


def _positive(worth: torch.Tensor) -> list[list[int]]:
    """For each row of `worth` (nodes, columns), the best few places where it is above 0."""
    worth, places = worth.topk(min(worth.shape[1], 3 * _CROWD))
    return [[at for at in own if at >= 0] for own in places.where(worth > 0, -1).tolist()]
