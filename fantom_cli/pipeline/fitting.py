"""Calling a method: in this process, or in a child that can be stopped and may crash."""

import faulthandler
import os
import re
import signal
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
import psutil

from fantom_cli import methods
from fantom_cli.core.errors import FantomError, FitError, TimedOut
from fantom_cli.core.method import Fit, Task
from fantom_cli.core.monitor import Monitor
from fantom_cli.methods.threads import limited_threads
from fantom_cli.pipeline.planning import Plan

# Set by a sweep that lost a worker, to the time of its start. Every fit then runs in a child.
ISOLATE = "FANTOM_ISOLATED_SINCE"
ORPHAN_SECONDS = 30  # a child whose parent was killed ends itself this long after its limit
RELAY_SECONDS = 0.1  # between a child's calls of those kinds that a method makes at every step
# PyTorch has a class only for its own GPU allocator, and not for the driver, cuBLAS or the CPU.
_OUT_OF_MEMORY = re.compile(r"out of memory|_ALLOC_FAILED|DefaultCPUAllocator")


def run_fit(plan: Plan, monitor: Monitor) -> Fit:
    """The fit, with its `fit_seconds`. Whatever goes wrong is raised as a `FantomError`."""
    try:
        return _attempt(plan, monitor)
    except FitError as error:
        if not plan.falls_back or error.status != "failed":
            raise
        reason = str(error)  # not the error, whose traceback holds the GPU's memory
    monitor.curves.clear()
    monitor.warnings.clear()
    monitor.warn(f"The fit failed on {plan.task.device}, so the CPU took over. {reason}")
    on_cpu = replace(plan, task=replace(plan.task, device="cpu"))
    return replace(_attempt(on_cpu, monitor, first=False), device="cpu")


class _Started(BaseException):
    """No `except Exception` in a library may take this for a failure."""


class _StopAtProgress(Monitor):
    def progress(self, stage: str, done: int, total: int) -> None:
        raise _Started


def rehearse(plan: Plan) -> None:
    """Run the fit up to its first report of progress, by which it has checked all that it needs.

    The contract tests hold our methods to reporting early. A plug-in might run to its end instead.
    """
    if type(plan.request.settings).__module__.startswith(f"{methods.__name__}."):
        with suppress(_Started):
            run_fit(replace(plan, task=replace(plan.task, device="cpu")), _StopAtProgress())


def _attempt(plan: Plan, monitor: Monitor, first: bool = True) -> Fit:
    call = partial(_call, plan.request.method.fit, plan.data, plan.task, plan.request.settings)
    if monitor.time_limit is None and not os.environ.get(ISOLATE):
        return call(monitor)
    return _call_in_child(call, monitor, starts_clock=first)


def stopped_by_scheduler(error: BaseException) -> bool:
    """Submitit leaves a job that it has requeued by exiting, and one that it gives up by raising.

    Either comes from a signal handler, and so from anywhere in the fit.
    """
    return isinstance(error, SystemExit) or type(error).__module__.startswith("submitit.")


def _call(
    method: Callable[..., Fit], data: Any, task: Task, settings: Any, monitor: Monitor
) -> Fit:
    started = time.perf_counter()
    try:
        with limited_threads():
            fit = method(data, replace(task, monitor=monitor), settings)
    except FantomError:
        raise
    except Exception as error:
        if stopped_by_scheduler(error):
            raise
        cause = " ".join(f"{type(error).__name__}: {error}".split()).rstrip(".:")
        if isinstance(error, MemoryError) or _OUT_OF_MEMORY.search(cause):
            raise FitError(_memory_advice(cause, task.device)) from error
        raise FitError(f"The method failed with {cause}.") from error
    seconds = round(time.perf_counter() - started, 3)
    return replace(fit, metrics={"fit_seconds": seconds} | fit.metrics)


