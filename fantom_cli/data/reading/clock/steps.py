"""The steps of time from row to row: their direction, their evenness, and where they break."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

# A column runs one way where its steps in that direction outnumber the others by this much.
# Noise gives 1, and a clock that is read in office hours and has no date gives 8.
MAJORITY = 3
# The share by which a step may differ from the usual one.
# A thirtieth of a second, rounded to hundredths, is off by a third.
JITTER = 0.35
SLIGHT_JITTER = 0.04  # as a deviation; a loop that sleeps between readings stays under it
RESTART_SHARE = 0.02  # of the steps; the hour of the day starts again on 4%, and is a variable
MIN_STEPS = 20  # fewer can be even by chance
GAP_FACTOR = 5.0  # a step of more than this many usual ones is a gap
_SORTED = (
    "The rows were out of time order and are sorted, unless dataset.time_column=none; "
    "results keep their order."
)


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


def as_ticks(time: pd.Series) -> np.ndarray:
    """Floats counted from the earliest stamp, so that large stamps lose no digit."""
    ticks = time - time.min()
    if time.dtype.kind == "M":
        ticks = ticks / pd.Timedelta(seconds=1)
    return ticks.to_numpy(dtype=float, na_value=np.nan)


def steps_within(ticks: np.ndarray, groups: np.ndarray, sort: bool = False) -> np.ndarray:
    """The step from each known tick to the next of its group, in the rows' order or sorted."""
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


def _count_crowded(steps: np.ndarray, usual: float) -> int:
    return int(((steps >= 0) & (steps < usual / 2)).sum())


def is_even(steps: np.ndarray) -> bool:
    """Even apart from gaps. Between random stamps, 29% of steps are crowded and 76% uneven."""
    crowded = _count_crowded(steps, usual_step(steps))
    return len(steps) > 0 and crowded <= 0.1 * len(steps) and count_uneven(steps) <= len(steps) / 2


def is_counter(values: np.ndarray, groups: np.ndarray, may_wander: bool = True) -> bool:
    """Whether numbers count rows or time, perhaps with lost ticks and a rare restart.

    With `may_wander`, slight errors of the steps may add up, as in a loop that sleeps.
    """
    steps = steps_within(values, groups)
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
    # what it measures. So the limit is on the steps' autocorrelation.
    jitter = ratio[on_beat] - ratio[on_beat].mean()
    limit = 0.3 if may_wander and jitter.std() < SLIGHT_JITTER else -0.3
    return bool(jitter.std() < 1e-3 or jitter[1:] @ jitter[:-1] < limit * (jitter @ jitter))


def _time_order(ticks: np.ndarray) -> np.ndarray:
    """The rows of one recording from first to last. A clock that was set back is not sorted."""
    rows = np.arange(len(ticks))
    if Trend.of(np.diff(ticks)).falls:
        rows = rows[::-1]
    steps = np.diff(ticks[rows])
    trend, usual = Trend.of(steps), usual_step(steps)
    revisited = _count_crowded(np.diff(np.sort(ticks)), usual) - _count_crowded(steps, usual)
    if trend.advances and revisited > trend.back:  # sorting would shuffle two passes together
        return rows
    return rows[np.argsort(ticks[rows], kind="stable")]


class Timeline:
    """The rows in time order within each recording, and the breaks between them.

    `recordings` (rows,) numbers each row's recording, and `time` (rows,) has no missing stamp.
    Unless time `sorts` them, the rows of a recording keep their order.
    """

    def __init__(
        self, recordings: np.ndarray, time: np.ndarray | None, gap_factor: float, sorts: bool
    ) -> None:
        ticks = np.arange(len(recordings)) if time is None else time - time.min()
        ticks, order = ticks.astype(float), np.argsort(recordings, kind="stable")
        joins = np.flatnonzero(np.diff(recordings[order])) + 1
        self.order, self._gap_factor, self._sorts = order, gap_factor, sorts
        if sorts:
            parts = np.split(order, joins)
            self.order = np.concatenate([rows[_time_order(ticks[rows])] for rows in parts])
        self.notes = [_SORTED] if (self.order != order).any() else []
        steps = pd.Series(ticks[self.order]).groupby(recordings[order]).diff()
        usual = steps.where(steps > 0).groupby(recordings[order]).transform("median")
        gaps = [] if time is None else steps.index[steps > gap_factor * usual * (1 + 1e-9)]
        self._restarts, self._repeats = steps.index[steps < 0].tolist(), (steps == 0).sum()
        self._no_gaps = {*joins.tolist(), *self._restarts}
        self.breaks = tuple(sorted({*self._no_gaps, *gaps}))

    def warnings(self, breaks: tuple[int, ...]) -> Iterator[str]:
        """`breaks` are those that remain once lost rows are put back."""
        if gaps := sorted(set(breaks) - self._no_gaps):
            yield (
                f"Time has {len(gaps):,} gap(s) of over {self._gap_factor:g} usual steps, the "
                f"first before data row {self.order[gaps[0]] + 1}; no lag crosses a gap."
            )
        if restarts := self._restarts:
            yield (
                f"Time goes back over earlier stamps {len(restarts):,} time(s), first at data row "
                f"{self.order[restarts[0]] + 1}; the rows keep their order, and no lag crosses "
                "there."
                + ("" if self._sorts else " Name the column in dataset.time_column to sort by it.")
            )
        if self._repeats:
            yield (
                f"{self._repeats:,} row(s) repeat the time stamp before them and count as separate "
                "steps; if they belong to several recordings, set dataset.id_column."
            )
