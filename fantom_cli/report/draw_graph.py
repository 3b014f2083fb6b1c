"""Draws a picture of a graph: in layers, or as a matrix where arrows would tangle."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch, Patch, PathPatch, Rectangle
from matplotlib.path import Path

from fantom_cli.evaluation.edge_sets import Edge
from fantom_cli.report.layout import HALF_HEIGHT, lay_out, name_lines
from fantom_cli.report.links import lag_text
from fantom_cli.report.pictures import Group, Picture
from fantom_cli.report.style import FAINT, INK, MUTED, shorten

MAX_LAYERED_VARIABLES, MAX_LAYERED_EDGES = 12, 48
MAX_MATRIX_LABELS = 50
LEAST_SIDE = 5  # places across and layers down, so that a small graph is not blown up
NAME_SIZE, AXES_POINTS = 9, 380
LEGEND_LETTERS, HANDLE_LETTERS = 88, 6  # that fit across the axes; that a key's line takes
WIDTHS = {0.0: 0.7, 0.05: 1.4, 0.25: 2.4}  # of an arrow, from each share of the effect's variance
SMALLEST_SQUARE, FULL_SHARE = 0.55, 0.5  # of a cell's side; the share from which it is filled
MAX_NUMBERED = 24  # variables, up to which a cell has room for its delay
DASHES = (0, (3.5, 1.6))

Shares = dict[Edge, float] | None


def fits_layers(n_variables: int, n_edges: int) -> bool:
    return n_variables <= MAX_LAYERED_VARIABLES and n_edges <= MAX_LAYERED_EDGES


def draw_graph(axes: Axes, picture: Picture, variables: Sequence[str], as_matrix: bool) -> None:
    """Fill square `axes`, title and legend included."""
    groups = [group for group in picture.groups if group.edges]
    axes.set_axis_off()
    axes.text(0.01, 0.99, picture.title, size=11, weight="bold", va="top", transform=axes.transAxes)
    handles = (_draw_matrix if as_matrix else _draw_layers)(axes, groups, variables, picture.shares)
    axes.legend(
        handles=handles or [Patch(visible=False, label="no edges")],
        loc="lower center",
        ncols=_legend_columns([handle.get_label() for handle in handles]),
        frameon=False,
        fontsize=8,
        borderaxespad=0,
        handlelength=1 if as_matrix else 1.8,
        handletextpad=0.5,
        columnspacing=1.2,
    )


def _legend_columns(labels: list[str]) -> int:
    """The most that fit side by side."""
    for count in range(len(labels), 1, -1):
        columns = np.array_split([len(label) + HANDLE_LETTERS for label in labels], count)
        if sum(map(max, columns)) <= LEGEND_LETTERS:
            return count
    return 1


def _add(axes: Axes, paths: list[Path], **style: Any) -> None:
    if paths:
        axes.add_artist(PathPatch(Path.make_compound_path(*paths), clip_on=False, **style))


def _key(group: Group) -> str:
    return f"{group.label} ({len(group.edges)})"


def _in_order(edges: set[Edge]) -> list[Edge]:
    return sorted(edges, key=lambda edge: (edge.cause, edge.effect, edge.lag or 0, *edge[3:]))


def _draw_layers(
    axes: Axes, groups: list[Group], variables: Sequence[str], shares: Shares
) -> list[Any]:
    lags = defaultdict(list)  # edges that differ only in their lag share one arrow
    for group in groups:
        for edge in _in_order(group.edges):
            lags[edge._replace(lag=bool(edge.lag)), group.colour].append(edge.lag or 0)
    arrows = [key for key in lags if key[0].cause != key[0].effect]
    arrows.sort(key=lambda key: (not key[0].directed, key[0].lag))
    layout = lay_out(variables, [edge[:2] for edge, _ in arrows])
    width, depth = max(LEAST_SIDE, layout.width), max(LEAST_SIDE, layout.depth) / 0.86
    left, top = (layout.width - width) / 2, (layout.depth - 1 - depth) / 2
    axes.set(xlim=(left, left + width), ylim=(top + depth, top))
    max_lag = max((max(own) for own in lags.values()), default=0)
    numbered = [max_lag > 1 and bool(edge.lag) for edge, _ in arrows]
    spots, centred = layout.label_spots(numbered), dict[str, Any](ha="center", va="center")
    for at, (edge, colour) in enumerate(arrows):
        own = lags[edge, colour]
        share = sum((shares or {}).get(edge._replace(lag=lag), 0) for lag in own)
        thickness = max(w for least, w in WIDTHS.items() if share >= least) if shares else 1.2
        _arrow(axes, edge, layout.routes[at], colour, thickness)
        if numbered[at]:
            box = {"facecolor": "white", "linewidth": 0, "pad": 0.6}
            x, y = spots[at]
            axes.text(x, y, lag_text(own), bbox=box, size=7, color=colour, **centred)
    looped = {edge.cause: colour for edge, colour in lags if edge.cause == edge.effect}
    for name, (x, y) in layout.places.items():
        lines, corner = name_lines(name), (x - 0.45, y - HALF_HEIGHT)
        axes.add_artist(Rectangle(corner, 0.9, 2 * HALF_HEIGHT, fill=False, edgecolor=INK))
        fitting = 1.3 / width / max(1, *map(len, lines)), 0.38 / depth / len(lines)
        axes.text(
            x, y, "\n".join(lines), size=min(NAME_SIZE, AXES_POINTS * min(fitting)), **centred
        )
        if name in looped:
            axes.text(x + 0.3, y - HALF_HEIGHT, "↺", va="bottom", color=looped[name])
    return _line_legend(groups, max_lag)


def _arrow(axes: Axes, edge: Edge, route: np.ndarray, colour: str, width: float) -> None:
    """The heads are patches of their own, which no dash breaks up."""
    style: Any = {"color": colour, "linewidth": width}
    axes.add_artist(Line2D(*route.T, linestyle=DASHES if edge.lag else "-", **style))
    ends = [route[-2:]] * (edge.directed or edge.bidirected) + [route[1::-1]] * edge.bidirected
    for end in ends:
        axes.add_artist(
            FancyArrowPatch(path=Path(end), arrowstyle="-|>", mutation_scale=11, **style)
        )


def _line_legend(groups: list[Group], max_lag: int) -> list[Line2D]:
    def line(label: str, colour: str, dashed: bool) -> Line2D:
        return Line2D([], [], color=colour, linestyle=DASHES if dashed else "-", label=label)

    lagged = [{bool(edge.lag) for edge in group.edges} for group in groups]
    handles = [
        line(_key(group), group.colour, kinds == {True})
        for group, kinds in zip(groups, lagged, strict=True)
    ]
    if max_lag > 1:
        handles.append(line("lag as numbered", MUTED, True))
    elif {True, False} in lagged:
        handles.append(line("lagged", MUTED, True))
    return handles


def _draw_matrix(
    axes: Axes, groups: list[Group], variables: Sequence[str], shares: Shares
) -> list[Any]:
    size = len(variables)
    step = math.ceil(size / MAX_MATRIX_LABELS) if size <= 2 * MAX_MATRIX_LABELS else size // 20
    font = min(8.5, 230 * step / size)
    labels = {index: shorten(variables[index], 18) for index in range(0, size, step)}
    # Lengths are shares of the axes' side.
    margin = 0.06 + max(map(len, labels.values())) * 0.6 * font / AXES_POINTS
    cell = (0.85 - margin) / size
    left, top = margin + 0.04, 0.94 - margin
    axes.set(xlim=(-left / cell, (1 - left) / cell), ylim=(top / cell, (top - 1) / cell))

    rules = [at for at in range(size + 1) if at % step == 0 or at == size]
    grid = [Path(ends) for at in rules for ends in ([(0, at), (size, at)], [(at, 0), (at, size)])]
    _add(axes, grid, fill=False, color=FAINT, linewidth=0.5)
    _fill_cells(axes, groups, variables, shares, min(7.5, 0.52 * cell * AXES_POINTS))
    gap = 0.008 / cell
    for index, label in labels.items():
        axes.text(-gap, index + 0.5, label, ha="right", va="center", size=font)
        axes.text(index + 0.5, -gap, label, ha="center", va="bottom", size=font, rotation=90)
    outside = -(margin - 0.025) / cell
    style: Any = {"ha": "center", "va": "center", "color": MUTED}
    axes.text(outside, size / 2, "cause", rotation=90, **style)
    axes.text(size / 2, outside, "effect", **style)
    return [Patch(color=group.colour, label=_key(group)) for group in groups]


def _fill_cells(
    axes: Axes, groups: list[Group], variables: Sequence[str], shares: Shares, font: float
) -> None:
    """Groups that share a cell take a stripe each. An edge without a direction fills both cells."""
    index = {name: place for place, name in enumerate(variables)}
    cells: dict[tuple[int, int], dict[Edge, int]] = defaultdict(dict)
    for number, group in enumerate(groups):
        for edge in _in_order(group.edges):
            cells[index[edge.cause], index[edge.effect]][edge] = number
            if not edge.directed and not edge.lag:
                cells[index[edge.effect], index[edge.cause]][edge] = number
    boxes = defaultdict(list)
    for (row, column), edges in sorted(cells.items()):
        side, numbers = 0.88, sorted(set(edges.values()))
        if shares:
            filled = min(1, sum(shares[edge] for edge in edges) / FULL_SHARE) ** 0.5
            side *= SMALLEST_SQUARE + (1 - SMALLEST_SQUARE) * filled
            if len(variables) <= MAX_NUMBERED and (lag := max(edges, key=shares.__getitem__).lag):
                axes.text(
                    column + 0.5,
                    row + 0.54,
                    str(lag),
                    ha="center",
                    va="center",
                    size=font,
                    color="white",
                )
        left, upper, lower = column + 0.5 - side / 2, row + 0.5 - side / 2, row + 0.5 + side / 2
        for stripe, number in enumerate(numbers):
            low, high = (left + side * end / len(numbers) for end in (stripe, stripe + 1))
            boxes[number].append(Path([(low, upper), (high, upper), (high, lower), (low, lower)]))
    # Past a hundred variables a cell is smaller than a pixel, and needs an outline to be seen.
    outline = 0.7 if len(variables) > 100 else 0
    for number, group in enumerate(groups):
        _add(axes, boxes[number], color=group.colour, linewidth=outline, snap=False)
