"""Turns a chart into a figure for plotly.js, as plain dictionaries that may hold NumPy arrays."""

import html
from typing import Any

import numpy as np

from fantom_cli.report.charts.marks import Axis, Band, Chart, Line, Mark, Text
from fantom_cli.report.html import fits_single_precision
from fantom_cli.report.style import INK, MUTED

Json = dict[str, Any]

_SLOT_WIDTHS = {"minWidth": 92, "maxWidth": 150}  # pixels for each unit of a graph's x axis
_DASHES = {"solid": "solid", "dashed": "5px,4px", "dotted": "dot"}
_LAYOUT = {
    "margin": {"l": 52, "r": 8, "t": 30, "b": 50},
    "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
    "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "traceorder": "normal"},
    "showlegend": True,
    "plot_bgcolor": "rgba(0,0,0,0)",
    "hoverlabel": {"bgcolor": "white"},
    "dragmode": False,
}
# What each kind of chart sets in its layout, in its x axis and in its y axes.
_KINDS: dict[str, tuple[Json, Json, Json]] = {
    "time": (
        {"dragmode": "zoom", "hovermode": "x", "hoverdistance": 40},
        {"showgrid": False, "ticks": "outside", "exponentformat": "none"},
        {"showgrid": False, "fixedrange": True, "nticks": 4},
    ),
    "graph": ({"showlegend": False, "margin": dict.fromkeys("lrtb", 0)}, {}, {}),
    "matrix": ({"showlegend": False, "dragmode": "zoom"}, {"side": "top", "tickangle": -90}, {}),
    "curve": ({}, {}, {"zeroline": True, "zerolinecolor": MUTED}),
}


def figure(chart: Chart) -> Json:
    """Its `data` and `layout`, and the `style` of the element that holds it."""
    settings, x_settings, y_settings = _KINDS[chart.kind]
    layout: Json = _LAYOUT | settings
    layout["height"] = round(chart.height + layout["margin"]["t"] + layout["margin"]["b"])
    traces, notes = [trace for mark in chart.backdrop for trace in _traces(mark, chart)], []
    if chart.backdrop:
        domain = (0.0, min(1, chart.backdrop_top))
        layout["yaxis"] = {"range": [0, 1], "domain": domain, "visible": False, "fixedrange": True}
    for place, (panel, domain) in enumerate(zip(chart.panels, chart.domains, strict=True)):
        number = place + (2 if chart.backdrop else 1)
        suffix = number if number > 1 else ""
        layout[f"yaxis{suffix}"] = _axis(panel.y) | y_settings | {"domain": domain, "anchor": "x"}
        layout["xaxis"] = _axis(chart.x) | x_settings | {"anchor": f"y{suffix}"}
        if panel.title:
            corner = {"xref": "paper", "yref": "paper", "x": 0, "y": domain[1], "yanchor": "bottom"}
            notes.append(corner | {"text": _escaped(panel.title), "font": {"color": panel.colour}})
        for mark in panel.marks:
            traces += [trace | {"yaxis": f"y{suffix}"} for trace in _traces(mark, chart)]
        notes += [_note(mark) for mark in panel.marks if isinstance(mark, Text)]
    labels = {""}
    for trace in traces:
        trace |= {"showlegend": trace["name"] not in labels, "legendgroup": trace["name"]}
        labels.add(trace["name"])
    layout["annotations"] = [note | {"showarrow": False} for note in notes]
    slots = np.ptp(layout["xaxis"]["range"]) if chart.kind == "graph" else 0
    style = {key: f"{slots * pixels:.0f}px" for key, pixels in _SLOT_WIDTHS.items() if slots}
    return {"data": traces, "layout": layout, "style": style}


def _axis(axis: Axis) -> Json:
    title = {"text": _escaped(axis.title), "font": {"size": 12, "color": MUTED}, "standoff": 6}
    settings: Json = {"title": title, "tickfont": {"color": MUTED, "size": 11}, "tickcolor": MUTED}
    settings |= {"gridcolor": "#edf0f3", "zeroline": False, "exponentformat": "e"}
    settings |= {"automargin": True, "visible": not axis.is_hidden}
    if axis.ticks:
        settings |= {"tickvals": [*axis.ticks], "ticktext": [*map(_escaped, axis.ticks.values())]}
    if axis.limits is None:
        return settings
    if axis.limits.dtype.kind == "M":
        return settings | {"type": "date", "range": axis.limits}
    if axis.is_log:
        return settings | {"type": "log", "range": np.log10(axis.limits).tolist(), "dtick": 1}
    return settings | {"range": axis.limits.tolist()}


