"""LPCMCI (Gerhardus and Runge, 2020), run by tigramite: PCMCI+ with hidden common causes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fantom_cli.core.errors import require_between
from fantom_cli.core.method import Fit, Method, Task
from fantom_cli.core.series import Series
from fantom_cli.methods.baselines import pcmci_plus
from fantom_cli.methods.baselines.tigramite_adapter import Results, Test, fit_each_regime


@dataclass(frozen=True)
class LpcmciSettings:
    test: Test = "parcorr"  # or robust_parcorr, parcorr_wls, and the nonlinear rcot
    alpha: float = 0.05  # the level of the tests
    iterations: int = 1  # preliminary ones, which find the parents to condition on
    max_conditioning: int | None = None  # the largest conditioning set, apart from those parents

    def __post_init__(self) -> None:
        require_between(self, 1e-300, 0.999, "alpha")
        require_between(self, 0, 1000, "iterations", "max_conditioning")


def fit(series: Series, task: Task, settings: LpcmciSettings) -> Fit:
    def search(frame: Any, test: Any) -> Results:
        from tigramite.lpcmci import LPCMCI

        return LPCMCI(frame, test).run_lpcmci(
            tau_max=task.max_lag,
            pc_alpha=settings.alpha,
            n_preliminary_iterations=settings.iterations,
            max_p_global=np.inf if settings.max_conditioning is None else settings.max_conditioning,
        )

    return fit_each_regime("LPCMCI", search, series, task, settings.test)


METHOD = Method(
    LpcmciSettings, fit, honours=frozenset({"known_regimes"}), tunes=pcmci_plus.METHOD.tunes
)
