"""Readings that leap from their neighbours, and would otherwise decide a short stretch's fit."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import ndimage

from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.workers import side_by_side

# Times the usual leap. Without a limit, one in eight series with wild readings is split, and with
# it one in 60. At 3, real shocks go too, and the labelled recordings lose three points.
_WILD = 8.0


def local_median(values: np.ndarray) -> np.ndarray:
    """Of `values` (rows, variables), over five rows."""
    median = partial(ndimage.median_filter, size=5, mode="mirror")
    return np.array(list(side_by_side(median, list(values.T)))).T


def usual_leap(values: np.ndarray) -> np.ndarray:
    """(variables,) the distance from the local median that one row in 20 exceeds."""
    return np.quantile(np.abs(values - local_median(values)), 0.95, axis=0)


def wild_limits(values: np.ndarray) -> np.ndarray:
    """(variables,) the leaps beyond which a reading is wild. Rare events have no limit."""
    usual = usual_leap(values)
    return np.where(usual > 0, _WILD * usual, np.inf)


def without_wild_readings(series: Series, limits: np.ndarray) -> Series:
    """With the local median in their place. A leap in several variables at once is a real shock."""
    if np.isinf(limits).all():
        return series
    complete = np.flatnonzero(np.isfinite(series.values).all(1))
    readings = series.values[complete]
    median = local_median(readings)
    leaps = np.abs(readings - median) > limits
    rows, variables = np.nonzero(leaps & (leaps.sum(1, keepdims=True) == 1))
    values = series.values.copy()
    values[complete[rows], variables] = median[rows, variables]
    return replace(series, values=values)
