"""The variational posterior over graphs, for several models at once."""

import torch
from torch import Tensor, nn

from fantom_cli.core.knowledge import Constraints
from fantom_cli.methods.fantom.variational.recipe import logit_offsets


class GraphPosterior(nn.Module):
    """Each lagged edge is a Bernoulli variable; each pair at lag 0 is i to j, j to i or neither.

    Graphs are (models, max_lag + 1, cause, effect).
    """

    def __init__(self, n_models: int, constraints: Constraints) -> None:
        super().__init__()
        self.offset = nn.Buffer(torch.as_tensor(logit_offsets(constraints)))
        # Relative to "no edge", whose logit is 0.
        self.logits = nn.Parameter(torch.zeros(n_models, *self.offset.shape))

    def probabilities(self) -> Tensor:
        return self._normalise(self.logits + self.offset)

    def sample(self, temperature: float) -> Tensor:
        """A hard Gumbel sample that carries the gradient of its relaxation."""
        present, absent = (
            -torch.empty_like(self.logits.expand(2, -1, -1, -1, -1)).exponential_().log()
        )
        # The two directions of a pair compete with one and the same "neither".
        neither = absent[:, :1].triu(1)
        absent = torch.cat([neither + neither.mT, absent[:, 1:]], dim=1)
        noisy = self.logits + self.offset + (present - absent).nan_to_num(0.0, 30.0, -30.0)
        rival = torch.cat([noisy[:, :1].mT.clamp(min=0), torch.zeros_like(noisy[:, 1:])], dim=1)
        soft = self._normalise(noisy / temperature)
        return (noisy > rival).float() + (soft - soft.detach())

    def divergence(self, sparsity: float | Tensor) -> Tensor:
        """(models,) the expected cost of the edges, less the entropy."""
        present = self.probabilities()
        neither = 1 - present[:, 0] - present[:, 0].mT
        entropy = (
            _surprise(present).sum((1, 2, 3))
            + _surprise(1 - present[:, 1:]).sum((1, 2, 3))
            + _surprise(neither).sum((1, 2)) / 2
        )
        return sparsity * present.sum((1, 2, 3)) - entropy

    @staticmethod
    def _normalise(logits: Tensor) -> Tensor:
        reverse = nn.functional.softplus(logits[:, :1].mT)
        return torch.cat([logits[:, :1] - reverse, logits[:, 1:]], dim=1).sigmoid()


def _surprise(probability: Tensor) -> Tensor:
    return -probability * probability.clamp(min=1e-7).log()
