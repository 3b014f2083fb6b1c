"""CASTOR (Rahmani and Frossard): EM over regimes, each with unit-variance Gaussian noise."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from fantom_cli.core.errors import InputError, require_between, require_positive
from fantom_cli.core.method import Fit, Method, Task
from fantom_cli.core.series import Series
from fantom_cli.methods.baselines import dynotears
from fantom_cli.methods.baselines.dynotears import DynotearsSettings, Standardise, rescaled
from fantom_cli.methods.baselines.notears import LinearModel, Networks, SparseModel, thresholded
from fantom_cli.methods.regime_rows import MIN_ROWS, rows_by_regime
from fantom_cli.methods.window_em import Schedule, window_em

NETWORK_DEFAULTS = DynotearsSettings(l1=0.01, threshold=0.3, steps=60)
COUNTED_WEIGHT = 0.05  # BIC counts an edge above this strength as a parameter

# (labels, the stage's name) -> a fitted model for each regime. A row at -1 is left out.
FitModels = Callable[[np.ndarray, str], list[SparseModel]]


@dataclass(frozen=True)
class CastorSettings:
    linear: bool = True  # False fits a network for each variable
    window: int | None = None  # None: 1,000 rows, or a quarter of a series under 4,000
    min_length: int | None = None  # None: nine tenths of the window
    iterations: int = 10  # of EM
    merge: bool = True  # join neighbours that one model explains as well; False is as published
    standardise: Standardise = "auto"  # auto keeps the noises' ratios
    l1: float | None = None  # None: that of DYNOTEARS if linear, else 0.01
    threshold: float | None = None  # None: that of DYNOTEARS if linear, else 0.3
    steps: int | None = None  # of L-BFGS-B a round; None: that of DYNOTEARS if linear, else 60
    hidden: int | None = None  # nonlinear only; None: 10
    l2: float | None = None  # nonlinear only; None: 0.01

    def __post_init__(self) -> None:
        require_positive(self, "min_length", "iterations", "threshold", "steps", "hidden")
        require_between(self, MIN_ROWS, 10**9, "window")
        require_between(self, 0, 1e6, "l1", "l2")
        if self.linear and (self.hidden, self.l2) != (None, None):
            raise InputError("hidden and l2 belong to the networks: set method.linear=false.")


def fit(series: Series, task: Task, settings: CastorSettings) -> Fit:
    allowed = task.knowledge.constraints(series.names, task.max_lag).allowed
    rows = np.concatenate(rows_by_regime(series, task))
    windows = rescaled(series, rows, task, settings.standardise).windows(rows, task.max_lag)
    defaults = DynotearsSettings() if settings.linear else NETWORK_DEFAULTS
    l1 = defaults.l1 if settings.l1 is None else settings.l1
    l2 = 0.01 if settings.l2 is None else settings.l2
    fitted: dict[bytes, SparseModel] = {}  # by their rows, so a settled regime is not refitted

    def fit_models(labels: np.ndarray, stage: str) -> list[SparseModel]:
        keys = [np.packbits(labels == regime).tobytes() for regime in range(labels.max() + 1)]
        for regime, key in enumerate(keys):
            if key in fitted:
                continue
            if settings.linear:
                fitted[key] = LinearModel(allowed, l1)
            else:
                fitted[key] = Networks(allowed, l1, l2, settings.hidden or 10, task.seed)
            progress = partial(task.monitor.progress, f"CASTOR {stage}", regime, len(keys))
            fitted[key].fit(windows[labels == regime], settings.steps or defaults.steps, progress)
        return [fitted[key] for key in keys]

    labels, probability = task.partition, None
    if labels is None:
        labels, probability = _search(rows, windows, fit_models, task, settings)
        # A row that could not be used takes the answer of the next usable one.
        following = np.searchsorted(rows[:-1], np.arange(series.n_rows))
        labels, probability = labels[following], probability[following]
    strengths = np.stack([model.strengths for model in fit_models(labels[rows], "graphs")])
    graph = thresholded(strengths, allowed, settings.threshold or defaults.threshold)
    meaning = "absolute linear coefficient" if settings.linear else "norm of first-layer weights"
    return Fit(graph, meaning, labels, probability)


def _search(
    rows: np.ndarray, windows: np.ndarray, models: FitModels, task: Task, settings: CastorSettings
) -> tuple[np.ndarray, np.ndarray]:
    """The label of each of the `rows`, and its probability."""

    def log_densities(labels: np.ndarray, iteration: int) -> np.ndarray:
        squares = [m.residuals(windows) ** 2 for m in models(labels, f"EM step {iteration + 1}")]
        return -0.5 * (np.stack(squares, axis=1) + np.log(2 * np.pi)).sum(axis=-1)

    window = settings.window or int(np.clip(len(rows) // 4, MIN_ROWS, 1000))
    if len(rows) < 2 * window and task.n_regimes is None:
        task.monitor.warn(
            f"{len(rows)} usable rows make one window of {window}, so CASTOR can find one regime "
            "only."
        )
    min_length = settings.min_length or window * 9 // 10
    schedule = Schedule(window, min_length, settings.iterations, task.n_regimes, firm_prior=True)
    found = window_em(rows, log_densities, schedule, task.monitor)
    numbers = np.arange(len(found.kept))
    if settings.merge and task.n_regimes is None:
        numbers = _merged_numbers(found.labels, windows, models)
    labels, shares = numbers[found.labels], found.posterior @ np.eye(numbers.max() + 1)[numbers]
    return labels, shares[np.arange(len(rows)), labels].clip(0, 1)


def _merged_numbers(labels: np.ndarray, windows: np.ndarray, models: FitModels) -> np.ndarray:
    """(regimes,) new numbers, equal for neighbours in time that one model explains, by BIC.

    The EM alone never gets below two regimes, since each keeps one end of the series.
    """
    numbers = np.full(labels.max() + 1, -1)
    first, *others = sorted(range(len(numbers)), key=lambda k: np.argwhere(labels == k).mean())
    numbers[first] = 0
    for regime in others:
        earlier = numbers[labels] == numbers.max()
        both = earlier | (labels == regime)
        # The two are cut apart in time, since the EM chose its labels to make them differ.
        halves = np.where(both, np.cumsum(both) > earlier.sum(), -1)
        (joint,), parts = models(np.where(both, 0, -1), "merging"), models(halves, "merging")
        apart = sum((m.residuals(windows[halves == k]) ** 2).sum(0) for k, m in enumerate(parts))
        together = (joint.residuals(windows[both]) ** 2).sum(0)
        gain = both.sum() * np.log((together + 1e-12) / (apart + 1e-12)).sum()
        penalty = ((joint.strengths > COUNTED_WEIGHT).sum() + len(together)) * np.log(both.sum())
        numbers[regime] = numbers.max() if gain < penalty else numbers.max() + 1
    return numbers


METHOD = Method(
    CastorSettings,
    fit,
    honours=dynotears.METHOD.honours | {"n_regimes"},
    tunes=dynotears.METHOD.tunes,
)
