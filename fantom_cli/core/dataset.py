"""What a reader or generator returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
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
    unknown: tuple[tuple[str, str], ...] = ()  # causes and effects that no summary score counts


class OnGrid(NamedTuple):
    """A series at equal steps of time, where the input's rows are not."""

    series: Series
    places: np.ndarray  # (input rows,) the row of `series` in which each lies


@dataclass(frozen=True)
class Dataset:
    """The data, and what is known of them.

    Examples:
        >>> truth = Truth(edges=(TrueEdge(None, "x", "y", 1),))
        >>> Dataset(Series(np.zeros((9, 2)), ("x", "y")), truth, "simulated").data.n_rows
        9
    """

    data: Series | Panel
    truth: Truth = field(default_factory=Truth)
    description: str = ""  # one line for the report; says "simulated" when it is
    notes: tuple[str, ...] = ()  # what the reader did, such as the columns it used
    warnings: tuple[str, ...] = ()
    as_written: Series | None = None  # `data` before totals became rates, and so on
    preparation: dict[str, np.ndarray] | None = None  # how it was read, to store with a model
    grid: OnGrid | None = None

    def on_grid(self) -> "Dataset":
        """The data as a method gets them. A lost row takes the true regime of the next row."""
        if self.grid is None:
            return self
        (series, places), true = self.grid, self.truth.regimes
        true = None if true is None else true[np.searchsorted(places, np.arange(series.n_rows))]
        truth = replace(self.truth, regimes=true)
        return replace(self, data=series, truth=truth, grid=None)


@dataclass(frozen=True)
class Source:
    """A choice of `dataset=`. Its module exposes it as `SOURCE`."""

    settings: type  # a dataclass with every default
    load: Callable[[Any, int], Dataset]  # (settings, seed)
    # Of a suite: the values of its setting `case`, which a sweep goes through.
    cases: Callable[[Any], Sequence[str]] | None = None
    simulated: bool = False  # its data follow from its code, its settings and the seed alone
