"""Cycles and trends: Fourier bases, spectral lines, and waves followed as they are read."""

import math
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import fft, ndimage

from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.stats.dependence import delayed, running_mean
from fantom_cli.methods.fantom.stats.regression import least_squares, partialled
from fantom_cli.methods.fantom.stats.scaling import Scaling
from fantom_cli.methods.fantom.workers import side_by_side

_MOST_LINES = 24
_PADDING = 8  # the factor of zero padding, which locates a line between the spectrum's bins
_NEIGHBOURS = 31  # bins whose median is the background under a line
_FALSE_ALARM = 0.01  # of a whole recording; a variable's own evidence then confirms each line
_FEWEST_TURNS = 4  # anything slower is left to the trend
_TRACKED_ROWS = 300  # each wave that is followed adds a 150th to the noise's variance
_MOST_VALUES = 2_000_000  # beyond this many values, the rows are padded only twofold


def waves(frequencies: Sequence[float] | np.ndarray, times: np.ndarray) -> np.ndarray:
    """(2 * frequencies, rows) a sine and then a cosine for each frequency, in turns a row."""
    angles = 2 * np.pi * np.outer(frequencies, times)
    return np.stack([np.sin(angles), np.cos(angles)], axis=1).reshape(2 * len(angles), len(times))


def slow_cosines(count: int, places: np.ndarray) -> np.ndarray:
    """(count, rows) cosines of 1, 2, ... half turns, as `places` (rows,) go from 0 to 1."""
    return np.polynomial.chebyshev.chebvander(np.cos(np.pi * places), count).T[1:]


def tracked_waves(
    values: np.ndarray, seen: np.ndarray, frequencies: np.ndarray, amplitudes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(rows,) the cycles in `values`, predicted from earlier rows, and the error's variance.

    A new recording starts at any phase, so each wave is followed by complex demodulation
    (Bloomfield, 2000), and is taken for noise until it has turned about once.
    """
    total, variance = np.zeros((2, len(values)))
    rest, known = np.where(seen, values, 0), delayed(seen.cumsum())
    for frequency, amplitude in zip(frequencies, amplitudes, strict=True):
        carrier = _carrier(frequency, len(values))
        span, turns = max(_TRACKED_ROWS, _FEWEST_TURNS / frequency), known * frequency
        weight = running_mean(delayed(seen), span) + np.finfo(float).eps
        wave = 2 * (running_mean(delayed(rest * carrier), span) * carrier).sum(0) / weight
        trust = turns**2 / (1 + turns**2)
        wave *= trust
        total, rest = total + wave, rest - wave * seen
        variance += (1 - trust) * amplitude**2
    return total, variance


def _carrier(frequency: float, n_rows: int) -> np.ndarray:
    """(2, rows) a cosine and a sine. The angle-sum rule needs only 2 √rows exponentials."""
    block = np.arange(size := math.isqrt(n_rows) + 1)
    turn = np.outer(*np.exp(2j * np.pi * frequency * np.array([size * block, block]))).ravel()
    return np.array([turn.real[:n_rows], turn.imag[:n_rows]])


class Lines(NamedTuple):
    """Frequencies in turns a row, the clearest first."""

    every: np.ndarray
    shared: np.ndarray  # those that stand out in more than one variable


def spectral_lines(series: Series) -> Lines:
    """The peaks of each variable's periodogram that stand far above its running median."""
    n_rows = series.n_rows
    padding = _PADDING if series.values.size <= _MOST_VALUES else 2
    length = fft.next_fast_len(n_rows, real=True) * padding
    # Noise's power is exponential, and an estimated median makes its tail a little longer.
    bar = 1.25 * math.log(series.values.size / _FALSE_ALARM) / math.log(2)
    taper = np.hanning(n_rows)
    line = np.array([np.ones(n_rows), np.linspace(-1, 1, n_rows)])

    def of_column(column: np.ndarray) -> list[tuple[float, float]]:
        """The height and the frequency of each line."""
        lines = []
        fastest = np.isfinite(column).mean() / 2  # above it, sparse readings show only aliases
        values = Scaling.fit(column).apply(column)
        values = pd.Series(values).interpolate(limit_direction="both").to_numpy()
        power = np.abs(fft.rfft(partialled(values, line) * taper, length)) ** 2 + 1e-12
        floor = ndimage.median_filter(power[::padding], _NEIGHBOURS, mode="mirror")
        height = power / floor.repeat(padding)[: len(power)]
        is_peak = power == ndimage.maximum_filter1d(power, 4 * padding - 1)
        for peak in np.flatnonzero((is_peak & (height > bar))[:-1]):
            if _FEWEST_TURNS * length / n_rows <= peak <= fastest * length:
                before, at, after = np.log(power[peak - 1 : peak + 2])
                shift = (before - after) / (2 * (before - 2 * at + after))
                lines.append((height[peak], (peak + shift) / length))
        return lines

    lines = list(chain.from_iterable(side_by_side(of_column, list(series.values.T))))
    kept: list[float] = []
    for _, frequency in sorted(lines, reverse=True):
        if len(kept) < _MOST_LINES and all(abs(frequency - other) * n_rows > 1 for other in kept):
            kept.append(frequency)
    every = np.array(kept)
    holders = (np.abs(every[:, None] - [frequency for _, frequency in lines]) * n_rows <= 1).sum(1)
    return Lines(every, every[holders > 1])


def without_cycles(values: np.ndarray, times: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """`values` (rows, ...), read at `times` (rows,), less their least-squares waves."""
    # In a short recording, a slow wave would take a change of level with it.
    frequencies = frequencies[frequencies * np.ptp(times) >= _FEWEST_TURNS / 2]
    if not len(frequencies):
        return values
    basis, columns = waves(frequencies, times).astype(values.dtype), values.reshape(len(times), -1)
    weights = least_squares(basis, columns - columns.mean(0), 1.0)  # two lines may coincide
    return values - (basis.T @ weights.astype(values.dtype)).reshape(values.shape)
