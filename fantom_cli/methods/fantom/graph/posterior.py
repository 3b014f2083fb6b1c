"""The learned posterior: a network from the evidence to the probability of each arrow.

It is trained on simulated systems (amortised inference, as in Lorch et al., 2022), and is
equivariant: reordering the variables reorders its answer.
"""

from copy import deepcopy
from functools import cache
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from fantom_cli.core.errors import InputError
from fantom_cli.methods.fantom.graph.excerpt import N_LAG_SLOTS

SHIPPED = Path(__file__).with_name("posterior.npz")
MEMBERS = 2  # networks: single ones differ by up to 7 points of AUROC on real rivers
PAIR_FEATURES, NODE_FEATURES = 117, 32  # that `evidence` gives
_WIDTH, _PATHS, _BLOCKS = 64, 8, 4


class Odds(NamedTuple):
    """Logits. Each starts (systems, cause, effect)."""

    states: Tensor  # (..., 4) no link, from the cause, to the cause, and both ways
    lags: Tensor  # (..., N_LAG_SLOTS) given a link. The diagonal holds the variable's own past
    hidden: Tensor  # symmetric: an unrecorded cause of the pair
    flaws: Tensor  # (systems, variables, 2) a driver of many variables, and a noisy sensor


class _Block(nn.Module):
    """A pair hears from its reverse, from its two variables, and along paths through a third."""

    def __init__(self) -> None:
        super().__init__()
        self.norm, self.gates = nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, 2 * _PATHS)
        self.pair = nn.Linear(2 * _WIDTH + 3 * _PATHS, 2 * _WIDTH)
        self.ends = nn.Linear(6 * _WIDTH + 4 * _PATHS, 4 * _WIDTH)
        self.out = nn.Linear(2 * _WIDTH, _WIDTH)

    def forward(self, state: Tensor) -> Tensor:
        pairs = self.norm(state)
        gates = (self.gates(pairs) - 3).sigmoid()
        first, second = gates.permute(0, 3, 1, 2).chunk(2, 1)
        paths = torch.cat([first @ second, first.mT @ second, first @ second.mT], 1).log1p()
        diagonal, usual = pairs.diagonal(0, 1, 2).mT, pairs.mean(1)
        pooled = [pairs.max(1)[0], pairs.max(2)[0], usual, pairs.mean(2), diagonal]
        pooled += [usual.mean(1, keepdim=True).expand_as(usual)]
        pooled += [gates.sum(1).log1p(), gates.sum(2).log1p()]
        as_cause, as_effect = self.ends(torch.cat(pooled, 2)).chunk(2, 2)
        heard = self.pair(torch.cat([pairs, pairs.transpose(1, 2), paths.permute(0, 2, 3, 1)], 3))
        return state + self.out((heard + as_cause[:, :, None] + as_effect[:, None]).relu())


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.pairs = nn.Linear(2 * PAIR_FEATURES, 2 * _WIDTH)
        self.nodes = nn.Linear(2 * NODE_FEATURES, 4 * _WIDTH)
        blocks = (_Block() for _ in range(_BLOCKS))
        ending = nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, N_LAG_SLOTS + 5)
        self.body = nn.Sequential(nn.GELU(), nn.Linear(2 * _WIDTH, _WIDTH), *blocks, *ending)

    def forward(self, pairs: Tensor, nodes: Tensor) -> Odds:
        """From the evidence of several systems, on a first axis."""
        # Most evidence counts by its size, which a network would be slow to learn.
        pairs, nodes = (torch.cat([x, x.abs()], -1) for x in (pairs, nodes))
        as_cause, as_effect = self.nodes(nodes).chunk(2, 2)
        out = self.body(self.pairs(pairs) + as_cause[:, :, None] + as_effect[:, None])
        link, both, hidden = out[..., :3].unbind(3)
        states = torch.stack([0 * link, link, link.mT, link + link.mT + both + both.mT], 3)
        flaws = out[..., 3:5].diagonal(0, 1, 2).mT
        return Odds(states, out[..., 5:], hidden + hidden.mT - 4, flaws)


class Posterior(nn.ModuleList):
    """The mean belief of networks that were trained apart (Lakshminarayanan et al., 2017).

    On a recording unlike their systems they disagree, and then no arrow is firm.
    """

    def forward(self, pairs: Tensor, nodes: Tensor) -> Odds:
        answers = (network(pairs, nodes) for network in self)
        states, *others = map(torch.stack, zip(*answers, strict=True))
        odds = (logsigmoid(x).logsumexp(0) - logsigmoid(-x).logsumexp(0) for x in others)
        return Odds(states.log_softmax(-1).logsumexp(0), *odds)

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            np.savez_compressed(file, **{k: v.half().numpy() for k, v in self.state_dict().items()})


def load(path: Path | str | None = None, device: str = "cpu") -> Posterior:
    """The shipped weights, unless a `path` is given."""
    path = Path(path or SHIPPED).expanduser()
    try:
        network = _loaded(path, path.stat().st_mtime_ns)
    except (OSError, ValueError, TypeError, EOFError, RuntimeError, BadZipFile) as error:
        raise InputError(f"{path} holds no posterior of this release: train it again.") from error
    return deepcopy(network).to(device)


@cache
def _loaded(path: Path, modified: int) -> Posterior:
    with np.load(path) as stored:
        weights = {name: torch.as_tensor(array).float() for name, array in stored.items()}
    with torch.device("meta"):  # which draws no random weights
        network = Posterior(Network() for _ in range(MEMBERS))
    network.load_state_dict(weights, assign=True)
    return network.requires_grad_(False)
