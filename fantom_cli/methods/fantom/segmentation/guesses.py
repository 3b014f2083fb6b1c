"""First guesses at a partition: from alternating slopes, from clusters, and from sharp steps."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import cut_tree, fcluster, linkage
from scipy.ndimage import uniform_filter1d

from fantom_cli.methods.fantom.segmentation.profile_evidence import ProfileTest
from fantom_cli.methods.fantom.stats.dependence import cell_means

_ALTERNATION_ROWS = (8, 32)  # of a stretch
_MOST_PRODUCTS = 20_000_000  # which bounds the memory
_CLUSTERED_STRETCHES = (32, 128, 512)  # that the series is cut into
_COMPONENTS = 12  # principal ones, in which stretches are clustered
_SMOOTHINGS = 2  # Viterbi passes over each clustering
_MOST_STEPS = 48


def alternations(innovations: np.ndarray, targets: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Two mechanisms that take turns quickly: each length of stretch, with 0/1 labels (rows,).

    A changed coefficient shifts the product of a target and a column of `innovations`
    (rows, columns). The stretches are split along the direction in which those shifts persist.
    """
    n_rows, n_columns = innovations.shape
    for size in _ALTERNATION_ROWS:
        count = n_rows // size
        if count < max(_ALTERNATION_ROWS) or count * n_columns * targets.size > _MOST_PRODUCTS:
            continue
        stretches = innovations[: count * size].reshape(count, size, n_columns)
        products = stretches[..., targets.ravel()].mT @ stretches
        points = _persistent(products.reshape(count, -1), n_columns)
        side = uniform_filter1d(points @ np.linalg.eigh(points.T @ points)[1][:, -1], 3)
        labels = (side > np.median(side))[(np.arange(n_rows) // size).clip(max=count - 1)]
        if labels.any():
            yield size, (labels != labels[0]).astype(int)


def clusterings(test: ProfileTest, most: int) -> Iterator[np.ndarray]:
    """Labels (rows,) with 2 to `most` regimes: Ward's clusters of the profile, smoothed in time."""
    for n_stretches in _CLUSTERED_STRETCHES:
        size = len(test.cells) // n_stretches
        if size * test.cell_rows < 3:
            continue
        spaces, guesses = [], []
        for points in _principal_components(cell_means(test.cells, size), test):
            tree = linkage(uniform_filter1d(points, 3, axis=0), "ward")
            for count in range(2, most + 1):
                spaces.append(points)
                guesses.append(pd.factorize(fcluster(tree, count, "maxclust"))[0])
        if not guesses:
            continue
        for _ in range(_SMOOTHINGS):
            costs = [_costs(*pair, most) for pair in zip(spaces, guesses, strict=True)]
            guesses = [pd.factorize(path)[0] for path in cheapest_paths(np.stack(costs, axis=1))]
        for labels in {labels.tobytes(): labels for labels in guesses if labels.any()}.values():
            yield test.of_rows(labels.repeat(size))


def steps(test: ProfileTest, shortest: int, most: int) -> Iterator[np.ndarray]:
    """Labels (rows,) with up to `most` regimes, whose stays have `shortest` rows or more.

    Each step in the levels opens a new regime. Once all are found, similar levels are joined.
    """
    levels = test.levels
    segments, count = np.zeros(len(levels), dtype=int), 1
    for start in binary_segmentation(levels, math.ceil(shortest / test.cell_rows)):
        segments[start:] += 1
        count += 1
        if count <= most:
            yield test.of_rows(segments)
    if count > 2:
        means = pd.DataFrame(levels).groupby(segments).mean().to_numpy()
        tree = linkage(means / ((levels - means[segments]).std(0) + 1e-9), "ward")
        yield from map(test.of_rows, cut_tree(tree, range(2, min(most, count - 1) + 1))[segments].T)


def binary_segmentation(levels: np.ndarray, shortest: int) -> Iterator[int]:
    """The cell of each further step in `levels` (cells, variables) (Scott and Knott, 1974).

    A line is fitted beside the steps. It stops when no step would pay under white noise.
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


def cheapest_paths(costs: np.ndarray) -> np.ndarray:
    """(problems, steps) Viterbi paths for `costs` (steps, problems, regimes). A switch costs 1."""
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


def _persistent(means: np.ndarray, most: int | None = None) -> np.ndarray:
    """`means` (stretches, features) centred, and scaled by how much of their variation persists.

    With `most`, only that many features are kept: those that persist best.
    """
    centred, moves = means - means.mean(0), np.diff(means, axis=0)
    variance = np.einsum("sf,sf->f", centred, centred) / len(centred) + 1e-12
    passing = np.einsum("sf,sf->f", moves, moves) / len(moves) / 2 + 1e-12
    excess = np.log(variance / passing) - len(means) ** -0.5  # less what chance gives
    kept = slice(None) if most is None else np.argsort(excess)[-most:]
    return centred[:, kept] * np.sqrt(excess.clip(0) / variance)[kept]


def _principal_components(means: np.ndarray, test: ProfileTest) -> Iterator[np.ndarray]:
    """(stretches, components) of all the profile's features, and then of each view's alone."""
    n_levels = means.shape[1] - len(test.views)  # which follow again, with their cycles
    points = _persistent(means) * np.sqrt(np.append(test.weights, np.ones(n_levels)))
    views = np.append(test.views, np.full(n_levels, -1))
    kinds = np.unique(views if len(test.turns) else test.views)
    for view in [views >= 0, *(views == kind for kind in kinds)]:
        chosen = points[:, view & points.any(0)]
        if chosen.size:
            yield chosen @ np.linalg.eigh(chosen.T @ chosen)[1][:, -_COMPONENTS:]


def _costs(points: np.ndarray, labels: np.ndarray, most: int) -> np.ndarray:
    """(stretches, most) of each stretch in each cluster, in units of a switch's penalty."""
    members = labels[:, None] == np.arange(labels.max() + 1)
    centres = members.T @ points / members.sum(0)[:, None]
    scatter = np.square(points - centres[labels]).mean(0)
    costs = np.full((len(points), most), np.inf)
    costs[:, : len(centres)] = np.square(centres).sum(1) / 2 - points @ centres.T
    return costs / (2 * scatter.max() + 0.3 * scatter.sum() + 1e-9)
