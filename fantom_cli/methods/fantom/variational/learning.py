"""The first stage of the graphs: edge probabilities learned by variational descent."""

from collections.abc import Sequence

import numpy as np

from fantom_cli.core.graph import leads_to, strongest_acyclic
from fantom_cli.core.knowledge import Constraints
from fantom_cli.core.method import Task
from fantom_cli.methods.fantom.settings import EngineSettings
from fantom_cli.methods.fantom.structure.search import MAX_PARENTS
from fantom_cli.methods.fantom.variational.fused.descent import fused_probabilities, is_fused
from fantom_cli.methods.threads import limited_threads

_CHECKPOINT = "learned graphs"


def learn_graphs(
    windows: Sequence[np.ndarray], constraints: Constraints, task: Task, settings: EngineSettings
) -> np.ndarray:
    """(models, lags, cause, effect), in one batch from each model's (rows, lags, variables)."""
    if (saved := task.monitor.load_checkpoint(_CHECKPOINT)) is not None:
        if saved["scores"].shape == (len(windows), *constraints.allowed.shape):
            return saved["scores"]
        task.monitor.refuse_checkpoint(_CHECKPOINT)
    if is_fused(settings, task.device):
        scores = fused_probabilities(windows, constraints, task, settings)
    else:
        from fantom_cli.methods.fantom.variational import training  # PyTorch takes seconds to load

        with limited_threads(), training.seeded(task.seed, task.device):
            model = training.train_models(windows, constraints, task, settings)
            scores = training.edge_probabilities(model)
    if task.monitor.checkpoint_due():
        task.monitor.save_checkpoint(_CHECKPOINT, {"scores": scores})
    return scores


def chosen_edges(scores: np.ndarray, constraints: Constraints, threshold: float) -> np.ndarray:
    """Booleans shaped like `scores` (models, lags, cause, effect), acyclic at lag 0."""
    edges = (scores > threshold) & constraints.allowed | constraints.required
    for graph, own in zip(edges, scores, strict=True):
        graph[0] = strongest_acyclic(own[0] + 2 * constraints.required[0], graph[0])
        for cause, effect in np.argwhere(constraints.required_at_some_lag & ~graph.any(0)):
            open_lags = constraints.allowed[:, cause, effect].copy()
            open_lags[0] &= not leads_to(graph[0], effect, cause)
            graph[np.where(open_lags, own[:, cause, effect], -1).argmax(), cause, effect] = True
    return edges


def first_guess(scores: np.ndarray, constraints: Constraints) -> np.ndarray:
    """The likely edges, at the lags of `constraints`, but no more than the refinement takes."""
    scores = scores[:, : len(constraints.allowed)]
    further = len(constraints.allowed) - scores.shape[1]
    scores = np.pad(scores, ((0, 0), (0, further), (0, 0), (0, 0)))
    flat = scores.reshape(len(scores), -1, scores.shape[-1])
    rank = (-flat).argsort(1).argsort(1).reshape(scores.shape)
    return chosen_edges(scores * (rank < MAX_PARENTS), constraints, 0.5)
