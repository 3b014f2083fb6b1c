"""One column's readings without its empty cells, and the row operations that all kinds share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fantom_cli.core.series import Series

FEWEST_MOVES = 20  # fewer changes of value show no pattern
FEW_LEVELS = 10  # a column with no more values is a switch or a setting
SURE_SCORE = 4.5  # a normal score that chance reaches in 1 of 700 tables of 20 columns at 10 lags
_OUTLIER = 4  # deviations, at which a shock is clipped


@dataclass(frozen=True)
class Readings:
    rows: np.ndarray  # (readings,) in the series
    values: np.ndarray  # (readings,)
    first: np.ndarray  # (readings,) whether each opens a stretch between breaks
    series: Series

    @classmethod
    def of(cls, series: Series, name: str) -> "Readings":
        rows = np.flatnonzero(np.isfinite(column := series.column(name)))
        stretch = np.searchsorted(sorted(series.breaks), rows, side="right")
        return cls(rows, column[rows], np.diff(stretch, prepend=-1) > 0, series)

    @cached_property
    def steps(self) -> np.ndarray:
        """(readings,) the change since the reading before; NaN where a stretch opens."""
        return np.where(self.first, np.nan, np.diff(self.values, prepend=np.nan))

    @cached_property
    def moves(self) -> np.ndarray:
        """The steps that are not zero."""
        return self.steps[np.abs(self.steps) > 0]

    @property
    def is_discrete(self) -> bool:
        parts = self.values[:200], self.values  # the first readings settle it for most columns
        return all(len(np.unique(part)) <= FEW_LEVELS for part in parts)

    def column(self, values: np.ndarray, where: np.ndarray | slice = slice(None)) -> np.ndarray:
        """(rows,) with `values` (readings,) in their rows `where` a mask holds, and else NaN."""
        column = np.full(self.series.n_rows, np.nan)
        column[self.rows[where]] = values[where]
        return column


def ticks(time: np.ndarray) -> np.ndarray:
    """Floats from the first stamp: seconds, or the unit of a numeric time."""
    return (time - time[0]) / (np.timedelta64(1, "s") if time.dtype.kind == "M" else 1)


def opens_recording(series: Series) -> np.ndarray:
    """(rows,) a mask of the first row of each recording."""
    ids = np.zeros(series.n_rows, bool) if series.recording is None else series.recording
    return np.r_[True, ids[1:] != ids[:-1]]


def carry_forward(values: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """Each row takes the value of the last marked row up to it, or else that of row 0."""
    return values[np.maximum.accumulate(np.where(marked, np.arange(len(marked)), 0))]


def rows_since(marked: np.ndarray) -> np.ndarray:
    rows = np.arange(len(marked))
    return rows - carry_forward(rows, marked)


def running_sum(values: np.ndarray, restarts: np.ndarray) -> np.ndarray:
    return pd.Series(values).groupby(restarts.cumsum()).cumsum().to_numpy()


def shocks(values: np.ndarray) -> np.ndarray:
    """(rows, columns) the standardised and clipped residuals of an AR(1); 0 where unknown."""
    now = pd.DataFrame(values) - pd.DataFrame(values).mean()
    before = now.shift().where(now.notna())
    residuals = now - before * ((now * before).sum() / (before**2).sum()).fillna(0)
    scores = (residuals / (residuals**2).mean() ** 0.5).fillna(0)
    return scores.to_numpy().clip(-_OUTLIER, _OUTLIER)
