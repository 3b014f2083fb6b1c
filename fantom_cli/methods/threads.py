"""How many cores a fit may use, and a limit on the threads of BLAS, OpenMP and PyTorch.

Those threads spin while they wait for each other, which is very slow on a shared machine. So each
operation gets one thread, and the cores go to independent work.
"""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import ThreadpoolController

from fantom_cli.core.errors import InputError

THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")

# BLAS has one setting for the whole process, so the last of several overlapping fits restores it.
_lock = threading.Lock()
_blas_limits = ExitStack()
_callers_blas: list[int] = []  # the caller's count of threads, once for each open limit


def usable_cores() -> int:
    """How many workers this fit may keep busy.

    It is the least of CPU affinity, cgroup quota, Slurm's allocation, the thread variables, and the
    calling program's limit on BLAS. A sweep gives each job its share through those variables.
    """
    from joblib import cpu_count

    # OpenMP takes a list, of which the first is for the outermost level.
    asked = (os.getenv(n, "").split(",")[0] for n in (*THREAD_VARIABLES, "SLURM_CPUS_PER_TASK"))
    limits = [int(count) for count in asked if count.strip().isdecimal() and int(count)]
    with _lock:
        blas = _callers_blas[0] if _callers_blas else _blas_threads(_loaded_pools())
    return min(cpu_count(), *limits, blas)


@contextmanager
def limited_threads() -> Iterator[None]:
    """Give each operation one thread, or `FANTOM_THREADS`, and then restore the caller's settings.

    Only a library that is loaded can be limited. So whoever imports PyTorch or scikit-learn late
    enters this again.
    """
    asked = os.getenv("FANTOM_THREADS") or "1"
    if not asked.isdecimal() or not int(asked):
        raise InputError(f"FANTOM_THREADS must be a whole number from 1, but is {asked!r}.")
    pools, threads = _loaded_pools(), 1 if int(asked) == 1 else min(int(asked), usable_cores())
    with ExitStack() as limits:
        if torch := sys.modules.get("torch"):  # its MKL is hidden from threadpoolctl
            limits.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(threads)
        with _lock:
            _callers_blas.append(_callers_blas[0] if _callers_blas else _blas_threads(pools))
            limits.callback(_release_blas)
            _blas_limits.enter_context(pools.select(user_api="blas").limit(limits=threads))
        limits.enter_context(pools.select(user_api="openmp").limit(limits=threads))
        yield


def _release_blas() -> None:
    with _lock:
        _callers_blas.pop()
        if not _callers_blas:
            _blas_limits.close()


def _loaded_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (nearly every fit loads this second BLAS sooner or later)

    return ThreadpoolController()


def _blas_threads(pools: ThreadpoolController) -> int:
    sizes = (pool["num_threads"] for pool in pools.select(user_api="blas").info())
    return min(filter(None, sizes), default=sys.maxsize)
