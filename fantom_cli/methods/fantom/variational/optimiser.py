"""PyTorch's Adam (Kingma and Ba, 2015) with a rate for each model of a batch."""

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from fantom_cli.methods.fantom.variational.model import StructuralModel


class Adam(nn.Module):
    """`torch.optim` has a rate only for whole tensors, so its step of rate 1 is scaled here."""

    def __init__(self, model: StructuralModel, betas: tuple[float, float] = (0.9, 0.999)) -> None:
        super().__init__()
        self.targets, self.betas = model.learned(), betas
        n_models = len(model.posterior.logits)
        self.sizes = [target.numel() // n_models for target in self.targets.values()]
        self.mean = nn.Buffer(model.posterior.logits.new_zeros(n_models, sum(self.sizes)))
        self.square = nn.Buffer(torch.zeros_like(self.mean))
        self.count = nn.Buffer(self.mean.new_zeros(()))

    def step(self, loss: Tensor, rate: Tensor, graph_rate: Tensor, decay: float = 0.0) -> None:
        """The rates are () or (models, 1). `decay` is AdamW's, of the mechanisms alone."""
        gradients = torch.autograd.grad(loss, [*self.targets.values()])
        gradient = torch.cat([part.reshape(len(self.mean), -1) for part in gradients], dim=1)
        moves, (beta1, beta2) = torch.zeros_like(gradient), self.betas
        adam(
            [moves], [gradient], [self.mean], [self.square], [], [self.count], fused=True,
            capturable=moves.is_cuda, lr=1.0, beta1=beta1, beta2=beta2, eps=1e-8,
            weight_decay=0.0, amsgrad=False, maximize=False,
        )  # fmt: skip
        for (name, target), move in zip(
            self.targets.items(), moves.split(self.sizes, 1), strict=True
        ):
            values = target.data.view_as(move)
            if decay and name.startswith("mechanism."):
                values.mul_(1 - rate * decay)
            values.addcmul_(move, graph_rate if name.startswith("posterior.") else rate)
