"""An ancestral graph, with one column for each wave and one row for each variable."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.interpolate import BPoly

from fantom_cli.core.result import Result
from fantom_cli.report.charts.marks import Axis, Chart, Line, Mark, Panel, Text
from fantom_cli.report.style import BLUE, INK, MUTED, shorten

MAX_ROWS = 30
_ROW, _BOX_HEIGHT, _LETTER, _GAP, _PORT = 0.62, 0.34, 0.075, 2.3, 0.11  # inches
_GREY = "#9aa5b1"
_MEANINGS = {"tail": "an ancestor", "arrow": "no ancestor", "circle": "unknown"}


def columns_by_wave(result: Result) -> dict[str, dict[str, str]]:
    """By the label of each wave, from first to last, and then by column: the variable's name."""
    by_wave: dict[str, dict[str, str]] = {}
    table = result.tables["waves"].sort_values("wave", kind="stable")
    for name, wave in zip(table["variable"], table["wave"], strict=True):
        column, _, label = name.rpartition("@") if "@" in name else (name, "", str(wave))
        by_wave.setdefault(label, {})[column] = name
    return by_wave


def ancestral_graph(result: Result) -> Chart:
    """In inches. Edges with a tail are in colour. A large graph has its best connected rows."""
    by_wave = columns_by_wave(result)
    rows = _rows(result.edges, by_wave)
    width = max(0.8, 0.25 + _LETTER * max(len(shorten(column)) for column in rows))
    places, boxes = {}, []
    for index, (label, wave) in enumerate(by_wave.items()):
        x, heading = index * (width + _GAP), f"Wave {label}" if label[:1].isdigit() else label
        boxes.append(Text(x, 0.55, shorten(heading), size=(_GAP, _BOX_HEIGHT), border_width=0))
        for column in (column for column in wave if column in rows):
            y = -rows[column] * _ROW
            places[wave[column]] = np.array([x, y])
            boxes.append(Text(x, y, shorten(column), "#f4f6f8", (width, _BOX_HEIGHT), MUTED))
    across = np.array([-1 - width / 2, x + width / 2 + 1])
    bottom = -(max(rows.values()) + 1) * _ROW - 0.35
    marks = [*boxes, *_edges(result.edges, places, width)]
    for index, (mark, meaning) in enumerate(_MEANINGS.items()):
        left, y = across.mean() + 1.9 * index - 2.75, bottom + 0.3
        route = np.linspace([left, y], [left + 0.4, y], 9)
        marks += _edge(route, ["tail", mark], BLUE if mark == "tail" else INK)
        marks.append(Text(left + 1.05, y, f"{mark}: {meaning}"))
    return Chart("graph", Axis(limits=across), [Panel(marks, Axis("", np.r_[bottom, 0.85]), 0)])


def _rows(edges: pd.DataFrame, by_wave: dict[str, dict[str, str]]) -> dict[str, int]:
    """The row of each column that is drawn."""
    degrees, totals = Counter([*edges["cause"], *edges["effect"]]), Counter[str]()
    for wave in by_wave.values():
        totals.update({column: degrees[name] for column, name in wave.items()})
    shown = [column for column, _ in totals.most_common(MAX_ROWS)]
    shown.sort(key=lambda name: (name.rstrip("0123456789").casefold(), len(name), name))
    if sum(map(len, by_wave.values())) > len(totals):
        return {column: row for row, column in enumerate(shown)}
    # No variable recurs, so there is nothing to align: each wave starts at the top.
    lists = ([column for column in shown if column in wave] for wave in by_wave.values())
    return {column: row for columns in lists for row, column in enumerate(columns)}


def _edges(edges: pd.DataFrame, places: dict[str, np.ndarray], width: float) -> list[Mark]:
    """Bézier curves. Within a wave they arc beside the boxes: in the first left, else right."""
    edges = edges[edges["cause"].isin(list(places)) & edges["effect"].isin(list(places))]
    # The ends that meet one side of a box are spread along it, so that their marks stay apart.
    meeting, ports, marks = defaultdict(list), {}, []
    for edge in edges.itertuples():
        for name, other in [(edge.cause, edge.effect), (edge.effect, edge.cause)]:
            run, rise = places[other] - places[name]
            side = np.sign(run) or (1 if places[name][0] else -1)
            meeting[name, side].append(
                (np.arctan2(rise, abs(run)) + (0 if run else 1 / rise), other)
            )
    for (name, side), others in meeting.items():
        spacing = min(_PORT, 1.15 * _BOX_HEIGHT / len(others))
        for at, (_, other) in enumerate(sorted(others)):
            offset = (at - (len(others) - 1) / 2) * spacing
            ports[name, other] = places[name] + [side * width / 2, offset], side
    for edge in edges.sort_values("cause_mark", kind="stable").itertuples():  # tails on top
        run, rise = np.abs(places[edge.effect] - places[edge.cause])
        reach = 0.8 if run else min(0.3 + 0.22 * rise, 1.25)
        # An edge that skips a wave along one row would hide behind the box between.
        lift = 0.42 if run > 1.5 * (width + _GAP) and rise < 1.5 * _ROW else 0.0
        ends = ports[edge.cause, edge.effect], ports[edge.effect, edge.cause]
        controls = [point + np.array([side * reach, lift]) for point, side in ends]
        curve = BPoly(np.array([ends[0][0], *controls, ends[1][0]])[:, None], [0, 1])
        end_marks = edge.cause_mark, edge.effect_mark
        colour = BLUE if "tail" in end_marks else _GREY
        marks += _edge(curve(np.linspace(0, 1, 41)), end_marks, colour)
    return marks


def _edge(route: np.ndarray, end_marks: Sequence[str], colour: str) -> list[Mark]:
    """`route` is (points, 2). A circle stands on the point next to its end."""
    heads = tuple(end for end in (0, -1) if end_marks[end] == "arrow")
    x, y = route[[1 if end == 0 else -2 for end in (0, -1) if end_marks[end] == "circle"]].T
    line = Line(route[:, 0], route[:, 1], colour, 1.1 if colour == _GREY else 2.2, heads=heads)
    return [line, Line(x, y, colour, 0, marker="circle-open", marker_size=8)]
