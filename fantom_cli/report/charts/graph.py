"""A graph in layers or as a matrix, and the charts of one of its links."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence

import numpy as np

from fantom_cli.report.charts.layout import HALF_HEIGHT, lay_out, name_lines
from fantom_cli.report.charts.marks import Axis, Chart, Line, Mark, Panel, Text
from fantom_cli.report.clock import Clock
from fantom_cli.report.link_shapes import Shape
from fantom_cli.report.links import MAX_ARROWS, MAX_VARIABLES, Link, View, lag_text
from fantom_cli.report.style import (
    BLUE,
    CRIMSON,
    GREEN,
    MUTED,
    ORANGE,
    PINK,
    RED,
    regime_colour,
    shorten,
)

_MARKED, _INPUT, _PLAIN, _PALE = "#ffe08a", "#dcecf7", "#f4f6f8", "#b3bac2"
_COLOURS = {"raises": BLUE, "lowers": CRIMSON, "no clear sign": MUTED, "gone": _PALE}
_COLOURS |= {"in both": _PALE, "appeared": GREEN, "vanished": RED, "turned": PINK}
_COLOURS |= {"correct": _PALE, "missed": BLUE, "not in the truth": RED}
_HEADS = {"directed": (-1,), "bidirected": (-1, 0)}
_FULL_SHARE = 0.5  # of the effect's variance, from which an arrow has its full width
_MOST_NAMES, _CELL_WIDTH = 50, 0.7  # along a matrix; of the step between its columns
_LAYER_HEIGHT, _CURVE_HEIGHT = 84, 220  # pixels
_NOWHERE = np.empty(0)  # the points of a line that is only a key in the legend


def whole(view: View, names: Sequence[str], inputs: Container[str]) -> Chart:
    """In layers if all its links can be drawn so, and else as a matrix of `names`."""
    n_arrows = sum(not link.is_memory for link in view.drawn)
    if view.is_cropped or len(names) > MAX_VARIABLES or n_arrows > MAX_ARROWS:
        return matrix(view, names)
    return layers(view, inputs)


def layers(view: View, inputs: Container[str]) -> Chart:
    """The view's drawn links as arrows, with causes above their effects."""
    links = [link for link in view.drawn if not link.is_memory]
    # The last link of a loop points up, so the least sure ones go last.
    links.sort(key=lambda link: (link.change == "gone", link.is_open, -link.share))
    layout = lay_out(view.variables, [(link.cause, link.effect) for link in links])
    words = [_words(link) for link in links]
    halos, arrows, texts = list[Mark](), list[Mark](), list[Mark]()
    spots = layout.label_spots([*map(bool, words)])
    for link, route, label, spot in zip(links, layout.routes, words, spots, strict=True):
        x, y = route.T
        if link.change:
            halos.append(Line(x, y, _MARKED, 10))
        width = 1.4 + 2.6 * min(1, link.share / _FULL_SHARE) ** 0.5
        arrow = Line(x, y, _COLOURS[link.meaning], width, heads=_HEADS.get(link.kind, ()))
        arrows.append(arrow._replace(key=link.name, dash="dashed" if link.is_open else "solid"))
        if label:
            texts.append(Text(spot[0], spot[1], label, _MARKED if link.change else "white"))
    with_memory = {link.cause for link in view.drawn if link.is_memory}
    for name, place in layout.places.items():
        label = "\n".join(name_lines(name)) + (" ↺" if name in with_memory else "")
        box = Text(*place, label, _INPUT if name in inputs else _PLAIN, (0.9, 2 * HALF_HEIGHT))
        if name in view.origins:
            thickness = 2 if name == view.origins[0] else 1
            box = box._replace(fill=_MARKED, border=ORANGE, border_width=thickness)
        texts.append(box._replace(key=name))
    keys = _keys(links, Line(_NOWHERE, _NOWHERE, MUTED, 2, dash="dashed"))
    if view.origins or halos:
        keys.append(Line(_NOWHERE, _NOWHERE, _MARKED, 10, "changed"))
    across = Axis(limits=np.array([-0.05, layout.width + 0.05]), is_hidden=True)
    down = Axis(limits=np.array([layout.depth - 0.65, -0.35]), is_hidden=True)
    panel = Panel([*halos, *arrows, *texts, *keys], down, _LAYER_HEIGHT * (layout.depth - 0.3))
    return Chart("graph", across, [panel], title=view.title)


