"""The rows that the graphs are fitted to, each with its past, and what is known of each cell."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.stats.scaling import normal_scores

_RUN_ROWS = 100  # a long regime is thinned in runs of this length, since memory needs neighbours
_KINKED = 2  # the bends' deviation over their ninth decile, which is 0.4 for normal noise
_HELD_ROWS = 10  # for each step, from which a variable is an input and no process


class Parent(NamedTuple):
    cause: int
    lag: int
    noise: bool = False  # only the part of the cause that the past did not predict


@dataclass(frozen=True)
class Excerpt:
    """Arrays are (variables, rows) or (rows,). Rows that were cut out count as a break."""

    values: np.ndarray  # in the data's units; an unseen cell holds its prediction from the past
    seen: np.ndarray  # False for a missing or wild reading
    noise: np.ndarray  # each value less its linear prediction from the past
    time: np.ndarray  # the row's place in the series
    start: np.ndarray  # the first row of its unbroken stretch
    regime: np.ndarray  # -1 for a row that serves only as the past of others
    fitted: np.ndarray  # the rows that have a regime, each as often as it was drawn

    @classmethod
    def of(cls, series: Series, rows: Sequence[np.ndarray], past: int) -> "Excerpt":
        """`rows` lists each regime's, and each keeps `past` rows before it."""
        regime = np.full(series.n_rows, -1)
        for number, own in enumerate(rows):
            regime[own] = number
        fitted = np.sort(np.concatenate(rows))
        every = np.arange(fitted[-1] + 1)
        time = every[fitted[np.searchsorted(fitted, every)] - every <= past]
        opens = (np.diff(time, prepend=-2) > 1) | np.isin(time, series.breaks)
        start = np.maximum.accumulate(np.where(opens, np.arange(len(time)), 0))
        frame = pd.DataFrame(series.values[time], dtype=float)
        frame = frame.where(np.isfinite(frame))
        values = frame.groupby(start).ffill().fillna(frame.median()).fillna(0.0)
        values, seen = (np.array(part.to_numpy().T, order="C") for part in (values, frame.notna()))
        places = np.searchsorted(time, fitted)
        return cls(values, seen, np.zeros_like(values), time, start, regime[time], places)

    @property
    def n_variables(self) -> int:
        return len(self.values)

    def stepping(self) -> list[int]:
        """The variables that hold still between several steps, as a setpoint or a valve does."""
        follows = self.seen[:, 1:] & self.seen[:, :-1] & (np.diff(self.start) == 0)
        steps = (follows & (np.diff(self.values) != 0)).sum(1)
        return np.flatnonzero((steps > 2) & (_HELD_ROWS * steps < follows.sum(1))).tolist()

    @cached_property
    def scheduled(self) -> list[int]:
        """The variables that run straight between a few kinks, as steps and ramps are applied."""
        follows = self.seen[:, 2:] & self.seen[:, :-2] & (self.start[2:] == self.start[:-2])
        found = []
        for variable, values in enumerate(self.values):
            if len(bends := np.abs(np.diff(values, 2))[follows[variable]]):
                lasts = np.diff(values).std() < values.std() / 2  # unlike rare spikes
                if lasts and _KINKED * np.quantile(bends, 0.9) < bends.std():
                    found.append(variable)
        return found

    @cached_property
    def scores(self) -> np.ndarray:
        """The values' normal scores, which are the same on any scale that a sensor may have."""
        return np.array([normal_scores(values) for values in self.values])

    def rows_of(self, regimes: Sequence[int]) -> np.ndarray:
        return self.fitted[np.isin(self.regime[self.fitted], regimes)]

    def earlier(self, rows: np.ndarray, lag: int | np.ndarray) -> np.ndarray:
        """No lag crosses a break: the stretch's first row stands in."""
        return np.maximum(rows - lag, self.start[rows])

    def known(self, parent: Parent, rows: np.ndarray) -> np.ndarray:
        """(rows,) whether the parent's value was really read."""
        earlier = self.earlier(rows, parent.lag)
        return (rows - earlier == parent.lag) & self.seen[parent.cause, earlier]


def thinned(rows: np.ndarray, most: int, run: int = _RUN_ROWS) -> np.ndarray:
    """At most `most` of the rows, in evenly spaced runs."""
    if len(rows) <= most:
        return rows
    length = min(run, most // 10)
    starts = np.linspace(0, len(rows) - length, most // length).astype(int)
    return rows[(starts[:, None] + np.arange(length)).ravel()]
