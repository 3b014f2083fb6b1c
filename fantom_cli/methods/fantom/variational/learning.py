"""The published way to the graphs: edge probabilities learned by variational descent."""

from collections.abc import Iterator, Sequence

import numpy as np

from fantom_cli.core.graph import Kind, RegimeGraphs
from fantom_cli.core.method import Task
from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.settings import EngineSettings
from fantom_cli.methods.fantom.variational import training

MEANING = "the variational posterior probability of the edge"
_CHECKPOINT = "learned graphs"


def variational_graphs(
    series: Series,
    draws: Sequence[Sequence[np.ndarray]],
    task: Task,
    settings: EngineSettings,
) -> Iterator[RegimeGraphs]:
    """For each draw of the regimes' rows, from one batch."""
    scores = learn_graphs(series, [regime for rows in draws for regime in rows], task, settings)[
        "scores"
    ]
    return (chosen_graphs(drawn, series, task, settings) for drawn in np.split(scores, len(draws)))


def chosen_graphs(
    scores: np.ndarray, series: Series, task: Task, settings: EngineSettings
) -> RegimeGraphs:
    known = task.knowledge.constraints(series.names, task.max_lag)
    edges = known.chosen(scores, settings.threshold) * int(Kind.DIRECTED)
    return RegimeGraphs(edges, np.where(known.allowed, scores, np.nan), settings.threshold)


def learn_graphs(
    series: Series, rows: Sequence[np.ndarray], task: Task, settings: EngineSettings
) -> training.Outcome:
    """A model for each set of `rows`, in one batch."""
    constraints = task.knowledge.constraints(series.names, task.max_lag)
    standard = series.standardised()
    windows = [standard.windows(regime, task.max_lag) for regime in rows]
    if (saved := task.monitor.load_checkpoint(_CHECKPOINT)) is not None:
        if saved["scores"].shape == (len(windows), *constraints.allowed.shape):
            return saved
        task.monitor.refuse_checkpoint(_CHECKPOINT)
    with training.seeded(task.seed, task.device):
        found = training.outcome(training.train_models(windows, constraints, task, settings))
    if task.monitor.checkpoint_due():
        task.monitor.save_checkpoint(_CHECKPOINT, found)
    return found
