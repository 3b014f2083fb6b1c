"""Chooses `max_lag` from the data: the shortest past that leaves nothing for older rows to explain.

The regimes need not be known. Regressions are local, over stretches of a few hundred rows, so that
a change of regime spoils one stretch and does not pass for a long memory.
"""

import math
from typing import NamedTuple

import numpy as np

from fantom_cli.core.series import Series

LONGEST_LAG = 10
MIN_CORRELATION = 0.2  # a weaker link is not worth a longer past, however sure it is
FALSE_ALARM = 0.001
STRETCH_ROWS, MAX_STRETCHES, MIN_ROWS = 500, 12, 40
MAX_CELLS = 10_000_000  # rows times lags times variables that one search reads


class LateLink(NamedTuple):
    """`cause`, `lag` rows back, is correlated with what the nearer past leaves of `effect`."""

    cause: str
    effect: str
    lag: int
    correlation: float


def choose_max_lag(series: Series) -> int:
    links = late_links(series, 1)
    return links[-1].lag if links else 1


def late_links(series: Series, max_lag: int, labels: np.ndarray | None = None) -> list[LateLink]:
    """The links that each call for a longer past than the one before, beginning at `max_lag`."""
    rows, horizon = _rows_with_history(series, max_lag)
    groups = [rows] if labels is None else [rows[labels[rows] == k] for k in np.unique(labels)]
    groups = [group for group in groups if len(group) >= MIN_ROWS]
    links: list[LateLink] = []
    while groups and max_lag < horizon:
        link = _strongest_link(series, groups, max_lag, horizon)
        if link is None:
            break
        links.append(link)
        max_lag = link.lag
    return links


def _rows_with_history(series: Series, max_lag: int) -> tuple[np.ndarray, int]:
    """Look as far back as gaps allow without losing three quarters of the rows."""
    rows = series.usable_rows(max_lag)
    # Each further usable row directly before a row adds one to its history.
    position = np.arange(len(rows))
    first = np.where(np.diff(rows, prepend=-2) > 1, position, 0)
    history = max_lag + position - np.maximum.accumulate(first)
    if len(rows) < MIN_ROWS:
        return rows, max_lag
    horizon = min(max(LONGEST_LAG, max_lag + 3), int(np.quantile(history, 0.75)))
    return rows[history >= horizon], horizon


def _strongest_link(
    series: Series, groups: list[np.ndarray], max_lag: int, horizon: int
) -> LateLink | None:
    length = max(STRETCH_ROWS, 5 * series.n_variables * max_lag)
    length = min(length, max(STRETCH_ROWS, MAX_CELLS // (series.n_variables * horizon)))
    stretches = [
        part for rows in groups for part in np.array_split(rows, max(1, len(rows) // length))
    ]
    affordable = MAX_CELLS // (length * series.n_variables * horizon)
    stretches = [stretches[i] for i in _evenly(len(stretches), min(MAX_STRETCHES, affordable))]
    longest = max(map(len, stretches))
    columns = _evenly(series.n_variables, longest // (3 * max(1, max_lag)))
    stretches = [rows for rows in stretches if len(rows) >= 2 * len(columns) * max_lag]
    if not stretches:
        return None

    statistic, freedom = 0.0, 0  # chi-square with one degree a stretch where there is no link
    for rows in stretches:
        windows = series.values[(rows[:, None] - np.arange(horizon + 1))[..., None], columns]
        correlation, spare_rows = _partial_correlations(windows, max_lag)
        statistic = statistic + spare_rows * correlation**2
        freedom += spare_rows
    excess = np.asarray(statistic) - len(stretches)
    # Laurent and Massart's bound on the chi-square tail, for the largest of all the statistics.
    level = math.log(excess.size / FALSE_ALARM)
    chance = 2 * math.sqrt(len(stretches) * level) + 2 * level
    if excess.max() <= max(chance, freedom * MIN_CORRELATION**2):
        return None
    # An echo at a multiple of the true lag can be nearly as strong, so near ties go to the nearest.
    step = int(np.argmax(excess.max(axis=(1, 2)) >= 0.8 * excess.max()))
    cause, effect = np.unravel_index(excess[step].argmax(), excess[step].shape)
    names = series.names[columns[cause]], series.names[columns[effect]]
    return LateLink(*names, max_lag + 1 + step, math.sqrt(excess[step].max() / freedom))


def _partial_correlations(windows: np.ndarray, max_lag: int) -> tuple[np.ndarray, int]:
    """(later lags, cause, effect) correlations given lags 1 to `max_lag`, and the rows to spare."""
    n_rows, _, n_variables = windows.shape
    windows = _winsorised(windows)
    near = windows[:, 1 : max_lag + 1].reshape(n_rows, -1)
    bends = [near, np.abs(near), np.tanh(2 * near)]
    given = np.hstack(bends[: max(1, n_rows // max(1, 5 * near.shape[1]))]).astype(float)
    given -= given.mean(axis=0)
    spread, directions = np.linalg.eigh(given.T @ given)
    kept = spread > 1e-6 * n_rows
    basis = (given @ (directions[:, kept] / np.sqrt(spread[kept]))).astype(np.float32)

    rest = np.hstack([windows[:, 0], windows[:, max_lag + 1 :].reshape(n_rows, -1)])
    rest -= rest.mean(axis=0)
    rest -= basis @ (basis.T @ rest)
    # The floor silences a column that the nearer past explains fully, such as a counter.
    rest /= np.maximum(np.sqrt(np.einsum("ij,ij->j", rest, rest)), 3e-3 * math.sqrt(n_rows))
    correlation = rest[:, n_variables:].T @ rest[:, :n_variables]
    return correlation.reshape(-1, n_variables, n_variables), n_rows - basis.shape[1] - 1


def _winsorised(windows: np.ndarray) -> np.ndarray:
    """Clip each variable's rarest values, so that no spike makes a link, and standardise it."""
    rare = 1 + len(windows) // 100
    low, high = np.sort(windows[:, 0], axis=0)[[rare, -1 - rare]]
    margin = (high - low) / 4
    windows = np.clip(windows, low - margin, high + margin)
    windows = np.ldexp(windows, -np.frexp(margin)[1])  # or the squares of tiny values would vanish
    windows -= windows[:, 0].mean(axis=0)
    deviation = windows[:, 0].std(axis=0)
    return (windows / np.where(margin > 0, deviation, np.inf)).astype(np.float32)


def _evenly(count: int, limit: int) -> np.ndarray:
    """At most `limit` of the numbers under `count`, and one at least, evenly spread."""
    return np.linspace(0, count - 1, max(1, min(count, limit))).round().astype(int)
