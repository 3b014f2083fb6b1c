"""The page's tables as plain rows, each cut to a length that a person reads."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fantom_cli.core.result import Result
from fantom_cli.evaluation.diagnostics import lingering
from fantom_cli.evaluation.edge_sets import Edge
from fantom_cli.report import story
from fantom_cli.report.findings import MAX_CHANGES_DRAWN, Findings
from fantom_cli.report.pictures import truth_picture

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


def _excerpt(table: pd.DataFrame, limit: int = MAX_ROWS) -> Excerpt:
    head = table.head(limit).astype(object)
    return Excerpt(head.where(head.notna(), None).to_dict("records"), len(table))


def regimes(findings: Findings) -> Excerpt:
    result = findings.result
    labelled = result.regimes[result.regimes["regime"].fillna(-1) >= 0]
    table = labelled.groupby("regime")["probability"].agg(rows="size", probability="mean")
    table["share"] = table["rows"] / len(result.regimes)
    table["segments"] = result.segments.groupby("regime").size()
    table["edges"] = [len(findings.graphs.get(regime, ())) for regime in table.index]
    return _excerpt(table.reset_index().astype({"regime": int}))


def segments(result: Result) -> Excerpt:
    excerpt = _excerpt(result.segments)
    stamps = [(row, end) for row in excerpt.rows for end in ("start_time", "end_time")]
    daily = all(str(row[end]).endswith("00:00:00") for row, end in stamps)
    for row, end in stamps:
        if isinstance(row[end], float):
            row[end] = f"{row[end]:.12g}"
        elif daily:
            row[end] = str(row[end])[:10]
    return excerpt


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
            "lengths": sorted({own["rows"].min(), own["rows"].max()} if own["rows"].any() else ()),
            "variables": Excerpt(list(names := own["variable"].unique())[:MAX_TAGS], len(names)),
            "regimes": sorted(own["regime"].unique()),
        }
        for (kind, _), own in table.groupby(["kind", "period"], dropna=False)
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
        picture.title: {group.label: _listed(group.edges, findings) for group in picture.groups}
        for picture in map(truth_picture, findings.against_truth)
    }


def _listed(edges: set[Edge], findings: Findings) -> Excerpt:
    place = {name: index for index, name in enumerate(findings.result.variables)}
    ordered = sorted(edges, key=lambda e: (e.lag or 0, place[e.cause], place[e.effect], e[3:]))
    return Excerpt(ordered[:MAX_TAGS], len(edges))


def impacts(findings: Findings) -> list[Row]:
    """For the regimes that meet, each variable that a changed mechanism moved, the most first."""
    result, series, tables = findings.result, findings.series, []
    pairs = story.main_pairs(result)[:MAX_CHANGES_DRAWN] if "impact" in result.tables else []
    for against, regime in pairs:
        lines = story.lines_of(result.tables["impact"], against, regime)
        if "total" not in lines:  # a folder of format 3 has only the parts
            total = lines.groupby("variable")["mean_change"].transform("sum")
            lines = lines.assign(total=total, total_low=np.nan, total_high=np.nan)
        lines = lines[lines["mean_change"] != 0]
        names = [name for name in lines["variable"].unique() if name in series.names]
        values = pd.DataFrame(series.select(names).values, columns=names)
        deviation = lines["variable"].map(values[findings.labels == against].std())
        # Where the headline has a level, the table has the same one.
        changed = story.lines_of(result.tables["changes"], against, regime)
        levels = changed[changed["kind"] == "level"].set_index("variable")["after"]
        means = values[findings.labels == regime].mean().to_dict() | levels.to_dict()
        lines = lines.assign(
            mean=lines["variable"].map(means),
            size=(lines["total"].abs() / deviation).replace(np.inf, np.nan),
        )
        lines = lines.sort_values(["size", "variable"], ascending=False, kind="stable")
        excerpt = _excerpt(lines.assign(is_first=~lines["variable"].duplicated()), MAX_TAGS)
        for row in excerpt.rows:
            mean, total = row["mean"], row["total"]
            is_known = mean is not None and total is not None
            row["shown"] = story.two_values(mean - total, mean) if is_known else ("", "")
        if excerpt.total:
            tables.append({"against": against, "regime": regime, "lines": excerpt})
    return tables


def origins(result: Result) -> list[Row]:
    """For the regimes that meet, what changed and what only followed."""
    tables = []
    for pair in (
        story.main_pairs(result)[:MAX_CHANGES_DRAWN] if "followers" in result.tables else ()
    ):
        lines = _excerpt(story.lines_of(result.tables["changes"], *pair), MAX_TAGS)
        for row in lines.rows:
            row["shown"] = story.two_values(row["before"], row["after"])
            row["onset"] = story.moment(result, row["onset_row"])
        followers = _excerpt(story.lines_of(result.tables["followers"], *pair), MAX_TAGS)
        tables.append(
            {"against": pair[0], "regime": pair[1], "lines": lines, "followers": followers}
        )
    return tables


def alarms(result: Result) -> Excerpt | None:
    if "unfamiliar" not in result.regimes:
        return None
    excerpt = _excerpt(story.alarms(result))
    for row in excerpt.rows:
        row["start"], row["end"] = (
            story.moment(result, row[f"{end}_row"]) for end in ("start", "end")
        )
    return excerpt


def sensitivity(findings: Findings) -> Excerpt | None:
    table = findings.result.tables.get("sensitivity")
    return None if table is None or findings.model is None else _excerpt(table)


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
            "variables": _excerpt(rows.sort_values("evidence", ascending=False), 16),
        }
        for pair, rows in pairs
    ]


def regime_counts(result: Result) -> list[Row]:
    """Each count's score, also as the distance from the best and as a share of the range."""
    table = result.tables.get("regime_counts")
    if table is None or table.empty:
        return []
    evidence = (
        table["score" if "score" in table else "evidence"]
        .astype(float)
        .replace([np.inf, -np.inf], np.nan)
    )
    behind = evidence.max() - evidence
    table = table.assign(evidence=evidence, behind=behind, share=1 - behind / (behind.max() or 1))
    return _excerpt(table.sort_values("n_regimes")).rows


def confidence(findings: Findings) -> list[Row]:
    """Each regime's edges from the strongest down, and the strongest candidates left out."""
    result = findings.result
    largest = result.edges["score"].abs().max()
    tables = []
    for regime in findings.regimes_drawn:
        edges = result.edges[result.edges["regime"] == regime]
        tables.append(
            {
                "regime": regime,
                "scale": largest if largest > 1 else 1.0,
                "stable": "stability" in edges and edges["stability"].notna().any(),
                "sized": "strength" in edges and edges["strength"].notna().any(),
                "edges": _excerpt(edges.sort_values("score", ascending=False, kind="stable")),
                "left_out": _near_misses(result, regime, findings.graphs[regime]),
            }
        )
    return tables


def _near_misses(result: Result, regime: int, edges: set[Edge]) -> list[Row]:
    # A symmetric test scores an edge and its mirror image alike, so neither is a near miss.
    taken = {edge[:3] for edge in edges} | {(e.effect, e.cause, e.lag) for e in edges if not e.lag}
    scores = result.scores[(result.scores["regime"] == regime) & (result.scores["score"] > 0)]
    best = scores.sort_values("score", ascending=False, kind="stable")
    rows = _excerpt(best, len(taken) + NEAR_MISSES).rows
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
            "variables": _excerpt(rows.sort_values("size", ascending=False), 40),
        }
        for regime, rows in list(table.groupby("regime"))[:8]
    ]
