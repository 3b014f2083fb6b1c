"""Draws a picture of a graph: as arrows round a circle, or as a matrix when those would tangle.

Each group of edges is one compound path and the axes have no ticks, which keeps matplotlib quick.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path

from fantom_cli.evaluation.edge_sets import Edge
from fantom_cli.report.pictures import Group, Picture
from fantom_cli.report.style import FAINT, INK, MUTED, shorten

MAX_CIRCLE_VARIABLES, MAX_CIRCLE_EDGES = 12, 48
MAX_MATRIX_LABELS = 50
NODE_RADIUS, HEAD_LENGTH = 0.055, 0.085  # the circle of variables has radius 1
NAME_SIZE, AXES_POINTS = 9, 380
LEGEND_LETTERS, HANDLE_LETTERS = 88, 6  # that fit across the axes; that a key's line takes
WIDTHS = {0.0: 0.7, 0.05: 1.4, 0.25: 2.4}  # of an arrow, from each share of the effect's variance
SMALLEST_SQUARE, FULL_SHARE = 0.55, 0.5  # of a cell's side; the share from which it is filled
MAX_NUMBERED = 24  # variables, up to which a cell has room for its delay
DASHES = (0, (3.5, 1.6))

Shares = dict[Edge, float] | None


def fits_a_circle(n_variables: int, n_edges: int) -> bool:
    return n_variables <= MAX_CIRCLE_VARIABLES and n_edges <= MAX_CIRCLE_EDGES


def draw_graph(axes: Axes, picture: Picture, variables: Sequence[str], as_matrix: bool) -> None:
    """Fill square `axes`, title and legend included. A variable's place depends on no edge."""
    groups = [group for group in picture.groups if group.edges]
    axes.set_axis_off()
    axes.text(0.01, 0.99, picture.title, size=11, weight="bold", va="top", transform=axes.transAxes)
    handles = (_draw_matrix if as_matrix else _draw_circle)(axes, groups, variables, picture.shares)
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


def _draw_circle(
    axes: Axes, groups: list[Group], variables: Sequence[str], shares: Shares
) -> list[Any]:
    # Points are complex numbers, so that turning one is a product.
    points = 1j * np.exp(-2j * np.pi * (np.arange(len(variables)) - 0.5) / len(variables))
    places = dict(zip(variables, points, strict=True))
    for_names = 0.25 + 0.04 * min(12, max(map(len, variables)))
    reach = max(1.26 * abs(points.real).max() + for_names, 1.26 * abs(points.imag).max() + 0.4)
    axes.set(xlim=(-reach, reach), ylim=(-reach - 0.04, reach - 0.04))
    max_lag = max((edge.lag or 0 for group in groups for edge in group.edges), default=0)
    for group in groups:
        _draw_arrows(axes, group, places, shares, number_lags=max_lag > 1)
    nodes = [Path.circle((z.real, z.imag), NODE_RADIUS) for z in points]
    _add(axes, nodes, facecolor="white", edgecolor=INK, linewidth=1.4)
    looped = {edge.cause for group in groups for edge in group.edges if edge.cause == edge.effect}
    for name, place in places.items():
        distance = 1.11 if name not in looped else 1.26 if max_lag <= 1 else 1.31
        _name_node(axes, name, place * distance, reach)
    return _circle_legend(groups, max_lag)


def _name_node(axes: Axes, name: str, spot: complex, reach: float) -> None:
    """Outwards from `spot`, on two lines where one would leave the figure."""
    way = spot / abs(spot)
    across = "center" if abs(way.real) < 0.2 else "left" if way.real > 0 else "right"
    upright = "center" if abs(way.imag) < 0.7 else "bottom" if way.imag > 0 else "top"
    letter = 0.62 * NAME_SIZE * 2 * reach / AXES_POINTS
    room = int((reach - abs(spot.real)) / letter)
    label = shorten(name, min(2 * room, 30))
    if len(label) > room:
        gaps = [i + 1 for i, sign in enumerate(label[:room]) if sign in " _-."]
        cut = gaps[-1] if gaps and len(label) - gaps[-1] <= room else room
        label = f"{label[:cut].rstrip()}\n{label[cut:]}"
    axes.text(spot.real, spot.imag, label, ha=across, va=upright, size=NAME_SIZE)


