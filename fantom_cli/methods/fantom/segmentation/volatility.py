"""Volatility that clusters, which would otherwise pass for regimes with noises of several sizes."""

from itertools import product

import numpy as np

from fantom_cli.methods.fantom.stats.dependence import cell_means, recent_means

_CELLS = 2048  # means of consecutive rows, or up to twice as many
_REACTIONS = (0.3, 0.6, 0.85)  # shares of a variance that follow the recent squares


def within_regimes(squares: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """`squares` (rows, variables) over their regime's mean, less 1."""
    members = (labels[:, None] == np.arange(labels.max() + 1)).astype(squares.dtype)
    sizes = members.T @ squares / members.sum(0)[:, None]
    return squares / (sizes[labels] + 1e-9) - 1


def lingering(excess: np.ndarray, window: int) -> np.ndarray:
    """(variables,) how much more `excess` varies between windows than chance explains."""
    return window * np.square(cell_means(excess, window)).mean(0) / (excess.var(0) + 1e-9)


def burst_gain(excess: np.ndarray) -> np.ndarray:
    """(variables,) the nats that the best of a few GARCH models gains on `excess`."""
    rows = max(1, len(excess) // _CELLS)
    cells = np.ascontiguousarray(cell_means(excess, rows).T, np.float32)
    best = np.zeros(len(cells))
    for recent, reaction in product(recent_means(cells), _REACTIONS):
        variances = 1 + reaction * recent
        best = np.maximum(best, (1 + cells - np.log(variances) - (1 + cells) / variances).sum(-1))
    return rows / 2 * best
