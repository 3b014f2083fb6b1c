"""A multivariate time series, and its rows paired with their past."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Series:
    """Rows in time order. NaN marks a missing value.

    Examples:
        >>> series = Series(np.array([[1.0], [2.0], [np.nan], [4.0], [5.0]]), ("x",))
        >>> series.usable_rows(max_lag=1).tolist()
        [1, 4]
    """

    values: np.ndarray  # (rows, variables)
    names: tuple[str, ...]
    time: np.ndarray | None = None  # (rows,) the user's stamps: numbers or datetime64
    breaks: tuple[int, ...] = ()  # rows that follow a gap in time or start another recording
    recording: np.ndarray | None = None  # (rows,) the id of each row's recording, as text
    source_rows: np.ndarray | None = None  # (rows,) place in the input, if rows were reordered

    @property
    def n_rows(self) -> int:
        return self.values.shape[0]

    @property
    def n_variables(self) -> int:
        return self.values.shape[1]

    @property
    def input_rows(self) -> np.ndarray:
        """(rows,) each row's place in the input."""
        return np.arange(self.n_rows) if self.source_rows is None else self.source_rows

    def column(self, name: str) -> np.ndarray:
        """(rows,) a view of one variable."""
        return self.values[:, self.names.index(name)]

    def with_columns(self, columns: Mapping[str, np.ndarray]) -> "Series":
        """With new values (rows,) for the named variables."""
        values = self.values.copy() if columns else self.values
        for name, column in columns.items():
            values[:, self.names.index(name)] = column
        return replace(self, values=values)

    def select(self, names: Sequence[str]) -> "Series":
        columns = [self.names.index(name) for name in names]
        return replace(self, values=self.values[:, columns], names=tuple(names))

    def between(self, start: int, stop: int) -> "Series":
        """Rows from `start` up to `stop`, which keep their numbers in `source_rows`."""
        time = None if self.time is None else self.time[start:stop]
        ids = None if self.recording is None else self.recording[start:stop]
        breaks = tuple(row - start for row in self.breaks if start < row < stop)
        rows = self.input_rows[start:stop]
        return Series(self.values[start:stop], self.names, time, breaks, ids, rows)

    def standardised(self) -> "Series":
        """Each column at mean 0 and deviation 1. A flat column becomes 0."""
        return replace(self, values=standardised(self.values))

    def bridged(self, longest: int) -> "Series":
        """With straight lines through runs of at most `longest` empty cells, but over no break."""
        if not np.isnan(self.values).any():
            return self
        values = self.values.copy()
        for stretch in np.split(values, sorted(self.breaks)):
            for column in stretch.T:
                seen, empty = np.flatnonzero(~np.isnan(column)), np.flatnonzero(np.isnan(column))
                if len(seen) and len(empty):
                    lengths = np.diff(seen, prepend=-1, append=len(column)) - 1
                    short = empty[lengths[np.searchsorted(seen, empty)] <= longest]
                    column[short] = np.interp(short, seen, column[seen])
        return replace(self, values=values)

    def without_gaps(self) -> "Series":
        """The same rows and breaks with no empty cell, to count rows as if none were missing."""
        return replace(self, values=np.zeros((self.n_rows, 1)), names=("",))

    def usable_rows(self, max_lag: int, partition: np.ndarray | None = None) -> np.ndarray:
        """The complete rows with `max_lag` complete rows before them and no break between.

        With a `partition` (rows,), a change of regime counts as a break too.
        """
        rows = np.arange(self.n_rows)
        complete = np.isfinite(self.values).all(axis=1)
        starts = np.concatenate([[True], ~complete[:-1]])
        starts[list(self.breaks)] = True
        if partition is not None:
            starts[1:] |= partition[1:] != partition[:-1]
        history = rows - np.maximum.accumulate(np.where(starts, rows, 0))
        return rows[complete & (history >= max_lag)]

    def windows(self, rows: np.ndarray, max_lag: int) -> np.ndarray:
        """(len(rows), max_lag + 1, variables): entry [n, lag] is the row `lag` before `rows[n]`."""
        return self.values[rows[:, None] - np.arange(max_lag + 1)]


def standardised(values: np.ndarray) -> np.ndarray:
    """(rows, columns) at mean 0 and deviation 1, whatever their scale. Empty cells stay empty."""
    span = np.fmax.reduce(values, axis=0) - np.fmin.reduce(values, axis=0)
    # A power of two changes no digit, and keeps the squares of tiny values from vanishing.
    scaled = np.ldexp(values, -np.frexp(span)[1])
    scaled[:, ~(span > 0)] = 0
    deviation = np.where(span > 0, np.nanstd(scaled, axis=0), 1.0)
    return np.where(np.isnan(values), np.nan, (scaled - np.nanmean(scaled, axis=0)) / deviation)
