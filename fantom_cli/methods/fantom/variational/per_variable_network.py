"""The default mechanism: a small network of its own for each variable."""

import torch
from torch import Tensor, nn

from fantom_cli.methods.fantom.variational.recipe import LOG_SCALE_BOUND


class PerVariableNetwork(nn.Module):
    """Two residual SiLU layers. The graph multiplies the first, so a non-parent has no effect."""

    def __init__(self, n_models: int, n_lags: int, n_variables: int, hidden: int) -> None:
        super().__init__()
        networks, inputs = n_models * n_variables, n_lags * n_variables
        first = torch.randn(n_models, n_variables, hidden, inputs)
        self.first = nn.Parameter(0.5 * first / inputs**0.5)
        self.first_bias = nn.Parameter(0.5 * torch.randn(n_models, n_variables * hidden, 1))
        self.second = nn.Parameter(torch.randn(networks, hidden, hidden) / hidden**0.5)
        self.second_bias = nn.Parameter(torch.zeros(networks, hidden, 1))
        self.last = nn.Parameter(torch.zeros(networks, 2, hidden))
        self.last_bias = nn.Parameter(torch.zeros(networks, 2, 1))

    def forward(self, windows: Tensor, graph: Tensor) -> tuple[Tensor, Tensor]:
        """Location and log-scale, each (models, variables, rows).

        `windows` is (models, rows, lags, variables) and `graph` (models, lags, cause, effect).
        """
        n_models, n_rows, _, n_variables = windows.shape
        weights = (self.first * graph.flatten(1, 2).mT[:, :, None]).flatten(1, 2)
        state = torch.baddbmm(self.first_bias, weights, windows.flatten(2).mT)
        state = nn.functional.silu(state).view(n_models * n_variables, -1, n_rows)
        state = state + nn.functional.silu(torch.baddbmm(self.second_bias, self.second, state))
        outputs = torch.baddbmm(self.last_bias, self.last, state)
        location, log_scale = outputs.view(n_models, n_variables, 2, n_rows).unbind(2)
        return location, LOG_SCALE_BOUND * (log_scale / LOG_SCALE_BOUND).tanh()
