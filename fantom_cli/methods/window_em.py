"""The regime search that CASTOR and the published FANTOM share: hard EM from equal windows.

The models are the caller's. This module holds the prior over time, the E-step and the pruning.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fantom_cli.core.errors import FitError
from fantom_cli.core.monitor import Monitor

# (labels, iteration) -> (rows, regimes) log-densities of every row under every regime's model.
# `labels` (rows,) uses each of 0..regimes-1; a row at -1 is left out of this M-step.
FitRegimes = Callable[[np.ndarray, int], np.ndarray]

CHECKPOINT = "window_em"
TIME_PER_REGIME = 20.0  # the prior's time axis has this length for each regime
TARGET_CROSS_ENTROPY = 0.85  # the prior's fit stops here, in nats a row
FIRM_STEPS = 500  # of the prior's fit, where the target alone would leave it too flat
PRIOR_RATE = 0.01  # Adam's step size; its other constants are Kingma and Ba's (2015)
MAX_PRIOR_STEPS = 20_000
PRIOR_BINS = 200  # the prior is smooth, so it is fitted to counts in bins of time


@dataclass(frozen=True)
class Schedule:
    window: int  # rows in each initial regime
    min_length: int  # a regime with fewer rows is dropped
    iterations: int
    n_regimes: int | None = None  # prune to this number, and no further
    firm_prior: bool = False  # train the prior longer, for models that say little about one row


class Assignment(NamedTuple):
    labels: np.ndarray  # (rows,) from 0; every row has a regime
    probability: np.ndarray  # (rows,) posterior of the row's label
    kept: np.ndarray  # (regimes,) the number that each regime had in the last M-step
    posterior: np.ndarray  # (rows, regimes)


def window_em(
    times: np.ndarray, fit_regimes: FitRegimes, schedule: Schedule, monitor: Monitor
) -> Assignment:
    """Alternate `fit_regimes` and assignment over the rows at the increasing `times` (rows,).

    `fit_regimes` is called once at least, also on resuming, so `kept` always names its models.
    """
    first, labels = 0, equal_windows(len(times), schedule)
    if (saved := monitor.load_checkpoint(CHECKPOINT)) is not None:
        first, labels = int(saved["iteration"]), saved["labels"]
    for iteration in range(first, schedule.iterations):
        monitor.progress("regime search", iteration, schedule.iterations)
        log_density = fit_regimes(labels, iteration)
        if not np.isfinite(log_density).any(axis=1).all() or np.isnan(log_density).any():
            raise FitError(f"The log-density of a row is not finite in EM step {iteration + 1}.")
        log_prior = fit_time_prior(times, labels, schedule.firm_prior)
        assigned = log_posterior(log_prior, log_density).argmax(axis=1)
        kept = surviving_regimes(assigned, log_density, schedule, iteration)
        labels = np.where(np.isin(assigned, kept), np.searchsorted(kept, assigned), -1)
        monitor.record("regimes", len(kept))
        monitor.record("log_density", log_density[np.arange(len(times)), assigned].mean())
        if iteration + 1 < schedule.iterations:
            state = {"iteration": np.array(iteration + 1), "labels": labels}
            monitor.save_checkpoint(CHECKPOINT, state)
    if schedule.n_regimes not in (None, len(kept)):
        monitor.warn(f"Only {len(kept)} of the {schedule.n_regimes} regimes asked for kept rows.")
    posterior = np.exp(log_posterior(log_prior[:, kept], log_density[:, kept]))
    return Assignment(posterior.argmax(axis=1), posterior.max(axis=1), kept, posterior)


def equal_windows(n_rows: int, schedule: Schedule) -> np.ndarray:
    """(rows,) labels of consecutive windows of `schedule.window` rows; the last takes the rest.

    Stretching all windows instead would lift them so far above `min_length` that two windows of
    one regime would both survive.
    """
    window = max(min(schedule.window, n_rows // (schedule.n_regimes or 1)), 1)
    return np.minimum(np.arange(n_rows) // window, n_rows // window - 1)


def log_posterior(log_prior: np.ndarray, log_density: np.ndarray) -> np.ndarray:
    """The E-step, on (rows, regimes) arrays. Nothing leaves log space, so nothing underflows."""
    return _log_softmax(log_prior + log_density)


def fit_time_prior(times: np.ndarray, labels: np.ndarray, firm: bool = False) -> np.ndarray:
    """(rows, regimes) log of softmax(slope * time + offset), fitted to the labels by Adam.

    The fit stops early on purpose: a sharp prior would hold every boundary where it is.
    """
    n_regimes = labels.max() + 1
    share = (times - times[0]) / max(times[-1] - times[0], 1)
    counts = np.zeros((PRIOR_BINS + 1, n_regimes))
    labelled = labels >= 0
    np.add.at(counts, (np.rint(share[labelled] * PRIOR_BINS).astype(int), labels[labelled]), 1)
    counts /= counts.sum()

    def features(position: np.ndarray) -> np.ndarray:
        return np.column_stack([position * TIME_PER_REGIME * n_regimes, np.ones_like(position)])

    bins, mass = features(np.linspace(0, 1, PRIOR_BINS + 1)), counts.sum(axis=1, keepdims=True)
    weights, mean, square = np.zeros((3, 2, n_regimes))
    # With two regimes a flat prior already meets the target, since log 2 is below it.
    min_steps = FIRM_STEPS if firm or n_regimes == 2 else 0
    for step in range(1, MAX_PRIOR_STEPS + 1):
        log_prior = _log_softmax(bins @ weights)
        if step > min_steps and -(counts * log_prior).sum() < TARGET_CROSS_ENTROPY:
            break
        gradient = bins.T @ (mass * np.exp(log_prior) - counts)
        mean += 0.1 * (gradient - mean)
        square += 0.001 * (gradient**2 - square)
        spread = np.sqrt(square / (1 - 0.999**step)) + 1e-8
        weights -= PRIOR_RATE * mean / (1 - 0.9**step) / spread
    return _log_softmax(features(share) @ weights)


def surviving_regimes(
    assigned: np.ndarray, log_density: np.ndarray, schedule: Schedule, iteration: int
) -> np.ndarray:
    """The regimes that the next step keeps, in order. There is one at least, and none is empty."""
    sizes = np.bincount(assigned, minlength=log_density.shape[1])
    count = max((sizes >= schedule.min_length).sum(), schedule.n_regimes or 1)
    kept = np.sort(np.argsort(-sizes, kind="stable")[:count])
    kept = kept[sizes[kept] > 0]
    if schedule.n_regimes is not None:
        # Spread the surplus over the steps that remain, leaving the last to settle.
        steps_left = max(schedule.iterations - iteration - 1, 1)
        for _ in range(max(len(kept) - schedule.n_regimes, 0) // steps_left):
            one_fewer = [np.delete(kept, index) for index in range(len(kept))]
            kept = max(one_fewer, key=lambda rest: log_density[:, rest].max(axis=1).sum())
    return kept


def _log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
