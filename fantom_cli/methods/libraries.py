"""What the methods that call another library share."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from fantom_cli.core.errors import FantomError, FitError

LEVELS = (1e-5, 1e-4, 0.001, 0.01, 0.05, 0.1, 0.2)  # the significance levels that tuning tries


@contextmanager
def library_failures(library: str) -> Iterator[None]:
    """Turn whatever the library raises into a `FitError` that keeps the reason."""
    try:
        yield
    except FantomError:
        raise
    except Exception as error:
        raise FitError(f"{library} failed: {type(error).__name__}: {error}") from error


@contextmanager
def numpy_seed(seed: int) -> Iterator[None]:
    """Seed NumPy's global generator, which causal-learn draws from, and restore it afterwards."""
    callers_state = np.random.get_state()
    np.random.seed(seed % 2**32)
    try:
        yield
    finally:
        np.random.set_state(callers_state)
