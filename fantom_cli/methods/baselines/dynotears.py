"""DYNOTEARS (Pamfil et al., 2020): a sparse linear model, acyclic at lag 0."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from fantom_cli.core.errors import require_between, require_positive
from fantom_cli.core.method import Fit, Method, Task
from fantom_cli.core.series import Series
from fantom_cli.methods.baselines.common import PENALISED
from fantom_cli.methods.baselines.lagrangian import thresholded
from fantom_cli.methods.baselines.linear_model import fit_linear
from fantom_cli.methods.baselines.units import Standardise, in_working_units
from fantom_cli.methods.regime_rows import rows_by_regime
from fantom_cli.methods.threads import limited_threads


@dataclass(frozen=True)
class DynotearsSettings:
    l1: float = 0.05  # the penalty on the weights
    threshold: float = 0.1  # the least weight of an edge
    standardise: Standardise = "auto"  # auto keeps the noises' ratios
    steps: int = 1000  # of L-BFGS-B, at most, in each round of the augmented Lagrangian

    def __post_init__(self) -> None:
        require_positive(self, "threshold", "steps")
        require_between(self, 0, 1e6, "l1")


@limited_threads()
def fit(series: Series, task: Task, settings: DynotearsSettings) -> Fit:
    allowed = task.knowledge.constraints(series.names, task.max_lag).allowed
    groups = rows_by_regime(series, task)
    series = in_working_units(
        series, np.concatenate(groups), task.max_lag, settings.standardise, task.monitor
    )
    strengths = []
    for regime, rows in enumerate(groups):
        progress = partial(task.monitor.progress, "DYNOTEARS", regime, len(groups))
        windows = series.windows(rows, task.max_lag)
        model = fit_linear(windows, allowed, settings.l1, settings.steps, progress)
        strengths.append(model.strengths)
    graph = thresholded(np.stack(strengths), allowed, settings.threshold)
    return Fit(graph, "absolute linear coefficient", labels=task.partition)


METHOD = Method(
    DynotearsSettings,
    fit,
    honours=frozenset({"known_regimes", "forbid", "instantaneous"}),
    tunes=PENALISED,
)
