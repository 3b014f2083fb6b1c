"""How well a method's scores rank the true links, whatever its threshold."""

from itertools import permutations

import pandas as pd

from fantom_cli.core.result import Result

Pairs = set[tuple[str, str]]  # of a cause and its effect


def ranking_scores(result: Result, true: Pairs, unknown: Pairs) -> dict[str, float]:
    """AUROC and average precision of each pair's highest score. One without any ranks last."""
    pairs = [pair for pair in permutations(result.variables, 2) if pair not in unknown]
    if not 0 < len(true) < len(pairs):
        return {}
    highest = result.scores.groupby(["cause", "effect"])["score"].max()
    scores = highest.reindex(pd.MultiIndex.from_tuples(pairs)).fillna(min(0, highest.min()))
    is_true = [pair in true for pair in pairs]
    # From ranks, since scikit-learn takes longer to load than a small run to fit.
    beaten = scores.rank()[is_true].mean() - (len(true) + 1) / 2
    hits, claims = (own.rank(method="max", ascending=False) for own in (scores[is_true], scores))
    return {
        "summary_auroc": beaten / (len(pairs) - len(true)),
        "summary_auprc": (hits / claims[is_true]).mean(),
    }
