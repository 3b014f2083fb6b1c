"""A run's charts over time: the timeline, the main change, the health, a backtest, a forecast."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from fantom_cli.core.series import Series
from fantom_cli.report.charts.marks import Axis, Band, Chart, Line, Mark, Panel
from fantom_cli.report.charts.time_axis import TimeAxis, lane
from fantom_cli.report.findings import LANES_OF_MANY, Findings, chosen_names
from fantom_cli.report.monitoring import health_index, is_flagged
from fantom_cli.report.style import CRIMSON, INK, regime_colour, shorten

_MOST_POINTS, _LEAST_POINTS = 20_000, 400  # of one lane
_POINTS_OF_ALL = 160_000  # which keep the page under 5 MB
_EXACT_SWITCHES, _EXACT_ROWS = 4, 150  # the first switches, and the rows on either side of each
_REGIMES_IN_LEGEND, _MOST_INPUTS = 10, 4
_ROWS_BEFORE = (30, 500)  # the least and the most readings that lead up to a run
_RUN_POINTS = 3_000  # a longer forecast is drawn at a stride


def charts_of(findings: Findings) -> dict[str, Chart]:
    """Those that the run has of `timeline`, `surprise`, `evidence`, `free_run` and `forecast`."""
    charts = {
        "timeline": timeline(findings, findings.lanes),
        "surprise": _health(findings) if "surprise" in findings.rows else None,
        "evidence": _evidence(findings),
        "free_run": backtest(findings, findings.result.variables),
        "forecast": stored_forecast(findings),
    }
    return {name: chart for name, chart in charts.items() if chart}


def most_points(findings: Findings) -> int:
    """The count of one variable's readings beyond which only their range is drawn."""
    share = _POINTS_OF_ALL // max(1, findings.series.n_variables)
    return int(np.clip(share, _LEAST_POINTS, _MOST_POINTS))


def timeline(findings: Findings, names: Sequence[str], rows: slice = slice(None)) -> Chart:
    """The named variables, shaded by regime."""
    series, labels = findings.series, findings.labels[rows]
    time = TimeAxis(series.between(*rows.indices(series.n_rows)[:2]))
    switches = np.flatnonzero(np.diff(labels))[:_EXACT_SWITCHES, None]
    exact = (switches + np.arange(-_EXACT_ROWS, _EXACT_ROWS)).ravel().tolist()
    lanes = []
    for name in names:
        values = findings.series.column(name)[rows]
        readings = time.readings(values, most_points(findings), exact=exact)
        lanes.append(lane(shorten(name, 40), readings, limits=_usual_range(values)))
    strips = {"regime": _regime_stripes(time, labels)}
    if findings.true_labels is not None:
        true = _regime_stripes(time, findings.true_labels[rows])
        unlabelled = [band._replace(label="") for band in true]
        strips = {"true regime": unlabelled, "found regime": strips["regime"]}
    return time.chart(lanes, strips)


def of_variables(findings: Findings) -> Iterator[tuple[str, Chart]]:
    """Each variable alone over its whole range, under the alarms that blame it."""
    names, time = findings.series.names, TimeAxis(findings.series)
    panels = timeline(findings, names).panels
    regimes = _regime_stripes(time, findings.labels)
    for name, panel in zip(names, panels[len(panels) - len(names) :], strict=True):
        strips = {}
        if "suspect" in findings.rows:
            is_blamed = is_flagged(findings) & findings.rows["suspect"].isin([name]).to_numpy()
            strips["alarms that blame it"] = time.stripes(is_blamed, CRIMSON, "alarm")
        yield name, time.chart([panel._replace(y=Axis())], strips | {"regime": regimes})


def backtest(findings: Findings, names: Sequence[str]) -> Chart | None:
    """The stored free run beside the readings: failed variables first, and inputs last."""
    table, series = findings.result.tables.get("free_run"), findings.series
    if table is None or findings.model is None or not series.n_variables:
        return None
    if (table := table[table["variable"].isin(names)]).empty:
        return None
    table = table.assign(place=findings.places(table["row"])).sort_values("place", kind="stable")
    start, stop = table["place"].min(), table["place"].max() + 1
    first = _lead_in(series, start, stop - start)
    time, lanes = TimeAxis(series.between(first, stop)), []
    paths = dict(list(table.groupby("variable")))
    ordered = sorted(
        (name for name in names if name in paths), key=lambda name: name not in findings.failures
    )
    for name in ordered[:LANES_OF_MANY]:
        rows, path = paths[name]["place"].to_numpy() - first, paths[name][["value", "low", "high"]]
        lanes.append(_run_lane(findings, name, time, time.series, rows, path, "free run"))
    for name in [name for name in findings.inputs if name in {*names} & {*series.names}]:
        readings = time.readings(findings.series.column(name)[first:stop], _RUN_POINTS)
        lanes.append(lane(f"{shorten(name, 40)} (an input, given)", readings))
    return time.chart(lanes[: LANES_OF_MANY + _MOST_INPUTS])


def stored_forecast(findings: Findings) -> Chart | None:
    """The forecast that a run of the command made."""
    result, series, preparation = findings.result, findings.series, findings.preparation
    if "forecast" not in result.tables or "labelled_with" not in result.run:
        return None
    if result.dataset and result.dataset.as_written:
        history = result.dataset.as_written
    else:  # a saved series is prepared: it has a running total as its rate, and so on
        prepared = {*preparation.totals, *preparation.angles, *preparation.baselines}
        history = series.select([name for name in series.names if name not in prepared])
    return forecast(findings, result.tables["forecast"], history)


