"""The complete graph: every candidate edge, whatever the data. Any method must beat its score."""

from dataclasses import dataclass

import numpy as np

from fantom_cli.core.graph import Kind, RegimeGraphs
from fantom_cli.core.method import Fit, Method, Task
from fantom_cli.core.series import Series
from fantom_cli.methods.regime_rows import rows_by_regime


@dataclass(frozen=True)
class CompleteSettings:
    """The complete graph has no settings."""


def fit(series: Series, task: Task, settings: CompleteSettings) -> Fit:
    task.monitor.progress("complete graph", 0, 1)
    allowed = task.knowledge.constraints(series.names, task.max_lag).allowed
    edges = np.stack([allowed for _ in rows_by_regime(series, task)])
    graph = RegimeGraphs(edges * int(Kind.DIRECTED), np.where(edges, 1.0, np.nan))
    return Fit(graph, "1 for every edge, since the data are not read", task.partition)


METHOD = Method(CompleteSettings, fit, honours=frozenset({"known_regimes"}))
