"""The published model's weights in a run's `model.npz`, and the network that they give again."""

from typing import NamedTuple

import numpy as np
import torch

from fantom_cli.core.errors import InputError
from fantom_cli.core.knowledge import Constraints
from fantom_cli.core.method import Task
from fantom_cli.core.result import Result
from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.settings import EngineSettings
from fantom_cli.methods.fantom.variational.model import StructuralModel
from fantom_cli.methods.fantom.variational.training import NETWORK, Outcome, seeded

_SHAPING = ("mechanism", "noise", "hidden", "bins", "bound", "flow")


class Network(NamedTuple):
    """`model` takes the columns `names`, less `mean` and over `deviation`, each (variables,)."""

    model: StructuralModel  # its first axis has the result's regimes
    names: tuple[str, ...]
    mean: np.ndarray
    deviation: np.ndarray


def arrays_of(learned: Outcome, series: Series, task: Task) -> dict[str, np.ndarray] | None:
    """None after a checkpoint that kept only the scores."""
    if not (
        weights := {name: array for name, array in learned.items() if name.startswith(NETWORK)}
    ):
        return None
    known = task.knowledge.constraints(series.names, task.max_lag)
    return weights | {
        "network_names": np.array(series.names),
        "network_mean": np.nanmean(series.values, 0),
        "network_deviation": np.nanstd(series.values, 0),
        "network_allowed": known.allowed,
        "network_required": known.required,
        "regime_numbers": np.arange(len(learned["scores"])),
    }


def stored_network(result: Result) -> Network:
    if "network_names" not in (arrays := result.model or {}):
        raise InputError("This result holds no network: fit with method=fantom_paper or rhino.")
    order = np.argsort(arrays["regime_numbers"])[: result.regimes["regime"].nunique()]
    shaping = {name: result.run["config"]["method"][name] for name in _SHAPING}
    if shaping["flow"] is not None:
        del shaping["noise"]
    required = arrays["network_required"]
    known = Constraints(arrays["network_allowed"], required, required.max(0))
    with seeded(result.run["config"]["seed"], "cpu"):
        model = StructuralModel(len(order), known, EngineSettings(refine=False, **shaping))
    for name, weight in model.learned().items():
        weight.data = torch.from_numpy(arrays[NETWORK + name][order])
    names = tuple(arrays["network_names"].tolist())
    return Network(model, names, arrays["network_mean"], arrays["network_deviation"])
