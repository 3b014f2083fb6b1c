"""Complete rows for the regime search, from a series with empty cells in most of its rows."""

import numpy as np

from fantom_cli.core.series import Series

_ENOUGH = 0.5  # of the rows; with more of them complete, the others are simply left out
_ROWS_PER_GAP = 50  # a longer gap, drawn as a straight line, would pass for a regime
_ALWAYS_SHORT = 10  # rows


def bridged(series: Series, max_lag: int, short: int = _ALWAYS_SHORT) -> Series:
    """The series itself if it has enough complete rows, and else with its short gaps bridged.

    A gap of `short` rows counts as short however few rows the series has.
    """
    if _has_enough(series, max_lag):
        return series
    return series.bridged(max(short, series.n_rows // _ROWS_PER_GAP))


def searchable(series: Series, max_lag: int) -> Series:
    """Bridged, and without the columns whose long gaps would still lose most of the rows."""
    series = bridged(series, max_lag)
    while series.n_variables > 1 and not _has_enough(series, max_lag):
        emptiest = series.names[np.isnan(series.values).sum(0).argmax()]
        series = series.select([name for name in series.names if name != emptiest])
    return series


def _has_enough(series: Series, max_lag: int) -> bool:
    possible = series.without_gaps().usable_rows(max_lag)
    return len(series.usable_rows(max_lag)) >= _ENOUGH * len(possible)
