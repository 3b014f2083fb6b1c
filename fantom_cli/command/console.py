"""What a person sees of the log."""

import logging
import sys

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode


def in_sweep() -> bool:
    return HydraConfig.initialized() and HydraConfig.get().mode == RunMode.MULTIRUN


class ConsoleHandler(logging.StreamHandler):
    """Bare messages without tracebacks. A record with `console=False` goes to the file alone.

    A sweep's jobs share the screen, so they show their progress and outcome, after their number.
    """

    def emit(self, record: logging.LogRecord) -> None:
        if getattr(record, "console", not in_sweep()):
            super().emit(record)

    def format(self, record: logging.LogRecord) -> str:
        job = f"#{HydraConfig.get().job.num} " if in_sweep() else ""
        level = "Warning: " if record.levelno == logging.WARNING else ""
        return job + level + printable(record.getMessage())


def printable(text: str) -> str:
    """Column names reach the terminal, and must not steer it."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def shows_bar() -> bool:
    return sys.stderr.isatty() and not in_sweep()