def _circle_legend(groups: list[Group], max_lag: int) -> list[Line2D]:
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


def _draw_arrows(
    axes: Axes, group: Group, places: dict[str, complex], shares: Shares, number_lags: bool
) -> None:
    lags = defaultdict(list)  # edges that differ only in their lag share one arrow
    for edge in _in_order(group.edges):
        lags[edge._replace(lag=bool(edge.lag))].append(edge.lag or 0)
    shafts: dict[tuple[bool, float], list[Path]] = defaultdict(list)
    heads = []
    for edge, own_lags in lags.items():
        cause, effect, lag, directed, bidirected = edge
        lagged, width = bool(lag), 1.0 if lag else 1.3
        if shares:
            share = sum(shares.get(edge._replace(lag=own), 0) for own in own_lags)
            width = max(own for least, own in WIDTHS.items() if share >= least)
        if cause == effect:
            curve = _loop(places[cause])
        else:
            curve = _arc(places[cause], places[effect], bend=0.16 if lagged else 0.045)
        if bidirected:
            head, backwards = _arrow_head(curve[::-1], HEAD_LENGTH)
            heads.append(head)
            curve = backwards[::-1]
        if directed or bidirected:
            head, curve = _arrow_head(curve, HEAD_LENGTH * (0.7 if cause == effect else 1))
            heads.append(head)
        shafts[lagged, width].append(_path(curve))
        if number_lags and lagged:
            spot = 1.25 * places[cause] if cause == effect else curve[len(curve) // 3]
            box = {"facecolor": "white", "linewidth": 0, "pad": 0.6}
            style: Any = {"ha": "center", "va": "center", "size": 7, "color": group.colour}
            axes.text(spot.real, spot.imag, _lag_text(own_lags), bbox=box, **style)
    for (lagged, width), paths in sorted(shafts.items(), key=lambda item: item[0], reverse=True):
        dashes = DASHES if lagged else "-"
        _add(axes, paths, fill=False, color=group.colour, linewidth=width, linestyle=dashes)
    _add(axes, heads, color=group.colour, linewidth=0)


def _lag_text(lags: list[int]) -> str:
    """Rising lags in a few letters, such as 1-4,24."""
    runs = np.split(lags, np.flatnonzero(np.diff(lags) > 1) + 1)
    parts = [f"{run[0]}-{run[-1]}" if len(run) > 2 else ",".join(map(str, run)) for run in runs]
    return ",".join(parts if len(parts) <= 4 else [*parts[:2], "…", parts[-1]])


def _arc(start: complex, end: complex, bend: float) -> np.ndarray:
    """Points on a curve that leans in, clear of other nodes, and left, clear of its reverse."""
    control = 0.42 * (start + end) + 1j * bend * (end - start) / abs(end - start) ** 0.5
    start, end = (z + 1.5 * NODE_RADIUS * (control - z) / abs(control - z) for z in (start, end))
    t = np.linspace(0, 1, 17)
    return (1 - t) ** 2 * start + 2 * t * (1 - t) * control + t**2 * end


def _loop(place: complex) -> np.ndarray:
    return place * (1.125 + 0.09 * np.exp(1j * np.linspace(-2.5, 2.7, 17)))


def _arrow_head(curve: np.ndarray, length: float) -> tuple[Path, np.ndarray]:
    """The head at the curve's end, and the curve shortened to meet it."""
    tip = curve[-1]
    last = max(np.flatnonzero(np.abs(curve - tip) > length), default=0)
    back = length * (curve[last] - tip) / abs(curve[last] - tip)
    head = _path(np.array([tip, tip + back * (1 + 0.36j), tip + back * (1 - 0.36j)]))
    return head, np.append(curve[: last + 1], tip + 0.9 * back)


def _path(points: np.ndarray) -> Path:
    return Path(np.column_stack([points.real, points.imag]))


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
