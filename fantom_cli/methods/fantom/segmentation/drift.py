"""Telling a level that wanders from one that steps, since only a step marks a regime."""

import math
from collections.abc import Iterator
from functools import cache
from itertools import islice

import numpy as np

from fantom_cli.methods.fantom.stats.scaling import dithered

_CELLS = 512  # a level is judged by this many means of consecutive rows, or up to twice as many
_COARSE_CELLS = 48
_STEPS = 4  # abrupt shifts that a level may make without adding to its correlation time
_MOST_STEPS = 30
_STEP_PENALTY = 1.5  # times the log of the number of cells: for a step's place and its size
_WALK_RATIOS = np.logspace(-6, 3, 28)  # of a walk's step variance to the noise's
_CLEAR_LEAD = 2.0  # nats


def wanders(level: np.ndarray) -> bool:
    """Whether a ramp or a random walk explains `level` (rows,) better than any steps do."""
    # Plain autocorrelation looks like a walk at close range, and like noise from afar.
    return all(_drifts(_cells(level, count).mean(1)) for count in (_COARSE_CELLS, _CELLS))


def _drifts(means: np.ndarray) -> bool:
    n_cells = len(means)

    def misfit(squares: np.ndarray | float) -> np.ndarray:
        return (n_cells - 1) / 2 * np.log(squares + 1e-9)

    saved = np.array([own for _, own in islice(_ever_finer(means[:, None]), _MOST_STEPS)])
    left = (means.var() * n_cells - saved).clip(0)
    stepped = (misfit(left) + np.arange(len(left)) * _STEP_PENALTY * math.log(n_cells)).min()
    waves, variances = _walk_spectrum(n_cells)
    walks = misfit(((waves @ means) ** 2 / variances).sum(1)) + np.log(variances).sum(1) / 2
    _, (squares,), *_ = np.linalg.lstsq(np.vander(np.arange(n_cells), 2), means)
    ramp = misfit(squares) + math.log(n_cells) / 2
    if ramp + _CLEAR_LEAD > misfit(means.var() * n_cells):  # noise has a slight slope by chance
        ramp = np.asarray(np.inf)
    return bool(min(walks.min() + _CLEAR_LEAD, ramp) < stepped)


def running_baseline(values: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """Of `values` (rows, variables) over `spans` (variables,) rows, and 0 where the span is."""
    baseline = np.zeros_like(values)
    for variable in np.flatnonzero(spans):
        from scipy.ndimage import median_filter  # which follows a step without blurring it

        span = min(spans[variable], len(values))
        # The median of quantised values would itself jump from level to level.
        smooth = dithered(values[:, [variable]], np.random.default_rng(0))[:, 0]
        baseline[:, variable] = median_filter(smooth, span, mode="reflect")
    return baseline


def correlation_time(level: np.ndarray) -> float:
    """Of what remains once a few steps are taken out: short for a switch, long for a drift."""
    cells = _cells(level)
    *_, (pieces, _) = islice(_ever_finer(cells), _STEPS + 1)
    rest, size = np.concatenate([piece - piece.mean() for piece in pieces]), cells.shape[1]
    totals = np.concatenate([[0], rest.sum(1).cumsum()])
    spans = [span for span in (1, 4, 16, 32, 64) if span <= max(1, len(rest) // 8)]
    long_run = max(np.mean((totals[span:] - totals[:-span]) ** 2) / (span * size) for span in spans)
    return float(long_run / (rest.var() + 1e-3))


def _cells(level: np.ndarray, count: int = _CELLS) -> np.ndarray:
    size = max(1, len(level) // count)
    return level[: len(level) // size * size].reshape(-1, size).astype(float)


def _ever_finer(cells: np.ndarray) -> Iterator[tuple[list[np.ndarray], float]]:
    """`cells` (cells, rows) in 1, 2, ... pieces, cut each time where that saves most squares.

    With them comes how much is saved so far.
    """
    pieces, cuts, saved = [cells], [_best_cut(cells)], 0.0
    while True:
        yield pieces, saved
        if len(pieces) == len(cells):
            return
        at = cuts.index(max(cuts))
        gain, cut = cuts[at]
        halves, saved = (pieces[at][:cut], pieces[at][cut:]), saved + gain
        pieces = [*pieces[:at], *halves, *pieces[at + 1 :]]
        cuts[at : at + 1] = map(_best_cut, halves)


def _best_cut(cells: np.ndarray) -> tuple[float, int]:
    """The squares saved by the best single step, and where it is."""
    if len(cells) < 2:
        return -1.0, 0
    count, totals = len(cells), cells.sum(1).cumsum() / cells.shape[1]
    left = np.arange(1, count)
    gains = (totals[:-1] - left * (totals[-1] / count)) ** 2 * count / (left * left[::-1])
    return float(gains[best := gains.argmax()]), int(best) + 1


@cache
def _walk_spectrum(n_cells: int) -> tuple[np.ndarray, np.ndarray]:
    """Cosines (n - 1, n), whose weights in a noisy walk are independent, and their variances."""
    angles = np.pi * np.arange(1, n_cells) / n_cells
    waves = np.cos(np.outer(angles, np.arange(n_cells) + 0.5)) * math.sqrt(2 / n_cells)
    return waves, 1 + _WALK_RATIOS[:, None] / (2 - 2 * np.cos(angles))
