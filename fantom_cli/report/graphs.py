"""A result's graphs for other programs: networkx objects and GraphML files."""

import re
from pathlib import Path

import networkx as nx
import pandas as pd

from fantom_cli.core.errors import InputError
from fantom_cli.core.result import Result

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f]")


def regime_numbers(result: Result) -> list[int]:
    """A result with no regimes of its own, as for waves, has the one regime 0."""
    found = {*result.regimes["regime"].dropna().unique(), *result.edges["regime"].dropna().unique()}
    return sorted(int(regime) for regime in found if regime >= 0) or [0]


def to_networkx(result: Result, regime: int = 0) -> nx.MultiDiGraph:
    """A node for each variable and an edge for each row of `edges`, its columns as attributes.

    An edge without a direction appears once: its `kind` tells it from a directed one.
    """
    if not result.run.get("has_graph", True):
        raise InputError(f"method={result.run.get('method')} finds regimes only, and no graph.")
    if regime not in (regimes := regime_numbers(result)):
        raise InputError(f"There is no regime {regime}: choose from {regimes}.")
    graph = nx.MultiDiGraph(regime=int(regime))
    graph.add_nodes_from(result.variables)
    edges = result.edges[result.edges["regime"] == regime].drop(columns="regime")
    for key, row in enumerate(edges.to_dict("records")):
        attributes = {name: value for name, value in row.items() if not pd.isna(value)}
        if "lag" in attributes:
            attributes["lag"] = int(attributes["lag"])
        graph.add_edge(attributes.pop("cause"), attributes.pop("effect"), key, **attributes)
    return graph


def unrolled_graph(result: Result, regime: int = 0) -> nx.DiGraph:
    """A DAG with a node `<variable>_<step>` for steps 0, -1, ..., as DoWhy names them.

    It reaches back twice the longest lag, so that the causes of step 0 have their own causes too.
    A bidirected edge becomes a common cause with `observed="no"`.
    """
    edges = list(to_networkx(result, regime).edges(data=True))
    if result.has_waves or result.run.get("summary"):
        raise InputError(f"method={result.run.get('method')} gives no lags to unroll.")
    unsettled = [(a, b) for a, b, edge in edges if edge["kind"] not in ("directed", "bidirected")]
    if named := ", ".join(f"{a!r} — {b!r}" for a, b in unsettled):
        raise InputError(
            f"A DAG needs a direction for {named}: fit again with forbid or require to settle it."
        )
    reach = 2 * max((edge["lag"] for *_, edge in edges), default=0)
    graph = nx.DiGraph(regime=int(regime))
    for step in range(-reach, 1):
        for name in result.variables:
            graph.add_node(f"{name}_{step}", variable=name, step=step)
        for cause, effect, edge in edges:
            if step - edge["lag"] < -reach:
                continue
            ends = f"{cause}_{step - edge['lag']}", f"{effect}_{step}"
            if edge["kind"] == "directed":
                graph.add_edge(*ends, **edge)
            else:
                graph.add_node(hidden := f"behind {ends[0]} and {ends[1]}", observed="no")
                graph.add_edges_from((hidden, end) for end in ends)
    if not nx.is_directed_acyclic_graph(graph):
        raise InputError(f"The edges at lag 0 of regime {regime} form a loop, which no DAG holds.")
    return graph


def write_graphml(result: Result, folder: Path) -> None:
    """Write `regime_<number>.graphml` for each regime. A method without a graph writes nothing."""
    if not result.run.get("has_graph", True):
        return
    Path(folder).mkdir(parents=True, exist_ok=True)
    names = {name: _NOT_IN_XML.sub(lambda m: ascii(m[0])[1:-1], name) for name in result.variables}
    for regime in regime_numbers(result):
        graph = nx.relabel_nodes(to_networkx(result, regime), names)
        nx.write_graphml_xml(graph, Path(folder) / f"regime_{regime}.graphml")
