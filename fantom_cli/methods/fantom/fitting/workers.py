"""Fits of different variables, side by side on the cores.

A fit is many small operations, which hold Python's lock. So a thread steers each variable's work,
and waits while another process fits. The results are those of one core.
"""

import math
import multiprocessing
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import TypeVar

from fantom_cli.methods.fantom.fitting.scoring import Fitted, Networks, Problem, fitted
from fantom_cli.methods.threads import THREAD_VARIABLES, usable_cores

_ALONE_SECONDS = 1.0  # about what starting the processes takes, which so never doubles the time
_MOST_PROCESSES = 4  # the steering is a quarter of the work, and cannot feed more
_IDLE_SECONDS = 10

Item = TypeVar("Item")
Result = TypeVar("Result")
_steering = threading.local()


class Workers:
    def __init__(self) -> None:
        may_have_children = not multiprocessing.current_process().daemon
        self.count = min(usable_cores(), _MOST_PROCESSES) if may_have_children else 1
        self._spent = 0.0

    def each(self, work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """In order. No two items may change the same object."""
        for done, item in enumerate(items):
            if self.count > 1 and self._spent > _ALONE_SECONDS and len(items) > done + 1:
                yield from self._side_by_side(work, items[done:])
                return
            started = time.monotonic()
            result = work(item)
            self._spent += time.monotonic() - started
            yield result

    def _side_by_side(
        self, work: Callable[[Item], Result], items: Sequence[Item]
    ) -> Iterator[Result]:
        from loky import get_reusable_executor

        one_thread = dict.fromkeys(THREAD_VARIABLES, "1")
        processes = get_reusable_executor(self.count, timeout=_IDLE_SECONDS, env=one_thread)
        with ThreadPoolExecutor(2 * self.count, "", _steer, (processes,)) as threads:
            yield from threads.map(work, items)


def fit_anywhere(
    networks: Networks, problem: Problem, iterations: int, hopeless: float = math.inf
) -> Fitted:
    """In another process if this thread steers one."""
    if processes := getattr(_steering, "processes", None):
        return processes.submit(fitted, networks, problem, iterations, hopeless).result()
    return fitted(networks, problem, iterations, hopeless)


def _steer(processes: Executor) -> None:
    _steering.processes = processes
