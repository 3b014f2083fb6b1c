"""Angles, whose jump from a full turn to 0 is no movement."""

import math
from dataclasses import dataclass

import numpy as np

from fantom_cli.data.preparation.followers import Followers
from fantom_cli.data.preparation.readings import SURE_SCORE, Readings, running_sum

_FEWEST_AT_AN_END = 5  # readings; fewer are spikes
_ROUNDING = 1.01  # 3.15 may stand for pi


@dataclass(frozen=True)
class Angle:
    turn: float  # 360, or 2 pi
    low: float  # where the user's scale starts: 0, or minus half a turn
    centre: float  # the circular mean, opposite which the model's scale is cut
    unwraps: bool = False  # for one that is modelled by its speed, as a total is

    @classmethod
    def fit(cls, readings: Readings) -> "Angle":
        values = readings.values
        turn = math.tau if np.abs(values).max() <= _ROUNDING * math.tau else 360.0
        low = -turn / 2 if values.min() < 0 else 0.0
        mean = np.angle(np.exp(1j * math.tau / turn * values).sum()) * turn / math.tau
        return cls(turn, low, float((mean - low) % turn + low))

    @property
    def unit(self) -> str:
        return "degrees" if self.turn == 360 else "radians"

    def near(self, values: np.ndarray, anchor: np.ndarray | float) -> np.ndarray:
        """The same directions, within half a turn of `anchor`."""
        return values - self.turn * np.round((values - anchor) / self.turn)

    def turning(self, readings: Readings) -> np.ndarray:
        """(rows,) the shortest way from the reading before."""
        return readings.column(_shortest(readings.steps, self.turn))

    def crossings(self, readings: Readings) -> np.ndarray:
        """(readings,) 1 or -1 where that way passes the cut, and else 0."""
        values = self.near(readings.values, self.centre)
        return np.round(np.diff(values, prepend=0) / self.turn) * ~readings.first

    def apply(self, readings: Readings) -> np.ndarray:
        """(rows,). A reading that has just crossed the cut is left out, and its jump with it."""
        values, turns = self.near(readings.values, self.centre), self.crossings(readings)
        if self.unwraps:
            return readings.column(values - self.turn * running_sum(turns, readings.first))
        return readings.column(np.where(turns, np.nan, values))

    def wrap(self, values: np.ndarray) -> np.ndarray:
        inside = (values >= self.low) & (values <= self.low + self.turn)
        return np.where(inside, values, (values - self.low) % self.turn + self.low)


def acts_as_number(readings: Readings, name: str, followers: Followers) -> bool:
    """Whether others follow its jumps too, and not just its direction or its turning."""
    written, angle = readings.column(readings.values), Angle.fit(readings)
    rivals = _direction(angle, readings, followers) + followers.lags(angle.turning(readings))
    return followers.lead(name, written, followers.lags(written), rivals) > 0


def acts_by_turning(angle: Angle, readings: Readings, name: str, followers: Followers) -> bool:
    """Whether it goes all the way round, and its speed says more than its direction."""
    turning = angle.turning(readings)
    steps = turning[np.isfinite(turning)]
    # One step that is taken the wrong way round would be a wild speed.
    if not angle.crossings(readings).any() or (np.abs(steps) > angle.turn / 3).any():
        return False
    rivals = _direction(angle, readings, followers)
    lead = followers.lead(name, turning, followers.lags(turning), rivals)
    return bool(lead > 0 if lead else abs(steps.sum()) > SURE_SCORE * np.linalg.norm(steps))


def _direction(angle: Angle, readings: Readings, followers: Followers) -> list[np.ndarray]:
    phase = readings.column(readings.values * math.tau / angle.turn)
    return followers.lags(angle.apply(readings)) + followers.lags(np.sin(phase), np.cos(phase))


def looks_like_angle(readings: Readings) -> bool:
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
