"""The default training schedule: one pass, with sparsity and acyclicity ramped up."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from fantom_cli.core.errors import FitError
from fantom_cli.core.monitor import Monitor
from fantom_cli.methods.fantom.settings import EngineSettings
from fantom_cli.methods.fantom.variational.acyclicity import log_cyclicity
from fantom_cli.methods.fantom.variational.batches import Batches
from fantom_cli.methods.fantom.variational.model import StructuralModel
from fantom_cli.methods.fantom.variational.optimiser import AdamW

_FROZEN_GRAPH = 0.1  # share of the steps in which only the networks learn
_FREE_CYCLES = 0.3  # share of the steps before cycles cost anything
_GRAPH_TRAVEL = 30.0  # how far a logit can move over the whole pass
_WEIGHT_DECAY = 0.3
_REPORT_EVERY = 20


def train_ramp(
    model: StructuralModel, batches: Batches, settings: EngineSettings, monitor: Monitor
) -> None:
    device = batches.windows.device
    schedule = _schedule(settings).to(device)
    current, loss = schedule[0].clone(), torch.zeros((), device=device)
    network_rate, graph_rate, sparsity, cycle_cost = current.unbind()
    networks = AdamW([*model.mechanism.parameters()], network_rate, _WEIGHT_DECAY)
    noise_and_graph = [AdamW([model.posterior.logits], graph_rate)]
    if shapes := [*model.noise.parameters()]:
        noise_and_graph.append(AdamW(shapes, network_rate))

    def step() -> None:
        graph = model.posterior.sample(settings.temperature)
        misfit = -model.log_density(batches.draw(), graph).mean(2).sum(1)
        total = misfit + model.posterior.divergence(sparsity) / batches.n_rows
        (total + cycle_cost * log_cyclicity(graph[:, 0])).sum().backward()
        for optimiser in (networks, *noise_and_graph):
            optimiser.step()
        loss.copy_(total.detach().mean())

    advance = _captured(step) if device.type == "cuda" else step
    for index, values in enumerate(schedule, start=1):
        current.copy_(values)
        advance()
        if index % _REPORT_EVERY == 0 or index == settings.steps:
            if not math.isfinite(value := loss.item()):
                raise FitError(f"The loss became {value} by step {index}: lower learning_rate.")
            monitor.record("loss", value)
            monitor.progress("learning graphs", index, settings.steps)


def _schedule(settings: EngineSettings) -> Tensor:
    """(steps, 4): the networks' rate, the graph's rate, the cost of an edge, and that of cycles."""
    time = torch.linspace(0, 1, settings.steps)
    network_rate = settings.learning_rate * (4 * (1.05 - time)).clamp(max=1)
    graph_rate = min(_GRAPH_TRAVEL / settings.steps, 0.3) * (time >= _FROZEN_GRAPH)
    sparsity = settings.sparsity * (0.1 + 0.9 * time)
    late = (time - _FREE_CYCLES) / (1 - _FREE_CYCLES)
    return torch.stack([network_rate, graph_rate, sparsity, (late >= 0) * 10 ** (3 * late - 3)], 1)


def _captured(step: Callable[[], None]) -> Callable[[], None]:
    """`step` as one CUDA graph: its kernels are too small to repay being launched one by one."""
    warm_up = torch.cuda.Stream()
    warm_up.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(warm_up):
        for _ in range(3):
            step()
    torch.cuda.current_stream().wait_stream(warm_up)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return graph.replay