def matrix(view: View, names: Sequence[str]) -> Chart:
    """All its links as squares, each in the row of its cause and the column of its effect."""
    place, size = {name: at for at, name in enumerate(names)}, len(names)
    by_cell, by_look = defaultdict(list), defaultdict(list)
    for link in view.links:
        by_cell[place[link.effect], place[link.cause]].append(link)
    for (column, row), links in by_cell.items():
        for at, link in enumerate(links):  # side by side in their cell
            shift = _CELL_WIDTH * ((at + 0.5) / len(links) - 0.5)
            by_look[link.meaning, link.is_open].append((column + shift, row, link.name))
    hollow = Line(_NOWHERE, _NOWHERE, MUTED, 0, marker="square-open", marker_size=8)
    marks = _keys(view.links, hollow)
    for (meaning, is_open), cells in by_look.items():
        x, y, hover = map(np.array, zip(*cells, strict=True))
        squares = Line(x, y, _COLOURS[meaning], 0, marker_size=np.clip(200 / size, 3, 12))
        marks.append(squares._replace(marker="square-open" if is_open else "square", hover=hover))
    ticks = {at: shorten(names[at], 18) for at in range(0, size, -(-size // _MOST_NAMES))}
    panel = Panel(marks, Axis("cause", np.array([size, -1]), ticks), min(720, 60 + 16 * size))
    return Chart("matrix", Axis("effect", np.array([-1, size]), ticks), [panel], title=view.title)


def link_charts(link: Link, shapes: Mapping[int, Shape], clock: Clock) -> dict[str, Chart]:
    """Those that it has of `curve`, over the readings, and `response`, in time."""
    dots, curves, responses = [], [], []
    for regime, shape in shapes.items():
        look = Line(_NOWHERE, _NOWHERE, regime_colour(regime), 2.5, f"regime {regime}")
        if regime != next(iter(shapes)):  # dashed, so that both show where they coincide
            look = look._replace(dash="dashed")
        if shape.dots.size:
            points = look._replace(x=shape.dots[0], y=shape.dots[1], width=0, opacity=0.4)
            label = look.label if shape.curve is None else ""
            dots.append(points._replace(marker="circle", label=label))
        if shape.curve is not None:
            curves.append(look._replace(x=shape.curve[0], y=shape.curve[1]))
        if shape.response is not None:
            responses.append(look._replace(x=np.arange(len(shape.response)), y=shape.response))
    cause, effect = shorten(link.cause, 40), shorten(link.effect, 40)
    delay = f", {clock.duration(link.lags[0])} earlier" if link.lags and link.lags[0] else ""
    rows = f"rows of {clock.duration(1)}" if clock.ticks_a_second else "rows"
    described = {
        "curve": (dots + curves, cause + delay, effect),
        "response": (responses, f"{rows} after the push", f"change of {effect}"),
    }
    return {
        name: Chart("curve", Axis(x_title), [Panel(marks, Axis(y_title), _CURVE_HEIGHT)])
        for name, (marks, x_title, y_title) in described.items()
        if marks
    }


def _words(link: Link) -> str:
    """What is written on its arrow."""
    lags = lag_text(link.lags) if any(link.lags) else ""
    return " ".join(filter(None, [lags, link.change, "?" if link.is_open else ""]))


def _keys(links: Sequence[Link], open_key: Line) -> list[Mark]:
    """The legend of a figure. The page has its own, in words."""
    meanings = dict.fromkeys(link.meaning for link in links)
    keys: list[Mark] = [Line(_NOWHERE, _NOWHERE, _COLOURS[name], 2, name) for name in meanings]
    if any(link.is_open for link in links):
        keys.append(open_key._replace(label="open"))
    return keys or [Line(_NOWHERE, _NOWHERE, width=0, label="no links")]
