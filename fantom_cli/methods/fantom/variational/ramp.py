"""The default training schedule: one pass, with sparsity and acyclicity ramped up."""

from collections.abc import Callable

import torch
from torch import Tensor

from fantom_cli.core.monitor import Monitor
from fantom_cli.methods.fantom.settings import EngineSettings
from fantom_cli.methods.fantom.variational.acyclicity import log_cyclicity
from fantom_cli.methods.fantom.variational.batches import Batches
from fantom_cli.methods.fantom.variational.capture import captured
from fantom_cli.methods.fantom.variational.model import StructuralModel
from fantom_cli.methods.fantom.variational.optimiser import AdamW
from fantom_cli.methods.fantom.variational.recipe import (
    WEIGHT_DECAY,
    ramp_schedule,
    report,
    report_due,
)


def train_ramp(
    model: StructuralModel, batches: Batches, settings: EngineSettings, monitor: Monitor
) -> None:
    device = batches.windows.device
    schedule = torch.as_tensor(ramp_schedule(settings), dtype=torch.float32, device=device)
    current, loss = schedule[0].clone(), torch.zeros((), device=device)
    step = ramp_step(model, batches, settings.temperature, current, loss)
    if device.type == "cuda":
        step = captured(step, device, monitor)
    for done, values in enumerate(schedule, start=1):
        current.copy_(values)
        step()
        if report_due(done, settings.steps):
            report(loss.item(), done, settings.steps, monitor)


def ramp_step(
    model: StructuralModel, batches: Batches, temperature: float, current: Tensor, loss: Tensor
) -> Callable[[], None]:
    """A step that never waits for the host: it reads `current` (4,) and writes `loss` ()."""
    network_rate, graph_rate, sparsity, cycle_cost = current.unbind()
    optimisers = [
        AdamW([*model.mechanism.parameters()], network_rate, WEIGHT_DECAY),
        AdamW([model.posterior.logits], graph_rate),
    ]
    if shapes := [*model.noise.parameters()]:
        optimisers.append(AdamW(shapes, network_rate))

    def step() -> None:
        model.zero_grad()  # a capture that broke off leaves gradients that were never computed
        graph = model.posterior.sample(temperature)
        misfit = -model.log_density(batches.draw(), graph).mean(2).sum(1)
        total = misfit + model.posterior.divergence(sparsity) / batches.n_rows
        (total + cycle_cost * log_cyclicity(graph[:, 0])).sum().backward()
        for optimiser in optimisers:
            optimiser.step()
        loss.copy_(total.detach().mean())

    return step
