"""The page's tables of the backtest and of the monitor: a variable a line, a horizon a column."""

from typing import NamedTuple

from fantom_cli.core.result import Result
from fantom_cli.report.findings import Findings
from fantom_cli.report.page_tables import MAX_ROWS, Excerpt
from fantom_cli.report.trust import Verdict, refusal
from fantom_cli.report.words import listed


class ByHorizon(NamedTuple):
    horizons: list[int]
    lines: Excerpt


def backtest(result: Result, verdicts: list[Verdict]) -> ByHorizon | None:
    """The variables that failed are first."""
    if not verdicts:
        return None
    table = result.tables["backtest"]
    rows = [
        own._asdict()
        | {
            "cells": {c.horizon: c for c in table[table["variable"] == own.variable].itertuples()},
            "refusal": own.failure and refusal(own.failure.trusted),
            "through": own.through and listed(own.through),
        }
        for own in sorted(verdicts, key=lambda own: not own.failure)[:MAX_ROWS]
    ]
    return ByHorizon(sorted({*table["horizon"]}), Excerpt(rows, len(verdicts)))


def sensitivity(findings: Findings) -> ByHorizon | None:
    table = findings.result.tables.get("sensitivity")
    if table is None or table.empty or findings.model is None:
        return None
    rows = [
        {"variable": name, "offsets": own.set_index("rows")["offset"].dropna().to_dict()}
        for name, own in table.groupby("variable", sort=False)
    ]
    return ByHorizon(sorted({*table["rows"].dropna()}), Excerpt(rows[:MAX_ROWS], len(rows)))
