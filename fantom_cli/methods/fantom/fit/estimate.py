"""Fitting a design: the mean, the residual's memory and the noise's size, each by its evidence."""

from collections.abc import Mapping

import numpy as np
import torch

from fantom_cli.methods.fantom.fit.design import Design
from fantom_cli.methods.fantom.fit.regression import Group, Posterior, Problem, select
from fantom_cli.methods.fantom.model.noise import Memory
from fantom_cli.methods.fantom.stats.dependence import autocorrelation_time
from fantom_cli.methods.fantom.stats.outliers import HUBER, huber_weights
from fantom_cli.methods.fantom.stats.scaling import Scaling

_QUIETEST = 0.1  # of the usual size of noise: a still stretch must not outweigh all the others
_SCORINGS = 3  # steps of Fisher scoring
_MEMORY_TERMS = [(1, 1), (2, 1), (3, 1), (1, 4), (1, 16), (1, 64), (1, 256)]  # a lag and a span
_ROWS_PER_SPAN = 5
_LONGEST_GAP = 50  # rows: longer gaps are shortened to this, since no memory bridges them anyway


class Estimate:
    """A design's weights, fitted in two rounds. Arrays (rows,) are in the target's deviations.

    The second round weighs the rows by the first one's noise, starts from its groups, and is
    offered curves of weighted sums. Without `varying_noise`, each regime's noise has one size.
    """

    mean: Posterior
    scale: Posterior

    def __init__(self, design: Design, varying_noise: bool = True) -> None:
        self.design, self.columns, self.varying_noise = design, design.columns, varying_noise
        self.gram = self._gram(self.columns)  # with all rows alike
        self.size, self.memory = (ones := np.ones(len(design.rows))), Memory()
        self.residual = self._rough(design.target, huber_weights(self._rough(design.target, ones)))
        self._fit_mean({}, has_memory=True)
        self._fit_scale({})
        if len(design.parents) > 1:
            self._point_index(0, design.target, self.weights)
            self._point_index(1, self._log_size(), ones)
        self._fit_mean(self.mean.groups, has_memory=len(self.memory.lags) > 0)
        self._fit_scale(self.scale.groups)

    def _fit_mean(self, start: Mapping[int, float], has_memory: bool) -> None:
        """Without its own past, rows are not weighted by their noise, as no free run's error is."""
        design, weights = self.design, huber_weights(self.residual / self.size)
        if design.own_past and np.ptp(self.size):
            weights /= self.size.clip(_QUIETEST) ** 2
            gram = self._gram(self.columns * np.sqrt(weights))
        else:
            gram = self._lightened(weights, slice(None))
        self.weights = weights / weights.mean()
        # So many rows tell as much as one independent row.
        self.dependence = autocorrelation_time(self.residual * np.sqrt(self.weights))
        gram = self._bordered(gram, design.target, weights) / (weights.mean() * self.dependence)
        problem = Problem(gram, len(weights) / self.dependence, design.fixed, design.groups)
        self.mean = found = select(problem, start)
        columns = self.columns[found.columns]
        self.residual = design.target - found.weights @ columns
        # The trend kept a drift from passing for a cause. It is stored as the noise's memory.
        is_trend = np.array([at in design.trend for at in found.columns])
        lasting = self.residual + found.weights[is_trend] @ columns[is_trend]
        labels, self.shifts = design.recording.labels[design.rows], {}
        for regime in design.present:
            self.shifts[regime] = float(lasting[labels == regime].mean())
            lasting[labels == regime] -= self.shifts[regime]
        if has_memory and not design.recording.readings.sensors[design.outline.variable].is_switch:
            self.memory, drift = _fit_memory(lasting, design)
            lasting -= drift
        self.innovation = lasting

    def _fit_scale(self, start: Mapping[int, float]) -> None:
        """Regresses the log sizes to choose the terms, and fits their weights by Fisher scoring."""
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
            score = columns @ (np.minimum(ratio, 2 * HUBER) - 1) - found.precision * weights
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
        return [g for g in (*lines, *self.design.groups) if allowed.issuperset(g.columns)]

    def _log_size(self) -> np.ndarray:
        size = np.abs(self.innovation)
        return np.log(size / (size.mean() + 1e-300) + _QUIETEST)

    def _point_index(self, which: int, target: np.ndarray, weights: np.ndarray) -> None:
        places = self.design.point_index(which, target, weights)
        self.gram[:, places] = products = self.columns @ self.columns[places].T
        self.gram[places] = products.T

    def _rough(self, target: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The residuals of `target` on the lines, the levels and the background."""
        sizes = self.design.basis.sizes
        places = [*range(1 + sizes[1]), *range(sum(sizes), len(self.columns))]
        places = self.design.fixed if 4 * len(places) > len(target) else places
        gram, columns = self._lightened(weights, places), self.columns[places]
        pulls = columns @ (weights * target)
        return target - np.linalg.solve(gram + 1e-3 * np.eye(len(gram)), pulls) @ columns

    def _lightened(self, weights: np.ndarray, places: list[int] | slice) -> np.ndarray:
        """The weighted Gram matrix of these columns. It is quick if most `weights` are 1."""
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
        """On a CPU, NumPy computes only half of it, and so is twice as quick as PyTorch."""
        if (device := self.design.recording.device) == "cpu":
            return columns @ columns.T
        moved = torch.as_tensor(columns, device=device)
        return (moved @ moved.T).cpu().numpy()


def _fit_memory(residual: np.ndarray, design: Design) -> tuple[Memory, np.ndarray]:
    """The memory of `residual` (rows,), and what it predicts.

    It has those of the variable's own lags that the design left out, and others by their evidence.
    """
    usual, rows = Scaling.fit(residual), design.rows
    if not np.isfinite(usual.deviation):
        return Memory(), 0 * residual
    places = np.diff(rows, prepend=rows[0]).clip(max=_LONGEST_GAP).cumsum()
    values, known = np.zeros(places[-1] + 1), np.zeros(places[-1] + 1, dtype=bool)
    values[places], known[places] = residual.clip(usual.low, usual.high) / usual.deviation, True
    opens = np.zeros(len(known), dtype=int)
    opens[places] = places * (np.diff(design.recording.readings.start[rows], prepend=-1) != 0)
    pairs, most = np.count_nonzero(known[1:] & known[:-1]), 1 - 1 / len(rows)
    persistence = float(np.clip(values[1:] @ values[:-1] / max(1, pairs), 0, most))
    fixed = [(term.lag, 1) for term in design.outline.parents if term not in design.parents]
    offered = [term for term in _MEMORY_TERMS if _ROWS_PER_SPAN * term[1] <= len(rows)]
    lags, spans = np.array([*dict.fromkeys(fixed + offered)]).T
    full = Memory(lags, 1.0 * spans, np.zeros(len(lags)), persistence)
    terms = full.terms(values, known, np.maximum.accumulate(opens))
    columns = np.vstack([terms, values])[:, places]
    groups = [Group([at]) for at in range(len(fixed), len(lags))]
    found = select(Problem(columns @ columns.T, len(rows), list(range(len(fixed))), groups))
    if not found.columns:
        return Memory(), 0 * residual
    weights = found.weights / max(1, found.weights.sum() / most)  # so that it returns to 0
    memory = Memory(lags[found.columns], full.spans[found.columns], weights, persistence)
    return memory, usual.deviation * weights @ columns[found.columns]
