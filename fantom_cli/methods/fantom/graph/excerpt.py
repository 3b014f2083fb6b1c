"""The rows that the graphs are fitted to, each with its past."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.stats.dependence import run_lengths

NEAR_LAGS = 3  # at which every pair is tried
N_LAG_SLOTS = NEAR_LAGS + 2  # that the posterior tells apart: each near lag from 0, and any later
_LONGEST_DELAY, _ROWS_PER_DELAY = 100, 50
_HELD_ROWS = 10  # a variable that holds still for this long on average moves in steps
_EVENT_ROWS = 4  # on either side of a move
_RUN_ROWS = 100  # a long regime is thinned in runs of this length, since memory needs neighbours


class Excerpt(NamedTuple):
    """Arrays are (variables, rows) or (rows,). Rows that were cut out count as a break."""

    values: np.ndarray  # in the data's units; an empty cell holds the last reading
    seen: np.ndarray
    time: np.ndarray  # the row's place in the series
    start: np.ndarray  # the first row of its unbroken stretch
    regime: np.ndarray  # -1 for a row that serves only as the past of others
    fitted: np.ndarray  # the rows that have a regime, each as often as it was drawn

    @classmethod
    def of(cls, series: Series, rows: Sequence[np.ndarray], past: int) -> "Excerpt":
        """`rows` lists each regime's, and each keeps `past` rows before it."""
        regime = np.full(series.n_rows, -1)
        for number, members in enumerate(rows):
            regime[members] = number
        fitted = np.sort(np.concatenate(rows))
        every = np.arange(fitted[-1] + 1)
        time = every[fitted[np.searchsorted(fitted, every)] - every <= past]
        opens = (np.diff(time, prepend=-2) > 1) | np.isin(time, series.breaks)
        start = (places := np.arange(len(time))) - run_lengths(~opens)
        seen = np.isfinite(values := np.array(series.values[time].T, float, order="C"))
        for column, read in zip(values, seen, strict=True):
            if not read.all():  # a value filled from later rows would carry effects into causes
                last, usual = np.maximum.accumulate(read * places), np.sort(column[read])
                column[:] = np.where(read[last] & (last >= start), column[last], np.nan)
                column[np.isnan(column)] = usual[len(usual) // 2] if len(usual) else 0
        return cls(values, seen, time, start, regime[time], np.searchsorted(time, fitted))

    def stepping(self) -> list[int]:
        """The variables that hold still between several steps, as a setpoint or a valve does."""
        follows = self.seen[:, 1:] & self.seen[:, :-1] & (np.diff(self.start) == 0)
        steps = (follows & (np.diff(self.values) != 0)).sum(1)
        return np.flatnonzero((steps > 2) & (_HELD_ROWS * steps < follows.sum(1))).tolist()

    def earlier(self, rows: np.ndarray, lag: int | np.ndarray) -> np.ndarray:
        """The rows `lag` before these. After a break, the stretch's first row stands in."""
        return np.maximum(rows - lag, self.start[rows])


def horizon(n_rows: int) -> int:
    """The longest delay to try: a 50th of the rows, and in a short recording up to a tenth."""
    return max(NEAR_LAGS, min(_LONGEST_DELAY, n_rows // _ROWS_PER_DELAY), min(n_rows, 100) // 10)


def thinned(rows: np.ndarray, most: int, run: int = _RUN_ROWS) -> np.ndarray:
    """At most `most` of the rows, in evenly spaced runs."""
    if len(rows) <= most:
        return rows
    length = min(run, most // 10)
    starts = np.linspace(0, len(rows) - length, most // length).astype(int)
    return rows[(starts[:, None] + np.arange(length)).ravel()]


def eventful(series: Series, rows: np.ndarray, most: int) -> np.ndarray:
    """At most `most` of the rows, in runs that give each variable's moves an equal share.

    Evenly spaced runs would miss most of what a switch or an alarm ever does.
    """
    if len(rows) <= most:
        return rows
    moves = [np.abs(np.diff(column[rows], prepend=np.nan)) > 0 for column in series.values.T]
    if np.median([moved.mean() for moved in moves]) > 1 / _HELD_ROWS:
        return thinned(rows, most)
    activity = sum((m / max(1, m.sum()) for m in moves), np.full(len(rows), 1 / len(rows)))
    totals, reach = activity.cumsum(), np.arange(-_EVENT_ROWS, _EVENT_ROWS)
    centres = np.searchsorted(totals, np.linspace(0, totals[-1], most // len(reach)))
    return rows[np.unique((centres[:, None] + reach).clip(0, len(rows) - 1))]
