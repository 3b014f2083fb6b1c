"""A regime's graph as a reader takes it: links over all their lags, firm or open, and changed."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from fantom_cli.core.result import Result
from fantom_cli.report.clock import Clock
from fantom_cli.report.findings import Findings
from fantom_cli.report.story import lines_of, main_pairs

FIRM = 0.9  # the least probability of an arrow that is drawn solid
MAX_VARIABLES, MAX_ARROWS = 20, 40  # in one drawing; more would tangle
MAX_MARKED = 10  # links; to mark more would mark nothing
MAX_LINKS = 3_000  # of a regime, that the page holds
SIGNS = {"directed": "→", "bidirected": "↔"}


class Link(NamedTuple):
    cause: str
    effect: str
    kind: str
    lags: tuple[int, ...]  # the main one first; none in a summary graph
    is_middling: bool = False
    sign: int = 0  # of the effect at the main lag; 0 where that is unclear
    share: float = 0.0  # of the effect's variance; 0 where that is unknown
    change: str = ""  # new, gone or changed
    is_confounded: bool = False  # whether something unrecorded seems to drive many variables

    @property
    def name(self) -> str:
        if self.cause == self.effect:
            return f"{self.cause}, from its own past"
        return f"{self.cause} {SIGNS.get(self.kind, '—')} {self.effect}"

    @property
    def is_open(self) -> bool:
        return self.kind != "directed" or self.is_middling

    @property
    def doubt(self) -> str:
        if self.kind == "bidirected":
            return "Something unrecorded may drive both."
        if self.kind != "directed":
            return "The data do not tell which drives which."
        if self.is_middling and self.is_confounded:
            return "Something unrecorded drives many of the variables, and may account for it."
        return "The evidence for it is middling." * self.is_middling

    @property
    def remedy(self) -> str:
        """What would settle it, if it is open."""
        move = f"move {self.cause} on purpose and see whether {self.effect} follows"
        if not self.is_open:
            return ""
        if self.kind == "bidirected" or (self.kind == "directed" and self.is_confounded):
            return f"Record what could drive both, or {move}."
        if self.kind != "directed":
            return f"Sample faster, until one is seen to move first, or {move}."
        other = "" if self.cause == self.effect else f", or {move}"
        return f"Record more rows in this regime{', sample faster' * (0 in self.lags)}{other}."

    def facts(self, clock: Clock) -> str:
        facts = []
        if self.lags:
            delay = f"after {clock.span(self.lags[0])}" if self.lags[0] else "within the same row"
            others = f"; its lags are {lag_text(self.lags)}" if self.lags[1:] else ""
            facts.append(f"It acts {'mainly ' * bool(others)}{delay}{others}.")
        if self.share:
            facts.append(f"It explains {self.share:.1%} of the variance of {self.effect}.")
        if self.change == "gone":
            facts.append("That was in the earlier regime: in this one it has gone.")
        return " ".join(filter(None, [*facts, self.doubt, self.remedy]))


class View(NamedTuple):
    """One regime's graph, marked against an earlier one's."""

    regime: int
    against: int | None
    origins: list[str]  # whose mechanism changed, the likeliest first
    links: list[Link]  # those of the origins first, then the strongest
    drawn: list[Link]
    variables: list[str]  # that are drawn
    n_unmarked: int  # the links that differ, if they are too many to mark

    @property
    def is_cropped(self) -> bool:
        return not {*self.links} <= {*self.drawn}


def scores_are_probabilities(result: Result) -> bool:
    return "probability" in (result.run.get("score_meaning") or "")


def views(
    findings: Findings, names: Sequence[str] | None = None, only: int | None = None
) -> list[View]:
    """Among `names`, of the longest regimes or `only` one. That of the main change comes first."""
    result, names = findings.result, names or findings.result.variables
    regimes = findings.regimes_drawn if only is None else sorted({*findings.regimes_drawn, only})
    links = {regime: _links(result, regime, names) for regime in regimes}
    explained = main_pairs(result) if "changes" in result.tables else []
    earlier: dict[int, int | None] = {}
    for against, regime in [*explained, *findings.changes]:
        if against in links and regime in links:
            earlier.setdefault(regime, against)
    earlier |= {regime: None for regime in links if regime not in earlier}
    return [
        _view(result, regime, against, links, names)
        for regime, against in earlier.items()
        if only in (None, regime)
    ]


def lag_text(delays: Iterable[int]) -> str:
    """In a few letters, such as 1-4,24."""
    lags = np.sort(list(delays))
    runs = np.split(lags, np.flatnonzero(np.diff(lags) > 1) + 1)
    parts = [f"{run[0]}-{run[-1]}" if len(run) > 2 else ",".join(map(str, run)) for run in runs]
    return ",".join(parts if len(parts) <= 4 else [*parts[:2], "…", parts[-1]])


def _links(result: Result, regime: int, names: Sequence[str]) -> list[Link]:
    """The strongest first."""
    needed = ["cause", "effect", "kind", "lag", "score", "stability", "share", "strength"]
    edges = result.edges[result.edges["regime"] == regime]
    edges = edges[edges["cause"].isin(names) & edges["effect"].isin(names)]
    edges = edges.reindex(columns=[*needed, "strength_low", "strength_high"])
    edges = edges.fillna({"share": 0.0, "score": 0.0})
    # A link that restarts do not find again is not firm, whatever one fit makes of it.
    belief = np.fmin(edges["stability"], edges["score"] if scores_are_probabilities(result) else 1)
    edges = _signed(edges.assign(belief=belief))
    by_ends = defaultdict(list)
    found = {*result.tables["background"]["kind"]} if "background" in result.tables else set()
    for edge in edges.head(4 * MAX_LINKS).itertuples():
        by_ends[edge.cause, edge.effect, edge.kind].append(edge)
    return [
        Link(
            *ends,
            lags=tuple(int(edge.lag) for edge in lags if not pd.isna(edge.lag)),
            is_middling=max(edge.belief for edge in lags) < FIRM,
            sign=lags[0].sign,
            share=sum(edge.share for edge in lags),
            is_confounded=ends[0] != ends[1] and "shared_driver" in found,
        )
        for ends, lags in by_ends.items()
    ]


def _signed(edges: pd.DataFrame) -> pd.DataFrame:
    """With each lag's `sign`, and by share; but a lag that opposes its link's sum goes last.

    The sign is 0 where the interval holds 0, and where the lags cancel within their doubt.
    """
    edges = edges.sort_values(["share", "score"], ascending=False)
    low, strength, high = (edges[f"strength{end}"] for end in ("_low", "", "_high"))
    lags = edges.assign(doubt=(high - low) / 2).groupby(["cause", "effect", "kind"])
    total = lags["strength"].transform("sum")
    is_clear = ~(total.abs() < lags["doubt"].transform("min"))
    edges = edges.assign(sign=((low > 0).astype(int) - (high < 0)) * is_clear)
    goes_last = is_clear & (strength * total < 0)
    return pd.concat([edges[~goes_last], edges[goes_last]])


def _view(
    result: Result,
    regime: int,
    against: int | None,
    every: dict[int, list[Link]],
    among: Sequence[str],
) -> View:
    links, vanished, origins, n_unmarked = every[regime], [], [], 0
    if against is not None:
        altered = set()
        if "changes" in result.tables:
            lines = lines_of(result.tables["changes"], against, regime)
            origins = [name for name in lines["variable"].unique() if name in among]
            causes = lines["cause"].where(lines["kind"] != "memory", lines["variable"])
            altered = set(zip(causes, lines["variable"], strict=True))
        old, new = _joined(every[against]), _joined(links)
        marks = dict.fromkeys(altered, "changed") | dict.fromkeys(new - old, "new")
        links = [link._replace(change=marks.get(link[:2], "")) for link in links]
        vanished = [link._replace(change="gone") for link in every[against] if link[:2] not in new]
        if (n_marked := len(vanished) + sum(bool(link.change) for link in links)) > MAX_MARKED:
            links, vanished, n_unmarked = every[regime], [], n_marked
    first = set(origins[:3])
    links = sorted(links, key=lambda link: first.isdisjoint(link[:2]))[:MAX_LINKS]
    names, arrows = set(first), list[Link]()
    for link in [*links, *vanished]:
        has_room = len(arrows) < MAX_ARROWS and len(names | {*link[:2]}) <= MAX_VARIABLES
        if has_room and link.cause != link.effect:
            names.update(link[:2])
            arrows.append(link)
    if len(among) <= MAX_VARIABLES:
        names.update(among)
    loops = [link for link in links if link.cause == link.effect and link.cause in names]
    variables = [name for name in among if name in names]
    return View(regime, against, origins, links, arrows + loops, variables, n_unmarked)


def _joined(links: list[Link]) -> set[tuple[str, str]]:
    """A link without a direction joins both ways."""
    open_ones = {(link.effect, link.cause) for link in links if link.kind != "directed"}
    return {link[:2] for link in links} | open_ones
