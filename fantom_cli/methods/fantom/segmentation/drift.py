"""Telling a level that wanders from one that steps, since only a step marks a regime."""

import math

import numpy as np
from scipy.ndimage import median_filter

from fantom_cli.methods.fantom.stats.dependence import cell_means
from fantom_cli.methods.fantom.stats.scaling import dithered
from fantom_cli.methods.fantom.stats.whittle import cosines

_CELLS, _COARSE_CELLS = 512, 48  # means of consecutive rows, or up to twice as many
_FREE_STEPS = 4  # abrupt shifts that a level may make without adding to its correlation time
_MOST_STEPS = 29
_STEP_PENALTY = 1.5  # times the log of the number of cells: for a step's place and its size
_WALK_RATIOS = np.logspace(-6, 3, 28)  # of a walk's step variance to the noise's
_CLEAR_LEAD = 2.0  # nats


def wanders(level: np.ndarray) -> bool:
    """Whether a ramp or a random walk explains `level` (rows,) better than any steps do."""
    # Plain autocorrelation looks like a walk at close range, and like noise from afar.
    sizes = (max(1, len(level) // count) for count in (_COARSE_CELLS, _CELLS))
    return all(_drifts(cell_means(level, size)) for size in sizes)


def running_baseline(values: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """The running median of `values` (rows, variables) over `spans` rows, or 0 for a span of 0."""
    baseline = np.zeros_like(values)
    for variable in np.flatnonzero(spans):
        span = min(spans[variable], len(values))
        # The median of quantised values would itself jump from level to level.
        smooth = dithered(values[:, [variable]], np.random.default_rng(0))[:, 0]
        baseline[:, variable] = median_filter(smooth, span, mode="reflect")
    return baseline


def correlation_time(level: np.ndarray) -> float:
    """Of what remains once a few steps are taken out: short for a switch, long for a drift."""
    size = max(1, len(level) // _CELLS)
    cells = level[: len(level) // size * size].reshape(-1, size).astype(float)
    cuts, _ = _best_steps(cells.mean(1), _FREE_STEPS)
    rest = np.concatenate([piece - piece.mean() for piece in np.split(cells, sorted(cuts))])
    totals = np.append(0, rest.sum(1).cumsum())
    spans = [span for span in (1, 4, 16, 32, 64) if span <= max(1, len(rest) // 8)]
    long_run = max(np.mean((totals[span:] - totals[:-span]) ** 2) / (span * size) for span in spans)
    return float(long_run / (rest.var() + 1e-3))


def walk_variances(n_cells: int) -> np.ndarray:
    """(ratios, n_cells - 1) of the cosines' weights in a noisy walk, which are independent."""
    return 1 + _WALK_RATIOS[:, None] / (2 - 2 * np.cos(np.pi * np.arange(1, n_cells) / n_cells))


def _drifts(means: np.ndarray) -> bool:
    """Compares the penalised negative log-likelihoods of steps, a walk and a ramp."""
    n_cells, total = len(means), means.var() * len(means)

    def misfit(squares: np.ndarray | float) -> np.ndarray:
        return (n_cells - 1) / 2 * np.log(squares + 1e-9)

    left = (total - np.cumsum([0, *_best_steps(means, _MOST_STEPS)[1]])).clip(0)
    steps = (misfit(left) + np.arange(len(left)) * _STEP_PENALTY * math.log(n_cells)).min()
    variances = walk_variances(n_cells)
    walks = misfit((cosines(means) ** 2 / variances).sum(1)) + np.log(variances).sum(1) / 2
    _, (squares,), *_ = np.linalg.lstsq(np.vander(np.arange(n_cells), 2), means)
    ramp = misfit(squares) + math.log(n_cells) / 2
    has_slope = ramp + _CLEAR_LEAD <= misfit(total)  # noise has a slight one by chance
    return bool(walks.min() + _CLEAR_LEAD < steps or (has_slope and ramp < steps))


def _best_steps(means: np.ndarray, most: int) -> tuple[list[int], list[float]]:
    """Binary segmentation of `means` (cells,): each further cut, and the squares that it saves."""
    pieces, cuts, savings = {(0, len(means)): _best_cut(means)}, [], []
    for _ in range(min(most, len(means) - 1)):
        start, stop = max(pieces, key=pieces.__getitem__)
        saving, length = pieces.pop((start, stop))
        cuts.append(cut := start + length)
        savings.append(saving)
        pieces[start, cut], pieces[cut, stop] = map(_best_cut, (means[start:cut], means[cut:stop]))
    return cuts, savings


def _best_cut(means: np.ndarray) -> tuple[float, int]:
    """The squares saved by the best single step, and the number of cells before it."""
    if (count := len(means)) < 2:
        return -1.0, 0
    totals, left = means.cumsum(), np.arange(1, count)
    gains = (totals[:-1] - left * (totals[-1] / count)) ** 2 * count / (left * left[::-1])
    return float(gains.max()), int(gains.argmax()) + 1
