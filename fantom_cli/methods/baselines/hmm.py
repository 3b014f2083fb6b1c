"""A hidden Markov model with Gaussian rows, run by hmmlearn: regimes, and no graph."""

import logging
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np

from fantom_cli.core.errors import InputError, require_between, require_positive
from fantom_cli.core.extras import needs
from fantom_cli.core.method import Fit, Method, Task
from fantom_cli.core.series import Series
from fantom_cli.methods.libraries import library_failures
from fantom_cli.methods.regime_rows import MIN_ROWS, rows_by_regime

# A weak prior on the means and covariances, without which a sensor that sticks or a regime that
# loses all its rows divides by zero.
PRIOR_WEIGHT = 0.01


@dataclass(frozen=True)
class HmmSettings:
    max_regimes: int = 8  # BIC chooses among 1 to this many
    stickiness: float = 10.0  # imagined rows that stay in their regime, for each real row
    iterations: int = 100  # of EM, at most

    def __post_init__(self) -> None:
        require_positive(self, "max_regimes", "iterations")
        require_between(self, 0, 1e6, "stickiness")


def fit(series: Series, task: Task, settings: HmmSettings) -> Fit:
    with needs("hmmlearn", "method=hmm"):
        import hmmlearn  # noqa: F401
    if task.n_regimes is not None and settings.max_regimes != HmmSettings.max_regimes:
        raise InputError("The HMM takes either n_regimes or method.max_regimes, not both.")
    (rows,) = rows_by_regime(series, task, history=0)
    values = series.standardised().values[rows]
    stretches = np.searchsorted(sorted(series.breaks), rows, side="right")
    lengths = np.unique(stretches, return_counts=True)[1]
    most = len(rows) // MIN_ROWS
    if (task.n_regimes or 1) > most:
        raise InputError(f"{len(rows)} complete rows are too few for n_regimes={task.n_regimes}.")
    counts = [task.n_regimes] if task.n_regimes else range(1, min(settings.max_regimes, most) + 1)
    log, models = logging.getLogger("hmmlearn"), []
    with library_failures("hmmlearn"), ExitStack() as restore:
        restore.callback(log.setLevel, log.level)
        log.setLevel(logging.ERROR)  # it warns when the likelihood dips, as it may under a prior
        for done, count in enumerate(counts):
            task.monitor.progress("HMM", done, len(counts))
            models.append(_initial_model(values, count, settings).fit(values, lengths))
        best = min(models, key=lambda model: model.bic(values, lengths))
        states, shares = best.predict(values, lengths), best.predict_proba(values, lengths)
    if task.n_regimes is None and 1 < best.n_components == settings.max_regimes:
        task.monitor.warn("BIC chose the most regimes that it may: raise method.max_regimes.")
    if task.n_regimes not in (None, n_used := len(np.unique(states))):
        task.monitor.warn(f"Only {n_used} of the {task.n_regimes} regimes asked for kept rows.")
    if best.monitor_.iter == settings.iterations:
        task.monitor.warn("The HMM's EM stopped at its limit: raise method.iterations.")
    labels, probability = np.full(series.n_rows, -1), np.full(series.n_rows, np.nan)
    labels[rows], probability[rows] = states, shares[np.arange(len(rows)), states].clip(0, 1)
    return Fit(None, "none: the HMM finds regimes only", labels, probability)


def _initial_model(values: np.ndarray, count: int, settings: HmmSettings) -> Any:
    """A model whose regimes start as equal blocks of time.

    The library starts from k-means, which splits by value, so its states flicker between rows.
    """
    from hmmlearn.hmm import GaussianHMM

    n_rows, n_variables = values.shape
    ridge = PRIOR_WEIGHT * np.eye(n_variables)
    model = GaussianHMM(
        count,
        "full",
        # The 1e-6 keeps a transition possible where no row made it.
        transmat_prior=1 + 1e-6 + settings.stickiness * n_rows / count * np.eye(count),
        means_weight=PRIOR_WEIGHT,
        covars_prior=ridge,
        covars_weight=n_variables + PRIOR_WEIGHT,
        n_iter=settings.iterations,
        params="tmc",  # not the initial probabilities, which one row would make 0 or 1
        init_params="",
    )
    blocks = np.array_split(values, count)
    model.startprob_ = np.full(count, 1 / count)
    model.transmat_ = np.eye(count) * (1 - count / n_rows) + 1 / n_rows
    model.means_ = np.array([block.mean(axis=0) for block in blocks])
    model.covars_ = np.array([np.cov(block.T) + ridge for block in blocks])
    return model


METHOD = Method(
    HmmSettings, fit, honours=frozenset({"n_regimes"}), tunes={"stickiness": (1.0, 10.0, 1e3, 1e6)}
)
