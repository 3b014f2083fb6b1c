"""FCI on waves, with the ten orientation rules of Zhang (2008), which RFCI shares.

It allows hidden causes and selection, and assumes one DAG.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import combinations

from fantom_cli.core.errors import require_between
from fantom_cli.methods.cim.fitting import wave_method
from fantom_cli.methods.cim.marks import ARROW, CIRCLE, TAIL, MarkedGraph
from fantom_cli.methods.cim.search import BaselineSettings, Search


@dataclass(frozen=True)
class DsepSettings(BaselineSettings):
    max_dsep_size: int | None = 2  # the most variables drawn from Possible-D-Sep for one test

    def __post_init__(self) -> None:
        super().__post_init__()
        require_between(self, 0, 1000, "max_dsep_size")


def run_fci(search: Search, settings: DsepSettings) -> None:
    find_pruned_skeleton(search, settings)
    apply_pag_rules(search)


def find_pruned_skeleton(search: Search, settings: DsepSettings) -> None:
    """The skeleton less the edges that Possible-D-Sep separates, with its colliders."""
    graph = search.graph
    search.find_skeleton()
    search.put_colliders(graph.unshielded_triples())
    candidates = [possible_dsep(graph, x) for x in graph.vertices]
    for x, y in graph.steps():
        if graph.at[x][y]:
            pool = search.in_window(x, y, candidates[x])
            given = search.smallest_separator(x, y, pool, settings.max_dsep_size)
            if given is not None:
                search.separate(x, y, given)
    graph.clear_marks()
    search.put_known_arrowheads(settings.wave_arrowheads)
    search.put_colliders(graph.unshielded_triples())


def possible_dsep(graph: MarkedGraph, x: int) -> list[int]:
    """What x reaches by paths on which every inner vertex is a collider or in a triangle."""

    def may_pass(a: int, b: int, c: int) -> bool:
        return bool(graph.at[a][c]) or graph.is_collider(a, b, c)

    reached = {end for first in graph.neighbours[x] for _, end in graph.walks((x, first), may_pass)}
    return sorted(reached - {x})


def apply_pag_rules(search: Search, confirm: Callable[[list[int]], bool] = lambda _: True) -> None:
    """`confirm` may reject a discriminating path before it is used."""
    search.graph.apply_until_stable(
        _away_from_colliders,
        _away_from_cycles,
        _double_triangles,
        partial(_discriminating_paths, search=search, confirm=confirm),
        _circle_cycles,
        _tails_beside_tails,
        _tails_of_arrows,
    )


def _away_from_colliders(graph: MarkedGraph) -> None:
    """R1: an unshielded a *-> b o-* c directs b -> c."""
    for _, b, c in graph.arrows_into_circles():
        graph.direct(b, c)


def _away_from_cycles(graph: MarkedGraph) -> None:
    """R2: a -> b *-> c or a *-> b -> c puts an arrowhead at c on a *-o c."""
    at = graph.at
    for c, a in graph.circles():
        if any(
            at[a][b] == at[b][c] == ARROW and TAIL in (at[b][a], at[c][b])
            for b in graph.neighbours[a]
        ):
            graph.put(ARROW, at=c, facing=a)


def _double_triangles(graph: MarkedGraph) -> None:
    """R3: an unshielded a *-> b <-* c with a *-o d o-* c puts an arrowhead at b on d *-o b."""
    at = graph.at
    for b, d in graph.circles():
        ends = [v for v in graph.neighbours[b] if at[v][b] == ARROW and at[v][d] == CIRCLE]
        if any(not at[a][c] for a, c in combinations(ends, 2)):
            graph.put(ARROW, at=b, facing=d)


def _discriminating_paths(
    graph: MarkedGraph, search: Search, confirm: Callable[[list[int]], bool]
) -> None:
    """R4: b is a collider on its discriminating path unless it separates the path's ends."""
    for b, c in graph.circles():
        path = _shortest_discriminating_path(graph, b, c)
        if path is None or not confirm(path):
            continue
        if b in search.separators[path[0], c]:
            graph.direct(b, c)
        else:
            for end, other in ((b, path[-3]), (b, c), (c, b)):
                graph.put(ARROW, at=end, facing=other)


def _shortest_discriminating_path(graph: MarkedGraph, b: int, c: int) -> list[int] | None:
    """[start, ..., b, c], where all between start and b are colliders and parents of c."""
    at = graph.at
    firsts = [a for a in graph.neighbours[b] if at[b][a] == ARROW and graph.is_directed(a, c)]
    paths, seen = deque([a, b, c] for a in firsts), {b, c, *firsts}
    while paths:
        path = paths.popleft()
        for v in graph.neighbours[path[0]]:
            if v in seen or at[v][path[0]] != ARROW:
                continue
            if not at[v][c]:
                return [v, *path]
            if at[path[0]][v] == ARROW and graph.is_directed(v, c):
                seen.add(v)
                paths.append([v, *path])
    return None


def _circle_cycles(graph: MarkedGraph) -> None:
    """R5: an uncovered cycle of circles is undirected."""

    def may_pass(a: int, b: int, c: int) -> bool:
        return graph.at[b][c] == graph.at[c][b] == CIRCLE and not graph.at[a][c]

    for a, b in graph.circles():
        if graph.at[a][b] != CIRCLE:
            continue
        before = graph.walks((a, b), may_pass)
        step = next(((v, w) for v, w in before if w == a and v != b and may_pass(v, a, b)), None)
        if step is not None:
            while step != (a, b):
                graph.undirect(*step)
                step = before[step]
            graph.undirect(a, b)


def _tails_beside_tails(graph: MarkedGraph) -> None:
    """R6 and R7: a --- b o-* c, or an unshielded a --o b o-* c, puts a tail at b."""
    at = graph.at
    for b, c in graph.circles():
        if any(
            at[b][a] == TAIL and (at[a][b] == TAIL or (at[a][b] == CIRCLE and not at[a][c]))
            for a in graph.neighbours[b]
            if a != c
        ):
            graph.put(TAIL, at=b, facing=c)


def _tails_of_arrows(graph: MarkedGraph) -> None:
    """R8 to R10 turn a o-> c into a -> c."""
    for a, c in graph.circles():
        if graph.at[a][c] == ARROW and _must_be_ancestor(graph, a, c):
            graph.put(TAIL, at=a, facing=c)


def _must_be_ancestor(graph: MarkedGraph, a: int, c: int) -> bool:
    at = graph.at

    def may_lead(u: int, v: int) -> bool:
        return at[v][u] != ARROW and at[u][v] != TAIL

    def may_pass(u: int, v: int, w: int) -> bool:
        return v != c and w != a and may_lead(v, w) and not at[u][w]

    parents = {b for b in graph.neighbours[c] if graph.is_directed(b, c)}
    if any(at[b][a] == TAIL and at[a][b] != TAIL for b in parents):
        return True
    reached = {
        first: {end for _, end in graph.walks((a, first), may_pass)}
        for first in graph.neighbours[a]
        if first != c and may_lead(a, first)
    }
    if any(c in ends and not at[first][c] for first, ends in reached.items()):
        return True
    towards_parents = [first for first, ends in reached.items() if ends & parents]
    return any(not at[u][v] for u, v in combinations(towards_parents, 2))


METHOD = wave_method(run_fci, DsepSettings, acyclic=True)
