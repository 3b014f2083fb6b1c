"""Refits each variable on its found parents, in one way for every method, on held-out rows."""

from heapq import nlargest
from typing import NamedTuple

import numpy as np
import pandas as pd

from fantom_cli.core.graph import strongest_acyclic
from fantom_cli.core.result import Result
from fantom_cli.core.series import Series, standardised
from fantom_cli.evaluation.matching import labels_in_time_order

FOLDS = 5
MAX_PARENTS = 24  # the strongest; more would make the refit slow
MIXED_FEATURES = 12  # bends of random mixtures of the parents, which stand for their interactions
LINEAR_PENALTY, BEND_PENALTY, SCALE_PENALTY = 0.1, 5.0, 100.0  # of the ridge regressions
MIN_SCALE = 1e-3  # of a standardised column, so that a flat stretch has a finite density
BLOCK_ROWS = 200  # a long series is sampled in blocks of this length
NEEDED_HISTORY = 10  # unbroken rows before a scored row, at most
MIN_SCORED_ROWS = 20

Parent = tuple[int, int]  # (lag, cause)


class HeldOut(NamedTuple):
    """(rows,) each, from the fit that did not see the row."""

    residual: np.ndarray
    scale: np.ndarray  # the expected absolute residual


def heldout_loglik(series: Series, result: Result) -> float:
    """Mean log-density of a standardised row given its past, in nats. Higher is better.

    NaN for a method without a graph, or with too few rows.
    """
    if not result.run.get("has_graph", True):
        return np.nan
    labels = labels_in_time_order(result, series)
    series, max_lag = varying(series), result.run["max_lag"]
    # The rows depend on the data alone, so that all methods are scored on the same ones.
    limit = int(np.clip(120_000 // max(1, series.n_variables), 2_000, 8_000))
    rows = sample_rows(scored_rows(series, max_lag), limit)
    if len(rows) < MIN_SCORED_ROWS or not series.n_variables:
        return np.nan
    targets, folds, total = standardised(series.values[rows]), block_folds(len(rows)), 0.0
    for regime in np.unique(labels[rows]):
        graph = found_parents(result, regime, series.names)
        for target, parents in zip(targets.T, graph, strict=True):
            if (seen := (labels[rows] == regime) & ~np.isnan(target)).any():
                # A missing parent takes its mean, so every graph is scored on the same cells.
                inputs = np.nan_to_num(parent_values(series, rows[seen], parents))
                residual, scale = refit(inputs, target[seen], folds[seen])
                # Student's t with 4 degrees of freedom, whose mean absolute value is its scale.
                total += (np.log(0.375 / scale) - 2.5 * np.log1p((residual / scale) ** 2 / 4)).sum()
    return float(total / len(rows) + _label_loglik(labels))


def _label_loglik(labels: np.ndarray) -> float:
    """The mean log-probability under a Markov chain. It penalises labels that follow the noise."""
    regimes, index = np.unique(labels, return_inverse=True)
    steps = np.bincount(index[:-1] * len(regimes) + index[1:], minlength=len(regimes) ** 2)
    steps = steps.reshape(len(regimes), -1)
    chances = steps / np.maximum(steps.sum(axis=1, keepdims=True), 1)
    return float(steps[steps > 0] @ np.log(chances[steps > 0]) / len(labels))


def varying(series: Series) -> Series:
    """The series without its flat or empty columns, which no method is given either."""
    spans = np.fmax.reduce(series.values, axis=0) - np.fmin.reduce(series.values, axis=0)
    if (spans > 0).all():
        return series
    return series.select([name for name, span in zip(series.names, spans, strict=True) if span > 0])


def sample_rows(rows: np.ndarray, limit: int) -> np.ndarray:
    """At most about `limit` of the rows, in evenly spread blocks that keep neighbours together."""
    if len(rows) <= limit:
        return rows
    starts = np.linspace(0, len(rows) - BLOCK_ROWS, max(1, limit // BLOCK_ROWS)).astype(int)
    return rows[(starts[:, None] + np.arange(BLOCK_ROWS)).ravel()]


def block_folds(n_rows: int) -> np.ndarray:
    """(rows,) folds in forty alternating blocks, so that neighbours are held out together."""
    return np.arange(n_rows) * (8 * FOLDS) // n_rows % FOLDS


def scored_rows(series: Series, max_lag: int) -> np.ndarray:
    """The rows with no break in their recent past. Empty cells and long delays exclude none."""
    return series.without_gaps().usable_rows(min(max_lag, NEEDED_HISTORY))


def found_parents(result: Result, regime: int, names: tuple[str, ...]) -> list[list[Parent]]:
    """For each variable, its strongest parents in the order of their lags.

    Lag 0 is made acyclic, since a cycle would let two variables each predict the other. A summary
    edge stands for every lag, and a summary graph for every self-lag, which it cannot show.
    """
    index = {name: column for column, name in enumerate(names)}
    edges = result.edges[result.edges["regime"] == regime]
    edges = edges[edges["cause"].isin(names) & edges["effect"].isin(names)]
    ranks = edges["score"].astype(float).rank(na_option="top")
    ranks = ranks + len(edges) * (edges["kind"] == "directed")
    every_lag = range(result.run["max_lag"] + 1)
    self_lags = every_lag[1:] if result.run.get("summary") else ()
    ranked = [{(lag, column): np.inf for lag in self_lags} for column in range(len(names))]
    present = np.zeros((len(names), len(names)))
    causes, effects = edges["cause"].map(index), edges["effect"].map(index)
    for cause, effect, edge_lag, rank in zip(causes, effects, edges["lag"], ranks, strict=True):
        for lag in every_lag if pd.isna(edge_lag) else [int(edge_lag)]:
            if lag:
                ranked[effect][lag, cause] = rank
            else:
                present[cause, effect] = rank
    for cause, effect in np.argwhere(strongest_acyclic(present, present > 0)).tolist():
        ranked[effect][0, cause] = present[cause, effect]
    strongest = (nlargest(MAX_PARENTS, sorted(rank), key=rank.__getitem__) for rank in ranked)
    return [sorted(parents) for parents in strongest]


def parent_values(series: Series, rows: np.ndarray, parents: list[Parent]) -> np.ndarray:
    """(rows, parents), standardised. NaN where a cell is empty or lies before a break."""
    lags, causes = np.array(parents, dtype=int).reshape(-1, 2).T
    starts = np.array([0, *sorted(series.breaks)])
    first = starts[np.searchsorted(starts, rows, side="right") - 1, None]
    earlier = rows[:, None] - lags
    values = np.where(earlier >= first, series.values[earlier.clip(0), causes], np.nan)
    return standardised(values).clip(-8, 8)


def _features(parents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A constant, the parents, bends of each and bends of random mixtures; and their penalties."""
    n_rows, n_parents = parents.shape
    n_mixed = MIXED_FEATURES if n_parents > 1 else 0
    mixing = np.random.default_rng(0).normal(size=(n_parents, n_mixed)) / max(1, n_parents) ** 0.5
    bends = np.hstack([np.tanh(2 * parents), np.abs(parents), np.abs(parents @ mixing)])
    features = np.hstack([np.ones((n_rows, 1)), parents, bends - bends.mean(axis=0)])
    penalties = np.repeat([1e-6, LINEAR_PENALTY, BEND_PENALTY], [1, n_parents, bends.shape[1]])
    return features, penalties


def refit(parents: np.ndarray, target: np.ndarray, folds: np.ndarray) -> HeldOut:
    """Cross-validate a ridge regression for the mean, and one for the size of what it leaves."""
    features, penalties = _features(parents)
    train = (folds[:, None] != np.arange(FOLDS)).astype(float)  # (rows, folds)
    parts = np.stack([(part := features[folds == fold]).T @ part for fold in range(FOLDS)])
    grams = parts.sum(axis=0) - parts

    def predict(inverses: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return features @ (inverses @ ((targets * train).T @ features)[..., None])[..., 0].T

    inverses = np.linalg.inv(grams + np.diag(penalties))
    residuals = target[:, None] - predict(inverses, target[:, None])
    # Errors on fitted rows are smaller than those on new rows, the more so with few rows.
    counts, freedom = train.sum(axis=0), (inverses * grams).sum(axis=(1, 2))
    sizes = np.abs(residuals) * (counts + 1) / np.maximum(counts - freedom, 1)
    typical = np.where(counts > 1, (sizes * train).sum(axis=0) / np.maximum(counts, 1), 1.0)
    stiff = np.linalg.inv(grams + SCALE_PENALTY * np.eye(len(penalties)))
    scales = np.maximum(typical + predict(stiff, sizes - typical), typical / 4)
    held_out = np.arange(len(target)), folds
    return HeldOut(residuals[held_out], np.maximum(scales[held_out], MIN_SCALE))
