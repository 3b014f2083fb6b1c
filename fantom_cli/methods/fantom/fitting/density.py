"""The likelihood of residuals under a noise shape estimated from those same residuals.

A kernel estimate is smooth, and so guides the fit. A flow keeps a density's sharp edges, and so
decides between two directions where the noise has any.
"""

import math
from functools import cache, lru_cache

import numpy as np
from scipy.special import ndtr, ndtri

from fantom_cli.methods.fantom.fitting.compiled import BINS, STEP

_NARROWEST = 1e-3  # of the mean deviation: a flow's bins, so that tied values stay finite


def flow_losses(residuals: np.ndarray) -> np.ndarray:
    """(rows,) under the monotone linear spline that maps their quantiles to a normal's."""
    scores, places = _knot_places(len(residuals))
    ranked = np.argsort(residuals)
    ordered = residuals[ranked]
    knots = np.interp(places, np.arange(len(ordered)), ordered)
    floor = _NARROWEST * np.abs(residuals - residuals.mean()).mean() + 1e-12
    log_slopes = np.log(np.diff(scores) / np.maximum(np.diff(knots), floor))
    normal = np.interp(ordered, knots, scores)
    losses = np.empty(len(ordered))
    losses[ranked] = normal**2 / 2 - log_slopes[np.searchsorted(knots[1:-1], ordered)]
    return losses + math.log(2 * math.pi) / 2


@lru_cache(64)
def _knot_places(n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Evenly spaced normal scores, and the rank at which each is expected."""
    reach = -ndtri(1 / (n_rows + 1))
    scores = np.linspace(-reach, reach, flow_knots(n_rows))
    return scores, ndtr(scores) * (n_rows + 1) - 1


def normal_losses(residuals: np.ndarray) -> np.ndarray:
    """(rows,) under the normal density that fits best: the flow without its spline."""
    variance = residuals.var() + 1e-24
    return ((residuals - residuals.mean()) ** 2 / variance + math.log(2 * math.pi * variance)) / 2


def flow_knots(n_rows: int) -> int:
    return max(3, round(2 * n_rows ** (1 / 3)))


def kernel_for(n_rows: int) -> np.ndarray:
    """(bins, bins): each row spreads one bin's count over its neighbours."""
    return _kernel(max(STEP, round(0.6 * math.pow(n_rows, -0.2), 3)))


@cache
def _kernel(bandwidth: float) -> np.ndarray:
    grid = np.arange(BINS) * STEP
    distance = (grid[:, None] - grid) / bandwidth
    weights = np.exp(-0.5 * np.minimum(distance**2, 36)) * (np.abs(distance) < 6)
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)
