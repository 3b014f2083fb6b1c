"""CASTOR (Rahmani and Frossard): EM over regimes, each with unit-variance Gaussian noise."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from fantom_cli.core.errors import InputError, require_between, require_positive
from fantom_cli.core.method import Fit, Method, Task
from fantom_cli.core.series import Series
from fantom_cli.methods.baselines.common import PENALISED, spread_labels
from fantom_cli.methods.baselines.dynotears import DynotearsSettings
from fantom_cli.methods.baselines.lagrangian import thresholded
from fantom_cli.methods.baselines.linear_model import LinearModel, fit_linear
from fantom_cli.methods.baselines.network_model import Networks, NetworkSquares, fit_networks
from fantom_cli.methods.baselines.units import Standardise, in_working_units
from fantom_cli.methods.regime_rows import MIN_ROWS, rows_by_regime
from fantom_cli.methods.threads import limited_threads
from fantom_cli.methods.window_em import Schedule, window_em

Model = LinearModel | Networks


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


@limited_threads()
def fit(series: Series, task: Task, settings: CastorSettings) -> Fit:
    allowed = task.knowledge.constraints(series.names, task.max_lag).allowed
    groups = rows_by_regime(series, task)
    rows = np.concatenate(groups)
    series = in_working_units(series, rows, task.max_lag, settings.standardise, task.monitor)
    windows = series.windows(rows, task.max_lag)
    regimes = _RegimeModels(windows, allowed, task, settings)
    if task.partition is None:
        schedule = _schedule(len(rows), task, settings)
        found = window_em(rows, regimes.log_densities, schedule, task.monitor)
        merged = np.arange(len(found.kept))
        if settings.merge and task.n_regimes is None:
            merged = regimes.merged_numbers(found.labels)
        own_labels = merged[found.labels]
        shares = found.posterior @ np.eye(merged.max() + 1)[merged]
        own_probability = shares[np.arange(len(rows)), own_labels].clip(0, 1)
        labels, probability = spread_labels(series.n_rows, rows, own_labels, own_probability)
    else:
        labels, probability, own_labels = task.partition, None, task.partition[rows]
    strengths = np.stack([model.strengths for model in regimes.fit(own_labels, "graphs")])
    threshold = settings.threshold or (DynotearsSettings.threshold if settings.linear else 0.3)
    graph = thresholded(strengths, allowed, threshold)
    meaning = "absolute linear coefficient" if settings.linear else "norm of first-layer weights"
    return Fit(graph, meaning, labels, probability)


def _schedule(n_rows: int, task: Task, settings: CastorSettings) -> Schedule:
    window = settings.window or int(np.clip(n_rows // 4, MIN_ROWS, 1000))
    if n_rows < 2 * window and task.n_regimes is None:
        task.monitor.warn(
            f"{n_rows} usable rows make one window of {window}, so CASTOR can find one regime only."
        )
    min_length = settings.min_length or window * 9 // 10
    return Schedule(window, min_length, settings.iterations, task.n_regimes, firm_prior=True)


class _RegimeModels:
    def __init__(
        self, windows: np.ndarray, allowed: np.ndarray, task: Task, settings: CastorSettings
    ) -> None:
        self.windows, self.allowed, self.task, self.settings = windows, allowed, task, settings
        self.fitted: dict[bytes, Model] = {}  # by their rows, so a settled regime is not refitted

    def fit(self, labels: np.ndarray, stage: str) -> list[Model]:
        n_regimes, models = labels.max() + 1, []
        for regime in range(n_regimes):
            member = labels == regime
            key = np.packbits(member).tobytes()
            if key not in self.fitted:
                self.fitted[key] = self._fit_one(self.windows[member], stage, regime, n_regimes)
            models.append(self.fitted[key])
        return models

    def log_densities(self, labels: np.ndarray, iteration: int) -> np.ndarray:
        """(rows, regimes) under Gaussian noise of variance 1."""
        models = self.fit(labels, f"EM step {iteration + 1}")
        squares = np.stack([self._squares(model) for model in models], axis=1)
        return -0.5 * (squares + np.log(2 * np.pi)).sum(axis=-1)

    def merged_numbers(self, labels: np.ndarray) -> np.ndarray:
        """(regimes,) new numbers, the same for neighbours in time that are one regime.

        The EM alone never gets below two regimes, since each keeps its own end of the series.
        """
        numbers = np.full(labels.max() + 1, -1)
        first, *others = sorted(range(len(numbers)), key=lambda k: np.argwhere(labels == k).mean())
        numbers[first] = 0
        for regime in others:
            latest = numbers.max()
            same = self._one_regime(numbers[labels] == latest, labels == regime)
            numbers[regime] = latest if same else latest + 1
        return numbers

    def _one_regime(self, earlier: np.ndarray, later: np.ndarray) -> bool:
        """By BIC, on a cut in time: the EM's own labels were chosen to make the two differ."""
        both = earlier | later
        halves = np.where(both, np.cumsum(both) > earlier.sum(), -1)
        (joint,) = self.fit(np.where(both, 0, -1), "merging")
        models = self.fit(halves, "merging")
        apart = sum(self._squares(model)[halves == k].sum(axis=0) for k, model in enumerate(models))
        together = self._squares(joint)[both].sum(axis=0)
        gain = both.sum() * np.log((together + 1e-12) / (apart + 1e-12)).sum()
        n_parameters = (joint.strengths > 0.05).sum() + len(together)
        return bool(gain < n_parameters * np.log(both.sum()))

    def _squares(self, model: Model) -> np.ndarray:
        """(rows, variables) squared residuals."""
        return (self.windows[:, 0] - model.predict(self.windows)) ** 2

    def _fit_one(self, windows: np.ndarray, stage: str, done: int, total: int) -> Model:
        settings = self.settings
        progress = partial(self.task.monitor.progress, f"CASTOR {stage}", done, total)
        if settings.linear:
            l1 = DynotearsSettings.l1 if settings.l1 is None else settings.l1
            steps = settings.steps or DynotearsSettings.steps
            return fit_linear(windows, self.allowed, l1, steps, progress)
        l1, l2 = (0.01 if value is None else value for value in (settings.l1, settings.l2))
        problem = NetworkSquares(windows, self.allowed, settings.hidden or 10, l1, l2)
        rng = np.random.default_rng(self.task.seed)
        return fit_networks(problem, settings.steps or 60, rng, progress)


METHOD = Method(
    CastorSettings,
    fit,
    honours=frozenset({"n_regimes", "known_regimes", "forbid", "instantaneous"}),
    tunes=PENALISED,
)
