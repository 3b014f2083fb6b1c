"""CD-NOD (Huang et al., 2020), phases 1 and 2, run by causal-learn: one summary graph.

The library knows no lags, so its nodes are every variable at every lag, then the context: time,
or the regime when that is given. Node `lag * variables + v` is variable v at that lag.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fantom_cli.core.errors import InputError, require_between
from fantom_cli.core.graph import Kind, RegimeGraphs, reachable
from fantom_cli.core.method import Fit, Method, Task
from fantom_cli.core.series import Series
from fantom_cli.methods.libraries import LEVELS, library_failures, numpy_seed
from fantom_cli.methods.regime_rows import MIN_ROWS, rows_by_regime, thin

MAX_ROWS = {"fisherz": 10**9, "rcit": 2000, "kci": 500}
KCI_MATRICES = 12  # rows x rows matrices that one test holds at a time
TAIL, ARROW = -1, 1  # in the library's matrix, whose [i, j] is the mark at i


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
    rows = thin(np.sort(np.concatenate(groups)), max_rows, "CD-NOD", task)
    if settings.test == "kci":
        _check_memory(len(rows))
    if settings.test == "rcit":
        # RCIT takes its bandwidth from the first 500 rows, which in time order share one context.
        rows = np.random.default_rng(task.seed).permutation(rows)
    # Time is the context if only one regime is given, since no test takes a constant.
    context = task.partition[rows] if task.partition is not None and len(groups) > 1 else rows
    copies = series.standardised().windows(rows, task.max_lag).reshape(len(rows), -1)
    with library_failures("causal-learn"), numpy_seed(task.seed):
        marks, p_values = _search(np.column_stack([copies, context]), series, task, settings)

    n, kinds = series.n_variables, _summary_kinds(marks, series.names, task)
    scores = 1 - p_values[:-1, :n].reshape(-1, n, n).min(axis=0)
    np.fill_diagonal(scores, np.nan)
    # The one graph holds for the whole series, so each given regime lists it.
    repeats = (len(groups), 1, 1, 1)
    graph = RegimeGraphs(np.tile(kinds, repeats), np.tile(scores, repeats), summary=True)
    changed = {"variable": series.names, "p_value": p_values[-1, :n], "changed": marks[-1, :n] != 0}
    tables = {"changing_variables": changed}
    meaning = "1 minus the largest p-value of the pair's tests, at the lag where that is smallest"
    return Fit(graph, meaning, task.partition, tables=tables, n_rows=len(rows))


def _summary_kinds(marks: np.ndarray, names: Sequence[str], task: Task) -> np.ndarray:
    """(cause, effect): the union over lags, less self-lags. A lagged edge orients its pair."""
    n = len(names)
    present = np.where((marks == TAIL) & (marks.T == ARROW), Kind.DIRECTED, Kind.NONE)[:n, :n]
    for mark, kind in ((TAIL, Kind.UNDIRECTED), (ARROW, Kind.BIDIRECTED)):
        present[np.triu((marks == mark) & (mark == marks.T))[:n, :n]] = kind
    # The summary may have cycles through time, so a cycle at lag 0 must be reported here.
    if looped := np.array(names)[reachable(present == Kind.DIRECTED).diagonal()].tolist():
        task.monitor.warn(
            f"CD-NOD returned a cycle at lag 0 through {', '.join(looped)}, so not all of its "
            "directions can be right."
        )
    lagged = marks[n:-1, :n].reshape(-1, n, n).any(axis=0) & ~np.eye(n, dtype=bool)
    present[(present != Kind.DIRECTED) & (lagged | lagged.T)] = Kind.NONE
    return np.where(lagged, Kind.DIRECTED, present)


def _search(
    data: np.ndarray, series: Series, task: Task, settings: CdnodSettings
) -> tuple[np.ndarray, np.ndarray]:
    """The (nodes, nodes) marks, and each pair's largest p-value.

    These are the steps of the library's `cdnod`, which takes no depth limit and cannot be quiet.
    """
    from causallearn.utils.cit import CIT
    from causallearn.utils.PCUtils import BackgroundKnowledgeOrientUtils, Meek, UCSepset
    from causallearn.utils.PCUtils.BackgroundKnowledge import BackgroundKnowledge
    from causallearn.utils.PCUtils.SkeletonDiscovery import skeleton_discovery

    library_test, largest_p = CIT(data, settings.test), np.zeros((data.shape[1],) * 2)

    def test(x: int, y: int, given: Sequence[int]) -> float:
        task.monitor.progress(f"CD-NOD with {len(given)} conditions", x, len(largest_p))
        p_value = library_test(x, y, given)
        largest_p[x, y] = largest_p[y, x] = max(largest_p[x, y], p_value)
        return p_value

    test.method = library_test.method  # type: ignore[attr-defined]  # the library reads it
    depth = settings.max_conditioning
    found = skeleton_discovery(data, settings.alpha, test, show_progress=False, max_k=depth)
    *nodes, context = found.G.nodes
    for neighbour in found.G.get_adjacent_nodes(context):
        found.G.add_directed_edge(context, neighbour)
    time_order = BackgroundKnowledge()
    for index, node in enumerate(nodes):
        time_order.add_node_to_tier(node, task.max_lag - index // series.n_variables)
    BackgroundKnowledgeOrientUtils.orient_by_background_knowledge(found, time_order)
    found = Meek.meek(UCSepset.uc_sepset(found, 2, time_order), time_order)
    return found.G.graph, largest_p


def _check_memory(n_rows: int) -> None:
    import psutil

    needed, free = KCI_MATRICES * 8 * n_rows**2, psutil.virtual_memory().available
    if needed > free:
        raise InputError(
            f"KCI needs about {needed / 1e9:,.0f} GB of memory for {n_rows:,} rows, and "
            f"{free / 1e9:,.0f} GB are free: lower method.max_rows or use method.test=rcit."
        )


METHOD = Method(CdnodSettings, fit, honours=frozenset({"known_regimes"}), tunes={"alpha": LEVELS})
