"""First guesses at two mechanisms that alternate too quickly for one stretch to show either."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from fantom_cli.methods.fantom.segmentation.clusters import lasting
from fantom_cli.methods.fantom.stats.paths import segment_edges

_STRETCHES = (8, 32)  # rows
_MOST_VALUES = 20_000_000


def alternations(innovations: np.ndarray, targets: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """For each length of stretch, labels (rows,) of 0 and 1.

    A changed coefficient shifts the product of a target and a column of `innovations`
    (rows, columns). The stretches are split along the direction in which those shifts last.
    """
    n_rows, n_columns = innovations.shape
    for size in _STRETCHES:
        count = n_rows // size
        if count < max(_STRETCHES) or count * n_columns * targets.size > _MOST_VALUES:
            continue
        stretches = innovations[: count * size].reshape(count, size, n_columns)
        products = stretches[..., targets.ravel()].mT @ stretches
        points = lasting(products.reshape(count, -1), n_columns)
        side = points @ np.linalg.eigh(points.T @ points)[1][:, -1]
        side = ndimage.uniform_filter1d(side, 3)
        labels = (side > np.median(side))[(np.arange(n_rows) // size).clip(max=count - 1)]
        if labels.any():
            yield size, (labels != labels[0]).astype(int)


def by_thirds(labels: np.ndarray) -> np.ndarray:
    """Each regime of `labels` (rows,) cut in three: the starts, middles and ends of its stays."""
    edges = np.array(segment_edges(labels))
    stays = np.diff(edges)
    return 3 * labels + 3 * (np.arange(len(labels)) - edges[:-1].repeat(stays)) // stays.repeat(
        stays
    )
