"""What the rival methods do alike: thin rows, spread labels, and say what went wrong."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from fantom_cli.core.errors import FantomError, FitError
from fantom_cli.core.monitor import Monitor

LEVELS = (1e-5, 1e-4, 0.001, 0.01, 0.05, 0.1, 0.2)  # of a test, for tuning
PENALISED = {
    "l1": (0.001, 0.01, 0.05, 0.1, 0.2),
    "threshold": (0.003, 0.01, 0.03, 0.1, 0.2, 0.4),
    "standardise": (False, True),
}


def spread_labels(
    n_rows: int, rows: np.ndarray, labels: np.ndarray, probability: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Labels and probabilities of the increasing `rows`, for all rows: others take the next one."""
    following = np.minimum(np.searchsorted(rows, np.arange(n_rows)), len(rows) - 1)
    return labels[following], probability[following]


def thin(rows: np.ndarray, max_rows: int, method: str, monitor: Monitor) -> np.ndarray:
    """At most `max_rows` of the rows, evenly spread, with a warning if any are left out."""
    if len(rows) <= max_rows:
        return rows
    monitor.warn(
        f"{method} used {max_rows:,} evenly spaced rows of {len(rows):,}, because its cost grows "
        "fast with their number. Raise method.max_rows to use more."
    )
    return rows[np.linspace(0, len(rows) - 1, max_rows).round().astype(int)]


@contextmanager
def library_failures(library: str) -> Iterator[None]:
    """Turn whatever a wrapped library raises into a recorded outcome with its reason."""
    try:
        yield
    except FantomError:
        raise
    except Exception as error:
        raise FitError(f"{library} failed: {type(error).__name__}: {error}") from error
