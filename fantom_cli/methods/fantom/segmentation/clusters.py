"""First guesses at a partition, from clusters of the profile at several scales of time."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.cluster.hierarchy import fcluster, linkage

from fantom_cli.methods.fantom.segmentation.profile_evidence import ProfileTest
from fantom_cli.methods.fantom.stats.dependence import cell_means

_SCALES = (32, 128, 512)  # stretches that the series is cut into


def propose(contrasts: ProfileTest, most: int) -> Iterator[np.ndarray]:
    """Labels (rows,) with 2 to `most` regimes, by each view of the profile and by all together."""
    for scale in _SCALES:
        size = len(contrasts.cells) // scale
        if size * contrasts.cell_rows < 3:
            continue
        guesses = [
            (points, pd.factorize(fcluster(tree, count, "maxclust"))[0])
            for points in _views(cell_means(contrasts.cells, size), contrasts)
            for tree in [linkage(ndimage.uniform_filter1d(points, 3, axis=0), "ward")]
            for count in range(2, most + 1)
        ]
        for _ in range(2 if guesses else 0):
            costs = np.stack([_costs(*guess, most) for guess in guesses], axis=1)
            guesses = [
                (points, pd.factorize(path)[0])
                for (points, _), path in zip(guesses, cheapest_paths(costs), strict=True)
            ]
        for labels in {labels.tobytes(): labels for _, labels in guesses if labels.any()}.values():
            yield contrasts.of_rows(labels.repeat(size))


def lasting(means: np.ndarray, most: int | None = None) -> np.ndarray:
    """`means` (stretches, features) centred, and scaled by how much of their variation lasts.

    Only the `most` features of which most lasts are kept, if that is given.
    """
    centred, moves = means - means.mean(0), np.diff(means, axis=0)
    variance, squares = (np.einsum("sf,sf->f", own, own) / len(own) for own in (centred, moves))
    variance, passing = variance + 1e-12, squares / 2 + 1e-12
    excess = np.log(variance / passing) - len(means) ** -0.5  # less what chance gives
    kept = slice(None) if most is None else np.argsort(excess)[-most:]
    return centred[:, kept] * np.sqrt(excess.clip(0) / variance)[kept]


def _views(means: np.ndarray, contrasts: ProfileTest) -> Iterator[np.ndarray]:
    """Each is (stretches, leading components)."""
    n_levels = means.shape[1] - len(contrasts.views)  # which follow again, with their cycles
    points = lasting(means) * np.sqrt(np.append(contrasts.weights, np.ones(n_levels)))
    views = np.append(contrasts.views, np.full(n_levels, -1))
    kinds = np.unique(views if len(contrasts.turns) else contrasts.views)
    for view in [views >= 0, *(views == kind for kind in kinds)]:
        if (chosen := view & points.any(0)).any():
            own = points[:, chosen]
            yield own @ np.linalg.eigh(own.T @ own)[1][:, -12:]


def _costs(points: np.ndarray, labels: np.ndarray, most: int) -> np.ndarray:
    """(stretches, most) of each stretch in each cluster, in units of a switch's penalty."""
    members = labels[:, None] == np.arange(labels.max() + 1)
    centres = members.T @ points / members.sum(0)[:, None]
    scatter = np.square(points - centres[labels]).mean(0)
    costs = np.full((len(points), most), np.inf)
    costs[:, : len(centres)] = np.square(centres).sum(1) / 2 - points @ centres.T
    return costs / (2 * scatter.max() + 0.3 * scatter.sum() + 1e-9)


def cheapest_paths(costs: np.ndarray) -> np.ndarray:
    """(problems, steps) for `costs` (steps, problems, regimes), where a switch costs 1."""
    totals = costs.copy()
    for step in range(1, len(totals)):
        before = totals[step - 1]
        totals[step] += np.minimum(before, before.min(1, keepdims=True) + 1)
    paths, stays = totals.argmin(2), totals <= totals.min(2, keepdims=True) + 1
    problems = np.arange(totals.shape[1])
    for step in range(len(totals) - 2, -1, -1):
        after = paths[step + 1]
        paths[step] = np.where(stays[step, problems, after], after, paths[step])
    return paths.T
