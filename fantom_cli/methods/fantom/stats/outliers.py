"""Outliers: lone readings that leap away from their neighbours."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.stats.scaling import robust_deviation
from fantom_cli.methods.fantom.workers import side_by_side

# In usual leaps. Without a limit, one series with outliers in 8 is split into regimes, and with it
# one in 60. A limit of 3 also removes real shocks, and costs three points on labelled recordings.
_OUTLYING = 8.0
HUBER = 3.0  # deviations, beyond which a row weighs less


def local_median(values: np.ndarray) -> np.ndarray:
    """(rows,) the running median over five rows."""
    return ndimage.median_filter(values, size=5, mode="mirror")


def usual_leap(values: np.ndarray) -> np.ndarray:
    """(variables,) the distance from the local median that one row in 20 exceeds."""
    return np.array([np.quantile(np.abs(x - local_median(x)), 0.95) for x in values.T])


def outlier_limits(values: np.ndarray) -> np.ndarray:
    """(variables,) the leap beyond which a reading is an outlier. Rare events have no limit."""
    usual = usual_leap(values)
    return np.where(usual > 0, _OUTLYING * usual, np.inf)


def huber_weights(residuals: np.ndarray) -> np.ndarray:
    """(rows,) Huber's weights, with the deviation estimated from the mean absolute residual."""
    limit = HUBER * robust_deviation(residuals) + 1e-300
    return limit / np.maximum(np.abs(residuals), limit)


def without_outliers(series: Series, limits: np.ndarray) -> Series:
    """Replaces each outlier by the local median. A leap in several variables is a real shock."""
    if np.isinf(limits).all():
        return series
    complete = np.flatnonzero(np.isfinite(series.values).all(1))

    def leaps(variable: int) -> tuple[np.ndarray, np.ndarray]:
        """The leaping rows and their medians. One column at a time needs little memory."""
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
