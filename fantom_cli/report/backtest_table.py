"""The page's table of the backtest: a line for each variable, and a column for each horizon."""

from typing import NamedTuple

from fantom_cli.core.result import Result
from fantom_cli.report.page_tables import MAX_ROWS, Excerpt
from fantom_cli.report.trust import Verdict, refusal
from fantom_cli.report.words import listed


class ByHorizon(NamedTuple):
    horizons: list[int]
    lines: Excerpt


def backtest_table(result: Result, verdicts: list[Verdict]) -> ByHorizon | None:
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
