"""The hour, the weekday and the season, as signals that a mechanism can follow."""

from typing import NamedTuple

import numpy as np

_DAY = 86_400.0  # seconds
_WEEK, _YEAR = 7 * _DAY, 365.2425 * _DAY
_THURSDAY = 3  # the weekday of 1 January 1970
_FEWEST_TURNS = 2.5  # a cycle must repeat, in the rows that a backtest leaves too

# A signal's number is below 0, where no variable's is. A harmonic has a sine and a cosine.
DAILY = range(-1, -23, -1)  # 11 harmonics draw any hourly profile
YEARLY = range(-23, -29, -1)
WEEKDAYS = range(-29, -36, -1)
WEEKEND = -36


class Calendar(NamedTuple):
    """The fitted rows' first and last stamp and their step, in seconds. Without dates all are 0."""

    first: float = 0.0
    last: float = 0.0
    step: float = 0.0

    @classmethod
    def of(cls, seconds: np.ndarray | None) -> "Calendar":
        if seconds is None:
            return cls()
        return cls(float(seconds.min()), float(seconds.max()), float(np.median(np.diff(seconds))))

    def harmonics(self, signals: range) -> list[int]:
        """The signals of `DAILY` or `YEARLY` that repeat in the rows and are not aliased."""
        period = _DAY if signals == DAILY else _YEAR
        return [s for at, s in enumerate(signals) if self._shows(period, harmonic=at // 2 + 1)]

    @property
    def has_weeks(self) -> bool:
        return self._shows(_WEEK, 1)

    def explains(self, frequency: float, n_rows: int) -> bool:
        """Whether a cycle, in turns a row, is a calendar harmonic as far as `n_rows` can tell."""
        counts = {_DAY: len(self.harmonics(DAILY)) // 2, _YEAR: len(self.harmonics(YEARLY)) // 2}
        counts[_WEEK] = max(3, 7 * counts[_DAY]) if self.has_weeks else 0
        known = [k * self.step / period for period, n in counts.items() for k in range(1, n + 1)]
        return any(abs(frequency - other) * n_rows < 1 / 2 for other in known)

    def _shows(self, period: float, harmonic: int) -> bool:
        repeats = self.last - self.first >= _FEWEST_TURNS * period
        return repeats and 0 < 2 * self.step < period / harmonic


def seconds_of(time: np.ndarray | None) -> np.ndarray | None:
    """The seconds since 1970, or None for stamps that are no dates."""
    if time is None or time.dtype.kind != "M":
        return None
    return (time - np.zeros(1, time.dtype)) / np.timedelta64(1, "s")


def calendar_signal(signal: int, seconds: np.ndarray) -> np.ndarray:
    """The value of a signal at each of `seconds`."""
    for signals, period in ((DAILY, _DAY), (YEARLY, _YEAR)):
        if signal in signals:
            harmonic, is_cosine = divmod(signals.index(signal), 2)
            turns = (harmonic + 1) * (seconds % period) / period + is_cosine / 4
            return np.sin(2 * np.pi * turns)
    weekday = (seconds // _DAY + _THURSDAY) % 7
    return 1.0 * (weekday >= 5 if signal == WEEKEND else weekday == WEEKDAYS.index(signal))
