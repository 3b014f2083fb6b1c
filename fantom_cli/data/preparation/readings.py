"""One column's readings without its empty cells, and what other columns do when it moves."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fantom_cli.core.series import Series

FEWEST_MOVES = 20  # fewer changes of value show no pattern
FEW_LEVELS = 10  # a column with no more values is a switch or a setting
# Among 20 columns at 10 lags, chance reaches this normal score in one table of 700.
SURE_SCORE = 4.5


@dataclass(frozen=True)
class Readings:
    rows: np.ndarray  # (readings,) in the series
    values: np.ndarray  # (readings,)
    first: np.ndarray  # (readings,) whether it opens a stretch between breaks
    n_rows: int
    time: np.ndarray | None  # (rows,)

    @classmethod
    def of(cls, series: Series, name: str) -> "Readings":
        column = series.values[:, series.names.index(name)]
        rows = np.flatnonzero(np.isfinite(column))
        stretch = np.searchsorted(sorted(series.breaks), rows, side="right")
        return cls(rows, column[rows], np.diff(stretch, prepend=-1) > 0, series.n_rows, series.time)

    @cached_property
    def steps(self) -> np.ndarray:
        """(readings,) the change since the reading before; NaN where a stretch opens."""
        return np.where(self.first, np.nan, np.diff(self.values, prepend=np.nan))

    @cached_property
    def moves(self) -> np.ndarray:
        """The steps that change the value."""
        return self.steps[np.abs(self.steps) > 0]

    @property
    def is_discrete(self) -> bool:
        return all(len(np.unique(part)) <= FEW_LEVELS for part in (self.values[:200], self.values))

    def column(self, values: np.ndarray) -> np.ndarray:
        """(rows,) with `values` (readings,) in their rows, and NaN in the others."""
        column = np.full(self.n_rows, np.nan)
        column[self.rows] = values
        return column


def ticks(time: np.ndarray) -> np.ndarray:
    """Floats from the first stamp: seconds, or the unit of a numeric time."""
    return (time - time[0]) / (np.timedelta64(1, "s") if time.dtype.kind == "M" else 1)


def joins(series: Series) -> np.ndarray:
    """(rows,) whether each opens a recording."""
    ids = np.zeros(series.n_rows, bool) if series.recording is None else series.recording
    return np.r_[True, ids[1:] != ids[:-1]]


def latest(marked: np.ndarray) -> np.ndarray:
    """For each row, the last marked one up to it, or 0."""
    return np.maximum.accumulate(np.where(marked, np.arange(len(marked)), 0))


def since(marked: np.ndarray) -> np.ndarray:
    return np.arange(len(marked)) - latest(marked)


def running_sum(values: np.ndarray, restarts: np.ndarray) -> np.ndarray:
    sums = np.cumsum(values)
    return sums - (sums - values)[latest(restarts)]


def shocks(values: np.ndarray) -> np.ndarray:
    """(rows, columns) standardised residuals of an AR(1), clipped at 4; 0 where unknown."""
    seen = np.isfinite(values)
    centred = values - np.where(seen, values, 0).sum(0) / np.maximum(seen.sum(0), 1)
    pairs = seen[1:] & seen[:-1]
    now, before = np.where(pairs, centred[1:], 0), np.where(pairs, centred[:-1], 0)
    tiny = np.finfo(float).tiny
    rest = now - before * (now * before).sum(0) / ((before**2).sum(0) + tiny)
    size = np.sqrt((rest**2).sum(0) / np.maximum(pairs.sum(0), 1)) + tiny
    return np.vstack([np.zeros_like(size), (rest / size).clip(-4, 4)])
