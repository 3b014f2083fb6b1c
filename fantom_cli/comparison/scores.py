"""A metric's mean in a row, its mean rank, and its paired difference from another row.

The observations are a row's cases, each with the mean over its seeds, or else its seeds.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fantom_cli.comparison.rows import Row
from fantom_cli.evaluation.ancestral import confidence_interval

LOWER_IS_BETTER = ("shd", "nhd", "ratio", "fallout", "distance", "seconds")
HIGHER_IS_BETTER = (
    "f1",
    "accuracy",
    "recall",
    "precision",
    "auroc",
    "auprc",
    "sensitivity",
    "loglik",
)
SHARES = ("f1", "accuracy", "recall", "precision", "auroc", "auprc", "sensitivity", "fallout")
OF_THE_PARTITION = ("regime_accuracy", "n_regimes")

Runs = Mapping[tuple[str, str], float]  # by case and seed


@dataclass(frozen=True)
class Estimate:
    count: int
    mean: float
    deviation: float | None = None  # the sample's, from two values on
    interval: tuple[float, float] | None = None  # 95%, of the mean
    p_value: float | None = None  # of differences, by Wilcoxon's signed-rank test


def metric_range(metric: str) -> tuple[float, float]:
    if metric.endswith((*SHARES, "nhd")):
        return 0, 1
    if metric.endswith(LOWER_IS_BETTER) or metric.startswith("n_"):
        return 0, np.inf
    return -np.inf, np.inf


def estimate(values: Sequence[float], low: float, high: float) -> Estimate | None:
    """The interval is cut to [low, high], unless a value shows that this is not the range."""
    if len(values) < 2:
        return Estimate(1, values[0]) if values else None
    array = np.array(values)
    spread = float(array.std(ddof=1))
    start, end = confidence_interval(array)
    if low <= array.min() and array.max() <= high:
        start, end = max(start, low), min(end, high)
    return Estimate(len(array), float(array.mean()), spread, (start, end))


def by_run(row: Row, metric: str) -> Runs:
    """A method earns nothing for regimes that it was handed."""
    return {
        key: trial.metrics[metric]
        for key, trial in row.trials.items()
        if metric in trial.metrics and not (trial.given and metric in OF_THE_PARTITION)
    }


def _observations(row: Row, runs: Runs) -> list[float]:
    """Seeds of one case are no independent evidence of how a method does on the next."""
    found: dict[str, list[float]] = {}
    by_case = row.n_cases > 1
    for (case, seed), value in runs.items():
        found.setdefault(case if by_case else seed, []).append(value)
    return [sum(own) / len(own) for own in found.values()]


def mean_of(row: Row, metric: str) -> Estimate | None:
    return estimate(_observations(row, by_run(row, metric)), *metric_range(metric))


def difference(row: Row, reference: Row, metric: str) -> Estimate | None:
    """Over the runs in which both have the score, and saw the same data as far as is recorded."""
    ours, theirs = by_run(row, metric), by_run(reference, metric)

    def paired(key: tuple[str, str]) -> bool:
        hashes = {other.trials[key].record.get("data_hash") for other in (row, reference)}
        return len(hashes - {None}) < 2

    gaps = _observations(row, {k: ours[k] - theirs[k] for k in ours if k in theirs and paired(k)})
    low, high = metric_range(metric)
    if (found := estimate(gaps, low - high, high - low)) is None or found.count < 2:
        return found
    from scipy.stats import wilcoxon

    return replace(found, p_value=float(wilcoxon(gaps).pvalue) if any(gaps) else 1.0)


def _rivals(rows: Sequence[Row], metric: str, is_objective: bool) -> list[list[Row]]:
    """On each data, the rows that have the score or failed. It must have a known direction."""
    found: dict[tuple[str, ...], list[Row]] = {}
    if is_objective or metric.endswith(LOWER_IS_BETTER + HIGHER_IS_BETTER):
        for row in rows:
            if by_run(row, metric) or not row.n_finished:
                found.setdefault(row.data, []).append(row)
    return [own for own in found.values() if len(own) > 1]


def best_rows(rows: Sequence[Row], metric: str, is_objective: bool = False) -> set[Row]:
    best, pick = set(), min if metric.endswith(LOWER_IS_BETTER) else max
    for rivals in _rivals(rows, metric, is_objective):
        means = {row: found.mean for row in rivals if (found := mean_of(row, metric))}
        if len(means) > 1:
            top = pick(means.values())
            best |= {row for row in means if np.isclose(means[row], top, rtol=1e-12, atol=0)}
    return best


def mean_ranks(rows: Sequence[Row], metric: str, is_objective: bool = False) -> dict[Row, float]:
    """Over the runs that all of a data's rows attempted (Demšar, 2006). A failure ranks last."""
    ranks: dict[Row, float] = {}
    for rivals in _rivals(rows, metric, is_objective):
        runs = [by_run(row, metric) for row in rivals]
        scored = dict.fromkeys(key for own in runs for key in own)
        if shared := [key for key in scored if all(key in row.trials for row in rivals)]:
            scores = pd.DataFrame([[own.get(key) for own in runs] for key in shared], dtype=float)
            rising = metric.endswith(LOWER_IS_BETTER)
            places = scores.rank(axis=1, ascending=rising, na_option="bottom")
            by_case = places.groupby(np.array([case for case, _ in shared])).mean()
            ranks |= dict(zip(rivals, by_case.mean(), strict=True))
    return ranks
