"""Multivariate Granger causality (Geweke, 1984), by statsmodels: one summary graph.

The library's `VAR` takes one unbroken array, so its equations are fitted one by one, on rows whose
lags cross no gap.
"""

from dataclasses import dataclass

import numpy as np

from fantom_cli.core.errors import InputError, require_between
from fantom_cli.core.extras import needs
from fantom_cli.core.graph import Kind, RegimeGraphs
from fantom_cli.core.method import Fit, Method, Task
from fantom_cli.core.series import Series
from fantom_cli.methods.libraries import LEVELS, library_failures
from fantom_cli.methods.regime_rows import require_rows, rows_by_regime


@dataclass(frozen=True)
class GrangerSettings:
    alpha: float = 0.05  # the level of each F test

    def __post_init__(self) -> None:
        require_between(self, 1e-300, 0.999, "alpha")


def fit(series: Series, task: Task, settings: GrangerSettings) -> Fit:
    with needs("statsmodels", "method=var_granger"):
        import statsmodels  # noqa: F401
    if not task.max_lag:
        raise InputError("Granger's test needs a past: raise max_lag.")
    groups, standard, size = rows_by_regime(series, task), series.standardised(), series.n_variables
    require_rows(groups, task.max_lag * size + 1, "Granger's test")
    statistics, p_values = np.full((2, len(groups), 1, size, size), np.nan)
    for regime, rows in enumerate(groups):
        windows = standard.windows(rows, task.max_lag)
        varying = np.flatnonzero(np.ptp(windows[:, 0], axis=0))
        for effect in varying.tolist():
            task.monitor.progress("Granger", regime * size + effect, len(groups) * size)
            tests = _tests(windows[:, 0, effect], windows[:, 1:, varying])
            statistics[regime, 0, varying, effect], p_values[regime, 0, varying, effect] = tests
    statistics[..., range(size), range(size)] = np.nan
    kinds = np.where((p_values < settings.alpha) & ~np.isnan(statistics), Kind.DIRECTED, Kind.NONE)
    meaning = "the F statistic of the cause's lags, given those of all other variables"
    return Fit(RegimeGraphs(kinds, statistics, summary=True), meaning, task.partition)


def _tests(present: np.ndarray, past: np.ndarray) -> np.ndarray:
    """(2, causes) F and its p-value, from `present` (rows,) and `past` (rows, lags, causes)."""
    with library_failures("statsmodels"):
        from statsmodels.regression.linear_model import OLS

        fitted = OLS(present, np.c_[past.reshape(len(past), -1), np.ones(len(past))]).fit()
        lags, size = np.eye(len(fitted.params))[:-1], past.shape[2]
        tests = [fitted.f_test(lags[cause::size]) for cause in range(size)]
    return np.array([[test.fvalue, test.pvalue] for test in tests]).T


METHOD = Method(GrangerSettings, fit, honours=frozenset({"known_regimes"}), tunes={"alpha": LEVELS})
