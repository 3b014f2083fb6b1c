"""Regressions on all variables, which stand in for the mechanisms until there are graphs.

Drift, lingering volatility and a model that is only roughly right all inflate likelihood ratios.
So each target's ratio is divided by its dispersion: the rows that are worth one independent row.
"""

import math
from itertools import product

import numpy as np

from fantom_cli.methods.fantom.segmentation.deviations import (
    DENSE,
    PLAIN_KINDS,
    Deviations,
    Moments,
    Tally,
)
from fantom_cli.methods.fantom.segmentation.drift import correlation_time, running_baseline, wanders
from fantom_cli.methods.fantom.segmentation.innovations import Innovations
from fantom_cli.methods.fantom.segmentation.sample import Sample
from fantom_cli.methods.fantom.stats.dependence import cell_means, recent_means
from fantom_cli.methods.fantom.stats.fourier import without_cycles

_WINDOW_PAIRS = 24  # whose median contrast measures the dispersion
_MEAN_CONTRAST = np.log(2)  # the median gain of two needless parameters on independent rows
_GARCH_CELLS = 2048  # means of consecutive rows, or up to twice as many
_GARCH_REACTIONS = (0.3, 0.6, 0.85)  # shares of a variance that follow the recent squares
# Times the nats that bursts still gain within the regimes. At 2, GARCH passes for regimes twice as
# often, and up to 20 nothing else changes.
_BURST_REACH = 5.0


class Regressions:
    """`innovations` are (searched rows, columns), and `targets` (kinds, variables) some columns."""

    def __init__(self, sample: Sample) -> None:
        windows = sample.scaling.apply(sample.series.windows(sample.rows, sample.lags))
        # A shared cycle is a hidden cause, whereas one variable's wave may be its mechanism.
        windows = without_cycles(windows, sample.rows, sample.lines.shared / sample.step)
        wandering = np.array([wanders(level) for level in windows[:, 0].T])
        baseline = running_baseline(windows[:, 0], sample.window * wandering)
        shared = Innovations.fit(windows, baseline)
        self.innovations = _of_unit_variance(shared.transform(windows, baseline))
        self.targets, self.window = shared.targets, sample.window
        self._muted = np.tile(sample.muted, (len(self.targets), 1))
        self._muted[-PLAIN_KINDS] |= wandering  # the profile can tell such a level's steps
        self.model = self.deviations(self.window)
        self._undivided = Tally.undivided(self.innovations)
        self._squares = np.square(self.innovations[:, self.targets[0]])
        self._bursts = burst_gain(within_regimes(self._squares, self._undivided.labels))

    def deviations(self, window: int, labels: np.ndarray | None = None) -> Deviations:
        """With the dispersion measured between neighbouring stretches of `window` rows."""
        dispersion = measure_dispersion(self.innovations, self.targets, window, labels)
        dispersion[self._muted.ravel()] *= len(self.innovations)
        return Deviations(self.targets, dispersion)

    def moments(self, labels: np.ndarray) -> Moments:
        return self._undivided.under(labels, labels.max() + 1).moments

    def gain(self, labels: np.ndarray, model: Deviations) -> float:
        """The nats that `labels` (rows,) gain over one regime, beyond bursts of noise."""
        excess, n_kinds = within_regimes(self._squares, labels), len(self.targets)
        # How much more the squares vary between windows than they would by chance.
        between = self.window * np.square(cell_means(excess, self.window)).mean(0)
        lingering = np.tile(between / (excess.var(0) + 1e-9), n_kinds)
        model = Deviations(self.targets, np.maximum(model.dispersion, lingering))
        gains = model.by_target(self.moments(labels)).sum(0)
        gains -= model.by_target(self._undivided.moments)[0]
        # What GARCH explains too is no evidence, as far as the bursts go on within the regimes.
        remaining = burst_gain(excess)
        explained = np.tile((self._bursts - remaining).clip(min=0), n_kinds) / model.dispersion
        void = min(np.minimum(explained, gains.clip(min=0)).sum(), _BURST_REACH * remaining.sum())
        # Bursts also make regimes by chance, so each regime pays where they explain anything.
        penalty = min(explained.sum(), 2 * labels.max() * math.log(len(labels)))
        return float(gains.sum() - void - penalty)


