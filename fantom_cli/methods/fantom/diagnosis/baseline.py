"""A level's running mean, and the baseline that follows it except during an alarm."""

from typing import Any

import numpy as np
from scipy.signal import lfilter

# docs/benchmarks.md measures the baseline and the release.
LEVEL_SPAN = 10  # rows: the time constant of the level's running mean
SLOWEST_BASELINE = 400  # rows: the time constant with which it follows a level that held still
# How much faster it follows, for the square of its distance from the mean; down to these rows.
_LEARNING, _QUICKEST_LEARNT = 20, 30
_RELEASE = 0.5  # of the limit: an alarm stands until the level is back within this
# These rows and rounds change only the time, and their best values are unmeasured.
_STEPPED_ROWS, _PAYING_LEAP, _FIRST_LEAP, _LONGEST_LEAP = 64, 256, 2048, 16_384
_MOST_ROUNDS = 8
_SETTLED = 1e-9  # of the cut: far under the last digit of a surprise


def running(values: np.ndarray, span: float, start: float = 0.0) -> np.ndarray:
    """(rows,) an exponential mean of the past."""
    return lfilter([1 / span], [1, 1 / span - 1], values, zi=[(1 - 1 / span) * start])[0]


class Follower:
    """`step` is the rule. `leap` gives the same for many rows at once, while it stays linear."""

    def __init__(self, cut: float, limit: float, span: float) -> None:
        self.cut, self.limit, self.span = float(cut), float(limit), float(span)
        self.mean, self.baseline, self.alarm = 0.0, 0.0, False

    def distances(self, values: np.ndarray) -> np.ndarray:
        """(rows,) of the running mean from both 0 and the baseline, widened during an alarm."""
        found, row, stepped, reach = np.empty(len(values)), 0, _PAYING_LEAP, _FIRST_LEAP
        while row < len(values):
            found[row : row + stepped] = self.step(values[row : row + stepped])
            row += stepped
            if row < len(values):
                leapt = self.leap(values[row : row + reach])
                found[row : row + len(leapt)] = leapt
                row += len(leapt)
                # Where leaps keep falling short, as under a flickering alarm, try them less often.
                short = len(leapt) < _PAYING_LEAP
                stepped = min(2 * stepped, _FIRST_LEAP) if short else _STEPPED_ROWS
                reach = min(max(2 * len(leapt), _FIRST_LEAP), _LONGEST_LEAP)
        return found

    def step(self, values: np.ndarray) -> np.ndarray:
        cut, limit, found, farthest = self.cut, self.limit, [], -1.0
        mean, baseline, span, alarm = self.mean, self.baseline, self.span, self.alarm
        for value in values.tolist():
            low, high = (baseline, 0.0) if baseline < 0 else (0.0, baseline)
            if not low - cut < value < high + cut:
                value = high + cut if value > 0 else low - cut
            mean += (value - mean) / LEVEL_SPAN
            distance = mean - high if mean > high else low - mean if mean < low else 0.0
            found.append(distance := distance / _RELEASE if alarm else distance)
            if not (alarm := distance > limit):
                baseline += (mean - baseline) / span
                if abs(baseline) > farthest:
                    farthest = abs(baseline)
                    span = min(span, max(self._shown_span(baseline), _QUICKEST_LEARNT))
        self.mean, self.baseline, self.span, self.alarm = mean, baseline, span, alarm
        return np.array(found)

    def leap(self, values: np.ndarray) -> np.ndarray:
        """The distances up to the row at which the alarm or the span changes."""
        means, baselines = self._paths(values)
        low, high = np.minimum(baselines[:-1], 0), np.maximum(baselines[:-1], 0)
        distances = np.abs(means - np.minimum(np.maximum(means, low), high))
        if self.alarm:
            distances /= _RELEASE
        changes = (distances > self.limit) != self.alarm
        if not self.alarm and self.span > _QUICKEST_LEARNT:
            changes |= self._shown_span(baselines[1:]) < self.span
        count = int(changes.argmax()) if changes.any() else len(means)
        if count:
            self.mean, self.baseline = float(means[count - 1]), float(baselines[count])
        return distances[:count]

    def _paths(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean after each row, and the baseline before each and after the last.

        Only the few wild values depend on the baseline, so they are cut again until they settle.
        The paths end at the first that has not.
        """
        wild, tame = np.flatnonzero(np.abs(values) > self.cut), values.copy()
        baselines = np.full(len(values) + 1, self.baseline)

        def cut_wild() -> np.ndarray:
            then = baselines[wild]
            return values[wild].clip(np.minimum(then, 0) - self.cut, np.maximum(then, 0) + self.cut)

        cut = cut_wild()
        for _ in range(_MOST_ROUNDS):
            tame[wild] = cut
            means = running(tame, LEVEL_SPAN, self.mean)
            if not self.alarm:
                baselines[1:] = running(means, self.span, self.baseline)
            cut = cut_wild()
            unsettled = wild[np.abs(cut - tame[wild]) > _SETTLED * self.cut]
            if not len(unsettled):
                return means, baselines
        return means[: unsettled[0]], baselines[: unsettled[0] + 1]

    def _shown_span(self, baseline: Any) -> Any:
        """A baseline that has come far shows a drift that the fitted rows did not."""
        return SLOWEST_BASELINE / (1 + _LEARNING * (baseline / self.limit) ** 2)
