"""A regime's graph in layers, all its links as a matrix, and the charts of one link."""

from collections.abc import Container

import numpy as np

from fantom_cli.report.charts.figure import Chart, array, axis, chart, faded, line, text
from fantom_cli.report.layout import lay_out, name_lines
from fantom_cli.report.link_shapes import Shape
from fantom_cli.report.links import Link, View, lag_text
from fantom_cli.report.style import BLUE, CRIMSON, INK, MUTED, ORANGE, regime_colour

_SLOT, _LEAST_SLOT, _LAYER = 170, 104, 92  # pixels
_COLOURS = {1: BLUE, -1: CRIMSON, 0: MUTED}
_MARKED, _INPUT, _PLAIN = "#ffe08a", "#dcecf7", "#f4f6f8"
_MOST_NAMES = 50  # along the matrix


def graph_chart(view: View, inputs: Container[str]) -> Chart:
    """An arrow's `meta`, and a variable's `name`, are places in `view.drawn`."""
    arrows = view.arrows
    loops = {link.cause: at for at, link in enumerate(view.drawn) if link.cause == link.effect}
    # In a loop, it is the weakest link or one that has gone that points up.
    order = sorted(arrows, key=lambda link: (link.change == "gone", link.is_open, -link.share))
    layout = lay_out(view.variables, [link[:2] for link in order])
    routes = dict(zip(order, layout.routes, strict=True))
    traces = [
        line(array(route[:, 0]), array(route[:, 1]), _MARKED, 10, hoverinfo="skip")
        for link, route in routes.items()
        if link.change
    ]
    traces += [_arrow(link, routes[link]) | {"meta": at} for at, link in enumerate(arrows)]
    words = [_words(link) for link in order]
    spots = layout.label_spots([bool(own) for own in words])
    labels = [_label(*own) for own in zip(order, words, spots, strict=True)]
    boxes = [
        _box(name, *place, view, loops.get(name), name in inputs)
        for name, place in layout.places.items()
    ]
    hidden = {"visible": False, "fixedrange": True}
    figure = chart(
        traces,
        _LAYER * (layout.depth - 0.3),
        xaxis=hidden | {"range": [-0.05, layout.width + 0.05]},
        yaxis=hidden | {"range": [layout.depth - 0.65, -0.35]},
        annotations=[label for label in labels if label["text"]] + boxes,
        margin=dict.fromkeys("lrtb", 0),
        showlegend=False,
    )
    widths = {"minWidth": _LEAST_SLOT, "maxWidth": _SLOT}
    return figure | {"style": {key: f"{layout.width * n:.0f}px" for key, n in widths.items()}}


def matrix_chart(view: View, variables: tuple[str, ...]) -> Chart:
    place, size = {name: at for at, name in enumerate(variables)}, len(variables)
    traces = []
    for sign, is_open in sorted({(link.sign, link.is_open) for link in view.links}):
        own = [link for link in view.links if (link.sign, link.is_open) == (sign, is_open)]
        marker = {"color": _COLOURS[sign], "size": float(np.clip(300 / size, 3, 12))}
        marker["symbol"] = "square-open" if is_open else "square"
        ends = {"x": [place[link.effect] for link in own], "y": [place[link.cause] for link in own]}
        traces.append(ends | {"mode": "markers", "marker": marker, "hoverinfo": "text"})
    named = range(0, size, -(-size // _MOST_NAMES))
    ticks = {"tickvals": list(named), "ticktext": [text(variables[at], 18) for at in named]}
    axes = {
        "xaxis": axis("effect", range=[-1, size], side="top", tickangle=-90, **ticks),
        "yaxis": axis("cause", range=[size, -1], **ticks),
    }
    figure = chart(traces, min(800, 200 + 16 * size), showlegend=False, dragmode="zoom", **axes)
    return figure | {"names": list(map(text, variables))}


def link_panel(link: Link, shapes: dict[int, Shape]) -> Chart:
    """Its words, and the arrays that `drawLink` of the page's script draws."""
    lag = link.lags[0] if link.lags else 0
    delay = f", {lag} row{'s' * (lag > 1)} earlier" if lag else ""
    facts = [
        f"Score {link.score:.2f}.",
        f"Delay in rows: {lag_text(link.lags)}." if link.lags else "",
    ]
    facts.append(
        f"It explains {link.share:.1%} of the variance of {link.effect}." * (link.share > 0)
    )
    facts.append("It has gone in this regime." * (link.change == "gone"))
    return {
        "title": link.name,
        "facts": " ".join(filter(None, [*facts, link.doubt, link.remedy])),
        "cause": text(link.cause, 28) + delay,
        "effect": text(link.effect),
        "regimes": [
            {"name": f"regime {k}", "colour": regime_colour(k), "dots": list(map(array, own.dots))}
            | ({} if own.curve is None else {"curve": list(map(array, own.curve))})
            | ({} if own.response is None else {"response": array(own.response)})
            for k, own in shapes.items()
            if own.dots.size or own.response is not None
        ],
    }


def link_layouts() -> Chart:
    """The empty charts of a link."""
    later = axis("rows after the push", rangemode="tozero")
    return {
        "curve": chart([], 300, xaxis=axis(), yaxis=axis()),
        "response": chart([], 300, xaxis=later, yaxis=axis(zeroline=True, zerolinecolor=MUTED)),
    }


def _arrow(link: Link, route: np.ndarray) -> Chart:
    colour = _COLOURS[link.sign if link.kind == "directed" else 0]
    colour = faded(MUTED, 0.5) if link.change == "gone" else colour
    width = 1.4 + 2.6 * min(1, link.share / 0.5) ** 0.5
    sizes = np.zeros(len(route))
    sizes[-1] = (9 + width) * (link.kind in ("directed", "bidirected"))
    if link.kind == "bidirected":  # a head points along its line, so the line goes back at first
        route, sizes = np.vstack([route[1:2], route]), np.r_[0, sizes[-1], sizes[1:]]
    head = {"symbol": "arrow", "angleref": "previous", "size": sizes.round(1).tolist()}
    return line(
        array(route[:, 0]),
        array(route[:, 1]),
        colour,
        width,
        mode="lines+markers",
        line={"dash": "5px,4px" if link.is_open else "solid"},
        marker=head | {"opacity": 1, "line": {"width": 0}},
        hoverinfo="text",
        hovertext=text(link.name, 80),
    )


def _words(link: Link) -> str:
    lags = lag_text(link.lags) if any(link.lags) else ""
    return " ".join(filter(None, [lags, link.change, "?" * link.is_open]))


def _label(link: Link, words: str, spot: np.ndarray) -> Chart:
    x, y = spot.tolist()
    style = {"font": {"size": 11}, "bgcolor": _MARKED if link.change else "white", "borderpad": 0}
    return {"x": x, "y": y, "text": words, "showarrow": False} | style


def _box(name: str, x: float, y: int, view: View, loop: int | None, is_input: bool) -> Chart:
    label = "<br>".join(map(text, name_lines(name))) + " ↺" * (loop is not None)
    has_changed = name in view.origins
    return {
        **{"x": x, "y": y, "text": label, "hovertext": text(name, 200), "showarrow": False},
        **{"height": 32, "borderpad": 3, "font": {"size": 11}, "captureevents": True},
        "name": "" if loop is None else str(loop),
        "bgcolor": _MARKED if has_changed else _INPUT if is_input else _PLAIN,
        "bordercolor": ORANGE if has_changed else INK,
        "borderwidth": 2 if name in view.origins[:1] else 1,
    } | ({"width": 56} if len(name) < 7 else {})
