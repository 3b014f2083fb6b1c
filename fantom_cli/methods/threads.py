"""How many cores a fit may use, and keeping the numerical libraries' own threads off them.

Those threads spin while they wait for each other. Where other programs hold some of the cores,
every small operation then lasts a turn of the scheduler. So an operation gets one thread, and the
cores go to independent work.
"""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from fantom_cli.core.errors import InputError

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController

THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
OPERATION_THREADS = "FANTOM_THREADS"  # for large operations on cores that nothing else wants


def usable_cores() -> int:
    """How many workers this fit may keep busy.

    It is the least of CPU affinity, cgroup quota, Slurm's allocation, the thread variables, and the
    calling program's limit on BLAS. A sweep gives each job its share through those variables.
    """
    from joblib import cpu_count

    # OpenMP takes a list, of which the first is for the outermost level.
    asked = (
        os.environ.get(n, "").split(",")[0] for n in (*THREAD_VARIABLES, "SLURM_CPUS_PER_TASK")
    )
    limits = [int(count) for count in asked if count.strip().isdecimal() and int(count)]
    return min(cpu_count(), *limits, _BLAS.callers_threads())


@contextmanager
def limited_threads() -> Iterator[None]:
    """One thread for each operation, and afterwards the caller's settings again.

    Only a library that is loaded can be limited. So whoever imports PyTorch or scikit-learn late
    enters this again.
    """
    pools, threads = _loaded_pools(), _operation_threads()
    with ExitStack() as limits:
        if torch := sys.modules.get("torch"):  # its MKL is hidden from threadpoolctl
            limits.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(threads)
        limits.enter_context(_BLAS.limited(pools, threads))
        limits.enter_context(pools.select(user_api="openmp").limit(limits=threads))
        yield


def _operation_threads() -> int:
    asked = os.environ.get(OPERATION_THREADS) or "1"
    if not asked.isdecimal() or not int(asked):
        raise InputError(f"{OPERATION_THREADS} must be a whole number from 1, but is {asked!r}.")
    return 1 if int(asked) == 1 else min(int(asked), usable_cores())


def _loaded_pools() -> "ThreadpoolController":
    import scipy.linalg  # noqa: F401  (nearly every fit loads this second BLAS sooner or later)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


class _SharedBlas:
    """BLAS has one setting for the whole process, so of overlapping fits the last restores it."""

    def __init__(self) -> None:
        self.lock, self.limits = threading.RLock(), ExitStack()
        self.holders, self.before = 0, 1

    def callers_threads(self) -> int:
        with self.lock:
            return self.before if self.holders else self._threads(_loaded_pools())

    @contextmanager
    def limited(self, pools: "ThreadpoolController", threads: int) -> Iterator[None]:
        with self.lock:
            if not self.holders:
                self.before = self._threads(pools)
            self.limits.enter_context(pools.select(user_api="blas").limit(limits=threads))
            self.holders += 1
        try:
            yield
        finally:
            with self.lock:
                self.holders -= 1
                if not self.holders:
                    self.limits.close()

    @staticmethod
    def _threads(pools: "ThreadpoolController") -> int:
        sizes = (pool["num_threads"] for pool in pools.select(user_api="blas").info())
        return min(filter(None, sizes), default=sys.maxsize)


_BLAS = _SharedBlas()
