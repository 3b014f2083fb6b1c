"""What the steps from row to row say of a column: whether it advances, and how evenly."""

from typing import NamedTuple

import numpy as np
import pandas as pd

# A column runs one way where its steps in that direction outnumber the others by this much.
# Noise gives 1, and a clock that is read in office hours and has no date gives 8.
MAJORITY = 3
# Of the usual step. A thirtieth of a second, rounded to hundredths, is off by a third.
JITTER = 0.35
SLIGHT_JITTER = 0.04  # as a deviation; a loop that sleeps between readings stays under it
RESTART_SHARE = 0.02  # of the steps; the hour of the day starts again on 4%, and is a variable
MIN_STEPS = 20  # fewer can be even by chance


class Trend(NamedTuple):
    """Counts of steps."""

    forward: int
    back: int
    total: int

    @classmethod
    def of(cls, steps: np.ndarray) -> "Trend":
        return cls(int((steps > 0).sum()), int((steps < 0).sum()), len(steps))

    @property
    def advances(self) -> bool:
        return self.forward > MAJORITY * self.back

    @property
    def falls(self) -> bool:
        return self.back > MAJORITY * self.forward

    @property
    def disorder(self) -> int:
        """The steps against its direction, or all where it has none."""
        return min(self.forward, self.back) if self.advances or self.falls else self.total


def as_ticks(time: pd.Series | np.ndarray) -> np.ndarray:
    """Floats from the earliest stamp, so that large stamps lose no digit. NaN where one lacks."""
    time = pd.Series(time)
    ticks = time - time.min()
    if time.dtype.kind == "M":
        ticks = ticks / pd.Timedelta(seconds=1)
    return ticks.to_numpy(dtype=float, na_value=np.nan)


def steps_within(ticks: np.ndarray, groups: np.ndarray, sort: bool = False) -> np.ndarray:
    """From each known tick to the next of its group: in the rows' order, or once sorted."""
    known = np.isfinite(ticks)
    if not groups.any():
        return np.diff(np.sort(ticks[known]) if sort else ticks[known])
    ticks, groups = ticks[known], groups[known]
    order = np.lexsort((ticks, groups)) if sort else np.argsort(groups, kind="stable")
    return np.diff(ticks[order])[np.diff(groups[order]) == 0]


def usual_step(steps: np.ndarray) -> float:
    """The lower median, which is a step that occurs."""
    forward = steps[steps > 0]
    return float(np.quantile(forward, 0.5, method="lower")) if len(forward) else np.inf


def count_uneven(steps: np.ndarray) -> int:
    return int((np.abs(steps / usual_step(steps) - 1) > JITTER).sum())


def count_crowded(steps: np.ndarray, usual: float) -> int:
    return int(((steps >= 0) & (steps < usual / 2)).sum())


def is_even(steps: np.ndarray) -> bool:
    """Gaps aside. Of stamps that are drawn at random, 29% crowd and 76% are uneven."""
    crowded = count_crowded(steps, usual_step(steps))
    return len(steps) > 0 and crowded <= 0.1 * len(steps) and count_uneven(steps) <= len(steps) / 2


def ticks_steadily(steps: np.ndarray, may_wander: bool = True) -> bool:
    """Whether bare numbers count rows or time, perhaps with lost ticks and a rare fresh start."""
    if len(steps) < MIN_STEPS:
        return False
    if (steps <= 0).mean() > RESTART_SHARE:  # whole seconds, at several rows a second
        moves = np.flatnonzero(steps)
        by_one = len(moves) > MIN_STEPS and (steps[moves] == 1).mean() >= 1 - RESTART_SHARE
        return bool(by_one) and count_uneven(np.diff(moves)) <= 0.1 * len(moves)
    ratio = steps / usual_step(steps)
    on_beat = np.abs(ratio - 1) <= JITTER
    if on_beat.mean() < 0.7 or (ratio < 1 - JITTER).mean() > 0.05:  # it may stall, but not hurry
        return False
    # A clock's jitter is slight, or made up for by the next step, while a meter's steps follow
    # what it measures.
    jitter = ratio[on_beat] - ratio[on_beat].mean()
    memory = 0.3 if may_wander and jitter.std() < SLIGHT_JITTER else -0.3
    return bool(jitter.std() < 1e-3 or jitter[1:] @ jitter[:-1] < memory * (jitter @ jitter))
