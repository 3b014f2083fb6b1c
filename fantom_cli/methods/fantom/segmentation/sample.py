"""The rows and columns that are searched for regimes, and the time scales of that search."""

import math

import numpy as np

from fantom_cli.core.errors import InputError
from fantom_cli.core.method import Task
from fantom_cli.core.series import Series, standardised
from fantom_cli.methods.fantom.graph.excerpt import Excerpt, thinned
from fantom_cli.methods.fantom.settings import SHORTEST, EngineSettings
from fantom_cli.methods.fantom.stats.fourier import spectral_lines
from fantom_cli.methods.fantom.stats.outliers import outlier_limits, without_outliers
from fantom_cli.methods.fantom.stats.paths import switch_penalties
from fantom_cli.methods.fantom.stats.scaling import Scaling

_SEARCH_ROWS = 100_000  # a longer series is searched on evenly spaced rows, then labelled whole
_MAX_COLUMNS, _ROWS_PER_COLUMN = 400, 10  # limits on the lagged columns of the regressions
_USUAL_STAY = (15, 200)  # limits of the shortest stay that the search by regressions tries
_ENOUGH_COMPLETE = 0.5  # of the rows; with more of them complete, the others are simply left out
_ROWS_PER_GAP = 50  # a longer gap, drawn as a straight line, would pass for a regime
_SHORT_GAP = 10  # rows that are bridged however few the series has
_FEW_GAPS = 0.05  # of a variable's rows


class Sample:
    """Evenly spaced complete rows of a series whose gaps are bridged and outliers replaced.

    Attributes:
        series: That series, with all its rows. Its columns are reordered, and some may be left out.
        rows: (searched rows,) about every `stride`th complete one.
        shortest: The fewest rows of any stay, in rows of the series.
        usual_stay: The fewest in the search by regressions, likewise.
        window: The searched rows over which slow change counts as drift.
        inputs: The columns that were named as inputs, or that step as inputs do.
        muted: (variables,) whether a column gives no evidence: an input, or one of rare events.
        has_gaps: (variables,) whether many of a column's rows are interpolated.
        switch_shares: (searched rows,) the share of the usual cost that a switch into each pays.
    """

    def __init__(self, as_read: Series, task: Task, settings: EngineSettings) -> None:
        series = _searchable(as_read, task.max_lag)
        usable = series.usable_rows(task.max_lag)
        if task.partition is not None:
            usable = usable[task.partition[usable] >= 0]
        self.usual_stay = _usual_stay(series, usable, task, settings)
        self.shortest = settings.min_regime_length or min(SHORTEST, self.usual_stay)
        self.stride = math.ceil(len(usable) / _SEARCH_ROWS)
        self.rows = rows = usable[:: self.stride]
        self.window = _window(len(rows), self.stride, settings)
        columns = min(_MAX_COLUMNS, len(rows) // _ROWS_PER_COLUMN)
        self.lags = min(task.max_lag, max(1, columns // series.n_variables - 1))

        series, runs = _roughest_first(series, rows), thinned(usable, _SEARCH_ROWS)
        if "wild" not in settings.without:
            series = without_outliers(series, outlier_limits(series.values[runs]))
        self.series, self.scaling = series, Scaling.fit(series.values[rows])
        self.step = int(np.diff(rows).min())
        self.lines = spectral_lines(Series(series.values[:: self.step], series.names))

        is_input = np.isin(series.names, [as_read.names[variable] for variable in task.inputs])
        is_input[Excerpt.of(series, [runs], 0).stepping()] = True
        self.inputs, self.muted = np.flatnonzero(is_input), is_input | np.isinf(self.scaling.low)
        self.has_gaps = np.isnan(as_read.select(series.names).values[rows]).mean(0) > _FEW_GAPS
        self.switch_shares = switch_penalties(rows, series.breaks, 1.0)

    def thinned_length(self, length: int) -> int:
        """A length in rows of the series, as searched rows."""
        return max(math.ceil(length / self.stride), min(length, SHORTEST))

    def of_all_rows(self, labels: np.ndarray) -> np.ndarray:
        """(rows,) from the searched rows' `labels`. Each other row takes the next one's."""
        return labels[np.searchsorted(self.rows[:-1], np.arange(self.series.n_rows))]


def bridged(series: Series, max_lag: int, short_gap: int = _SHORT_GAP) -> Series:
    """The series itself if it has enough complete rows, and else with its short gaps bridged."""
    if _has_enough_rows(series, max_lag):
        return series
    return series.bridged(max(short_gap, series.n_rows // _ROWS_PER_GAP))


def _searchable(series: Series, max_lag: int) -> Series:
    """Bridged, and without the columns whose long gaps would still lose most of the rows."""
    series = bridged(series, max_lag)
    while series.n_variables > 1 and not _has_enough_rows(series, max_lag):
        emptiest = series.names[np.isnan(series.values).sum(0).argmax()]
        series = series.select([name for name in series.names if name != emptiest])
    return series


def _has_enough_rows(series: Series, max_lag: int) -> bool:
    possible = series.without_gaps().usable_rows(max_lag)
    return len(series.usable_rows(max_lag)) >= _ENOUGH_COMPLETE * len(possible)


def _roughest_first(series: Series, rows: np.ndarray) -> Series:
    """The regressions take the variables in turn, so their order must come from the data."""
    roughness = np.diff(standardised(series.values[rows]), axis=0).var(0).round(9)
    order = np.lexsort((series.names, -roughness))
    return series.select([series.names[variable] for variable in order])


def _usual_stay(series: Series, rows: np.ndarray, task: Task, settings: EngineSettings) -> int:
    usual = min(len(rows) // 40, _USUAL_STAY[1])
    if series.recording is not None:  # each recording may be in a regime of its own
        usual = min(usual, np.unique(series.recording[rows], return_counts=True)[1].min())
    length = settings.min_regime_length or min(max(int(usual), _USUAL_STAY[0]), len(rows))
    count = 1 if task.partition is not None else task.n_regimes or 1
    if count * length > len(rows):
        raise InputError(
            f"The {len(rows):,} usable rows cannot hold {count} regime{'s' if count > 1 else ''} "
            f"of {length:,} rows or more: lower n_regimes or min_regime_length."
        )
    return length


def _window(n_rows: int, stride: int, settings: EngineSettings) -> int:
    if settings.window is None:
        return min(max(n_rows // 16, 30), 2000, n_rows // 2)
    if not 2 <= settings.window // stride <= n_rows // 2:
        raise InputError(
            f"window must be between {2 * stride} and half the usable rows, "
            f"but is {settings.window}."
        )
    return settings.window // stride
