"""Angles, whose jump from a full turn to 0 is no movement."""

import math
from dataclasses import dataclass

import numpy as np

from fantom_cli.data.preparation.followers import Followers
from fantom_cli.data.preparation.readings import SURE_SCORE, Readings, running_sum

_FEWEST_AT_AN_END = 5  # readings within an eighth of a turn; fewer are spikes
_FEWEST_VALUES = 8  # the points of a compass
_FILLED = 0.85  # of a turn, since the readings of a coarse compass stop short of it
_ROUNDING = 1.01  # 3.15 may stand for pi


@dataclass(frozen=True)
class Angle:
    turn: float  # 360, or 2 pi
    low: float  # where the user's scale starts: 0, or minus half a turn
    centre: float  # the circular mean; the model's scale is cut opposite it
    unwraps: bool = False  # whether it is modelled by its speed, as a total is

    @classmethod
    def fit(cls, readings: Readings) -> "Angle":
        turn, low = _scale(readings.values)
        mean = np.angle(np.exp(1j * math.tau / turn * readings.values).sum()) * turn / math.tau
        return cls(turn, low, float((mean - low) % turn + low))

    @property
    def unit(self) -> str:
        unit = "degrees" if self.turn == 360 else "radians"
        return f"{unit} a row" if self.unwraps else unit

    def near(self, values: np.ndarray, anchor: np.ndarray | float) -> np.ndarray:
        """The same directions, within half a turn of `anchor`."""
        return values - self.turn * np.round((values - anchor) / self.turn)

    def crossings(self, readings: Readings) -> np.ndarray:
        """(readings,) 1 or -1 where the shortest way from the reading before passes the cut."""
        steps = np.diff(self.near(readings.values, self.centre), prepend=0)
        return np.where(readings.first, 0, np.round(steps / self.turn))

    def apply(self, readings: Readings) -> np.ndarray:
        """(rows,) unwrapped, or else without each reading that has just crossed the cut."""
        values, turns = self.near(readings.values, self.centre), self.crossings(readings)
        if self.unwraps:
            return readings.column(values - self.turn * running_sum(turns, readings.first))
        return readings.column(values, where=turns == 0)

    def wrap(self, values: np.ndarray) -> np.ndarray:
        """On the user's scale."""
        inside = (values >= self.low) & (values <= self.low + self.turn)
        return np.where(inside, values, (values - self.low) % self.turn + self.low)

    def acts_as_number(self, readings: Readings, name: str, followers: Followers) -> bool:
        """Whether other columns follow its jumps too, and not just its direction or its speed."""
        written, speed = map(readings.column, (readings.values, self.near(readings.steps, 0)))
        rivals = self._directions(readings, followers) + followers.lags(speed)
        return followers.preference(name, written, followers.lags(written), rivals) > 0

    def acts_by_speed(self, readings: Readings, name: str, followers: Followers) -> bool:
        """Whether it goes all the way round, and its speed says more than its direction."""
        speed = readings.column(self.near(readings.steps, 0))
        steps = speed[np.isfinite(speed)]
        # A long step may have gone the other way round, which would make its speed an outlier.
        if not self.crossings(readings).any() or (np.abs(steps) > self.turn / 3).any():
            return False
        rivals = self._directions(readings, followers)
        if nats := followers.preference(name, speed, followers.lags(speed), rivals):
            return bool(nats > 0)
        return bool(abs(steps.sum()) > SURE_SCORE * np.linalg.norm(steps))  # it rotates one way

    def _directions(self, readings: Readings, followers: Followers) -> list[np.ndarray]:
        phase = readings.column(readings.values * math.tau / self.turn)
        return followers.lags(self.apply(readings)) + followers.lags(np.sin(phase), np.cos(phase))


def looks_like_angle(readings: Readings) -> bool:
    """Whether it fills a turn, and its jumps from end to end are ordinary steps on the circle."""
    if not len(values := readings.values):
        return False
    (turn, start), low, high = _scale(values), values.min(), values.max()
    if high - low < _FILLED * turn or max(high, -low) > _ROUNDING * (start + turn):
        return False
    at_ends = min((values < low + turn / 8).sum(), (values > high - turn / 8).sum())
    if at_ends < _FEWEST_AT_AN_END or len(np.unique(values)) < _FEWEST_VALUES:
        return False
    jumps = np.abs(readings.moves) > turn / 2
    rests_at_an_end = max((values == low).mean(), (values == high).mean()) > 0.5
    if rests_at_an_end or not jumps.any() or jumps.all():
        return False
    # Independent draws from the whole range have a median step of a quarter turn.
    sizes = np.abs(Angle(turn, start, 0).near(readings.moves, 0))
    ordinary = min(turn / 5, 2 * np.quantile(sizes[~jumps], 0.9))
    return bool(np.median(sizes) < turn / 6 and np.median(sizes[jumps]) <= ordinary)


def _scale(values: np.ndarray) -> tuple[float, float]:
    """The size of a turn, and the value at which the scale starts."""
    turn = math.tau if np.abs(values).max() <= _ROUNDING * math.tau else 360.0
    return turn, -turn / 2 if values.min() < 0 else 0.0
