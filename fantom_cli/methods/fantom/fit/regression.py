"""Sparse Bayesian regression on Gram matrices, with a prior variance for each group of columns.

Groups enter one at a time by their marginal likelihood (Tipping and Faul, 2003). Precisions are in
units of the noise's, whose variance is integrated out.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

PRICE = 3.0  # nats that a group must gain: chance pays it about once in 400 times
_BROAD = 4.0  # the prior deviation of a fixed column's weight, with column and target standardised
_PRECISIONS = np.logspace(-6, 4, 16)
_MOST_GROUPS = 40
_REESTIMATES = 3
_ROUNDING = 1e-11  # of a column's sum of squares, under which nothing is left of it


class Group(NamedTuple):
    columns: list[int]  # no two groups open with the same one
    priority: float = 1.0  # a factor on its gain, in choosing the group that enters next


class Problem(NamedTuple):
    gram: np.ndarray  # (columns + 1, columns + 1), with the target last
    n_rows: float
    fixed: list[int]  # the columns that are in, whatever their evidence
    groups: list[Group]


class Posterior(NamedTuple):
    """Of the chosen columns, the fixed ones first."""

    columns: list[int]
    precision: np.ndarray  # (columns,) of the prior
    weights: np.ndarray  # (columns,)
    covariance: np.ndarray  # (columns, columns), in units of the noise's variance
    variance: float  # of the noise
    groups: Mapping[int, float] = {}  # the precision of each that entered, by its first column

    @classmethod
    def of(cls, problem: Problem, columns: list[int], precision: np.ndarray) -> "Posterior":
        rows = problem.gram[columns]
        gram, pull = rows[:, columns], rows[:, -1]
        precision = precision + _ROUNDING * gram.diagonal()
        covariance = np.linalg.inv(gram + np.diag(precision))
        weights, total = covariance @ pull, float(problem.gram[-1, -1])
        variance = max(total - float(weights @ pull), _ROUNDING * total, 1e-300) / problem.n_rows
        return cls(columns, precision, weights, covariance, variance)

    def evidence(self, places: list[int] | slice) -> float:
        """The log Bayes factor of the columns at these places, by the Savage-Dickey ratio."""
        block, weights = self.covariance[places][:, places], self.weights[places]
        fit = weights @ np.linalg.solve(block, weights) / self.variance
        return float(fit + np.linalg.slogdet(block)[1] + np.log(self.precision[places]).sum()) / 2


def select(problem: Problem, start: Mapping[int, float] = {}) -> Posterior:
    """The posterior with the groups that gain their `PRICE`.

    `start` may hold the `groups` of a similar problem's posterior.
    """
    offered = {group.columns[0]: group.columns for group in problem.groups}
    chosen = _forward(problem, {first: start[first] for first in start if first in offered})
    return _pruned(problem, offered, chosen)


def _forward(problem: Problem, chosen: dict[int, float]) -> dict[int, float]:
    """Forward selection. Adds the precision of each group that enters to `chosen`."""
    gram, n_rows, fixed, groups = problem
    if not groups:
        return chosen
    floor = _ROUNDING * gram.diagonal().max()
    precisions, width = _PRECISIONS.clip(floor), max(len(g.columns) for g in groups)
    # Groups are padded with the target, whose entries are then set to 0.
    places = np.array([g.columns + [-1] * (width - len(g.columns)) for g in groups])
    is_real = places >= 0
    blocks = gram[places[..., None], places[:, None]] * (is_real[..., None] & is_real[:, None])
    priority = np.array([0.0 if g.columns[0] in chosen else g.priority for g in groups])
    # With the chosen columns partialled out, the Gram matrix is `gram - root.T @ root`.
    root, pulls = gram[:0], gram[-1].copy()
    entered = {c: chosen[g.columns[0]] for g in groups if g.columns[0] in chosen for c in g.columns}
    columns, prior = [*fixed, *entered], [*[_PRECISIONS[0]] * len(fixed), *entered.values()]
    while len(chosen) < _MOST_GROUPS:
        rows = gram[columns] - root[:, columns].T @ root
        sizes, axes = np.linalg.eigh(rows[:, columns] + np.diag(prior))
        new = (axes / np.sqrt(sizes.clip(floor))).T @ rows
        root, parts = np.concatenate([root, new]), new.T[places] * is_real[..., None]
        pulls -= new[:, -1] @ new
        blocks -= parts @ parts.mT
        left = max(pulls[-1], 0) + floor
        gains = _gains(blocks, pulls[places] * is_real, left, n_rows, precisions)
        worth = (gains.max(1) - PRICE) * priority
        if not worth[best := worth.argmax()] > 0:
            break
        columns, priority[best] = groups[best].columns, 0
        prior = [precisions[gains[best].argmax()]] * len(columns)
        chosen[columns[0]] = prior[0]
    return chosen


def _gains(
    blocks: np.ndarray, pulls: np.ndarray, left: float, n_rows: float, precisions: np.ndarray
) -> np.ndarray:
    """(groups, precisions) the log Bayes factor of letting each group in.

    `blocks` (groups, width, width) are the groups' Gram matrices, `pulls` (groups, width) their
    products with the target, and `left` is its sum of squares.
    """
    sizes, squares = blocks.diagonal(0, 1, 2).copy(), np.square(pulls)
    if (is_wide := sizes[:, 1:].any(1)).any():
        sizes[is_wide], axes = np.linalg.eigh(blocks[is_wide])
        squares[is_wide] = np.square(pulls[is_wide, None] @ axes)[:, 0]
    spread = np.maximum(sizes, 0)[:, None] + precisions[:, None]
    explained = (1 / spread @ squares[..., None])[..., 0] / left
    fit = -n_rows * np.log1p(-np.minimum(explained, 1 - _ROUNDING))
    return (fit - np.log(spread / precisions[:, None]) @ np.ones(len(pulls.T))) / 2


def _pruned(
    problem: Problem, offered: Mapping[int, list[int]], chosen: dict[int, float]
) -> Posterior:
    """Re-estimates the precisions (MacKay, 1992), and drops groups that have become needless."""
    while True:
        members = [problem.fixed, *(offered[first] for first in chosen)]
        columns, sizes = [column for group in members for column in group], [*map(len, members)]
        owner, ends = np.arange(len(members)).repeat(sizes), np.cumsum(sizes).tolist()
        precisions = np.array([_PRECISIONS[0], *chosen.values()])
        found = Posterior.of(problem, columns, precisions[owner])
        for _ in range(_REESTIMATES if chosen else 1 if columns else 0):
            determined = 1 - found.precision * found.covariance.diagonal()
            squares = np.bincount(owner, np.square(found.weights)) + 1e-300
            precisions = np.bincount(owner, determined) * found.variance / squares
            precisions = precisions.clip(_PRECISIONS[0], _PRECISIONS[-1])
            precisions[0] = found.variance / _BROAD**2
            found = Posterior.of(problem, columns, precisions[owner])
        chosen = dict(zip(chosen, precisions[1:].tolist(), strict=True))
        worth = {g: found.evidence(slice(*ends[at : at + 2])) for at, g in enumerate(chosen)}
        if min(worth.values(), default=PRICE) >= PRICE:
            return found._replace(groups=chosen)
        del chosen[min(worth, key=worth.__getitem__)]
