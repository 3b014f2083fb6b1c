"""Draws a diagram with matplotlib: in layers, or as a matrix where arrows would tangle."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch, Patch, Rectangle
from matplotlib.path import Path

from fantom_cli.report.diagram import MARKED, Diagram
from fantom_cli.report.layout import HALF_HEIGHT
from fantom_cli.report.style import FAINT, MUTED, shorten

_LEAST_SIDE = 5  # places across and layers down, so that a small graph is not blown up
_NAME_SIZE, _AXES_POINTS = 9, 380
_POINTS = 0.65  # of a line's width, for each of the page's pixels
_CENTRED: Any = {"ha": "center", "va": "center"}


def draw_graph(axes: Axes, diagram: Diagram) -> None:
    """Fill square `axes`, title and legend included."""
    axes.set_axis_off()
    axes.text(0.01, 0.99, diagram.title, size=11, weight="bold", va="top", transform=axes.transAxes)
    (_draw_matrix if diagram.is_large else _draw_layers)(axes, diagram)
    shown = diagram.arrows if diagram.is_large else diagram.between
    colours = {arrow.meaning: arrow.colour for arrow in shown}
    keys: list[Any] = [Line2D([], [], color=colour, label=text) for text, colour in colours.items()]
    if any(arrow.link.is_open for arrow in shown):
        look: Any = {"ls": "", "marker": "s", "mfc": "none"} if diagram.is_large else {"ls": "--"}
        keys.append(Line2D([], [], color=MUTED, label="open", **look))
    if not diagram.is_large and (diagram.origins or any(a.link.change for a in shown)):
        keys.append(Patch(color=MARKED, label="changed"))
    keys = keys or [Patch(visible=False, label="no links")]
    axes.legend(handles=keys, loc="lower center", ncols=3, frameon=False, fontsize=8, borderpad=0)


def _draw_layers(axes: Axes, diagram: Diagram) -> None:
    layout = diagram.layout
    width, depth = max(_LEAST_SIDE, layout.width), max(_LEAST_SIDE, layout.depth) / 0.84
    left, top = (layout.width - width) / 2, (layout.depth - 1 - depth) / 2
    axes.set(xlim=(left, left + width), ylim=(top + depth, top))
    for arrow, route, (x, y) in diagram.routed():
        style: Any = {"color": arrow.colour, "linewidth": _POINTS * arrow.width}
        if arrow.link.change:
            axes.add_artist(Line2D(*route.T, color=MARKED, linewidth=6, zorder=0))
        axes.add_artist(Line2D(*route.T, linestyle="--" if arrow.link.is_open else "-", **style))
        # The heads are separate patches, which no dash breaks up.
        for end in [route[-2:], route[1::-1]][: arrow.heads]:
            head = FancyArrowPatch(path=Path(end), arrowstyle="-|>", mutation_scale=11, **style)
            axes.add_artist(head)
        if arrow.words:
            paper = {"facecolor": arrow.paper, "linewidth": 0, "pad": 0.6}
            axes.text(x, y, arrow.words, bbox=paper, size=7, **_CENTRED)
    for _, (x, y), lines, fill, border, border_width in diagram.boxes():
        look: Any = {"fc": fill, "ec": border, "lw": _POINTS * border_width}
        axes.add_artist(Rectangle((x - 0.45, y - HALF_HEIGHT), 0.9, 2 * HALF_HEIGHT, **look))
        fitting = min(1.3 / width / max(1, *map(len, lines)), 0.38 / depth / len(lines))
        axes.text(x, y, "\n".join(lines), size=min(_NAME_SIZE, _AXES_POINTS * fitting), **_CENTRED)


def _draw_matrix(axes: Axes, diagram: Diagram) -> None:
    size, ticks = len(diagram.variables), diagram.ticks()
    matrix = axes.inset_axes((0.3, 0.1, 0.6, 0.6), xlim=(-1, size), ylim=(size, -1))
    for (_, colour, is_open), places in diagram.cells().items():
        look: Any = {"color": colour, "mfc": "none" if is_open else colour, "mew": 0.6}
        matrix.plot(*places, "s", markersize=np.clip(170 / size, 1.5, 9), **look)
    names = [shorten(name, 18) for name in ticks.values()]
    font = min(8.5, 200 / len(ticks))
    matrix.xaxis.set(ticks_position="top", label_position="top")
    matrix.set_xticks(list(ticks), names, rotation=90, size=font, parse_math=False)
    matrix.set_yticks(list(ticks), names, size=font, parse_math=False)
    matrix.set(xlabel="effect", ylabel="cause", axisbelow=True)
    matrix.grid(color=FAINT, linewidth=0.5)
