"""The charts of a free run, in a backtest or a forecast: a lane for each variable."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fantom_cli.core.series import Series
from fantom_cli.report.findings import LANES_OF_MANY, Findings, chosen_names
from fantom_cli.report.lanes import Band, Lane, Line, TimeAxis, TimeChart, readings
from fantom_cli.report.style import BLUE, CRIMSON, INK, shorten

ENDS = ("", "_low", "_high")  # of a forecast's columns
_ROWS_BEFORE = (30, 500)  # the least and the most readings that lead up to a run
_MOST_POINTS = 3_000  # of a path; a longer one is drawn at a stride
_MOST_INPUTS = 4  # lanes


def backtest_run(findings: Findings, only: str | None = None) -> TimeChart | None:
    """The stored run beside the readings: the variables that failed, the others, the inputs."""
    table, series = findings.result.tables.get("free_run"), findings.series
    if table is not None and only is not None:
        table = table[table["variable"] == only]
    if table is None or table.empty or not series.n_variables or findings.model is None:
        return None
    table = table.assign(place=findings.places(table["row"])).sort_values("place", kind="stable")
    start, stop = table["place"].min(), table["place"].max() + 1
    first = max([0, start - _lead(stop - start), *(at for at in series.breaks if at <= start)])
    shown, lanes = series.between(first, stop), []
    names = [name for name in findings.result.variables if name in {*table["variable"]}]
    for name in sorted(names, key=lambda name: name not in findings.failures)[:LANES_OF_MANY]:
        path = table[table["variable"] == name]
        rows, values = path["place"].to_numpy() - first, path[["value", "low", "high"]].to_numpy()
        lanes.append(_lane(findings, name, shown, rows, values.T, "free run"))
    inputs = [name for name in findings.inputs if name in series.names and only is None]
    lanes += [
        Lane(f"{shorten(name, 40)} (an input, given)", [readings(shown, name, _MOST_POINTS)])
        for name in inputs[:_MOST_INPUTS]
    ]
    return TimeChart(TimeAxis.of(shown), lanes)


def stored_forecast(findings: Findings) -> TimeChart | None:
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
) -> TimeChart:
    """`table` is as in `forecast.csv`, and `history` as it was written, in time order."""
    told = [name for name in findings.result.variables if f"{name}_low" in table]
    names = told[:LANES_OF_MANY] if variables is None else chosen_names(variables, told)
    table = table.sort_values(table.columns[0], kind="stable")
    first = max([0, history.n_rows - _lead(len(table)), *history.breaks])
    before = history.between(first, history.n_rows)
    table = table.iloc[:: -(-len(table) // _MOST_POINTS)]
    states, rows, lanes = findings.preparation.states, before.n_rows + np.arange(len(table)), []
    for name in names:
        columns = [table[name + end] for end in ENDS]
        has_words = name in states and states[name].words
        path = [states[name].encode(column) if has_words else column for column in columns]
        lanes.append(_lane(findings, name, before, rows, np.array(path, float), "forecast"))
    later, earlier = table.iloc[:, 0].to_numpy(), before.time
    if earlier is None or (earlier.dtype.kind == "M") != (later.dtype.kind == "M"):
        earlier = np.arange(-before.n_rows, 0) + later[0]
    time = np.append(earlier, later)
    return TimeChart(TimeAxis.of(Series(np.empty((len(time), 0)), (), time)), lanes)


def _lead(n_rows: int) -> int:
    return int(np.clip(n_rows // 2, *_ROWS_BEFORE))


def _lane(
    findings: Findings, name: str, read: Series, rows: np.ndarray, path: np.ndarray, label: str
) -> Lane:
    """`path` is (3, rows): the mean and its band."""
    state, remarks = findings.preparation.states.get(name), []
    if state and state.words:
        remarks.append(f"0 is {state.words[0]}, {len(state.words) - 1} is {state.words[-1]}")
    if failure := findings.failures.get(name):
        beyond = f" beyond {findings.clock.duration(failure.trusted)}" if failure.trusted else ""
        remarks.append(f"failed its backtest{beyond}")
    title = shorten(name, 40) + (f" ({shorten('; '.join(remarks), 80)})" if remarks else "")
    marks: list[Line | Band] = [Band(rows, path[1], path[2], "95% band")]
    if name in read.names:
        marks.append(readings(read, name, _MOST_POINTS, "as read"))
    marks.append(Line(rows, path[0], label, BLUE))
    return Lane(title, marks, colour=CRIMSON if failure else INK)