def _traces(mark: Mark, chart: Chart) -> list[Json]:
    if isinstance(mark, Line):
        return [_line(mark, chart)] if len(mark.x) else []
    return _band(mark, chart) if isinstance(mark, Band) else []


def _line(line: Line, chart: Chart) -> Json:
    x, y = line.x, line.y
    trace: Json = {"name": _escaped(line.label), "meta": line.key, "opacity": line.opacity}
    trace["mode"] = "lines"
    if line.marker or line.heads:
        trace["mode"] = "lines+markers" if line.width else "markers"
    trace["line"] = {"color": line.colour, "width": line.width, "dash": _DASHES[line.dash]}
    trace["marker"] = {"symbol": line.marker or "circle", "size": line.marker_size}
    if line.heads:
        sizes = np.zeros(len(x))
        sizes[list(line.heads)] = round(9 + line.width, 1)
        if 0 in line.heads:  # a head points along its line, so the line first runs backwards
            x, y, sizes = np.r_[x[1], x], np.r_[y[1], y], np.r_[0, sizes]
        head = {"symbol": "arrow", "angleref": "previous", "size": sizes.tolist()}
        trace["marker"] = head | {"opacity": 1, "line": {"width": 0}}
    trace |= {"x": x, "y": y, "hoverinfo": "x+y" if chart.kind == "curve" else "skip"}
    if line.key:
        trace |= {"hoverinfo": "text", "text": _escaped(line.key)}
    if line.hover is not None:
        trace |= {"hoverinfo": "text", "text": np.array([*map(_escaped, line.hover.tolist())])}
        if chart.kind == "time":
            trace["hovertemplate"] = f"%{{text}}<br>{trace['name']} {_value('y', y)}<extra></extra>"
    return trace


def _band(band: Band, chart: Chart) -> list[Json]:
    # A fill between two lines would cross their gaps, so each stretch is outlined by itself.
    stretches = np.split(np.arange(len(band.x)), np.flatnonzero(np.isnan(band.low)))
    order = np.concatenate([np.r_[part, part[::-1] + len(band.x)] for part in stretches])
    x, y = np.tile(band.x, 2)[order], np.r_[band.low, band.high][order]
    outline = _line(Line(x, y, band.colour, band.outline, band.label), chart)
    outline["line"]["simplify"] = False  # which would cut the corners of thin stripes
    red, green, blue = bytes.fromhex(band.colour[1:])
    outline |= {"fill": "toself", "fillcolor": f"rgba({red},{green},{blue},{band.opacity})"}
    if band.hover is None:
        return [outline]
    top = _line(Line(band.x, band.high, width=0, hover=band.hover), chart)
    values = f"{_value('customdata', band.low)} to {_value('y', band.high)}"
    top["hovertemplate"] = f"%{{text}}<br>and the next rows: {values}<extra></extra>"
    return [outline, top | {"customdata": band.low}]


def _note(text: Text) -> Json:
    note = {"x": text.x, "y": text.y, "text": _escaped(text.words), "bgcolor": text.fill}
    note |= {"font": {"size": 11}, "borderpad": 0}
    if text.size:
        note |= {"name": text.key, "hovertext": _escaped(text.key), "height": 30, "borderpad": 2}
        note |= {"bordercolor": text.border, "borderwidth": text.border_width}
        if len(text.key) < 7:  # a short name's box is still wide enough for its arrows
            note["width"] = 56
    return note


def _value(key: str, values: np.ndarray) -> str:
    """The placeholder of a value in a hover label, with only the digits that the page stores."""
    return f"<b>%{{{key}:,.{6 if fits_single_precision(values) else 14}~r}}</b>"


def _escaped(text: str) -> str:
    """plotly reads HTML tags in text, but a user's name must show as it is written."""
    return html.escape(text, quote=False).replace("\n", "<br>")
