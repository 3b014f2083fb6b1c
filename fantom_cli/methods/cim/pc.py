"""PC on waves: colliders, then Meek's (1995) four rules. It assumes one DAG and no hidden cause."""

from itertools import permutations

from fantom_cli.methods.cim.fitting import wave_method
from fantom_cli.methods.cim.marks import ARROW, CIRCLE, TAIL, MarkedGraph
from fantom_cli.methods.cim.search import BaselineSettings, Search


def run_pc(search: Search, settings: BaselineSettings) -> None:
    graph = search.graph
    search.find_skeleton()
    search.put_known_arrowheads(settings.wave_arrowheads)
    graph.put_all(TAIL, graph.to_array().T == ARROW)

    def may_direct(cause: int, effect: int) -> bool:
        return search.waves[cause] <= search.waves[effect] and graph.at[effect][cause] != ARROW

    # Of two colliders that contradict each other, the first stands.
    for a, b, c in graph.unshielded_triples():
        if b not in search.separators[a, c] and may_direct(a, b) and may_direct(c, b):
            graph.direct(a, b)
            graph.direct(c, b)

    def meek_rules(graph: MarkedGraph) -> None:
        for a, b in graph.circles():
            if may_direct(a, b) and _is_compelled(graph, a, b):
                graph.direct(a, b)

    graph.apply_until_stable(meek_rules)


def _is_compelled(graph: MarkedGraph, a: int, b: int) -> bool:
    """Whether b -> a would make a new collider or a cycle."""
    around = [v for v in graph.neighbours[a] if v != b]
    if any(graph.is_directed(v, a) and not graph.at[v][b] for v in around):
        return True
    parents = [v for v in around if graph.is_directed(v, b)]
    if any(graph.is_directed(a, v) for v in parents):
        return True
    undirected = [v for v in around if graph.at[a][v] == CIRCLE]
    if any(not graph.at[u][v] for u, v in permutations(set(parents) & set(undirected), 2)):
        return True
    return any(graph.is_directed(u, v) and not graph.at[u][b] for u in undirected for v in parents)


METHOD = wave_method(run_pc, BaselineSettings, acyclic=True)
