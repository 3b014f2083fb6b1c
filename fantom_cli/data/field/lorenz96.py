"""`dataset=lorenz96`: Lorenz's (1996) ring, by default as in Marcinkevics and Vogt (2021)."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fantom_cli.core.dataset import Dataset, Source
from fantom_cli.core.errors import require_between
from fantom_cli.data.field.published import as_dataset

CAUSES = (-2, -1, 1)  # places along the ring
BURN_IN = 20.0  # time units, in which the ring leaves its rest and reaches the attractor


@dataclass(frozen=True)
class LorenzSettings:
    n_variables: int = 20
    n_rows: int = 500
    forcing: float = 10.0  # F; papers also use 40, which is more chaotic
    step: float = 0.1  # time units between rows
    noise: float = 0.0  # the deviation of an error on each reading
    max_lag: int | str = "auto"  # the default of max_lag

    def __post_init__(self) -> None:
        require_between(self, 4, 1000, "n_variables")
        require_between(self, 30, 100_000, "n_rows")
        require_between(self, 1, 100, "forcing")
        require_between(self, 0.001, 1, "step")
        require_between(self, 0, 1000, "noise")


def rates(state: np.ndarray, forcing: float) -> np.ndarray:
    second_last, last, following = (np.roll(state, -offset) for offset in CAUSES)
    return (following - second_last) * last - state + forcing


def generate(settings: LorenzSettings, seed: int) -> Dataset:
    from scipy.integrate import solve_ivp

    rng, size = np.random.default_rng(seed), settings.n_variables
    times = BURN_IN + settings.step * np.arange(settings.n_rows)
    path = solve_ivp(
        lambda _, state: rates(state, settings.forcing),
        (0, times[-1]),
        rng.normal(size=size),
        method="DOP853",
        t_eval=times,
        rtol=1e-6,
    ).y.T
    rows = pd.DataFrame(path + rng.normal(0, settings.noise, path.shape)).add_prefix("x")
    links = [(f"x{(at + offset) % size}", f"x{at}") for at in range(size) for offset in CAUSES]
    about = f"Lorenz-96, simulated: {size} variables, forcing {settings.forcing:g}"
    return replace(as_dataset((rows, links)), description=about)


SOURCE = Source(LorenzSettings, generate, simulated=True)
