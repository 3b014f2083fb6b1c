"""How a running method reports back, without knowing who listens."""

import time

import numpy as np

from fantom_cli.core.errors import TimedOut


class Monitor:
    """Collects warnings and training curves. Subclasses show progress and keep checkpoints.

    Examples:
        >>> monitor = Monitor()
        >>> monitor.record("loss", 2.5)
        >>> monitor.curves
        {'loss': [(0, 2.5)]}
    """

    def __init__(self, time_limit: float | None = None) -> None:
        self.time_limit = time_limit
        self.started = time.monotonic()
        self.warnings: list[str] = []
        self.curves: dict[str, list[tuple[int, float]]] = {}

    def progress(self, stage: str, done: int, total: int) -> None:
        """Cheap enough to call at every step. Raises once the time limit has passed."""
        if self.time_limit is not None and time.monotonic() - self.started > self.time_limit:
            raise TimedOut(f"The time limit of {self.time_limit:g} s passed during {stage}.")

    def warn(self, message: str) -> None:
        """Add a sentence to the result's warnings, once."""
        if message not in self.warnings:
            self.warnings.append(message)

    def record(self, curve: str, value: float) -> None:
        """Add a point to the training curve of that name."""
        points = self.curves.setdefault(curve, [])
        points.append((len(points), value))

    def checkpoint_due(self) -> bool:
        """Whether it is time to call `save_checkpoint`."""
        return False

    def save_checkpoint(self, name: str, state: dict[str, np.ndarray]) -> None:
        """Keep `state` for a later attempt at the same run."""

    def load_checkpoint(self, name: str) -> dict[str, np.ndarray] | None:
        """The state that an earlier attempt saved under `name`, if any."""
        return None

    def refuse_checkpoint(self, name: str) -> None:
        """The state that was loaded does not fit the method as it is now."""
        self.warn(f"The checkpoint {name!r} holds another model, so its part started afresh.")
