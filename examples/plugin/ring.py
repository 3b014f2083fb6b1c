"""Variables in a ring, each of which drives the next one row later."""

from dataclasses import dataclass

import numpy as np

from fantom_cli.core.dataset import Dataset, Source, TrueEdge, Truth
from fantom_cli.core.series import Series


@dataclass(frozen=True)
class RingSettings:
    rows: int = 200
    weight: float = 0.3


def load(settings: RingSettings, seed: int) -> Dataset:
    names = ("a", "b", "c", "d")
    values = np.random.default_rng(seed).laplace(size=(settings.rows, len(names)))
    for row in range(1, settings.rows):
        values[row] += settings.weight * np.roll(values[row - 1], 1)
    edges = tuple(TrueEdge(None, names[i - 1], name, 1) for i, name in enumerate(names))
    return Dataset(Series(values, names), Truth(edges), "A simulated ring.")


SOURCE = Source(RingSettings, load)
