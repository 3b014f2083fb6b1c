"""Whittle's likelihood of a series' slowest cosines, which tells a step from a level that wanders.

Under any stationary noise the cosines' weights are nearly independent, so white noise, a random
walk and a long memory are each just a list of variances. Regression on those weights is Engle's
(1974) band spectrum regression.
"""

from functools import cache

import numpy as np
from scipy import fft

from fantom_cli.methods.fantom.stats.dependence import cell_means

CELLS = 1024  # the cosines are taken of this many means of consecutive rows, or up to twice as many


def cosines(cells: np.ndarray) -> np.ndarray:
    """(cells - 1, ...) the cosine transform without its constant, the slowest first."""
    return fft.dct(cells, axis=0, norm="ortho")[1:]


def log_likelihood(
    weights: np.ndarray, wander_penalty: float, shape: np.ndarray | None = None
) -> np.ndarray:
    """(series,) the fit of cosine `weights` (count, series) as white or wandering noise.

    With a `shape` (count,), each series is that noise plus its best multiple of the shape.
    """
    precisions = _precisions(len(weights))
    squares = precisions @ np.square(weights)
    if shape is not None:
        squares -= np.square(precisions * shape @ weights) / (precisions @ shape**2)[:, None]
    fits = -len(weights) / 2 * np.log(squares.clip(0) + 1e-6)
    return np.logaddexp(fits[0], fits[1:].max(0) - wander_penalty)


def shape_evidence(series: np.ndarray, shape: np.ndarray, count: int, penalty: float) -> float:
    """The nats that `shape` gains on `series`, both (rows,), in their `count` slowest cosines."""
    cells = cell_means(np.column_stack([series, shape]), max(1, len(series) // max(CELLS, count)))
    weights = cosines(cells)[:count]
    weights /= weights.std(0) + np.finfo(float).tiny
    gain = log_likelihood(weights[:, :1], penalty, weights[:, 1])
    return float(np.nan_to_num(gain - log_likelihood(weights[:, :1], penalty))[0])


@cache
def _precisions(count: int) -> np.ndarray:
    """(spectra, count) of white noise, walks, ramps and long memories. Each has a product of 1."""
    frequency = np.arange(1, count + 1)
    slow = np.geomspace(2, 4 * count, 8)[:, None] / frequency
    fast = frequency / np.geomspace(4, count, 8)[:, None]
    spectra = np.vstack([np.ones(count), 1 + slow**2, 1 + slow**4, 1 / (1 + fast**2) + 0.02])
    return np.exp(np.log(spectra).mean(1, keepdims=True)) / spectra
