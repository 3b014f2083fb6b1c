"""These call the engine directly, so that they need only PyTorch and zuko."""

import numpy as np
import pytest
import torch

from fantom_cli.core.method import Task
from fantom_cli.core.series import Series
from fantom_cli.methods.fantom import default
from fantom_cli.methods.fantom.paper import PaperSettings
from fantom_cli.methods.fantom.settings import EngineSettings
from fantom_cli.methods.fantom.variational import ramp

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


def test_the_published_parts_run_on_the_gpu():
    settings = PaperSettings(rounds=1, round_steps=400, sparsity=5)
    assert default.fit(chain(), Task(n_regimes=1, device="cuda"), settings).graph.kinds[0, 1, 0, 1]


def test_a_captured_step_draws_fresh_random_numbers_at_each_replay():
    value = torch.zeros(4, device="cuda")
    replay, seen = ramp._captured(lambda: value.copy_(torch.rand_like(value))), set()
    for _ in range(3):
        replay()
        seen.add(tuple(value.tolist()))
    assert len(seen) == 3
