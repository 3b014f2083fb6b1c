"""The contract between a method and the rest: a task goes in, a fit comes out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from fantom_cli.core.graph import AncestralGraph, RegimeGraphs
from fantom_cli.core.knowledge import Knowledge
from fantom_cli.core.monitor import Monitor

Option = Literal[
    "n_regimes", "known_regimes", "forbid", "require", "instantaneous", "gpu", "gaps", "delays",
    "inputs",
]  # fmt: skip
Table = dict[str, Any]  # column name to its values


@dataclass(frozen=True)
class Task:
    """What the user asks of any method.

    Attributes:
        max_lag: The longest delay, in rows.
        n_regimes: Their number, or None to infer it.
        partition: (rows,) the given regimes from 0, with -1 for an unlabelled row; or None.
        knowledge: Forbidden and required edges.
        seed: Of all the method's randomness.
        device: As PyTorch names it.
        monitor: Takes progress, warnings and checkpoints.
        open_lag: Whether the method may exceed `max_lag`. Its graph then sets the longest lag.
        inputs: The places of the columns that are set from outside. `knowledge` forbids every
            edge from another column to one of them.
    """

    max_lag: int = 1
    n_regimes: int | None = None
    partition: np.ndarray | None = None
    knowledge: Knowledge = field(default_factory=Knowledge)
    seed: int = 0
    device: str = "cpu"
    monitor: Monitor = field(default_factory=Monitor)
    open_lag: bool = False
    inputs: tuple[int, ...] = ()


@dataclass(frozen=True)
class Fit:
    """What a method returns. Regimes may be numbered in any order, the same in every field.

    Attributes:
        graph: None from a method that finds regimes only.
        score_meaning: What an edge's score is, in a few words.
        labels: (rows,) regimes, with -1 for no answer. None is one regime.
        probability: (rows,) of each row's label.
        tables: Further findings, one CSV file each.
        metrics: Further numbers for `metrics.json`.
        model: What labelling a new recording needs.
        notes: Findings in sentences, for the console and the report.
        device: Set by the pipeline, where the fit left the task's device.
        n_rows: How many rows were fitted. None means all with `max_lag` complete rows before them.
    """

    graph: RegimeGraphs | AncestralGraph | None
    score_meaning: str
    labels: np.ndarray | None = None
    probability: np.ndarray | None = None
    tables: dict[str, Table] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    model: dict[str, np.ndarray] | None = None
    notes: tuple[str, ...] = ()
    device: str | None = None
    n_rows: int | None = None


@dataclass(frozen=True)
class Method:
    """A choice of `method=`. Its module exposes it as `METHOD`, and imports its library late.

    Attributes:
        settings: A dataclass with every default.
        fit: Takes the series or panel, the task and the settings.
        takes: The kinds of data.
        honours: The options that it applies; any other is refused before the fit. With "gaps" it
            fits rows that have empty cells, and with "delays" it finds its own longest lag.
        tunes: Its settings that `tuning.split` chooses, each with its values in rising order.

    Examples:
        >>> from fantom_cli import discover
        >>> @dataclass
        ... class Settings:
        ...     level: float = 0.0
        >>> def fit(series, task, settings):
        ...     return Fit(None, "no graph", labels=(series.values[:, 0] > settings.level) * 1)
        >>> values = np.random.default_rng(0).random((100, 2)) + 9 * (np.c_[:100] >= 25)
        >>> discover(values, Method(Settings, fit), level=5).segments["rows"].tolist()
        [25, 75]
    """

    settings: type
    fit: Callable[[Any, Task, Any], Fit]
    takes: frozenset[Literal["series", "panel"]] = frozenset({"series"})
    honours: frozenset[Option] = frozenset()
    tunes: Mapping[str, Sequence[Any]] = field(default_factory=dict, hash=False)
