"""A variable's mechanism made linear, so that its level, noise, links and memory are numbers."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from fantom_cli.methods.fantom.diagnosis.readings import Readings
from fantom_cli.methods.fantom.recording.excerpt import Parent, thinned
from fantom_cli.methods.fantom.recording.sketch import Regression

MOST_ROWS = 20_000  # that an equation is fitted to
_LONGEST_MEMORY, _ROWS_PER_TERM = 16, 12
_MOST_COSINES, _ROWS_PER_COSINE = 16, 50
_WILD = 4.0  # usual deviations, past which a row weighs less
_RIDGE = 1e-6  # of a column's own squares: copies of one cause share its slope
_LARGEST_ROOT = 0.999  # of the memory, so that a departure cannot grow by itself


class Equation(NamedTuple):
    """x(t) = weights · (1, terms, a sine and a cosine for each cycle) + noise.

    The terms open with the variable's own lags 1, 2, ...
    """

    variable: int
    causes: np.ndarray  # (terms,)
    lags: np.ndarray  # (terms,)
    cycles: np.ndarray  # (cycles,) turns a row
    weights: np.ndarray  # (1 + terms + 2 * cycles,)

    @classmethod
    def fit(
        cls,
        readings: Readings,
        variable: int,
        rows: np.ndarray,
        parents: Iterable[Parent],
        cycles: Iterable[float] = (),
    ) -> "Equation":
        """With as many of its own lags as pay for themselves."""
        room = int(readings.seen[variable, rows].sum()) // _ROWS_PER_TERM
        others = sorted({p[:2] for p in parents if p.cause != variable and not p.noise})
        others = sorted(others, key=lambda term: term[1])[:room]
        frequencies = np.array(sorted(cycles)[: room // 4])

        def with_memory(length: int) -> "Equation":
            terms = [*((variable, lag + 1) for lag in range(length)), *others]
            causes, lags = np.array(terms, dtype=int).reshape(-1, 2).T
            return cls(variable, causes, lags, frequencies, np.empty(0))

        fullest = with_memory(longest := min(_LONGEST_MEMORY, room))
        kept = fullest.fitted_rows(readings, rows)
        design, target = fullest.design(readings, kept), readings.values[variable, kept]
        if len(kept) <= len(design) + 1 or not np.ptp(target):
            return with_memory(0).refitted(readings, rows)
        design = np.vstack([design, _drift(len(kept))])
        regression = Regression(_whitened(design), (target - target.mean()) / target.std(), 0)
        own = list(range(1, longest + 1))
        gains = regression.gains([0, *range(longest + 1, len(design))], own)
        length = int((gains - regression.term_penalty * np.arange(longest + 1)).argmax())
        return with_memory(max(length, min(1, longest))).refitted(readings, rows)

    @property
    def memory(self) -> np.ndarray:
        """(own lags,) their weights."""
        return self.weights[1 : 1 + np.count_nonzero(self.causes == self.variable)]

    def refitted(self, readings: Readings, rows: np.ndarray) -> "Equation":
        """The same terms on other rows."""
        rows = self.fitted_rows(readings, rows)
        design, target = self.design(readings, rows), readings.values[self.variable, rows]
        weights = _robust_fit(np.vstack([design, _drift(len(rows))]), target)
        fitted = self._replace(weights=weights[: len(design)])
        memory = fitted.memory
        root = np.abs(np.roots([1, *-memory])).max(initial=0)
        if root > _LARGEST_ROOT:
            memory *= (_LARGEST_ROOT / root) ** np.arange(1, len(memory) + 1)
        # A level is a mean, which the weights of the robust fit would shift under skewed noise.
        fitted.weights[0] += (target - fitted.weights @ design).sum() / max(1, len(rows))
        return fitted

    def design(self, readings: Readings, rows: np.ndarray) -> np.ndarray:
        """(weights, rows)."""
        terms = readings.columns(self.causes, self.lags, rows)
        return np.vstack([np.ones(len(rows)), terms, self._waves(rows)])

    def _waves(self, rows: np.ndarray) -> np.ndarray:
        """(2 * cycles, rows)."""
        angles = 2 * np.pi * np.outer(self.cycles, rows)
        return np.concatenate([np.sin(angles), np.cos(angles)])

    def has_past(self, readings: Readings, rows: np.ndarray) -> np.ndarray:
        """(rows,)."""
        return rows - readings.start[rows] >= self.lags.max(initial=0)

    def counts(self, readings: Readings, rows: np.ndarray) -> np.ndarray:
        """(rows,) whether the variable was read, and has the past that the equation needs."""
        return readings.seen[self.variable, rows] & self.has_past(readings, rows)

    def fitted_rows(self, readings: Readings, rows: np.ndarray) -> np.ndarray:
        return thinned(rows[self.counts(readings, rows)], MOST_ROWS)

    def shocks(self, readings: Readings, rows: np.ndarray) -> np.ndarray:
        """(rows,) each value less its prediction from its parents and its own last values."""
        # Summed term by term, since a matrix product rounds differently as the rows grow.
        predicted = np.full(len(rows), self.weights[0])
        weights, waves = np.split(self.weights[1:], [len(self.lags)])
        start = readings.start[rows]
        for weight, cause, lag in zip(weights, self.causes, self.lags, strict=True):
            predicted += weight * readings.values[cause].take(np.maximum(rows - lag, start))
        for weight, wave in zip(waves, self._waves(rows), strict=True):
            predicted += weight * wave
        return (readings.values[self.variable].take(rows) - predicted) * self.has_past(
            readings, rows
        )

    def departures(self, readings: Readings, rows: np.ndarray) -> np.ndarray:
        """(rows,) each value less what its parents alone predict, from the start of its run.

        A smooth variable's last value hides a shift from `shocks` after one row. Here it stays.
        """
        return self.remembered(self.shocks(readings, rows), readings.runs(rows))

    def remembered(self, shocks: np.ndarray, runs: list[slice]) -> np.ndarray:
        """(rows,) `shocks` as the variable's own lags carry them on, within each run."""
        feedback = [1, *-self.memory]
        return np.concatenate([lfilter([1], feedback, shocks[run]) for run in runs])


def _drift(n_rows: int) -> np.ndarray:
    """(cosines, rows) that only the fit sees, or two drifts would pass for a slope."""
    count = min(_MOST_COSINES, n_rows // _ROWS_PER_COSINE)
    return np.cos(np.pi * np.outer(np.arange(count) + 1, np.arange(n_rows) + 0.5) / max(1, n_rows))


def _whitened(design: np.ndarray) -> np.ndarray:
    """Every column but the first, which is constant, at mean 0 and deviation 1."""
    rest = design[1:] - design[1:].mean(1, keepdims=True)
    return np.vstack([design[:1], rest / (rest.std(1, keepdims=True) + 1e-12)])


def _robust_fit(design: np.ndarray, target: np.ndarray) -> np.ndarray:
    """(weights,) by least squares, in which wild rows weigh less."""
    if not len(target):
        return np.zeros(len(design))
    means = design[1:].mean(1)
    centred, trust = np.vstack([design[:1], design[1:] - means[:, None]]), np.ones(len(target))
    for _ in range(3):
        gram = (centred * trust) @ centred.T
        gram += np.diag(_RIDGE * gram.diagonal() + 1e-18)
        weights = np.linalg.solve(gram, centred @ (trust * (target - target.mean())))
        size = np.abs(target - target.mean() - weights @ centred)
        trust = 1 / np.maximum(1, size / (_WILD * 1.25 * size.mean() + 1e-12)) ** 2
    weights[0] += target.mean() - weights[1:] @ means
    return weights
