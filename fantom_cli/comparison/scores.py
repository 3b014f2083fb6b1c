"""Means, intervals, ranks and paired differences, for the tables of sweeps and of the papers.

`runs` has a line for each run, with its `row` in the table, its `case`, `seed`, `status` and
`metrics`, and whether it was `given` the true regimes. A cell is one metric of one row.
"""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

# These match the end of a metric's name.
SHARES = ("f1", "accuracy", "recall", "precision", "auroc", "auprc", "sensitivity")
LOWER_IS_BETTER = ("shd", "nhd", "ratio", "fallout", "distance", "seconds")
HIGHER_IS_BETTER = (*SHARES, "loglik")

OF_THE_PARTITION = ("regime_accuracy", "n_regimes")
CELL = ["row", "metric"]


def gaps_of(statuses: Iterable[str]) -> Counter[str]:
    """How the runs without a result ended."""
    return Counter(status.replace("_", " ") for status in statuses if status != "finished")


def runs_text(statuses: Sequence[str]) -> str:
    gaps = gaps_of(statuses)
    listed = ", ".join(f"{count} {status}" for status, count in gaps.items())
    finished = len(statuses) - gaps.total()
    return f"{finished} of {len(statuses)} ({listed})" if gaps else str(finished)


def scores_of(runs: pd.DataFrame, metrics: Sequence[str]) -> pd.DataFrame:
    """A line for each run and metric, whose `value` is NaN where the run lacks it.

    The `unit` of observation is the case in a row of several cases, and otherwise the seed. Seeds
    of one case are no independent evidence of how a method does on the next.
    """
    is_suite = runs.groupby("row")["case"].transform("nunique") > 1
    runs = runs.assign(unit=runs["case"].where(is_suite, runs["seed"]))
    scores = runs.merge(pd.DataFrame({"metric": metrics}), how="cross")
    scores["finished"] = scores["status"] == "finished"
    # A method earns nothing for regimes that it was handed.
    scores["given"] &= scores["metric"].isin(OF_THE_PARTITION)
    values = pd.Series(map(dict.get, scores["metrics"], scores["metric"]), dtype=float)
    return scores.assign(value=values.mask(scores["given"]))


def summarise(scores: pd.DataFrame, are_differences: bool = False) -> pd.DataFrame:
    """By cell: the `mean` and `deviation` of its `count` units, and Student's 95% interval.

    The interval, `low` to `high`, is cut to the metric's range, unless a value lies outside that.
    Differences also get the `p_value` of Wilcoxon's signed-rank test.
    """
    from scipy.special import stdtrit

    units = scores.groupby([*CELL, "unit"], sort=False)["value"].mean().groupby(CELL, sort=False)
    cells = scores.groupby(CELL, sort=False).agg(
        runs=("value", "count"),
        finished=("finished", "sum"),
        planned=("finished", "size"),
        cases=("case", "nunique"),
        given=("given", "any"),
    )
    cells = cells.assign(mean=units.mean(), deviation=units.std(), count=units.count())
    low, high = np.reshape([_range(metric) for _, metric in cells.index], (-1, 2)).T
    if are_differences:
        low, high = low - high, high - low
        cells["p_value"] = units.agg(_signed_rank_p_value)
    in_range = (low <= units.min()) & (units.max() <= high)
    margin = stdtrit(cells["count"] - 1.0, 0.975) * cells["deviation"] / np.sqrt(cells["count"])
    cells["low"] = np.maximum(cells["mean"] - margin, np.where(in_range, low, -np.inf))
    cells["high"] = np.minimum(cells["mean"] + margin, np.where(in_range, high, np.inf))
    return cells


def _range(metric: str) -> tuple[float, float]:
    if metric.endswith((*SHARES, "fallout", "nhd")):
        return 0, 1
    if metric.endswith(LOWER_IS_BETTER) or metric.startswith("n_"):
        return 0, np.inf
    return -np.inf, np.inf


def _signed_rank_p_value(differences: pd.Series) -> float:
    if len(differences := differences.dropna()) < 2:
        return np.nan
    from scipy.stats import wilcoxon  # late, as it is slow to load

    return wilcoxon(differences).pvalue if differences.any() else 1.0


def differences(scores: pd.DataFrame, references: dict[int, int]) -> pd.DataFrame:
    """By cell: a row minus its reference, over the runs whose `data_hash` does not differ."""
    run = ["metric", "case", "seed"]
    theirs = scores[["row", *run, "value", "data_hash"]].rename(columns={"row": "reference"})
    pairs = scores.assign(reference=[references.get(row, -1) for row in scores["row"]])
    pairs = pairs.merge(theirs, "left", on=["reference", *run], suffixes=("", "_theirs"))
    hashes = pairs[["data_hash", "data_hash_theirs"]]
    same_data = (hashes == "").any(axis=1) | (pairs["data_hash"] == pairs["data_hash_theirs"])
    pairs["value"] = (pairs["value"] - pairs["value_theirs"]).where(same_data)
    return summarise(pairs, are_differences=True)


def rivals(scores: pd.DataFrame, objectives: Sequence[str]) -> pd.DataFrame:
    """The scores that can be set against others on the same `data`, turned so that more is better.

    A row takes part if it has the score or has failed. The metric needs a known direction.
    """
    metric, cell = scores["metric"], scores.groupby(CELL)
    is_directed = metric.str.endswith(LOWER_IS_BETTER + HIGHER_IS_BETTER) | metric.isin(objectives)
    takes_part = (cell["value"].transform("count") > 0) | ~cell["finished"].transform("any")
    merit = scores["value"].mask(metric.str.endswith(LOWER_IS_BETTER), -scores["value"])
    scores = scores.assign(value=merit)[is_directed & takes_part]
    scores = scores.assign(n_rivals=scores.groupby(["data", "metric"])["row"].transform("nunique"))
    return scores[scores["n_rivals"] > 1]


def best_cells(rivals: pd.DataFrame) -> pd.Series:
    """By cell: whether no other row on its data has a better mean, and one has a mean at all."""
    means = rivals.groupby(["data", *CELL, "unit"])["value"].mean().groupby(["data", *CELL]).mean()
    on_data = means.groupby(["data", "metric"])
    is_top = np.isclose(means, on_data.transform("max"), rtol=1e-12, atol=0)
    return ((on_data.transform("count") > 1) & is_top).droplevel("data")


def mean_ranks(rivals: pd.DataFrame) -> pd.Series:
    """By cell, over the runs that all rivals attempted (Demšar, 2006). A failure ranks last."""
    run = rivals.groupby(["data", "metric", "case", "seed"])["value"]
    is_shared = (run.transform("size") == rivals["n_rivals"]) & (run.transform("count") > 0)
    ranked = rivals.assign(rank=run.rank(ascending=False, na_option="bottom"))[is_shared]
    return ranked.groupby([*CELL, "case"])["rank"].mean().groupby(CELL).mean()
