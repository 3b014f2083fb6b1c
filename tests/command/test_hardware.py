"""Choosing a GPU and leaving it, with a method that only acts as if it had one."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from fantom_cli import discover
from fantom_cli.command import hardware
from fantom_cli.core.errors import FitError, NotConverged
from fantom_cli.data.frame import dataset_from_frame
from fantom_cli.methods.baselines import complete
from fantom_cli.pipeline.options import build_request
from fantom_cli.pipeline.planning import prepare

FULL_GPU = RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB.")


@pytest.fixture(autouse=True)
def one_gpu(monkeypatch):
    monkeypatch.setattr(hardware, "gpu_count", lambda: 1)


@pytest.fixture
def failing_on_gpu(monkeypatch):
    """Makes `method=complete` raise there, and gives the devices that it was tried on."""
    devices, method = [], complete.METHOD

    def install(error):
        def fit(series, task, settings):
            devices.append(task.device)
            task.monitor.record("loss", len(devices))
            if task.device != "cpu":
                raise error
            return method.fit(series, task, settings)

        monkeypatch.setattr(complete, "METHOD", replace(method, fit=fit, honours={"gpu"}))
        return devices

    return install


@pytest.mark.parametrize(
    ("wanted", "method", "n_variables", "settings", "device"),
    [
        ("auto", "fantom", 10, {}, "cpu"),
        ("auto", "fantom", 40, {"restarts": 50}, "cuda"),
        ("auto", "fantom", 450, {}, "cuda"),
        ("auto", "fantom", 150, {"refine": False}, "cuda"),
        ("auto", "fantom_paper", 10, {}, "cuda"),
        ("auto", "dynotears", 150, {}, "cpu"),
        ("cpu", "fantom_paper", 10, {}, "cpu"),
        ("gpu", "fantom", 10, {}, "cuda"),
    ],
)
def test_auto_takes_the_gpu_only_for_large_work(wanted, method, n_variables, settings, device):
    values = np.random.default_rng(0).normal(size=(400, n_variables))
    request = build_request(method, settings)
    dataset = dataset_from_frame(pd.DataFrame(values).add_prefix("x"))
    with hardware.placed(
        prepare(request, dataset, hardware.choose_device(wanted, request))
    ) as plan:
        assert plan.task.device == device
        assert plan.falls_back == (wanted == "auto" and device == "cuda")


def test_under_auto_the_cpu_takes_over_and_the_run_says_so(frame, failing_on_gpu):
    devices = failing_on_gpu(FULL_GPU)
    result = discover(frame, "complete")
    assert (devices, result.run["device"]) == (["cuda", "cpu"], "cpu")
    assert any("the CPU took over. The GPU ran out of memory" in text for text in result.warnings)
    assert result.tables["curves"].value.tolist() == [2]


def test_a_fit_that_does_not_converge_is_not_repeated(frame, failing_on_gpu):
    devices = failing_on_gpu(NotConverged("The loss kept rising."))
    with pytest.raises(NotConverged):
        discover(frame, "complete")
    assert devices == ["cuda"]


@pytest.mark.parametrize(
    ("error", "place"),
    [
        (FULL_GPU, "GPU"),
        (RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling cublasCreate"), "GPU"),
        (RuntimeError("DefaultCPUAllocator: can't allocate memory"), "machine"),
        (MemoryError(), "machine"),
    ],
)
def test_out_of_memory_is_one_error(frame, failing_on_gpu, error, place):
    devices = failing_on_gpu(error)
    with pytest.raises(FitError, match=f"^The {place} ran out of memory: fit fewer"):
        discover(frame, "complete", hardware="gpu")
    assert devices == ["cuda"]
