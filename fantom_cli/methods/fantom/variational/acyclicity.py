"""How far a graph is from acyclic."""

import torch
from torch import Tensor

from fantom_cli.methods.fantom.variational.recipe import squarings


def log_cyclicity(adjacency: Tensor) -> Tensor:
    """(models,) log(1 + h) for (models, d, d), where h = tr((I + A/n)^n) - d and n >= d.

    h is 0 exactly on acyclic graphs, and tends to tr(exp A) - d as n grows. Repeated squaring with
    rescaling neither overflows on hundreds of variables nor waits on the host as `matrix_exp` does.
    """
    n_variables = adjacency.shape[-1]
    count = squarings(n_variables)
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
