"""Angles, whose jump from a full turn to 0 is no movement."""

import math
from dataclasses import dataclass

import numpy as np

from fantom_cli.data.preparation.readings import Readings, running_sum

_FEWEST_AT_AN_END = 5  # readings; fewer are spikes
_ROUNDING = 1.01  # 3.15 may stand for pi


@dataclass(frozen=True)
class Angle:
    turn: float  # 360, or 2 pi
    low: float  # where the user's scale starts: 0, or minus half a turn
    centre: float  # the circular mean, opposite which the model's scale is cut
    unwraps: bool  # for one that goes all the way round, so that no cut would do

    @classmethod
    def fit(cls, readings: Readings) -> "Angle":
        values = readings.values
        turn = math.tau if np.abs(values).max() <= _ROUNDING * math.tau else 360.0
        low = -turn / 2 if values.min() < 0 else 0.0
        mean = np.angle(np.exp(1j * math.tau / turn * values).sum()) * turn / math.tau
        centre = float((mean - low) % turn + low)
        recut = np.diff(_shortest(values - centre, turn))[~readings.first[1:]]
        # One step that is taken the wrong way round would shift all later rows by a turn.
        is_smooth = (np.abs(_shortest(recut, turn)) < turn / 3).all()
        return cls(turn, low, centre, bool(is_smooth and (np.abs(recut) > turn / 2).any()))

    def near(self, values: np.ndarray, anchor: np.ndarray | float) -> np.ndarray:
        """The same directions, within half a turn of `anchor`."""
        return values - self.turn * np.round((values - anchor) / self.turn)

    def apply(self, readings: Readings) -> np.ndarray:
        values = self.near(readings.values, self.centre)
        if self.unwraps:
            turns = np.round(np.diff(values, prepend=0) / self.turn) * ~readings.first
            values = values - self.turn * running_sum(turns, readings.first)
        return readings.column(values)

    def wrap(self, values: np.ndarray) -> np.ndarray:
        inside = (values >= self.low) & (values <= self.low + self.turn)
        return np.where(inside, values, (values - self.low) % self.turn + self.low)


def is_angle(readings: Readings) -> bool:
    """Whether it fills a turn, and its jumps from end to end are ordinary steps on the circle."""
    low, high = readings.values.min(), readings.values.max()
    turn = math.tau if high <= _ROUNDING * math.tau else 360.0
    top = turn / 2 if low < 0 else turn
    if high - low < 0.85 * turn or max(high, -low) > _ROUNDING * top:
        return False
    at_ends = (readings.values < low + turn / 8).sum(), (readings.values > high - turn / 8).sum()
    if min(at_ends) < _FEWEST_AT_AN_END or len(np.unique(readings.values)) < 8:
        return False
    crosses, sizes = np.abs(readings.moves) > turn / 2, np.abs(_shortest(readings.moves, turn))
    rests = max((readings.values == end).mean() for end in (low, high)) > 0.5
    if rests or not crosses.any() or crosses.all():
        return False
    # Independent draws from the whole range have a median step of a quarter turn.
    ordinary = min(turn / 5, 2 * np.quantile(sizes[~crosses], 0.9))
    return bool(np.median(sizes) < turn / 6 and np.median(sizes[crosses]) <= ordinary)


def _shortest(steps: np.ndarray, turn: float) -> np.ndarray:
    return steps - turn * np.round(steps / turn)
