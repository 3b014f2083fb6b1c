"""Learning the posterior from simulated systems. `make posterior` runs this module.

Both steps keep their progress in a folder, and go on from there when they are called again.
"""

import argparse
import math
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from joblib import Parallel, delayed
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from fantom_cli.methods.fantom.graph.excerpt import N_LAG_SLOTS
from fantom_cli.methods.fantom.graph.posterior import (
    MEMBERS,
    SHIPPED,
    Network,
    Odds,
    Posterior,
    load,
)
from fantom_cli.methods.fantom.prior.draw import draw
from fantom_cli.methods.fantom.prior.examples import example
from fantom_cli.methods.fantom.prior.system import System
from fantom_cli.methods.threads import limited_threads, usable_cores

SYSTEMS, EPOCHS = 8_000, 16  # what two slow cores do within two hours
_DRILLS = 0.6  # for each system; being small, they add a quarter to the time
_SHARD = 100  # systems in a file
_BATCH_VARIABLES = 160
_RATE, _DECAY = 2e-3, 0.1  # AdamW's
_ASIDE = 0.4  # the weight of all that is predicted beside the links
_PARTS = ("pairs", "nodes", "truth")


def simulate(folder: Path, seeds: range, simulator: Callable[[int], System] = draw) -> None:
    """Searches the system of each seed, and keeps the evidence and the truth in `folder`."""

    def write(path: Path, own: range) -> None:
        with limited_threads():
            found = {seed: example(simulator(seed), seed) for seed in own}
        _store(path, {f"{seed}.{part}": found[seed][part] for seed in own for part in _PARTS})

    folder.mkdir(parents=True, exist_ok=True)
    shards = [seeds[first : first + _SHARD] for first in range(0, len(seeds), _SHARD)]
    paths = {folder / f"{own[0]}-{own[-1]}.part.npz": own for own in shards}
    missing = [delayed(write)(path, own) for path, own in paths.items() if not path.exists()]
    Parallel(usable_cores(), verbose=5)(missing)


def train(
    folder: Path, out: Path, epochs: int = EPOCHS, seed: int = 0, start: Path | None = None
) -> None:
    """Fits the posterior to all examples in `folder`, from the weights in `start` if given."""
    examples, members = _by_size(sorted(folder.glob("*.part.npz"))), Posterior()
    seeds = range(MEMBERS * seed, MEMBERS * (seed + 1))
    with torch.random.fork_rng([]):
        for own in seeds:
            torch.manual_seed(own)
            members.append(Network())
    if start:
        members.load_state_dict(load(start).state_dict())
    name = f"training-{sum(len(pairs) for pairs, *_ in examples)}-{epochs}"
    checkpoints = [folder / f"{name}-{own}.npz" for own in seeds]

    def fit(at: int) -> None:
        with limited_threads():
            _fit(members[at], examples, epochs, np.random.default_rng(seeds[at]), checkpoints[at])

    Parallel(usable_cores(), prefer="threads")(delayed(fit)(at) for at in range(MEMBERS))
    members.save(out)
    for checkpoint in checkpoints:
        checkpoint.unlink(missing_ok=True)


def _fit(
    network: torch.nn.Module,
    sizes: list[list[Tensor]],
    epochs: int,
    rng: np.random.Generator,
    checkpoint: Path,
) -> None:
    plan = [[*_batches(sizes, rng)] for _ in range(epochs)]
    optimiser = torch.optim.AdamW(network.parameters(), _RATE, weight_decay=_DECAY, fused=True)
    steps = len(plan[0])
    for epoch in range(_resumed(checkpoint, network, optimiser), epochs):
        losses = []
        for step, (size, places) in enumerate(plan[epoch], epoch * steps):
            done = (step + 1) / (epochs * steps + 1)
            optimiser.param_groups[0]["lr"] = _RATE * min(done / 0.04, 1, (1 - done) / 0.8)
            pairs, nodes, truth = (own[places].float() for own in sizes[size])
            optimiser.zero_grad()
            (value := loss(network(pairs, nodes), truth) / _BATCH_VARIABLES).backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
            losses.append(value.item())
        print(f"Epoch {epoch + 1} of {epochs}: {np.mean(losses):.3f} nats a variable", flush=True)
        state = {f"{name}/": own.detach() for name, own in network.named_parameters()}
        for name, own in network.named_parameters():
            state |= {f"{name}/{key}": value for key, value in optimiser.state[own].items()}
        _store(checkpoint, {"done": np.array(epoch + 1)} | {k: v.numpy() for k, v in state.items()})


