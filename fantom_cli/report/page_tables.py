"""The page's tables of regimes, edges and checks as plain rows, cut to a readable length."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fantom_cli.core.result import Result
from fantom_cli.evaluation.diagnostics import lingering
from fantom_cli.evaluation.edge_sets import Edge
from fantom_cli.report.diagram import truth_title
from fantom_cli.report.findings import MAX_CHANGES_DRAWN, Findings
from fantom_cli.report.story import moment

MAX_ROWS, MAX_TAGS, NEAR_MISSES = 120, 60, 5
Row = dict[str, Any]
BACKGROUND_KINDS = {
    "cycle": "A cycle",
    "trend": "A trend or drift",
    "memory": "A long memory",
    "hidden_driver": "An unrecorded driver",
    "shared_driver": "Noise that swells with the others'",
    "bursts": "Bursts of variance",
    "sensor_noise": "Sensor noise",
    "wild_readings": "Wild readings",
}


class Excerpt(NamedTuple):
    rows: list[Any]
    total: int


def excerpt(table: pd.DataFrame, limit: int = MAX_ROWS) -> Excerpt:
    head = table.head(limit).astype(object)
    return Excerpt(head.where(head.notna(), None).to_dict("records"), len(table))


def regimes(findings: Findings) -> Excerpt:
    result = findings.result
    labelled = result.regimes[result.regimes["regime"].fillna(-1) >= 0]
    table = labelled.groupby("regime")["probability"].agg(rows="size", probability="mean")
    table["share"] = table["rows"] / len(result.regimes)
    table["segments"] = result.segments.groupby("regime").size()
    table["edges"] = [len(findings.graphs.get(regime, ())) for regime in table.index]
    return excerpt(table.reset_index().astype({"regime": int}))


def segments(findings: Findings, chosen: slice = slice(None)) -> Excerpt:
    """With their ends as the headline names them."""
    result = findings.result
    found = excerpt(result.segments.assign(stop=result.segments["rows"].cumsum())[chosen])
    for row in found.rows:
        row |= {end: moment(result, row[f"{end}_row"]) for end in ("start", "end")}
        row["length"] = findings.length(row["stop"] - row["rows"], row["stop"])
    return found


def background(result: Result) -> Excerpt | None:
    """A row for each thing found, with its variables. None if the method looks for nothing."""
    table = result.tables.get("background")
    if table is None:
        return None
    place = {kind: index for index, kind in enumerate(BACKGROUND_KINDS)}
    # Only a cycle is another thing at another length.
    table = table.assign(period=table["rows"].where(table["kind"] == "cycle", 0))
    rows = [
        {
            "kind": kind,
            "name": BACKGROUND_KINDS.get(kind, kind),
            "lengths": sorted(
                {lines["rows"].min(), lines["rows"].max()} if lines["rows"].any() else ()
            ),
            "variables": Excerpt(list(names := lines["variable"].unique())[:MAX_TAGS], len(names)),
            "regimes": sorted(lines["regime"].unique()),
        }
        for (kind, _), lines in table.groupby(["kind", "period"], dropna=False)
    ]
    rows.sort(key=lambda row: (place.get(row["kind"], len(place)), -row["variables"].total))
    return Excerpt(rows[:MAX_ROWS], len(rows))


def changes(findings: Findings) -> dict[tuple[int, int], dict[str, Excerpt]]:
    """For each pair of regimes, the edges that appeared, vanished and turned."""
    names = ("appeared", "vanished", "turned")
    return {
        pair: {name: _listed(getattr(change, name), findings) for name in names}
        for pair, change in findings.changes.items()
    }


def mistakes(findings: Findings) -> dict[str, dict[str, Excerpt]]:
    """Under each comparison's title, the edges that are correct, missed and not in the truth."""
    return {
        truth_title(block): {
            "correct": _listed(block.found & block.true, findings),
            "missed": _listed(block.true - block.found, findings),
            "extra": _listed(block.found - block.true, findings),
        }
        for block in findings.against_truth
    }


def _listed(edges: set[Edge], findings: Findings) -> Excerpt:
    place = {name: index for index, name in enumerate(findings.result.variables)}
    ordered = sorted(edges, key=lambda e: (e.lag or 0, place[e.cause], place[e.effect], e[3:]))
    return Excerpt(ordered[:MAX_TAGS], len(edges))


