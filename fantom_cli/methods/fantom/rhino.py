"""`method=rhino`: the published parts with no regime search, and noise shaped by the past alone."""

from dataclasses import dataclass, replace

import numpy as np

from fantom_cli.core.method import Fit, Method, Task
from fantom_cli.core.series import Series
from fantom_cli.methods.fantom import default
from fantom_cli.methods.fantom.paper import TUNES, PaperSettings
from fantom_cli.methods.fantom.settings import Noise


@dataclass(frozen=True)
class RhinoSettings(PaperSettings):
    noise: Noise = "lagged_spline"
    sparsity: float = 20.0
    rounds: int = 2
    sparsity_warmup: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.refuse_search_settings("Rhino does not search for regimes")


def fit(series: Series, task: Task, settings: RhinoSettings) -> Fit:
    if task.partition is None:
        task = replace(task, partition=np.zeros(series.n_rows, dtype=int))
    return default.fit(series, task, settings)


METHOD = Method(RhinoSettings, fit, honours=default.PUBLISHED_OPTIONS - {"n_regimes"}, tunes=TUNES)
