"""Readings that leap from their neighbours, and would otherwise decide a short stretch's fit."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.workers import side_by_side

# Times the usual leap. Without a limit, one in eight series with wild readings is split, and with
# it one in 60. At 3, real shocks go too, and the labelled recordings lose three points.
_WILD = 8.0


def local_median(values: np.ndarray) -> np.ndarray:
    """Of `values` (rows,), over five rows."""
    return ndimage.median_filter(values, size=5, mode="mirror")


def usual_leap(values: np.ndarray) -> np.ndarray:
    """(variables,) the distance from the local median that one row in 20 exceeds."""
    return np.array([np.quantile(np.abs(own - local_median(own)), 0.95) for own in values.T])


def wild_limits(values: np.ndarray) -> np.ndarray:
    """(variables,) the leaps beyond which a reading is wild. Rare events have no limit."""
    usual = usual_leap(values)
    return np.where(usual > 0, _WILD * usual, np.inf)


def without_wild_readings(series: Series, limits: np.ndarray) -> Series:
    """With the local median in their place. A leap in several variables at once is a real shock."""
    if np.isinf(limits).all():
        return series
    complete = np.flatnonzero(np.isfinite(series.values).all(1))

    def leaps(variable: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows and their medians. Column by column, a long recording needs little memory."""
        median = local_median(readings := series.values[complete, variable])
        places = np.flatnonzero(np.abs(readings - median) > limits[variable])
        return complete[places], median[places]

    found = list(side_by_side(leaps, range(series.n_variables)))
    counts = np.bincount(np.concatenate([rows for rows, _ in found]), minlength=series.n_rows)
    values = series.values.copy()
    for variable, (rows, medians) in enumerate(found):
        alone = counts[rows] == 1
        values[rows[alone], variable] = medians[alone]
    return replace(series, values=values)
