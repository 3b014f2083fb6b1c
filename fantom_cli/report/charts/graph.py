"""A diagram in layers or as a matrix, and the charts of one link, as figures for plotly.js."""

from collections.abc import Mapping, Sequence

import numpy as np

from fantom_cli.report.charts.figure import Chart, axis, chart, line, text
from fantom_cli.report.clock import Clock
from fantom_cli.report.diagram import MARKED, Arrow, Box, Diagram
from fantom_cli.report.link_shapes import Shape
from fantom_cli.report.links import Link
from fantom_cli.report.style import MUTED, regime_colour

_SLOT, _LEAST_SLOT, _LAYER = 150, 92, 84  # pixels


def layers(diagram: Diagram, numbers: Mapping[Link | str, int]) -> Chart:
    """`numbers` are the page's for links and variables: an arrow's `meta` and a box's `name`."""
    halos, arrows, labels = [], [], []
    for arrow, route, spot in diagram.routed():
        if arrow.link.change:
            halos.append(line(route[:, 0], route[:, 1], MARKED, 10))
        arrows.append(_arrow(arrow, route) | {"meta": numbers[arrow.link]})
        if arrow.words:
            labels.append(_note(spot.tolist(), arrow.words, bgcolor=arrow.paper, borderpad=0))
    boxes = [_box(box) | {"name": str(numbers[box.name])} for box in diagram.boxes()]
    layout, hidden = diagram.layout, {"visible": False, "fixedrange": True}
    figure = chart(
        halos + arrows,
        _LAYER * (layout.depth - 0.3),
        xaxis=hidden | {"range": [-0.05, layout.width + 0.05]},
        yaxis=hidden | {"range": [layout.depth - 0.65, -0.35]},
        annotations=labels + boxes,
        margin=dict.fromkeys("lrtb", 0),
        showlegend=False,
    )
    widths = {"minWidth": _LEAST_SLOT, "maxWidth": _SLOT}
    return figure | {"style": {key: f"{layout.width * n:.0f}px" for key, n in widths.items()}}


def matrix(diagram: Diagram) -> Chart:
    names, size, traces = list(map(text, diagram.variables)), len(diagram.variables), []
    for (_, colour, is_open), (x, y) in diagram.cells().items():
        marker = {"color": colour, "size": float(np.clip(200 / size, 3, 12))}
        marker["symbol"] = "square-open" if is_open else "square"
        told = [
            f"{names[cause]} → {names[round(at)]}"
            for at, cause in zip(x, y.astype(int), strict=True)
        ]
        trace = {"x": x, "y": y, "mode": "markers", "marker": marker}
        traces.append(trace | {"text": told, "hoverinfo": "text"})
    named = diagram.ticks()
    ticks = {"tickvals": list(named), "ticktext": [text(name, 18) for name in named.values()]}
    axes = {
        "xaxis": axis("effect", range=[-1, size], side="top", tickangle=-90, **ticks),
        "yaxis": axis("cause", range=[size, -1], **ticks),
    }
    return chart(traces, min(800, 140 + 16 * size), showlegend=False, dragmode="zoom", **axes)


def link_charts(link: Link, shapes: dict[int, Shape], clock: Clock) -> dict[str, Chart]:
    """Those that it has of `curve`, over the readings, and `response`, in time."""
    dots, curves, responses = [], [], []
    for at, (regime, shape) in enumerate(shapes.items()):
        colour, name = regime_colour(regime), f"regime {regime}"
        # The later of two is dashed, so that both show where they coincide.
        look = {"line": {"dash": "dash" if at else "solid"}, "hoverinfo": "x+y"}
        if shape.dots.size:
            marker = {"mode": "markers", "marker": {"color": colour, "size": 4, "opacity": 0.4}}
            label = name if shape.curve is None else ""
            dots.append(line(shape.dots[0], shape.dots[1], colour, 0, label) | marker)
        if shape.curve is not None:
            curves.append(line(shape.curve[0], shape.curve[1], colour, 2.5, name, **look))
        if shape.response is not None:
            steps = np.arange(len(shape.response))
            responses.append(line(steps, shape.response, colour, 2.5, name, **look))
    delay = f", {clock.duration(link.lags[0])} earlier" if link.lags and link.lags[0] else ""
    later = f"rows of {clock.duration(1)}" if clock.ticks_a_second else "rows"
    change = axis(f"change of {link.effect}", zeroline=True, zerolinecolor=MUTED)
    charts = {
        "curve": chart(dots + curves, 300, xaxis=axis(link.cause + delay), yaxis=axis(link.effect)),
        "response": chart(responses, 300, xaxis=axis(f"{later} after the push"), yaxis=change),
    }
    return {name: figure for name, figure in charts.items() if figure["data"]}


def _arrow(arrow: Arrow, route: np.ndarray) -> Chart:
    sizes = np.zeros(len(route))
    sizes[-1] = (9 + arrow.width) * bool(arrow.heads)
    if arrow.heads == 2:  # a head points along its line, so the line goes back at first
        route, sizes = np.vstack([route[1:2], route]), np.r_[0, sizes[-1], sizes[1:]]
    head = {"symbol": "arrow", "angleref": "previous", "size": sizes.round(1).tolist()}
    return line(
        route[:, 0],
        route[:, 1],
        arrow.colour,
        arrow.width,
        mode="lines+markers",
        line={"dash": "5px,4px" if arrow.link.is_open else "solid"},
        marker=head | {"opacity": 1, "line": {"width": 0}},
        hoverinfo="text",
        hovertext=text(arrow.link.name, 80),
    )


def _note(place: Sequence[float], words: str, **style: object) -> Chart:
    x, y = place
    return {"x": x, "y": y, "text": words, "showarrow": False, "font": {"size": 11}} | style


def _box(box: Box) -> Chart:
    style = {"bgcolor": box.fill, "bordercolor": box.border, "borderwidth": box.border_width}
    size = {"height": 30, "borderpad": 2} | ({"width": 56} if len(box.name) < 7 else {})
    words = "<br>".join(map(text, box.lines))
    return _note(box.place, words, hovertext=text(box.name, 200), **style, **size)
