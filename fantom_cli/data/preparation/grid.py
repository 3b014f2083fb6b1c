"""The time grid on which a lag is a length of time, and rows put on it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from fantom_cli.core.errors import InputError
from fantom_cli.core.series import Series
from fantom_cli.data.preparation.readings import joins, latest, ticks
from fantom_cli.data.reading import limits

LONGEST_HOLE = 30  # steps; a logger that slows further leaves gaps, so that the grid stays small
LONGEST_CALM = 1_000  # steps without an event, after which the logger is taken to have been off
SAME_STEP = 0.15  # months differ by a tenth


@dataclass(frozen=True)
class Grid:
    step: float  # in seconds beside dates, and else in the time column's unit
    dated: bool
    # A step holds one row, or the mean of the rows in it, or the last reading of each column.
    holds: Literal["row", "mean", "last"]
    gap_factor: float
    jitter: float | None = None  # steps by which a row may be late; None: no row counts as lost
    slowest: float | None = None  # the longest usual step of the fit's rows, if they keep a beat
    offset: float = 0.0  # by which a step starts before its stamp

    def text(self, step: float | None = None) -> str:
        step = step or self.step
        if not self.dated:
            return f"{step:.4g}"
        unit, size = time_unit(step)
        return f"{step / size:.4g}{unit}"

    def place(self, series: Series, beat: float | None) -> tuple[np.ndarray, np.ndarray]:
        """Each row's place on the grid, and the grid's breaks. `beat` is the rows' own step."""
        assert series.time is not None
        steps = np.diff(ticks(series.time)) / self.step
        restarts = joins(series)[1:] | (steps < 0)
        ratio = (beat or self.step) / self.step
        if self.slowest and beat:
            self._require_convertible(beat)
        if self.holds != "row":
            moves = np.diff(self._cells(series.time))
        elif self.slowest and ratio < 1 - SAME_STEP:  # every so many rows are taken
            elapsed = np.r_[0, np.where(restarts, 0, steps).cumsum()]
            moves = np.diff((elapsed - elapsed[latest(np.r_[True, restarts])] + ratio / 2) // 1)
        elif self.jitter is None:
            return np.arange(series.n_rows), np.array(series.breaks, dtype=int)
        else:
            moves = np.where(steps > 1 + self.jitter, np.round(steps), 1)
        longest = LONGEST_CALM if self.holds == "last" else self.gap_factor
        if self.holds == "row" and (moves > longest).any():  # a slowed logger leaves no gaps
            recent = pd.Series(np.r_[1, moves[:-1]]).rolling(3, min_periods=1).median().to_numpy()
            longest = np.maximum(longest, np.minimum(longest * recent, LONGEST_HOLE))
        breaks = restarts | (moves > longest)
        if self.holds == "mean" and breaks.mean() > 0.5:
            raise InputError(
                f"dataset.resample={self.text()} is far finer than the readings: give a longer "
                "step."
            )
        places = np.r_[0, np.where(breaks, 1, moves).cumsum()].astype(np.int64)
        limits.require_size(int(places[-1]) + 1, series.n_variables)
        return places, places[1:][breaks]

    def stamps(self, time: np.ndarray, places: np.ndarray) -> np.ndarray:
        """(grid rows,). A row that was there keeps its own."""
        source = source_rows(places)
        later = np.arange(places[-1] + 1) - places[source]
        if self.holds == "row":
            return time[source] + self._duration(later * self.step)
        start = np.zeros(1, time.dtype)
        return start + (self._cells(time)[source] + later) * self._duration(np.array(self.step))

    def _duration(self, lengths: np.ndarray) -> np.ndarray:
        return np.round(lengths * 1e6).astype("timedelta64[us]") if self.dated else lengths

    def _cells(self, time: np.ndarray) -> np.ndarray:
        # The allowance keeps 0.3 out of the cell of 0.2, where 0.3 / 0.1 is just under 3.
        step, offset = self._duration(np.array([self.step, self.offset + self.step / 1e9]))
        return ((time - np.zeros(1, time.dtype) + offset) // step).astype(np.int64)

    def _require_convertible(self, beat: float) -> None:
        assert self.slowest
        rows = self.step / beat
        divides = self.holds != "row" or rows < 1 or abs(rows - round(rows)) < SAME_STEP
        if beat > (1 + SAME_STEP) * max(self.slowest, self.step) or not divides:
            raise InputError(
                f"The model was fitted on a row every {self.text()}, and these rows come every "
                f"{self.text(beat)}: give rows at its step or at a whole fraction of it, or fit a "
                "model at theirs."
            )


def source_rows(places: np.ndarray) -> np.ndarray:
    """For each row of the grid, the first of the rows in it, or else in the last one with any."""
    firsts = np.flatnonzero(np.diff(places, prepend=-1))
    return firsts[np.searchsorted(places[firsts], np.arange(places[-1] + 1), side="right") - 1]


def time_unit(seconds: float) -> tuple[str, float]:
    units = (("D", 86_400), ("h", 3_600), ("min", 60), ("s", 1))
    return next(((name, size) for name, size in units if seconds >= 0.99 * size), ("ms", 1e-3))
