"""The contract between a method and the rest: a task goes in, a fit comes out."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from fantom_cli.core.graph import AncestralGraph, RegimeGraphs
from fantom_cli.core.knowledge import Knowledge
from fantom_cli.core.monitor import Monitor

# With "gaps" a method fits rows that have empty cells. With "delays" it finds its own longest lag.
Option = Literal[
    "n_regimes", "known_regimes", "forbid", "require", "instantaneous", "gpu", "gaps", "delays"
]
Table = dict[str, Any]  # column name to its values


@dataclass(frozen=True)
class Task:
    """What the user asks of any method."""

    max_lag: int = 1
    n_regimes: int | None = None
    partition: np.ndarray | None = None  # (rows,) regimes from 0 when given; -1 is unlabelled
    knowledge: Knowledge = field(default_factory=Knowledge)
    seed: int = 0
    device: str = "cpu"
    monitor: Monitor = field(default_factory=Monitor)
    open_lag: bool = False  # `max_lag` is only a guess, and the graph may have more lags or fewer


@dataclass(frozen=True)
class Fit:
    """Regimes may be numbered in any order, the same in `labels`, `graph`, `tables` and `model`."""

    graph: RegimeGraphs | AncestralGraph | None  # None from a method that finds regimes only
    score_meaning: str
    labels: np.ndarray | None = None  # (rows,) -1 where the method has no answer; None: one regime
    probability: np.ndarray | None = None  # (rows,) of the row's label
    tables: dict[str, Table] = field(default_factory=dict)  # further findings, one CSV each
    metrics: dict[str, float] = field(default_factory=dict)
    model: dict[str, np.ndarray] | None = None  # what labelling a new recording needs
    notes: tuple[str, ...] = ()  # findings in plain words, for the console and the report
    device: str | None = None  # set by the pipeline, where the fit left the task's device


@dataclass(frozen=True)
class Method:
    """A choice of `method=`. Its module exposes it as `METHOD`, and imports its library late."""

    settings: type  # a dataclass with every default
    fit: Callable[[Any, Task, Any], Fit]  # (series or panel, task, settings)
    takes: frozenset[Literal["series", "panel"]] = frozenset({"series"})
    honours: frozenset[Option] = frozenset()  # any other option is refused before the fit
