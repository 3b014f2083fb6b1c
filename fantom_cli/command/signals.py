"""SIGTERM and Ctrl-C as an exception, so that a run can record how it ended."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from fantom_cli.pipeline.fitting import stopped_by_scheduler


class Killed(KeyboardInterrupt):
    """No `except Exception` in a library, in Hydra or in submitit may take this for a failure."""

    def __init__(self, number: int = signal.SIGINT) -> None:
        super().__init__(number)
        self.number = number


def ignore_sigterm() -> None:
    """Slurm sends it more than once, which must not cut off the record of a kill."""
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.SIG_IGN)


def kill_reason(error: BaseException) -> str:
    if stopped_by_scheduler(error):
        return "Stopped by the scheduler."
    return f"Stopped by {signal.Signals(getattr(error, 'number', signal.SIGINT)).name}."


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
