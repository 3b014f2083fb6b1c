"""The paper's temporal graph network (Eq. 4), whose weights all variables share."""

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, leaky_relu_


def _uniform(fan_in: int, *shape: int) -> nn.Parameter:
    return nn.Parameter((2 * torch.rand(shape) - 1) / fan_in**0.5)


class NormalisedLinear(nn.Module):
    """The gain and offset of a layer normalisation, then a linear layer, for each model."""

    def __init__(self, n_models: int, n_inputs: int, n_outputs: int) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.ones(n_models, n_inputs, 1))
        self.offset = nn.Parameter(torch.zeros(n_models, 1, n_inputs))
        self.weight = _uniform(n_inputs, n_models, n_inputs, n_outputs)
        self.bias = _uniform(n_inputs, n_models, 1, n_outputs)

    def folded(self) -> tuple[Tensor, Tensor]:
        """One weight (models, inputs, outputs) and bias: no pass over the rows for the gain."""
        return self.gain * self.weight, torch.baddbmm(self.bias, self.offset, self.weight)

    def forward(self, normalised: Tensor) -> Tensor:
        """(models, rows, inputs) to (models, rows, outputs)."""
        weight, bias = self.folded()
        return torch.baddbmm(bias, normalised, weight)


class Block(nn.Module):
    """Two hidden layers, the second residual, on each node's input and that node's embedding.

    The caller multiplies the input by `first`, and applies as much of `last` as it needs.
    """

    def __init__(self, n_models: int, width: int, hidden: int, n_outputs: int) -> None:
        super().__init__()
        self.first = _uniform(2 * width, n_models, width, hidden)
        self.from_embedding = _uniform(2 * width, n_models, width, hidden)
        self.first_bias = _uniform(2 * width, n_models, 1, hidden)
        self.second = NormalisedLinear(n_models, hidden, hidden)
        self.last = NormalisedLinear(n_models, hidden, n_outputs)

    def bias(self, embeddings: Tensor) -> Tensor:
        """(models, nodes, 1, hidden): the embedding's part of the first layer, in every row."""
        return torch.baddbmm(self.first_bias, embeddings, self.from_embedding)[:, :, None]

    def forward(self, first_layer: Tensor) -> Tensor:
        """(models, nodes, rows, hidden) to the input of `last`, (models, nodes * rows, hidden)."""
        state = leaky_relu_(first_layer).flatten(1, 2)
        state = state + leaky_relu_(self.second(layer_norm(state, state.shape[-1:])))
        return layer_norm(state, state.shape[-1:])


class TemporalGraphNetwork(nn.Module):
    """psi(sum over lag, j of A[lag, j, i] * theta(x[lag, j], e[lag, j]), e[0, i]), for every i.

    Lags under `first_lag` send no message.
    """

    def __init__(
        self, shape: tuple[int, int, int], hidden: int, n_outputs: int, first_lag: int = 0
    ) -> None:
        """`shape` is (models, lags, variables)."""
        super().__init__()
        n_models, _, n_variables = shape
        self.first_lag = first_lag
        self.embeddings = nn.Parameter(0.01 * torch.randn(*shape, n_variables))
        self.theta = Block(n_models, n_variables, hidden, n_variables)
        self.psi = Block(n_models, n_variables, hidden, n_outputs)

    def forward(self, windows: Tensor, adjacency: Tensor) -> Tensor:
        """The input of `psi.last`, (models, variables, rows, hidden).

        `windows` is (models, rows, lags, variables) and `adjacency` (models, lags, cause, effect).
        """
        n_models, n_rows, n_lags, n_variables = windows.shape
        lags, n_sending = slice(self.first_lag, None), n_lags - self.first_lag
        values = windows[:, :, lags].flatten(2).mT.contiguous()[..., None]
        # x[lag, j] enters in slot j of a vector of zeros, so it meets row j of the weights alone.
        slots = self.theta.first.repeat(1, n_sending, 1)[:, :, None]
        bias = self.theta.bias(self.embeddings[:, lags].flatten(1, 2))
        messages = self.theta.last(self.theta(torch.addcmul(bias, values, slots)))
        messages = messages.view(n_models, n_sending * n_variables, n_rows * n_variables)
        received = adjacency[:, lags].flatten(1, 2).mT @ messages
        first_layer = received.view(n_models, -1, n_variables) @ self.psi.first
        by_variable = (n_variables, n_rows)
        first_layer = first_layer.unflatten(1, by_variable) + self.psi.bias(self.embeddings[:, 0])
        return self.psi(first_layer).unflatten(1, by_variable)


class SharedNetwork(nn.Module):
    """The mean of Eq. 4. Its scale is one number a variable: the first affine map of the flow."""

    def __init__(self, n_models: int, n_lags: int, n_variables: int, hidden: int) -> None:
        super().__init__()
        self.network = TemporalGraphNetwork((n_models, n_lags, n_variables), hidden, n_variables)
        self.edge_weights = nn.Parameter(torch.zeros(n_models, n_lags, n_variables, n_variables))
        self.log_scale = nn.Parameter(torch.zeros(n_models, n_variables, 1))

    def forward(self, windows: Tensor, graph: Tensor) -> tuple[Tensor, Tensor]:
        """Location and log-scale, each (models, variables, rows)."""
        features = self.network(windows, graph * self.edge_weights)
        # Variable i keeps output i, so the others are never computed.
        weight, bias = self.network.psi.last.folded()
        location = (features * weight.mT.contiguous()[:, :, None]).sum(3) + bias.mT
        return location, self.log_scale.expand_as(location)
