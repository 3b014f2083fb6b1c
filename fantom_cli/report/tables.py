"""The page's tables, as lists of plain rows. The templates cut them and format their cells."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from fantom_cli.core.result import Result
from fantom_cli.evaluation.diagnostics import lingering
from fantom_cli.report.findings import MAX_PAIRS, Findings, Switch
from fantom_cli.report.story import is_slight

Row = dict[str, Any]
_NEAR_MISSES = 5  # candidate edges that are named although they were left out
_NOTABLE = 0.2  # the least autocorrelation, if it also exceeds four standard errors


def records(table: pd.DataFrame) -> list[Row]:
    """With None in the empty cells."""
    return table.astype(object).where(table.notna(), None).to_dict("records")


def switches(findings: Findings) -> Iterator[Row]:
    """For regimes that meet: what changed, what only followed, and what that did to the means."""
    for switch in findings.switches[:MAX_PAIRS] if "followers" in findings.result.tables else ():
        slight = [is_slight(findings, line) for line in switch.changes.itertuples()]
        yield switch._asdict() | {
            "changes": records(switch.changes.assign(is_slight=slight)),
            "followers": records(switch.lines_of(findings.result.tables["followers"])),
            "impacts": _impacts(findings, switch) if "impact" in findings.result.tables else [],
            "interval": findings.interval_of(switch),
        }


def _impacts(findings: Findings, switch: Switch) -> list[Row]:
    """Each variable that a changed mechanism moved, the most first, with its `parts`."""
    parts, series = switch.lines_of(findings.result.tables["impact"]), findings.series
    if "total" not in parts:  # a folder of format 3 has only the parts
        total = parts.groupby("variable")["mean_change"].transform("sum")
        parts = parts.assign(total=total, total_low=np.nan, total_high=np.nan)
    parts = parts[parts["mean_change"] != 0]
    table = parts.drop_duplicates("variable").set_index("variable")
    values = pd.DataFrame(series.values, columns=list(series.names))
    # Where `changes.csv` has a level, this table has the same one.
    levels = switch.changes[switch.changes["kind"] == "level"].set_index("variable")["after"]
    table["mean"] = levels.combine_first(values[findings.labels == switch.regime].mean())
    deviations = values[findings.labels == switch.against].std()
    table["size"] = table["total"].abs() / deviations.replace(0, np.nan)
    table["is_clear"] = table["total"].notna() & ~(table["total_low"] * table["total_high"] <= 0)
    table["parts"] = pd.Series({name: records(rows) for name, rows in parts.groupby("variable")})
    return records(table.sort_values("size", ascending=False, kind="stable").reset_index())


def regimes(findings: Findings) -> list[Row]:
    labelled = findings.rows[findings.labels >= 0]
    table = labelled.groupby("regime")["probability"].agg(rows="size", probability="mean")
    table["share"] = table["rows"] / len(findings.rows)
    table["segments"] = findings.result.segments.groupby("regime").size()
    return records(table.reset_index().astype({"regime": int}))


def segments(result: Result) -> list[Row]:
    """Each with the places in time order of its first row, `start`, and past its last, `stop`."""
    stop = result.segments["rows"].cumsum()
    return records(result.segments.assign(start=stop - result.segments["rows"], stop=stop))


def background(result: Result) -> list[Row] | None:
    """A row for each thing found, with its variables. None if the method looks for nothing."""
    if (table := result.tables.get("background")) is None:
        return None
    # Cycles of different lengths are different things; the other kinds are not.
    period = table["rows"].where(table["kind"] == "cycle", 0)
    rows = [
        {
            "kind": kind,
            "lengths": sorted({*lines["rows"].agg(["min", "max"]).dropna()} - {0}),
            "variables": lines["variable"].unique().tolist(),
            "regimes": sorted(lines["regime"].unique()),
        }
        for (kind, _), lines in table.groupby(["kind", period], dropna=False)
    ]
    return sorted(rows, key=lambda row: (not row["lengths"], row["kind"], -len(row["variables"])))


def mechanisms(result: Result) -> dict[tuple[int, int], list[Row]]:
    """For each pair of regimes, the variables from the most evidence of a change down."""
    if (table := result.tables.get("mechanism_changes")) is None:
        return {}
    pairs = table.sort_values("evidence", ascending=False).groupby(["regime_a", "regime_b"])
    return {pair: records(rows) for pair, rows in pairs}


def edges(result: Result) -> list[Row]:
    """By the share that an edge explains, since strengths have different units; else by score."""
    keys = [name for name in ("share", "score") if name in result.edges]
    return records(result.edges.sort_values(keys, ascending=False, kind="stable"))


def edges_by_variable(rows: list[Row]) -> dict[str, dict[str, list[Row]]]:
    """Each variable's `causes`, `effects`, `open` links and `past`, from the rows of `edges`.

    An edge that is the same in several `regimes` has one row.
    """
    distinct: dict[tuple[Any, ...], Row] = {}
    for row in rows:
        key = tuple(value for name, value in row.items() if name != "regime")
        distinct.setdefault(key, row | {"regimes": []})["regimes"].append(row["regime"])
    found: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in distinct.values():
        if row["cause"] == row["effect"]:
            found[row["effect"]]["past"].append(row)
        else:
            roles = ("causes", "effects") if row["kind"] == "directed" else ("open", "open")
            found[row["effect"]][roles[0]].append(row)
            found[row["cause"]][roles[1]].append(row)
    return found


def near_misses(findings: Findings, regime: int) -> list[Row]:
    """The likeliest candidates that did not become edges."""
    found, scores = findings.graphs[regime], findings.result.scores
    # A symmetric test scores an edge and its mirror image alike, so neither is a near miss.
    taken = {edge[:3] for edge in found} | {(e.effect, e.cause, e.lag) for e in found if not e.lag}
    scores = scores[(scores["regime"] == regime) & (scores["score"] > 0)]
    rows = records(scores.nlargest(len(taken) + _NEAR_MISSES, "score"))
    left_out = [row for row in rows if (row["cause"], row["effect"], row["lag"]) not in taken]
    return left_out[:_NEAR_MISSES]


def residuals(result: Result) -> list[Row]:
    """The most autocorrelated first. `is_modelled` says that a background may account for it."""
    if (table := result.tables.get("residuals")) is None or table.empty:
        return []
    size = table["autocorrelation"].abs()
    is_large = size > np.maximum(_NOTABLE, 4 / np.sqrt(table["rows"]))
    is_modelled = is_large & table["variable"].isin(lingering(result))
    table = table.assign(size=size, is_large=is_large, is_modelled=is_modelled)
    return records(table.sort_values("size", ascending=False))
