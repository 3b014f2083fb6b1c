"""Calling a method. Under a time limit it runs in a child process, which can always be stopped."""

import faulthandler
import os
import time
import traceback
from collections.abc import Callable
from dataclasses import replace
from multiprocessing.connection import Connection
from threading import Thread
from typing import Any

import numpy as np

from fantom_cli.core.errors import FantomError, FitError, TimedOut
from fantom_cli.core.method import Fit, Task
from fantom_cli.core.monitor import Monitor
from fantom_cli.pipeline import standby

FitFunction = Callable[[Any, Task, Any], Fit]

# Set by a sweep that lost a worker, to the time of its start. Every fit then runs in a child.
ISOLATE = "FANTOM_ISOLATED_SINCE"
ORPHAN_SECONDS = 30  # a child whose parent was killed ends itself this long after its limit
RELAY_SECONDS = 0.1
REPORT = ("fantom_cli.report.page", "networkx")


def run_fit(fit: FitFunction, data: Any, task: Task, settings: Any) -> tuple[Fit, float]:
    """The fit and the seconds that it took. Whatever goes wrong is raised as a `FantomError`."""
    if task.monitor.time_limit is None and not (standby.waiting or os.environ.get(ISOLATE)):
        return _call(fit, data, task, settings)
    return _call_in_child(fit, data, task, settings)


def _call(fit: FitFunction, data: Any, task: Task, settings: Any) -> tuple[Fit, float]:
    started = time.perf_counter()
    try:
        return fit(data, task, settings), time.perf_counter() - started
    except FantomError:
        raise
    except Exception as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split()).rstrip(".:")
        raise FitError(f"The method failed with {cause}.") from error


def _call_in_child(fit: FitFunction, data: Any, task: Task, settings: Any) -> tuple[Fit, float]:
    # The command's process would be idle during the fit, and draws the report after it.
    preload = Thread(target=standby.preload, args=REPORT if standby.waiting else ())
    child = standby.take()
    preload.start()
    try:
        blank = replace(task, monitor=Monitor(task.monitor.time_limit))
        child.pipe.send((_child, fit, data, blank, settings))
        return _listen(child.pipe, task.monitor)
    except (EOFError, ConnectionError):
        child.process.join(5)
        raise FitError(
            f"The method's process died with exit code {child.process.exitcode}: its library "
            "crashed, or memory ran out."
        ) from None
    finally:
        child.stop()
        preload.join()


def _listen(pipe: Connection, monitor: Monitor) -> tuple[Fit, float]:
    """Serve the child's calls to the monitor until it has an answer, or the time is up."""
    pipe.recv()  # the clock starts once the child's interpreter has
    monitor.started, limit, stage = time.monotonic(), monitor.time_limit, "the fit"
    while True:
        left = None if limit is None else monitor.started + limit - time.monotonic()
        if (left is not None and left <= 0) or not pipe.poll(left):
            raise TimedOut(f"The time limit of {limit:g} s passed during {stage}.")
        call, *arguments = pipe.recv()
        if call == "return":
            return arguments[0]
        if call == "raise":
            raise arguments[0] from RuntimeError(arguments[1])
        if call == "progress":
            stage = arguments[0]
        answer = getattr(monitor, call)(*arguments)
        if call in ("checkpoint_due", "load_checkpoint"):
            pipe.send(answer)


def _child(pipe: Connection, fit: FitFunction, data: Any, task: Task, settings: Any) -> None:
    relay = _Relay(pipe, task.monitor.time_limit)
    if relay.time_limit is not None:
        faulthandler.dump_traceback_later(min(relay.time_limit + ORPHAN_SECONDS, 1e9), exit=True)
    relay.send("started")
    try:
        relay.send("return", _call(fit, data, replace(task, monitor=relay), settings))
    except FantomError as error:
        relay.send("raise", error, traceback.format_exc())


class _Relay(Monitor):
    """The child's monitor, which passes every call to the parent's."""

    def __init__(self, pipe: Connection, time_limit: float | None) -> None:
        super().__init__(time_limit)
        self.pipe, self.stage, self.sent, self.asked = pipe, "", 0.0, 0.0

    def send(self, *message: Any) -> None:
        try:
            self.pipe.send(message)
        except ConnectionError:
            raise SystemExit(1) from None  # the parent is gone

    def progress(self, stage: str, done: int, total: int) -> None:
        if stage != self.stage or time.monotonic() - self.sent > RELAY_SECONDS:
            self.stage, self.sent = stage, time.monotonic()
            self.send("progress", stage, done, total)

    def warn(self, message: str) -> None:
        super().warn(message)
        self.send("warn", message)

    def record(self, curve: str, value: float) -> None:
        self.send("record", curve, float(value))

    def checkpoint_due(self) -> bool:
        if time.monotonic() - self.asked < RELAY_SECONDS:
            return False
        self.asked = time.monotonic()
        self.send("checkpoint_due")
        return self.pipe.recv()

    def save_checkpoint(self, name: str, state: dict[str, np.ndarray]) -> None:
        self.send("save_checkpoint", name, state)

    def load_checkpoint(self, name: str) -> dict[str, np.ndarray] | None:
        self.send("load_checkpoint", name)
        return self.pipe.recv()
