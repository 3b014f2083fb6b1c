"""The evidence for each count of regimes, and how the regimes split as the count rises."""

from itertools import groupby, pairwise

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from fantom_cli.core.result import Result

_STEPS = 400  # of a strip, so that its size does not grow with the switches
_CLOSE = 0.9  # of the best score, from which another count is a fair reading too


def near_counts(result: Result) -> list[int]:
    """The other counts of regimes that would fit about as well, unless the user gave the count."""
    table = result.tables.get("regime_counts")
    if table is None or "score" not in table or result.run["config"].get("n_regimes"):
        return []
    chosen, top = table["chosen"].astype(bool), table["score"].max()
    is_close = (table["score"] >= _CLOSE * top) & (table["score"][chosen].max() == top > 0)
    return table.loc[(is_close | table.get("near", False)) & ~chosen, "n_regimes"].tolist()


def counts_table(result: Result) -> pd.DataFrame:
    """`regime_counts.csv`, with the figure that ranks the counts as their `evidence`."""
    table = result.tables.get("regime_counts")
    if table is None or table.empty:
        return pd.DataFrame()
    evidence = table.get("score", table["evidence"]).astype(float)
    evidence = evidence.where(np.isfinite(evidence))
    behind, strips = evidence.max() - evidence, _strips(result)
    table = table.assign(evidence=evidence, behind=behind, share=1 - behind / (behind.max() or 1))
    return table.assign(strip=[strips.get(n) for n in table["n_regimes"]]).sort_values("n_regimes")


def _strips(result: Result) -> dict[int, list[tuple[int, int]]]:
    """For each count, its partition as runs: a state and its width.

    A state has the number of the one that it overlaps at the neighbouring count.
    """
    if (table := result.tables.get("regime_partitions")) is None:
        return {}
    states = {}
    for _, segments in table.groupby("n_regimes"):
        ends = segments["rows"].to_numpy().cumsum()
        sampled = np.searchsorted(ends, (np.arange(_STEPS) + 0.5) * ends[-1] / _STEPS, side="right")
        states[segments["state"].nunique()] = segments["state"].to_numpy()[sampled]
    shown = min(states, key=lambda count: abs(count - result.segments["regime"].nunique()))
    finer, coarser = [n for n in states if n > shown], [n for n in states if n < shown]
    for known, count in [*pairwise([shown, *finer]), *pairwise([shown, *coarser[::-1]])]:
        overlap = np.zeros((states[count].max() + 1, max(states)))
        np.add.at(overlap, (states[count], states[known]), 1)
        states[count] = linear_sum_assignment(overlap, maximize=True)[1][states[count]]
    return {
        count: [(state, len(list(run))) for state, run in groupby(labels.tolist())]
        for count, labels in states.items()
    }
