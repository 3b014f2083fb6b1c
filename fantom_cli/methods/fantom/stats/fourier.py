"""Finds cycles of any period, as lines that stand out of a variable's spectrum."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import fft, ndimage, signal

from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.stats.scaling import Scaling

MAX_LINES = 24
_PADDING = 8  # places a line between the spectrum's bins
_NEIGHBOURS = 31  # bins whose median is the background under a line
_FALSE_ALARM = 0.01  # of a whole recording; a variable's own evidence then confirms each line
_FEWEST_TURNS = 4  # anything slower is left to the trend
_MOST_VALUES = 2_000_000  # past which the rows are not padded, and the peak is interpolated only


class Lines(NamedTuple):
    """Frequencies in turns a row, the clearest first."""

    every: np.ndarray
    shared: np.ndarray  # those that stand out in more than one variable


def spectral_lines(series: Series) -> Lines:
    n_rows = series.n_rows
    padding = _PADDING if series.values.size <= _MOST_VALUES else 2
    length = fft.next_fast_len(n_rows, real=True) * padding
    # Noise's power is exponential, and an estimated median makes its tail a little longer.
    bar = 1.25 * math.log(series.values.size / _FALSE_ALARM) / math.log(2)
    taper, lines = signal.windows.hann(n_rows), []
    for column in series.values.T:
        fastest = np.isfinite(column).mean() / 2  # above it, sparse readings show only aliases
        values = Scaling.fit(column).apply(column)
        values = pd.Series(values).interpolate(limit_direction="both").to_numpy()
        power = np.abs(fft.rfft(signal.detrend(values) * taper, length)) ** 2 + 1e-12
        floor = ndimage.median_filter(power[::padding], _NEIGHBOURS, mode="mirror")
        height = power / floor.repeat(padding)[: len(power)]
        for peak in signal.find_peaks(power, distance=2 * padding)[0]:
            if height[peak] > bar and _FEWEST_TURNS * length / n_rows <= peak <= fastest * length:
                before, at, after = np.log(power[peak - 1 : peak + 2])
                shift = (before - after) / (2 * (before - 2 * at + after))
                lines.append((height[peak], (peak + shift) / length))
    kept: list[float] = []
    for _, frequency in sorted(lines, reverse=True):
        if len(kept) < MAX_LINES and all(abs(frequency - other) * n_rows > 1 for other in kept):
            kept.append(frequency)
    every = np.array(kept)
    holders = (np.abs(every[:, None] - [frequency for _, frequency in lines]) * n_rows <= 1).sum(1)
    return Lines(every, every[holders > 1])


def without_cycles(values: np.ndarray, times: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """`values` (rows, columns), read at `times` (rows,), less their least-squares waves."""
    # In a short recording, a slow wave would take a change of level with it.
    frequencies = frequencies[frequencies * np.ptp(times) >= _FEWEST_TURNS / 2]
    if not len(frequencies):
        return values
    angles = 2 * np.pi * np.outer(times, frequencies)
    waves = np.hstack([np.sin(angles), np.cos(angles)], dtype=values.dtype)
    gram = waves.T @ waves + np.eye(waves.shape[1], dtype=values.dtype)  # two lines may coincide
    return values - waves @ np.linalg.solve(gram, waves.T @ (values - values.mean(0)))


def calm_windows(windows: np.ndarray, times: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """`windows` (rows, lags, variables) without their cycles."""
    return without_cycles(windows.reshape(len(times), -1), times, frequencies).reshape(
        windows.shape
    )
