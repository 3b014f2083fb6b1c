"""The published way to the graphs: edge probabilities learned by variational descent."""

from collections.abc import Iterator, Sequence

import numpy as np

from fantom_cli.core.graph import Kind, RegimeGraphs
from fantom_cli.core.knowledge import Constraints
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
    scores: np.ndarray | None = None,
) -> Iterator[RegimeGraphs]:
    """For each draw of the regimes' rows, from one batch unless its `scores` are given."""
    known, standard = task.knowledge.constraints(series.names, task.max_lag), series.standardised()
    if scores is None:
        windows = [standard.windows(own, task.max_lag) for rows in draws for own in rows]
        scores = learn_graphs(windows, known, task, settings)
    for own in np.split(scores, len(draws)):
        edges = known.chosen(own, settings.threshold) * int(Kind.DIRECTED)
        yield RegimeGraphs(edges, np.where(known.allowed, own, np.nan), settings.threshold)


def learn_graphs(
    windows: Sequence[np.ndarray], constraints: Constraints, task: Task, settings: EngineSettings
) -> np.ndarray:
    """(models, lags, cause, effect), in one batch from each model's (rows, lags, variables)."""
    if (saved := task.monitor.load_checkpoint(_CHECKPOINT)) is not None:
        if saved["scores"].shape == (len(windows), *constraints.allowed.shape):
            return saved["scores"]
        task.monitor.refuse_checkpoint(_CHECKPOINT)
    with training.seeded(task.seed, task.device):
        scores = training.edge_probabilities(
            training.train_models(windows, constraints, task, settings)
        )
    if task.monitor.checkpoint_due():
        task.monitor.save_checkpoint(_CHECKPOINT, {"scores": scores})
    return scores
