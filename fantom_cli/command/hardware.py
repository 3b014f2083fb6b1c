"""Choosing a device, and sharing a machine between the jobs of a sweep."""

import itertools
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path
from typing import Literal

from filelock import Timeout

from fantom_cli.core.errors import InputError, require_between, require_positive
from fantom_cli.methods.fantom.settings import EngineSettings
from fantom_cli.methods.fantom.workload import gains_from_gpu
from fantom_cli.methods.threads import THREAD_VARIABLES, usable_cores
from fantom_cli.pipeline.options import Request
from fantom_cli.pipeline.planning import Plan
from fantom_cli.store.locks import lock_at

# Set by a sweep that runs a job on each core: no two of them then share a GPU.
ONE_JOB_A_GPU = "FANTOM_ONE_JOB_A_GPU"


@dataclass(frozen=True)
class Hardware:
    """The files in `conf/hardware` give the values; None is a key that the choice lacks."""

    device: Literal["auto", "cpu", "gpu"]
    jobs: int | None = None
    partition: str | None = None
    account: str | None = None
    gpus: int | None = None
    cpus: int | None = None
    memory_gb: int | None = None
    minutes: int | None = None
    requeues: int | None = None
    array_width: int | None = None

    def __post_init__(self) -> None:
        require_positive(self, "jobs", "cpus", "memory_gb", "minutes", "array_width")
        require_between(self, 0, 1000, "gpus", "requeues")


def gpu_count() -> int:
    if metadata.version("torch").endswith("+cpu"):  # spares a slow import
        return 0
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def require_gpu() -> None:
    if not gpu_count():
        raise InputError("hardware=gpu needs a CUDA GPU, but PyTorch finds none: use hardware=cpu.")


def choose_device(wanted: str, request: Request) -> str:
    """`cpu`, `cuda`, or `auto`, which `placed` settles once the size of the work is known."""
    able = "gpu" in request.method.honours
    if wanted == "gpu":
        require_gpu()
        if not able:
            raise InputError(f"method={request.name} runs on the CPU only: use hardware=auto.")
        return "cuda"
    return wanted if able else "cpu"


@contextmanager
def placed(plan: Plan, locks: Path | None = None) -> Iterator[Plan]:
    """The plan on the device that it will be fitted on."""
    device, is_auto = plan.task.device, plan.task.device == "auto"
    if is_auto:
        device = "cuda" if _is_large(plan) and gpu_count() else "cpu"
    with claimed(device, locks, waits=not is_auto) as chosen:
        task = replace(plan.task, device=chosen)
        yield replace(plan, task=task, falls_back=is_auto and chosen != "cpu")


def _is_large(plan: Plan) -> bool:
    """A plug-in's work cannot be told, so it gets the GPU that it says it can use."""
    if not isinstance(settings := plan.request.settings, EngineSettings):
        return True
    return gains_from_gpu(len(plan.data.values), len(plan.data.names), plan.task, settings)


def parallel_jobs(hardware: Hardware, runs: int) -> int:
    """How many of a sweep's runs go at once. Joblib divides the cores' threads among them."""
    if hardware.device == "gpu":
        require_gpu()
    gpus = gpu_count() if hardware.device == "gpu" else 0
    return max(1, min(runs, hardware.jobs or gpus or usable_cores()))


def share_threads(jobs: int) -> dict[str, str]:
    """Joblib passes a thread count from the environment to each worker undivided: cap it."""
    from joblib import cpu_count

    share = max(1, cpu_count() // jobs)
    asked = {name: os.environ.get(name, "") for name in THREAD_VARIABLES}
    return {name: str(share) for name, n in asked.items() if n.isdigit() and int(n) > share}


@contextmanager
def claimed(device: str, locks: Path | None, waits: bool = True) -> Iterator[str]:
    """Jobs that share `locks` take the lowest free slot, and so spread evenly over the GPUs.

    Where each has a GPU to itself and none is free, one that does not wait takes the CPU.
    """
    if device != "cuda" or locks is None:
        yield device
        return
    alone = ONE_JOB_A_GPU in os.environ
    slots: Iterable[int] = itertools.count()
    if alone:
        slots = itertools.cycle(range(gpu_count())) if waits else range(gpu_count())
    for slot in slots:
        try:
            held = lock_at(locks / f"gpu-slot-{slot}.lock").acquire(0.1 if alone and waits else 0)
        except Timeout:
            continue
        with held:
            yield f"cuda:{slot % gpu_count()}"
        return
    yield "cpu"
