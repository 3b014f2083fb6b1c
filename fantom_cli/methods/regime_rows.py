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
    sizes = [len(group) for group in groups]
    if (fewest := min(sizes)) < MIN_ROWS:
        where = (
            "The series"
            if task.partition is None
            else f"Given regime {sizes.index(fewest) + 1} of {len(sizes)}"
        )
        raise InputError(f"{where} has {fewest} usable rows, and {MIN_ROWS} are needed.")
    return groups


def rows_of_regimes(labels: np.ndarray, rows: np.ndarray, count: int) -> list[np.ndarray]:
    """`rows` by their `labels`. One that has none takes that of the next which has."""
    labelled = np.flatnonzero(labels >= 0)
    own = labels[labelled[np.searchsorted(labelled[:-1], rows)]]
    return [rows[own == regime] for regime in range(count)]
