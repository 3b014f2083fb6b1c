"""DYNOTEARS (Pamfil et al., 2020): a sparse linear model, acyclic at lag 0."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from fantom_cli.core.errors import require_between, require_positive
from fantom_cli.core.method import Fit, Method, Task
from fantom_cli.core.series import Series
from fantom_cli.methods.baselines.notears import LinearModel, thresholded
from fantom_cli.methods.regime_rows import rows_by_regime

Standardise = bool | Literal["auto"]


@dataclass(frozen=True)
class DynotearsSettings:
    l1: float = 0.05  # the penalty on the weights
    threshold: float = 0.1  # the least weight of an edge
    standardise: Standardise = "auto"  # auto keeps the noises' ratios
    steps: int = 1000  # of L-BFGS-B, at most, in each round of the augmented Lagrangian

    def __post_init__(self) -> None:
        require_positive(self, "threshold", "steps")
        require_between(self, 0, 1e6, "l1")


def fit(series: Series, task: Task, settings: DynotearsSettings) -> Fit:
    allowed = task.knowledge.constraints(series.names, task.max_lag).allowed
    groups = rows_by_regime(series, task)
    series = rescaled(series, np.concatenate(groups), task, settings.standardise)
    strengths = []
    for regime, rows in enumerate(groups):
        progress = partial(task.monitor.progress, "DYNOTEARS", regime, len(groups))
        model = LinearModel(allowed, settings.l1)
        model.fit(series.windows(rows, task.max_lag), settings.steps, progress)
        strengths.append(model.strengths)
    graph = thresholded(np.stack(strengths), allowed, settings.threshold)
    return Fit(graph, "absolute linear coefficient", labels=task.partition)


def rescaled(series: Series, rows: np.ndarray, task: Task, standardise: Standardise) -> Series:
    """The series as it is (False), at unit deviation (True), or with noise near 1 (`auto`).

    Standardising destroys the equal noise variances that orient the edges. Without it, a column in
    millivolts swamps those in volts. So `auto` rescales single columns only by powers of ten.
    """
    if standardise != "auto":
        return series.standardised() if standardise else series
    exponents = np.log10(_noise_scales(series.windows(rows, task.max_lag)))
    # The circular mean of the exponents' fractions does not move when a unit changes tenfold.
    common = np.angle(np.exp(2j * np.pi * exponents).mean()) / (2 * np.pi)
    decades = np.rint(exponents - common)
    if moved := np.array(series.names)[decades != np.sort(decades)[len(decades) // 2]].tolist():
        task.monitor.warn(
            f"The method assumes equal noise, so it rescaled {', '.join(moved)} by powers of ten; "
            "scores are in those units. method.standardise=false turns this off."
        )
    return replace(series, values=series.values / 10 ** (common + decades))


def _noise_scales(windows: np.ndarray) -> np.ndarray:
    """(variables,) rough deviations of the noise, from (rows, lags, variables), with no graph.

    The residual given the past is too large, and that given the past and the present too small,
    so this is their geometric mean.
    """
    n_rows, _, n_variables = windows.shape
    columns = windows.reshape(n_rows, -1)
    spread = columns.std(axis=0)
    spread[spread == 0] = 1.0
    standard = (columns - columns.mean(axis=0)) / spread
    correlation = standard.T @ standard / n_rows + 1e-8 * np.eye(len(spread))
    precision = np.linalg.inv(correlation)[:n_variables, :n_variables]
    given_past = np.linalg.inv(precision).diagonal()
    # A column that the others determine has no residual at all, whatever its unit.
    given_all = np.maximum(1 / precision.diagonal(), given_past / 100)
    return spread[:n_variables] * (given_past * given_all) ** 0.25


METHOD = Method(
    DynotearsSettings,
    fit,
    honours=frozenset({"known_regimes", "forbid", "instantaneous"}),
    tunes={
        "l1": (0.001, 0.01, 0.05, 0.1, 0.2),
        "threshold": (0.003, 0.01, 0.03, 0.1, 0.2, 0.4),
        "standardise": (False, True),
    },
)
