"""The paper's training: rounds of Adam, with cycles penalised by an augmented Lagrangian."""

import ctypes
import platform
import zlib
from collections.abc import Callable

import torch
from torch import Tensor, nn

from fantom_cli.core.errors import FitError
from fantom_cli.core.monitor import Monitor
from fantom_cli.methods.fantom.settings import EngineSettings
from fantom_cli.methods.fantom.variational.batches import Batches
from fantom_cli.methods.fantom.variational.capture import captured
from fantom_cli.methods.fantom.variational.model import StructuralModel
from fantom_cli.methods.fantom.variational.optimiser import Adam

_BLOCK = 10  # steps over which the loss is averaged
_PATIENCE = 500  # steps without gain, after which the rate falls tenfold
_FALLS = 2  # falls of the rate that end a model's round
_ENOUGH_PROGRESS = 0.65  # h must shrink to this share of the last round's, or rho grows tenfold
_MAX_PENALTY = 1e13
_DENSE_START_LIMIT = 40  # variables; the paper's largest graphs
_SERIES_TERMS = 6  # of exp, which leave an error under 1e-12 at a norm of 1/16


def cyclicity(adjacency: Tensor) -> Tensor:
    """(models,) h = tr(exp A) - d for (models, d, d), in double precision.

    Scaling and squaring, for entries up to 1. `matrix_exp` reads the norm on the host, which a
    CUDA graph cannot.
    """
    n_variables = adjacency.shape[1]
    squarings = (16 * n_variables).bit_length()
    scaled = adjacency.double() / 2**squarings
    power = identity = torch.eye(n_variables, dtype=scaled.dtype, device=scaled.device)
    for order in range(_SERIES_TERMS, 0, -1):
        power = identity + scaled @ power / order
    return power.matrix_power(2**squarings).diagonal(dim1=1, dim2=2).sum(1) - n_variables


def train_lagrangian(
    model: StructuralModel, batches: Batches, settings: EngineSettings, monitor: Monitor
) -> None:
    """Train for `settings.rounds` rounds, going on from a checkpoint of this same training."""
    _keep_freed_memory()
    _start_sparse_if_large(model)
    training = Training(model, batches, settings).to(batches.windows.device)
    take_step: Callable[[], None] = training.take_step
    if batches.windows.is_cuda:  # the rates are still 0, so its trial steps move no weight
        take_step = captured(take_step, batches.windows.device, monitor)
    name = _checkpoint_name(batches)
    if (saved := monitor.load_checkpoint(name)) is not None:
        state = {key: torch.tensor(value) for key, value in saved.items()}
        if training.fits(state):
            training.restore(state)
        else:
            monitor.refuse_checkpoint(name)
    while training.round < settings.rounds:
        loss = training.advance(take_step)
        done = int(training.round * settings.round_steps + training.step)
        if not loss.isfinite():
            raise FitError(f"The loss became {loss:g} by step {done}: lower learning_rate or rho.")
        monitor.record("loss", loss.item())
        if monitor.checkpoint_due():
            state = training.snapshot()
            monitor.save_checkpoint(name, {key: state[key].cpu().numpy().copy() for key in state})
        monitor.progress("learning graphs", done, settings.rounds * settings.round_steps)


