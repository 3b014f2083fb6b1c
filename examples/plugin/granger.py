"""Granger causality: each variable is regressed on the past of all."""

from dataclasses import dataclass

import numpy as np

from fantom_cli.core.graph import Kind, RegimeGraphs
from fantom_cli.core.method import Fit, Method, Task
from fantom_cli.core.series import Series
from fantom_cli.methods.regime_rows import rows_by_regime


@dataclass(frozen=True)
class GrangerSettings:
    threshold: float = 3.5  # in standard errors


def t_values(windows: np.ndarray) -> np.ndarray:
    """(lags from 1, cause, effect) from `windows` (rows, lags from 0, variables)."""
    rows, lags, variables = windows.shape
    centred = windows - windows.mean(axis=0)
    now, past = centred[:, 0], centred[:, 1:].reshape(rows, -1)
    solver = np.linalg.pinv(past)
    weights = solver @ now
    noise = ((now - past @ weights) ** 2).sum(axis=0) / max(rows - past.shape[1] - 1, 1)
    errors = np.sqrt(np.outer((solver**2).sum(axis=1), noise))
    return (weights / np.maximum(errors, 1e-12)).reshape(lags - 1, variables, variables)


def fit(series: Series, task: Task, settings: GrangerSettings) -> Fit:
    groups, n = rows_by_regime(series, task), series.n_variables
    scores = np.full((len(groups), task.max_lag + 1, n, n), np.nan)  # NaN: no candidate
    for regime, rows in enumerate(groups):
        task.monitor.progress("regressions", regime, len(groups))
        scores[regime, 1:] = abs(t_values(series.standardised().windows(rows, task.max_lag)))
    kinds = np.where(scores > settings.threshold, Kind.DIRECTED, Kind.NONE)
    return Fit(RegimeGraphs(kinds, scores, settings.threshold), "absolute t value", task.partition)


METHOD = Method(GrangerSettings, fit, honours=frozenset({"known_regimes"}))
