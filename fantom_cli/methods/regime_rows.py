"""The rows that each regime's graph is fitted to."""

import numpy as np

from fantom_cli.core.errors import InputError
from fantom_cli.core.method import Task
from fantom_cli.core.series import Series

MIN_ROWS = 10


def rows_by_regime(series: Series, task: Task, history: int | None = None) -> list[np.ndarray]:
    """Find the complete rows whose lags cross no gap and no switch of regime.

    Args:
        series: The data.
        task: Gives the regimes, if they are known.
        history: The rows needed before each; by default `task.max_lag`.

    Returns:
        The rows of each given regime, or of the whole series as one.

    Examples:
        >>> series = Series(np.zeros((40, 1)), ("a",))
        >>> groups = rows_by_regime(series, Task(max_lag=2, partition=np.repeat([0, 1], 20)))
        >>> [int(rows[0]) for rows in groups]
        [2, 22]
    """
    rows = series.usable_rows(task.max_lag if history is None else history, task.partition)
    if task.partition is None:
        groups = [rows]
    else:
        groups = [rows[task.partition[rows] == k] for k in range(task.partition.max() + 1)]
    for regime, group in enumerate(groups, start=1):
        if len(group) < MIN_ROWS:
            given = f"Given regime {regime} of {len(groups)}"
            where = "The series" if task.partition is None else given
            raise InputError(f"{where} has {len(group)} usable rows, and {MIN_ROWS} are needed.")
    return groups


def require_rows(groups: list[np.ndarray], n_coefficients: int, method: str) -> None:
    """Refuse a regression that has no more rows than coefficients in some regime."""
    if (fewest := min(map(len, groups))) <= n_coefficients:
        raise InputError(
            f"{method} needs more than {n_coefficients} usable rows in a regime, and one has "
            f"{fewest}: lower max_lag, or use fewer columns."
        )


def thin(rows: np.ndarray, max_rows: int, method: str, task: Task) -> np.ndarray:
    """At most `max_rows` of the rows, evenly spread, with a warning if any are left out."""
    if len(rows) <= max_rows:
        return rows
    task.monitor.warn(
        f"{method} used {max_rows:,} evenly spaced rows of {len(rows):,}, because its cost grows "
        "fast with their number. Raise method.max_rows to use more."
    )
    return rows[np.linspace(0, len(rows) - 1, max_rows).round().astype(int)]


def rows_of_regimes(labels: np.ndarray, rows: np.ndarray, count: int) -> list[np.ndarray]:
    """Group `rows` by their `labels`. An unlabelled row joins the next labelled one."""
    labelled = np.flatnonzero(labels >= 0)
    regimes = labels[labelled[np.searchsorted(labelled[:-1], rows)]]
    return [rows[regimes == regime] for regime in range(count)]
