"""The default training schedule: one pass, with sparsity and acyclicity ramped up."""

from collections.abc import Callable

import torch
from torch import Tensor

from fantom_cli.core.monitor import Monitor
from fantom_cli.methods.fantom.settings import EngineSettings
from fantom_cli.methods.fantom.variational import recipe
from fantom_cli.methods.fantom.variational.batches import Batches
from fantom_cli.methods.fantom.variational.capture import captured
from fantom_cli.methods.fantom.variational.model import StructuralModel
from fantom_cli.methods.fantom.variational.optimiser import Adam


def train_ramp(
    model: StructuralModel, batches: Batches, settings: EngineSettings, monitor: Monitor
) -> None:
    device = batches.windows.device
    schedule = torch.as_tensor(recipe.ramp_schedule(settings), dtype=torch.float32, device=device)
    current, loss = schedule[0].clone(), torch.zeros((), device=device)
    step = ramp_step(model, batches, settings.temperature, current, loss)
    if device.type == "cuda":
        step = captured(step, device, monitor)
    for done, values in enumerate(schedule, start=1):
        current.copy_(values)
        step()
        if recipe.report_due(done, settings.steps):
            recipe.report(loss.item(), done, settings.steps, monitor)


def ramp_step(
    model: StructuralModel, batches: Batches, temperature: float, current: Tensor, loss: Tensor
) -> Callable[[], None]:
    """A step that never waits for the host: it reads `current` (4,) and writes `loss` ()."""
    network_rate, graph_rate, sparsity, cycle_cost = current.unbind()
    adam = Adam(model, recipe.ADAM_BETAS)

    def step() -> None:
        graph = model.posterior.sample(temperature)
        misfit = -model.log_density(batches.draw(), graph).mean(2).sum(1)
        total = misfit + model.posterior.divergence(sparsity) / batches.n_rows
        penalised = total + cycle_cost * log_cyclicity(graph[:, 0])
        adam.step(penalised.sum(), network_rate, graph_rate, recipe.WEIGHT_DECAY)
        loss.copy_(total.detach().mean())

    return step


def log_cyclicity(adjacency: Tensor) -> Tensor:
    """(models,) log(1 + h) for (models, d, d), where h = tr((I + A/n)^n) - d and n >= d.

    h is 0 exactly on acyclic graphs, and tends to tr(exp A) - d as n grows. Repeated squaring with
    rescaling neither overflows on hundreds of variables nor waits on the host as `matrix_exp` does.
    """
    n_variables = adjacency.shape[-1]
    count = recipe.squarings(n_variables)
    identity = torch.eye(n_variables, dtype=adjacency.dtype, device=adjacency.device)
    power = identity + adjacency / 2**count
    log_scale = torch.zeros_like(adjacency[:, 0, 0])
    for _ in range(count):
        power = power @ power
        scale = power.detach().diagonal(dim1=1, dim2=2).amax(1)
        power = power / scale[:, None, None]
        log_scale = 2 * log_scale + scale.log()
    trace = power.diagonal(dim1=1, dim2=2).sum(1)
    return log_scale + (trace - (n_variables - 1) * (-log_scale).exp()).log()
