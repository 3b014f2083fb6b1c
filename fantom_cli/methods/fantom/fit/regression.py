"""Sparse Bayesian regression on Gram matrices, with a prior variance for each group of columns.

Groups enter one at a time by their marginal likelihood (Tipping and Faul, 2003). Precisions are in
units of the noise's, whose variance is integrated out.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from fantom_cli.methods.fantom.model.basis import padded

WIDEST_GROUP = 8
PRICE = 3.0  # nats that a group must gain: chance pays it about once in 400 times
_BROAD = 4.0  # the prior deviation of a fixed column's weight, with column and target standardised
_PRECISIONS = np.logspace(-6, 4, 16)
_MOST_GROUPS = 40
_REESTIMATES = 3
_ROUNDING = 1e-11  # of a column's sum of squares, under which nothing is left of it


class Group(NamedTuple):
    columns: list[int]
    # Of the gain, in choosing which group is next. Of two that explain the same, the first stays.
    priority: float = 1.0


class Problem(NamedTuple):
    gram: torch.Tensor  # (columns + 1, columns + 1), with the target last
    n_rows: float
    fixed: list[int]  # the columns that are in, whatever their evidence
    groups: list[Group]


class Posterior(NamedTuple):
    """Of the chosen columns, the fixed ones first."""

    columns: list[int]
    precision: torch.Tensor  # (columns,) of the prior
    weights: torch.Tensor  # (columns,)
    covariance: torch.Tensor  # (columns, columns), in units of the noise's variance
    variance: float  # of the noise

    @classmethod
    def of(cls, problem: Problem, columns: list[int], precision: torch.Tensor) -> "Posterior":
        gram, pull = problem.gram[columns][:, columns], problem.gram[columns, -1]
        precision = precision + _ROUNDING * gram.diagonal()
        covariance = torch.linalg.inv(gram + precision.diag())
        weights, total = covariance @ pull, float(problem.gram[-1, -1])
        variance = max(total - float(weights @ pull), _ROUNDING * total, 1e-300) / problem.n_rows
        return cls(columns, precision, weights, covariance, variance)

    def evidence(self, places: list[int]) -> float:
        """The nats that it would lose without the columns at these places (Savage and Dickey)."""
        block, weights = self.covariance[places][:, places], self.weights[places]
        fit = weights @ torch.linalg.solve(block, weights) / self.variance
        return float(fit + torch.linalg.slogdet(block)[1] + self.precision[places].log().sum()) / 2


def select(problems: Sequence[Problem]) -> list[Posterior]:
    """Of each problem, with the groups that pay their `PRICE`."""
    chosen = _forward(problems) if problems else []
    return [_pruned(problem, own) for problem, own in zip(problems, chosen, strict=True)]


def _forward(problems: Sequence[Problem]) -> list[dict[int, float]]:
    """For each problem, the precision of each group that has entered."""
    device, size = problems[0].gram.device, max(len(own.gram) for own in problems)
    # The target is moved to the front, and behind all columns is an empty one, for padding.
    left = problems[0].gram.new_zeros(len(problems), size + 1, size + 1)
    for own, problem in zip(left, problems, strict=True):
        own[: len(problem.gram), : len(problem.gram)] = problem.gram.roll((1, 1), (0, 1))
    floor = _ROUNDING * left.diagonal(0, 1, 2).amax(1)

    def places(columns: Sequence[Sequence[list[int]]]) -> torch.Tensor:
        """(problems, groups, width)."""
        found = padded(
            [padded([np.array(g) + 1 for g in own], "cpu").numpy() for own in columns], "cpu"
        )
        return found.where(found > 0, size).to(device)

    fixed = places([[own.fixed or [-1]] for own in problems])[:, 0]
    _absorb(left, fixed, floor + _PRECISIONS[0])
    groups = places([[group.columns for group in own.groups] or [[-1]] for own in problems])
    priority = padded([np.array([g.priority for g in p.groups] or [0.0]) for p in problems], device)
    n_rows = left.new_tensor([own.n_rows for own in problems])
    chosen: list[dict[int, float]] = [{} for _ in problems]
    active, grid = torch.arange(len(problems), device=device), left.new_tensor(_PRECISIONS)
    for _ in range(_MOST_GROUPS):
        precisions = grid.maximum(floor[:, None])
        gains, at = _gains(left, groups, n_rows, precisions, floor).max(2)
        worth, best = ((gains - PRICE) * priority).max(1)
        every = torch.arange(len(best), device=device)
        precision, pays = precisions[every, at[every, best]], worth > 0
        for place, group, value in zip(
            *(x[pays].tolist() for x in (active, best, precision)), strict=True
        ):
            chosen[place][group] = value
        if not pays.any():
            break
        priority[every, best] = 0
        _absorb(left, groups[every, best], precision)
        if not pays.all():
            state = left, groups, priority, n_rows, floor, active
            left, groups, priority, n_rows, floor, active = (own[pays] for own in state)
    return chosen


def _absorb(left: torch.Tensor, columns: torch.Tensor, precision: torch.Tensor) -> None:
    """Takes from the Gram matrices `left` what these `columns` (problems, width) explain."""
    rows = left.take_along_dim(columns[..., None], 1)
    block = rows.take_along_dim(columns[:, None], 2)
    block.diagonal(0, 1, 2).add_(precision[:, None])
    left.baddbmm_(rows.mT, torch.linalg.solve(block, rows), alpha=-1)


def _gains(
    left: torch.Tensor,
    groups: torch.Tensor,
    n_rows: torch.Tensor,
    precisions: torch.Tensor,
    floor: torch.Tensor,
) -> torch.Tensor:
    """(problems, groups, precisions) the log Bayes factor of letting each group in."""
    every = torch.arange(len(left), device=left.device)[:, None, None]
    sizes, pulls = left[every, groups, groups], left[every, groups, 0]
    is_wide = (sizes != 0).sum(2) > 1
    problem, wide = is_wide.nonzero()[:, :1, None], groups[is_wide]
    sizes[is_wide], axes = torch.linalg.eigh(left[problem, wide[..., None], wide[:, None]])
    pulls[is_wide] = (pulls[is_wide][:, None] @ axes)[:, 0]
    precisions = precisions[:, None, :, None]
    spread = sizes.clamp(min=0)[:, :, None] + precisions
    explained = (pulls.square()[:, :, None] / spread).sum(3) / (left[:, 0, 0] + floor)[
        :, None, None
    ]
    fit = -n_rows[:, None, None] * (-explained.clamp(0, 1 - _ROUNDING)).log1p()
    return (fit - (spread / precisions).log().sum(3)) / 2


def _pruned(problem: Problem, chosen: dict[int, float]) -> Posterior:
    """With MacKay's (1992) precisions, and without the groups that later ones made needless."""
    while True:
        members = [problem.fixed, *(problem.groups[group].columns for group in chosen)]
        columns, ends = (
            [column for own in members for column in own],
            np.cumsum([*map(len, members)]),
        )
        owner = torch.as_tensor(np.searchsorted(ends, range(ends[-1]), side="right"))
        owner, precisions = (
            owner.to(problem.gram.device),
            problem.gram.new_tensor([_PRECISIONS[0], *chosen.values()]),
        )
        found = Posterior.of(problem, columns, precisions[owner])
        for _ in range(_REESTIMATES if chosen else bool(columns)):
            determined = 1 - found.precision * found.covariance.diagonal()
            squares = owner.bincount(found.weights.square()) + 1e-300
            precisions = owner.bincount(determined) * found.variance / squares
            precisions = precisions.clamp(_PRECISIONS[0], _PRECISIONS[-1])
            precisions[0] = found.variance / _BROAD**2
            found = Posterior.of(problem, columns, precisions[owner])
        chosen = dict(zip(chosen, precisions[1:].tolist(), strict=True))
        worth = {g: found.evidence([*range(*ends[at : at + 2])]) for at, g in enumerate(chosen)}
        if min(worth.values(), default=PRICE) >= PRICE:
            return found
        del chosen[min(worth, key=worth.__getitem__)]
