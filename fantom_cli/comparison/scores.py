"""The mean of a metric over a row's seeds, and its paired difference from another row."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fantom_cli.comparison.rows import Row
from fantom_cli.evaluation.ancestral import confidence_interval

LOWER_IS_BETTER = ("shd", "nhd", "ratio", "fallout", "distance", "seconds")
HIGHER_IS_BETTER = ("f1", "accuracy", "recall", "sensitivity", "loglik")
OF_THE_PARTITION = ("regime_accuracy", "n_regimes")


@dataclass(frozen=True)
class Estimate:
    count: int
    mean: float
    deviation: float | None = None  # the sample's, from two values on
    interval: tuple[float, float] | None = None  # 95%, of the mean


def estimate(values: Sequence[float]) -> Estimate | None:
    if len(values) < 2:
        return Estimate(1, values[0]) if values else None
    array = np.array(values)
    spread = float(array.std(ddof=1))
    return Estimate(len(array), float(array.mean()), spread, confidence_interval(array))


def by_seed(row: Row, metric: str) -> dict[str, float]:
    """A method earns nothing for regimes that it was handed."""
    return {
        seed: trial.metrics[metric]
        for seed, trial in row.trials.items()
        if metric in trial.metrics and not (trial.given and metric in OF_THE_PARTITION)
    }


def mean_of(row: Row, metric: str) -> Estimate | None:
    return estimate(list(by_seed(row, metric).values()))


def difference(row: Row, reference: Row, metric: str) -> Estimate | None:
    """Over the seeds at which both have the score, and saw the same data as far as is recorded."""
    ours, theirs = by_seed(row, metric), by_seed(reference, metric)

    def paired(seed: str) -> bool:
        hashes = {other.trials[seed].record.get("data_hash") for other in (row, reference)}
        return len(hashes - {None}) < 2

    return estimate([ours[s] - theirs[s] for s in ours if s in theirs and paired(s)])


def best_rows(rows: Sequence[Row], metric: str, is_objective: bool = False) -> set[Row]:
    """On each data with two scores or more. A metric of unknown direction has no best."""
    lower = metric.endswith(LOWER_IS_BETTER)
    if not (lower or is_objective or metric.endswith(HIGHER_IS_BETTER)):
        return set()
    rivals: dict[tuple[str, ...], dict[Row, float]] = {}
    for row in rows:
        if found := mean_of(row, metric):
            rivals.setdefault(row.data, {})[row] = -found.mean if lower else found.mean
    return {
        row
        for means in rivals.values()
        for row, mean in means.items()
        if len(means) > 1 and np.isclose(mean, max(means.values()), rtol=1e-12, atol=0)
    }
