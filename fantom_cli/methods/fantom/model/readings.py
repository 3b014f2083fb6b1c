"""How each sensor reads its quantity, and a recording as the mechanisms take it."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.stats.dependence import run_lengths, tracked_level
from fantom_cli.methods.fantom.stats.fourier import tracked_waves
from fantom_cli.methods.fantom.stats.scaling import Scaling, quantisation_step

SILENT = 10  # empty rows beyond the longest fitted gap, from which a sensor has fallen silent
_FARTHEST = 1e9  # deviations; the squares of a wilder value could overflow
_FINEST = 1e-4  # deviations: what stands in for the noise of a regime in which a variable is flat
_MOST_LEVELS = 12  # distinct values, up to which a variable takes no others


class Artefact(NamedTuple):
    """What lies on a reading and is no part of the quantity that acts: a drift, and cycles."""

    span: float = 0.0  # rows over which the drift is followed; 0 where there is none
    frequencies: np.ndarray = np.empty(0)  # (cycles,) turns a row
    amplitudes: np.ndarray = np.empty(0)  # (cycles,) in the data's units

    @property
    def is_present(self) -> bool:
        return bool(self.span or len(self.frequencies))

    def tracked(self, centred: np.ndarray, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(rows,) as the earlier rows of an unbroken stretch foretell it, and its variance."""
        waves, variance = np.zeros((2, len(centred)))
        drift = tracked_level(centred, seen, self.span)
        if len(self.frequencies):
            waves, variance = tracked_waves(centred - drift, seen, *self[1:])
            drift = tracked_level(centred - waves, seen, self.span)
        return drift + waves, variance


class Sensor(NamedTuple):
    mean: float
    deviation: float
    persistence: float  # the correlation of successive readings
    resolution: float  # the least deviation to believe: a coarse sensor is unsure by its step
    longest_gap: float  # of empty cells in the fitted rows
    longest_repeat: float  # of rows that had the value of the row before
    levels: np.ndarray  # the only values that it takes, if they are few
    whole: bool  # whether it takes whole numbers only
    lowest: float  # bounds on which its readings pile up, as at 0; else infinite
    highest: float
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
        return cls(
            float(scaling.mean),
            deviation,
            float(np.clip(standard[1:] @ standard[:-1] / len(seen), 0, 1)),
            max(_FINEST * deviation, quantisation_step(seen) / np.sqrt(12)),
            float(run_lengths(np.isnan(readings)).max()),
            float(run_lengths(seen[1:] == seen[:-1]).max(initial=0)),
            levels if len(levels) <= min(_MOST_LEVELS, len(seen) // 2) else levels[:0],
            bool((levels % 1 == 0).all()),
            *np.where(piles, levels[[0, -1]], [-np.inf, np.inf]).tolist(),
        )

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
    predicted: dict[int, Any] = field(default_factory=dict, init=False)  # kept by the mechanisms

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
                for own in stretches(start):
                    found, variance[at, own] = sensor.artefact.tracked(centred[own], seen[at, own])
                    centred[own] -= found
            if not seen[at].all():  # as a first-order autoregression forecasts it
                age = run_lengths(~seen[at])
                fading = sensor.persistence**age * (age <= rows - start)
                centred = fading * centred[rows - age]
                variance[at] += (1 - fading**2) * sensor.deviation**2
                silence[at] = (age - sensor.longest_gap).clip(0)
            values[at] = sensor.mean + centred
        return cls(values, variance, seen, silence, start)


def stretches(start: np.ndarray) -> list[slice]:
    """The places of each run of equal values in `start` (rows,)."""
    return [slice(*ends) for ends in pairwise([0, *np.flatnonzero(np.diff(start)) + 1, len(start)])]
