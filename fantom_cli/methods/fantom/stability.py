"""How often each edge is found again, from other seeds or from resampled rows."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fantom_cli.core.graph import Kind, RegimeGraphs
from fantom_cli.core.method import Task
from fantom_cli.core.monitor import Monitor
from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.graph.edges import inferred
from fantom_cli.methods.fantom.graph.sharing import RegimeSearches
from fantom_cli.methods.fantom.settings import EngineSettings
from fantom_cli.methods.fantom.variational.learning import variational_graphs

_BATCH_EDGES = 1_000_000  # candidate edges trained at once, which bounds the memory


def with_stability(
    graphs: RegimeGraphs,
    series: Series,
    rows: Sequence[np.ndarray],
    task: Task,
    settings: EngineSettings,
) -> RegimeGraphs:
    """With the share of the repeats that have each edge, if the settings ask for any."""
    if not (repeats := settings.restarts or settings.bootstraps):
        return graphs
    rng, shape = np.random.default_rng(task.seed), graphs.kinds.shape
    at_once = 1 if settings.refine else max(1, _BATCH_EDGES // math.prod(shape))
    counts = np.zeros(shape)
    for first in range(0, repeats, at_once):
        draws = [rows] * min(at_once, repeats - first)
        if settings.bootstraps:
            draws = [[block_resample(part, rng) for part in draw] for draw in draws]
        repeat = replace(task, seed=int(rng.integers(2**31)), monitor=_Repeats(task.monitor))
        if settings.refine:
            fits = [inferred(RegimeSearches(series, draws[0], repeat, settings).run(True)).graphs]
        else:
            fits = [*variational_graphs(series, draws, repeat, settings)]
        for again in fits:
            kinds = again.kinds[:, : shape[1]]
            counts[:, : kinds.shape[1]] += kinds != Kind.NONE
    return replace(graphs, stability=counts / repeats)


def block_resample(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A circular block bootstrap. Each drawn row keeps its past, so no lag crosses a seam."""
    block = math.isqrt(len(rows))
    starts = rng.integers(len(rows), size=math.ceil(len(rows) / block))
    return rows[(starts[:, None] + np.arange(block)).ravel()[: len(rows)] % len(rows)]


class _Repeats(Monitor):
    """Passes on progress alone: the curves, warnings and checkpoints are those of the main fit."""

    def __init__(self, main: Monitor) -> None:
        super().__init__()
        self.main = main

    def progress(self, stage: str, done: int, total: int) -> None:
        self.main.progress(f"{stage} again", done, total)
