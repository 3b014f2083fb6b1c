"""Trains the posterior on simulated systems. `make posterior` runs this module.

`simulate` and `train` keep their progress in a folder, and resume when they are called again.
"""

import argparse
import math
import zlib
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from joblib import Parallel, delayed
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from fantom_cli.methods.fantom.graph import posterior
from fantom_cli.methods.fantom.graph.excerpt import N_LAG_SLOTS
from fantom_cli.methods.fantom.prior.draw import draw
from fantom_cli.methods.fantom.prior.examples import example
from fantom_cli.methods.fantom.prior.system import System
from fantom_cli.methods.threads import limited_threads, usable_cores

SYSTEMS, EPOCHS = 8_000, 16  # what two slow cores do within two hours
_DRILLS_PER_SYSTEM = 0.6  # they are small, and so add only a quarter to the time
_SYSTEMS_PER_FILE = 100
_BATCH_VARIABLES = 160  # a batch holds systems of one size, with this many variables in all
_RATE, _DECAY = 2e-3, 0.1  # AdamW's peak learning rate and weight decay
_WARM_UP, _COOL_DOWN = 0.04, 0.8  # the shares of the steps over which the rate rises and falls
_AUXILIARY_WEIGHT = 0.4  # of the loss on lags, confounders and noisy sensors
_PARTS = ("pairs", "nodes", "truth")

Group = list[Tensor]  # the `_PARTS` of all systems with one number of variables, each stacked


def simulate(folder: Path, seeds: range, simulator: Callable[[int], System] = draw) -> None:
    """Searches the system of each seed, and keeps the evidence and the truth in `folder`."""

    def write(path: Path, shard: range) -> None:
        with limited_threads():
            found = {seed: example(simulator(seed), seed) for seed in shard}
        arrays = {f"{seed}.{part}": found[seed][part] for seed in shard for part in _PARTS}
        with (draft := path.with_suffix(".partial")).open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)
        draft.replace(path)

    folder.mkdir(parents=True, exist_ok=True)
    shards = [seeds[at : at + _SYSTEMS_PER_FILE] for at in range(0, len(seeds), _SYSTEMS_PER_FILE)]
    paths = {folder / f"{shard[0]}-{shard[-1]}.part.npz": shard for shard in shards}
    missing = [delayed(write)(path, shard) for path, shard in paths.items() if not path.exists()]
    Parallel(usable_cores(), verbose=5)(missing)


def train(
    folder: Path, out: Path, epochs: int = EPOCHS, seed: int = 0, start: Path | None = None
) -> None:
    """Fits the posterior to all examples in `folder`, from the weights in `start` if given."""
    groups, members = _read_groups(folder), posterior.Posterior()
    seeds = range(posterior.MEMBERS * seed, posterior.MEMBERS * (seed + 1))
    with torch.random.fork_rng([]):
        for member_seed in seeds:
            torch.manual_seed(member_seed)
            members.append(posterior.Network())
    if start:
        members.load_state_dict(posterior.load(start).state_dict())
    name = f"training-{sum(len(pairs) for pairs, *_ in groups)}-{epochs}"
    checkpoints = [folder / f"{name}-{member_seed}.pt" for member_seed in seeds]

    def fit(at: int) -> None:
        with limited_threads():
            _fit(members[at], groups, epochs, np.random.default_rng(seeds[at]), checkpoints[at])

    Parallel(usable_cores(), prefer="threads")(delayed(fit)(at) for at in range(len(members)))
    members.save(out)
    for checkpoint in checkpoints:
        checkpoint.unlink(missing_ok=True)


