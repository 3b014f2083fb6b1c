"""A regime's graph as a reader takes it: links over all their lags, firm or open, and changed."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from fantom_cli.core.result import Result
from fantom_cli.report.findings import Comparison, Findings

FIRM = 0.9  # the least probability of an arrow that is drawn solid
MAX_VARIABLES, MAX_ARROWS = 20, 40  # in one drawing; more would tangle
MAX_MARKED = 10  # links; to mark more would mark nothing
MAX_LINKS = 3_000  # of a regime, that the page holds
_SYMBOLS = {"directed": "→", "bidirected": "↔"}
_SIGNS = {1: "raises", -1: "lowers", 0: "no clear sign"}


class Link(NamedTuple):
    """The edges of one kind from one variable to another, at all their lags."""

    cause: str
    effect: str
    kind: str
    lags: tuple[int, ...]  # the main one first; none in a summary graph
    meaning: str  # of its colour, such as "raises"
    is_middling: bool = False  # whether no lag of it is `FIRM`
    share: float = 0.0  # of the effect's variance; 0 where that is unknown
    change: str = ""  # new, gone or changed

    @property
    def name(self) -> str:
        if self.is_memory:
            return f"{self.cause}, from its own past"
        return f"{self.cause} {_SYMBOLS.get(self.kind, '—')} {self.effect}"

    @property
    def is_memory(self) -> bool:
        return self.cause == self.effect

    @property
    def is_open(self) -> bool:
        return self.kind != "directed" or self.is_middling


class View(NamedTuple):
    """A graph, and the part of it that fits into one drawing."""

    title: str
    links: list[Link]  # those of the origins first, then the strongest
    drawn: list[Link]
    variables: Sequence[str]  # that are drawn
    against: int | None = None  # the earlier regime, against which changes are marked
    origins: Sequence[str] = ()  # whose mechanism changed, the likeliest first
    is_unmarked: bool = False  # whether too many links differ to mark them

    @property
    def is_cropped(self) -> bool:
        return not {*self.links} <= {*self.drawn}


def scores_are_probabilities(result: Result) -> bool:
    return "probability" in (result.run.get("score_meaning") or "")


def views(
    findings: Findings, names: Sequence[str] | None = None, only: int | None = None
) -> dict[int, View]:
    """By regime, for the longest or `only` one, among `names`. The main change's comes first."""
    names = names or findings.result.variables
    regimes = findings.regimes_drawn if only is None else sorted({*findings.regimes_drawn, only})
    links = {regime: _links(findings.result, regime, names) for regime in regimes}
    changes = {(switch.against, switch.regime): switch.changes for switch in findings.switches}
    earlier: dict[int, int | None] = {}
    for against, regime in [*changes, *findings.edge_changes]:
        if against in links and regime in links:
            earlier.setdefault(regime, against)
    earlier |= {regime: None for regime in regimes if regime not in earlier}
    found = {}
    for regime, before in earlier.items():
        view = View(f"Regime {regime}", links[regime], [], names)
        if before is not None:
            view = _marked(view, before, links[before], changes.get((before, regime)))
        found[regime] = _cropped(view)
    return found if only is None else {only: found[only]}


def compared(comparison: Comparison, names: Sequence[str]) -> View:
    """Edges of one group that differ only in their lag share a link, in the group's colour."""
    lags = defaultdict(list)
    for group, edges in comparison.groups.items():
        for edge in edges:
            kind = (
                "directed" if edge.directed else "bidirected" if edge.bidirected else "undirected"
            )
            lags[edge.cause, edge.effect, kind, group].append(edge.lag or 0)
    links = [Link(*key[:3], tuple(delays), key[3]) for key, delays in lags.items()]
    return View(comparison.title, links, links, names)


def lag_text(delays: Iterable[int]) -> str:
    """In a few letters, such as 1-4,24."""
    lags = np.sort(list(delays))
    runs = np.split(lags, np.flatnonzero(np.diff(lags) > 1) + 1)
    parts = [f"{run[0]}-{run[-1]}" if len(run) > 2 else ",".join(map(str, run)) for run in runs]
    return ",".join(parts if len(parts) <= 4 else [*parts[:2], "…", parts[-1]])


