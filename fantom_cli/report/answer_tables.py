"""The page's answers as plain rows: what changed, what it cost, the alarms and the backtest."""

import numpy as np
import pandas as pd

from fantom_cli.core.result import Result
from fantom_cli.report import story
from fantom_cli.report.findings import MAX_CHANGES_DRAWN, Findings
from fantom_cli.report.page_tables import MAX_TAGS, Excerpt, Row, excerpt, segments
from fantom_cli.report.time_charts import health_index, health_window
from fantom_cli.report.trust import Verdict, refusal
from fantom_cli.report.words import listed

SHOCK_ROWS = 3  # up to which an alarm is only a shock


def main_change(findings: Findings) -> Row | None:
    """The stay in the later regime that the headline tells of, and the doubt about its start."""
    result = findings.result
    if "followers" not in result.tables or not (pairs := story.main_pairs(result)):
        return None
    against, regime = pairs[0]
    place = story.switch_place(result, against, regime)
    (stay,) = segments(findings, slice(place, place + 1)).rows
    if (table := result.tables.get("boundaries")) is not None:
        for line in table[table["switch_row"] == stay["start_row"]].itertuples():
            stay["earliest"] = story.moment(result, line.earliest_row)
            stay["latest"] = story.moment(result, line.latest_row)
    return stay | {"against": against}


def origins(result: Result) -> list[Row]:
    """For the regimes that meet, what changed and what only followed."""
    tables = []
    for pair in _pairs(result, "followers"):
        lines = excerpt(story.lines_of(result.tables["changes"], *pair), MAX_TAGS)
        for row in lines.rows:
            row["shown"] = story.two_values(row["before"], row["after"])
            row["onset"] = story.moment(result, row["onset_row"])
        followers = excerpt(story.lines_of(result.tables["followers"], *pair), MAX_TAGS)
        tables.append(
            {"against": pair[0], "regime": pair[1], "lines": lines, "followers": followers}
        )
    return tables


def impacts(findings: Findings) -> list[Row]:
    """For the regimes that meet, each variable that a changed mechanism moved, the most first."""
    result, series, tables = findings.result, findings.series, []
    for against, regime in _pairs(result, "impact"):
        parts = story.lines_of(result.tables["impact"], against, regime)
        if "total" not in parts:  # a folder of format 3 has only the parts
            total = parts.groupby("variable")["mean_change"].transform("sum")
            parts = parts.assign(total=total, total_low=np.nan, total_high=np.nan)
        parts = parts[parts["mean_change"] != 0]
        lines = parts.drop_duplicates("variable")
        names = [name for name in lines["variable"] if name in series.names]
        values = pd.DataFrame(series.select(names).values, columns=names)
        deviation = lines["variable"].map(values[findings.labels == against].std())
        # Where the headline has a level, the table has the same one.
        changed = story.lines_of(result.tables["changes"], against, regime)
        levels = changed[changed["kind"] == "level"].set_index("variable")["after"]
        means = values[findings.labels == regime].mean().to_dict() | levels.to_dict()
        lines = lines.assign(
            mean=lines["variable"].map(means),
            size=(lines["total"].abs() / deviation).replace(np.inf, np.nan),
            is_clear=lines["total"].notna() & ~(lines["total_low"] * lines["total_high"] <= 0),
        )
        found = excerpt(lines.sort_values("size", ascending=False, kind="stable"), MAX_TAGS)
        for row in found.rows:
            mean, total = row["mean"], row["total"]
            is_known = mean is not None and total is not None
            row["shown"] = story.two_values(mean - total, mean) if is_known else ("", "")
            row["parts"] = excerpt(parts[parts["variable"] == row["variable"]]).rows
        if found.total:
            tables.append({"against": against, "regime": regime, "lines": found})
    return tables


def _pairs(result: Result, table: str) -> list[tuple[int, int]]:
    return story.main_pairs(result)[:MAX_CHANGES_DRAWN] if table in result.tables else []


def health(findings: Findings) -> Row | None:
    """Of a monitored recording: its health index at the end, and at its lowest."""
    if "unfamiliar" not in (result := findings.result).regimes:
        return None
    index, rows = health_index(findings), story.in_time_order(result)["row"]
    return {
        "window": health_window(len(index)),
        "last": index[-1],
        "lowest": index.min(),
        "when": story.moment(result, rows.iloc[index.argmin()]),
        "shock_rows": SHOCK_ROWS,
    }


def alarms(findings: Findings, suspect: str | None = None) -> Excerpt | None:
    """In time order, all or those of one `suspect`. Of too many, the longest are kept."""
    if "unfamiliar" not in (result := findings.result).regimes:
        return None
    table = story.alarms(result)
    table = table if suspect is None else table[table["suspect"] == suspect]
    table = table.assign(is_shock=table["rows"] <= SHOCK_ROWS).reset_index(names="number")
    found = excerpt(table.sort_values("rows", ascending=False, kind="stable"))
    found.rows.sort(key=lambda row: row["number"])
    for row in found.rows:
        row |= {end: story.moment(result, row[f"{end}_row"]) for end in ("start", "end")}
    return found


def backtest(findings: Findings, verdicts: list[Verdict]) -> pd.DataFrame:
    """A line for each variable, with its `cells` by horizon. Those that failed are first."""
    table = findings.result.tables.get("backtest", pd.DataFrame(columns=["variable"]))
    cells = {
        name: {line.horizon: line for line in lines.itertuples()}
        for name, lines in table.groupby("variable")
    }
    rows = [
        verdict._asdict()
        | {
            "cells": cells.get(verdict.variable, {}),
            "refusal": verdict.failure and refusal(verdict.failure.trusted, findings.clock),
            "through": verdict.through and listed(verdict.through),
        }
        for verdict in sorted(verdicts, key=lambda verdict: not verdict.failure)
    ]
    return pd.DataFrame(rows, columns=[*Verdict._fields, "cells", "refusal"])


def sensitivity(findings: Findings) -> Excerpt | None:
    table = findings.result.tables.get("sensitivity")
    return None if table is None or findings.model is None else excerpt(table)
