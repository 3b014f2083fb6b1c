"""What a drawing of a graph shows: edges in coloured groups. Nothing here draws."""

from typing import NamedTuple

import pandas as pd

from fantom_cli.evaluation.changes import Changes
from fantom_cli.evaluation.edge_sets import Block, Edge
from fantom_cli.report.style import BLUE, CRIMSON, GREEN, INK, MUTED, ORANGE, PINK, RED

BACKGROUND = "#c3cad2"


class Group(NamedTuple):
    label: str
    colour: str
    edges: set[Edge]


class Picture(NamedTuple):
    title: str
    groups: list[Group]  # later groups are drawn on top
    shares: dict[Edge, float] | None = None  # of the effect's variance, where the method has them


def signed(edges: pd.DataFrame, link: list[str]) -> pd.DataFrame:
    """With each lag's `sign`, and by share; but a lag that opposes its `link`'s sum goes last.

    The sign is 0 where the interval holds 0, and where the lags cancel within their doubt.
    """
    edges = edges.sort_values(["share", "score"], ascending=False)
    low, strength, high = (edges[f"strength{end}"] for end in ("_low", "", "_high"))
    lags = edges.assign(doubt=(high - low) / 2).groupby(link)
    total = lags["strength"].transform("sum")
    is_clear = ~(total.abs() < lags["doubt"].transform("min"))
    edges = edges.assign(sign=((low > 0).astype(int) - (high < 0)) * is_clear)
    goes_last = is_clear & (strength * total < 0)
    return pd.concat([edges[~goes_last], edges[goes_last]])


def regime_picture(regime: int, edges: set[Edge], table: pd.DataFrame | None = None) -> Picture:
    """Coloured by sign where `table`, the result's edges, has strengths, and else by lag."""
    directed = {edge for edge in edges if edge.directed}
    bidirected = {edge for edge in edges if edge.bidirected}
    unsettled = [
        Group("direction not settled", PINK, edges - directed - bidirected),
        Group("unrecorded common cause", ORANGE, bidirected),
    ]
    own = None if table is None else table[table["regime"] == regime]
    if own is None or "strength" not in own or own["strength"].isna().all():
        groups = [
            Group("from an earlier step", BLUE, {edge for edge in directed if edge.lag}),
            Group("within the same step", INK, {edge for edge in directed if edge.lag == 0}),
            Group("at some lag", INK, {edge for edge in directed if edge.lag is None}),
        ]
        return Picture(f"Regime {regime}", groups + unsettled)
    # One arrow stands for all of a link's earlier steps, and takes the sign of the main one.
    lags, link = own.assign(is_late=own["lag"].fillna(0) > 0), ["cause", "effect", "is_late"]
    lags = signed(lags[lags["kind"] == "directed"], link)
    main = lags[lags["sign"] != 0].groupby(link)["sign"].first().to_dict()
    signs = {edge: main.get((edge.cause, edge.effect, bool(edge.lag)), 0) for edge in directed}
    groups = [
        Group(label, colour, {edge for edge in directed if signs[edge] == sign})
        for label, colour, sign in (
            ("no clear sign", MUTED, 0),
            ("raises", BLUE, 1),
            ("lowers", CRIMSON, -1),
        )
    ]
    known = own.set_index(["cause", "effect", "lag"])["share"].dropna().to_dict()
    shares = {edge: known.get(edge[:3], 0.0) for edge in edges} if known else None
    return Picture(f"Regime {regime}", groups + unsettled, shares)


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
