"""Variables in a ring, each of which drives the next. Halfway, the ring turns round."""

from dataclasses import dataclass

import numpy as np

from fantom_cli.core.dataset import Dataset, Source, TrueEdge, Truth
from fantom_cli.core.series import Series


@dataclass(frozen=True)
class RingSettings:
    rows: int = 200
    weight: float = 0.3


def load(settings: RingSettings, seed: int) -> Dataset:
    names, shifts = ("a", "b", "c", "d"), (1, -1)
    regimes = 2 * np.arange(settings.rows) // settings.rows
    values = np.random.default_rng(seed).laplace(size=(settings.rows, 4))
    for row in range(1, settings.rows):
        values[row] += settings.weight * np.roll(values[row - 1], shifts[regimes[row]])
    edges = tuple(
        TrueEdge(regime, names[(i - shift) % 4], names[i], 1)
        for regime, shift in enumerate(shifts)
        for i in range(4)
    )
    return Dataset(Series(values, names), Truth(edges, regimes), "A simulated ring.")


SOURCE = Source(RingSettings, load)
