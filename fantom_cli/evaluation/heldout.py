"""A score that needs no truth: how well the found graphs and regimes predict unseen rows."""

import math

import numpy as np

from fantom_cli.core.result import Result
from fantom_cli.core.series import Series, standardised
from fantom_cli.evaluation.matching import labels_in_time_order
from fantom_cli.evaluation.mechanisms import (
    HeldOut,
    block_folds,
    found_parents,
    parent_values,
    refit,
    sample_rows,
    scored_rows,
    varying,
)

MIN_ROWS = 20


def heldout_loglik(series: Series, result: Result) -> float:
    """Mean log-density of a standardised row given its past, in nats. Higher is better.

    NaN for a method without a graph, or with too few rows.
    """
    if not result.run.get("has_graph", True):
        return math.nan
    labels = labels_in_time_order(result, series)
    series, max_lag = varying(series), result.run["max_lag"]
    # The rows depend on the data alone, so that all methods are scored on the same ones.
    limit = int(np.clip(120_000 // max(1, series.n_variables), 2_000, 8_000))
    rows = sample_rows(scored_rows(series, max_lag), limit)
    if len(rows) < MIN_ROWS or not series.n_variables:
        return math.nan
    targets, folds, total = standardised(series.values[rows]), block_folds(len(rows)), 0.0
    for regime in np.unique(labels[rows]):
        parents = found_parents(result, regime, series.names)
        for target, own in zip(targets.T, parents, strict=True):
            if (seen := (labels[rows] == regime) & ~np.isnan(target)).any():
                # An unread parent stands at its mean, so every graph is scored on the same cells.
                inputs = np.nan_to_num(parent_values(series, rows[seen], own))
                total += _log_density(refit(inputs, target[seen], folds[seen])).sum()
    return float(total / len(rows) + _label_loglik(labels))


def _log_density(fit: HeldOut) -> np.ndarray:
    """Student's t with 4 degrees of freedom, whose mean absolute value is its scale."""
    return np.log(0.375 / fit.scale) - 2.5 * np.log1p((fit.residual / fit.scale) ** 2 / 4)


def _label_loglik(labels: np.ndarray) -> float:
    """Per row, under a Markov chain. Without it, labels that follow the noise would win."""
    regimes, index = np.unique(labels, return_inverse=True)
    steps = np.bincount(index[:-1] * len(regimes) + index[1:], minlength=len(regimes) ** 2)
    steps = steps.reshape(len(regimes), -1)
    chances = steps / np.maximum(steps.sum(axis=1, keepdims=True), 1)
    return float(steps[steps > 0] @ np.log(chances[steps > 0]) / len(labels))
