"""What moves a variable and is no cause: its memory, a trend, cycles and bursts of variance."""

from dataclasses import dataclass

import numpy as np

from fantom_cli.methods.fantom.recording.excerpt import Parent
from fantom_cli.methods.fantom.recording.sample import Sample
from fantom_cli.methods.fantom.stats.dependence import recent_means
from fantom_cli.methods.fantom.stats.fourier import slow_cosines, waves

_QUIETEST = 0.1  # of the usual size of noise: a still stretch must not outweigh all the others


@dataclass(frozen=True)
class Background:
    memory: int = 0  # own lags, which enter linearly
    trend: int = 0  # slow cosines over the sample
    cycles: tuple[float, ...] = ()  # frequencies in turns a row
    bursts: bool = False
    swings: tuple[float, ...] = ()  # the frequencies at which the size of its noise comes and goes

    def location(self, sample: Sample, variable: int, rows: np.ndarray) -> np.ndarray:
        """(memory + trend + 2 * cycles, rows) what the variable's level may follow."""
        own = sample.columns([Parent(variable, lag + 1) for lag in range(self.memory)], rows)
        # The trend runs over the sample's own rows, or a recurring regime would leave it holes.
        place = (np.searchsorted(sample.rows, rows) + 0.5) / len(sample.rows)
        time = sample.excerpt.time[rows]
        return np.vstack([own, slow_cosines(self.trend, place), waves(self.cycles, time)])

    def scale(self, sample: Sample, variable: int, rows: np.ndarray) -> np.ndarray:
        """(0 or 3 + 2 * swings, rows) what the log of its noise's size may follow."""
        swings = waves(self.swings, sample.excerpt.time[rows])
        return np.vstack([self.recent_sizes(sample, variable, rows), swings])

    def recent_sizes(self, sample: Sample, variable: int, rows: np.ndarray) -> np.ndarray:
        """(0 or 3, rows) the logs of the size of its earlier noise."""
        if not self.bursts:
            return np.empty((0, len(rows)))
        size, seen = np.abs(sample.excerpt.noise[variable]), sample.excerpt.seen[variable]
        usual = size[rows].mean() or 1.0
        size = np.where(seen, np.minimum(size / usual, 1 / _QUIETEST), 1.0)
        return np.log(recent_means(size - 1)[:, rows] + 1 + _QUIETEST)


def regime_levels(sample: Sample, rows: np.ndarray) -> np.ndarray:
    """(regimes, rows) indicators, with which each regime has its own level and size of noise."""
    regime = sample.excerpt.regime[rows]
    return (regime == np.unique(regime)[:, None]).astype(float)
