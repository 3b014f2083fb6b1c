"""What a drawing of a graph shows: edges in coloured groups. Nothing here draws."""

from typing import NamedTuple

from fantom_cli.evaluation.changes import Changes
from fantom_cli.evaluation.edge_sets import Block, Edge
from fantom_cli.report.style import BLUE, GREEN, INK, ORANGE, PINK, RED

BACKGROUND = "#c3cad2"


class Group(NamedTuple):
    label: str
    colour: str
    edges: set[Edge]


class Picture(NamedTuple):
    title: str
    groups: list[Group]  # later groups are drawn on top


def regime_picture(regime: int, edges: set[Edge]) -> Picture:
    directed = {edge for edge in edges if edge.directed}
    bidirected = {edge for edge in edges if edge.bidirected}
    groups = [
        Group("from an earlier step", BLUE, {edge for edge in directed if edge.lag}),
        Group("within the same step", INK, {edge for edge in directed if edge.lag == 0}),
        Group("at some lag", INK, {edge for edge in directed if edge.lag is None}),
        Group("direction not settled", PINK, edges - directed - bidirected),
        Group("unrecorded common cause", ORANGE, bidirected),
    ]
    return Picture(f"Regime {regime}", groups)


def change_picture(before: int, after: int, changes: Changes) -> Picture:
    groups = [
        Group("in both", BACKGROUND, changes.kept),
        Group("vanished", RED, changes.vanished),
        Group("appeared", GREEN, changes.appeared),
        Group("turned", PINK, changes.turned),
    ]
    return Picture(f"From regime {before} to regime {after}", groups)


def truth_picture(block: Block) -> Picture:
    if block.found_regime is not None:
        extra = ", which matches no true regime" if block.true_regime is None else ""
        title = f"Regime {block.found_regime}{extra or ' against the truth'}"
    elif block.true_regime is not None:
        title = f"True regime {block.true_regime}, which was not found"
    else:
        title = "Summary graph against the truth"
    groups = [
        Group("correct", BACKGROUND, block.found & block.true),
        Group("missed", BLUE, block.true - block.found),
        Group("not in the truth", RED, block.found - block.true),
    ]
    return Picture(title, groups)
