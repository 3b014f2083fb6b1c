"""A chart over time, as a figure for plotly.js."""

import html
import math
from collections.abc import Iterable

import numpy as np

from fantom_cli.report.charts.figure import Chart, axis, chart, faded, line, text
from fantom_cli.report.html import fits_single_precision
from fantom_cli.report.lanes import Band, Lane, Line, Stripes, TimeAxis, TimeChart
from fantom_cli.report.style import MUTED

_STRIP, _NAME, _MARGINS = 14, 22, 80  # pixels
_LANE, _LANES = (64, 220), 300  # pixels: the least and the most of one lane, and of all together


def figure(shown: TimeChart) -> Chart:
    """Each lane has a y axis. The first axis, in pixels, lies behind all of them."""
    time, tall = shown.axis, int(np.clip(_LANES // max(1, len(shown.lanes)), *_LANE))
    height = len(shown.strips) * (_NAME + _STRIP) + len(shown.lanes) * (_NAME + tall)
    traces, names, axes, top = [], [], {}, height
    for name, stripes in shown.strips.items():
        names.append(_title(name, (top - _NAME) / height, MUTED))
        top -= _NAME + _STRIP
        traces += [_shade(time, part, top, top + _STRIP, 1) for part in stripes]
    traces += [_shade(time, part, 0, top, 0.12) for part in shown.shading]
    for rows, label, colour in shown.rules:
        x, y = time.x[np.repeat(rows, 3)], np.tile([0, top, np.nan], len(rows))
        traces.append(line(x, y, colour, 1.2, label, line={"dash": "dot"}))
    for number, lane in enumerate(shown.lanes, start=2):
        names.append(_title(lane.title, (top - _NAME) / height, lane.colour))
        top -= _NAME + tall
        domain = [top / height, (top + tall) / height]
        axes[f"yaxis{number}"] = _value_axis(lane) | {"domain": domain}
        bands = [mark for mark in lane.marks if isinstance(mark, Band)]
        lines = [mark for mark in lane.marks[::-1] if isinstance(mark, Line)]
        drawn = [trace for band in bands for trace in _band(time, band)]
        drawn += [_line(time, mark) for mark in lines]
        traces += [trace | {"yaxis": f"y{number}"} for trace in drawn]
    labels = {""}
    for trace in traces:
        trace |= {"showlegend": trace["name"] not in labels, "legendgroup": trace["name"]}
        labels.add(trace["name"])
    axes["yaxis"] = {"range": [0, height], "visible": False, "fixedrange": True}
    pointing = {"dragmode": "zoom", "hovermode": "x", "hoverdistance": 40}
    axes["xaxis"] = _time_axis(time) | {
        "anchor": f"y{len(shown.lanes) + 1}" if shown.lanes else "y"
    }
    return chart(traces, height + _MARGINS, annotations=names, **pointing, **axes)


def _time_axis(time: TimeAxis) -> Chart:
    ends = time.x[[0, -1]]
    settings: Chart = {"showgrid": False, "ticks": "outside", "tickcolor": MUTED}
    if ends.dtype.kind == "M":
        return axis(time.title, type="date", range=ends, **settings)
    if time.ticks:
        settings |= {"tickvals": list(time.ticks), "ticktext": _as_html(time.ticks.values())}
    return axis(time.title, range=ends.tolist(), exponentformat="none", **settings)


def _value_axis(lane: Lane) -> Chart:
    settings = axis(anchor="x", range=lane.limits, fixedrange=True, nticks=4, showgrid=False)
    if lane.is_log and lane.limits:
        settings |= {"type": "log", "range": [*map(math.log10, lane.limits)], "dtick": 1}
    return settings


def _as_html(texts: Iterable[str]) -> np.ndarray:
    return np.array([html.escape(lines, quote=False).replace("\n", "<br>") for lines in texts])


def _told(time: TimeAxis, rows: np.ndarray, words: str) -> Chart:
    """What pointing at a line shows: the row's stamp, and then the `words`."""
    template = f"%{{text}}<br>{words}<extra></extra>"
    return {
        "text": _as_html(time.moments(rows).tolist()),
        "hoverinfo": "all",
        "hovertemplate": template,
    }


def _value(key: str, values: np.ndarray) -> str:
    """Its place in those words, with no digit that the page lacks."""
    return f"<b>%{{{key}:,.{6 if fits_single_precision(values) else 14}~r}}</b>"


def _line(time: TimeAxis, mark: Line) -> Chart:
    trace = line(time.x[mark.rows], mark.values, mark.colour, mark.width, mark.label)
    if mark.is_rule:
        trace["line"]["dash"] = "dot"
        return trace
    mode = "lines+markers" if mark.has_dots else "lines"
    told = _told(time, mark.rows, f"{text(mark.label)} {_value('y', mark.values)}")
    return trace | {"mode": mode, "marker": {"size": 4}} | told


def _band(time: TimeAxis, band: Band) -> list[Chart]:
    x, colour = time.x[band.rows], band.colour
    if not band.is_range:
        fill = {"fill": "tonexty", "fillcolor": faded(colour, 0.18), "connectgaps": True}
        low = line(x, band.low, colour, 0, connectgaps=True)
        return [low, line(x, band.high, colour, 0, band.label, **fill)]
    # A fill between two lines would cross their gaps, so each stretch is outlined by itself.
    stretches = np.split(np.arange(len(x)), np.flatnonzero(np.isnan(band.low)))
    order = np.concatenate([np.r_[part, part[::-1] + len(x)] for part in stretches])
    rows, y = np.tile(band.rows, 2)[order], np.r_[band.low, band.high][order]
    outline = line(time.x[rows], y, colour, 0.5, band.label, line={"simplify": False})
    words = f"and the next rows: {_value('customdata', band.low)} to {_value('y', band.high)}"
    upper = line(x, band.high, colour, 0, customdata=band.low, **_told(time, band.rows, words))
    return [outline | {"fill": "toself", "fillcolor": faded(colour, 0.45)}, upper]


def _shade(time: TimeAxis, stripes: Stripes, low: float, high: float, alpha: float) -> Chart:
    ends, colour, label = stripes
    x, y = time.x[ends.repeat(2)], np.tile([low, high, high, low], len(ends))
    fill = {"fill": "toself", "fillcolor": faded(colour, alpha)}
    # Simplifying would cut the corners of thin stripes.
    return line(x, y, colour, 0, label, line={"simplify": False}, **fill)


def _title(name: str, y: float, colour: str) -> Chart:
    place = {"xref": "paper", "yref": "paper", "x": 0, "y": y, "yanchor": "bottom"}
    return place | {"text": text(name, 130), "showarrow": False, "font": {"color": colour}}