class Training(nn.Module):
    """Everything that changes is a buffer or a parameter, so `state_dict` is a checkpoint.

    Each model has its own multipliers and rate, as if it were trained alone.
    """

    def __init__(self, model: StructuralModel, batches: Batches, settings: EngineSettings) -> None:
        super().__init__()
        self.model, self.batches, self.settings = model, batches, settings
        self.adam = Adam(model)
        n_models, _, n_variables, _ = model.posterior.logits.shape

        def each_model(value: float) -> Tensor:
            return nn.Buffer(torch.full((n_models,), value, dtype=torch.float64))

        self.round, self.step = nn.Buffer(torch.tensor(0)), nn.Buffer(torch.tensor(0))
        self.alpha = each_model(settings.alpha)
        self.rho = each_model(settings.rho or (1.0 if n_variables <= 20 else 1e-3))
        self.h, self.last_h = each_model(0), each_model(torch.inf)
        self.best_loss, self.waited, self.falls = map(each_model, (torch.inf, 0, 0))
        # What a step reads and writes in place, so that it can be replayed. A block sets them anew.
        self.rates = nn.Buffer(torch.zeros(n_models, 1), persistent=False)
        self.edge_cost = nn.Buffer(torch.zeros(()), persistent=False)
        self.summed_losses = nn.Buffer(torch.zeros_like(self.h), persistent=False)

    def advance(self, take_step: Callable[[], None] | None = None) -> Tensor:
        """Take a block of steps, and close the round if it is over. Returns the mean loss."""
        n_steps = min(_BLOCK, self.settings.round_steps - int(self.step))
        self.rates[:, 0] = self.settings.learning_rate * 0.1**self.falls * (self.falls < _FALLS)
        self.edge_cost.fill_(sparsity := self.sparsity())
        self.summed_losses.zero_()
        for _ in range(n_steps):
            (take_step or self.take_step)()
        losses = self.summed_losses / n_steps
        self.step.add_(n_steps)
        self.waited.copy_((self.waited + n_steps) * (losses >= self.best_loss))
        if sparsity == self.settings.sparsity:  # a loss under a lower penalty is no mark to beat
            self.best_loss.copy_(losses.minimum(self.best_loss))
        self.falls += self.waited >= _PATIENCE
        self.waited %= _PATIENCE
        if self.step == self.settings.round_steps or (self.falls >= _FALLS).all():
            self.close_round()
        return losses.mean()

    def sparsity(self) -> float:
        """An edge's penalty now. In full at once, it removes edges before they are learned."""
        rising = self.settings.sparsity_warmup * self.settings.round_steps
        if self.round == 0 and self.step < rising:
            return self.settings.sparsity * int(self.step) / rising
        return self.settings.sparsity

    def close_round(self) -> None:
        stalled = self.h > _ENOUGH_PROGRESS * self.last_h
        self.alpha.add_(self.rho * self.h * ~stalled).clamp_(max=_MAX_PENALTY)
        self.rho.mul_(1 + 9 * stalled).clamp_(max=_MAX_PENALTY)
        self.last_h.copy_(self.h)
        self.best_loss.fill_(torch.inf)
        for counter in (self.step, self.waited, self.falls):
            counter.zero_()
        self.round.add_(1)

    def snapshot(self) -> dict[str, Tensor]:
        device = self.rho.device
        state = {**self.state_dict(), "random_cpu": torch.get_rng_state()}
        if device.type == "cuda":
            state["random_cuda"] = torch.cuda.get_rng_state(device)
        return state

    def fits(self, state: dict[str, Tensor]) -> bool:
        """Whether `state` is a snapshot of this very model, on any device."""
        present, other = (
            {key: value.shape for key, value in each.items() if key != "random_cuda"}
            for each in (self.snapshot(), state)
        )
        return present == other

    def restore(self, state: dict[str, Tensor]) -> None:
        torch.set_rng_state(state.pop("random_cpu"))
        if (random := state.pop("random_cuda", None)) is not None and self.rho.is_cuda:
            torch.cuda.set_rng_state(random, self.rho.device)
        self.load_state_dict(state)

    def take_step(self) -> None:
        """One step up the graph-learning part of Eq. 6, which never waits for the host."""
        graph = self.model.posterior.sample(self.settings.temperature)
        misfit = -self.model.log_density(self.batches.draw(), graph).mean(2).sum(1)
        h = cyclicity(graph[:, 0])
        prior = self.model.posterior.divergence(self.edge_cost)
        losses = misfit + (prior + self.alpha * h + self.rho * h.square() / 2) / self.batches.n_rows
        # The paper also learns the logit of "no edge", so their difference moves twice as fast.
        self.adam.step(losses.sum(), self.rates, 2 * self.rates)
        self.h.lerp_(h.detach(), 0.02)  # one sampled graph says little, so keep a running mean
        self.summed_losses.add_(losses.detach())


def _keep_freed_memory() -> None:
    """glibc returns each step's arrays to the system, and paging them in again costs a third."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # from malloc.h
        ctypes.CDLL(None).mallopt(trim_threshold, 2**29)
        ctypes.CDLL(None).mallopt(mmap_threshold, 2**25)


def _start_sparse_if_large(model: StructuralModel) -> None:
    """From zero logits h is about exp(d / 3), which swamps the data and at last overflows."""
    logits = model.posterior.logits.data
    if logits.shape[-1] > _DENSE_START_LIMIT:
        logits[:, 0] = torch.tensor(3 / logits.shape[-1]).log()


def _checkpoint_name(batches: Batches) -> str:
    """A run may train several times: its rows and seed tell one training from another."""
    digest = zlib.crc32(batches.windows.cpu().numpy().tobytes())
    digest = zlib.crc32(f"{batches.n_rows.tolist()} {torch.initial_seed()}".encode(), digest)
    return f"lagrangian_{digest:08x}"
