"""Meters and counters, which are modelled by their rate."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fantom_cli.data.preparation.followers import Followers
from fantom_cli.data.preparation.readings import FEWEST_MOVES, Readings, running_sum, since, ticks

_RESTART_SHARE = 0.25  # of the rises; a weekly total of daily rows has a sixth
_SLIP_SHARE = 0.01  # of the rises, for falls that are no restart, such as a meter's correction
# A random walk of n steps strays from its line by n / 15 times the variance of a step, and in 99
# of 100 cases by over n / 60. An AR(1) at 0.95 round a trend strays by 10 times, whatever n is.
_ROWS_PER_STRAY, _SURE_STRAY = 100, 20
_COURSE = 6  # the degree of a total's usual course from a restart
_DELAYS, _SPANS = (0, 7, 14, 21), (1, 5, 25, 75)  # rows, by which an effect may trail its rate


@dataclass(frozen=True)
class Total:
    span: int  # rows between two readings; a rate over more would be smoother than the others
    restarts: bool  # whether a fall is a restart or an overflow, and not a negative rate
    step: float | None = None  # the time in a row, if the increase follows the stamps' jitter

    @classmethod
    def fit(cls, readings: Readings, step: float | None, may_restart: bool = True) -> "Total":
        spans = np.diff(readings.rows)
        falls, rises = (readings.moves < 0).sum(), (readings.moves > 0).sum()
        span = int(np.bincount(spans).argmax()) if len(spans) else 1
        by_row = cls(span, may_restart and bool(falls <= _RESTART_SHARE * rises))
        return min(by_row, replace(by_row, step=step), key=lambda own: own._roughness(readings))

    def _roughness(self, readings: Readings) -> float:
        rates = self.apply(readings)
        return float(np.abs(np.diff(rates[np.isfinite(rates)])).sum())

    def apply(self, readings: Readings) -> np.ndarray:
        """(rows,) the increase a row. It is unknown across a restart, which loses some counts."""
        steps, spans = readings.steps, np.diff(readings.rows, prepend=0)
        known = np.abs(spans - self.span) <= self.span // 4
        if self.restarts:
            before = np.r_[0, steps[:-1]]
            known &= (steps >= 0) & ~((before < 0) & (steps >= -before))  # back from a dropout
        if self.step and readings.time is not None:
            elapsed = np.diff(ticks(readings.time)[readings.rows], prepend=0) / self.step
            spans = np.where(elapsed > 0, elapsed, spans)
        return readings.column(steps / np.where(known & (spans > 0), spans, np.nan))

    def accumulate(self, rates: np.ndarray, written: Readings) -> np.ndarray:
        """(rows,) what `rates` (rows,) add to the `written` total since its last restart."""
        restarts = written.column(self.restarts & (written.steps < 0)) == 1
        return running_sum(rates, restarts)


def rises(readings: Readings) -> np.ndarray:
    """(rows,) with NaN at a restart."""
    return readings.column(np.where(readings.steps >= 0, readings.steps, np.nan))


def acts_as_level(readings: Readings, name: str, followers: Followers) -> bool:
    """Whether others follow how far it strays from its usual course, and not just its rate.

    A trend follows the course of any total, and a daily cycle that of a daily one.
    """
    restarts = readings.column(~(readings.steps >= 0)) == 1
    age = since(restarts)
    course = np.polynomial.chebyshev.chebvander(2 * age / max(1, age.max()) - 1, _COURSE)
    level, rate = readings.column(readings.values), pd.Series(rises(readings))
    beside = [followers.window(*course.T[1:], restarts)]
    rivals = [followers.window(rate.shift(delay).to_numpy()) for delay in _DELAYS]
    for span in _SPANS:
        rivals += followers.lags(rate.ewm(span=span).mean().to_numpy())
    plain = followers.lags(level) + followers.lags(pd.Series(level).ewm(span=5).mean().to_numpy())
    return followers.lead(name, level, plain, rivals, beside) > 0


def looks_like_total(readings: Readings) -> bool:
    rises, falls = readings.steps > 0, readings.steps < 0
    if rises.sum() < FEWEST_MOVES or falls.sum() > _RESTART_SHARE * rises.sum():
        return False
    restarts = falls & (np.abs(readings.values) < -readings.steps)  # over half of it was lost
    if (falls & ~restarts).sum() > _SLIP_SHARE * rises.sum():
        return False
    sizes, waits = readings.steps[rises], np.diff(np.flatnonzero(rises | falls))
    if sizes.std() < 1e-3 * sizes.mean() and waits.std() < 0.1 * waits.mean():
        return False  # the hour or the month
    # Without its repeats too, since the total may be held between readings.
    return bool(falls.any()) or any(map(_has_unit_root, (readings.steps[~readings.first], sizes)))


def _has_unit_root(steps: np.ndarray) -> bool:
    """By the Durbin-Watson ratio of the detrended level. A total keeps every shock for good."""
    level, time = np.cumsum(steps - steps.mean()), np.linspace(-1, 1, len(steps))
    stray = np.var(level - time * (time @ level) / (time @ time))
    return bool(stray > min(len(steps) / _ROWS_PER_STRAY, _SURE_STRAY) * steps.var())
