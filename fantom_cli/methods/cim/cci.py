"""CCI on waves (Strobl). It allows cycles, hidden causes and selection in one graph.

In a cyclic graph, a *-> b --- c is possible with a and c not adjacent, but only if a also points
into another vertex of the cycle: a bypass. FCI's reasoning holds wherever there is none.
"""

from functools import cache
from itertools import combinations, pairwise

import numpy as np

from fantom_cli.methods.cim.fci import DsepSettings, find_pruned_skeleton, possible_dsep
from fantom_cli.methods.cim.fitting import wave_method
from fantom_cli.methods.cim.independence import Given
from fantom_cli.methods.cim.marks import ARROW, CIRCLE, TAIL, MarkedGraph, Triple
from fantom_cli.methods.cim.search import Search


def run_cci(search: Search, settings: DsepSettings) -> None:
    find_pruned_skeleton(search, settings)
    _put_distant_arrowheads(search)
    supersets = _separators_with_colliders(search, settings.max_dsep_size)
    _orient_beside_colliders(search, supersets)
    _put_arrowheads_that_connect(search, supersets)
    search.graph.apply_until_stable(
        _away_from_colliders,
        _tails_beside_tails,
        _only_bypasses,
        _arrowheads_against_paths,
        MarkedGraph.put_transitive_tails,
        _tails_from_clean_walks,
    )


def _put_distant_arrowheads(search: Search) -> None:
    """b is no ancestor of a if it depends on both a and c given a set that separates them."""
    graph = search.graph
    for b, a in graph.circles():
        for c in graph.vertices:
            given = search.separators.get((a, c))
            if given is None or b in given:
                continue
            if not search.independent(b, c, given) and not search.independent(a, b, given):
                graph.put(ARROW, at=b, facing=a)
                break


def _separators_with_colliders(search: Search, limit: int | None) -> dict[Triple, Given]:
    """For each collider b, the smallest separator of its ends that extends theirs and holds b."""
    graph = search.graph
    candidates = [possible_dsep(graph, x) for x in graph.vertices]
    supersets = {}
    for a, b, c in graph.unshielded_triples():
        # Such a set can orient only a circle at a neighbour of b.
        if not graph.is_collider(a, b, c) or CIRCLE not in graph.at[b]:
            continue
        base = tuple(sorted({*search.separators[a, c], b}))
        pool = [v for v in search.in_window(a, c, candidates[a]) if v not in base]
        found = search.smallest_separator(a, c, pool, limit, base)
        if found is not None:
            supersets[a, b, c] = found
    return supersets


def _orient_beside_colliders(search: Search, supersets: dict[Triple, Given]) -> None:
    """Orient the circles at a collider b by the separators that hold b or its neighbour d."""
    graph = search.graph
    for a, b, c in graph.unshielded_triples():
        if not graph.is_collider(a, b, c):
            continue
        separator = search.separators[a, c]
        for d in graph.neighbours[b]:
            if b in supersets.get((a, d, c), ()):
                graph.put(TAIL, at=b, facing=d)
            elif d in separator and b not in separator:
                graph.put(ARROW, at=b, facing=d)


def _put_arrowheads_that_connect(search: Search, supersets: dict[Triple, Given]) -> None:
    """d is no ancestor of b if adding it to a separator that holds b creates dependence."""
    graph = search.graph
    for a, b, c in graph.unshielded_triples():
        given = supersets.get((a, b, c), search.separators[a, c])
        if b not in given or len(given) >= search.max_size:
            continue
        for d in graph.neighbours[b]:
            is_open = graph.at[b][d] == CIRCLE and d not in (a, c, *given)
            if is_open and not search.independent(a, c, (*given, d)):
                graph.put(ARROW, at=d, facing=b)


def _headless_neighbours(graph: MarkedGraph, v: int) -> list[int]:
    return [w for w in graph.neighbours[v] if ARROW not in (graph.at[v][w], graph.at[w][v])]


