"""What a reader or generator returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from fantom_cli.core.panel import Panel
from fantom_cli.core.series import Series


class TrueEdge(NamedTuple):
    """`regime` None holds in every regime; `lag` None is an edge of the summary graph only."""

    regime: int | None
    cause: str
    effect: str
    lag: int | None


@dataclass(frozen=True)
class Truth:
    """Used for scoring, and never shown to a method."""

    edges: tuple[TrueEdge, ...] | None = None
    regimes: np.ndarray | None = None  # (rows,) integers in the series' order; -1 is unlabelled
    complete: bool = True  # False when `edges` lists only some known relations


@dataclass(frozen=True)
class Dataset:
    data: Series | Panel
    truth: Truth = field(default_factory=Truth)
    description: str = ""  # one line for the report; says "simulated" when it is
    notes: tuple[str, ...] = ()  # what the reader did, such as the columns it used
    warnings: tuple[str, ...] = ()
    # `data` with the values that the reader only guessed to be missing, where there are any.
    as_written: Series | None = None


@dataclass(frozen=True)
class Source:
    """A choice of `dataset=`. Its module exposes it as `SOURCE`."""

    settings: type  # a dataclass with every default
    load: Callable[[Any, int], Dataset]  # (settings, seed)
