"""A step as one CUDA graph: its kernels are too small to repay being launched one by one."""

from collections.abc import Callable
from functools import partial

import torch

from fantom_cli.core.monitor import Monitor

_WARM_UP_STEPS = 3  # as in PyTorch's guide: libraries set up workspaces, which a capture forbids


def captured(
    step: Callable[[], None], device: torch.device, monitor: Monitor
) -> Callable[[], None]:
    """What replays `step` on `device`, or with a warning `step` itself."""
    with torch.cuda.device(device):
        # Without a stream of ours, PyTorch would keep that of the first device it captured on.
        main, side = torch.cuda.current_stream(), torch.cuda.Stream()
        side.wait_stream(main)
        with torch.cuda.stream(side):
            for _ in range(_WARM_UP_STEPS):
                step()
            graph = _capture(step, side, monitor)
        main.wait_stream(side)
    return step if graph is None else partial(_replay, graph, device, step)


def _replay(graph: torch.cuda.CUDAGraph, device: torch.device, step: Callable[[], None]) -> None:
    """Holding `step` keeps alive the tensors that the graph writes to, such as Adam's moments."""
    with torch.cuda.device(device):
        graph.replay()


def _capture(
    step: Callable[[], None], stream: torch.cuda.Stream, monitor: Monitor
) -> torch.cuda.CUDAGraph | None:
    generator = torch.cuda.default_generators[torch.cuda.current_device()]
    uncaptured = generator.clone_state()
    try:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=stream):
            step()
    except RuntimeError as error:
        # A capture that breaks off can leave the generator refusing to draw outside one.
        generator.graphsafe_set_state(uncaptured)
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        monitor.warn(f"No CUDA graph could be captured ({cause}), so the steps ran more slowly.")
        return None
    return graph
