"""Fitting a design: the mean and the noise's size in turn, each by its evidence."""

from collections.abc import Mapping

import numpy as np
import torch

from fantom_cli.methods.fantom.fit.design import Design
from fantom_cli.methods.fantom.fit.memory import fit_memory
from fantom_cli.methods.fantom.fit.regression import Group, Posterior, Problem, select
from fantom_cli.methods.fantom.model.noise import Memory
from fantom_cli.methods.fantom.stats.dependence import autocorrelation_time

_HUBER = 3.0  # deviations, beyond which a row weighs less
_QUIETEST = 0.1  # of the usual size of noise: a still stretch must not outweigh all the others
_SCORINGS = 3


class Estimate:
    """A design's weights, in two rounds. Arrays of (rows,) are in the target's deviations.

    The second has the rows' weights from the first, starts from its groups, and is offered curves
    of weighted sums. Without `varying_noise`, the noise has one size in each regime.
    """

    mean: Posterior
    scale: Posterior

    def __init__(self, design: Design, varying_noise: bool = True) -> None:
        self.design, self.columns, self.varying_noise = design, design.columns, varying_noise
        self.gram = self._gram(self.columns)  # with all rows alike
        self.size, self.memory = np.ones(len(design.rows)), Memory()
        self.residual = self._rough(design.target, self.size)
        self.residual = self._rough(design.target, _huber(self.residual))
        self._fit_mean({}, has_memory=True)
        self._fit_scale({})
        if len(design.parents) > 1:
            self._point_index(0, design.target, self.weights)
            self._point_index(1, self._log_size(), np.ones(len(design.rows)))
        self._fit_mean(self.mean.groups, has_memory=len(self.memory.lags) > 0)
        self._fit_scale(self.scale.groups)

    def _fit_mean(self, start: Mapping[int, float], has_memory: bool) -> None:
        """A fit of the levels weighs all rows alike, since a free run is judged on all alike."""
        design, weights = self.design, _huber(self.residual / self.size)
        if design.own_past and np.ptp(self.size):
            weights /= self.size.clip(_QUIETEST) ** 2
            gram = self._gram(self.columns * np.sqrt(weights))
        else:
            gram = self._lightened(weights, slice(None))
        self.weights = weights / weights.mean()
        # The rows that tell as much as one independent row.
        self.dependence = autocorrelation_time(self.residual * np.sqrt(self.weights))
        gram = self._bordered(gram, design.target, weights) / (weights.mean() * self.dependence)
        problem = Problem(gram, len(weights) / self.dependence, design.fixed, design.groups)
        self.mean = found = select(problem, start)
        columns = self.columns[found.columns]
        self.residual = design.target - found.weights @ columns
        # The trend kept a drift from passing for a cause. It is stored as the noise's memory.
        is_trend = np.array([at in design.trend for at in found.columns])
        lasting = self.residual + found.weights[is_trend] @ columns[is_trend]
        readings, variable = design.recording.readings, design.outline.variable
        labels, self.shifts = design.recording.labels[design.rows], {}
        for regime in design.present:
            self.shifts[regime] = float(lasting[own := labels == regime].mean())
            lasting[own] -= self.shifts[regime]
        if has_memory and not readings.sensors[variable].is_switch:
            lags = [lag for source, lag, _ in design.outline.parents if source == variable]
            where = design.rows, readings.start[design.rows]
            self.memory, drift = fit_memory(lasting, *where, [] if design.own_past else lags)
            lasting -= drift
        self.innovation = lasting

    def _fit_scale(self, start: Mapping[int, float]) -> None:
        """The logs' regression chooses the terms. Fisher scoring then fits the mean size."""
        design, target, ones = self.design, self._log_size(), np.ones(len(self.size))
        dependence = autocorrelation_time(self._rough(target, ones))
        gram, groups = self._bordered(self.gram, target, ones) / dependence, self._scale_groups()
        found = select(Problem(gram, len(ones) / dependence, [0, *design.levels], groups), start)
        columns, size = self.columns[found.columns], np.abs(self.innovation)
        size = size / (size.mean() + 1e-300)
        gram = self.gram[found.columns][:, found.columns]
        covariance, weights = np.linalg.inv(gram + np.diag(found.precision)), found.weights
        for _ in range(_SCORINGS):
            ratio = (size + _QUIETEST**2) / np.exp(weights @ columns)
            score = columns @ (np.minimum(ratio, 2 * _HUBER) - 1) - found.precision * weights
            weights = weights + covariance @ score
        self.scale, self.size = found._replace(weights=weights), np.exp(weights @ columns)

    def _scale_groups(self) -> list[Group]:
        """The noise's size may follow the calendar, and the variables that the mean follows."""
        if not self.varying_noise:
            return []
        basis, uses = self.design.basis, self.design.basis.uses
        followed = basis.sources[uses[[at for at in self.mean.columns if at < len(uses)]].any(0)]
        is_barred = (basis.sources >= 0) & ~np.isin(basis.sources, followed)
        allowed = set(np.flatnonzero(~uses[:, is_barred].any(1)).tolist())
        lines = [Group([1 + at]) for at in range(len(self.design.parents))]
        return [own for own in (*lines, *self.design.groups) if allowed.issuperset(own.columns)]

    def _log_size(self) -> np.ndarray:
        size = np.abs(self.innovation)
        return np.log(size / (size.mean() + 1e-300) + _QUIETEST)

    def _point_index(self, which: int, target: np.ndarray, weights: np.ndarray) -> None:
        places = self.design.point_index(which, target, weights)
        self.gram[:, places] = products = self.columns @ self.columns[places].T
        self.gram[places] = products.T

    def _rough(self, target: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """What the lines, the levels and the background leave of the `target`."""
        sizes = self.design.basis.sizes
        places = [*range(1 + sizes[1]), *range(sum(sizes), len(self.columns))]
        places = self.design.fixed if 4 * len(places) > len(target) else places
        gram, columns = self._lightened(weights, places), self.columns[places]
        pulls = columns @ (weights * target)
        return target - np.linalg.solve(gram + 1e-3 * np.eye(len(gram)), pulls) @ columns

    def _lightened(self, weights: np.ndarray, places: list[int] | slice) -> np.ndarray:
        """The Gram matrix of these columns, where only a few rows have `weights` below 1."""
        rows = np.flatnonzero(weights < 1)
        taken = self.columns[:, rows][places] * np.sqrt(1 - weights[rows])
        return self.gram[places][:, places] - taken @ taken.T

    def _bordered(self, gram: np.ndarray, target: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The columns' `gram` under these `weights`, with the `target` as a last column."""
        found, weighted = np.empty(np.add(gram.shape, 1)), weights * target
        found[:-1, :-1] = gram
        found[-1] = found[:, -1] = np.append(self.columns @ weighted, target @ weighted)
        return found

    def _gram(self, columns: np.ndarray) -> np.ndarray:
        """NumPy works out only half of it, and so is twice as quick as PyTorch on a CPU."""
        if (device := self.design.recording.device) == "cpu":
            return columns @ columns.T
        moved = torch.as_tensor(columns, device=device)
        return (moved @ moved.T).cpu().numpy()


def _huber(residual: np.ndarray) -> np.ndarray:
    size = np.abs(residual)
    limit = _HUBER * np.sqrt(np.pi / 2) * size.mean() + 1e-300
    return limit / np.maximum(size, limit)