def _memory_advice(cause: str, device: str) -> str:
    less = "fit fewer variables, lags or jobs at once"
    if device.startswith("cuda") and re.search("CUDA|CUBLAS", cause):
        return f"The GPU ran out of memory: {less}, or use hardware=cpu."
    return f"The machine ran out of memory: {less}."


def _call_in_child(call: Callable[[Monitor], Fit], monitor: Monitor, starts_clock: bool) -> Fit:
    # Loky starts a fresh interpreter, which is safe beside OpenMP and CUDA, and unlike "spawn" it
    # does not run the user's script again.
    from joblib.externals.loky.backend import get_context

    pipe, far_end = Pipe()
    child = get_context("loky").Process(target=_child, args=(far_end, monitor.time_limit))
    child.start()
    far_end.close()
    try:
        pipe.send(call)
        pipe.recv()  # the clock starts once the child's interpreter has
        if starts_clock:
            monitor.started = time.monotonic()
        return _listen(pipe, monitor)
    except (EOFError, ConnectionError):
        child.join(5)
        raise FitError(
            f"The method's process died with exit code {child.exitcode}: its library crashed, or "
            "memory ran out."
        ) from None
    finally:
        if child.is_alive():
            _kill_with_workers(child.pid)
        child.join()
        pipe.close()


def _kill_with_workers(pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        child = psutil.Process(pid)
        for process in [child, *child.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def _listen(pipe: Connection, monitor: Monitor) -> Fit:
    """Serve the child's calls to the monitor until it has an answer, or the time is up."""
    limit, stage = monitor.time_limit, "the fit"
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
        pipe.send(getattr(monitor, call)(*arguments))


def _child(pipe: Connection, time_limit: float | None) -> None:
    for name in {"SIGINT", "SIGTERM", "SIGUSR2"} & signal.Signals.__members__.keys():
        signal.signal(signal.Signals[name], signal.SIG_IGN)  # the parent answers these
    with suppress(EOFError, ConnectionError):  # the parent is gone
        call = pipe.recv()
        if time_limit is not None:
            faulthandler.dump_traceback_later(min(time_limit + ORPHAN_SECONDS, 1e9), exit=True)
        pipe.send("started")
        try:
            pipe.send(("return", call(_Relay(pipe, time_limit))))
        except FantomError as error:
            pipe.send(("raise", error, traceback.format_exc()))


class _Relay(Monitor):
    """The child's monitor, which passes every call to the parent's and waits for the answer."""

    def __init__(self, pipe: Connection, time_limit: float | None) -> None:
        super().__init__(time_limit)
        self.pipe, self.turn = pipe, threading.Lock()  # a method may report from several threads
        self.last_call: dict[str, float] = {}

    def _ask(self, name: str, *arguments: Any) -> Any:
        try:
            with self.turn:
                self.pipe.send((name, *arguments))
                return self.pipe.recv()
        except (EOFError, ConnectionError):
            raise SystemExit(1) from None  # the parent is gone

    def _is_due(self, subject: str) -> bool:
        if is_due := time.monotonic() - self.last_call.get(subject, 0) > RELAY_SECONDS:
            self.last_call[subject] = time.monotonic()
        return is_due

    def progress(self, stage: str, done: int, total: int) -> None:
        if self._is_due(stage):
            self._ask("progress", stage, done, total)

    def record(self, curve: str, value: float) -> None:
        self._ask("record", curve, float(value))

    def checkpoint_due(self) -> bool:
        return self._is_due("checkpoint_due") and self._ask("checkpoint_due")

    def warn(self, message: str) -> None:
        super().warn(message)
        self._ask("warn", message)

    def save_checkpoint(self, name: str, state: dict[str, np.ndarray]) -> None:
        self._ask("save_checkpoint", name, state)

    def load_checkpoint(self, name: str) -> dict[str, np.ndarray] | None:
        return self._ask("load_checkpoint", name)

    def refuse_checkpoint(self, name: str) -> None:
        self._ask("refuse_checkpoint", name)
