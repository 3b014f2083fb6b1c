"""How each sensor reads its quantity, and a recording as the mechanisms take it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from fantom_cli.core.errors import InputError
from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.model.calendar import calendar_signal, seconds_of
from fantom_cli.methods.fantom.stats.dependence import (
    carried_over_gaps,
    delayed,
    restarted_mean,
    run_lengths,
    running_mean,
)
from fantom_cli.methods.fantom.stats.fourier import tracked_waves
from fantom_cli.methods.fantom.stats.paths import segment_edges
from fantom_cli.methods.fantom.stats.scaling import Scaling, quantisation_step

SILENT = 10  # empty rows beyond the longest fitted gap, from which a sensor has fallen silent
_FARTHEST = 1e9  # deviations; the squares of a more distant value could overflow
_FINEST = 1e-4  # deviations: the noise that is assumed where a variable is flat
_MOST_LEVELS = 12  # a variable with at most this many distinct values is taken to have no others
_KEPT_VALUES = 30_000_000  # the size of the cache of signals: 240 MB


class Artefact(NamedTuple):
    """A drift and cycles that are added to a reading, but that none of its effects sees."""

    span: float = 0.0  # rows over which the drift is followed; 0 where there is none
    frequencies: np.ndarray = np.empty(0)  # (cycles,) turns a row
    amplitudes: np.ndarray = np.empty(0)  # (cycles,) in the data's units

    @property
    def is_present(self) -> bool:
        return bool(self.span or len(self.frequencies))

    def tracked(self, centred: np.ndarray, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(rows,) its prediction from the earlier rows of a stretch, and that one's variance."""
        drift = self._drift(centred, seen)
        if not len(self.frequencies):
            return drift, np.zeros(len(centred))
        waves, variance = tracked_waves(centred - drift, seen, self.frequencies, self.amplitudes)
        return self._drift(centred - waves, seen) + waves, variance

    def _drift(self, values: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """(rows,) the running mean of the `seen` values before each row."""
        if not self.span:
            return np.zeros(len(values))
        total, weight = running_mean(delayed(np.array([values * seen, seen])), self.span)
        return total / (weight + 1 / self.span**2)


class Sensor(NamedTuple):
    mean: float
    deviation: float
    persistence: float  # the correlation of successive readings
    resolution: float  # the least deviation to believe: a coarse sensor is unsure by its step
    longest_gap: float  # of empty cells in the fitted rows
    longest_repeat: float  # of rows that had the value of the row before
    levels: np.ndarray  # the only values that it takes, if they are few
    whole: bool  # whether it takes whole numbers only
    lowest: float  # a bound on which its readings pile up; else 0 if none was negative
    highest: float  # likewise; without a bound, either is infinite
    artefact: Artefact = Artefact()

    @classmethod
    def fit(cls, readings: np.ndarray) -> "Sensor":
        """`readings` is (rows,), with NaN for an empty cell."""
        seen = readings[np.isfinite(readings)]
        scaling = Scaling.fit(seen)
        deviation = float(scaling.deviation) if np.isfinite(scaling.deviation) else 1.0
        standard = scaling.apply(seen)
        levels, counts = np.unique(seen, return_counts=True)
        piles = counts[[0, -1]] > max(2, 2 * counts.mean())
        piles |= len(levels) == 2
        signs = [0.0 if levels[0] >= 0 else -np.inf, 0.0 if levels[-1] <= 0 else np.inf]
        return cls(
            float(scaling.mean),
            deviation,
            float(np.clip(standard[1:] @ standard[:-1] / len(seen), 0, 1)),
            max(_FINEST * deviation, quantisation_step(seen) / np.sqrt(12)),
            float(run_lengths(np.isnan(readings)).max()),
            float(run_lengths(seen[1:] == seen[:-1]).max(initial=0)),
            levels if len(levels) <= min(_MOST_LEVELS, len(seen) // 2) else levels[:0],
            bool((levels % 1 == 0).all()),
            *np.where(piles, levels[[0, -1]], signs).tolist(),
        )

    def beneath(self) -> "Sensor":
        """The sensor of the quantity beneath any artefact, whose bounds are then unknown."""
        return self._replace(lowest=-np.inf, highest=np.inf) if self.artefact.is_present else self

    @property
    def is_switch(self) -> bool:
        """Whether it has two values, so that its expected value is a probability."""
        return len(self.levels) == 2

    def possible(self, values: np.ndarray) -> np.ndarray:
        """The nearest values that it could read."""
        if len(self.levels):
            return self.levels[np.searchsorted((self.levels[1:] + self.levels[:-1]) / 2, values)]
        return (values.round() if self.whole else values).clip(self.lowest, self.highest)


@dataclass(frozen=True)
class Readings:
    """Arrays are (variables, rows), in the data's units. No cell depends on a later row."""

    values: np.ndarray  # less their artefacts; an empty cell holds its forecast
    variance: np.ndarray  # of a value that is only forecast, or is not yet clean; else 0
    seen: np.ndarray
    silence: np.ndarray  # rows by which a run of empty cells has outlasted the longest fitted one
    start: np.ndarray  # (rows,) the first row of each one's unbroken stretch
    sensors: list[Sensor]
    seconds: np.ndarray | None  # (rows,) since 1970, where the rows have dates
    predicted: dict[int, Any] = field(default_factory=dict, init=False)  # kept by the mechanisms
    _signals: dict[tuple[int, float], np.ndarray] = field(default_factory=dict, init=False)

    @cached_property
    def is_doubtful(self) -> np.ndarray:
        """(variables,) whether any of its values is only forecast, or not yet clean."""
        return np.logical_or(self.variance.any(1), self.silence.any(1))

    @classmethod
    def of(cls, series: Series, sensors: list[Sensor]) -> "Readings":
        rows, seen = np.arange(series.n_rows), np.ascontiguousarray(np.isfinite(series.values).T)
        start = rows - run_lengths(~np.isin(rows, (0, *series.breaks)))
        values, variance = np.zeros((2, *seen.shape))
        silence = np.zeros(seen.shape, dtype=np.int32)
        for at, (sensor, column) in enumerate(zip(sensors, series.values.T, strict=True)):
            reach = _FARTHEST * sensor.deviation
            centred = np.where(seen[at], column - sensor.mean, 0).clip(-reach, reach)
            if sensor.artefact.is_present:
                for run in stretches(start):
                    added, variance[at, run] = sensor.artefact.tracked(centred[run], seen[at, run])
                    centred[run] -= added
            if not seen[at].all():
                centred, fading = carried_over_gaps(centred, seen[at], start, sensor.persistence)
                variance[at] += (1 - fading**2) * sensor.deviation**2
                silence[at] = (run_lengths(~seen[at]) - sensor.longest_gap).clip(0)
            values[at] = sensor.mean + centred
        return cls(values, variance, seen, silence, start, sensors, seconds_of(series.time))

    def earlier(self, rows: np.ndarray, lag: int | np.ndarray) -> np.ndarray:
        """The rows `lag` before these. After a break, the stretch's first row stands in."""
        return np.maximum(rows - lag, self.start[rows])

    def lagged(self, terms: Sequence[tuple[int, int, float]], rows: np.ndarray) -> np.ndarray:
        """(terms, rows) the values of the terms. Each is a source, a lag and a span."""
        earlier = {lag: self.earlier(rows, lag) for lag in {lag for _, lag, _ in terms}}
        found = np.empty((len(terms), len(rows)))
        for at, (source, lag, span) in enumerate(terms):
            found[at] = self.signal(source, span).take(earlier[lag])
        return found

    def signal(self, source: int, span: float) -> np.ndarray:
        """(rows,) a signal of the calendar, a variable, or its running mean over a `span`."""
        if source >= 0 and span == 1:
            return self.values[source]
        if (found := self._signals.get((source, span))) is not None:
            return found
        if source >= 0:
            mean, _, persistence, *_ = self.sensors[source]
            found = mean + restarted_mean(self.values[source] - mean, self.start, span, persistence)
        elif self.seconds is None:
            raise InputError(
                "The model follows the hour, the weekday or the season, but these rows have no "
                "dates: add their time stamps."
            )
        else:
            found = calendar_signal(source, self.seconds)
        if len(self._signals) * len(found) < _KEPT_VALUES:
            self._signals[source, span] = found
        return found


def stretches(start: np.ndarray) -> list[slice]:
    """The places of each run of equal values in `start` (rows,)."""
    return [slice(*ends) for ends in pairwise(segment_edges(start))]
