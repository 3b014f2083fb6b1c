"""`dataset=lorenz96`: Lorenz's (1996) ring, by default as in Marcinkevics and Vogt (2021)."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fantom_cli.core.dataset import Dataset, Source
from fantom_cli.core.errors import require_between
from fantom_cli.data.field.published import as_dataset

CAUSES = (-2, -1, 1)  # places along the ring
BURN_IN = 20.0  # time units, in which the ring leaves its rest and reaches the attractor
STRIDE = 0.1  # the solver's step times the forcing; at 10, the step of 0.01 that papers use


@dataclass(frozen=True)
class LorenzSettings:
    n_variables: int = 20
    n_rows: int = 500
    forcing: float = 10.0  # F; papers also use 40, which is more chaotic
    step: float = 0.1  # time units between rows
    noise: float = 0.0  # the standard deviation of the measurement error
    max_lag: int | str = "auto"  # the default of max_lag

    def __post_init__(self) -> None:
        require_between(self, 4, 1000, "n_variables")
        require_between(self, 30, 30_000, "n_rows")
        require_between(self, 1, 100, "forcing")
        require_between(self, 0.001, 1, "step")
        require_between(self, 0, 1000, "noise")


def rates(state: np.ndarray, forcing: float) -> np.ndarray:
    ring = np.concatenate([state[-2:], state, state[:1]])
    return (ring[3:] - ring[:-3]) * ring[1:-2] - state + forcing


def advanced(state: np.ndarray, time: float, forcing: float) -> np.ndarray:
    """The state after `time`, by the classical Runge-Kutta method in elementwise arithmetic.

    SciPy's solvers use BLAS, whose rounding depends on the processor. Chaos would amplify that.
    """
    count = math.ceil(time * max(forcing, 10) / STRIDE)
    step = time / count
    for _ in range(count):
        first = rates(state, forcing)
        second = rates(state + step / 2 * first, forcing)
        third = rates(state + step / 2 * second, forcing)
        fourth = rates(state + step * third, forcing)
        state = state + step / 6 * (first + 2 * (second + third) + fourth)
    return state


def generate(settings: LorenzSettings, seed: int) -> Dataset:
    rng, size = np.random.default_rng(seed), settings.n_variables
    path = np.empty((settings.n_rows, size))
    path[0] = advanced(rng.random(size), BURN_IN, settings.forcing)
    for row in range(1, settings.n_rows):
        path[row] = advanced(path[row - 1], settings.step, settings.forcing)
    rows = pd.DataFrame(path + rng.normal(0, settings.noise, path.shape)).add_prefix("x")
    links = [(f"x{(at + offset) % size}", f"x{at}") for at in range(size) for offset in CAUSES]
    about = f"Lorenz-96, simulated: {size} variables, forcing {settings.forcing:g}"
    return replace(as_dataset((rows, links)), description=about)


SOURCE = Source(LorenzSettings, generate, simulated=True)
