"""CCI on waves (Strobl). It allows cycles, hidden causes and selection in one graph."""

from fantom_cli.methods.cim.cci_rules import apply_cci_rules
from fantom_cli.methods.cim.fci import find_pruned_skeleton, possible_dsep
from fantom_cli.methods.cim.fitting import wave_method
from fantom_cli.methods.cim.marks import ARROW, CIRCLE, TAIL, Triple
from fantom_cli.methods.cim.search import Search
from fantom_cli.methods.cim.settings import DsepSettings
from fantom_cli.methods.cim.testing.independence import Given


def run_cci(search: Search, settings: DsepSettings) -> None:
    find_pruned_skeleton(search, settings)
    _put_distant_arrowheads(search)
    supersets = _separators_with_colliders(search, settings.max_dsep_size)
    _orient_beside_colliders(search, supersets)
    _put_arrowheads_that_connect(search, supersets)
    apply_cci_rules(search.graph)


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


METHOD = wave_method(run_cci, DsepSettings)