def within_regimes(squares: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """`squares` (rows, variables) over their regime's mean, less 1."""
    members = (labels[:, None] == np.arange(labels.max() + 1)).astype(squares.dtype)
    means = members.T @ squares / members.sum(0)[:, None]
    return squares / (means[labels] + 1e-9) - 1


def burst_gain(excess: np.ndarray) -> np.ndarray:
    """(variables,) the nats that the best of a few GARCH models gains on `within_regimes`."""
    cell_rows = max(1, len(excess) // _GARCH_CELLS)
    cells = np.ascontiguousarray(cell_means(excess, cell_rows).T, np.float32)
    best = np.zeros(len(cells))
    for recent, reaction in product(recent_means(cells), _GARCH_REACTIONS):
        variances = 1 + reaction * recent
        best = np.maximum(best, (1 + cells - np.log(variances) - (1 + cells) / variances).sum(-1))
    return cell_rows / 2 * best


def measure_dispersion(
    innovations: np.ndarray, targets: np.ndarray, window: int, labels: np.ndarray | None = None
) -> np.ndarray:
    """(kinds * variables,) at least 1.

    With `labels` (rows,), the slopes' drift is measured within the regimes. That of means and
    noise never is, since labels that merely follow the volatility would hide it.
    """
    model = Deviations(targets, np.ones(targets.size))
    seen = _typical_contrast(model, innovations, window)
    if labels is not None:
        grouped = innovations[np.argsort(labels, kind="stable")]
        seen[DENSE] = _typical_contrast(model, grouped, window)[DENSE]
    dispersion = (seen[1] / _MEAN_CONTRAST).clip(min=1)
    regressed, plain = dispersion[:-PLAIN_KINDS], dispersion[-PLAIN_KINDS:]  # views

    noise = np.random.default_rng(0).standard_normal((2 * window, innovations.shape[1]), np.float32)
    noise[:, 0] = 1
    # On independent rows the contrast grows in line with the number of regressors.
    line = np.column_stack([np.ones(regressed.size), targets[:-PLAIN_KINDS].ravel()])
    for found, ideal in zip(seen[DENSE], _contrast(model, noise)[DENSE], strict=True):
        expected = line @ np.linalg.lstsq(line, ideal[:-PLAIN_KINDS].ravel())[0]
        ratio = found[:-PLAIN_KINDS] / expected.clip(min=0.5).reshape(regressed.shape)
        np.maximum(regressed, ratio, out=regressed)

    drift = [[correlation_time(innovations[:, t]) for t in kind] for kind in targets[-PLAIN_KINDS:]]
    # An amplitude is a function of the level, and so drifts whenever that does.
    np.maximum(plain, np.maximum.accumulate(drift), out=plain)
    regressed[1:] *= plain[0]
    return dispersion.ravel()


def _typical_contrast(model: Deviations, rows: np.ndarray, window: int) -> np.ndarray:
    """Most neighbouring windows share a regime, so their median contrast is the inflation."""
    starts = np.linspace(0, len(rows) - 2 * window, _WINDOW_PAIRS).astype(int)
    return np.median([_contrast(model, rows[at : at + 2 * window]) for at in starts], axis=0)


def _contrast(model: Deviations, rows: np.ndarray) -> np.ndarray:
    """(options, kinds, variables) the likelihood gained by fitting the halves of `rows` apart."""
    halves = Moments.of(np.array_split(rows, 2))
    mean = Moments(*(field.mean(0, keepdims=True) for field in halves))
    gain = model.fit_and_complexity(halves)[0].sum(1) - 2 * model.fit_and_complexity(mean)[0][:, 0]
    return gain.reshape(-1, *model.targets.shape)


def _of_unit_variance(innovations: np.ndarray) -> np.ndarray:
    """With noise in each column that only repeats earlier ones, as the curves of a 0/1 value do."""
    idle = np.flatnonzero(np.square(innovations).mean(0) < 1 / 2)
    innovations[:, idle] = np.random.default_rng(0).standard_normal((len(innovations), len(idle)))
    return innovations
