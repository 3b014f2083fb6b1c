"""The paper's regime search: graphs are learned afresh in every M-step of a hard EM."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import torch

from fantom_cli.core.knowledge import Constraints
from fantom_cli.core.method import Task
from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.settings import EngineSettings
from fantom_cli.methods.fantom.variational.model import StructuralModel
from fantom_cli.methods.fantom.variational.training import Outcome, outcome, seeded, train_models
from fantom_cli.methods.window_em import Schedule, window_em

_PAPER_WINDOW = 1000
_EARLY_ITERATIONS = 2  # these train on a shorter schedule, unless they are the last
_HELD_OUT = 10  # one row in this many
_DISTINCT = 0.3  # the mean lead over the rows, in standard deviations
_LARGEST_LEAD = 30.0  # nats of one row, so that no outlier decides
_NODES_AT_ONCE = 50_000  # bounds the E-step's memory


def search_time_prior(
    series: Series, constraints: Constraints, task: Task, settings: EngineSettings
) -> tuple[np.ndarray, np.ndarray, Outcome]:
    """Labels (rows,), their probability (rows,), and each regime's model.

    `series` is standardised. An unusable row has the label -1.
    """
    rows = series.usable_rows(task.max_lag)
    windows = series.windows(rows, task.max_lag)
    schedule = _schedule(len(rows), task, settings)
    found: Outcome = {}

    def fit_regimes(labels: np.ndarray, iteration: int) -> np.ndarray:
        # A seed for each iteration, so that a resumed search repeats an unbroken one.
        seed = int(np.random.SeedSequence([task.seed, iteration]).generate_state(1)[0])
        merging = settings.merge and task.n_regimes is None and iteration < schedule.iterations - 1
        members = [np.flatnonzero(labels == regime) for regime in range(labels.max() + 1)]
        held_out = [part[_HELD_OUT - 1 :: _HELD_OUT] if merging else part[:0] for part in members]
        training = [windows[np.setdiff1d(*pair)] for pair in zip(members, held_out, strict=True)]
        early = iteration < min(_EARLY_ITERATIONS, schedule.iterations - 1)
        with seeded(seed, task.device):
            model = train_models(
                training, constraints, task, _shortened(settings) if early else settings
            )
            log_density = row_log_densities(model, windows)
        found.update(outcome(model))
        log_density[:, repeated_regimes(log_density, held_out)] = -np.inf
        return log_density

    assignment = window_em(rows, fit_regimes, schedule, task.monitor)
    labels, probability = np.full(series.n_rows, -1), np.full(series.n_rows, np.nan)
    labels[rows], probability[rows] = assignment.labels, assignment.probability
    return labels, probability, {name: part[assignment.kept] for name, part in found.items()}


def repeated_regimes(log_density: np.ndarray, held_out: list[np.ndarray]) -> list[int]:
    """The worse of any two regimes that explain each other's held-out rows about as well.

    A network remembers its own rows, so two windows of one regime could each keep theirs for ever.
    """

    def lead(regime: int, other: int) -> float:
        rows = log_density[held_out[regime]]
        margins = (rows[:, regime] - rows[:, other]).clip(-_LARGEST_LEAD, _LARGEST_LEAD)
        return margins.mean() / (margins.std() + 1e-9) if len(rows) > 1 else np.inf

    leads = {pair: lead(*pair) for pair in permutations(range(len(held_out)), 2)}
    repeated: list[int] = []
    for regime, other in sorted(leads, key=leads.__getitem__):
        alike = max(leads[regime, other], leads[other, regime]) < _DISTINCT
        if alike and regime not in repeated and other not in repeated:
            repeated.append(regime)
    return repeated


@torch.no_grad()
def row_log_densities(model: StructuralModel, windows: np.ndarray) -> np.ndarray:
    """(rows, models) for `windows` (rows, lags, variables), under each model's likely edges."""
    graph = (model.posterior.probabilities() > 0.5).float()
    rows = torch.as_tensor(windows, dtype=torch.float32, device=graph.device)
    densities = [
        model.log_density(chunk.expand(len(graph), -1, -1, -1), graph).double().sum(1)
        for chunk in rows.split(max(_NODES_AT_ONCE // graph[..., 0].numel(), 1))
    ]
    return torch.cat(densities, dim=1).T.cpu().numpy()


def _schedule(n_rows: int, task: Task, settings: EngineSettings) -> Schedule:
    shortest = settings.min_regime_length
    window = settings.window or max(min(_PAPER_WINDOW, n_rows // 3), shortest or 1)
    one_window = task.n_regimes is None and n_rows < 2 * window
    if one_window:
        task.monitor.warn(
            f"The {n_rows} usable rows hold only one window of {window}, so no second regime can "
            "be found: lower window or min_regime_length."
        )
    if one_window or task.n_regimes == 1:
        return Schedule(n_rows, min_length=1, iterations=1)
    return Schedule(window, shortest or 9 * window // 10, settings.iterations, task.n_regimes)


def _shortened(settings: EngineSettings) -> EngineSettings:
    if settings.acyclicity != "lagrangian":
        return settings
    rounds, round_steps = max(settings.rounds // 2, 1), max(2 * settings.round_steps // 3, 1)
    return replace(settings, rounds=rounds, round_steps=round_steps)
