"""How a run ends. SIGTERM and Ctrl-C become an exception, so that the run can record them."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from fantom_cli.core.errors import FantomError, FitError
from fantom_cli.pipeline.fitting import stopped_by_scheduler


class Escaping(BaseException):
    """Carries an error past Hydra, which adds lines to a task's and swallows a callback's."""


class Killed(KeyboardInterrupt):
    """A signal, as an exception that no `except Exception` in a library or in Hydra catches."""

    def __init__(self, number: int = signal.SIGINT) -> None:
        super().__init__(number)
        self.number = number


def ignore_sigterm() -> None:
    """Slurm sends SIGTERM more than once, which must not interrupt the recording of the first."""
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.SIG_IGN)


def ending(error: BaseException) -> dict[str, str]:
    """The status and the reason that a run records for an exception."""
    if stopped_by_scheduler(error):
        return {"status": "killed", "reason": "Stopped by the scheduler."}
    if not isinstance(error, Exception):
        name = signal.Signals(getattr(error, "number", signal.SIGINT)).name
        return {"status": "killed", "reason": f"Stopped by {name}."}
    if isinstance(error, FantomError):
        status = error.status if isinstance(error, FitError) else "refused"
        return {"status": status, "reason": str(error)}
    return {"status": "failed", "reason": f"{type(error).__name__}: {error}"}


@contextmanager
def raising_on_sigterm() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def stop(number: int, frame: FrameType | None) -> None:
        ignore_sigterm()
        raise Killed(number)

    before = signal.signal(signal.SIGTERM, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