def forecast(
    findings: Findings, table: pd.DataFrame, history: Series, variables: Sequence[str] | None = None
) -> Chart:
    """`table` is as in `forecast.csv`, and `history` as it was written, in time order."""
    known = [name for name in findings.result.variables if f"{name}_low" in table]
    names = known[:LANES_OF_MANY] if variables is None else chosen_names(variables, known)
    before = history.between(_lead_in(history, history.n_rows, len(table)), history.n_rows)
    stride = -(-len(table) // _RUN_POINTS)
    table = table.sort_values(table.columns[0], kind="stable").iloc[::stride]
    earlier, later = before.time, table.iloc[:, 0].to_numpy()
    if earlier is None or (earlier.dtype.kind == "M") != (later.dtype.kind == "M"):
        earlier = np.arange(-before.n_rows, 0) + later[0]
    stamps = np.append(earlier, later)
    time, lanes = TimeAxis(Series(np.empty((len(stamps), 0)), (), stamps)), []
    for name in names:
        path = table[[name, f"{name}_low", f"{name}_high"]]
        if (state := findings.preparation.states.get(name)) and state.words:
            path = pd.DataFrame({column: state.encode(path[column]) for column in path})
        rows = np.arange(before.n_rows, len(stamps))
        lanes.append(_run_lane(findings, name, time, before, rows, path, "forecast"))
    return time.chart(lanes)


def _lead_in(series: Series, start: int, n_rows: int) -> int:
    """The first reading that is drawn before a run of `n_rows`, with no break in between."""
    lead = int(np.clip(n_rows // 2, *_ROWS_BEFORE))
    return max([0, start - lead, *(row for row in series.breaks if row <= start)])


def _run_lane(
    findings: Findings,
    name: str,
    time: TimeAxis,
    read: Series,
    rows: np.ndarray,
    path: pd.DataFrame,
    label: str,
) -> Panel:
    """`path` has the mean and its band, at `rows`. The readings start where `time` does."""
    state, remarks = findings.preparation.states.get(name), []
    if state and state.words:
        remarks.append(f"0 is {state.words[0]}, {len(state.words) - 1} is {state.words[-1]}")
    if failure := findings.failures.get(name):
        beyond = f" beyond {findings.clock.duration(failure.trusted)}" if failure.trusted else ""
        remarks.append(f"failed its backtest{beyond}")
    title = shorten(name, 40) + (f" ({shorten('; '.join(remarks), 80)})" if remarks else "")
    mean, low, high = path.to_numpy(float).T
    marks: list[Mark] = [Band(time.x[rows], low, high, label="95% band")]
    if name in read.names:
        marks.append(time.readings(read.select([name]).values[:, 0], _RUN_POINTS, "as read"))
    marks.append(time.prediction(rows, mean, label))
    return lane(title, *marks)._replace(colour=CRIMSON if failure else INK)


def _health(findings: Findings) -> Chart:
    time, threshold = TimeAxis(findings.series), findings.result.run["alarm_threshold"]
    surprise = findings.rows["surprise"].to_numpy(float)
    limit = Line(time.x[[0, -1]], np.full(2, threshold), CRIMSON, 1.4, "alarm threshold", "dotted")
    limits = np.array([threshold / 10, 1.5 * np.fmax.reduce(surprise, initial=threshold)])
    health = time.readings(health_index(findings), _MOST_POINTS)
    strange = lane("surprise", limit, time.readings(surprise, _MOST_POINTS))
    lanes = [
        lane("health index, %", health, limits=(-5, 105)),
        strange._replace(y=Axis(limits=limits, is_log=True)),
    ]
    return time.chart(lanes, {"alarms": time.stripes(is_flagged(findings), CRIMSON, "alarm")})


def _evidence(findings: Findings) -> Chart | None:
    """The variable that changed most, round the switch, against its earlier mechanism."""
    table, series = findings.result.tables.get("expected"), findings.series
    if table is None or not findings.switches or not series.n_variables:
        return None
    switch = findings.switches[0]
    if (table := switch.lines_of(table)).empty:
        return None
    top, places = switch.changes.iloc[0], findings.places(table["row"])
    first, stop = places[0], places[-1] + 1
    time, rows = TimeAxis(series.between(first, stop)), places - first
    expected, error = table["expected"].to_numpy(), 2 * table["deviation"].to_numpy()
    marks = (
        Band(time.x[rows], expected - error, expected + error),
        time.readings(findings.series.column(top["variable"])[first:stop], _MOST_POINTS, "as read"),
        time.prediction(rows, expected, f"as regime {switch.against} predicts"),
    )
    switch_row, rules = findings.result.segments["start_row"].iloc[switch.segment], []
    for row, label in ({top["onset_row"]: "onset"} | {switch_row: "switch"}).items():
        if first <= (place := findings.places([row])[0]) < stop:
            rules += time.rules([place - first], label, CRIMSON if label == "switch" else INK)
    return time.chart([lane(shorten(top["variable"], 40), *marks)], rules=rules)


def _regime_stripes(time: TimeAxis, labels: np.ndarray) -> list[Band]:
    bands = []
    for regime in np.unique(labels).tolist():
        label = f"regime {regime}" if regime >= 0 else "no answer"
        in_legend = label if regime < _REGIMES_IN_LEGEND else ""
        bands += time.stripes(labels == regime, regime_colour(regime), in_legend)
    return bands


def _usual_range(values: np.ndarray) -> tuple[float, float] | None:
    """The range without a few outliers that would flatten the line. None for a flat line."""
    known = values[np.isfinite(values)]
    if not len(known) or not np.ptp(known):
        return None
    low, high = np.quantile(known, [0.001, 0.999])
    if high > low:
        known = known.clip(low - (high - low) / 2, high + (high - low) / 2)
    margin = 0.04 * np.ptp(known)
    return known.min() - margin, known.max() + margin
