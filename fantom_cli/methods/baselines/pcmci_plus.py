"""PCMCI+ (Runge, 2020), run by tigramite."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fantom_cli.core.errors import InputError, require_between
from fantom_cli.core.graph import RegimeGraphs, is_acyclic
from fantom_cli.core.method import Fit, Method, Task
from fantom_cli.core.series import Series
from fantom_cli.methods.baselines import tigramite_adapter as adapter
from fantom_cli.methods.baselines.common import LEVELS, library_failures
from fantom_cli.methods.regime_rows import rows_by_regime


@dataclass(frozen=True)
class PcmciPlusSettings:
    test: adapter.Test = "parcorr"  # or robust_parcorr, parcorr_wls, and the nonlinear rcot
    alpha: float = 0.01  # the level of the tests
    max_conditioning: int | None = None  # the largest conditioning set in the search for parents

    def __post_init__(self) -> None:
        require_between(self, 1e-300, 0.999, "alpha")
        require_between(self, 0, 1000, "max_conditioning")


def fit(series: Series, task: Task, settings: PcmciPlusSettings) -> Fit:
    allowed = task.knowledge.constraints(series.names, task.max_lag).allowed
    if not is_acyclic(allowed[0] & ~allowed[0].T):
        raise InputError("PCMCI+ cannot take forbidden edges that form a cycle at lag 0.")

    def search(frame: Any, test: Any) -> dict[str, np.ndarray]:
        return adapter.pcmci(frame, test).run_pcmciplus(
            link_assumptions=adapter.link_assumptions(allowed),
            tau_max=task.max_lag,
            pc_alpha=settings.alpha,
            max_conds_dim=settings.max_conditioning,
        )

    return fit_each_regime("PCMCI+", search, series, task, settings.test)


def fit_each_regime(
    name: str,
    search: Callable[[Any, Any], dict[str, np.ndarray]],
    series: Series,
    task: Task,
    kind: adapter.Test,
) -> Fit:
    """`search` takes tigramite's data frame and test, and returns its results."""
    allowed = task.knowledge.constraints(series.names, task.max_lag).allowed
    # The MCI test conditions on the parents of a lagged cause, up to twice max_lag back.
    history = 2 * task.max_lag
    groups = rows_by_regime(series, task, history)
    values = series.standardised().values
    graphs = []
    for regime, rows in enumerate(groups):
        progress = partial(task.monitor.progress, name, regime, len(groups))
        read = np.unique(rows[:, None] - np.arange(history + 1))
        with library_failures("tigramite"), warnings.catch_warnings():
            # A column that is flat in one regime is named once, by the checks around the fit.
            warnings.filterwarnings("ignore", "An input array is constant")
            test = adapter.independence_test(kind, task.seed, progress)
            results = search(adapter.masked(values[read], np.isin(read, rows), test), test)
        graphs.append(adapter.read_graph(results, allowed))
    kinds, scores = map(np.stack, zip(*graphs, strict=True))
    graph = RegimeGraphs(kinds, scores)
    meaning = adapter.RCOT_MEANING if kind == "rcot" else adapter.SCORE_MEANING
    return Fit(graph, meaning, labels=task.partition, n_rows=sum(map(len, groups)))


METHOD = Method(
    PcmciPlusSettings,
    fit,
    honours=frozenset({"known_regimes", "forbid", "instantaneous"}),
    tunes={"alpha": LEVELS, "test": ("parcorr", "robust_parcorr")},
)
