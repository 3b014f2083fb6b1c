"""Scores a result against the truth. docs/metrics.md defines every number."""

from itertools import permutations

import pandas as pd

from fantom_cli.core.dataset import Truth
from fantom_cli.core.result import Result
from fantom_cli.core.series import Series
from fantom_cli.evaluation import edge_sets
from fantom_cli.evaluation.edge_sets import Edge, found_edges, summarise, true_edges
from fantom_cli.evaluation.matching import labels_in_time_order, match_regimes

Sides = list[tuple[set[Edge], set[Edge]]]  # (found, true) for each pair of regimes
Pairs = set[tuple[str, str]]  # of a cause and its effect


def score_series(result: Result, truth: Truth, series: Series) -> dict[str, float]:
    """Every metric that the truth and the method's output allow, and no other."""
    metrics: dict[str, float] = {}
    if truth.edges is not None and result.run.get("has_graph", True):
        if truth.complete and edge_sets.has_lags(result, truth):
            metrics |= _lag_scores(result, truth, series)
        metrics |= _summary_scores(result, truth)
    if truth.regimes is not None and (truth.regimes >= 0).any():
        labels = labels_in_time_order(result, series)
        metrics["regime_accuracy"] = match_regimes(labels, truth.regimes)[1]
    return metrics


def _lag_scores(result: Result, truth: Truth, series: Series) -> dict[str, float]:
    blocks = edge_sets.align(result, truth, series)
    lagged = [({e for e in b.found if e.lag}, {e for e in b.true if e.lag}) for b in blocks]
    instantaneous = [(b.found - x, b.true - y) for b, (x, y) in zip(blocks, lagged, strict=True)]
    lags = [edge.lag or 0 for found, true in lagged for edge in found | true]
    n_lags = max(1, result.run.get("max_lag") or 0, *lags)
    cells = (len(blocks) * len(result.variables)) ** 2
    return _scores("inst", instantaneous, cells) | _scores("lag", lagged, cells * n_lags)


def _summary_scores(result: Result, truth: Truth) -> dict[str, float]:
    found = summarise(found_edges(result).values())
    true = summarise(true_edges(truth, result.variables).values())
    unknown = set(truth.unknown)
    found, true = ({edge for edge in side if edge[:2] not in unknown} for side in (found, true))
    scores = {"summary_recall": len(found & true) / len(true)} if true else {}
    if not truth.complete:  # a found edge that a partial truth does not list may well be real
        return scores
    scores |= _scores("summary", [(found, true)], len(result.variables) ** 2)
    if true:
        ours, theirs = ({edge.link for edge in side} for side in (found, true))
        scores["skeleton_f1"] = 2 * len(ours & theirs) / (len(ours) + len(theirs))
        scores["summary_precision"] = len(found & true) / max(1, len(found))
    return scores | _ranking_scores(result, {(edge.cause, edge.effect) for edge in true}, unknown)


def _scores(prefix: str, sides: Sides, cells: int) -> dict[str, float]:
    """SHD, NHD, F1 and its ratio. `cells` is the size of the adjacency matrix."""
    wrong = [found ^ true for found, true in sides]
    differing = sum(map(len, wrong))
    ratio = differing / max(1, sum(len(found) + len(true) for found, true in sides))
    scores = {
        f"{prefix}_shd": sum(len({edge.link for edge in edges}) for edges in wrong),
        f"{prefix}_f1": 1 - ratio,
        f"{prefix}_nhd": min(1.0, differing / max(1, cells)),
        f"{prefix}_ratio": ratio,
    }
    if not any(true for _, true in sides):  # F1 would reward a method that can find no such edge
        del scores[f"{prefix}_f1"], scores[f"{prefix}_ratio"]
    return scores


def _ranking_scores(result: Result, true: Pairs, unknown: Pairs) -> dict[str, float]:
    """AUROC and average precision of each pair's highest score. A pair without one ranks last."""
    pairs = [pair for pair in permutations(result.variables, 2) if pair not in unknown]
    if not 0 < len(true) < len(pairs):
        return {}
    highest = result.scores.groupby(["cause", "effect"])["score"].max()
    scores = highest.reindex(pd.MultiIndex.from_tuples(pairs)).fillna(min(0, highest.min()))
    is_true = [pair in true for pair in pairs]
    # Both come from ranks, since scikit-learn takes longer to load than a small run to fit.
    beaten = scores.rank()[is_true].mean() - (len(true) + 1) / 2  # Mann and Whitney's U, per pair
    hits, claims = (s.rank(method="max", ascending=False) for s in (scores[is_true], scores))
    precision = hits / claims[is_true]
    return {"summary_auroc": beaten / (len(pairs) - len(true)), "summary_auprc": precision.mean()}
