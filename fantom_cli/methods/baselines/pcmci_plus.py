"""PCMCI+ (Runge, 2020), run by tigramite."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fantom_cli.core.errors import InputError, require_between
from fantom_cli.core.graph import is_acyclic
from fantom_cli.core.method import Fit, Method, Task
from fantom_cli.core.series import Series
from fantom_cli.methods.baselines.tigramite_adapter import Results, Test, fit_each_regime
from fantom_cli.methods.libraries import LEVELS


@dataclass(frozen=True)
class PcmciPlusSettings:
    test: Test = "parcorr"  # or robust_parcorr, parcorr_wls, and the nonlinear rcot
    alpha: float = 0.01  # the level of the tests
    max_conditioning: int | None = None  # the largest conditioning set in the search for parents

    def __post_init__(self) -> None:
        require_between(self, 1e-300, 0.999, "alpha")
        require_between(self, 0, 1000, "max_conditioning")


def fit(series: Series, task: Task, settings: PcmciPlusSettings) -> Fit:
    allowed = task.knowledge.constraints(series.names, task.max_lag).allowed
    if not is_acyclic(allowed[0] & ~allowed[0].T):
        raise InputError("PCMCI+ cannot take forbidden edges that form a cycle at lag 0.")

    def search(frame: Any, test: Any) -> Results:
        from tigramite.pcmci import PCMCI

        return PCMCI(frame, test).run_pcmciplus(
            link_assumptions=_link_assumptions(allowed),
            tau_max=task.max_lag,
            pc_alpha=settings.alpha,
            max_conds_dim=settings.max_conditioning,
        )

    return fit_each_regime("PCMCI+", search, series, task, settings.test)


def _link_assumptions(allowed: np.ndarray) -> dict[int, dict[tuple[int, int], str]]:
    """The candidate links into each variable, from `allowed` (lags, cause, effect)."""
    links: dict[int, dict[tuple[int, int], str]] = {j: {} for j in range(allowed.shape[-1])}
    # tigramite breaks ties in the order of these keys, and its default is by cause, then lag.
    for cause, lag, effect in np.argwhere(allowed.transpose(1, 0, 2)).tolist():
        either_way = lag == 0 and allowed[0, effect, cause]
        links[effect][cause, -lag] = "o?o" if either_way else "-?>"
        if lag == 0 and not either_way:
            links[cause][effect, 0] = "<?-"
    return links


METHOD = Method(
    PcmciPlusSettings,
    fit,
    honours=frozenset({"known_regimes", "forbid", "instantaneous"}),
    tunes={"alpha": LEVELS, "test": ("parcorr", "robust_parcorr")},
)
