"""CD-NOD (Huang et al., 2020), phases 1 and 2, run by causal-learn: one summary graph.

The library knows no lags, so its nodes are every variable at every lag, then the context: time,
or the regime when that is given. Node `lag * variables + v` is variable v at that lag.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from fantom_cli.core.errors import InputError, require_between
from fantom_cli.core.graph import Kind, RegimeGraphs, reachable
from fantom_cli.core.method import Fit, Method, Task
from fantom_cli.core.monitor import Monitor
from fantom_cli.core.series import Series
from fantom_cli.methods.baselines.common import LEVELS, library_failures, thin
from fantom_cli.methods.regime_rows import MIN_ROWS, rows_by_regime

MAX_ROWS = {"fisherz": 10**9, "rcit": 2000, "kci": 500}
KCI_MATRICES = 12  # rows x rows matrices that one test holds at a time
TAIL, ARROW = -1, 1


@dataclass(frozen=True)
class CdnodSettings:
    test: Literal["fisherz", "rcit", "kci"] = "rcit"  # the paper's kci, its fast rcit, or fisherz
    alpha: float = 0.01  # the level of the tests
    max_conditioning: int | None = 3  # the largest conditioning set; None: no limit
    max_rows: int | None = None  # None: all for fisherz, 2,000 for rcit, 500 for kci

    def __post_init__(self) -> None:
        require_between(self, 1e-300, 0.999, "alpha")
        require_between(self, 0, 1000, "max_conditioning")
        require_between(self, MIN_ROWS, 10**9, "max_rows")


def fit(series: Series, task: Task, settings: CdnodSettings) -> Fit:
    groups = rows_by_regime(series, task)
    max_rows = settings.max_rows or MAX_ROWS[settings.test]
    rows = thin(np.sort(np.concatenate(groups)), max_rows, "CD-NOD", task.monitor)
    if settings.test == "kci":
        _check_memory(len(rows))
    if settings.test == "rcit":
        # It takes its bandwidth from the first 500 rows, which in time order share one context.
        rows = np.random.default_rng(task.seed).permutation(rows)
    # A single given regime is a constant, which no test takes.
    context = task.partition[rows] if task.partition is not None and len(groups) > 1 else rows
    lagged = series.standardised().windows(rows, task.max_lag).reshape(len(rows), -1)
    with library_failures("causal-learn"), _numpy_seed(task.seed):
        marks, p_values = _search(np.column_stack([lagged, context]), series, task, settings)

    n = series.n_variables
    present = read_marks(marks[:n, :n])
    # A summary graph may have cycles through time, so only here can one at lag 0 be told apart.
    if looped := np.array(series.names)[reachable(present == Kind.DIRECTED).diagonal()].tolist():
        task.monitor.warn(
            f"CD-NOD returned a cycle at lag 0 through {', '.join(looped)}, so not all of its "
            "directions can be right."
        )
    kinds = summarise(present, marks[n:-1, :n].reshape(-1, n, n) != 0)
    scores = 1 - p_values[:-1, :n].reshape(-1, n, n).min(axis=0)
    np.fill_diagonal(scores, np.nan)
    # The one graph holds for the whole series, so each given regime lists it.
    each = (len(groups), 1, 1, 1)
    graph = RegimeGraphs(np.tile(kinds, each), np.tile(scores, each), summary=True)
    changing = {
        "variable": series.names,
        "p_value": p_values[-1, :n],
        "changed": marks[-1, :n] != 0,
    }
    meaning = "1 minus the largest p-value of the pair's tests, at the lag where that is smallest"
    return Fit(
        graph, meaning, task.partition, tables={"changing_variables": changing}, n_rows=len(rows)
    )


def read_marks(marks: np.ndarray) -> np.ndarray:
    """Kinds (cause, effect) from the library's matrix, whose [i, j] is the mark at i."""
    kinds = np.where((marks == TAIL) & (marks == ARROW).T, Kind.DIRECTED, Kind.NONE)
    for mark, kind in ((TAIL, Kind.UNDIRECTED), (ARROW, Kind.BIDIRECTED)):
        kinds[np.triu((marks == mark) & (mark == marks.T))] = kind
    return kinds


def summarise(present: np.ndarray, lagged: np.ndarray) -> np.ndarray:
    """The union over lags, less self-lags. A lagged edge replaces its pair's unoriented one."""
    drives = lagged.any(axis=0) & ~np.eye(len(present), dtype=bool)
    superseded = (present != Kind.DIRECTED) & (drives | drives.T)
    return np.where(drives, Kind.DIRECTED, np.where(superseded, Kind.NONE, present))


def _search(
    data: np.ndarray, series: Series, task: Task, settings: CdnodSettings
) -> tuple[np.ndarray, np.ndarray]:
    """The steps of the library's `cdnod`, which itself takes no depth limit and cannot be quiet."""
    from causallearn.utils.cit import CIT
    from causallearn.utils.PCUtils import Meek, SkeletonDiscovery, UCSepset
    from causallearn.utils.PCUtils.BackgroundKnowledge import BackgroundKnowledge
    from causallearn.utils.PCUtils.BackgroundKnowledgeOrientUtils import (
        orient_by_background_knowledge,
    )

    test = _WatchedTest(CIT(data, settings.test), data.shape[1], task.monitor)
    found = SkeletonDiscovery.skeleton_discovery(
        data, settings.alpha, test, show_progress=False, max_k=settings.max_conditioning
    )
    found.set_ind_test(None)  # the later steps test nothing, and deep-copy the graph with its test
    *nodes, context = found.G.nodes
    for neighbour in found.G.get_adjacent_nodes(context):
        found.G.add_directed_edge(context, neighbour)
    time_order = BackgroundKnowledge()
    for index, node in enumerate(nodes):
        time_order.add_node_to_tier(node, task.max_lag - index // series.n_variables)
    orient_by_background_knowledge(found, time_order)
    found = Meek.meek(UCSepset.uc_sepset(found, 2, time_order), time_order)
    return found.G.graph, test.largest


class _WatchedTest:
    """Reports progress, and keeps each pair's largest p-value."""

    def __init__(self, test: Any, n_nodes: int, monitor: Monitor) -> None:
        self.test, self.method, self.monitor = test, test.method, monitor
        self.largest = np.zeros((n_nodes, n_nodes))

    def __call__(self, x: int, y: int, given: Sequence[int]) -> float:
        self.monitor.progress(f"CD-NOD with {len(given)} conditions", x, len(self.largest))
        p_value = self.test(x, y, given)
        self.largest[x, y] = self.largest[y, x] = max(self.largest[x, y], p_value)
        return p_value


def _check_memory(n_rows: int) -> None:
    import psutil

    needed, free = KCI_MATRICES * 8 * n_rows**2, psutil.virtual_memory().available
    if needed > free:
        raise InputError(
            f"KCI needs about {needed / 1e9:,.0f} GB of memory for {n_rows:,} rows, and "
            f"{free / 1e9:,.0f} GB are free: lower method.max_rows or use method.test=rcit."
        )


@contextmanager
def _numpy_seed(seed: int) -> Iterator[None]:
    """The kernel tests draw from numpy's global generator, which belongs to the caller."""
    state = np.random.get_state()
    np.random.seed(seed % 2**32)
    try:
        yield
    finally:
        np.random.set_state(state)


METHOD = Method(CdnodSettings, fit, honours=frozenset({"known_regimes"}), tunes={"alpha": LEVELS})
