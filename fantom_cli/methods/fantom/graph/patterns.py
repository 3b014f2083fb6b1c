"""Pure cycles and trends, whose effects cannot be told from a background that others share."""

from typing import NamedTuple

import numpy as np

from fantom_cli.methods.fantom.graph.bank import Bank
from fantom_cli.methods.fantom.stats.fourier import waves
from fantom_cli.methods.fantom.stats.regression import partialled

_PURE, _SHARED = 0.98, 0.25  # shares of a variable's variance that the pattern explains
_ROWS_PER_TERM = 10


class Pattern(NamedTuple):
    kind: str  # cycle or trend
    variable: int  # which is nothing else
    sharers: list[int]


def shared_patterns(bank: Bank, linked: np.ndarray) -> list[Pattern]:
    """Among variables that are not `linked` (variables, variables). Each is named once as pure."""
    values, time, found = bank.standard[:, bank.rows], bank.excerpt.time[bank.rows], []
    one, place = np.ones((1, len(time))), np.arange(1, 3)[:, None]
    bases = {"trend": (time / (time.max() + 1)) ** place, "cycle": waves(bank.offer.cycles, time)}
    for kind, basis in bases.items():
        if not 0 < _ROWS_PER_TERM * len(basis) <= len(time):
            continue
        left, named = partialled(values, np.vstack([one, basis])), set()
        for variable in np.argsort(left.var(1)).tolist():
            if variable in named or left[variable].var() >= (1 - _PURE) * values[variable].var():
                continue
            pattern = values[variable] - left[variable]
            shifted = np.gradient(pattern) * (kind == "cycle")  # with which it fits any phase
            rest = partialled(values, np.vstack([one, pattern, shifted])).var(1)
            shares = (rest < (1 - _SHARED) * values.var(1)) & ~linked[variable]
            if sharers := [own for own in np.flatnonzero(shares).tolist() if own != variable]:
                found.append(Pattern(kind, variable, sharers))
                named.update(sharers)
    return found
