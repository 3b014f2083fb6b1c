"""What can be checked of the GPU path without one.

A tensor on the meta device has no values, so a step that waits for the host fails there.
"""

import weakref
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

from fantom_cli.core.knowledge import Knowledge
from fantom_cli.core.monitor import Monitor
from fantom_cli.methods.fantom.paper import PaperSettings
from fantom_cli.methods.fantom.settings import EngineSettings
from fantom_cli.methods.fantom.variational.batches import Batches
from fantom_cli.methods.fantom.variational.capture import captured
from fantom_cli.methods.fantom.variational.lagrangian import Training
from fantom_cli.methods.fantom.variational.model import StructuralModel
from fantom_cli.methods.fantom.variational.ramp import ramp_step


def tensors_in(value):
    if isinstance(value, list | tuple):
        return [tensor for part in value for tensor in tensors_in(part)]
    return [value] if isinstance(value, torch.Tensor) else []


class OnlyMeta(TorchFunctionMode):
    """Stricter than PyTorch, which lets the CPU's scalars and indices pass."""

    def __torch_function__(self, function, types, arguments=(), options=None):
        has_kernel = "fused_adam" not in function.__name__
        result = function(*arguments, **(options or {})) if has_kernel else None
        for tensor in tensors_in([arguments, [*(options or {}).values()], result]):
            assert tensor.is_meta, f"{function} meets a tensor on {tensor.device}"
        return result


def on_meta(settings):
    model = StructuralModel(2, Knowledge().constraints("abc", 1), settings).to("meta")
    return model, Batches([np.zeros((9, 2, 3))] * 2, 4, "meta")


@pytest.mark.parametrize("noise", ["spline", "affine_spline", "gaussian", "lagged_spline"])
def test_a_step_of_the_ramp_stays_on_its_device(noise):
    current, loss = torch.zeros(4, device="meta"), torch.zeros((), device="meta")
    step = ramp_step(*on_meta(EngineSettings(refine=False, noise=noise)), 1.0, current, loss)
    with OnlyMeta():
        step()


def test_a_published_step_stays_on_its_device():
    training = Training(*on_meta(PaperSettings()), PaperSettings()).to("meta")
    with OnlyMeta():
        training.take_step()


@pytest.fixture
def cuda(monkeypatch):
    """A stand-in for `torch.cuda` with two GPUs, which notes the current one at each event."""
    state = SimpleNamespace(current=0, events=[], capturing=False, generators=[Mock(), Mock()])

    @contextmanager
    def selected(device):
        before, state.current = state.current, device.index
        yield
        state.current = before

    @contextmanager
    def capture(graph, stream):
        state.events.append(("capture", state.current, stream.index))
        state.capturing = True
        try:
            yield
        finally:
            state.capturing = False

    stand_ins = {
        "device": selected,
        "current_device": lambda: state.current,
        "default_generators": state.generators,
        "Stream": lambda: Mock(index=state.current),
        "current_stream": Mock(),
        "stream": nullcontext,
        "graph": capture,
        "CUDAGraph": lambda: Mock(replay=lambda: state.events.append(("replay", state.current))),
    }
    for name, stand_in in stand_ins.items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    return state


def test_capture_and_replay_select_the_steps_own_gpu(cuda):
    captured(lambda: None, torch.device("cuda:1"), Monitor())()
    assert (cuda.events, cuda.current) == ([("capture", 1, 1), ("replay", 1)], 0)


def test_a_replay_keeps_the_steps_tensors_alive(cuda):
    state = torch.zeros(3)
    alive, replay = weakref.ref(state), captured(state.zero_, torch.device("cuda:1"), Monitor())
    del state
    assert alive() is not None
    del replay
    assert alive() is None


def test_a_failed_capture_warns_and_steps_eagerly(cuda):
    def step():
        if cuda.capturing:
            raise RuntimeError("CUDA error: not permitted when stream is capturing\nMore advice.")

    monitor = Monitor()
    assert captured(step, torch.device("cuda:1"), monitor) is step
    (warning,) = monitor.warnings
    assert "could be captured (CUDA error: not permitted when stream is capturing)" in warning
    generator = cuda.generators[1]
    generator.graphsafe_set_state.assert_called_once_with(generator.clone_state())
