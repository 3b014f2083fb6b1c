"""The timeline, a changed variable against its old mechanism, a free run, and surprise."""

from typing import Any

import numpy as np

from fantom_cli.core.series import Series
from fantom_cli.report.charts.figure import Chart, array, axis, chart, faded, line, text
from fantom_cli.report.findings import Findings
from fantom_cli.report.free_runs import FreeRun
from fantom_cli.report.story import in_time_order
from fantom_cli.report.style import BLUE, INK, MUTED, RED, regime_colour
from fantom_cli.report.traces import Departure, Timeline, positions, shown_range, stripes, thinned

_BINS, _BINS_OF_ALL = 5_000, 32_000  # of one lane and of all, which keep the page under 5 MB
_EXACT_SWITCHES, _EXACT_ROWS = 4, 150  # the first, and the rows on either side of each
_LANE, _STRIP, _NAME = 58, 14, 20  # pixels
_RUN_LANE, _RUN_LANES = 96, 260  # pixels: the least of one lane, and of all together
_FEW_ROWS = 80  # up to which each reading gets a dot


def timeline_bins(series: Series) -> int:
    return min(_BINS, _BINS_OF_ALL // max(1, series.n_variables))


def timeline_chart(timeline: Timeline) -> Chart:
    """Its lanes have no `x`: they share the chart's."""
    series, strips = timeline.series, timeline.strips
    x, time_axis = _time_axis(series)
    height = len(strips) * (_NAME + _STRIP) + series.n_variables * (_NAME + _LANE)
    traces, names, axes, top = [], [], {}, float(height)
    for name, labels in strips.items():
        names.append(_lane_name(name, (top - _NAME) / height, MUTED))
        top -= _NAME + _STRIP
        traces += _shading(x, labels, top, top + _STRIP, 1, named=labels is timeline.labels)
    traces += _shading(x, timeline.labels, 0, top, 0.12, named=False)
    if 0 < len(series.breaks) <= 100:
        ends = array(np.tile([0, height, np.nan], len(series.breaks)))
        at, name = array(x[list(series.breaks)].repeat(3)), "gap or new recording"
        traces.append(line(at, ends, INK, 1, name, line={"dash": "dot"}, hoverinfo="skip"))
    switches = np.flatnonzero(np.diff(timeline.labels))[:_EXACT_SWITCHES, None]
    exact = (switches + np.arange(-_EXACT_ROWS, _EXACT_ROWS)).clip(0, series.n_rows - 1).ravel()
    rows, lanes = thinned(timeline.values(), series.breaks, timeline_bins(series), exact)
    for number, (name, values) in enumerate(zip(series.names, lanes.T, strict=True), start=2):
        names.append(_lane_name(name, (top - _NAME) / height, INK))
        top -= _NAME + _LANE
        domain, limits = [top / height, (top + _LANE) / height], shown_range(values)
        axes[f"yaxis{number}"] = axis(
            anchor="x", domain=domain, range=limits, fixedrange=True, nticks=4, showgrid=False
        )
        traces.append(line(None, array(values), INK, 0.7, yaxis=f"y{number}"))
    axes["xaxis"] = time_axis | {"anchor": "y"}
    axes["yaxis"] = {"range": [0, height], "visible": False, "fixedrange": True}
    figure = chart(traces, height + 80, annotations=names, dragmode="zoom", **axes)
    return figure | {"x": array(x[rows])}


def departure_chart(departure: Departure) -> Chart:
    series, rows, expected, band, against, onset = departure
    x, time_axis = _time_axis(series)
    at, mode = array(x[rows]), "lines+markers" if len(rows) <= _FEW_ROWS else "lines"
    traces = [
        *_band(at, expected - band, expected + band),
        line(at, array(series.values[rows, 0]), INK, 1, "as read", mode=mode),
        line(at, array(expected), BLUE, 1.5, f"as regime {against} predicts"),
    ]
    marks = []
    if onset is not None:
        stamp = x[onset].item() if x.dtype.kind != "M" else array(x[[onset]])[0]
        marks.append(_rule("onset", x0=stamp, x1=stamp, y0=0, y1=1, yref="paper"))
    axes = {"xaxis": time_axis, "yaxis": axis(series.names[0], fixedrange=True)}
    return chart(traces, 320, shapes=marks, dragmode="zoom", **axes)


def run_chart(run: FreeRun) -> Chart:
    """The readings have no `x`: they share the chart's."""
    x, time_axis = _time_axis(run.axis)
    tall = max(_RUN_LANE, _RUN_LANES // len(run.lanes))
    later, height = array(x[run.start :]), len(run.lanes) * (_NAME + tall)
    mode = "markers" if len(x) - run.start == 1 else "lines"
    traces, names, axes = [], [], {}
    for number, lane in enumerate(run.lanes, start=1):
        top, own = 1 - ((number - 1) * (_NAME + tall) + _NAME) / height, f"y{number}"
        title = _lane_name(lane.name, top, RED if lane.has_failed else INK)
        title["text"] += f" ({text(lane.remark, 80)})" * bool(lane.remark)
        names.append(title)
        domain = [max(0, top - tall / height), top]
        axes[f"yaxis{number}"] = axis(anchor="x", domain=domain, fixedrange=True, nticks=4)
        is_first = number == 1
        if lane.path is not None:
            mean, low, high = lane.path
            traces += _band(later, low, high, yaxis=own)
            traces.append(
                line(later, array(mean), BLUE, 1.5, run.label * is_first, yaxis=own, mode=mode)
            )
        traces.append(line(None, array(lane.readings), INK, 1, "as read" * is_first, yaxis=own))
    axes["yaxis"], axes["xaxis"] = axes.pop("yaxis1"), time_axis | {"anchor": own}
    return chart(traces, height + 100, annotations=names, dragmode="zoom", **axes) | {"x": array(x)}


def surprise_chart(findings: Findings) -> Chart:
    rows, threshold = in_time_order(findings.result), findings.result.run["alarm_threshold"]
    x, time_axis = _time_axis(findings.series)
    starts = np.unique(np.linspace(0, len(x), _BINS, endpoint=False).astype(int))
    peaks = np.fmax.reduceat(rows["surprise"].to_numpy(), starts).clip(threshold / 10)
    traces = [line(array(x[starts]), array(peaks), INK, 1, "surprise")]
    mark = _rule("alarm threshold", y0=threshold, y1=threshold, x0=0, x1=1, xref="paper")
    axes = {
        "xaxis": time_axis,
        "yaxis": axis(type="log", dtick="D2", minorloglabels="complete", fixedrange=True),
    }
    return chart(traces, 320, shapes=[mark], dragmode="zoom", **axes)


def _time_axis(series: Series) -> tuple[np.ndarray, Chart]:
    x, labels = positions(series)
    ends = array(x[[0, -1]]) if x.dtype.kind == "M" else x[[0, -1]].tolist()
    settings = {"range": ends, "showgrid": False, "ticks": "outside", "tickcolor": MUTED}
    if labels:
        names = ["<br>".join(map(text, label.split("\n"))) for label in labels.values()]
        return x, axis("", tickvals=list(labels), ticktext=names, **settings)
    if x.dtype.kind == "M":
        return x, axis("", type="date", **settings)
    return x, axis("row" if series.time is None else "time", exponentformat="none", **settings)


def _band(x: Any, low: np.ndarray, high: np.ndarray, **more: Any) -> list[Chart]:
    fill = {"fill": "tonexty", "fillcolor": faded(BLUE, 0.18)}
    more |= {"hoverinfo": "skip", "connectgaps": True}
    return [line(x, array(low), BLUE, 0, **more), line(x, array(high), BLUE, 0, **fill, **more)]


def _shading(
    x: np.ndarray, labels: np.ndarray, low: float, high: float, alpha: float, named: bool
) -> list[Chart]:
    return [
        line(
            array(x[ends.clip(0, len(x) - 1).repeat(2)]),
            array(np.tile([low, high, high, low], len(ends))),
            regime_colour(regime),
            0,
            (f"regime {regime}" if regime >= 0 else "no answer") * (named and regime < 10),
            line={"simplify": False},  # which would cut the corners of thin stripes
            fill="toself",
            fillcolor=faded(regime_colour(regime), alpha),
            hoverinfo="skip",
        )
        for regime, ends in stripes(labels).items()
    ]


def _lane_name(name: str, y: float, colour: str) -> Chart:
    place = {"xref": "paper", "yref": "paper", "x": 0, "y": y, "yanchor": "bottom"}
    return place | {"text": text(name), "showarrow": False, "font": {"color": colour}}


def _rule(name: str, **ends: Any) -> Chart:
    style = {"color": RED, "width": 1.5, "dash": "dot"}
    return {"type": "line", "line": style, "name": name, "showlegend": True} | ends
