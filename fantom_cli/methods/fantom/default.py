"""`method=fantom`: the engine with its fastest and most accurate parts."""

from fantom_cli.core.errors import InputError
from fantom_cli.core.method import Fit, Method, Option, Task
from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.settings import EngineSettings
from fantom_cli.methods.threads import limited_threads

PUBLISHED_OPTIONS: frozenset[Option] = frozenset(
    {"n_regimes", "known_regimes", "forbid", "require", "instantaneous", "gpu"}
)


def fit(series: Series, task: Task, settings: EngineSettings) -> Fit:
    from fantom_cli.methods.fantom.engine import run_engine  # late, as PyTorch is slow to load

    if task.partition is not None:
        settings.refuse_search_settings("the regimes are given")
    if task.n_regimes is not None:
        settings.refuse_count_settings()
    if task.inputs and not settings.gives_answers:
        raise InputError("inputs needs refine=true and regime_search=evidence.")
    with limited_threads():
        return run_engine(series, task, settings)


METHOD = Method(
    EngineSettings,
    fit,
    honours=PUBLISHED_OPTIONS | {"gaps", "delays", "inputs"},
    tunes={"threshold": (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8)},
)
