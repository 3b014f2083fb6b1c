"""The search: each variable's terms by their evidence, with no cycle within a row.

A round proposes moves for all variables, fits what is new in a few batches, and takes the best
moves that leave each other alone. A move offers terms, and the fit drops those that do not pay.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fantom_cli.core.graph import leads_to, reachable
from fantom_cli.methods.fantom.graph.bank import PER_SOURCE, Bank
from fantom_cli.methods.fantom.graph.batches import Batch, Node, Request, batches
from fantom_cli.methods.fantom.graph.fits import BLOCKS, fit, screened
from fantom_cli.methods.fantom.workers import side_by_side

ROUNDS = 20  # at most
_HINTS, _HINT_GAIN = 4, 0.85  # terms offered at a time; each must score this share of its price
_CROWD, _CROWD_GAIN = 16, 1.2  # weak lines offered together; each must score so many nats
_CORE = 4.0  # standard errors, from which a term is beyond doubt
_SETTLED = 2.0  # nats, under which a move is not worth another round
_HOPELESS = 30.0  # a reversal that lost these nats is not tried again, which saves a fifth of fits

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
    before: float  # the evidence that it was compared with


class Search:
    """A variable may have a node in several banks, and all their links together form no cycle."""

    def __init__(self, start: Mapping[Node, Iterable[int]], fixed: np.ndarray) -> None:
        """`fixed` (cause, effect) are links within a row that the user requires."""
        self.fixed = fixed
        self.nodes: list[list[Node]] = [[] for _ in fixed]
        for node in start:
            self.nodes[node.variable].append(node)
        self.known: dict[Request, Found] = {}
        self.scores: dict[Request, Tensor] = {}
        self.hints: dict[Node, list[int]] = {}  # further terms that may pay alone
        self.crowds: dict[Node, list[int]] = {}  # further lines that may pay together
        self.reversals: dict[Turn, Reversal] = {}
        self._screen(requests := [node.request(terms) for node, terms in start.items()])
        self.best = {request.node: self.known[request] for request in requests}

    def climb(self, rounds: int = ROUNDS) -> Iterator[int]:
        """Yields the number of each round that has changed something."""
        for done in range(rounds):
            reach = reachable(present := self.present())
            tried, self.reversals, turns = self.reversals, {}, {}
            for turn in self._turns(present, reach):
                last = tried.get(turn)
                if last and last.gain + self._evidence(turn) - last.before < -_HOPELESS:
                    self.reversals[turn] = last
                else:
                    turns[turn] = self._turned(*turn)
            # Terms can prop each other up in the tests of a fit, and fail together by evidence.
            drops = ([node.request(found.core)] for node, found in self.best.items())
            moves = self._fitted([*self._additions(reach), *drops, *turns.values()])
            for turn, move in turns.items():
                parts = (self.known[r].blocks - self.best[r.node].blocks for r in move)
                blocks = sum(parts, np.zeros(BLOCKS))
                self.reversals[turn] = Reversal(self._gain(move), blocks, self._evidence(turn))
            if not self._take(moves + self._fitted([*self._gatherings(present, reach)]), present):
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
            later = {*np.flatnonzero(reach[node.variable]).tolist()}
            if hints := node.bank.without(self.hints[node], later):
                yield [node.request(terms + hints[:_HINTS])]
                yield [node.request(terms + hints[:1])]
            if len(crowd := node.bank.without(self.crowds[node], later)) > _HINTS:
                yield [node.request(node.bank.lines_of(terms) + crowd)]

    def _gatherings(self, present: np.ndarray, reach: np.ndarray) -> Iterator[Move]:
        """Offers a variable its crowd, and as further causes its most easily reversed children.

        Many weak links may pay only together, as the causes of one variable.
        """
        doubtful: dict[int, dict[int, None]] = {}
        for causes, effects in sorted(self.reversals, key=lambda turn: -self.reversals[turn].gain):
            if self.reversals[causes, effects].gain > -_HOPELESS:
                doubtful.setdefault(causes[0], {})[effects[0]] = None
        for variable, ranked in doubtful.items():
            rest = present[variable].copy()
            for child in ranked:
                rest[child] = False
                later = rest | reach[rest].any(0)
                if turned := np.flatnonzero(present[variable] & ~later).tolist():
                    yield [*self._gathered(variable, turned, {*np.flatnonzero(later).tolist()})]

    def _gathered(self, variable: int, children: list[int], later: set[int]) -> Iterator[Request]:
        for node in self._nodes_of(children):
            yield node.request(node.bank.without(self.best[node].terms, {variable}))
        readings = [child * PER_SOURCE for child in children]
        for node in self.nodes[variable]:
            crowd = node.bank.without(self.crowds[node], later)
            yield node.request(self._lines(node) + readings + crowd)

    def _turns(self, present: np.ndarray, reach: np.ndarray) -> list[Turn]:
        """Each link, with one other at either end if turning it alone would close a cycle."""
        turns: list[Turn] = []
        for cause, effect in np.argwhere(present & ~self.fixed).tolist():
            between = reach[cause] & reach[:, effect]
            parents = np.flatnonzero(between & present[:, effect]).tolist()
            children = np.flatnonzero(between & present[cause]).tolist()
            turns += [((cause, *parents), (effect,)), ((cause,), (effect, *children))]
        return [turn for turn in dict.fromkeys(turns) if sum(map(len, turn)) <= 3]

    def _turned(self, causes: tuple[int, ...], effects: tuple[int, ...]) -> Move:
        """Each side is offered the other's lines, which the reversed regression needs."""

        def handed(variables: Iterable[int], bank: Bank) -> list[int]:
            nodes = self._nodes_of(variables)
            lines = [line for node in nodes for line in bank.adopted(node.bank, self._lines(node))]
            return bank.without(lines, {*causes, *effects})

        readings, move = [effect * PER_SOURCE for effect in effects], []
        for node in self._nodes_of(causes):
            move.append(node.request(readings + self.best[node].terms + handed(effects, node.bank)))
        for node in self._nodes_of(effects):
            kept = node.bank.without(self.best[node].terms, causes)
            move.append(node.request(kept + handed(causes, node.bank)))
        return move

    def _nodes_of(self, variables: Iterable[int]) -> list[Node]:
        return [node for variable in variables for node in self.nodes[variable]]

    def _lines(self, node: Node) -> list[int]:
        return node.bank.lines_of(self.best[node].terms)

    def _evidence(self, turn: Turn) -> float:
        return sum(self.best[node].evidence for node in self._nodes_of(turn[0] + turn[1]))

    def _gain(self, move: Move) -> float:
        return sum(self.known[r].evidence - self.best[r.node].evidence for r in move)

    def _take(self, moves: list[Move], present: np.ndarray) -> bool:
        """Takes the best moves that share no node and close no cycle. False if there is none."""
        taken: dict[Node, Request] = {}
        gaining = [move for move in moves if self._gain(move) > _SETTLED]
        for move in sorted(gaining, key=self._gain, reverse=True):
            if any(node in taken for node, _ in move):
                continue
            found, changed = {r.node: self.known[r] for r in move}, present.copy()
            variables = [node.variable for node in found]
            changed[:, variables] = self.fixed[:, variables]
            for node in self._nodes_of(variables):
                terms = found.get(node, self.best[node]).terms
                changed[node.bank.causes_now(terms), node.variable] = True
            if not any(leads_to(changed, variable, variable) for variable in variables):
                present = changed
                self.best |= found
                taken |= {request.node: request for request in move}
        self._screen([*taken.values()])
        return bool(taken)

    def _fitted(self, moves: list[Move]) -> list[Move]:
        self._fit(request for move in moves for request in move if request not in self.known)
        return moves

    def _fit(self, requests: Iterable[Request]) -> None:
        for request, found, scores in fitted(requests):
            self.known.setdefault(request, found)
            self.scores[request] = scores

    def _screen(self, requests: list[Request]) -> None:
        """Finds each node's hints and crowd, by score tests of all terms that it lacks."""
        self._fit(request for request in requests if request not in self.scores)
        scores = {request.node: self.scores[request] for request in requests}
        self.scores.clear()  # of a wide recording, they would fill the memory
        for batch in batches(Request(r.node, frozenset(self.known[r].terms)) for r in requests):
            bank, nodes = batch.bank, [request.node for request in batch.requests]
            t = screened(bank, torch.stack([scores[node] for node in nodes]), batch.terms).square()
            more, less = torch.maximum(t[:, :2] * bank.lines, t[:, 2:]).sort(1, True)[0].unbind(1)
            gains = ((more + (less - 2).clamp(min=0)) / 2).scatter_(1, batch.terms, -1)
            prices = bank.prices[batch.variables]
            weak = gains * bank.lines * prices.isfinite() - _CROWD_GAIN - bank.tensor(bank.lags > 1)
            strong = gains - _HINT_GAIN * prices
            for node, hints, crowd in zip(nodes, _positive(strong), _positive(weak), strict=True):
                # One term of each reading, or its shapes would crowd out all other causes.
                firsts = {bank.reading[term]: term for term in reversed(hints)}.values()
                self.hints[node] = [term for term in hints if term in firsts]
                self.crowds[node] = crowd[:_CROWD]


