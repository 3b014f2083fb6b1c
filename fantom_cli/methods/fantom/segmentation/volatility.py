"""Volatility that clusters, which would otherwise pass for regimes with noises of several sizes."""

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
    cells = cell_means(excess, rows).T
    variances = 1 + np.multiply.outer(_REACTIONS, recent_means(cells))
    gains = rows / 2 * (1 + cells - np.log(variances) - (1 + cells) / variances).sum(-1)
    return gains.max((0, 1)).clip(min=0)
