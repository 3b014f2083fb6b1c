"""The graph of one regime without the rest of a fit, for tests that need many draws."""

import numpy as np

from fantom_cli.core.graph import Kind
from fantom_cli.core.method import Task
from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.graph.edges import inferred
from fantom_cli.methods.fantom.graph.sharing import RegimeSearches
from fantom_cli.methods.fantom.settings import EngineSettings


def searched(frame):
    series, task = Series(frame.to_numpy(float), tuple(frame)), Task(max_lag=2, open_lag=True)
    rows = [np.arange(task.max_lag, len(frame))]
    return inferred(RegimeSearches(series, rows, task, EngineSettings()).run()).graphs


def searched_scores(frame):
    """The highest score of each edge between two variables, by cause, effect and kind."""
    graphs, found = searched(frame), {}
    for edge in map(tuple, np.argwhere(graphs.kinds)):
        if edge[2] != edge[3]:
            key = *frame.columns[list(edge[2:])], Kind(graphs.kinds[edge]).name.lower()
            found[key] = max(found.get(key, 0), graphs.edge_scores[edge])
    return found
