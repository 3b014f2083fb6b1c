"""AdamW with its rate in a tensor."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from fantom_cli.methods.fantom.variational.recipe import ADAM_BETAS, ADAM_EPSILON


class AdamW:
    """PyTorch's functional form, since its optimiser class spends seconds importing a compiler."""

    def __init__(self, parameters: Sequence[Tensor], rate: Tensor, decay: float = 0.0) -> None:
        self.parameters, self.rate, self.decay = list(parameters), rate, decay
        self.means = [torch.zeros_like(parameter) for parameter in parameters]
        self.squares = [torch.zeros_like(parameter) for parameter in parameters]
        self.counts = [torch.zeros((), device=rate.device) for _ in parameters]

    @torch.no_grad()
    def step(self) -> None:
        """Apply the gradients, and clear them."""
        adamw(
            self.parameters,
            [parameter.grad for parameter in self.parameters],  # type: ignore[misc]
            self.means,
            self.squares,
            [],
            self.counts,
            fused=True,
            capturable=self.rate.is_cuda,
            lr=self.rate,
            beta1=ADAM_BETAS[0],
            beta2=ADAM_BETAS[1],
            weight_decay=self.decay,
            eps=ADAM_EPSILON,
            amsgrad=False,
            maximize=False,
        )
        for parameter in self.parameters:
            parameter.grad = None