def _headless_path(
    graph: MarkedGraph, start: int, end: int, avoid: int, without: frozenset[int] = frozenset()
) -> list[int] | None:
    """A path free of arrowheads that passes neither the vertex `avoid` nor the edge `without`."""
    paths, seen = [[start]], {start, avoid}
    for path in paths:
        if path[-1] == end:
            return path
        for v in _headless_neighbours(graph, path[-1]):
            if v not in seen and {path[-1], v} != without:
                seen.add(v)
                paths.append([*path, v])
    return None


def _bypasses(graph: MarkedGraph, a: int, b: int, c: int) -> list[int]:
    """The neighbours of b that a may point into, and that reach c without b or an arrowhead."""
    return [
        d
        for d in _headless_neighbours(graph, b)
        if graph.at[a][d] and graph.at[a][d] != TAIL and _headless_path(graph, d, c, avoid=b)
    ]


def _away_from_colliders(graph: MarkedGraph) -> None:
    """An unshielded a *-> b o-* c gets a tail at b, and without a bypass an arrowhead at c."""
    for a, b, c in graph.arrows_into_circles():
        graph.put(TAIL, at=b, facing=c)
        if not _bypasses(graph, a, b, c):
            graph.put(ARROW, at=c, facing=b)


def _tails_beside_tails(graph: MarkedGraph) -> None:
    """An unshielded a --* b o-* c gets a tail at b, unless c has a bypass to a."""
    for b, c in graph.circles():
        if any(
            graph.at[b][a] == TAIL
            and graph.is_unshielded(a, b, c)
            and not _bypasses(graph, c, b, a)
            for a in graph.neighbours[b]
        ):
            graph.put(TAIL, at=b, facing=c)


def _only_bypasses(graph: MarkedGraph) -> None:
    """a *-> b --- c needs a bypass, so a single candidate is one."""
    at = graph.at
    for first, b, last in graph.unshielded_triples():
        for a, c in ((first, last), (last, first)):
            if not (at[a][b] == ARROW and at[b][c] == at[c][b] == TAIL):
                continue
            if len(bypasses := _bypasses(graph, a, b, c)) == 1:
                graph.put(ARROW, at=bypasses[0], facing=a)
                graph.undirect(b, bypasses[0])
                _undirect_only_path(graph, bypasses[0], c, avoid=b)


def _undirect_only_path(graph: MarkedGraph, start: int, end: int, avoid: int) -> None:
    path = _headless_path(graph, start, end, avoid) or []
    edges = list(map(frozenset, pairwise(path)))
    if not any(_headless_path(graph, start, end, avoid, without=edge) for edge in edges):
        for edge in edges:
            graph.undirect(*edge)


def _arrowheads_against_paths(graph: MarkedGraph) -> None:
    """A circle is an arrowhead if a tail would complete a path from y to x, where x *-> y."""
    leads_to = graph.tail_paths() | np.eye(len(graph.at), dtype=bool)
    graph.put_all(ARROW, leads_to @ (graph.to_array() == ARROW) @ leads_to)


def _tails_from_clean_walks(graph: MarkedGraph) -> None:
    """An arrowhead at x, facing y, would be passed on along a clean walk until it reached y.

    A walk is clean if its triples are unshielded, are no colliders, and have no bypass.
    """

    @cache
    def is_clean(a: int, b: int, c: int) -> bool:
        is_open = graph.is_unshielded(a, b, c) and not graph.is_collider(a, b, c)
        return is_open and not _bypasses(graph, a, b, c)

    @cache
    def reached(a: int, b: int) -> set[int]:
        return {end for _, end in graph.walks((a, b), is_clean)}

    for x, y in graph.circles():
        ancestors = {u for u in graph.neighbours[y] if graph.at[y][u] == TAIL}
        firsts = [
            first
            for first in graph.neighbours[x]
            if first != y and reached(x, first) & ancestors and not _bypasses(graph, y, x, first)
        ]
        if y in reached(y, x) or any(
            graph.is_unshielded(u, x, v) and not graph.is_collider(u, x, v)
            for u, v in combinations(firsts, 2)
        ):
            graph.put(TAIL, at=x, facing=y)


METHOD = wave_method(run_cci, DsepSettings)