def _fit(
    network: torch.nn.Module,
    groups: list[Group],
    epochs: int,
    rng: np.random.Generator,
    checkpoint: Path,
) -> None:
    plan, first_epoch = [_batches(groups, rng) for _ in range(epochs)], 0
    optimiser = torch.optim.AdamW(network.parameters(), _RATE, weight_decay=_DECAY, fused=True)
    if checkpoint.exists():
        first_epoch, weights, moments = torch.load(checkpoint, weights_only=True)
        network.load_state_dict(weights)
        optimiser.load_state_dict(moments)
    steps = len(plan[0])
    for epoch in range(first_epoch, epochs):
        losses = []
        for step, (group, systems) in enumerate(plan[epoch], epoch * steps):
            done = (step + 1) / (epochs * steps + 1)
            rate = _RATE * min(done / _WARM_UP, 1, (1 - done) / _COOL_DOWN)
            optimiser.param_groups[0]["lr"] = rate
            pairs, nodes, truth = (part[systems].float() for part in group)
            optimiser.zero_grad()
            value = loss(network(pairs, nodes), truth) / _BATCH_VARIABLES
            value.backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
            losses.append(value.item())
        print(f"Epoch {epoch + 1} of {epochs}: {np.mean(losses):.3f} nats a variable", flush=True)
        draft = checkpoint.with_suffix(".partial")
        torch.save((epoch + 1, network.state_dict(), optimiser.state_dict()), draft)
        draft.replace(checkpoint)


def loss(odds: posterior.Odds, truth: Tensor) -> Tensor:
    """The cross-entropy in nats, over `truth` (systems, cause, effect, 9) where it is not NaN."""

    def binary(logits: Tensor, targets: Tensor, weights: Tensor | float = 1.0) -> Tensor:
        known = ~targets.isnan() * weights
        return binary_cross_entropy_with_logits(
            logits, targets.nan_to_num(), known, reduction="sum"
        )

    links, lags, hidden, flaws = truth.split([1, N_LAG_SLOTS, 1, 2], 3)
    diagonal, states = torch.eye(truth.shape[1]), (links + 2 * links.transpose(1, 2)).long()
    pairs = cross_entropy(odds.states.flatten(0, 2), states.flatten(), reduction="none")
    auxiliary = binary(odds.lags, lags, links + diagonal[..., None])
    auxiliary += binary(odds.hidden, hidden[..., 0], 1 - diagonal)
    auxiliary += binary(odds.flaws, flaws.diagonal(0, 1, 2).mT) / 2
    return (pairs.view_as(odds.hidden) * (1 - diagonal)).sum() / 2 + _AUXILIARY_WEIGHT * auxiliary


def _read_groups(folder: Path) -> list[Group]:
    by_size = defaultdict(list)
    for path in sorted(folder.glob("*.part.npz")):
        with np.load(path) as shard:
            for seed in dict.fromkeys(name.partition(".")[0] for name in shard):
                parts = [shard[f"{seed}.{part}"] for part in _PARTS]
                by_size[len(parts[0])].append(parts)
    if not by_size:
        raise ValueError("There is nothing to train on: call simulate first.")
    groups = (zip(*by_size.pop(size), strict=True) for size in sorted(by_size))
    return [[torch.from_numpy(np.stack(part)) for part in group] for group in groups]


def _batches(groups: list[Group], rng: np.random.Generator) -> list[tuple[Group, np.ndarray]]:
    """One epoch in random order. A batch is a group and the indices of some of its systems."""
    batches = []
    for group in groups:
        n_systems, n_variables = group[0].shape[:2]
        count = min(n_systems, math.ceil(n_systems * n_variables / _BATCH_VARIABLES))
        batches += [(group, part) for part in np.array_split(rng.permutation(n_systems), count)]
    return [batches[at] for at in rng.permutation(len(batches))]


def _code_digest() -> str:
    """A checksum of the prior and the search. Examples are stale once either has changed."""
    files = sorted([*Path(__file__).parent.glob("*.py"), *posterior.SHIPPED.parent.glob("*.py")])
    return f"{zlib.crc32(b''.join(map(Path.read_bytes, files))):08x}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("outputs/posterior"))
    parser.add_argument("--out", type=Path, default=posterior.SHIPPED)
    for option, default in {"seed": 0, "systems": SYSTEMS, "epochs": EPOCHS}.items():
        parser.add_argument(f"--{option}", type=int, default=default)
    args = parser.parse_args()
    examples = args.folder / f"{_code_digest()}_{args.seed}"
    systems = range(args.seed * 10**6, args.seed * 10**6 + args.systems)
    drills = range(systems.stop, systems.stop + round(_DRILLS_PER_SYSTEM * args.systems))
    simulate(examples, systems)
    simulate(examples, drills, partial(draw, kind="drill"))
    train(examples, args.out, args.epochs, args.seed)
