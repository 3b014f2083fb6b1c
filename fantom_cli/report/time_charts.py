"""A run's charts over time: the timeline, the main change, the machine's health, one variable."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fantom_cli.report import free_runs
from fantom_cli.report.findings import Findings
from fantom_cli.report.lanes import (
    Band,
    Lane,
    Line,
    Rule,
    Stripes,
    TimeAxis,
    TimeChart,
    gaps,
    readings,
    regime_stripes,
    stripes,
    usual_range,
)
from fantom_cli.report.story import in_time_order, lines_of, main_pairs
from fantom_cli.report.style import BLUE, CRIMSON, shorten

_POINTS, _POINTS_OF_ALL = (400, 20_000), 160_000  # of one lane, and of all: a page under 5 MB
_EXACT_SWITCHES, _EXACT_ROWS = 4, 150  # the first, and the rows on either side of each
_HEALTH_WINDOWS, _LEAST_WINDOW = 30, 10  # in a recording; rows


def of(findings: Findings) -> dict[str, TimeChart]:
    """Those that it has of `timeline`, `evidence`, `surprise`, `free_run` and `forecast`."""
    is_monitored = "surprise" in findings.result.regimes
    charts = {
        "timeline": timeline(findings, findings.lanes.names),
        "surprise": _health(findings) if is_monitored else None,
        "evidence": None if is_monitored else _evidence(findings),
        "free_run": free_runs.backtest_run(findings),
        "forecast": free_runs.stored_forecast(findings),
    }
    return {name: chart for name, chart in charts.items() if chart}


def most_points(findings: Findings) -> int:
    """The readings of one variable, beyond which only their range is drawn."""
    return int(np.clip(_POINTS_OF_ALL // max(1, findings.series.n_variables), *_POINTS))


def timeline(findings: Findings, names: Sequence[str], rows: slice = slice(None)) -> TimeChart:
    """The named variables, shaded by regime."""
    series, labels = findings.series, findings.labels[rows]
    series = series.between(*rows.indices(series.n_rows)[:2])
    switches = np.flatnonzero(np.diff(labels))[:_EXACT_SWITCHES, None]
    exact = (switches + np.arange(-_EXACT_ROWS, _EXACT_ROWS)).clip(0, len(labels) - 1).ravel()
    lanes = [
        Lane(
            shorten(name, 40),
            [readings(series, name, most_points(findings), exact=exact)],
            usual_range(series.select([name]).values),
        )
        for name in names
    ]
    shading = regime_stripes(labels)
    strips = {"regime": shading}
    if findings.true_labels is not None:
        true = regime_stripes(findings.true_labels[rows], is_named=False)
        strips = {"true regime": true, "found regime": shading}
    return TimeChart(TimeAxis.of(series), lanes, strips, shading, gaps(series))


def of_variables(findings: Findings) -> dict[str, TimeChart]:
    """Each variable alone over its whole range, under the alarms that blame it."""
    whole, charts = timeline(findings, findings.series.names), {}
    rows = in_time_order(findings.result)
    for name, lane in zip(findings.series.names, whole.lanes, strict=True):
        strips = {"regime": whole.shading}
        if "suspect" in rows:
            is_blamed = (rows["unfamiliar"] == 1) & (rows["suspect"] == name)
            strips["alarms that blame it"] = _flagged(is_blamed)
        charts[name] = replace(whole, lanes=[lane._replace(limits=None)], strips=strips)
    return charts


def health_window(n_rows: int) -> int:
    return max(_LEAST_WINDOW, int(float(f"{n_rows / _HEALTH_WINDOWS:.1g}")))


def health_index(findings: Findings) -> np.ndarray:
    """(rows,) in time order: the percentage of the latest rows that raised no alarm."""
    flags = in_time_order(findings.result)["unfamiliar"].astype(float)
    return 100 * (1 - flags.rolling(health_window(len(flags)), min_periods=1).mean().to_numpy())


def _health(findings: Findings) -> TimeChart:
    rows, threshold = in_time_order(findings.result), findings.result.run["alarm_threshold"]
    values = np.column_stack([health_index(findings), rows["surprise"].to_numpy(float)])
    series = replace(findings.series, values=values, names=("health", "surprise"))
    health, surprise = (readings(series, name, _POINTS[1]) for name in series.names)
    ends = np.array([0, series.n_rows - 1])
    limit = Line(ends, np.full(2, threshold), "alarm threshold", CRIMSON, is_rule=True)
    highest = 1.5 * float(np.fmax.reduce(values[:, 1], initial=threshold))
    lanes = [
        Lane("health index, %", [health], (-5, 105)),
        Lane("surprise", [surprise, limit], (threshold / 10, highest), is_log=True),
    ]
    alarms = _flagged(rows["unfamiliar"] == 1)
    return TimeChart(TimeAxis.of(series), lanes, {"alarms": alarms}, alarms, gaps(series))


def _flagged(flags: pd.Series) -> list[Stripes]:
    ends = stripes(flags.to_numpy(int)).get(1)
    return [] if ends is None else [Stripes(ends, CRIMSON, "alarm")]


def _evidence(findings: Findings) -> TimeChart | None:
    """The variable that changed most, round the switch, against its earlier mechanism."""
    result, series = findings.result, findings.series
    pairs = main_pairs(result) if "expected" in result.tables and series.n_variables else []
    if not pairs or (table := lines_of(result.tables["expected"], *pairs[0])).empty:
        return None
    top = lines_of(result.tables["changes"], *pairs[0]).iloc[0]
    places = findings.places(table["row"])
    shown = series.between(places[0], places[-1] + 1)
    rows, onset = places - places[0], findings.places([top["onset_row"]])[0] - places[0]
    expected, error = table["expected"].to_numpy(), 2 * table["deviation"].to_numpy()
    marks: list[Line | Band] = [
        Band(rows, expected - error, expected + error),
        Line(rows, expected, f"as regime {top['against']} predicts", BLUE),
        readings(shown, top["variable"], _POINTS[1], "as read"),
    ]
    rules = [Rule([onset], "onset", CRIMSON)] if 0 <= onset < shown.n_rows else []
    return TimeChart(TimeAxis.of(shown), [Lane(shorten(top["variable"], 40), marks)], rules=rules)