def _links(result: Result, regime: int, names: Sequence[str]) -> list[Link]:
    """The strongest first."""
    edges = result.edges[result.edges["regime"] == regime]
    edges = edges[edges["cause"].isin(names) & edges["effect"].isin(names)]
    needed = ["cause", "effect", "kind", "lag", "score", "stability", "share", "strength"]
    edges = edges.reindex(columns=[*needed, "strength_low", "strength_high"])
    edges = edges.fillna({"share": 0.0, "score": 0.0})
    # A link that restarts do not find again is not firm, whatever one fit makes of it.
    belief = np.fmin(edges["stability"], edges["score"] if scores_are_probabilities(result) else 1)
    by_ends = defaultdict(list)
    for edge in _signed(edges.assign(belief=belief)).head(4 * MAX_LINKS).itertuples():
        by_ends[edge.cause, edge.effect, edge.kind].append(edge)
    return [
        Link(
            *ends,
            lags=tuple(int(edge.lag) for edge in lags if not pd.isna(edge.lag)),
            meaning=_SIGNS[lags[0].sign if ends[2] == "directed" else 0],
            is_middling=max(edge.belief for edge in lags) < FIRM,
            share=sum(edge.share for edge in lags),
        )
        for ends, lags in by_ends.items()
    ]


def _signed(edges: pd.DataFrame) -> pd.DataFrame:
    """The edges by share, each with its `sign`. A lag that opposes its link's sum goes last.

    The sign is 0 if the interval holds 0, or if the link's lags cancel within their intervals.
    """
    edges = edges.sort_values(["share", "score"], ascending=False)
    low, strength, high = (edges[f"strength{end}"] for end in ("_low", "", "_high"))
    lags = edges.assign(margin=(high - low) / 2).groupby(["cause", "effect", "kind"])
    total = lags["strength"].transform("sum")
    cancel = total.abs() < lags["margin"].transform("min")
    edges = edges.assign(sign=np.select([cancel, low > 0, high < 0], [0, 1, -1], 0))
    goes_last = ~cancel & (strength * total < 0)
    return pd.concat([edges[~goes_last], edges[goes_last]])


def _marked(view: View, against: int, earlier: list[Link], lines: pd.DataFrame | None) -> View:
    """With its changes marked, and the vanished links as `drawn`. `lines` are of `changes.csv`."""
    view = view._replace(title=f"{view.title}, against regime {against}", against=against)
    marks = {}
    if lines is not None:
        view = view._replace(origins=[n for n in lines["variable"].unique() if n in view.variables])
        causes = lines["cause"].where(lines["kind"] != "memory", lines["variable"])
        marks = dict.fromkeys(zip(causes, lines["variable"], strict=True), "changed")
    old, new = _joined(earlier), _joined(view.links)
    marks |= dict.fromkeys(new - old, "new")
    links = [link._replace(change=marks.get(link[:2], "")) for link in view.links]
    gone = [link._replace(change="gone", meaning="gone") for link in earlier if link[:2] not in new]
    if len(gone) + sum(bool(link.change) for link in links) > MAX_MARKED:
        return view._replace(is_unmarked=True)
    return view._replace(links=links, drawn=gone)


def _cropped(view: View) -> View:
    """With as many links `drawn` as fit: those of the first origins, and then the strongest."""
    first = set(view.origins[:3])
    links = sorted(view.links, key=lambda link: first.isdisjoint(link[:2]))[:MAX_LINKS]
    names = set(view.variables if len(view.variables) <= MAX_VARIABLES else first)
    arrows: list[Link] = []
    for link in [*links, *view.drawn]:
        has_room = len(arrows) < MAX_ARROWS and len(names | {*link[:2]}) <= MAX_VARIABLES
        if has_room and not link.is_memory:
            names.update(link[:2])
            arrows.append(link)
    loops = [link for link in links if link.is_memory and link.cause in names]
    variables = [name for name in view.variables if name in names]
    return view._replace(links=links, drawn=arrows + loops, variables=variables)


def _joined(links: list[Link]) -> set[tuple[str, str]]:
    """Each cause and effect. A link without a direction joins its ends both ways."""
    reverses = {(link.effect, link.cause) for link in links if link.kind != "directed"}
    return {link[:2] for link in links} | reverses
