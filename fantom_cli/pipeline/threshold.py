"""Choosing the edges again from the stored scores."""

import copy
import math
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from fantom_cli.core.errors import InputError
from fantom_cli.core.graph import strongest_acyclic
from fantom_cli.core.knowledge import ANY
from fantom_cli.core.result import Result, surviving
from fantom_cli.evaluation.diagnostics import diagnose
from fantom_cli.pipeline.graph_warnings import graph_warnings, instantaneous_matrix
from fantom_cli.pipeline.scoring import finish, score_truth
from fantom_cli.store.csv_text import plain

EDGE = ["regime", "cause", "effect", "lag"]
LEFT_OUT = "edges_left_out"  # the table that keeps their kinds and strengths, which scores lack
CHOSEN_AGAIN = "edges_chosen_again"  # the record's flag
GRAPH_FREE_METRICS = ("fit_seconds", "regime_accuracy")


def with_threshold(result: Result, threshold: float) -> Result:
    """Drop the edges that score under `threshold`, and add those that only the old one kept out."""
    if not result.run["has_graph"]:
        raise InputError(f"method={result.run['method']} gives no edges to choose from.")
    if result.has_waves:
        raise InputError("An edge's marks depend on the other edges: fit again with another alpha.")
    if not isinstance(threshold, Real) or not math.isfinite(threshold):
        raise InputError(f"The threshold must be a number, such as 0.9, but is {threshold!r}.")
    scores = result.scores["score"]
    if threshold > max(1, scores.max()):
        raise InputError(
            f"The threshold is {threshold:g}, but the scores run from {scores.min():.3g} to "
            f"{scores.max():.3g}: each is {result.run['score_meaning']}."
        )
    tables = dict(result.tables)
    known = _joined(result.edges, tables.pop(LEFT_OUT, result.edges[:0]))
    if result.run["threshold"] is not None:
        known = _with_added(result, known, threshold)
    known = _in_order(known, result.variables)
    kept = (known["score"] >= threshold) | _required(known, result.run["config"]["require"])
    if not kept.all():
        tables[LEFT_OUT] = plain(known[~kept])

    stale = graph_warnings(result)
    metrics = {name: value for name, value in result.metrics.items() if name in GRAPH_FREE_METRICS}
    changed = replace(result, edges=plain(known[kept]), metrics=metrics, tables=tables)
    changed.run = copy.deepcopy(result.run)
    if result.run["threshold"] is not None:
        changed.run["threshold"] = float(threshold)
    changed.run["notes"].append(f"The edges were chosen again at a threshold of {threshold:g}.")
    changed.run["warnings"] = [text for text in result.warnings if text not in stale]
    changed.run["warnings"] += graph_warnings(changed)
    changed.run["id"] += f"-at-{threshold:g}"
    changed.run[CHOSEN_AGAIN] = True
    changed.run["key"] = None  # no longer what these settings give, so no sweep may reuse it
    changed.tables.pop("residuals", None)  # of the old graph
    if changed.series is not None:
        with surviving(changed, "The residual check"):
            checks = diagnose(changed.series, changed, check_lag=False)[0]
            changed.tables |= {name: plain(table) for name, table in checks.items()}
    score_truth(changed)
    return finish(changed)


def _required(edges: pd.DataFrame, rules: list[dict[str, Any]]) -> pd.Series:
    required = pd.Series(False, index=edges.index)
    for rule in rules:
        fixed = [name for name, value in rule.items() if value not in (ANY, None)]
        matches = (edges[fixed] == pd.Series(rule)[fixed]).all(axis=1)
        if not {"cause", "effect"} <= set(fixed) and not rule.get("lag"):
            matches &= edges["cause"] != edges["effect"]  # as in `Knowledge.constraints`
        required |= matches
    return required


def _with_added(result: Result, edges: pd.DataFrame, threshold: float) -> pd.DataFrame:
    scores = result.scores
    new = scores[scores["score"].between(threshold, result.run["threshold"])]
    new = new[new["score"] != 0]  # pruned by the method itself
    new = new[~_among(new, edges)].assign(kind="directed")
    lagged = new["lag"].fillna(0) > 0
    joined = _among(_reversed(new), edges)
    # A score that is the same both ways, as a test of independence gives, tells no direction.
    symmetric = _among(_reversed(new), new, "score") & ~lagged
    place = pd.Index(result.variables).get_indexer
    once = place(new["cause"]) < place(new["effect"])
    parts = [new[lagged], new[symmetric & once & ~joined].assign(kind="undirected")]
    for regime, candidates in new[~lagged & ~symmetric & ~joined].groupby("regime"):
        found = edges[edges["regime"] == regime]
        parts.append(_acyclic(candidates, found, result.variables))
    return _joined(edges, *parts)


def _joined(edges: pd.DataFrame, *more: pd.DataFrame) -> pd.DataFrame:
    """In the columns of `edges`. Empty parts are left out, as they would change the types."""
    parts = [part for part in (edges, *more) if len(part)] or [edges]
    return pd.concat(parts, ignore_index=True).reindex(columns=edges.columns)


def _in_order(edges: pd.DataFrame, variables: tuple[str, ...]) -> pd.DataFrame:
    place = pd.Index(variables).get_indexer
    keys = [place(edges["effect"]), place(edges["cause"]), edges["lag"].fillna(0)]
    return edges.iloc[np.lexsort([*keys, edges["regime"]])]


def _reversed(edges: pd.DataFrame) -> pd.DataFrame:
    return edges.rename(columns={"cause": "effect", "effect": "cause"})


def _among(edges: pd.DataFrame, others: pd.DataFrame, *also: str) -> np.ndarray:
    columns = [*EDGE, *also]
    matched = edges[columns].merge(others[columns].drop_duplicates(), how="left", indicator=True)
    return (matched["_merge"] == "both").to_numpy()


def _acyclic(new: pd.DataFrame, found: pd.DataFrame, variables: tuple[str, ...]) -> pd.DataFrame:
    """Those of the `new` edges that close no cycle, the strongest first."""
    place = pd.Index(variables).get_indexer
    ends = place(new["cause"]), place(new["effect"])
    strength = np.where(instantaneous_matrix(found, variables), np.inf, -np.inf)
    strength[ends] = new["score"]
    return new[strongest_acyclic(strength, strength > -np.inf)[ends]]
