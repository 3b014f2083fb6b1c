"""Draws an ancestral graph with one column for each wave and one row for each variable."""

from collections import Counter
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, PathPatch, Polygon, Rectangle
from matplotlib.path import Path

from fantom_cli.core.result import Result
from fantom_cli.report.style import BLUE, INK, MUTED, drawing, shorten

MAX_ROWS = 30

# Lengths are in inches.
_ROW, _BOX_HEIGHT, _LETTER, _GAP, _MARK = 0.62, 0.34, 0.075, 2.3, 0.045
_GREY = "#9aa5b1"


def columns_by_wave(result: Result) -> dict[str, dict[str, str]]:
    """Wave label, from first to last, then column, to the variable's full name."""
    by_wave: dict[str, dict[str, str]] = {}
    table = result.tables["waves"].sort_values("wave", kind="stable")
    for name, wave in zip(table["variable"], table["wave"], strict=True):
        column, _, label = name.rpartition("@") if "@" in name else (name, "", str(wave))
        by_wave.setdefault(label, {})[column] = name
    return by_wave


def plot_waves(result: Result) -> Figure:
    """Edges with a tail are in colour. A large graph shows its most connected variables."""
    by_wave = columns_by_wave(result)
    rows = _rows(result, by_wave)
    width = max(0.8, 0.25 + _LETTER * max(len(shorten(column)) for column in rows))
    n_rows = max(rows.values()) + 1
    places = {
        name: np.array([index * (width + _GAP), -rows[column] * _ROW])
        for index, wave in enumerate(by_wave.values())
        for column, name in wave.items()
        if column in rows
    }
    left, right = -width / 2 - 1.0, (len(by_wave) - 1) * (width + _GAP) + width / 2 + 1.0
    bottom, top = -n_rows * _ROW - 0.35, 0.85
    with drawing():
        figure = Figure(figsize=(right - left, top - bottom))
        axes = figure.add_axes((0, 0, 1, 1), xlim=(left, right), ylim=(bottom, top))
        axes.set_axis_off()
        for index, (label, wave) in enumerate(by_wave.items()):
            heading = shorten(f"Wave {label}" if label[:1].isdigit() else label)
            axes.text(index * (width + _GAP), 0.55, heading, ha="center", size=11, weight="bold")
            for column, name in wave.items():
                if name in places:
                    _draw_box(axes, places[name], width, shorten(column))
        _draw_edges(axes, result, places, width)
        _draw_legend(axes, np.array([(left + right) / 2, bottom + 0.3]))
    return figure


def _rows(result: Result, by_wave: dict[str, dict[str, str]]) -> dict[str, int]:
    degrees = Counter([*result.edges["cause"], *result.edges["effect"]])
    totals: Counter[str] = Counter()
    for wave in by_wave.values():
        totals.update({column: degrees[name] for column, name in wave.items()})
    shown = sorted((column for column, _ in totals.most_common(MAX_ROWS)), key=_natural)
    if sum(map(len, by_wave.values())) > len(totals):
        return {column: row for row, column in enumerate(shown)}
    # No variable recurs, so there is nothing to align: each wave starts at the top.
    lists = ([column for column in shown if column in wave] for wave in by_wave.values())
    return {column: row for columns in lists for row, column in enumerate(columns)}


def _natural(column: str) -> tuple[str, int, str]:
    stem = column.rstrip("0123456789")
    return stem.casefold(), len(column), column


def _draw_box(axes: Axes, centre: np.ndarray, width: float, text: str) -> None:
    corner = (centre[0] - width / 2, centre[1] - _BOX_HEIGHT / 2)
    axes.add_artist(Rectangle(corner, width, _BOX_HEIGHT, fc="#f4f6f8", ec=MUTED, lw=0.7, zorder=4))
    axes.text(centre[0], centre[1], text, ha="center", va="center", zorder=5)


def _draw_edges(axes: Axes, result: Result, places: dict[str, np.ndarray], width: float) -> None:
    """Within a wave, edges arc beside the boxes: on the left in the first wave, else right."""
    edges = result.edges
    edges = edges[edges["cause"].isin(list(places)) & edges["effect"].isin(list(places))]
    pairs = list(zip(edges["cause"], edges["effect"], strict=True))

    def side(name: str, other: str) -> float:
        return np.sign(places[other][0] - places[name][0]) or (1.0 if places[name][0] else -1.0)

    # The ends that meet one side of a box are spread along it, so that their marks stay apart.
    meeting: dict[tuple[str, float], list[str]] = {}
    for a, b in pairs:
        meeting.setdefault((a, side(a, b)), []).append(b)
        meeting.setdefault((b, side(b, a)), []).append(a)

    def anchor(name: str, other: str) -> np.ndarray:
        def angle(end: str) -> float:
            run, rise = places[end] - places[name]
            return np.arctan2(rise, abs(run)) + (0 if run else 1 / rise)

        ends = sorted(meeting[name, side(name, other)], key=angle)
        spacing = min(2.4 * _MARK, 1.15 * _BOX_HEIGHT / len(ends))
        offset = (ends.index(other) - (len(ends) - 1) / 2) * spacing
        return places[name] + [side(name, other) * width / 2, offset]

    for (a, b), *marks in zip(pairs, edges["cause_mark"], edges["effect_mark"], strict=True):
        start, end = anchor(a, b), anchor(b, a)
        run, rise = np.abs(places[b] - places[a])
        reach = 0.8 if run else min(0.3 + 0.22 * rise, 1.25)
        # An edge that skips a wave along one row would hide behind the box between.
        lift = 0.42 if run > 1.5 * (width + _GAP) and rise < 1.5 * _ROW else 0.0
        controls = [
            point + np.array([side(*ends) * reach, lift])
            for point, ends in ((start, (a, b)), (end, (b, a)))
        ]
        _draw_edge(axes, [start, *controls, end], marks, BLUE if "tail" in marks else _GREY)


def _draw_edge(axes: Axes, curve: list[np.ndarray], marks: list[str], colour: str) -> None:
    stands_out = colour != _GREY
    path = Path(np.array(curve), [Path.MOVETO, *[Path.CURVE4] * 3])
    width, layer = (1.6, 2.0) if stands_out else (0.8, 1.0)
    axes.add_artist(PathPatch(path, fc="none", ec=colour, lw=width, zorder=layer))
    for tip, control, mark in zip((curve[0], curve[3]), curve[1:3], marks, strict=True):
        back = _MARK * (control - tip) / np.linalg.norm(control - tip)
        across = 0.9 * np.array([-back[1], back[0]])
        style: dict[str, Any] = {"ec": colour, "lw": 0.9, "zorder": layer + 0.5}
        if mark == "circle":
            axes.add_artist(Circle(tuple(tip + 1.2 * back), 0.85 * _MARK, fc="white", **style))
        elif mark == "arrow":
            corners = [tip, tip + 2.6 * back + across, tip + 2.6 * back - across]
            axes.add_artist(Polygon(np.array(corners), fc=colour, **style))


def _draw_legend(axes: Axes, centre: np.ndarray) -> None:
    meanings = {"tail": "an ancestor", "arrow": "no ancestor", "circle": "unknown"}
    for index, (mark, meaning) in enumerate(meanings.items()):
        start = centre + np.array([1.9 * index - 2.75, 0])
        curve = [start + np.array([step, 0]) for step in (0, 0.1, 0.3, 0.4)]
        _draw_edge(axes, curve, ["tail", mark], BLUE if mark == "tail" else INK)
        axes.text(start[0] + 0.48, start[1], f"{mark}: {meaning}", va="center", size=8.5)
