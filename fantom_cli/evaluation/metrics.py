"""Scores a result against the truth. docs/metrics.md defines every number."""

from collections.abc import Callable, Hashable

from fantom_cli.core.dataset import Truth
from fantom_cli.core.result import Result
from fantom_cli.core.series import Series
from fantom_cli.evaluation.edge_sets import (
    Edge,
    align,
    found_edges,
    has_lags,
    summarise,
    true_edges,
)
from fantom_cli.evaluation.matching import labels_in_time_order, match_regimes
from fantom_cli.evaluation.ranking import ranking_scores

Sides = list[tuple[set[Edge], set[Edge]]]  # (found, true) for each block


def score_series(result: Result, truth: Truth, series: Series) -> dict[str, float]:
    """Every metric that the truth and the method's output allow, and no other."""
    metrics: dict[str, float] = {}
    if truth.edges is not None and result.run.get("has_graph", True):
        if truth.complete and has_lags(result, truth):
            metrics |= _lag_scores(result, truth, series)
        metrics |= _summary_scores(result, truth)
    if truth.regimes is not None and (truth.regimes >= 0).any():
        labels = labels_in_time_order(result, series)
        metrics["regime_accuracy"] = match_regimes(labels, truth.regimes)[1]
    return metrics


def _lag_scores(result: Result, truth: Truth, series: Series) -> dict[str, float]:
    sides = [(block.found, block.true) for block in align(result, truth, series)]
    instantaneous = _keep(sides, lambda edge: edge.lag == 0)
    lagged = _keep(sides, lambda edge: edge.lag != 0)
    lags = [edge.lag or 0 for found, true in lagged for edge in found | true]
    n_lags = max(1, result.run.get("max_lag") or 0, *lags)
    cells = (len(sides) * len(result.variables)) ** 2
    return {
        **_scores("inst", instantaneous, cells, _unordered_pair),
        **_scores("lag", lagged, cells * n_lags, _cell),
    }


def _summary_scores(result: Result, truth: Truth) -> dict[str, float]:
    found = summarise(found_edges(result).values())
    true = summarise(true_edges(truth, result.variables).values())
    unknown = set(truth.unknown)
    found, true = ({edge for edge in side if edge[:2] not in unknown} for side in (found, true))
    scores = {"summary_recall": len(found & true) / len(true)} if true else {}
    if not truth.complete:  # a found edge that a partial truth does not list may well be real
        return scores
    scores |= _scores("summary", [(found, true)], len(result.variables) ** 2, _unordered_pair)
    if true:
        ours, theirs = (set(map(_unordered_pair, side)) for side in (found, true))
        scores["skeleton_f1"] = 2 * len(ours & theirs) / (len(ours) + len(theirs))
        scores["summary_precision"] = len(found & true) / max(1, len(found))
    return scores | ranking_scores(result, {(edge.cause, edge.effect) for edge in true}, unknown)


def _scores(
    prefix: str, sides: Sides, cells: int, place: Callable[[Edge], Hashable]
) -> dict[str, float]:
    """`place` says which wrong edges are one and the same mistake to the SHD."""
    wrong = [found ^ true for found, true in sides]
    differing = sum(map(len, wrong))
    ratio = differing / max(1, sum(len(found) + len(true) for found, true in sides))
    scores = {
        f"{prefix}_shd": sum(len(set(map(place, edges))) for edges in wrong),
        f"{prefix}_f1": 1 - ratio,
        f"{prefix}_nhd": min(1.0, differing / max(1, cells)),
        f"{prefix}_ratio": ratio,
    }
    if not any(true for _, true in sides):  # F1 would reward a method that can find no such edge
        del scores[f"{prefix}_f1"], scores[f"{prefix}_ratio"]
    return scores


def _keep(sides: Sides, wanted: Callable[[Edge], bool]) -> Sides:
    return [(set(filter(wanted, found)), set(filter(wanted, true))) for found, true in sides]


def _unordered_pair(edge: Edge) -> Hashable:
    return frozenset((edge.cause, edge.effect))


def _cell(edge: Edge) -> Hashable:
    return edge.cause, edge.effect, edge.lag
