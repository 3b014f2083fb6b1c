"""Fits one structural model to each set of rows: the M-step."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import numpy as np
import torch

from fantom_cli.core.knowledge import Constraints
from fantom_cli.core.method import Task
from fantom_cli.methods.fantom.settings import EngineSettings
from fantom_cli.methods.fantom.variational.batches import Batches
from fantom_cli.methods.fantom.variational.lagrangian import train_lagrangian
from fantom_cli.methods.fantom.variational.model import StructuralModel
from fantom_cli.methods.fantom.variational.ramp import train_ramp
from fantom_cli.methods.threads import limited_threads

NETWORK = "network."  # before the name of each weight
Outcome = dict[str, np.ndarray]  # the edges' `scores` and the weights, each by model


@contextmanager
def seeded(seed: int, device: str) -> Iterator[None]:
    """Sets PyTorch's seed, threads and current GPU, which afterwards are as the caller had them."""
    gpus = [device] if device.startswith("cuda") else []
    with limited_threads(), torch.random.fork_rng(devices=gpus), ExitStack() as selected:
        torch.default_generator.manual_seed(seed)
        if gpus:
            selected.enter_context(torch.cuda.device(device))
            torch.cuda.manual_seed(seed)
        yield


def train_models(
    windows: Sequence[np.ndarray], constraints: Constraints, task: Task, settings: EngineSettings
) -> StructuralModel:
    """`windows` holds each model's own rows, as (rows, lags, variables)."""
    model = StructuralModel(len(windows), constraints, settings).to(task.device)
    train = train_lagrangian if settings.acyclicity == "lagrangian" else train_ramp
    train(model, Batches(windows, settings.batch_size, task.device), settings, task.monitor)
    return model


def outcome(model: StructuralModel) -> Outcome:
    weights = {NETWORK + name: w.detach().cpu().numpy() for name, w in model.learned().items()}
    return {"scores": edge_probabilities(model)} | weights


def edge_probabilities(model: StructuralModel) -> np.ndarray:
    """(models, lags, cause, effect)."""
    with torch.no_grad():
        return model.posterior.probabilities().cpu().double().numpy()
