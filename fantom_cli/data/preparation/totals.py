"""Meters and counters, which are modelled by their rate."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fantom_cli.data.preparation.followers import Followers
from fantom_cli.data.preparation.readings import FEWEST_MOVES, Readings, rows_since, ticks

_RESTART_SHARE = 0.25  # of the rises; a weekly total of daily rows has a sixth
_SLIP_SHARE = 0.01  # of the rises, for falls that are no restart, such as a meter's correction
# In variances of a step, a random walk of n steps has a variance about its trend of n / 15, and in
# 99 of 100 cases of over n / 60. An AR(1) at 0.95 has one of 10, whatever n is.
_ROWS_PER_STRAY, _SURE_STRAY = 100, 20
_DEGREE = 6  # of the polynomial for a total's usual course after a restart
_DELAYS, _SPANS = (0, 7, 14, 21), (1, 5, 25, 75)  # rows by which an effect may trail the rate


@dataclass(frozen=True)
class Total:
    span: int  # rows between two readings; a rate over more rows would be too smooth
    restarts: bool  # whether a fall is a restart or an overflow, and not a negative rate
    step: float | None = None  # the time in a row, if the increase follows the stamps' jitter

    @classmethod
    def fit(cls, readings: Readings, step: float | None, may_restart: bool) -> "Total":
        """The rate is by row or by time, whichever is smoother."""

        def roughness(total: Total) -> float:
            return pd.Series(total.apply(readings)).dropna().diff().abs().sum()

        span = int(np.bincount(np.diff(readings.rows)).argmax()) if len(readings.rows) > 1 else 1
        falls, rises = (readings.moves < 0).sum(), (readings.moves > 0).sum()
        by_row = cls(span, may_restart and bool(falls <= _RESTART_SHARE * rises))
        return min(by_row, replace(by_row, step=step), key=roughness)

    def apply(self, readings: Readings) -> np.ndarray:
        """(rows,) the increase a row. It is unknown across a restart, which loses some counts."""
        steps, spans = readings.steps, np.diff(readings.rows, prepend=0)
        known = np.abs(spans - self.span) <= self.span // 4
        if self.restarts:
            before = np.r_[0, steps[:-1]]
            ends_dropout = (before < 0) & (steps >= -before)
            known &= (steps >= 0) & ~ends_dropout
        if self.step and readings.series.time is not None:
            elapsed = np.diff(ticks(readings.series.time)[readings.rows], prepend=0) / self.step
            spans = np.where(elapsed > 0, elapsed, spans)
        return readings.column(steps / np.where(known & (spans > 0), spans, np.nan))


def increases(readings: Readings) -> np.ndarray:
    """(rows,) the steps, with NaN at a restart."""
    return readings.column(readings.steps, where=readings.steps >= 0)


def acts_as_level(readings: Readings, name: str, followers: Followers) -> bool:
    """Whether other columns follow its level, and not just its rate.

    Its usual course is controlled for, since any trend follows a total, and a daily cycle follows
    a daily total.
    """
    level, rate = readings.column(readings.values), pd.Series(increases(readings))
    restarts = np.isfinite(level) & rate.isna().to_numpy()
    age = rows_since(restarts)
    course = np.polynomial.chebyshev.chebvander(2 * age / max(1, age.max()) - 1, _DEGREE)
    controls = [followers.window(*course.T[1:], restarts)]
    rates = [followers.window(rate.shift(delay).to_numpy()) for delay in _DELAYS]
    for span in _SPANS:
        rates += followers.lags(rate.ewm(span=span).mean().to_numpy())
    levels = followers.lags(level) + followers.lags(pd.Series(level).ewm(span=5).mean().to_numpy())
    return followers.preference(name, level, levels, rates, controls) > 0


def looks_like_total(readings: Readings) -> bool:
    """Whether it only rises, apart from restarts, and is neither a clock nor a trend in noise."""
    rises, falls = readings.steps > 0, readings.steps < 0
    if rises.sum() < FEWEST_MOVES or falls.sum() > _RESTART_SHARE * rises.sum():
        return False
    restarts = falls & (np.abs(readings.values) < -readings.steps)  # it fell by over half
    if (falls & ~restarts).sum() > _SLIP_SHARE * rises.sum():
        return False
    sizes, waits = readings.steps[rises], np.diff(np.flatnonzero(rises | falls))
    if sizes.std() < 1e-3 * sizes.mean() and waits.std() < 0.1 * waits.mean():
        return False  # equal steps at equal waits: the hour or the month
    # The rises are also tested alone, since the total may be held between readings.
    return bool(falls.any()) or any(map(_has_unit_root, (readings.steps[~readings.first], sizes)))


def _has_unit_root(steps: np.ndarray) -> bool:
    """By the Durbin-Watson ratio of the detrended level."""
    level, time = np.cumsum(steps - steps.mean()), np.linspace(-1, 1, len(steps))
    stray = np.var(level - time * (time @ level) / (time @ time))
    return bool(stray > min(len(steps) / _ROWS_PER_STRAY, _SURE_STRAY) * steps.var())
