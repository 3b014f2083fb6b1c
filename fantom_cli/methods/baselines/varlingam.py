"""VAR-LiNGAM (Hyvärinen et al., 2010): an autoregression, then LiNGAM on what it leaves.

causal-learn's `VARLiNGAM` takes one unbroken array. So the autoregression is solved here, on rows
whose lags cross no gap, and the library's `DirectLiNGAM` finds the order at lag 0. The adaptive
lasso then prunes the edges, as by default in its authors' `lingam` package.
"""

from dataclasses import dataclass

import numpy as np

from fantom_cli.core.errors import require_between
from fantom_cli.core.method import Fit, Method, Task
from fantom_cli.core.series import Series
from fantom_cli.methods.baselines.notears import thresholded
from fantom_cli.methods.libraries import library_failures
from fantom_cli.methods.regime_rows import require_rows, rows_by_regime


@dataclass(frozen=True)
class VarLingamSettings:
    threshold: float = 0.0  # the least weight of an edge
    prune: bool = True  # by the adaptive lasso; without it, set a threshold such as 0.15

    def __post_init__(self) -> None:
        require_between(self, 0, 1e6, "threshold")


def fit(series: Series, task: Task, settings: VarLingamSettings) -> Fit:
    allowed = task.knowledge.constraints(series.names, task.max_lag).allowed
    groups = rows_by_regime(series, task)
    require_rows(groups, (task.max_lag + 1) * series.n_variables, "VAR-LiNGAM")
    weights = np.zeros((len(groups), *allowed.shape))
    for regime, rows in enumerate(groups):
        task.monitor.progress("VAR-LiNGAM", regime, len(groups))
        windows = series.windows(rows, task.max_lag)
        read = series.values[np.unique(rows[:, None] - np.arange(task.max_lag + 1))]
        varying = np.flatnonzero(np.ptp(windows[:, 0], axis=0))
        if len(varying):
            standard = (windows - read.mean(axis=0))[..., varying] / read.std(axis=0)[varying]
            weights[regime][:, varying[:, None], varying] = _weights(standard, settings.prune)
    graph = thresholded(np.abs(weights), allowed, settings.threshold)
    return Fit(graph, "absolute linear coefficient between standardised columns", task.partition)


def _weights(windows: np.ndarray, prune: bool) -> np.ndarray:
    """(lags, cause, effect) from centred `windows` (rows, lags, variables)."""
    n_rows, n_lags, n_variables = windows.shape
    past = windows[:, 1:].reshape(n_rows, (n_lags - 1) * n_variables)
    reduced = np.linalg.lstsq(past, windows[:, 0])[0]
    with library_failures("causal-learn"):
        from causallearn.search.FCMBased.lingam import DirectLiNGAM

        model = DirectLiNGAM().fit(windows[:, 0] - past @ reduced)
        if prune:
            return _pruned(windows, model.causal_order_)
    present = model.adjacency_matrix_.T
    # The autoregression also holds what a lagged cause passes on at lag 0.
    lagged = reduced @ (np.eye(n_variables) - present)
    return np.concatenate([present, lagged]).reshape(n_lags, n_variables, n_variables)


def _pruned(windows: np.ndarray, order: list[int]) -> np.ndarray:
    """Each variable is regressed on the past, and on those before it in the causal `order`."""
    from causallearn.search.FCMBased.lingam.utils import predict_adaptive_lasso

    columns = windows.reshape(len(windows), -1)
    weights = np.zeros((columns.shape[1], len(order)))
    for place, effect in enumerate(order):
        if causes := [*order[:place], *range(len(order), len(weights))]:
            weights[causes, effect] = predict_adaptive_lasso(columns, causes, effect)
    return weights.reshape(-1, len(order), len(order))


METHOD = Method(
    VarLingamSettings,
    fit,
    honours=frozenset({"known_regimes"}),
    tunes={"threshold": (0.0, 0.02, 0.05, 0.1, 0.2, 0.3)},
)
