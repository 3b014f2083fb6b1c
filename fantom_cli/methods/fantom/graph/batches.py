"""Requests to fit a variable on some terms, gathered into batches of one bank."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from torch import Tensor

from fantom_cli.methods.fantom.graph.bank import Bank

# Terms times rows in one batch. A CPU is quickest while they fit its cache.
_CPU_CELLS, _ACCELERATED_CELLS = 1_200_000, 100_000_000
_INCOMPLETE = 0.1  # the weight of a row in which a term was not read


class Node(NamedTuple):
    """A variable, in the rows of some regimes."""

    bank: Bank
    variable: int

    @property
    def is_live(self) -> bool:
        return self.bank.live[self.variable]

    def request(self, terms: Iterable[int]) -> "Request":
        """Asks for the first `terms` that the variable may take, as many as its rows can bear."""
        allowed = [t for t in self.bank.with_lines(terms) if self.bank.is_open[self.variable, t]]
        return Request(self, frozenset(allowed[: self.bank.most_terms]))


class Request(NamedTuple):
    node: Node
    terms: frozenset[int]  # places in the node's bank


class Batch:
    """`terms` (requests, terms) are padded with the bank's empty column. Lines come first."""

    def __init__(self, requests: list[Request]) -> None:
        self.requests, self.bank = requests, (bank := requests[0].node.bank)
        ordered = [sorted(request.terms, key=bank.rank) for request in requests]
        lines = _padded([bank.lines_of(terms) for terms in ordered], bank.empty)
        others = _padded([[t for t in ts if not bank.is_line[t]] for ts in ordered], bank.empty)
        self.terms, self.n_lines = bank.places(np.hstack([lines, others])), len(lines[0])
        self.variables = bank.places([request.node.variable for request in requests])

    def completeness(self, at: slice = slice(None)) -> Tensor:
        """(requests, rows) weights: 0 without the variable, and low if a line was not read."""
        bank, seen = self.bank, self.bank.seen[self.variables[at]]
        if bank.excerpt.seen.all():
            return seen
        terms = self.terms[at].cpu().numpy()[..., None]
        earlier = bank.excerpt.earlier(bank.rows, bank.lags[terms])
        is_read = bank.excerpt.seen[bank.sources[terms], earlier] | ~bank.is_line[terms]
        return seen * bank.tensor(is_read.all(1)).clamp(min=_INCOMPLETE)


def requests_for(bank: Bank, terms: Iterable[Iterable[int]]) -> list[Request]:
    """A request for each variable, with its `terms`."""
    return [Node(bank, variable).request(offered) for variable, offered in enumerate(terms)]


def batches(requests: Iterable[Request]) -> Iterator[Batch]:
    """Each has requests of similar sizes, in an order that does not follow the file's columns."""

    def place(request: Request) -> tuple[int, int, list[int]]:
        (bank, variable), terms = request
        return -len(terms), bank.fingerprints[variable], sorted(map(bank.rank, terms))

    by_bank: dict[Bank, list[Request]] = {}
    for request in sorted(requests, key=place):
        by_bank.setdefault(request.node.bank, []).append(request)
    for bank, waiting in by_bank.items():
        cells = _CPU_CELLS if bank.offer.device == "cpu" else _ACCELERATED_CELLS
        while waiting:
            count = max(1, cells // ((len(waiting[0].terms) + 8) * bank.n_rows))
            yield Batch(waiting[:count])
            waiting = waiting[count:]


def _padded(lists: list[list[int]], filler: int) -> list[list[int]]:
    width = max(1, *map(len, lists))
    return [terms + [filler] * (width - len(terms)) for terms in lists]
