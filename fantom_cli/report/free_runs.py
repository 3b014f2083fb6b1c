"""What the figure of a free run shows: a lane for each variable. Nothing here draws."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from fantom_cli.core.errors import InputError
from fantom_cli.core.series import Series
from fantom_cli.report.findings import LANES_OF_MANY, Findings
from fantom_cli.report.traces import SHORT_GAP, series_places
from fantom_cli.report.words import counted

ENDS = ("", "_low", "_high")  # of a forecast's columns
_ROWS_BEFORE = (30, 500)  # the least and the most readings that lead up to a run
_MOST_POINTS = 3_000  # of a path; a longer one is drawn at a stride
_MOST_INPUTS = 4  # lanes


class Lane(NamedTuple):
    name: str
    remark: str  # after the name
    readings: np.ndarray  # (rows,)
    path: np.ndarray | None  # (3, rows from the start) the mean and its band; None for an input
    has_failed: bool = False


class FreeRun(NamedTuple):
    label: str  # of the paths, in the legend
    axis: Series  # the rows' stamps, without variables
    start: int  # the first row that the model ran
    lanes: list[Lane]


def of(findings: Findings) -> dict[str, FreeRun]:
    """Those that the result has, under the names of their tables."""
    runs = {"free_run": _backtest_run(findings), "forecast": stored_forecast(findings)}
    return {name: run for name, run in runs.items() if run}


def _backtest_run(findings: Findings) -> FreeRun | None:
    """The stored run beside the readings: the variables that failed, the others, the inputs."""
    table, series = findings.result.tables.get("free_run"), findings.series
    if table is None or table.empty or not series.n_variables or findings.model is None:
        return None
    table = table.assign(place=series_places(series, table["row"]))
    start, stop = table["place"].min(), table["place"].max() + 1
    first = max([0, start - _lead(stop - start), *(at for at in series.breaks if at <= start)])
    shown = series.between(first, stop).bridged(SHORT_GAP)
    paths = {
        name: own.set_index("place")[["value", "low", "high"]].reindex(range(start, stop))
        for name, own in table.groupby("variable", sort=False)
    }
    names = sorted(paths, key=lambda name: name not in findings.failures)[:LANES_OF_MANY]
    lanes = [
        _lane(findings, name, _column(shown, name), paths[name].to_numpy().T) for name in names
    ]
    inputs = [name for name in findings.inputs if name in series.names][:_MOST_INPUTS]
    lanes += [Lane(name, "an input, given", _column(shown, name), None) for name in inputs]
    return FreeRun("free run", shown.select([]), start - first, lanes)


def stored_forecast(findings: Findings) -> FreeRun | None:
    """The forecast of a run of the command."""
    result = findings.result
    if "forecast" not in result.tables or "labelled_with" not in result.run:
        return None
    if result.dataset and result.dataset.as_written:
        history = result.dataset.as_written
    else:  # a saved series has a total as its rate, and so on
        how, series = findings.preparation, findings.series
        changed = {*how.totals, *how.angles, *how.baselines}
        history = series.select([name for name in series.names if name not in changed])
    return forecast_run(findings, result.tables["forecast"], history)


def forecast_run(
    findings: Findings, table: pd.DataFrame, history: Series, variables: Sequence[str] | None = None
) -> FreeRun:
    """`table` is as in `forecast.csv`, and `history` as it was written, in time order."""
    told = [name for name in findings.result.variables if f"{name}_low" in table]
    names = told[:LANES_OF_MANY] if variables is None else _chosen(variables, told)
    table = table.sort_values(table.columns[0], kind="stable")
    first = max([0, history.n_rows - _lead(len(table)), *history.breaks])
    before = history.between(first, history.n_rows).bridged(SHORT_GAP)
    table = table.iloc[:: -(-len(table) // _MOST_POINTS)]
    states, lanes = findings.preparation.states, []
    for name in names:
        columns = [table[name + end] for end in ENDS]
        has_words = name in states and states[name].words
        path = np.array([states[name].encode(own) if has_words else own for own in columns], float)
        readings = np.append(_column(before, name), np.full(len(table), np.nan))
        lanes.append(_lane(findings, name, readings, path))
    later, earlier = table.iloc[:, 0].to_numpy(), before.time
    if earlier is None or (earlier.dtype.kind == "M") != (later.dtype.kind == "M"):
        earlier = np.arange(-before.n_rows, 0) + later[0]
    time = np.append(earlier, later)
    return FreeRun("forecast", Series(np.empty((len(time), 0)), (), time), before.n_rows, lanes)


def _chosen(variables: Sequence[str], told: list[str]) -> list[str]:
    names = [variables] if isinstance(variables, str) else list(dict.fromkeys(map(str, variables)))
    if not names or not {*names} <= {*told}:
        raise InputError(f"variables is {names}: choose from {', '.join(told)}.")
    return names


def _lead(n_rows: int) -> int:
    return int(np.clip(n_rows // 2, *_ROWS_BEFORE))


def _column(series: Series, name: str) -> np.ndarray:
    if name not in series.names:
        return np.full(series.n_rows, np.nan)
    return series.select([name]).values[:, 0]


def _lane(findings: Findings, name: str, readings: np.ndarray, path: np.ndarray) -> Lane:
    state, remarks = findings.preparation.states.get(name), []
    if state and state.words:
        remarks.append(f"0 is {state.words[0]}, {len(state.words) - 1} is {state.words[-1]}")
    if failure := findings.failures.get(name):
        beyond = f" beyond {counted(failure.trusted, 'row')}" * bool(failure.trusted)
        remarks.append(f"failed its backtest{beyond}")
    return Lane(name, "; ".join(remarks), readings, path, bool(failure))