def mechanisms(result: Result) -> list[Row]:
    table = result.tables.get("mechanism_changes")
    if table is None or table.empty:
        return []
    pairs = list(table.groupby(["regime_a", "regime_b"]))[:MAX_CHANGES_DRAWN]
    return [
        {
            "pair": pair,
            "changed": int(rows["changed"].sum()),
            "largest": max(rows["evidence"].max(), 1e-9),
            "variables": excerpt(rows.sort_values("evidence", ascending=False), 16),
        }
        for pair, rows in pairs
    ]


def regime_counts(result: Result) -> Excerpt | None:
    """Each count's score, also as the distance from the best and as a share of the range."""
    table = result.tables.get("regime_counts")
    if table is None or table.empty:
        return None
    evidence = (
        table["score" if "score" in table else "evidence"]
        .astype(float)
        .replace([np.inf, -np.inf], np.nan)
    )
    behind = evidence.max() - evidence
    table = table.assign(evidence=evidence, behind=behind, share=1 - behind / (behind.max() or 1))
    return excerpt(table.sort_values("n_regimes"))


def confidence(findings: Findings) -> list[Row]:
    """Each regime's edges from the strongest down, and the strongest candidates left out."""
    edges = _strongest_first(findings.result)
    return [
        {
            "regime": regime,
            "edges": excerpt(edges[edges["regime"] == regime]),
            "left_out": _near_misses(findings.result, regime, findings.graphs[regime]),
        }
        for regime in findings.regimes_drawn
    ]


def edges_by_variable(result: Result) -> dict[str, dict[str, Excerpt]]:
    """Each variable's edges from the strongest down: `causes`, `effects`, `open` and `past`.

    An edge that is the same in several `regimes` has one row.
    """
    distinct: dict[tuple[Any, ...], Row] = {}
    for row in excerpt(_strongest_first(result), len(result.edges)).rows:
        regime = row.pop("regime")
        distinct.setdefault(tuple(row.values()), row | {"regimes": []})["regimes"].append(regime)
    found = defaultdict(list)
    for row in distinct.values():
        if row["cause"] == row["effect"]:
            found[row["effect"], "past"].append(row)
            continue
        is_directed = row["kind"] == "directed"
        found[row["effect"], "causes" if is_directed else "open"].append(row)
        found[row["cause"], "effects" if is_directed else "open"].append(row)
    return {
        name: {
            role: Excerpt(found[name, role][:MAX_TAGS], len(found[name, role]))
            for role in ("causes", "effects", "open", "past")
        }
        for name in result.variables
    }


def _strongest_first(result: Result) -> pd.DataFrame:
    """By the share that an edge explains, since strengths have different units; else by score."""
    keys = [name for name in ("share", "score") if name in result.edges]
    return result.edges.sort_values(keys, ascending=False, kind="stable")


def _near_misses(result: Result, regime: int, edges: set[Edge]) -> list[Row]:
    # A symmetric test scores an edge and its mirror image alike, so neither is a near miss.
    taken = {edge[:3] for edge in edges} | {(e.effect, e.cause, e.lag) for e in edges if not e.lag}
    scores = result.scores[(result.scores["regime"] == regime) & (result.scores["score"] > 0)]
    best = scores.sort_values("score", ascending=False, kind="stable")
    rows = excerpt(best, len(taken) + NEAR_MISSES).rows
    left_out = [row for row in rows if (row["cause"], row["effect"], row["lag"]) not in taken]
    return left_out[:NEAR_MISSES]


def residuals(result: Result) -> list[Row]:
    """For each regime, its variables with the most autocorrelated first."""
    table = result.tables.get("residuals")
    if table is None or table.empty:
        return []
    size = table["autocorrelation"].abs()
    large = size > np.maximum(0.2, 4 / np.sqrt(table["rows"]))
    modelled = large & table["variable"].isin(lingering(result))
    table = table.assign(size=size, notable=large & ~modelled, modelled=modelled)
    return [
        {
            "regime": regime,
            "notable": int(rows["notable"].sum()),
            "modelled": int(rows["modelled"].sum()),
            "variables": excerpt(rows.sort_values("size", ascending=False), 40),
        }
        for regime, rows in list(table.groupby("regime"))[:8]
    ]
