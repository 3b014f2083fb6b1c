"""The description of a graph's drawing, which the page and matplotlib both draw."""

from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fantom_cli.evaluation.changes import Changes
from fantom_cli.evaluation.edge_sets import Block, Edge
from fantom_cli.report.layout import Layout, lay_out, name_lines
from fantom_cli.report.links import MAX_ARROWS, MAX_VARIABLES, Link, View, lag_text
from fantom_cli.report.style import BLUE, CRIMSON, GREEN, INK, MUTED, ORANGE, PINK, RED

MARKED, _INPUT, _PLAIN, _PALE = "#ffe08a", "#dcecf7", "#f4f6f8", "#b3bac2"
_SIGNS = {1: ("raises", BLUE), -1: ("lowers", CRIMSON), 0: ("no clear sign", MUTED)}
_FULL_SHARE = 0.5  # of the effect's variance, from which an arrow has its full width
_MOST_NAMES, _CELL_WIDTH = 50, 0.7  # along a matrix; of the step between its columns


class Arrow(NamedTuple):
    link: Link
    meaning: str  # of its colour, in the legend
    colour: str

    @property
    def width(self) -> float:
        """In pixels."""
        return 1.4 + 2.6 * min(1, self.link.share / _FULL_SHARE) ** 0.5

    @property
    def heads(self) -> int:
        return {"directed": 1, "bidirected": 2}.get(self.link.kind, 0)

    @property
    def words(self) -> str:
        lags = lag_text(self.link.lags) if any(self.link.lags) else ""
        return " ".join(filter(None, [lags, self.link.change, "?" * self.link.is_open]))

    @property
    def paper(self) -> str:
        """The colour behind its words."""
        return MARKED if self.link.change else "white"


class Box(NamedTuple):
    name: str
    place: tuple[float, int]
    lines: list[str]
    fill: str
    border: str
    border_width: int


@dataclass
class Diagram:
    title: str
    variables: Sequence[str]
    arrows: list[Arrow]  # those from a variable's past to itself too
    origins: Sequence[str] = ()  # whose mechanism changed, the likeliest first
    inputs: Container[str] = ()

    @property
    def is_large(self) -> bool:
        """Whether arrows would tangle, so that it is better drawn as a matrix."""
        return len(self.variables) > MAX_VARIABLES or len(self.between) > MAX_ARROWS

    @cached_property
    def between(self) -> list[Arrow]:
        """Those that join two variables. In a loop, the last of them points up."""
        arrows = [arrow for arrow in self.arrows if arrow.link.cause != arrow.link.effect]
        return sorted(
            arrows, key=lambda a: (a.link.change == "gone", a.link.is_open, -a.link.share)
        )

    @cached_property
    def layout(self) -> Layout:
        return lay_out(self.variables, [arrow.link[:2] for arrow in self.between])

    def routed(self) -> list[tuple[Arrow, np.ndarray, np.ndarray]]:
        """Each arrow with its route (points, 2), and the place (2,) of its words."""
        spots = self.layout.label_spots([bool(arrow.words) for arrow in self.between])
        return list(zip(self.between, self.layout.routes, spots, strict=True))

    def boxes(self) -> list[Box]:
        looped = {link.cause for link, *_ in self.arrows if link.cause == link.effect}
        boxes = []
        for name, place in self.layout.places.items():
            lines = name_lines(name)
            lines[-1] += " ↺" * (name in looped)
            fill = _INPUT if name in self.inputs else _PLAIN
            colours = (MARKED, ORANGE) if name in self.origins else (fill, INK)
            boxes.append(Box(name, place, lines, *colours, 2 if name in self.origins[:1] else 1))
        return boxes

    def cells(self) -> dict[tuple[str, str, bool], np.ndarray]:
        """By meaning, colour and whether they are open: (2, links) columns and rows."""
        place, cells = {name: at for at, name in enumerate(self.variables)}, defaultdict(list)
        counts, seen = Counter(link[:2] for link, *_ in self.arrows), Counter[tuple[str, str]]()
        for link, meaning, colour in self.arrows:
            # Links that share a cell stand side by side in it.
            shift = _CELL_WIDTH * ((seen[link[:2]] + 0.5) / counts[link[:2]] - 0.5)
            seen[link[:2]] += 1
            cell = place[link.effect] + shift, place[link.cause]
            cells[meaning, colour, link.is_open].append(cell)
        return {look: np.array(places).T for look, places in cells.items()}

    def ticks(self) -> dict[int, str]:
        """The variables that are named along the matrix."""
        return dict(list(enumerate(self.variables))[:: -(-len(self.variables) // _MOST_NAMES)])


def of_view(view: View, inputs: Container[str], every: Sequence[str] | None = None) -> Diagram:
    """Its strongest links, or with `every` variable all of them. A colour is a sign."""
    arrows = []
    for link in view.drawn if every is None else view.links:
        look = _SIGNS[link.sign if link.kind == "directed" else 0]
        arrows.append(Arrow(link, *(("gone", _PALE) if link.change == "gone" else look)))
    against = "" if view.against is None else f", against regime {view.against}"
    title = f"Regime {view.regime}{against}"
    return Diagram(title, every or view.variables, arrows, view.origins, inputs)


def of_change(before: int, after: int, changes: Changes, variables: Sequence[str]) -> Diagram:
    groups = {
        ("in both", _PALE): changes.kept,
        ("vanished", RED): changes.vanished,
        ("appeared", GREEN): changes.appeared,
        ("turned", PINK): changes.turned,
    }
    return Diagram(f"From regime {before} to regime {after}", variables, _grouped(groups))


def of_truth(block: Block, variables: Sequence[str]) -> Diagram:
    groups = {
        ("correct", _PALE): block.found & block.true,
        ("missed", BLUE): block.true - block.found,
        ("not in the truth", RED): block.found - block.true,
    }
    return Diagram(truth_title(block), variables, _grouped(groups))


def truth_title(block: Block) -> str:
    if block.found_regime is not None:
        extra = ", which matches no true regime" if block.true_regime is None else ""
        return f"Regime {block.found_regime}{extra or ' against the truth'}"
    if block.true_regime is not None:
        return f"True regime {block.true_regime}, which was not found"
    return "Summary graph against the truth"


def _grouped(groups: dict[tuple[str, str], set[Edge]]) -> list[Arrow]:
    """Edges of one group that differ only in their lag share an arrow."""
    lags = defaultdict(list)
    for look, edges in groups.items():
        for edge in sorted(edges, key=lambda edge: (*edge[:2], edge.lag or 0, *edge[3:])):
            open_kind = "bidirected" if edge.bidirected else "undirected"
            kind = "directed" if edge.directed else open_kind
            lags[edge.cause, edge.effect, kind, look].append(edge.lag or 0)
    return [
        Arrow(Link(cause, effect, kind, tuple(delays)), *look)
        for (cause, effect, kind, look), delays in lags.items()
    ]
