"""How the regimes split as their count rises, and how clear the choice of the count was."""

from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from fantom_cli.core.result import Result
from fantom_cli.report.style import regime_colour

_STEPS = 400  # of a strip, so that its size does not grow with the switches
_CLOSE = 0.9  # of the best score, from which another count is a fair reading too

Strip = list[tuple[str, int]]  # colours, each with its width


def strips(result: Result) -> dict[int, Strip]:
    """For each count. A state keeps the colour of the one it overlaps at the neighbouring count."""
    if (table := result.tables.get("regime_partitions")) is None:
        return {}
    states = {len(set(rows["state"])): _sampled(rows) for _, rows in table.groupby("n_regimes")}
    shown = min(states, key=lambda count: abs(count - result.segments["regime"].nunique()))
    finer, coarser = [n for n in states if n > shown], [n for n in states if n < shown]
    for counts in ([shown, *finer], [shown, *coarser[::-1]]):
        for known, count in pairwise(counts):
            states[count] = _matched(states[count], states[known], max(states))
    return {count: _runs(labels) for count, labels in states.items()}


def near_counts(result: Result) -> list[int]:
    """The other counts of regimes that would fit about as well, unless the user gave the count."""
    table = result.tables.get("regime_counts")
    if table is None or "score" not in table or result.run["config"].get("n_regimes"):
        return []
    chosen, top = table["chosen"].astype(bool), table["score"].max()
    is_close = (table["score"] >= _CLOSE * top) & (table["score"][chosen].max() == top > 0)
    return table.loc[(is_close | table.get("near", False)) & ~chosen, "n_regimes"].tolist()


def clarity(result: Result) -> str:
    table = result.tables.get("regime_counts")
    if table is None or "score" not in table or len(table) < 2:
        return ""
    (best, top), (other, second) = table.nlargest(2, "score")[["n_regimes", "score"]].to_numpy()
    if len(chosen := table.loc[table["chosen"].astype(bool), "n_regimes"]) and best not in {
        *chosen
    }:
        return (
            f"The search that proposes partitions, which sees no graph, favours {best:.0f}. "
            f"This page shows {chosen.iloc[0]}: a count that was asked for, or that the fitted "
            "mechanisms support, goes first."
        )
    if best == 1:
        return (
            f"No partition pays for itself: the best falls {-second:,.0f} nats short of one regime."
        )
    if other == 1:
        return f"The data favour {best:.0f} regimes, by {top:,.0f} nats. No other count pays."
    verdict = "The choice is close" if near_counts(result) else "The choice is clear"
    return (
        f"{verdict}: {best:.0f} regimes have the most evidence, and {other:.0f} reach "
        f"{second / top:.0%} of it."
    )


def _sampled(segments: pd.DataFrame) -> np.ndarray:
    ends = segments["rows"].to_numpy().cumsum()
    middles = (np.arange(_STEPS) + 0.5) * ends[-1] / _STEPS
    return segments["state"].to_numpy()[np.searchsorted(ends, middles, side="right")]


def _matched(states: np.ndarray, known: np.ndarray, n_colours: int) -> np.ndarray:
    overlap = np.zeros((states.max() + 1, n_colours))
    np.add.at(overlap, (states, known), 1)
    return linear_sum_assignment(overlap, maximize=True)[1][states]


def _runs(states: np.ndarray) -> Strip:
    starts = np.flatnonzero(np.diff(states, prepend=-1))
    widths = np.diff(starts, append=len(states))
    return [(regime_colour(states[at]), int(n)) for at, n in zip(starts, widths, strict=True)]
