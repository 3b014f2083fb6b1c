"""What the ramp is, whether PyTorch or NumPy takes its steps."""

import math

import numpy as np

from fantom_cli.core.errors import FitError
from fantom_cli.core.knowledge import Constraints
from fantom_cli.core.monitor import Monitor
from fantom_cli.methods.fantom.settings import EngineSettings

LOG_SCALE_BOUND = 5.0
SPLINE_FLOOR = 1e-3  # the least slope and share of a bin, as in Durkan et al. (2019) and zuko
WEIGHT_DECAY = 0.3  # of the networks alone
ADAM_BETAS = (0.9, 0.99)
_IMPOSSIBLE = -1e4  # a logit that no Gumbel draw overcomes, yet keeps the entropy finite
_FROZEN_GRAPH = 0.1  # share of the steps in which only the networks learn
_FREE_CYCLES = 0.3  # share of the steps before cycles cost anything
_GRAPH_TRAVEL = 30.0  # how far a logit can move over the whole pass
_REPORT_EVERY = 20


def logit_offsets(constraints: Constraints) -> np.ndarray:
    """(lags, cause, effect), which rule the forbidden edges out and the required ones in."""
    return (_IMPOSSIBLE * ~constraints.allowed - _IMPOSSIBLE * constraints.required).astype("f4")


def squarings(n_variables: int) -> int:
    """After so many, a power of the adjacency holds the longest possible cycle."""
    return max(3, math.ceil(math.log2(n_variables)))


def ramp_schedule(settings: EngineSettings) -> np.ndarray:
    """(steps, 4): the networks' rate, the graph's rate, the cost of an edge, and that of cycles."""
    time = np.linspace(0, 1, settings.steps)
    network_rate = settings.learning_rate * np.minimum(4 * (1.05 - time), 1)
    graph_rate = min(_GRAPH_TRAVEL / settings.steps, 0.3) * (time >= _FROZEN_GRAPH)
    sparsity = settings.sparsity * (0.1 + 0.9 * time)
    late = (time - _FREE_CYCLES) / (1 - _FREE_CYCLES)
    return np.stack([network_rate, graph_rate, sparsity, (late >= 0) * 10 ** (3 * late - 3)], 1)


def report_due(done: int, steps: int) -> bool:
    return done % _REPORT_EVERY == 0 or done == steps


def report(loss: float, done: int, steps: int, monitor: Monitor) -> None:
    if not math.isfinite(loss):
        raise FitError(f"The loss became {loss} by step {done}: lower learning_rate.")
    monitor.record("loss", loss)
    monitor.progress("learning graphs", done, steps)