def fitted(requests: Iterable[Request]) -> Iterator[tuple[Request, Found, Tensor]]:
    """Fits each distinct request, and yields it with its outcome and its scores."""
    for outcomes in side_by_side(_outcomes, [*batches(dict.fromkeys(requests))]):
        yield from outcomes


@torch.inference_mode()
def _outcomes(batch: Batch) -> list[tuple[Request, Found, Tensor]]:
    fits = fit(batch)
    clarity, order = (fits.mean.t.abs() + fits.spread.t.abs()).sort(1, True)
    terms = map(batch.bank.with_lines, _chosen(batch.terms.gather(1, order), clarity > 0))
    cores = _chosen(batch.terms, fits.mean.t.abs() > _CORE)
    found = map(Found, terms, fits.evidence.tolist(), fits.blocks.cpu().numpy(), cores)
    return [*zip(batch.requests, found, fits.scores, strict=True)]


def _positive(worth: Tensor) -> list[list[int]]:
    """For each row of `worth` (nodes, columns), the best few places where it is above 0."""
    worth, places = worth.topk(min(worth.shape[1], 3 * _CROWD))
    return _chosen(places, worth > 0)


def _chosen(terms: Tensor, mask: Tensor) -> list[list[int]]:
    return [[term for term in row if term >= 0] for row in terms.where(mask, -1).tolist()]
