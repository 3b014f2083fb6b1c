"""Choosing the edges again from the stored scores."""

import math
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from fantom_cli.core.errors import InputError
from fantom_cli.core.graph import strongest_acyclic
from fantom_cli.core.knowledge import ANY
from fantom_cli.core.result import Result
from fantom_cli.pipeline.graph_warnings import graph_warnings, instantaneous_matrix
from fantom_cli.pipeline.scoring import add_residuals, finish, score_truth
from fantom_cli.store.csv_text import plain

_EDGE = ["regime", "cause", "effect", "lag"]
LEFT_OUT = "edges_left_out"  # the table of dropped edges, with their kinds and strengths
CHOSEN_AGAIN = "edges_chosen_again"  # in the record
_GRAPH_FREE_METRICS = ("fit_seconds", "regime_accuracy")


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
    tables = {name: table for name, table in result.tables.items() if name != "residuals"}
    known, run = _joined(result.edges, tables.pop(LEFT_OUT, result.edges[:0])), deepcopy(result.run)
    if run["threshold"] is not None:  # without one, the method chose by tests, and can only lose
        known = _joined(known, *_added(result, known, threshold))
        run["threshold"] = float(threshold)
    causes, effects = _ends(known, result.variables)
    known = known.iloc[np.lexsort([effects, causes, known["lag"].fillna(0), known["regime"]])]
    kept = (known["score"] >= threshold) | _required(known, run["config"]["require"])
    if not kept.all():
        tables[LEFT_OUT] = plain(known[~kept])

    run["notes"].append(f"The edges were chosen again at a threshold of {threshold:g}.")
    # These are no longer the edges that the settings give, so no sweep may find the run by its key.
    run |= {"id": f"{run['id']}-at-{threshold:g}", "key": None, CHOSEN_AGAIN: True}
    metrics = {name: value for name, value in result.metrics.items() if name in _GRAPH_FREE_METRICS}
    changed = replace(result, edges=plain(known[kept]), metrics=metrics, tables=tables, run=run)
    outdated = graph_warnings(result)
    run["warnings"] = [text for text in result.warnings if text not in outdated]
    run["warnings"] += graph_warnings(changed)
    add_residuals(changed, check_lag=False)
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


def _added(result: Result, edges: pd.DataFrame, threshold: float) -> Iterator[pd.DataFrame]:
    """The candidates that the new threshold lets in beside `edges`. None closes a cycle."""
    new = result.scores[result.scores["score"].between(threshold, result.run["threshold"])]
    new = new[(new["score"] != 0) & ~_among(new, edges)]  # 0 was pruned by the method itself
    lagged = new["lag"].fillna(0) > 0
    yield new[lagged].assign(kind="directed")

    new = new[~lagged & ~_among(_reversed(new), edges)]
    # A score that is the same both ways, as a test of independence gives, tells no direction.
    symmetric = _among(_reversed(new), new, "score")
    yield new[symmetric & np.less(*_ends(new, result.variables))].assign(kind="undirected")

    for regime, candidates in new[~symmetric].groupby("regime"):
        found = instantaneous_matrix(edges[edges["regime"] == regime], result.variables)
        strength, ends = np.where(found, np.inf, -np.inf), _ends(candidates, result.variables)
        strength[ends] = candidates["score"]
        acyclic = strongest_acyclic(strength, strength > -np.inf)
        yield candidates[acyclic[ends]].assign(kind="directed")


def _joined(edges: pd.DataFrame, *more: pd.DataFrame) -> pd.DataFrame:
    """In the columns of `edges`. Empty parts are left out, as they would change the types."""
    parts = [part for part in (edges, *more) if len(part)] or [edges]
    return pd.concat(parts, ignore_index=True).reindex(columns=edges.columns)


def _ends(edges: pd.DataFrame, variables: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
    place = pd.Index(variables).get_indexer
    return place(edges["cause"]), place(edges["effect"])


def _reversed(edges: pd.DataFrame) -> pd.DataFrame:
    return edges.rename(columns={"cause": "effect", "effect": "cause"})


def _among(edges: pd.DataFrame, others: pd.DataFrame, *also: str) -> np.ndarray:
    columns = [*_EDGE, *also]
    matched = edges[columns].merge(others[columns].drop_duplicates(), how="left", indicator=True)
    return (matched["_merge"] == "both").to_numpy()
