"""First guesses at a partition, from sharp steps in the levels, as of a staircase or on a slope."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import cut_tree, linkage

_MOST_STEPS = 48


def stepped(levels: np.ndarray, shortest: int, most: int) -> Iterator[np.ndarray]:
    """Labels (cells,) with up to `most` regimes, for `levels` (cells, variables).

    Each step opens a regime of its own, and once all are found, like levels are joined.
    """
    cells, starts = np.arange(len(levels)), [0]
    for start in binary_segmentation(levels, shortest):
        starts = sorted([*starts, start])
        if len(starts) <= most:
            yield np.searchsorted(starts, cells, side="right") - 1
    if len(starts) > 2:
        segment = np.searchsorted(starts, cells, side="right") - 1
        means = pd.DataFrame(levels).groupby(segment).mean().to_numpy()
        tree = linkage(means / ((levels - means[segment]).std(0) + 1e-9), "ward")
        yield from cut_tree(tree, range(2, min(most, len(starts) - 1) + 1))[segment].T


def binary_segmentation(levels: np.ndarray, shortest: int) -> Iterator[int]:
    """The cell at which each further step is taken, beside a line (Scott and Knott, 1974).

    It goes on while a step pays for its place in some variable, were the noise white.
    """
    cells = np.arange(len(levels))
    basis = np.linalg.qr(np.vander(cells, 2))[0]
    rest = levels - basis @ (basis.T @ levels)
    information = cells - np.square(basis.cumsum(0) - basis).sum(1)
    is_free = np.minimum(cells, len(cells) - cells) >= shortest
    for _ in range(_MOST_STEPS):
        squares = np.square(rest.cumsum(0) - rest) / (rest.var(0) + 1e-9)
        nats = is_free * squares.max(1, initial=0) / (2 * information.clip(min=1 / 2))
        if nats[start := int(nats.argmax())] <= 2 * math.log(len(cells)):
            return
        yield start
        step = (cells >= start) - basis @ basis[start:].sum(0)
        step /= np.linalg.norm(step)
        basis, rest = np.column_stack([basis, step]), rest - np.outer(step, step @ rest)
        information -= np.square(step.cumsum() - step)
        is_free &= np.abs(cells - start) >= shortest
