"""These call the engine directly, so that they need only PyTorch and zuko."""

import numpy as np
import pytest
import torch

from fantom_cli.core.method import Task
from fantom_cli.core.monitor import Monitor
from fantom_cli.core.series import Series
from fantom_cli.methods.fantom import default
from fantom_cli.methods.fantom.paper import PaperSettings
from fantom_cli.methods.fantom.settings import EngineSettings
from fantom_cli.methods.fantom.variational.capture import captured

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def chain():
    a, b, c = np.random.default_rng(0).uniform(-1.5, 1.5, (3, 1000))
    b += 1.5 * np.roll(a, 1)
    return Series(np.column_stack([a, b, c + 2 * np.tanh(b)]), ("a", "b", "c"))


def test_the_gpu_finds_the_edges_that_the_cpu_finds():
    settings = EngineSettings(restarts=2)
    cpu, gpu = (default.fit(chain(), Task(device=d), settings).graph for d in ("cpu", "cuda"))
    np.testing.assert_array_equal(gpu.kinds, cpu.kinds)
    assert (gpu.stability[gpu.kinds > 0] == 1).all()


@pytest.mark.parametrize("noise", ["conditional_spline", "affine_spline", "gaussian"])
def test_the_published_step_is_captured_and_finds_the_edge(noise):
    settings = PaperSettings(rounds=1, round_steps=400, sparsity=5, noise=noise)
    task = Task(n_regimes=1, device="cuda")
    assert default.fit(chain(), task, settings).graph.kinds[0, 1, 0, 1]
    assert not any("CUDA" in warning for warning in task.monitor.warnings)


@pytest.mark.parametrize("waits_for_host", [False, True])
def test_on_every_gpu_a_step_draws_afresh_whether_or_not_it_can_be_captured(waits_for_host):
    for index in range(torch.cuda.device_count()):
        value, monitor, seen = torch.zeros(4, device=f"cuda:{index}"), Monitor(), set()

        def step(value=value):
            value.copy_(torch.rand_like(value))
            if waits_for_host:
                value.sum().item()

        advance = captured(step, value.device, monitor)
        for _ in range(3):
            advance()
            seen.add(tuple(value.tolist()))
        assert (len(seen), len(monitor.warnings)) == (3, waits_for_host)


def test_the_ramps_step_is_captured_on_the_last_gpu():
    task = Task(n_regimes=1, device=f"cuda:{torch.cuda.device_count() - 1}")
    assert default.fit(chain(), task, EngineSettings(refine=False)).graph.kinds[0, 1, 0, 1]
    assert not any("CUDA" in warning for warning in task.monitor.warnings)
