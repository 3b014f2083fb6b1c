"""Fitting designs: the mean and the noise's size in turn, each by its evidence."""

from collections.abc import Sequence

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
    """A design's weights as they stand. Tensors of (rows,) are in the target's deviations."""

    mean: Posterior
    scale: Posterior

    def __init__(self, design: Design) -> None:
        self.design, self.columns = design, design.columns()
        self.weights = self.size = torch.ones_like(design.target)
        self.dependence = 1.0  # the rows that tell as much as one independent row
        self.residual = self._rough(design.target)
        self.weights = _huber(self.residual)
        self.residual = self._rough(design.target)
        self.memory, self.innovation = Memory(), self.residual

    def mean_problem(self) -> Problem:
        """A fit of the levels weighs all rows alike, since a free run is judged on all alike."""
        design = self.design
        if design.own_past:
            self.weights = _huber(self.residual / self.size) / self.size.clamp(min=_QUIETEST) ** 2
        else:
            self.weights = _huber(self.residual / self.size)
        self.weights = self.weights / self.weights.mean()
        self.dependence = autocorrelation_time((self.residual * self.weights.sqrt()).cpu().numpy())
        return self._problem(design.target, self.weights / self.dependence, design.groups)

    def take_mean(self, found: Posterior) -> None:
        design, columns = self.design, self.columns[found.columns]
        self.mean, self.residual = found, design.target - found.weights @ columns
        # The trend kept a drift from passing for a cause. It is stored as the noise's memory.
        is_trend = design.tensor(np.isin(found.columns, design.trend))
        lasting = (self.residual + found.weights[is_trend] @ columns[is_trend]).cpu().numpy()
        labels = design.recording.labels[design.rows]
        self.shifts = {k: float(lasting[labels == k].mean()) for k in design.present}
        self.lasting = lasting - np.vectorize(self.shifts.get)(labels)
        readings, variable = design.recording.readings, design.outline.variable
        lags = [lag for source, lag, _ in design.outline.parents if source == variable]
        self.memory, drift = Memory(), 0 * lasting
        if not readings.sensors[variable].is_switch:
            where = design.rows, readings.start[design.rows]
            self.memory, drift = fit_memory(self.lasting, *where, [] if design.own_past else lags)
        self.innovation = design.tensor(self.lasting - drift)

    def log_size(self) -> torch.Tensor:
        size = self.innovation.abs()
        return (size / (size.mean() + 1e-300) + _QUIETEST).log()

    def scale_problem(self) -> Problem:
        """The noise's size may follow the calendar, and the variables that the mean follows."""
        basis, target = self.design.basis, self.log_size()
        uses, count = basis.uses, sum(basis.sizes)
        followed = basis.sources[uses[[at for at in self.mean.columns if at < count]].any(0)]
        is_barred = (basis.sources >= 0) & ~np.isin(basis.sources, followed)
        is_open = np.append(~uses[:, is_barred].any(1), np.zeros(len(self.columns) - count, bool))
        lines = [Group([1 + at]) for at in range(len(self.design.parents))]
        groups = [own for own in (*lines, *self.design.groups) if is_open[own.columns].all()]
        dependence = autocorrelation_time(
            self._rough(target, torch.ones_like(target)).cpu().numpy()
        )
        problem = self._problem(target, torch.ones_like(target) / dependence, groups)
        return problem._replace(fixed=[0, *self.design.levels])

    def take_scale(self, found: Posterior) -> None:
        """The logs' regression chose the terms. Fisher scoring then fits the mean absolute size."""
        columns, size = self.columns[found.columns], self.innovation.abs()
        size = size / (size.mean() + 1e-300)
        covariance = torch.linalg.inv(columns @ columns.T + found.precision.diag())
        weights = found.weights
        for _ in range(_SCORINGS):
            ratio = (size + _QUIETEST**2) / (weights @ columns).exp()
            score = columns @ (ratio.clamp(max=2 * _HUBER) - 1) - found.precision * weights
            weights = weights + covariance @ score
        self.scale, self.size = found._replace(weights=weights), (weights @ columns).exp()

    def point_indices(self) -> None:
        design = self.design
        if len(design.parents) > 1:
            design.point_index(0, design.target, self.weights)
            design.point_index(1, self.log_size(), torch.ones_like(self.size))
            self.columns = design.columns()

    def _problem(self, target: torch.Tensor, weights: torch.Tensor, groups: list) -> Problem:
        weighted = torch.cat([self.columns, target[None]]) * weights.sqrt()
        return Problem(weighted @ weighted.T, float(weights.sum()), self.design.fixed, groups)

    def _rough(self, target: torch.Tensor, weights: torch.Tensor | None = None) -> torch.Tensor:
        """What the lines, the levels and the background leave of the `target`."""
        basis = self.design.basis
        columns = torch.cat([self.columns[: 1 + basis.sizes[1]], self.columns[sum(basis.sizes) :]])
        if 4 * len(columns) > len(target):
            columns = self.columns[self.design.fixed]
        weighted = columns * (self.weights if weights is None else weights)
        ridge = 1e-3 * torch.eye(len(columns), device=target.device)
        return (
            target - torch.linalg.solve(weighted @ columns.T + ridge, weighted @ target) @ columns
        )


def estimates(designs: Sequence[Design]) -> list[Estimate]:
    """The second round has the weights of the first, and curves of weighted sums."""
    found = [Estimate(design) for design in designs]
    for is_second in (False, True):
        for own in found if is_second else ():
            own.point_indices()
        for own, posterior in zip(found, select([o.mean_problem() for o in found]), strict=True):
            own.take_mean(posterior)
        for own, posterior in zip(found, select([o.scale_problem() for o in found]), strict=True):
            own.take_scale(posterior)
    return found


def _huber(residual: torch.Tensor) -> torch.Tensor:
    size = residual.abs()
    limit = _HUBER * np.sqrt(np.pi / 2) * size.mean() + 1e-300
    return (limit / size).clamp(max=1)