def loss(odds: Odds, truth: Tensor) -> Tensor:
    """Nats, over `truth` (systems, cause, effect, 9) where it is known."""

    def binary(logits: Tensor, targets: Tensor, counts: Tensor | float = 1.0) -> Tensor:
        known = ~targets.isnan() * counts
        return binary_cross_entropy_with_logits(
            logits, targets.nan_to_num(), known, reduction="sum"
        )

    links, lags, hidden, flaws = truth.split([1, N_LAG_SLOTS, 1, 2], 3)
    own, states = torch.eye(truth.shape[1]), (links + 2 * links.transpose(1, 2)).long()
    pairs = cross_entropy(odds.states.flatten(0, 2), states.flatten(), reduction="none")
    aside = binary(odds.lags, lags, links + own[..., None]) + binary(
        odds.hidden, hidden[..., 0], 1 - own
    )
    aside += binary(odds.flaws, flaws.diagonal(0, 1, 2).mT) / 2
    return (pairs.view_as(odds.hidden) * (1 - own)).sum() / 2 + _ASIDE * aside


def _by_size(paths: Sequence[Path]) -> list[list[Tensor]]:
    """For each number of variables, the systems' `_PARTS`, stacked."""
    found: dict[int, list[list[np.ndarray]]] = {}
    for path in paths:
        with np.load(path) as shard:
            for seed in dict.fromkeys(name.partition(".")[0] for name in shard):
                own = [shard[f"{seed}.{part}"] for part in _PARTS]
                found.setdefault(len(own[0]), []).append(own)
    if not found:
        raise ValueError("There is nothing to train on: call simulate first.")
    systems = (zip(*found.pop(size), strict=True) for size in sorted(found))
    return [[torch.from_numpy(np.stack(part)) for part in own] for own in systems]


def _batches(
    sizes: list[list[Tensor]], rng: np.random.Generator
) -> Iterator[tuple[int, np.ndarray]]:
    listed = [
        (at, own)
        for at, (pairs, *_) in enumerate(sizes)
        for count in [min(len(pairs), math.ceil(len(pairs) * pairs.shape[1] / _BATCH_VARIABLES))]
        for own in np.array_split(rng.permutation(len(pairs)), count)
    ]
    return (listed[at] for at in rng.permutation(len(listed)))


def _resumed(checkpoint: Path, network: torch.nn.Module, optimiser: torch.optim.Optimizer) -> int:
    """The epochs that are done."""
    if not checkpoint.exists():
        return 0
    with np.load(checkpoint) as saved:
        for name, own in network.named_parameters():
            state = {
                k.split("/")[1]: torch.tensor(saved[k]) for k in saved if k.startswith(f"{name}/")
            }
            own.data, optimiser.state[own] = state.pop(""), state
        return int(saved["done"])


def _store(path: Path, arrays: dict[str, np.ndarray]) -> None:
    """Whole or not at all."""
    with (draft := path.with_suffix(".partial")).open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)
    draft.replace(path)


def _code_digest() -> str:
    """Of the prior and the search, whose examples are of no use once either has changed."""
    files = sorted([*Path(__file__).parent.glob("*.py"), *SHIPPED.parent.glob("*.py")])
    return f"{zlib.crc32(b''.join(map(Path.read_bytes, files))):08x}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("outputs/posterior"))
    parser.add_argument("--out", type=Path, default=SHIPPED)
    for option, default in {"seed": 0, "systems": SYSTEMS, "epochs": EPOCHS}.items():
        parser.add_argument(f"--{option}", type=int, default=default)
    asked = parser.parse_args()
    first, kept = asked.seed * 10**6, asked.folder / f"{_code_digest()}_{asked.seed}"
    simulate(kept, drawn := range(first, first + asked.systems))
    drilled = range(drawn.stop, drawn.stop + round(_DRILLS * asked.systems))
    simulate(kept, drilled, partial(draw, kind="drill"))
    train(kept, asked.out, asked.epochs, asked.seed)
